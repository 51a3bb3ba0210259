//! The command processor: takes AQL packets off a queue, in order.

use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};

use super::dispatch::Dispatches;
use super::exception;
use super::signal::Signal;
use crate::events;
use crate::kfd::CreateQueue;
use crate::memory_fault::MemoryFault;
use crate::page_table::{AddressSpace, Plain};
use crate::system::clock;

pub(super) const PACKET_BYTES: u64 = 64;
const COMPLETION_SIGNAL_OFFSET: u64 = 56;

const TYPE_VENDOR: u8 = 0;
const TYPE_INVALID: u8 = 1;
const TYPE_KERNEL_DISPATCH: u8 = 2;
const TYPE_BARRIER_AND: u8 = 3;
const TYPE_BARRIER_OR: u8 = 5;

const VENDOR_PM4: u8 = 1;
const VENDOR_BARRIER_VALUE: u8 = 2;
/// Its kernel and its arguments are where a dispatch has them.
const VENDOR_EXTENDED_DISPATCH: u8 = 3;
const EXTENDED_DEPENDENCY_OFFSET: u64 = 48;

const ERROR_PACKET_FORMAT: u64 = 32;
const ERROR_VENDOR_PACKET_FORMAT: u64 = 256;

// Offsets in `amd_queue_t`. The driver is told only where the two indices are.
const QUEUE_ID_OFFSET: u64 = 32;
const READ_INDEX_OFFSET: u64 = 128;
const PROPERTIES_OFFSET: u64 = 180;
const INACTIVE_SIGNAL_OFFSET: u64 = 192;
const PROPERTY_PROFILING: u32 = 1 << 3;

/// What became of the packet at the head of a queue.
pub(super) enum Outcome {
    Done,
    Pending,
    /// With the command processor's error code.
    Rejected(u64),
    Faulted(MemoryFault),
}

pub(super) struct AqlQueue {
    ring: u64,
    slots: u64,
    /// The address of the `amd_queue_t`.
    control: u64,
    write_pointer: u64,
    read_index: u64,
    /// The write index when the doorbell last rang.
    end_index: u64,
    /// Where the runtime says how to tell it of an exception, if it wants to be told.
    context_save_area: Option<u64>,
    state: State,
    /// When the packet at the head got there.
    started: Option<u64>,
}

#[derive(PartialEq, Eq)]
enum State {
    Running,
    /// Until the runtime clears the inactive signal, as it does after providing scratch memory.
    Inactive,
    Failed,
}

impl AqlQueue {
    pub(super) fn new(request: &CreateQueue, reports_exceptions: bool) -> Self {
        Self {
            ring: request.ring,
            slots: (u64::from(request.ring_bytes) / PACKET_BYTES).max(1),
            control: request.read_pointer.wrapping_sub(READ_INDEX_OFFSET),
            write_pointer: request.write_pointer,
            read_index: 0,
            end_index: 0,
            context_save_area: reports_exceptions.then_some(request.context_save_area),
            state: State::Running,
            started: None,
        }
    }

    pub(super) fn serve(&mut self, memory: AddressSpace, doorbell: Option<u64>, dispatches: &mut Dispatches) {
        // Between two polls a slow producer can overwrite a later index, so the value is of no use.
        if doorbell.is_some() {
            self.end_index =
                memory.shared::<AtomicU64>("a write index", self.write_pointer).load(Ordering::Acquire);
        }
        if self.state == State::Inactive
            && self.inactive_signal(memory).is_some_and(|signal| signal.value() == 0)
        {
            self.state = State::Running;
        }
        while self.state == State::Running && self.read_index < self.end_index {
            let packet = self.ring + self.read_index % self.slots * PACKET_BYTES;
            self.started.get_or_insert_with(clock);
            match self.execute(memory, packet, dispatches) {
                Outcome::Done => self.retire(memory, packet),
                Outcome::Pending => return,
                Outcome::Rejected(code) => self.stop(memory, code),
                Outcome::Faulted(fault) => {
                    self.state = State::Failed;
                    events::report(fault);
                }
            }
        }
    }

    fn execute(&self, memory: AddressSpace, packet: u64, dispatches: &mut Dispatches) -> Outcome {
        let [kind, _] = header(memory, packet).load(Ordering::Acquire).to_le_bytes();
        let done_if = |condition| if condition { Outcome::Done } else { Outcome::Pending };
        let mut dispatch =
            || dispatches.execute(memory, memory.read("a queue", self.control + QUEUE_ID_OFFSET), packet);
        match kind {
            TYPE_INVALID => Outcome::Pending,
            TYPE_KERNEL_DISPATCH => dispatch(),
            TYPE_BARRIER_AND => done_if(dependencies(memory, packet).all(|signal| signal.value() == 0)),
            TYPE_BARRIER_OR => done_if(dependencies(memory, packet).any(|signal| signal.value() == 0)),
            TYPE_VENDOR => {
                let vendor: VendorPacket = memory.read("a packet", packet);
                match vendor.format {
                    // ROCr sends PM4 commands to flush caches, of which there are none.
                    VENDOR_PM4 => Outcome::Done,
                    VENDOR_BARRIER_VALUE => done_if(vendor.condition_holds(memory)),
                    VENDOR_EXTENDED_DISPATCH => {
                        let handle = memory.read("a packet", packet + EXTENDED_DEPENDENCY_OFFSET);
                        match Signal::at(memory, "a dispatch's dependency", handle) {
                            Some(signal) if signal.value() != 0 => Outcome::Pending,
                            _ => dispatch(),
                        }
                    }
                    _ => Outcome::Rejected(ERROR_VENDOR_PACKET_FORMAT),
                }
            }
            _ => Outcome::Rejected(ERROR_PACKET_FORMAT),
        }
    }

    fn retire(&mut self, memory: AddressSpace, packet: u64) {
        // Read first: the slot is the producers' again once the read index moves.
        let handle = memory.read("a packet", packet + COMPLETION_SIGNAL_OFFSET);
        header(memory, packet).store(TYPE_INVALID.into(), Ordering::Release);
        self.read_index += 1;
        memory
            .shared::<AtomicU64>("a read index", self.control + READ_INDEX_OFFSET)
            .store(self.read_index, Ordering::Release);
        let started = self.started.take();
        if let Some(signal) = Signal::at(memory, "a completion signal", handle) {
            let properties: u32 = memory.read("a queue", self.control + PROPERTIES_OFFSET);
            signal.complete(started.filter(|_| properties & PROPERTY_PROFILING != 0));
        }
    }

    fn stop(&mut self, memory: AddressSpace, code: u64) {
        if self.context_save_area.is_some_and(|area| exception::raise(memory, area, code)) {
            self.state = State::Failed;
            return;
        }
        self.state = State::Inactive;
        if let Some(signal) = self.inactive_signal(memory) {
            signal.raise(code);
        }
    }

    fn inactive_signal<'a>(&self, memory: AddressSpace<'a>) -> Option<&'a Signal> {
        Signal::at(memory, "a queue's signal", memory.read("a queue", self.control + INACTIVE_SIGNAL_OFFSET))
    }
}

fn header(memory: AddressSpace<'_>, packet: u64) -> &AtomicU16 {
    memory.shared("a packet", packet)
}

fn dependencies(memory: AddressSpace<'_>, barrier: u64) -> impl Iterator<Item = &Signal> {
    let [_header, handles @ ..]: [u64; 6] = memory.read("a packet", barrier);
    handles.into_iter().filter_map(move |handle| Signal::at(memory, "a barrier's signal", handle))
}

/// The start of `hsa_amd_barrier_value_packet_t`. Other vendor packets share it up to `format`.
#[repr(C)]
struct VendorPacket {
    header: u16,
    format: u8,
    reserved: [u8; 5],
    signal: u64,
    value: i64,
    mask: i64,
    condition: u32,
}

// SAFETY: it is all integers.
unsafe impl Plain for VendorPacket {}

impl VendorPacket {
    fn condition_holds(&self, memory: AddressSpace) -> bool {
        const EQUAL: u32 = 0;
        const NOT_EQUAL: u32 = 1;
        const LESS: u32 = 2;
        Signal::at(memory, "a barrier's signal", self.signal).is_none_or(|signal| {
            let value = signal.value() & self.mask;
            match self.condition {
                EQUAL => value == self.value,
                NOT_EQUAL => value != self.value,
                LESS => value < self.value,
                _ => value >= self.value,
            }
        })
    }
}
