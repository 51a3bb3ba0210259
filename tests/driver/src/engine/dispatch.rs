//! Kernel dispatches. No instruction runs, but all that the hardware would fetch must be mapped.

use super::aql::{Outcome, PACKET_BYTES};
use super::{blit, trace};
use crate::memory_fault::MemoryFault;
use crate::page_table::{AddressSpace, Plain};
use crate::settings::GpuIndex;

const DESCRIPTOR_BYTES: u64 = 64;
const CODE_BYTES: u64 = 16;

/// The state of users' dispatches, on all queues. ROCr's own copies and fills pass it by.
pub(crate) struct Dispatches {
    pub(crate) completed: u64,
    pub(crate) held: bool,
    pub(crate) one_may_pass: bool,
    /// The GPU and the kernarg address of a dispatch that has been held since the last change to those two.
    pub(crate) held_kernarg: Option<(GpuIndex, u64)>,
    pub(crate) next_failure: Option<u64>,
    pub(crate) next_fault: Option<MemoryFault>,
}

/// The start of `hsa_kernel_dispatch_packet_t`.
#[repr(C)]
pub(super) struct DispatchPacket {
    header: u16,
    setup: u16,
    workgroup: [u16; 3],
    reserved: u16,
    pub(super) grid: [u32; 3],
    private_segment_size: u32,
    group_segment_size: u32,
    pub(super) kernel_object: u64,
    pub(super) kernarg_address: u64,
}

#[repr(C)]
struct KernelDescriptor {
    group_segment_size: u32,
    private_segment_size: u32,
    kernarg_size: u32,
    reserved: u32,
    entry_offset: i64,
    rest: [u8; 40],
}

// SAFETY: it is all integers.
unsafe impl Plain for DispatchPacket {}
// SAFETY: it is all integers.
unsafe impl Plain for KernelDescriptor {}

impl Dispatches {
    pub(crate) const fn new() -> Self {
        Self {
            completed: 0,
            held: false,
            one_may_pass: false,
            held_kernarg: None,
            next_failure: None,
            next_fault: None,
        }
    }

    pub(super) fn execute(&mut self, memory: AddressSpace, queue_id: u64, address: u64) -> Outcome {
        let packet: DispatchPacket = memory.read("a packet", address);
        if blit::run(memory, &packet) {
            return Outcome::Done;
        }
        if self.held && !std::mem::take(&mut self.one_may_pass) {
            self.held_kernarg = Some((memory.gpu, packet.kernarg_address));
            return Outcome::Pending;
        }
        if let Some(code) = self.next_failure.take() {
            return Outcome::Rejected(code);
        }
        if let Some(fault) = self.next_fault.take_if(|fault| fault.gpu == memory.gpu) {
            return Outcome::Faulted(fault);
        }
        let descriptor: KernelDescriptor = memory.read("descriptor", packet.kernel_object);
        let fetched = [
            ("packet", address, PACKET_BYTES),
            ("descriptor", packet.kernel_object, DESCRIPTOR_BYTES),
            ("code", packet.kernel_object.wrapping_add_signed(descriptor.entry_offset), CODE_BYTES),
            ("kernarg", packet.kernarg_address, descriptor.kernarg_size.into()),
        ];
        for (name, address, size) in fetched {
            memory.touch(name, address, size);
        }
        trace::record(memory, queue_id, &fetched);
        self.completed += 1;
        Outcome::Done
    }
}
