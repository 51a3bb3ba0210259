//! What starts at each offset of a section.

use std::cell::Cell;

use crate::brig::layout::Kind;

const NOTHING: u8 = 0;
/// An entry of `hsa_data`, or a record of no known kind.
const UNTYPED: u8 = 1;
/// A sound `$c`, `$s`, `$d` or `$q` register, as most operands are.
const FIRST_REGISTER: u8 = 2;
const FIRST_KIND: u8 = 6;
const DAMAGED: u8 = 0x80;

static KINDS: [Option<Kind>; 256] = {
    let (mut kinds, mut index) = ([None; 256], 0);
    while index < Kind::ALL.len() {
        kinds[FIRST_REGISTER as usize + index % 4] = Some(Kind::Register);
        kinds[FIRST_KIND as usize + index] = Some(Kind::ALL[index]);
        index += 1;
    }
    kinds
};

/// A byte for every four of the section.
#[derive(Default)]
pub(super) struct Index(Vec<Cell<u8>>);

impl Index {
    pub(super) fn for_section(size: usize) -> Self {
        Self(vec![NOTHING; size / 4].into_iter().map(Cell::new).collect())
    }

    #[inline(always)]
    pub(super) fn insert(&self, offset: usize, kind: Option<Kind>) {
        self.0[offset / 4].set(kind.map_or(UNTYPED, |kind| FIRST_KIND + kind as u8));
    }

    #[inline(always)]
    pub(super) fn insert_register(&self, offset: usize, kind: u8) {
        self.0[offset / 4].set(FIRST_REGISTER + kind);
    }

    #[inline(always)]
    pub(super) fn is_register(&self, offset: u64, kind: u8) -> bool {
        self.cell(offset).is_some_and(|cell| cell.get() == FIRST_REGISTER + kind)
    }

    /// Rotating takes an offset that is not a multiple of 4 far out of range.
    #[inline(always)]
    fn cell(&self, offset: u64) -> Option<&Cell<u8>> {
        self.0.get(offset.rotate_right(2).try_into().unwrap_or(usize::MAX))
    }

    #[inline(always)]
    pub(super) fn starts_at(&self, offset: u64) -> bool {
        self.cell(offset).is_some_and(|cell| cell.get() != NOTHING)
    }

    #[inline(always)]
    pub(super) fn kind(&self, offset: u64) -> Option<Kind> {
        KINDS[usize::from(self.cell(offset)?.get() & !DAMAGED)]
    }

    #[inline(always)]
    pub(super) fn sound_kind(&self, offset: u64) -> Option<Kind> {
        KINDS[usize::from(self.cell(offset)?.get())]
    }

    pub(super) fn mark_damaged(&self, offset: u64) {
        self.cell(offset).into_iter().for_each(|cell| cell.update(|code| code | DAMAGED));
    }
}
