//! The cases of the places where ROCr and its libelf follow an object's tables unchecked.

use hsa_loader::Rule;

use super::files::{Case, edge};
use crate::support::object::*;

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
    vec![
        edge(Rule::LIMIT_EXCEEDED, 16, 14, overlapping_sections),
        edge(Rule::LIMIT_EXCEEDED, 18, 16, declarations),
    ]
}
