//! Each section must be a run of whole entries (manual, 18.2 and 18.4).

use std::fmt;

use super::checker::Checker;
use super::index::Index;
use super::out_of_line;
use super::registers::Registers;
use crate::brig::layout::{Kind, register};
use crate::brig::sections::{Raw, SectionId, record_head};
use crate::brig::vocabulary::REGISTER;
use crate::rule::sources::HSAILASM;
use crate::rule::{Rule, rules};

rules! {
    BRIG_RECORD_MALFORMED {
        name: "brig-record-malformed",
        severity: Error,
        problem: "An entry of a BRIG section is of no known kind, is too short for its kind, or does not \
            fit.",
        help: "write each entry whole, with its size rounded up to 4 and padded with zeros",
        reference: "HSA Programmer's Reference Manual, 18.2 and 18.4",
        evidence: HSAILASM,
        example: Text [
            "// A BRIG writer in C leaves out the fields after the common header.",
            "BrigDirectiveLoc loc = {.base = {sizeof(BrigBase), BRIG_KIND_DIRECTIVE_LOC}};",
            "append(code, &loc, loc.base.byteCount);",
        ],
        cases: [
            brig::record("loc", 0, 2, 12).says("at least 16"),
            brig::record("loc", 2, 2, 0x300a).says("0x300a is no kind"),
            brig::letter("label @done", 5, 1).says("padding"),
        ],
    }
}

impl Checker<'_, '_> {
    /// Finds where every entry starts. If that can be done to each section's end, it gives the offsets of the operands
    /// that are still to be checked: all but the plain registers.
    #[inline(never)]
    pub(super) fn frame(&mut self) -> Option<Vec<u32>> {
        self.index = SectionId::ALL.map(|section| Index::for_section(self.sections.bytes(section).len()));
        let [mut directives, mut executables, mut preamble, mut operands] = <[Vec<u32>; 4]>::default();
        let note_directive = |kind: Kind, offset| {
            if kind.is_directive() {
                directives.push(offset);
                match kind {
                    Kind::Module | Kind::Extension => preamble.push(offset),
                    _ if kind.is_executable() => executables.push(offset),
                    _ => {}
                }
            }
        };
        let (mut registers, mut other_registers) = (Registers::default(), Vec::new());
        let skip_registers = |offset| self.frame_registers(offset, &mut registers);
        let note_operand = |kind, offset| {
            if kind == Kind::Register {
                other_registers.push(offset);
            }
            operands.push(offset);
        };
        let is_whole = self.frame_data()
            & self.frame_records(SectionId::Code, |offset| offset, note_directive)
            & self.frame_records(SectionId::Operand, skip_registers, note_operand);
        (self.directives, self.executables, self.preamble) = (directives, executables, preamble);
        let other = |offset: u32| self.record(SectionId::Operand, offset.into());
        other_registers.into_iter().filter_map(other).for_each(|record| registers.count(record));
        self.counts_registers = !registers.are_within_limits();
        if !is_whole {
            self.stop("where its entries start cannot be told");
        }
        (!self.has_stopped()).then_some(operands)
    }

    fn malformed(&self, section: SectionId, offset: usize, message: fmt::Arguments) {
        if !self.has_stopped() {
            self.report(self.placed(Rule::BRIG_RECORD_MALFORMED, section, offset, message.to_string()));
        }
    }

    #[inline(never)]
    fn frame_data(&self) -> bool {
        let (section, index) = (self.sections.bytes(SectionId::Data), &self.index[0]);
        let mut offset = self.sections.extents[0].first_entry as usize;
        while let Some((size, rest)) = section[offset..].split_first_chunk() {
            let (size, left) = (u32::from_le_bytes(*size) as usize, rest.len());
            let fault = move |problem| {
                self.malformed(SectionId::Data, offset, format_args!("the entry of {size} bytes {problem}"))
            };
            if size > left {
                out_of_line(move || fault("reaches past the section's end"));
                return false;
            }
            let padded = (size + 3) & !3;
            if padded != size && rest[size..padded].iter().any(|byte| *byte != 0) {
                out_of_line(move || fault("has padding that is not 0"));
            }
            index.insert(offset, None);
            offset += 4 + padded;
        }
        true
    }

    /// Takes a run of plain, sound registers, as most operands are, and gives its end.
    #[inline(always)]
    fn frame_registers(&self, mut offset: usize, registers: &mut Registers) -> usize {
        let (section, index) =
            (self.sections.bytes(SectionId::Operand), &self.index[SectionId::Operand as usize]);
        while let Some(bytes) = section[offset..].first_chunk()
            && record_head(bytes) == Some((8, Kind::Register.number()))
            && let record = (Raw { kind: Kind::Register, offset: offset as u32, bytes })
            && REGISTER.has(record.get(register::KIND))
        {
            index.insert_register(offset, record.get(register::KIND) as u8);
            registers.count(record);
            offset += 8;
        }
        offset
    }

    /// `skip` may take some records itself before each.
    #[inline(never)]
    fn frame_records(
        &self,
        id: SectionId,
        mut skip: impl FnMut(usize) -> usize,
        mut note: impl FnMut(Kind, u32),
    ) -> bool {
        let (section, index) = (self.sections.bytes(id), &self.index[id as usize]);
        let mut offset = skip(self.sections.extents[id as usize].first_entry as usize);
        while let Some((size, number)) = record_head(&section[offset..]) {
            let (size, left) = (usize::from(size), section.len() - offset);
            let fits = |least| size >= least && size <= left && size.is_multiple_of(4);
            match Kind::of(number) {
                Some(kind) if id.holds(kind) && fits(kind.layout().size) => {
                    index.insert(offset, Some(kind));
                    note(kind, offset as u32);
                }
                Some(kind) if id.holds(kind) => {
                    return self.refuse_size(id, offset, size, kind.name(), kind.layout().size);
                }
                _ if !fits(4) => return self.refuse_size(id, offset, size, "unknown", 4),
                _ => {
                    out_of_line(move || {
                        self.malformed(
                            id,
                            offset,
                            format_args!("{number:#06x} is no kind of record in {}", id.name()),
                        )
                    });
                    index.insert(offset, None);
                }
            }
            offset = skip(offset + size);
        }
        true
    }

    #[cold]
    fn refuse_size(&self, id: SectionId, offset: usize, size: usize, kind: &str, least: usize) -> bool {
        let left = self.sections.bytes(id).len() - offset;
        let rule = format_args!("a multiple of 4, at least {least}, and within the {left} that are left");
        self.malformed(id, offset, format_args!("the {kind} record has {size} bytes, which must be {rule}"));
        false
    }
}
