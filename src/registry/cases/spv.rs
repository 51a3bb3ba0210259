//! Cases of SPIR-V. The failing module must break no other rule.

use spirv::Op;
use test_support::object::Object;
use test_support::spirv::assembler::bytes;
pub(crate) use test_support::spirv::assembler::instruction;
use test_support::spirv::{self as damage, kernel, recipe};

use super::{Case, files};
use crate::Verifier;

/// Each line has what two recipes share, then what makes it fail, then what makes it pass.
/// `test_support::spirv::recipe` explains the notation.
pub(crate) fn recipes(lines: &[&str]) -> Vec<Case> {
    let case = |line: &&str| {
        let parts: Vec<_> = line.split('|').map(str::trim).collect();
        let [failing, passing] = [1, 2].map(|side| recipe::module(&format!("{} {}", parts[0], parts[side])));
        let verifier = Verifier::new().spirv_environment(recipe::environment(line).parse().unwrap());
        let mut case = files(Object(failing), Object(passing)).checked_by(verifier).alone();
        case.spirv_environment = recipe::environment(line);
        case
    };
    lines.iter().map(case).collect()
}

fn beside_the_sound_module(failing: Vec<u8>) -> Case {
    files(Object(failing), Object(bytes(&kernel()))).alone()
}

/// The sound module's bound on its ids.
pub(crate) fn bound() -> u32 {
    kernel()[3]
}

pub(crate) fn cut(new_length: fn(usize) -> usize) -> Case {
    let sound = bytes(&kernel());
    beside_the_sound_module(sound[..new_length(sound.len())].to_vec())
}

pub(crate) fn with_header(index: usize, value: u32) -> Case {
    beside_the_sound_module(damage::with_header(index, value))
}

/// Replaces the first instruction with this opcode.
pub(crate) fn changed(op: Op, change: impl Fn(Vec<u32>) -> Vec<u32>) -> Case {
    beside_the_sound_module(damage::changed(op, change))
}

pub(crate) fn with_word(op: Op, index: usize, value: u32) -> Case {
    beside_the_sound_module(damage::with_word(op, index, value))
}
