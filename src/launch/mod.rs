//! Checks a launch before it is dispatched, and packs its arguments. Nothing here needs a GPU.

mod checker;
mod device_limits;
mod explain;
mod fault;
mod hidden;
mod layout;
mod pack;
mod request;
mod service;
mod shape;
mod value;

pub use checker::LaunchChecker;
pub(crate) use checker::Segments;
pub use device_limits::DeviceLimits;
pub use request::Launch;
pub use service::Service;
pub(crate) use value::Owner;
pub use value::{ArgumentValue, AsArgument, DynamicLds, Packed, Pointer};
