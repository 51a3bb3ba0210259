//! The calls that allocate and free in stream order.

use super::Call;
use super::status::{SUCCESS, Status};

impl Call {
    /// # Safety
    /// `address` must be where the call puts the buffer's address.
    pub(crate) unsafe fn allocate_from_pool(
        &self,
        address: *const u64,
        bytes: u64,
        stream: usize,
        forward: impl FnOnce() -> Status,
    ) -> Status {
        let Some(gpus) = self.start() else { return forward() };
        let is_captured = self.hip.queries.may_be_capturing(stream);
        let status = forward();
        // SAFETY: HIP has written it.
        match (status == SUCCESS).then(|| unsafe { *address }) {
            // The buffer is the graph's, and comes to life again with each of its launches.
            Some(address) if is_captured => {
                gpus.tracker.pool_buffers.forget(address..address.saturating_add(bytes))
            }
            Some(address) => gpus.tracker.allocated_from_pool(address, bytes),
            None => {}
        }
        status
    }

    pub(crate) fn free_to_pool(
        &self,
        address: u64,
        stream: usize,
        forward: impl FnOnce() -> Status,
    ) -> Status {
        let Some(gpus) = self.start() else { return forward() };
        if !self.hip.queries.may_be_capturing(stream) {
            gpus.tracker.freeing_to_pool(address);
        }
        let status = forward();
        if status != SUCCESS {
            gpus.tracker.pool_buffers.forget(address..address.saturating_add(1));
        }
        status
    }
}
