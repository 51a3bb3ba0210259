//! Launches whose workgroups wait for each other. They run on the GPU's one cooperative queue, which the driver gives
//! the whole GPU to.

use std::sync::Arc;

use hsa_sys::*;

use super::completion::Stamps;
use super::dispatch::Call;
use super::relay::{Errand, Work};
use super::ring::{Packet, Ring};
use super::slot::{Slot, Slots};
use super::{Completion, Queue, WAIT_SLICE};
use crate::error::{Error, Result};
use crate::launch::{ArgumentValue, Launch, Service};
use crate::runtime::LoadedKernel;
use crate::runtime::agent::Agent;
use crate::runtime::memory::{Allocation, Region};

/// `grid.sync()` finds its barrier and the number of workgroups in a record of this size. What comes before them is
/// for grids on several GPUs, and stays zero.
const GRID_RECORD_BYTES: usize = 48;
const WORKGROUPS_AT: usize = 40;

impl LoadedKernel {
    /// How many of this launch's workgroups the whole GPU holds at once, which is the most that a
    /// [cooperative launch](Queue::dispatch_cooperative) may have. The launch's own grid does not matter. Count the LDS of
    /// any [`DynamicLds`](crate::DynamicLds) arguments into its dynamic LDS.
    ///
    /// # Errors
    /// As for [`LaunchChecker::check`](crate::LaunchChecker::check) of one such workgroup, but for the services.
    /// [`Error::InvalidInput`] if the kernel's use of registers is not known.
    pub fn resident_workgroups(&self, launch: &Launch) -> Result<u64> {
        self.resident(self.launch_checker().workgroup_and_lds(launch)?)
    }

    fn resident(&self, [size, lds_bytes]: [u32; 2]) -> Result<u64> {
        let (agent, attribute) = (self.agent(), HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT.0);
        // SAFETY: the agent is the session's, and the attribute is a 32-bit number.
        let units =
            unsafe { agent.session.agent_info(agent.handle, attribute) }.unwrap_or(agent.compute_units);
        (agent.limits.real_processor().facts())
            .and_then(|device| self.info().resident_workgroups(device, size, lds_bytes, units))
            .ok_or_else(|| refusal(self, "has no known number of registers, so its occupancy is not known"))
    }
}

impl Queue {
    /// As [`dispatch`](Self::dispatch), for a kernel that synchronises its whole grid. It refuses more than
    /// [`LoadedKernel::resident_workgroups`], which would hang, and GPUs before gfx942 and gfx11, whose barrier only a
    /// kernel of HIP's can set up.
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
        check_device(agent, kernel)?;
        // In the host's memory, the barrier's atomics would have to cross the bus, which not all can.
        let record = Arc::new(Allocation::new(agent, Region::Device, GRID_RECORD_BYTES)?);
        let call = Call {
            kernel,
            launch: &launch.service_unless_supplied(Service::GridSync, record.address),
            arguments,
        };
        self.step(2, call.takes_printf_buffer(), |slots: &mut Slots, slot: &mut Slot| {
            let ring = match &slots.cooperative {
                Some(ring) => ring.clone(),
                None => slots
                    .cooperative
                    .insert(Arc::new(Ring::new(agent, HSA_QUEUE_TYPE_COOPERATIVE, 0)?))
                    .clone(),
            };
            let (errand, ends) = (Errand::new(&agent.session)?, slot.signal.clone());
            let send = |slots: &mut Slots, packet: &hsa_kernel_dispatch_packet_t, claimed: &dyn Fn()| {
                // SAFETY: the launch is checked, the slot keeps what it uses, and the caller vouches for the kernel.
                let work = unsafe {
                    work(ring.clone(), record.address, check_grid(kernel, packet)?, Packet::dispatch(packet))
                };
                shared.send_errand(slots, (&errand, &ends), claimed, work)
            };
            shared.start(slots, slot, (&ring, errand.done.handle), call, send)?;
            slot.owners.push(record.clone());
            slot.errand = Some(errand.clone());
            Ok(Stamps::Of(errand.done.clone()))
        })
    }
}

fn refusal(kernel: &LoadedKernel, why: &str) -> Error {
    Error::invalid_input(format!("{} {why}", kernel.info().quoted_name()))
}

fn check_device(agent: &Agent, kernel: &LoadedKernel) -> Result<()> {
    // SAFETY: the agent is the session's, and the attribute is a bool.
    let has_queue =
        unsafe { agent.session.agent_info(agent.handle, HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES.0)? };
    let why = match agent.limits.target.processor.facts().is_none_or(|facts| facts.syncs_grids_through_gws())
    {
        true if has_queue => {
            "its grid barrier is in GWS, which only a kernel of HIP's sets up; use hipModuleLaunchCooperativeKernel"
        }
        false if has_queue => return Ok(()),
        _ => "the driver has no cooperative queue for it",
    };
    Err(refusal(kernel, &format!("cannot be launched cooperatively on {agent}: {why}")))
}

/// Gives the number of workgroups.
fn check_grid(kernel: &LoadedKernel, packet: &hsa_kernel_dispatch_packet_t) -> Result<u32> {
    let workgroup =
        [packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z].map(u32::from);
    let grid = [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z];
    let count: u128 = (0..3).map(|axis| u128::from(grid[axis].div_ceil(workgroup[axis]))).product();
    let most = kernel.resident([workgroup.iter().product(), packet.group_segment_size])?;
    u32::try_from(count).ok().filter(|count| u64::from(*count) <= most).ok_or_else(|| {
        let why = format!(
            "is launched cooperatively with {count} workgroups, but {} holds only {most} at once, and the rest would \
             never start; launch at most {most}, and let each loop over its share",
            kernel.agent()
        );
        refusal(kernel, &why)
    })
}

/// # Safety
/// The GPU will do what the packet says, which must fire the errand's `done`. The record must be alive until then.
unsafe fn work(ring: Arc<Ring>, record: u64, workgroups: u32, packet: Packet) -> Work {
    let mut bytes = [0; GRID_RECORD_BYTES];
    bytes[WORKGROUPS_AT..][..4].copy_from_slice(&workgroups.to_le_bytes());
    Box::new(move |errand, is_lost| {
        // SAFETY: the caller vouches for the record and the packet.
        unsafe {
            ring.agent.session.write(record, &bytes)?;
            while !is_lost() && !ring.try_submit(&packet, || errand.has_started(&errand.done)) {
                std::thread::sleep(WAIT_SLICE);
            }
        }
        Ok(())
    })
}
