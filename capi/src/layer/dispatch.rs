//! The check of each packet, on the thread that rings the doorbell.
//!
//! A sound dispatch of a kernel that the queue has seen before touches only the queue's own memory.

use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::slice;
use std::sync::Arc;

use hsa_loader::internal::*;
use hsa_loader::sys::*;
use hsa_loader::{Device, Rule};

use super::event::Action;
use super::hook::checking;
use super::journal::{DispatchGap, JOURNAL, QueueCounts};
use super::kernarg::KernargMemory;
use super::kernels::{Found, Kernels, LoadedKernel, Prepared};
use super::known::KnownKernels;
use super::pacing::Pacer;
use super::packet::{Packet, barrier_for};
use super::settings::SETTINGS;

pub type Writer = unsafe extern "C" fn(*const Packet, u64);

/// The formats of vendor packets that run no kernel: PM4 commands, a barrier on a value, and a tool's marker.
const HARMLESS_VENDOR_FORMATS: [u8; 3] = [1, 2, 0xfe];

pub struct Queue {
    loaded: &'static Kernels,
    device: &'static Device,
    counts: Arc<QueueCounts>,
    state: UnsafeCell<State>,
}

// SAFETY: only the interceptor and `finish` touch the state. ROCr keeps a queue's packets in order by holding that
// queue's lock around each call of an interceptor, and never calls one from within another.
unsafe impl Sync for Queue {}

#[derive(Default)]
struct State {
    kernels: KnownKernels,
    memory: KernargMemory,
    pacer: Option<Pacer>,
}

impl Queue {
    pub fn new(loaded: &'static Kernels, device: &'static Device, pacer: Option<Pacer>) -> Self {
        Self {
            loaded,
            device,
            counts: JOURNAL.new_queue(),
            state: UnsafeCell::new(State { pacer, ..State::default() }),
        }
    }

    /// # Safety
    /// ROCr must call the interceptor no more.
    pub unsafe fn finish(&self) {
        // SAFETY: the caller vouches that nothing else uses the state.
        unsafe { &mut *self.state.get() }.pacer.take().inspect(|pacer| pacer.finish(&self.loaded.rocr.api));
    }

    #[inline(always)]
    fn passes(&self, state: &mut State, packet: &Packet) -> bool {
        let kind = hsa_packet_type_t((packet.header & 0xff).into());
        if kind != HSA_PACKET_TYPE_KERNEL_DISPATCH {
            if kind == HSA_PACKET_TYPE_VENDOR_SPECIFIC
                && !HARMLESS_VENDOR_FORMATS.contains(&(packet.setup as u8))
            {
                self.counts.gap(DispatchGap::VendorPacket);
            }
            return true;
        }
        let address = packet.kernel_object;
        match state.kernels.get(self.loaded.epoch(), address, move || self.find(address)) {
            Found::Kernel(kernel) => self.check(kernel, &mut state.memory, packet),
            Found::Foreign => {
                self.counts.gap(DispatchGap::ForeignKernel);
                true
            }
            Found::Invalid(why) => self.judge_invalid(why),
        }
    }

    #[cold]
    fn find(&self, address: u64) -> Found {
        self.loaded.find(address, self.device)
    }

    #[cold]
    fn judge_invalid(&self, why: &str) -> bool {
        self.counts.checked();
        let source = format!("a queue on {}", self.device.target());
        JOURNAL.judge_dispatch(Rule::KERNEL_OBJECT_INVALID, why, &source)
    }

    #[inline(always)]
    fn check(&self, kernel: &LoadedKernel, memory: &mut KernargMemory, packet: &Packet) -> bool {
        self.counts.checked();
        let prepared = match kernel.prepared() {
            Ok(prepared) => prepared,
            Err(reports) => return JOURNAL.judge(reports, &kernel.code.source, Action::Withheld),
        };
        // SAFETY: a program must keep a dispatch's arguments until it has finished.
        let kernarg =
            unsafe { memory.read(&self.loaded.rocr.api, packet.kernarg_address, &prepared.checked_kernarg) };
        let passes = prepared.checker.accepts(packet, kernarg) || judge(kernel, prepared, packet, kernarg);
        if passes && kernarg.len() < prepared.checked_kernarg.end {
            self.counts.gap(DispatchGap::Kernarg);
        }
        passes
    }
}

/// Reports a dispatch that breaks a rule, and says whether it may go on.
#[cold]
fn judge(kernel: &LoadedKernel, prepared: &Prepared, packet: &Packet, kernarg: &[u8]) -> bool {
    let report = SETTINGS.verifier.check_dispatch(&prepared.checker, packet, kernarg);
    JOURNAL.judge(&[report], &kernel.code.source, Action::Withheld)
}

#[cold]
fn withhold(packets: &mut Cow<[Packet]>, place: usize) {
    packets.to_mut()[place] = barrier_for(&packets[place]);
}

/// ROCr's `hsa_amd_queue_intercept_handler`.
///
/// # Safety
/// `queue` must be a live [`Queue`], and the other arguments ROCr's.
pub unsafe extern "C" fn intercept(
    packets: *const Packet,
    count: u64,
    index: u64,
    queue: *const c_void,
    write: Writer,
) {
    if count == 0 {
        // A tool that drops a packet may pass on an empty list, at a null address.
        return;
    }
    // SAFETY: the caller vouches for both.
    let (queue, packets) =
        unsafe { (&*queue.cast::<Queue>(), slice::from_raw_parts(packets, count as usize)) };
    let mut sent = Cow::Borrowed(packets);
    checking("a dispatch", || {
        // SAFETY: ROCr holds the queue's lock.
        let state = unsafe { &mut *queue.state.get() };
        for (place, packet) in packets.iter().enumerate() {
            if !queue.passes(state, packet) {
                withhold(&mut sent, place);
            }
        }
        if let Some(pacer) = &mut state.pacer {
            pacer.make_room(&queue.loaded.rocr.api, &mut sent, index);
        }
    });
    if !sent.is_empty() {
        // SAFETY: these are whole packets. ROCr 5 allows a handler only one such call.
        unsafe { write(sent.as_ptr(), sent.len() as u64) };
    }
}
