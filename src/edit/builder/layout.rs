//! Places arguments in the kernarg segment as LLVM does.

use std::collections::BTreeMap;

use super::ArgumentBuilder;
use crate::format::metadata::{ArgumentKey, ValueKind};
use crate::format::msgpack::Value;

/// Scalar loads read whole words.
const WORD: u64 = 4;
const HIDDEN_ALIGNMENT: u32 = 8;
const HIDDEN_BLOCK_BYTES: u64 = 256;
const OLD_SLOT_BYTES: u32 = 8;

/// Sizes are counted in 64 bits, and the schema then refuses what does not fit 32.
pub(super) struct Layout {
    pub(super) arguments: Vec<Value>,
    /// Where the last argument ends.
    pub(super) end: u64,
    /// With the unused rest of the hidden block.
    pub(super) size: u64,
    pub(super) alignment: u32,
}

impl Layout {
    /// The error is the end of a sentence about the kernel.
    pub(super) fn of(
        explicit: &[ArgumentBuilder],
        hidden: &[ValueKind],
        version: u32,
    ) -> Result<Self, String> {
        let mut layout = Self { arguments: Vec::new(), end: 0, size: 0, alignment: WORD as u32 };
        for (index, argument) in explicit.iter().enumerate() {
            if !argument.alignment.is_power_of_two() {
                return Err(format!(
                    "aligns argument {index} to {}, which is not a power of two",
                    argument.alignment
                ));
            }
            layout.push(argument.clone(), layout.end.next_multiple_of(argument.alignment.into()));
        }
        let start = layout.end.next_multiple_of(HIDDEN_ALIGNMENT.into());
        for (place, kind) in hidden_block(hidden, version)? {
            let argument =
                ArgumentBuilder::new(kind, kind.size().unwrap_or(OLD_SLOT_BYTES), HIDDEN_ALIGNMENT);
            layout.push(argument, start + u64::from(place));
        }
        let has_block = version >= 5 && !hidden.is_empty();
        layout.size = if has_block { start + HIDDEN_BLOCK_BYTES } else { layout.end.next_multiple_of(WORD) };
        Ok(layout)
    }

    fn push(&mut self, ArgumentBuilder { alignment, mut entries }: ArgumentBuilder, offset: u64) {
        entries.set_default(ArgumentKey::Offset, offset);
        let [offset, size] =
            [ArgumentKey::Offset, ArgumentKey::Size].map(|key| entries.number(key).unwrap_or(0));
        self.end = self.end.max(u64::from(offset) + u64::from(size));
        self.alignment = self.alignment.max(alignment);
        self.arguments.push(Value::map(entries.0));
    }
}

/// Each hidden argument by its place in the block.
fn hidden_block(kinds: &[ValueKind], version: u32) -> Result<BTreeMap<u32, ValueKind>, String> {
    let mut block = BTreeMap::new();
    for &kind in kinds {
        let place = place_of(kind, version).ok_or_else(|| {
            format!("asks for {kind}, which has no place in the hidden block of version {version}")
        })?;
        if let Some(other) = block.insert(place, kind).filter(|other| *other != kind) {
            return Err(format!("asks for {other} and {kind}, which share one place in version {version}"));
        }
    }
    if version < 5 {
        let last = block.keys().next_back().copied().unwrap_or(0);
        for place in (0..last).step_by(OLD_SLOT_BYTES as usize) {
            block.entry(place).or_insert(ValueKind::HIDDEN_NONE);
        }
    }
    Ok(block)
}

pub(super) fn place_of(kind: ValueKind, version: u32) -> Option<u32> {
    if version >= 5 { kind.place_in_hidden_block() } else { kind.place_before_version_5() }
}
