//! Finding device code in files and folders, and the verdict on an input as a whole.

mod archives;
mod containers;
mod coverage;
mod host_libraries;
mod images;
mod links;
mod not_opened;
mod offload_binary;
mod packages;
mod packed_links;
mod releases;
mod shipped;
mod side_files;
mod tensile;
