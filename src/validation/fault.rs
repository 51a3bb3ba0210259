//! The findings on a GPU's failure, under the user's severities.

use hsa_sys::{hsa_amd_gpu_memory_fault_info_t, hsa_status_t};

use super::validator::Validator;
use crate::fault::FaultScene;
use crate::report::Report;

impl Validator {
    /// The report on a fault that ROCr has passed to a handler of system events.
    pub fn explain_memory_fault(
        &self,
        scene: &FaultScene,
        fault: &hsa_amd_gpu_memory_fault_info_t,
    ) -> Report {
        self.report_of(scene.memory_fault(fault.virtual_address, fault.fault_reason_mask))
    }

    /// The report on a status that ROCr has passed to a queue's error callback. `name` is that of its constant.
    pub fn explain_queue_error(&self, scene: &FaultScene, status: hsa_status_t, name: &str) -> Report {
        self.report_of(scene.queue_error(status, name, None))
    }
}
