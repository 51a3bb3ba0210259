//! Host memory that the GPU can read, for a step's arguments or its small copy.

use std::sync::Arc;

use crate::error::Result;
use crate::runtime::agent::Agent;
use crate::runtime::memory::{Allocation, Region, pointer};

const PAGE: usize = 4096;
/// Room for the 256 bytes of hidden arguments, and for 22 pointers. With a page for each step, every dispatch would miss
/// the CPU's TLB.
const PIECE: usize = 512;

/// The page that a queue's next new step gets a piece of.
#[derive(Debug, Default)]
pub(super) struct SharedPages(Option<StepMemory>);

/// A part of an allocation that nothing else uses.
#[derive(Debug)]
pub(super) struct StepMemory {
    within: Arc<Allocation>,
    address: u64,
    size: usize,
}

impl SharedPages {
    pub(super) fn piece(&mut self, agent: &Arc<Agent>) -> Result<StepMemory> {
        let rest = match &mut self.0 {
            Some(rest) if rest.size > 0 => rest,
            spent => spent.insert(StepMemory::whole_pages(agent, PAGE)?),
        };
        let piece = StepMemory { within: rest.within.clone(), address: rest.address, size: PIECE };
        (rest.address, rest.size) = (rest.address + PIECE as u64, rest.size - PIECE);
        Ok(piece)
    }
}

impl StepMemory {
    #[cold]
    fn whole_pages(agent: &Arc<Agent>, at_least: usize) -> Result<Self> {
        let pages = Allocation::new(agent, Region::Kernarg, at_least.next_multiple_of(PAGE))?;
        Ok(Self { address: pages.address, size: pages.size, within: Arc::new(pages) })
    }

    /// It grows if it must. Otherwise it holds what the last step left, which must have finished.
    #[inline]
    pub(super) fn bytes(&mut self, size: usize, alignment: usize) -> Result<&mut [u8]> {
        // Compiled code may load a few words past its last argument.
        let needed = size + alignment + 64;
        if self.size < needed {
            *self = Self::whole_pages(&self.within.agent, needed)?;
        }
        let start = pointer(self.address.next_multiple_of(alignment as u64));
        // SAFETY: it is host memory inside this part of the allocation, which the driver hands out zeroed.
        Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), size) })
    }
}
