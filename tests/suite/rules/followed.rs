//! The cases of the places where ROCr and its libelf follow an object's tables unchecked.

use hsa_loader::Rule;

use super::files::{Case, edge};
use crate::support::object::*;

/// So many more sections over one misaligned mebibyte, each of which libelf would copy.
pub(crate) fn overlapping_sections(count: usize) -> Object {
    const SHT_HASH: u64 = 5;
    let mut object = Object::sample().with_contents(".comment", &vec![0; (1 << 20) + 1]);
    let (sections, start) = (object.get(0, E_SHNUM), object.contents(".comment").start as u64);
    let header =
        Object(vec![0; 64]).put(0, SH_TYPE, SHT_HASH).put(0, SH_OFFSET, start + 1).put(0, SH_SIZE, 1 << 20);
    let table = object.0.len().next_multiple_of(8);
    object.0.resize(table, 0);
    object.0.extend_from_within(object.section_at(0)..object.section_at(sections));
    object.0.extend(header.0.repeat(count));
    object.header(E_SHOFF, table as u64).header(E_SHNUM, sections + count as u64)
}

/// A version 2 object that ends with its processor note, whose two name lengths add up to the bytes of `names`.
pub(crate) fn with_processor_note(vendor_bytes: u32, names: &[u8]) -> Object {
    let (owner, size) = (u32::from_le_bytes(*b"AMD\0"), names.len() as u32);
    let version = [4, 8, 1, owner, 2, 1];
    let processor = [4, 16 + size, 3, owner, vendor_bytes | (size - vendor_bytes) << 16, 9, 0, 0];
    let words = version.into_iter().chain(processor).flat_map(u32::to_le_bytes);
    let object = Object::fixture("version-2.hsaco");
    let segment = object.segments(4)[0];
    object.put(segment, P_FILESZ, 0).with_contents(".note", &words.chain(names.to_vec()).collect::<Vec<_>>())
}

/// So many more declarations in `.dynsym`, all with one long name.
fn declarations(count: usize) -> Object {
    let object = Object::sample();
    let [symbols, names] = [".dynsym", ".dynstr"].map(|name| object.0[object.contents(name)].to_vec());
    let declaration = Object(vec![0; 24]).put(0, ST_NAME, names.len() as u64).put(0, ST_INFO, 0x15);
    object
        .with_contents(".dynstr", &[names, vec![b'a'; 100_000], vec![0]].concat())
        .with_contents(".dynsym", &[symbols, declaration.0.repeat(count)].concat())
}

pub(super) fn cases() -> Vec<Case> {
    let (sample, object) = (Object::sample, Object::sample());
    let descriptor_at = |name| object.get(object.symbol(".symtab", name), ST_VALUE);
    let index = |section| object.section_index(section).unwrap();
    vec![
        edge(Rule::LIMIT_EXCEEDED, 16, 14, overlapping_sections),
        edge(Rule::LIMIT_EXCEEDED, 18, 16, declarations),
        edge(Rule::NOTE_INVALID, 3, 4, |vendor_bytes| with_processor_note(vendor_bytes, b"AMD\0AMDGPU\0\0")),
        // Eight more bytes in the note segment alone: the start of `.dynsym`, which is zeros.
        edge(Rule::NOTE_INVALID, 1, 0, |byte| {
            let segment = object.segments(4)[0];
            let longer = sample().put(segment, P_FILESZ, object.get(segment, P_FILESZ) + 8);
            longer.put(object.contents(".note").end, (0, 1), byte)
        }),
        // A section at address 0 with no bytes in the file, which ends just past the descriptor's start or at it.
        edge(Rule::SYMBOL_INVALID, 1, 0, |past| {
            let object = sample().in_section(".comment", SH_TYPE, 8).in_section(
                ".comment",
                SH_SIZE,
                descriptor_at("saxpy.kd") + past,
            );
            object.in_table(".dynsym", "saxpy.kd", ST_SHNDX, index(".comment"))
        }),
        edge(Rule::SYMBOL_INVALID, ".symtab", ".dynsym", |table| {
            sample().in_table(table, "saxpy.kd", ST_SHNDX, index(".text"))
        }),
        edge(Rule::RELOCATION_UNSUPPORTED, index(".data"), 0, |target| {
            sample().in_section(".rela.dyn", SH_INFO, target)
        }),
        edge(Rule::DESCRIPTOR_MISPLACED, 7, 8, |before| {
            sample().in_first(".rela.dyn", R_OFFSET, descriptor_at("saxpy.kd") - before)
        }),
        edge(Rule::DESCRIPTOR_MISPLACED, 63, 64, |inside| {
            sample().in_first(".rela.dyn", R_OFFSET, descriptor_at("reverse.kd") + inside)
        }),
    ]
}
