//! Kernels' resources, occupancy and arguments, and what changed in them between two builds. Only the
//! [`Disassembler`] verifies what it reads.
//!
//! ```
//! use hsa_loader::Inputs;
//! use hsa_loader::inspect::Query;
//!
//! let query = Query::new().target("gfx942".parse()?);
//! let inspection = Inputs::new().path("examples/saxpy.hsaco").inspect(&query)?;
//! for (object, kernel) in inspection.kernels() {
//!     println!("{} on {:?}: {:?} VGPRs", kernel.name, object.target(), kernel.vgprs);
//!     assert_eq!(kernel.wavefront_size, Some(64));
//! }
//! # Ok::<(), hsa_loader::Error>(())
//! ```

mod brig;
mod diff;
mod disassembler;
mod function;
mod inspection;
mod kernel;
mod pattern;
mod query;
mod survey;

pub(crate) use diff::layout;
pub use diff::{Diff, Difference, DifferenceKind, Threshold, Thresholds};
pub use disassembler::Disassembler;
pub(crate) use disassembler::{Chosen, Mark};
pub(crate) use function::{Function, Head, Line};
pub use inspection::Inspection;
pub use kernel::{ArgumentInfo, KernelInfo, Resource};
pub use query::{Column, Query};
pub use survey::ObjectInfo;
