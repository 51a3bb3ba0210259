//! The latest dispatches of one queue, in a ring that takes no lock.

use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;

use crate::memory::Allocation;

/// A host can be hundreds of launches ahead of its GPU.
const RING_WORDS: usize = 1 << 14;
const KEPT_ARGUMENT_BYTES: usize = 1024;
/// Where the record before starts, its own number and length, the map's epoch, and four words of the packet.
const HEAD_WORDS: usize = 7;
const LONGEST_RECORD: usize = HEAD_WORDS + KEPT_ARGUMENT_BYTES / 8;

/// The latest dispatches of one queue, with the first 1 KiB of their arguments.
///
/// It takes 129 KiB, which holds 1,000 dispatches with 64 bytes of arguments each, and never fewer than 119. One thread
/// at a time may record. Any thread may read at any time, and neither waits for the other.
pub struct DispatchHistory {
    /// A record is never split, so one that starts near the ring's end goes on into spare words.
    words: Box<[AtomicU64]>,
    /// Where the latest record starts and ends, in words since the first.
    latest: AtomicU64,
    end: AtomicU64,
    count: AtomicU64,
}

/// One dispatch from a [`DispatchHistory`].
#[derive(Clone, Debug, PartialEq)]
pub(super) struct RecentDispatch {
    /// Its place among the queue's dispatches, from 1.
    pub(super) number: u64,
    /// Its header, its grid, its workgroup and its kernel.
    pub(super) packet: Packet,
    pub(super) kernarg: Vec<u8>,
    pub(super) map_epoch: u64,
}

impl DispatchHistory {
    /// An empty one.
    pub fn new() -> Self {
        let words = (0..RING_WORDS + LONGEST_RECORD).map(|_| AtomicU64::new(0)).collect();
        Self { words, latest: 0.into(), end: 0.into(), count: 0.into() }
    }

    /// Adds a dispatch that goes to the GPU. `kernarg` has its arguments from the first byte on, as far as they are
    /// known. `map_epoch` is that of the map of allocations, and puts the dispatch in order with the frees.
    #[inline]
    pub fn record(&self, packet: &Packet, kernarg: &[u8], map_epoch: u64) {
        // A pointer is aligned, so a last part of a word holds none.
        let (arguments, _) = kernarg[..kernarg.len().min(KEPT_ARGUMENT_BYTES)].as_chunks();
        let (start, number) = (self.end.load(Relaxed), self.count.load(Relaxed) + 1);
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let halves = |low: u16, high: u16| u32::from(low) | u32::from(high) << 16;
        let head: [u64; HEAD_WORDS] = [
            self.latest.load(Relaxed),
            number << 8 | arguments.len() as u64,
            map_epoch,
            pair(
                halves(packet.header, packet.setup),
                halves(packet.workgroup_size_x, packet.workgroup_size_y),
            ),
            pair(halves(packet.workgroup_size_z, packet.reserved0), packet.grid_size_x),
            pair(packet.grid_size_y, packet.grid_size_z),
            packet.kernel_object,
        ];
        // A reader that sees any of the new words also sees the end of the record before.
        fence(Release);
        let (to_head, to_arguments) =
            self.words[start as usize % RING_WORDS..][..LONGEST_RECORD].split_at(HEAD_WORDS);
        to_head.iter().zip(head).for_each(|(to, word)| to.store(word, Relaxed));
        to_arguments
            .iter()
            .zip(arguments)
            .for_each(|(to, word)| to.store(u64::from_le_bytes(*word), Relaxed));
        self.latest.store(start, Release);
        self.end.store(start + (HEAD_WORDS + arguments.len()) as u64, Relaxed);
        self.count.store(number, Release);
    }

    /// Whether one of the dispatches that it still has was given a pointer into the buffer.
    pub fn has_pointer_into(&self, buffer: &Allocation) -> bool {
        let points_there = |word: &[u8; 8]| buffer.contains(u64::from_le_bytes(*word));
        self.latest().iter().any(|dispatch| dispatch.kernarg.as_chunks().0.iter().any(points_there))
    }

    /// The dispatches that it still has, the latest first.
    pub(super) fn latest(&self) -> Vec<RecentDispatch> {
        let mut next = (self.count.load(Acquire) > 0).then(|| self.latest.load(Acquire));
        let copy: Vec<_> = self.words.iter().map(|word| word.load(Relaxed)).collect();
        fence(Acquire);
        let oldest_whole = (self.end.load(Relaxed) + LONGEST_RECORD as u64).saturating_sub(RING_WORDS as u64);
        let mut dispatches = Vec::new();
        while let Some(start) = next.filter(|start| *start >= oldest_whole)
            && let Some((head, rest)) = copy[start as usize % RING_WORDS..].split_first_chunk()
        {
            dispatches.push(decode(head, rest));
            next = Some(head[0]).filter(|before| *before < start);
        }
        dispatches
    }
}

fn decode(head: &[u64; HEAD_WORDS], rest: &[u64]) -> RecentDispatch {
    let [_, number_and_length, map_epoch, first, second, third, kernel_object] = *head;
    let packet = Packet {
        header: first as u16,
        setup: (first >> 16) as u16,
        workgroup_size_x: (first >> 32) as u16,
        workgroup_size_y: (first >> 48) as u16,
        workgroup_size_z: second as u16,
        grid_size_x: (second >> 32) as u32,
        grid_size_y: third as u32,
        grid_size_z: (third >> 32) as u32,
        kernel_object,
        ..Packet::default()
    };
    let arguments = rest.iter().take(usize::from(number_and_length as u8));
    let kernarg = arguments.flat_map(|word| word.to_le_bytes()).collect();
    RecentDispatch { number: number_and_length >> 8, packet, kernarg, map_epoch }
}

impl Default for DispatchHistory {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for DispatchHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DispatchHistory").field("count", &self.count).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every field follows from the number, and the lengths vary.
    fn numbered(number: u64) -> RecentDispatch {
        let packet = Packet {
            header: 2,
            setup: 3,
            workgroup_size_x: 4,
            workgroup_size_y: 5,
            workgroup_size_z: 6,
            grid_size_x: number as u32,
            grid_size_y: 7,
            grid_size_z: 8,
            kernel_object: number << 6,
            ..Packet::default()
        };
        let kernarg = number.to_le_bytes().repeat(number as usize * 7 % 129);
        RecentDispatch { number, packet, kernarg, map_epoch: number / 3 }
    }

    fn record(history: &DispatchHistory, number: u64) {
        let dispatch = numbered(number);
        history.record(&dispatch.packet, &dispatch.kernarg, dispatch.map_epoch);
    }

    #[test]
    fn the_latest_come_back_whole_and_in_order_however_often_the_ring_has_turned() {
        let history = DispatchHistory::new();
        assert_eq!(history.latest(), []);
        for count in 1..2000 {
            record(&history, count);
            if count < 4 || count % 97 == 0 {
                let latest = history.latest();
                assert!(latest.len() as u64 >= count.min(119));
                assert_eq!(latest, Vec::from_iter((1..=count).rev().take(latest.len()).map(numbered)));
            }
        }
    }

    #[test]
    fn it_holds_as_many_as_it_says() {
        for (bytes, kept_bytes, at_least) in [(64, 64, 1000), (4096, 1024, 119), (13, 8, 1000)] {
            let history = DispatchHistory::new();
            (0..3000).for_each(|_| history.record(&Packet::default(), &vec![1; bytes], 0));
            let latest = history.latest();
            assert!(latest.len() >= at_least && latest.iter().all(|it| it.kernarg == vec![1; kept_bytes]));
        }
    }

    #[test]
    fn a_reader_beside_the_writer_gets_no_torn_dispatch() {
        let history = DispatchHistory::new();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| (1..30_000).for_each(|number| record(&history, number)));
            while !writer.is_finished() {
                history.latest().iter().for_each(|dispatch| assert_eq!(*dispatch, numbered(dispatch.number)));
            }
        });
    }
}
