//! The hostcall buffer, in which waves leave packets and wait for the answers (`hostcall_impl.cl` in ROCm's device
//! libraries). A kernel can write any of it, so no pointer is ever read back from it, and every index is checked.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The buffer starts with the addresses of the headers, the payloads and the doorbell, the tops of the free and the
/// ready stack, and the mask that takes a packet's index out of a tagged pointer.
const READY_STACK: usize = 4;
/// The rest of the stacks' cache line is left empty.
const HEADERS: usize = 16;

/// The next packet on a stack, the active lanes, and the service below the control bits.
const HEADER_WORDS: usize = 3;
const WAITING: u64 = 1 << 32;

const LANES: usize = 64;
const LANE_WORDS: usize = 8;

/// What one lane asks. It gets one word back.
pub(super) type Request = [u64; LANE_WORDS];

pub(super) struct Packets<'a> {
    ready_stack: &'a AtomicU64,
    headers: &'a [[AtomicU64; HEADER_WORDS]],
    lanes: &'a [[AtomicU64; LANE_WORDS]],
}

impl<'a> Packets<'a> {
    pub(super) fn words_for(count: usize) -> usize {
        Self::payloads(count) + count * LANES * LANE_WORDS
    }

    fn payloads(count: usize) -> usize {
        (HEADERS + count * HEADER_WORDS).next_multiple_of(LANE_WORDS)
    }

    pub(super) fn new(words: &'a [AtomicU64], count: usize) -> Self {
        let headers = &words[HEADERS..].as_chunks().0[..count];
        Self {
            ready_stack: &words[READY_STACK],
            headers,
            lanes: words[Self::payloads(count)..].as_chunks().0,
        }
    }

    /// Puts every packet on the free stack. The GPU has the words at the host's address.
    pub(super) fn initialise(words: &'a [AtomicU64], count: usize, doorbell: u64) {
        let packets = Self::new(words, count);
        let mut top = 0;
        for (index, header) in (0..).zip(packets.headers) {
            header.iter().zip([top, 0, 0]).for_each(|(word, value)| word.store(value, Relaxed));
            // The tag keeps packet 0 from being null.
            top = index | (packets.mask() + 1);
        }
        let [headers, payloads] =
            [HEADERS, Self::payloads(count)].map(|at| words[at..].as_ptr().addr() as u64);
        let start = [headers, payloads, doorbell, top, 0, packets.mask()];
        words.iter().zip(start).for_each(|(word, value)| word.store(value, Release));
    }

    pub(super) fn lane_count(&self) -> usize {
        self.headers.len() * LANES
    }

    fn mask(&self) -> u64 {
        self.headers.len().next_power_of_two() as u64 - 1
    }

    /// Replaces `ready` with the packets that have come, the latest first. A wave has one at a time, so each wave's
    /// stay in order. Says whether the stack was sound.
    pub(super) fn take_ready(&self, ready: &mut Vec<usize>) -> bool {
        ready.clear();
        let mut top = self.ready_stack.swap(0, Acquire);
        while top != 0 {
            let index = (top & self.mask()) as usize;
            match self.headers.get(index) {
                Some([next, ..]) if ready.len() < self.headers.len() => top = next.load(Relaxed),
                _ => return false,
            }
            ready.push(index);
        }
        true
    }

    /// Replaces `ready` with every packet whose wave waits, for when the stack cannot be followed.
    pub(super) fn find_waiting(&self, ready: &mut Vec<usize>) {
        ready.clear();
        ready.extend(
            (0..self.headers.len()).filter(|index| self.headers[*index][2].load(Acquire) & WAITING != 0),
        );
    }

    /// Gives `serve` the service and the request of each active lane, and then lets the wave go on.
    pub(super) fn answer(&self, index: usize, mut serve: impl FnMut(u32, &Request) -> u64) {
        let [_, active, control] = &self.headers[index];
        let (active, service) = (active.load(Relaxed), control.load(Relaxed) as u32);
        for lane in (0..LANES).filter(|lane| active >> lane & 1 != 0) {
            let words = &self.lanes[index * LANES + lane];
            words[0].store(serve(service, &words.each_ref().map(|word| word.load(Relaxed))), Relaxed);
        }
        control.store(service.into(), Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_is_followed_only_inside_the_buffer_and_not_in_circles() {
        let words = Vec::from_iter((0..Packets::words_for(3)).map(|_| AtomicU64::new(0)));
        Packets::initialise(&words, 3, 0);
        let (packets, mut ready) = (Packets::new(&words, 3), Vec::new());
        // The kernel's copies of the addresses and the mask.
        [0, 1, 5].into_iter().for_each(|index| words[index].store(u64::MAX, Relaxed));
        let mut follow = |top, last| {
            packets.ready_stack.store(top, Relaxed);
            packets.headers[0][0].store(last, Relaxed);
            packets.take_ready(&mut ready).then(|| ready.clone())
        };
        assert_eq!(follow(0x102, 0), Some(vec![2, 1, 0]));
        assert_eq!([follow(3, 0), follow(2, 3), follow(2, 1), follow(4, 4)], [const { None }; 4]);
    }
}
