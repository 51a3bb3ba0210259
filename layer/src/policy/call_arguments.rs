//! A launch's explicit arguments, taken from the call into HIP that makes its packet.
//!
//! HIP's own copy is slow to read: HIP 7 writes it past the cache, and on an MI300 it is across the bus. The program's
//! is at hand. It serves to know a repeated launch, and no finding ever rests on it.

use std::ops::Range;
use std::{mem, ptr};

use hsa_loader::Kernel;
use hsa_loader::sys::*;

use crate::call::{ArgumentSource, KernelId, this_thread};

/// HIP takes no more.
pub(super) const MOST_BYTES: usize = 4096;

/// Where a kernel's explicit arguments lie.
pub(super) struct ArgumentLayout {
    kernel: KernelId,
    arguments: Box<[Range<usize>]>,
    pub(super) end: usize,
}

impl ArgumentLayout {
    pub(super) fn of(id: KernelId, kernel: &Kernel) -> Self {
        let bytes = |offset: u32, size: u32| offset as usize..offset as usize + size as usize;
        let arguments: Box<_> = kernel.explicit_arguments().map(|it| bytes(it.offset(), it.size())).collect();
        Self { kernel: id, end: arguments.iter().map(|bytes| bytes.end).max().unwrap_or(0), arguments }
    }

    /// Whether two copies of the arguments differ only in the gaps between them.
    pub(super) fn agree(&self, one: &[u8], other: &[u8]) -> bool {
        self.arguments.iter().all(|bytes| one.get(bytes.clone()) == other.get(bytes.clone()))
    }

    /// # Safety
    /// The source must have all of the arguments.
    #[inline(always)]
    unsafe fn gather(&self, source: ArgumentSource, words: &mut [[u8; 8]]) {
        words.fill([0; 8]);
        for (index, bytes) in self.arguments.iter().enumerate() {
            let (word, shift) = (bytes.start / 8, bytes.start % 8 * 8);
            // SAFETY: the caller vouches for the source. The bytes are read as the numbers that HIP has copied.
            unsafe {
                let from = match source {
                    ArgumentSource::List(list) => *list.add(index),
                    ArgumentSource::Buffer(buffer, _) => buffer.add(bytes.start),
                };
                // Whole words are stored, since a load that spans two stores waits for both to reach the cache.
                match bytes.len() {
                    8 if shift == 0 => words[word] = from.cast::<[u8; 8]>().read(),
                    4 if shift <= 32 => {
                        let value = u64::from(from.cast::<u32>().read_unaligned()) << shift;
                        words[word] = (u64::from_le_bytes(words[word]) | value).to_le_bytes();
                    }
                    size => ptr::copy(from, words.as_flattened_mut()[bytes.clone()].as_mut_ptr(), size),
                }
            }
        }
    }
}

/// Pairs the packets of one of HIP's queues with the calls that made them.
///
/// Streams share queues, and a thread that rings the doorbell is shown the packets of others too. So a packet is taken
/// for the call's own only if it is the first of that kernel in the call, the last in the queue, and follows one that
/// the same thread was shown.
pub(super) struct CallArguments {
    queue: *const hsa_queue_t,
    /// The address of its state, or 0 before the first packet.
    last_thread: usize,
    words: Box<[[u8; 8]; MOST_BYTES / 8]>,
}

// SAFETY: the queue is only passed to ROCr, which takes it on any thread.
unsafe impl Send for CallArguments {}

impl CallArguments {
    pub(super) fn new(queue: *const hsa_queue_t) -> Self {
        Self { queue, last_thread: 0, words: Box::new([[0; 8]; _]) }
    }

    /// The arguments in whole words, with zeros in the gaps.
    ///
    /// # Safety
    /// This thread must be passing on the queue's packet of this index, a dispatch of the layout's kernel.
    #[inline(always)]
    pub(super) unsafe fn take(&mut self, api: &Api, index: u64, layout: &ArgumentLayout) -> Option<&[u8]> {
        let thread = this_thread();
        let address = ptr::from_ref(thread).addr();
        let is_same_thread = [0, address].contains(&mem::replace(&mut self.last_thread, address));
        let source = thread.take_arguments(layout.kernel)?;
        let words = self.words.get_mut(..layout.end.div_ceil(8))?;
        let is_short = matches!(source, ArgumentSource::Buffer(_, size) if size < layout.end as u64);
        // SAFETY: the queue is alive, and HIP has just read these arguments by the same metadata.
        unsafe {
            if !is_same_thread || is_short || api.hsa_queue_load_write_index_relaxed(self.queue) != index + 1
            {
                return None;
            }
            layout.gather(source, words);
        }
        Some(words.as_flattened())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_and_a_buffer_give_the_same_bytes_with_zeros_between() {
        let arguments = [0..4, 4..8, 8..16, 16..17, 18..20, 20..24, 32..44, 46..50, 50..58];
        let layout = ArgumentLayout { kernel: (0, 0), arguments: arguments.clone().into(), end: 58 };
        let buffer = Vec::from_iter(1..=64_u8);
        let list = arguments.clone().map(|bytes| buffer[bytes].as_ptr());
        let is_argument = |at: usize| arguments.iter().any(|bytes| bytes.contains(&at));
        let expected = Vec::from_iter((0..64).map(|at| if is_argument(at) { buffer[at] } else { 0 }));
        for source in [ArgumentSource::List(list.as_ptr()), ArgumentSource::Buffer(buffer.as_ptr(), 64)] {
            let mut words = [[0xee; 8]; 8];
            // SAFETY: both have every argument.
            unsafe { layout.gather(source, &mut words) };
            assert_eq!(words.as_flattened(), expected);
        }
        assert!(layout.agree(&buffer, &expected) && !layout.agree(&buffer, &expected[..57]));
        assert!(!layout.agree(&buffer, &[&expected[..57], &[0]].concat()));
    }
}
