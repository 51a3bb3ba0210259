//! BRIG. The fixtures are our own HSAIL, assembled by HSAILasm, which is also the reference for every verdict.

mod api;
mod containers;
mod corpus;
mod findings;
mod robustness;
mod sweep;

use hsa_loader::brig::{Module, Record};
use hsa_loader::{Report, Verifier};

use crate::support::brig::{reference, section};
use crate::support::object::Object;
use crate::support::tools::build;

fn assemble(code: &str, flags: &str) -> Vec<u8> {
    build(&[("in.hsail", code.as_bytes())], &[&format!("HSAILasm {flags} in.hsail -o out")])
        .unwrap_or_else(|error| panic!("{error}"))
}

fn is_valid(file: &[u8]) -> bool {
    Verifier::new().check_all(file).iter().all(Report::is_ok)
}

/// Our mnemonics must be the disassembly's, and must parse back to themselves.
#[track_caller]
fn assert_same_mnemonics(module: &[u8], disassembly: &str) {
    let mut words = disassembly.lines().filter_map(|line| line.trim().split(['\t', ';']).next());
    for mnemonic in Module::parse(module).unwrap().instructions().filter_map(|found| found.mnemonic()) {
        let text = mnemonic.to_string();
        assert!(words.any(|word| word == text), "{text} is not next in:\n{disassembly}");
        assert_eq!(text.parse().ok(), Some(mnemonic), "{text}");
    }
}

/// The first record that prints with this start.
#[track_caller]
pub(crate) fn find<'a>(module: &'a Module, start: &str) -> Record<'a> {
    let found = module.records().find(|record| record.to_string().starts_with(start));
    found.unwrap_or_else(|| panic!("no record starts with {start}"))
}

/// The fixture with more entries at the end of its data and its code.
pub(crate) fn extended(data: &[u8], code: &[u8]) -> Vec<u8> {
    extended_in_all([data, code, &[]])
}

pub(crate) fn extended_in_all(sections: [&[u8]; 3]) -> Vec<u8> {
    let sound = Object::fixture("directives.brig");
    let mut module = Object(sound.0[..128].to_vec());
    for (index, more) in sections.into_iter().enumerate() {
        let (from, start) = (section(&sound, index), module.0.len());
        let size = sound.get(from, (0, 8)) as usize;
        module.0.extend([&sound.0[from..from + size], more].concat());
        module.0.resize(module.0.len().next_multiple_of(16), 0);
        module =
            module.put(104 + 8 * index, (0, 8), start as u64).put(start, (0, 8), (size + more.len()) as u64);
    }
    let size = module.0.len() as u64;
    module.put(0, (16, 8), size).0
}

/// The offset of the first entry that [`extended`] adds to a section.
pub(crate) fn end_of(index: usize) -> usize {
    let sound = Object::fixture("directives.brig");
    sound.get(section(&sound, index), (0, 8)) as usize
}

/// The bytes of the first record of the fixture that prints with this start.
pub(crate) fn record(start: &str) -> Object {
    let sound = Object::fixture("directives.brig");
    let at = section(&sound, 1) + find(&Module::parse(&sound.0).unwrap(), start).offset() as usize;
    Object(sound.0[at..][..sound.get(at, (0, 2)) as usize].to_vec())
}
