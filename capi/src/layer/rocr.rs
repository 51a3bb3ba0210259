//! The ROCr that has loaded the layer, as the layer's own calls reach it.

use std::path::Path;

use hsa_loader::internal::*;
use hsa_loader::sys::*;
use hsa_loader::{Device, Runtime};

pub struct Rocr {
    pub api: Api,
    runtime: Runtime,
}

impl Rocr {
    /// # Safety
    /// The library must be the running ROCr, and only its calls to the hooks may use the result.
    pub unsafe fn attach(library: &Path) -> Result<Self, String> {
        // SAFETY: the caller vouches for the library, and for the runtime's life.
        let (api, runtime) = unsafe { (Api::open(library), attach_runtime(library)) };
        Ok(Self {
            api: api.map_err(|why| why.to_string())?,
            runtime: runtime.map_err(|why| why.to_string())?,
        })
    }

    pub fn device(&self, agent: hsa_agent_t) -> Option<&Device> {
        self.runtime.devices().iter().find(|device| device.raw_agent() == agent)
    }
}
