//! What lies at an address, as a GPU sees it.
//!
//! A dry run and the explanation of a fault both ask an [`AddressSpace`]. A [`MemoryMap`] records allocations and
//! the latest frees, and gives one for each GPU.
//!
//! ```
//! use hsa_loader::memory::{AddressSpace, Allocation, AllocationKind, GpuSet, MemoryMap, Place, Why};
//!
//! let mut map = MemoryMap::new();
//! let buffer = Allocation::new(0x10_0000, 1000, AllocationKind::Device);
//! map.insert(buffer, GpuSet::of(0));
//! assert_eq!(map.seen_by(0).explain(0x10_0000 + 999), Place::Live(buffer));
//! assert_eq!(map.seen_by(0).explain(0x10_0000 + 1000), Place::Mapped { freed: None });
//!
//! map.free(buffer.address);
//! assert!(matches!(map.seen_by(0).explain(buffer.address), Place::Unmapped(Why::Freed(_))));
//! ```

mod allocation;
mod map;
mod place;
mod ranges;
#[cfg(test)]
mod tests;

pub use allocation::{Allocation, AllocationKind, Freed, GpuSet};
pub use map::{MapView, MemoryMap};
pub use place::{AddressSpace, Place, Why};

/// The smallest unit in which a GPU maps memory. An address below it is in the null page.
pub const PAGE_BYTES: u64 = 4096;
