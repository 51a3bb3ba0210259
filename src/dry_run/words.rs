//! Work-items, accesses and buffers as messages name them.

use amdgpu_isa::wave::AccessKind;

use crate::base::text::{exact_size, with_commas};
use crate::memory::{Allocation, AllocationKind};

/// With as many dimensions as the grid has.
pub(super) fn work_item([x, y, z]: [u32; 3], grid: [u32; 3]) -> String {
    match grid {
        [_, 1, 1] => with_commas(x.into()),
        [_, _, 1] => format!("({x}, {y})"),
        _ => format!("({x}, {y}, {z})"),
    }
}

pub(super) fn verb(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Load => "reads",
        AccessKind::Store => "writes",
        AccessKind::Atomic | AccessKind::FloatAtomic => "atomically updates",
    }
}

/// "a buffer of 4 MiB", or "a host buffer of 100 bytes that was freed 3 ms ago".
pub(crate) fn described(buffer: &Allocation) -> String {
    let noun = match buffer.kind {
        AllocationKind::Device => "a buffer",
        AllocationKind::Host => "a host buffer",
        AllocationKind::Locked { .. } => "registered host memory",
        AllocationKind::Virtual => "a mapping",
        AllocationKind::Ipc => "another process's buffer",
        AllocationKind::Interop => "a graphics buffer",
        AllocationKind::Runtime => "the runtime's own memory",
    };
    let freed = buffer.freed.map(|freed| match freed.at.elapsed().as_millis() {
        0 => " that was freed less than 1 ms ago".into(),
        ms @ ..10_000 => format!(" that was freed {} ms ago", with_commas(ms as u64)),
        ms => format!(" that was freed {} s ago", with_commas((ms / 1000) as u64)),
    });
    format!("{noun} of {}{}", exact_size(buffer.bytes), freed.unwrap_or_default())
}
