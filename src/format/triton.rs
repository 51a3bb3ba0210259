//! The JSON file that Triton writes beside each kernel's object. Its launcher takes the LDS and the block size from there.

use serde::Deserialize;
use serde_json::Value;

/// The keys that bear on a launch.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub(crate) struct SideFile {
    pub(crate) name: String,
    /// The dynamic LDS, in bytes.
    pub(crate) shared: u32,
    pub(crate) num_warps: u32,
    #[serde(default)]
    target: Value,
    /// Releases that write it give each kernel two pointers after its own arguments, to global and to profile scratch.
    pub(crate) profile_scratch_size: Option<u64>,
    pub(crate) global_scratch_size: Option<u64>,
}

impl SideFile {
    pub(crate) fn read(json: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }

    /// Whether it names no other target. Early releases write that as a list.
    pub(crate) fn suits(&self, processor: &str, wavefront_size: u32) -> bool {
        let part = |key: &str, index: usize| self.target.get(key).or(self.target.get(index));
        let is_processor =
            |arch: &Value| arch.as_str().and_then(|it| it.split(':').next()) == Some(processor);
        part("backend", 0).is_none_or(|backend| backend == "hip")
            && part("arch", 1).is_none_or(is_processor)
            && part("warp_size", 2).is_none_or(|size| size == wavefront_size)
    }
}
