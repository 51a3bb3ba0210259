//! Finds device code in whatever holds it.

mod aks2;
mod archive_tree;
mod blob;
pub(crate) mod brig;
mod budget;
mod buffer;
mod bundle;
mod bundle_groups;
mod companion;
mod compressed_bundle;
mod directory;
mod embedded;
mod entry;
mod expand;
mod fat_binary;
mod file;
mod filter;
mod format;
mod hip_image;
mod host;
mod kpack;
mod kpack_reference;
mod label;
mod link;
mod mapping;
mod md5;
mod member;
mod members;
mod offload_binary;
mod open;
mod other_targets;
mod package;
mod place;
mod rewrite;
mod scan;
mod spool;
mod static_archive;
mod stream;
mod unopened;
mod zip;
mod zip_links;

use crate::rule::Topic;
pub(crate) use blob::Blob;
pub(crate) use bundle_groups::{BundleGroups, Part};
pub(crate) use companion::{CompanionFile, CompanionKind};
pub(crate) use entry::is_inside_code_object;
pub use entry::{Damage, Entry};
pub(crate) use file::unreadable;
pub use file::{read_file, read_stream};
pub(crate) use filter::Filter;
pub(crate) use format::{is_bundle, module_kind};
pub use hip_image::image_in_memory;
pub(crate) use hip_image::{Found, open_hip_image, open_kpack_bundle};
pub(crate) use host::why_unmappable;
pub(crate) use label::Label;
pub(crate) use mapping::with_mapped_file;
pub(crate) use open::{Node, Opener};
pub(crate) use other_targets::processor_in;
pub(crate) use place::Place;
pub(crate) use rewrite::{check_rewritable, rewrite};
pub use scan::{Scan, scan, scan_path};
pub(crate) use unopened::nothing_opened;

impl Topic {
    pub(crate) const CONTAINERS: Self = Self(&[
        format::RULES,
        member::RULES,
        unopened::RULES,
        expand::RULES,
        bundle::RULES,
        file::RULES,
        kpack_reference::RULES,
    ]);
}
