//! The JSON file that Triton writes beside each kernel's object. Its launcher takes the LDS and the block size from there.

use serde::Deserialize;

/// The keys that bear on a launch.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub(crate) struct SideFile {
    pub(crate) name: String,
    /// The dynamic LDS, in bytes.
    pub(crate) shared: u32,
    pub(crate) num_warps: u32,
    /// Releases that write it give each kernel two pointers after its own arguments, to global and to profile scratch.
    pub(crate) profile_scratch_size: Option<u64>,
    pub(crate) global_scratch_size: Option<u64>,
}

impl SideFile {
    pub(crate) fn read(json: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }
}
