//! The memory that one dispatch's buffered `printf` writes to.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::shared_memory::SharedMemory;
use crate::base::limits;
use crate::base::text::exact_size;
use crate::error::Result;
use crate::printf::PRINTF_HEADER_BYTES;
use crate::runtime::agent::Agent;
use crate::runtime::memory::Region;

const ROOM: usize = limits::PRINTF_BUFFER_BYTES - PRINTF_HEADER_BYTES;
/// No bytes used, and the room above that.
const EMPTY: u64 = (ROOM as u64) << 32;
/// A call that does not fit leaves no trace. With less room than this, there may have been one.
const NEARLY_FULL: usize = 1024;

#[derive(Debug)]
pub(super) struct PrintfBuffer(SharedMemory);

impl PrintfBuffer {
    pub(super) fn new(agent: &Arc<Agent>) -> Result<Self> {
        // A wave claims its record with an atomic. HIP always takes coarse-grained memory, which makes that work without
        // PCIe atomics. But there, what was printed before a trap may never leave the GPU's cache.
        let region = if agent.limits.host_atomics { Region::Host } else { Region::CoarseHost };
        let memory = SharedMemory::new(agent, region, limits::PRINTF_BUFFER_BYTES / size_of::<u64>())?;
        memory.words().iter().for_each(|word| word.store(0, Relaxed));
        memory.words()[0].store(EMPTY, Relaxed);
        Ok(Self(memory))
    }

    pub(super) fn address(&self) -> u64 {
        self.0.address()
    }

    /// Empties it, and gives the header and the records if anything was printed. It leaves zeros, so that what a kernel
    /// does not write, such as the rest of a record after a trap, is never an earlier kernel's.
    pub(super) fn take(&self) -> Option<Vec<u8>> {
        let (header, records) = self.0.words().split_first()?;
        let start = Some(header.load(Relaxed)).filter(|start| *start != EMPTY)?;
        header.store(EMPTY, Relaxed);
        let used = start as u32 as usize;
        if (ROOM - NEARLY_FULL..=ROOM).contains(&used) {
            let size = exact_size(limits::PRINTF_BUFFER_BYTES as u64);
            log::warn!("a kernel has filled its printf buffer of {size}, so some of its output may be lost");
        }
        let records = records.iter().take(used.div_ceil(size_of::<u64>())).map(|word| word.swap(0, Relaxed));
        Some([start].into_iter().chain(records).flat_map(u64::to_le_bytes).collect())
    }
}
