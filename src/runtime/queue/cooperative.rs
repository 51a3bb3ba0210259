//! Launches whose workgroups wait for each other. They run on the GPU's one cooperative queue, which the driver gives
//! the whole GPU to.

use std::sync::Arc;

use hsa_sys::*;

use super::completion::Stamps;
use super::dispatch::Call;
use super::ring::Ring;
use super::signal::Signal;
use super::slot::{Slot, Slots};
use super::{Completion, Queue};
use crate::error::{Error, Result};
use crate::launch::{ArgumentValue, Launch, Service};
use crate::runtime::LoadedKernel;
use crate::runtime::agent::Agent;
use crate::runtime::memory::Allocation;

/// `grid.sync()` finds its barrier and the number of workgroups in a record of this size. What comes before them is
/// for grids on several GPUs, and stays zero.
const GRID_RECORD_BYTES: usize = 48;
const WORKGROUPS_AT: usize = 40;

impl LoadedKernel {
    /// How many of this launch's workgroups the whole GPU holds at once, which is the most that a
    /// [cooperative launch](Queue::dispatch_cooperative) may have. The launch's own grid does not matter.
    ///
    /// # Errors
    /// As for [`LaunchChecker::check`](crate::LaunchChecker::check) of one such workgroup, but for the services.
    /// [`Error::InvalidInput`] if the kernel's use of registers is not known.
    pub fn resident_workgroups(&self, launch: &Launch) -> Result<u64> {
        let agent = self.agent();
        // SAFETY: the agent is the session's, and the attribute is a 32-bit number.
        let units = unsafe {
            agent.session.agent_info(agent.handle, HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT.0)
        };
        self.launch_checker().resident_workgroups(&self.info(), launch, units.unwrap_or(agent.compute_units))
    }
}

impl Queue {
    /// As [`dispatch`](Self::dispatch), for a kernel that synchronises its whole grid. It first waits, on the host, for
    /// the queue's earlier work. It refuses more than [`LoadedKernel::resident_workgroups`], which would hang, and GPUs
    /// before gfx942 and gfx11, whose barrier only a kernel of HIP's can set up.
    ///
    /// ROCr ends the process if the kernel traps, as it does under HIP.
    ///
    /// # Safety
    /// As for [`dispatch`](Self::dispatch).
    pub unsafe fn dispatch_cooperative(
        &self,
        kernel: &LoadedKernel,
        launch: &Launch,
        arguments: &[ArgumentValue],
    ) -> Result<Completion> {
        let (shared, agent) = (&self.0, &self.0.ring.agent);
        shared.check_call(Call { kernel, launch, arguments })?;
        let workgroups = check_grid(agent, kernel, launch)?;
        self.step(1, |slots: &mut Slots, slot: &mut Slot| {
            // A barrier that waited there for this queue would block the whole process's launches if this one stopped.
            shared.make_room(slots, shared.ring.size())?;
            let (done, record) = (Signal::between_gpus(&agent.session)?, grid_record(agent, workgroups)?);
            let launch = &launch.service_unless_supplied(Service::GridSync, record.address);
            let ring = slots
                .cooperative
                .take()
                .map_or_else(|| Ring::new(agent, HSA_QUEUE_TYPE_COOPERATIVE, 0), Ok)?;
            // SAFETY: the caller vouches for the kernel, and the slot gets the signal and the record.
            let started = unsafe {
                shared.start(slots, slot, (&ring, done.handle), Call { kernel, launch, arguments })
            };
            slots.cooperative = Some(ring);
            started?;
            slot.owners.push(Arc::new(record));
            slot.elsewhere = Some(done.clone());
            shared.rejoin(slots, slot).map(|()| Stamps::Of(done))
        })
    }
}

/// Gives the number of workgroups.
fn check_grid(agent: &Agent, kernel: &LoadedKernel, launch: &Launch) -> Result<u32> {
    let refuse = |why: String| Err(Error::invalid_input(format!("{} {why}", kernel.info().quoted_name())));
    // SAFETY: the agent is the session's, and the attribute is a bool.
    if !unsafe { agent.session.agent_info::<bool>(agent.handle, HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES.0)? } {
        return refuse(format!(
            "cannot be launched cooperatively: the driver has no cooperative queue for {agent}"
        ));
    }
    if agent.limits.target.processor.facts().is_none_or(|facts| facts.syncs_grids_through_gws()) {
        return refuse(format!(
            "cannot be launched cooperatively on {agent}: its grid barrier is in GWS, which only a kernel of HIP's \
             sets up; use hipModuleLaunchCooperativeKernel"
        ));
    }
    let (workgroups, most) =
        (kernel.launch_checker().workgroups(launch), kernel.resident_workgroups(launch)?);
    match u32::try_from(workgroups) {
        Ok(count) if workgroups <= most => Ok(count),
        _ => refuse(format!(
            "is launched cooperatively with {workgroups} workgroups, but {agent} holds only {most} at once, and the \
             rest would never start; launch at most {most}, and let each loop over its share"
        )),
    }
}

fn grid_record(agent: &Arc<Agent>, workgroups: u32) -> Result<Allocation> {
    let mut bytes = [0; GRID_RECORD_BYTES];
    bytes[WORKGROUPS_AT..][..4].copy_from_slice(&workgroups.to_le_bytes());
    Allocation::with_bytes(agent, &bytes)
}
