//! ROCr's own copy and fill kernels, which must take effect: freezing an executable copies it with one.
//!
//! Unlike a loaded kernel they lie in host memory, and their arguments end with the grid's size.

use super::dispatch::DispatchPacket;
use crate::page_table::{AddressSpace, Plain};

#[repr(C)]
struct Fill {
    start: u64,
    second_phase: u64,
    end: u64,
    value: u32,
    work_items: u32,
}

/// A source and a destination for the start of each phase, and then for the end.
#[repr(C)]
struct Copy<const PHASES: usize> {
    starts: [[u64; 2]; PHASES],
    ends: [u64; 2],
    work_items: u32,
}

type MisalignedCopy = Copy<2>;
type AlignedCopy = Copy<4>;

// SAFETY: it is all integers.
unsafe impl Plain for Fill {}
// SAFETY: it is all integers.
unsafe impl<const PHASES: usize> Plain for Copy<PHASES> {}

/// Does the kernel's work and returns true, if it is one of ROCr's.
pub(super) fn run(memory: AddressSpace, packet: &DispatchPacket) -> bool {
    let arguments = packet.kernarg_address;
    let work_items = packet.grid[0];
    // Shortest first: ROCr reuses its argument slots, so a longer layout's tail may be stale.
    memory.is_mapped(packet.kernel_object, 1)
        && !memory.is_vram(packet.kernel_object)
        && memory.is_mapped(arguments, size_of::<AlignedCopy>() as u64)
        && (memory.read::<Fill>("kernarg", arguments).run(memory, work_items)
            || memory.read::<MisalignedCopy>("kernarg", arguments).run(memory, work_items)
            || memory.read::<AlignedCopy>("kernarg", arguments).run(memory, work_items))
}

impl Fill {
    fn run(&self, memory: AddressSpace, work_items: u32) -> bool {
        let matches = self.work_items == work_items && (self.start..=self.end).contains(&self.second_phase);
        if matches {
            memory.fill(self.start, self.end - self.start, self.value);
        }
        matches
    }
}

impl<const PHASES: usize> Copy<PHASES> {
    fn run(&self, memory: AddressSpace, work_items: u32) -> bool {
        let [source, destination] = self.starts[0];
        let [source_end, destination_end] = self.ends;
        let size = source_end.wrapping_sub(source);
        let matches = self.work_items == work_items && destination_end.wrapping_sub(destination) == size;
        if matches {
            memory.copy(destination, source, size);
        }
        matches
    }
}
