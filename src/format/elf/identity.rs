//! An object's version and target, from its header or, in version 2, its notes.

use goblin::elf::header::{EI_ABIVERSION, EI_OSABI};

use super::notes::Note;
use super::{Elf, Notes};
use crate::target::{Processor, Target};

pub(crate) const OS_ABI_HSA: u8 = 64;
pub(crate) const NEWEST_VERSION: u32 = 6;

const NT_AMD_HSA_CODE_OBJECT_VERSION: u32 = 1;
const NT_AMD_HSA_HSAIL: u32 = 2;
const NT_AMD_HSA_ISA_VERSION: u32 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Identity {
    /// `None` if the object is not for HSA, or is older than version 3 and does not say which version it is.
    pub(crate) version: Option<u32>,
    /// `None` if the processor is not one that we know.
    pub(crate) target: Option<Target>,
    /// Whether HSAIL's finalizer made it for the base profile. ROCr then loads it into no other executable.
    pub(crate) has_base_profile: bool,
}

impl Identity {
    pub(crate) fn read(elf: &Elf, notes: &Notes) -> Self {
        let flags = elf.header.e_flags;
        let processor = Processor::from_mach(flags as u8);
        if elf.header.e_ident[EI_OSABI] != OS_ABI_HSA {
            return Self { target: processor.map(Target::from), ..Self::default() };
        }
        let version = u32::from(elf.header.e_ident[EI_ABIVERSION]) + 2;
        let target = match version {
            2 => return Self::of_version_2(elf, notes),
            3 => processor
                .map(|processor| with_fixed_features(processor, flags & 0x100 != 0, flags & 0x200 != 0)),
            _ => processor.map(|processor| {
                // Two bits a feature: unsupported, any, off, on.
                let setting = |bits: u32| (bits & 2 != 0).then_some(bits & 1 != 0);
                Target { processor, xnack: setting(flags >> 8), sramecc: setting(flags >> 10) }
            }),
        };
        Self { version: Some(version), target, ..Self::default() }
    }

    /// AMDGPU guide, "Code Object V2 Note Records".
    fn of_version_2(elf: &Elf, notes: &Notes) -> Self {
        let word = |kind, index: usize| {
            let body = &elf.bytes[notes.of(b"AMD", kind).next()?.body.range()];
            body.as_chunks().0.get(index).map(|word| u32::from_le_bytes(*word))
        };
        // ROCr takes the first such note of one section, so all of them must agree.
        let mut versions =
            notes.of(b"AMD", NT_AMD_HSA_CODE_OBJECT_VERSION).map(|note| &elf.bytes[note.body.range()]);
        let version = versions.all(|body| body.starts_with(&[2, 0, 0, 0])).then_some(2);
        let version = word(NT_AMD_HSA_CODE_OBJECT_VERSION, 1).and(version);
        let isa = [1, 2, 3].map(|index| word(NT_AMD_HSA_ISA_VERSION, index));
        let [Some(major), Some(minor), Some(stepping)] = isa else { return Self::default() };
        let (stepping, xnack) = match (major, minor, stepping) {
            (8, 0, 0) => (2, false),
            (8, 0, 4) => (3, false),
            (8, 0, 1) | (8, 1, 0) => (stepping, true),
            (9, 0, _) => (stepping & !1, stepping & 1 != 0),
            _ => (stepping, false),
        };
        let from_finalizer = notes.of(b"AMD", NT_AMD_HSA_HSAIL).next().is_some();
        let xnack = if from_finalizer { elf.header.e_flags & 1 != 0 } else { xnack };
        let processor =
            Processor::from_name(&format!("gfx{major}{minor}{stepping:x}")).filter(Processor::is_known);
        Self {
            version,
            target: processor.map(|processor| with_fixed_features(processor, xnack, false)),
            has_base_profile: word(NT_AMD_HSA_HSAIL, 2).is_some_and(|models| models as u8 == 0),
        }
    }

    pub(crate) fn is_version_1(elf: &Elf, notes: &Notes) -> bool {
        let mut versions = notes.of(b"AMD", NT_AMD_HSA_CODE_OBJECT_VERSION);
        elf.header.e_ident[EI_ABIVERSION] == 0
            && versions.next().is_some_and(|note| elf.bytes[note.body.range()].starts_with(&[1, 0, 0, 0]))
    }

    /// Whether a note names a code object version, as those of versions 1 and 2 do.
    pub(crate) fn has_version_note(notes: &Notes) -> bool {
        notes.of(b"AMD", NT_AMD_HSA_CODE_OBJECT_VERSION).next().is_some()
    }

    /// Where a version 2 processor note claims longer names than it holds.
    pub(crate) fn overlong_processor_note(elf: &Elf, notes: &Notes) -> Option<u32> {
        // Two name lengths and three numbers come first. LLVM leaves off the last name's NUL.
        let is_overlong = |note: &&Note| {
            let body = &elf.bytes[note.body.range()];
            let [vendor, architecture, ..] = *body.as_chunks().0 else { return false };
            let [vendor, architecture] =
                [vendor, architecture].map(|size| usize::from(u16::from_le_bytes(size)));
            // ROCr steps over the first name's NUL, whether or not its length counts one.
            let counts_nul = vendor > 0 && body.get(15 + vendor) == Some(&0);
            let end = 16 + vendor + usize::from(!counts_nul) + architecture;
            end > body.len().next_multiple_of(4).min(note.room as usize)
        };
        notes.of(b"AMD", NT_AMD_HSA_ISA_VERSION).find(is_overlong).map(|note| note.at)
    }
}

/// Before version 4 a feature cannot be left open: where the processor has it, it is on or off.
fn with_fixed_features(processor: Processor, xnack: bool, sramecc: bool) -> Target {
    let facts = processor.facts();
    let setting = |on: bool, supported: bool| (on || supported).then_some(on);
    Target {
        processor,
        xnack: setting(xnack, facts.is_some_and(|facts| facts.has_xnack())),
        sramecc: setting(sramecc, facts.is_some_and(|facts| facts.has_sramecc())),
    }
}
