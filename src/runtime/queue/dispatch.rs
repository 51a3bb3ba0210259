//! The checked dispatch of a kernel.

use hsa_sys::{hsa_kernel_dispatch_packet_t, hsa_signal_t};

use super::completion::Stamps;
use super::ring::{Packet, Ring};
use super::slot::{Slot, Slots};
use super::{Completion, Queue, Shared};
use crate::base::limits;
use crate::error::{Error, Result};
use crate::launch::{ArgumentValue, Launch, Service};
use crate::runtime::LoadedKernel;

/// What the caller asks for.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) kernel: &'a LoadedKernel,
    pub(super) launch: &'a Launch,
    pub(super) arguments: &'a [ArgumentValue<'a>],
}

impl Call<'_> {
    #[inline(always)]
    pub(super) fn takes_printf_buffer(self) -> bool {
        let checker = self.kernel.launch_checker();
        checker.lacks_services(self.launch)
            && checker.missing_services(self.launch).any(|it| it == Service::Printf)
    }
}

impl Queue {
    /// Checks the launch, packs its arguments and starts the kernel. If the queue is full, it waits for room,
    /// and gives [`Error::Timeout`] once there has been none for a minute. Nothing is dispatched if it fails.
    ///
    /// A new launch gets a [dry run](crate::DryRunner). One that is proved to fault is [`Error::Rejected`], and
    /// [`LoadedKernel::warnings`] has what is only suspect.
    ///
    /// The kernel's code, and the buffers and globals that it is given, stay alive until it has finished.
    ///
    /// Its `printf`, `assert` and `malloc` are served, unless the launch [supplies](Launch::service) their pointers.
    /// Output goes to standard output and standard error, or to [a callback](crate::Device::on_printf).
    ///
    /// # Safety
    /// Verification does not make a kernel memory-safe. It must stay within the memory that it is given, as the
    /// host's own may be in its reach. Until it has finished, whatever a [`Pointer`](crate::Pointer), a service or
    /// an address inside an argument points to must stay valid. Copies to or from memory that the kernel writes, and to
    /// memory that it reads, must be in order with it: in its queue, or after a wait. So must the host's own use of it.
    pub unsafe fn dispatch(
        &self,
        kernel: &LoadedKernel,
        launch: &Launch,
        arguments: &[ArgumentValue],
    ) -> Result<Completion> {
        let call = Call { kernel, launch, arguments };
        self.0.check_call(call)?;
        self.step(1, call.takes_printf_buffer(), |slots, slot| {
            // SAFETY: the launch is checked, the slot keeps what it uses, and the caller vouches for the kernel.
            let send = |slots: &mut Slots, packet: &_, claimed: &dyn Fn()| unsafe {
                self.0.submit(slots, &Packet::dispatch(packet), claimed)
            };
            self.0.start(slots, slot, (&self.0.ring, slot.signal.handle), call, send).map(|()| Stamps::Own)
        })
    }
}

impl Shared {
    #[inline(always)]
    pub(super) fn check_call(&self, Call { kernel, arguments, .. }: Call) -> Result<()> {
        self.check_device("kernel", kernel.agent())?;
        arguments.iter().filter_map(ArgumentValue::owner).try_for_each(|owner| self.check_memory(owner))?;
        let (size, alignment) =
            (kernel.launch_checker().kernarg_bytes(), kernel.launch_checker().kernarg_alignment());
        if size.max(alignment) > limits::KERNARG_BYTES {
            let limit = limits::KERNARG_BYTES;
            return Err(Error::invalid_input(format!(
                "the arguments take {size} bytes aligned to {alignment}, and the limit is {limit}"
            )));
        }
        Ok(())
    }

    /// Checks and packs a launch for a ring, with the signal that it fires, and has the slot keep what it uses. `send` must
    /// call its last argument once it cannot fail, and before the GPU can see the packet.
    #[inline(always)]
    pub(super) fn start(
        &self,
        slots: &mut Slots,
        slot: &mut Slot,
        (ring, fires): (&Ring, hsa_signal_t),
        Call { kernel, launch, arguments }: Call,
        send: impl FnOnce(&mut Slots, &hsa_kernel_dispatch_packet_t, &dyn Fn()) -> Result<()>,
    ) -> Result<()> {
        let (checker, record) = (kernel.launch_checker(), &self.record);
        let [shared_base, private_base] = ring.apertures();
        let mut launch = launch.on_queue(ring.raw.addr() as u64, shared_base, private_base);
        let lacks_services = checker.lacks_services(&launch);
        let supply = || self.supply_services(slots, slot, ring, kernel, &mut launch);
        let served = lacks_services.then(supply).transpose()?;
        let kernarg = slot.memory.bytes(checker.kernarg_bytes(), checker.kernarg_alignment())?;
        let mut packet = checker.pack(&launch, arguments, kernarg)?;
        (packet.kernel_object, packet.kernarg_address) =
            (kernel.kernel_object(), kernarg.as_mut_ptr().cast());
        packet.completion_signal = fires;
        let epoch = ring.agent.activity().memory.epoch();
        kernel.known().dry_run((&mut slots.dry_runs, epoch), &record.device, &packet, kernarg)?;
        let remember = || {
            record.history.record(&packet, kernel.known().explicit(kernarg), epoch);
            if let Some((services, step)) = &served {
                services.begin(step);
            }
        };
        send(slots, &packet, &remember)?;
        slot.owners.extend(arguments.iter().filter_map(ArgumentValue::owner).cloned());
        slot.kernel = Some(kernel.clone());
        Ok(())
    }
}
