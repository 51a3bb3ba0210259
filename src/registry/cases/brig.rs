//! Cases that change one field of `directives.brig`. A record is named by how its text starts, and the places of its
//! fields are those of `Brig.h`.

use test_support::brig::section;
use test_support::object::Object;

use super::{Case, files};
use crate::brig::{Module, Record};

fn sound() -> Object {
    Object::fixture("directives.brig")
}

/// Reads the first record whose text has this start.
fn read<T>(start: &str, read: impl FnOnce(Record) -> T) -> T {
    let bytes = sound().0;
    let module = Module::parse(&bytes).unwrap();
    read(module.records().find(|record| record.to_string().starts_with(start)).expect(start))
}

/// Where `hsa_code` starts.
pub(crate) fn code() -> usize {
    section(&sound(), 1)
}

pub(crate) fn offset(start: &str) -> u64 {
    read(start, |record| record.offset().into())
}

/// The offset of the last record with this whole text.
pub(crate) fn definition(text: &str) -> u32 {
    let bytes = sound().0;
    let module = Module::parse(&bytes).unwrap();
    module.records().filter(|record| record.to_string() == text).last().unwrap().offset()
}

/// The offset of a record's name in `hsa_data`.
pub(crate) fn name_of(start: &str) -> u64 {
    sound().get(code() + offset(start) as usize, (4, 4))
}

pub(crate) fn anywhere(at: usize, size: usize, value: u64) -> Case {
    files(sound().put(at, (0, size), value), sound())
}

pub(crate) fn record(start: &str, at: usize, size: usize, value: u64) -> Case {
    anywhere(code() + offset(start) as usize + at, size, value)
}

pub(crate) fn operand(start: &str, index: usize, at: usize, size: usize, value: u64) -> Case {
    let operand = read(start, |record| record.operands().nth(index).unwrap().offset());
    anywhere(section(&sound(), 2) + operand as usize + at, size, value)
}

/// Changes one letter of a record's name.
pub(crate) fn letter(start: &str, index: usize, letter: u8) -> Case {
    anywhere(section(&sound(), 0) + name_of(start) as usize + 4 + index, 1, letter.into())
}
