//! Where a queue's steps meet the host services.

use std::sync::Arc;

use super::Shared;
use super::ring::Ring;
use super::slot::{Slot, Slots};
use crate::error::Result;
use crate::launch::{Launch, Service};
use crate::runtime::LoadedKernel;
use crate::runtime::services::{QueueServices, ServedStep};

impl Shared {
    /// Adds to the launch what it lacks and this library has.
    #[inline(never)]
    pub(super) fn supply_services(
        &self,
        slots: &Slots,
        slot: &mut Slot,
        ring: &Ring,
        kernel: &LoadedKernel,
        launch: &mut Launch,
    ) -> Result<(&QueueServices, ServedStep)> {
        let services = self.services.get_or_init(|| Arc::new(QueueServices::new(&self.ring.agent)));
        let mut takes_buffer = false;
        for service in kernel.launch_checker().missing_services(launch) {
            takes_buffer |= service == Service::Printf;
            services.supply(service, kernel.known(), launch)?;
        }
        let is_cooperative = ring.raw != self.ring.raw;
        if is_cooperative {
            // It may outlast its queue.
            slot.owners.push(services.clone());
        }
        let (number, signal, kernel) = (slots.next(), slot.signal.clone(), kernel.known().clone());
        Ok((services, ServedStep { number, signal, kernel, takes_buffer, is_cooperative }))
    }

    /// Delivers the output of all that has finished. Fails if a service has failed for this step or an earlier one.
    #[inline]
    pub(super) fn settle_services(&self, step: u64) -> Result<()> {
        self.services.get().map_or(Ok(()), |services| services.settle(step))
    }
}
