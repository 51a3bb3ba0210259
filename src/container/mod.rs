//! Finds device code in whatever holds it.

mod blob;
mod bundle;
mod compressed_bundle;
mod entry;
mod expand;
mod fat_binary;
mod format;
mod host;
mod member;
mod scan;

pub(crate) use entry::Label;
pub use entry::{Damage, Entry};
pub(crate) use format::{is_bundle, no_device_code};
pub use scan::{Scan, scan};
