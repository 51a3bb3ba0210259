//! Buffers that a caller lists, where there is no runtime to ask.

use crate::memory::{AddressSpace, Allocation, PAGE_BYTES, Place, Why};

/// ROCr maps a whole block of this size, and carves small buffers from it.
const BLOCK_BYTES: u64 = 2 << 20;

/// The memory of a dry run, as a list of live buffers. Buffers that overlap count as one.
#[derive(Clone, Debug)]
pub struct Buffers {
    /// By address, and apart.
    buffers: Vec<Allocation>,
    /// What an address is that no buffer's blocks can hold. `None` if the list lacks buffers.
    beyond: Option<Place>,
}

impl Buffers {
    /// Some of the buffers that the GPU may use. Only the null page is an error, and an access outside them is a warning
    /// only if its instruction also touches the buffer that its pointer points to.
    pub fn some(buffers: impl IntoIterator<Item = Allocation>) -> Self {
        let mut buffers = Vec::from_iter(buffers);
        buffers.sort_unstable_by_key(|buffer| buffer.address);
        buffers.dedup_by(|next, kept| {
            let overlaps = next.address < kept.end() || next.address == kept.address;
            if overlaps {
                kept.bytes = kept.end().max(next.end()) - kept.address;
            }
            overlaps
        });
        Self { buffers, beyond: None }
    }

    /// All the memory that the kernel may use, each as it was allocated. Any access outside them is a finding. It is an
    /// error if it lies beyond the blocks of 2 MiB that ROCr could have mapped for a buffer.
    pub fn all(buffers: impl IntoIterator<Item = Allocation>) -> Self {
        Self { beyond: Some(Place::Unmapped(Why::Nothing)), ..Self::some(buffers) }
    }

    /// For a GPU that may reach any of the host's memory, so that only the null page is sure to fault.
    pub(super) fn with_host_memory(self) -> Self {
        Self { beyond: Some(Place::Mapped { freed: None }), ..self }
    }

    fn around(&self, address: u64) -> &[Allocation] {
        let next = self.buffers.partition_point(|buffer| buffer.address <= address);
        &self.buffers[next.saturating_sub(1)..self.buffers.len().min(next + 1)]
    }
}

/// The buffer may lie at either end of its blocks.
fn may_share_a_block(buffer: &Allocation, address: u64) -> bool {
    let blocks = buffer.bytes.max(1).checked_next_multiple_of(BLOCK_BYTES).unwrap_or(u64::MAX);
    buffer.distance(address) <= blocks - buffer.bytes
}

impl AddressSpace for Buffers {
    fn live_at(&self, address: u64) -> Option<Allocation> {
        self.around(address).iter().find(|buffer| buffer.contains(address)).copied()
    }

    fn explain(&self, address: u64) -> Place {
        let is_near = |buffer| may_share_a_block(buffer, address);
        match (self.live_at(address), self.beyond) {
            (Some(buffer), _) => Place::Live(buffer),
            _ if address < PAGE_BYTES => Place::Unmapped(Why::NullPage),
            (_, None) => Place::Unknown(Why::Nothing),
            _ if self.buffers.iter().any(is_near) => Place::Mapped { freed: None },
            (_, Some(beyond)) => beyond,
        }
    }

    fn nearest(&self, address: u64) -> Option<Allocation> {
        self.around(address).iter().min_by_key(|buffer| buffer.distance(address)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::AllocationKind;

    const START: u64 = 1 << 40;

    fn buffer(offset: u64, bytes: u64) -> Allocation {
        Allocation::new(START + offset, bytes, AllocationKind::Device)
    }

    #[test]
    fn an_address_is_unmapped_only_beyond_every_block_that_could_hold_a_buffer() {
        let faults = |bytes, offset| {
            matches!(
                Buffers::all([buffer(0, bytes)]).explain(START.wrapping_add_signed(offset)),
                Place::Unmapped(_)
            )
        };
        let edges = [1000 - (2 << 20) - 1, 1000 - (2 << 20), (2 << 20) - 1, 2 << 20];
        assert_eq!(edges.map(|offset| faults(1000, offset)), [true, false, false, true]);
        assert_eq!(
            [-1, 0, (4 << 20) - 1, 4 << 20].map(|offset| faults(4 << 20, offset)),
            [true, false, false, true]
        );
    }

    #[test]
    fn views_that_overlap_are_one_buffer_and_the_rest_is_unknown() {
        let some = Buffers::some([buffer(50, 100), buffer(0, 100), buffer(10, 1), buffer(150, 8)]);
        assert_eq!([0, 149].map(|offset| some.live_at(START + offset)), [Some(buffer(0, 150)); 2]);
        assert_eq!(some.explain(START + 158), Place::Unknown(Why::Nothing));
        assert_eq!(some.explain(8), Place::Unmapped(Why::NullPage));
    }
}
