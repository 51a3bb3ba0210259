//! The copy engines. Their doorbells and pointers count bytes, and a packet never wraps around the ring.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::events;
use crate::kfd::CreateQueue;
use crate::page_table::AddressSpace;
use crate::system::{clock, fatal};

const NOP: u8 = 0;
const COPY: u8 = 1;
const FENCE: u8 = 5;
const TRAP: u8 = 6;
const POLL: u8 = 8;
const ATOMIC_ADD: u8 = 10;
const FILL: u8 = 11;
const TIMESTAMP: u8 = 13;
const CACHE_CONTROL: u8 = 17;

const COPY_LINEAR: u8 = 0;
/// Without it, the packet polls a register.
const POLL_MEMORY: u32 = 1 << 31;
const NOP_COUNT_MASK: u32 = (1 << 14) - 1;
const BYTE_COUNT_MASK: u32 = (1 << 30) - 1;
const EVENT_ID_MASK: u32 = (1 << 28) - 1;
const WORD_BYTES: u64 = 4;

pub(super) struct SdmaQueue {
    ring: u64,
    ring_bytes: u64,
    read_pointer: u64,
    read_offset: u64,
    end_offset: u64,
}

impl SdmaQueue {
    pub(super) fn new(request: &CreateQueue) -> Self {
        Self {
            ring: request.ring,
            ring_bytes: request.ring_bytes.into(),
            read_pointer: request.read_pointer,
            read_offset: 0,
            end_offset: 0,
        }
    }

    pub(super) fn serve(&mut self, memory: AddressSpace, doorbell: Option<u64>) {
        self.end_offset = doorbell.unwrap_or(self.end_offset);
        while self.read_offset < self.end_offset {
            let Some(words) = execute(memory, self.ring + self.read_offset % self.ring_bytes) else { return };
            self.read_offset += u64::from(words) * WORD_BYTES;
            memory
                .shared::<AtomicU64>("a read pointer", self.read_pointer)
                .store(self.read_offset, Ordering::Release);
        }
    }
}

/// Returns the packet's length in words, or `None` if it must wait.
fn execute(memory: AddressSpace, packet: u64) -> Option<u32> {
    let word = |index: u64| memory.read::<u32>("an SDMA packet", packet + index * WORD_BYTES);
    let pair = |index: u64| memory.read::<u64>("an SDMA packet", packet + index * WORD_BYTES);
    let header = word(0);
    let [operation, variant, ..] = header.to_le_bytes();
    match operation {
        NOP => Some(1 + (header >> 16 & NOP_COUNT_MASK)),
        COPY if variant == COPY_LINEAR => {
            let (size, source, destination) = ((word(1) & BYTE_COUNT_MASK) + 1, pair(3), pair(5));
            memory.copy(destination, source, size.into());
            Some(7)
        }
        FENCE => {
            memory.shared::<AtomicU32>("a fence", pair(1)).store(word(3), Ordering::SeqCst);
            Some(4)
        }
        TRAP => {
            events::interrupt(word(1) & EVENT_ID_MASK);
            Some(2)
        }
        POLL if header & POLL_MEMORY == 0 => Some(6),
        POLL => {
            let (address, expected, mask) = (pair(1), word(3), word(4));
            let value = memory.shared::<AtomicU32>("a polled word", address).load(Ordering::Acquire);
            (value & mask == expected).then_some(6)
        }
        ATOMIC_ADD => {
            memory.shared::<AtomicU64>("an atomic sum", pair(1)).fetch_add(pair(3), Ordering::SeqCst);
            Some(8)
        }
        FILL => {
            let (destination, value, last_word) = (pair(1), word(3), word(4) & BYTE_COUNT_MASK);
            memory.fill(destination, u64::from(last_word) + WORD_BYTES, value);
            Some(5)
        }
        TIMESTAMP => {
            memory.shared::<AtomicU64>("a timestamp", pair(1)).store(clock(), Ordering::Release);
            Some(3)
        }
        CACHE_CONTROL => Some(5),
        _ => fatal(format!("the SDMA packet {header:#010x} is not simulated")),
    }
}
