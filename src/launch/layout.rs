//! Where a kernel's arguments go, worked out once.

use super::Service;
use crate::code_object::Kernel;
use crate::format::metadata::{KernelKey, Slot, ValueKind};

/// What fills a hidden argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hidden {
    /// An index in [`GEOMETRY`].
    Geometry(usize),
    Dimensions,
    DynamicLds,
    Service(Service),
    Queue,
    SharedBase,
    PrivateBase,
}

pub(super) const GEOMETRY: [ValueKind; 9] = [
    ValueKind::HIDDEN_BLOCK_COUNT_X,
    ValueKind::HIDDEN_BLOCK_COUNT_Y,
    ValueKind::HIDDEN_BLOCK_COUNT_Z,
    ValueKind::HIDDEN_GROUP_SIZE_X,
    ValueKind::HIDDEN_GROUP_SIZE_Y,
    ValueKind::HIDDEN_GROUP_SIZE_Z,
    ValueKind::HIDDEN_REMAINDER_X,
    ValueKind::HIDDEN_REMAINDER_Y,
    ValueKind::HIDDEN_REMAINDER_Z,
];

impl Hidden {
    /// `None` for what stays zero, as the global offsets do.
    fn of(kind: ValueKind) -> Option<Self> {
        match kind {
            ValueKind::HIDDEN_GRID_DIMS => Some(Self::Dimensions),
            ValueKind::HIDDEN_DYNAMIC_LDS_SIZE => Some(Self::DynamicLds),
            ValueKind::HIDDEN_QUEUE_PTR => Some(Self::Queue),
            ValueKind::HIDDEN_SHARED_BASE => Some(Self::SharedBase),
            ValueKind::HIDDEN_PRIVATE_BASE => Some(Self::PrivateBase),
            _ => (GEOMETRY.iter().position(|known| *known == kind).map(Self::Geometry))
                .or_else(|| Service::all().find(|service| service.kind() == kind).map(Self::Service)),
        }
    }

    fn comes_from_packet(self) -> bool {
        matches!(self, Self::Geometry(_) | Self::Dimensions | Self::DynamicLds)
    }

    pub(super) fn comes_from_queue(self) -> bool {
        matches!(self, Self::Queue | Self::SharedBase | Self::PrivateBase)
    }
}

impl Slot {
    /// Where compilers put a hidden argument, in a block that begins at `start`.
    pub(super) fn usual(start: u32, kind: ValueKind) -> Option<Self> {
        Some(Self { offset: start.checked_add(kind.place_in_hidden_block()?)?, size: kind.size()?, kind })
    }
}

/// Where the geometry starts, if the slots begin with all of it, each part in its usual place and size.
fn geometry_at(slots: &[Slot]) -> Option<u32> {
    let start = slots.get(..GEOMETRY.len())?[0].offset;
    slots.iter().zip(GEOMETRY).all(|(slot, kind)| Some(*slot) == Slot::usual(start, kind)).then_some(start)
}

/// The offsets of a dimension count of 2 bytes and a dynamic LDS size of 4, which can be read with no loop.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct UsualSlots {
    pub(super) dimensions: Option<u32>,
    pub(super) dynamic_lds: Option<u32>,
}

impl UsualSlots {
    fn of(slots: &[(Slot, Hidden)]) -> Option<Self> {
        let mut usual = Self::default();
        for (slot, source) in slots {
            match (source, slot.size) {
                (Hidden::Dimensions, 2) if usual.dimensions.is_none() => usual.dimensions = Some(slot.offset),
                (Hidden::DynamicLds, 4) if usual.dynamic_lds.is_none() => {
                    usual.dynamic_lds = Some(slot.offset)
                }
                _ => return None,
            }
        }
        Some(usual)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub(super) slot: Slot,
    pub(super) name: Option<Box<str>>,
    pub(super) is_padding: bool,
    pub(super) lds_alignment: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) explicit: Vec<Parameter>,
    /// Where the workgroup counts, sizes and remainders start, if they lie together as compilers put them.
    pub(super) geometry_at: Option<u32>,
    /// The other hidden arguments that are not always zero.
    pub(super) hidden: Vec<(Slot, Hidden)>,
    /// Those of them that a packet has a say in.
    pub(super) from_packet: Vec<(Slot, Hidden)>,
    /// The same, if they are no more than compilers declare.
    pub(super) usual_from_packet: Option<UsualSlots>,
    /// Whether the metadata says where the arguments are.
    pub(super) is_known: bool,
    pub(super) bytes: u32,
    pub(super) alignment: u32,
    /// Where the last explicit argument ends, and the most that a C struct with the same members can take.
    pub(super) explicit_bytes: [u64; 2],
}

impl Layout {
    pub(super) fn of(kernel: &Kernel, bytes: u32) -> Self {
        // HIP's choice for a pointer to LDS that states none.
        const WORST_ALIGNMENT: u32 = 128;
        // The least that the HSA specification allows.
        let alignment =
            kernel.kernarg_alignment().filter(|bytes| bytes.is_power_of_two()).unwrap_or(0).max(16);
        let (hidden, explicit): (Vec<_>, Vec<_>) =
            kernel.arguments().partition(|argument| argument.kind().is_hidden());
        let listed = kernel.record.map(|record| kernel.contents.metadata.arguments_of(record).len());
        let is_known = listed == Some(hidden.len() + explicit.len())
            && (bytes == 0 || kernel.number(KernelKey::ArgumentList).is_some());
        let end =
            explicit.iter().map(|argument| argument.slot.bytes().end).max().unwrap_or(0).min(bytes.into());
        let widest =
            explicit.iter().map(|argument| 1 << (argument.size() | alignment).trailing_zeros()).max();
        let explicit = explicit.iter().filter(|_| is_known).map(|argument| Parameter {
            slot: argument.slot,
            name: argument.name().map(|name| name.to_string_lossy().into()),
            is_padding: argument.is_padding(),
            lds_alignment: argument.pointee_alignment().unwrap_or(WORST_ALIGNMENT),
        });
        let hidden: Vec<_> = hidden.iter().map(|argument| argument.slot).collect();
        let geometry_at = geometry_at(&hidden);
        let others = hidden.into_iter().skip(geometry_at.map_or(0, |_| GEOMETRY.len()));
        let hidden: Vec<_> = others.filter_map(|slot| Some((slot, Hidden::of(slot.kind)?))).collect();
        let from_packet: Vec<_> =
            hidden.iter().copied().filter(|(_, source)| source.comes_from_packet()).collect();
        Self {
            explicit: explicit.collect(),
            geometry_at,
            usual_from_packet: UsualSlots::of(&from_packet),
            from_packet,
            hidden,
            is_known,
            bytes,
            alignment,
            explicit_bytes: [end, end.next_multiple_of(widest.unwrap_or(1))],
        }
    }

    /// Whether a buffer of packed explicit arguments can have this size.
    #[inline]
    pub(super) fn takes_packed(&self, size: u64) -> bool {
        let [end, most] = self.explicit_bytes;
        // A struct's alignment is not recorded, so padding to any power of two may be right.
        let is_padded = || (end..=most).contains(&size) && size - end < 1 << size.trailing_zeros();
        if self.is_known { size == end || is_padded() } else { size <= self.bytes.into() }
    }
}
