//! The one way in: from paths, bytes and streams to the objects in them, on all threads.

mod check;
mod companions;
mod exclusion;
mod for_loading;
mod inputs;
mod listing;
mod object;
mod outcome;
mod packages;
mod selection;
mod walk;

pub(crate) use exclusion::LeftOut;
pub use inputs::Inputs;
pub use listing::{Listed, Listing};
pub use object::Object;
pub use outcome::Outcome;
pub(crate) use packages::{Gap, Package, PackageKind, Status};
pub use selection::Selection;
