//! The fuzz targets, their seeds, and each fault that hardening found.

mod costly;
mod seeds;
pub(crate) mod targets;
