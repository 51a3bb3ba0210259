//! The fuzz targets, their seeds, and each fault that hardening found.

mod seeds;
pub(crate) mod targets;
