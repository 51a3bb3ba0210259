//! Checks a launch before it is dispatched, and packs its arguments. Nothing here needs a GPU.

mod arguments;
mod checker;
mod code;
mod device_limits;
mod explain;
mod extended;
mod fault;
mod geometry;
mod grid;
mod hidden;
mod hip;
mod in_file;
mod layout;
mod pack;
mod packet;
mod request;
mod residency;
mod segments;
mod service;
mod shape;
mod stack_guess;
mod triton;
mod value;
mod workgroup;

use crate::rule::Topic;
pub use checker::LaunchChecker;
pub use device_limits::DeviceLimits;
pub(crate) use device_limits::{GfxOverride, blame_override};
pub(crate) use geometry::Geometry;
pub use hip::{HipArguments, HipLaunch};
pub(crate) use in_file::LaunchOf;
pub use in_file::{KernelQuery, LaunchOutcome};
pub(crate) use pack::packet_header;
pub use request::Launch;
pub(crate) use segments::Segments;
pub use service::Service;
pub(crate) use value::Owner;
pub use value::{ArgumentValue, AsArgument, DynamicLds, Packed, Pointer};

impl Topic {
    pub(crate) const LAUNCHES: Self = Self(&[
        packet::RULES,
        grid::RULES,
        workgroup::RULES,
        hidden::RULES,
        arguments::RULES,
        explain::RULES,
        code::RULES,
        triton::RULES,
    ]);
}
