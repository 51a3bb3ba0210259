//! The cases of the rules that a file alone can break. Limits come from the AMDGPU guide.

use hsa_loader::Rule;
use rmpv::Value;

use crate::support::archive::kpack;
use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::metadata::list;
use crate::support::object::*;

pub(crate) struct Case {
    pub(crate) rule: Rule,
    pub(crate) failing: Vec<u8>,
    pub(crate) passing: Vec<u8>,
}

fn case(rule: Rule, failing: Object, passing: Object) -> Case {
    Case { rule, failing: failing.0, passing: passing.0 }
}

/// A case whose two objects differ in one value.
pub(super) fn edge<T>(rule: Rule, failing: T, passing: T, make: impl Fn(T) -> Object) -> Case {
    case(rule, make(failing), make(passing))
}

fn sample() -> Object {
    Object::sample()
}

pub(crate) fn cases() -> Vec<Case> {
    [containers()].into_iter().flatten().chain(super::followed::cases()).collect()
}

fn containers() -> Vec<Case> {
    let labelled = |id| Object(bundle(&[HOST, (id, &sample().0)]));
    let length = labelled("gfx90a").0.len();
    let nested = |depth| sample().set("custom", (0..depth).fold(Value::Nil, |inner, _| list([inner])));
    vec![
        case(Rule::NO_DEVICE_CODE, Object(bundle(&[HOST])), labelled("gfx90a")),
        edge(Rule::CONTAINER_DAMAGED, length - 1, length, |length| labelled("gfx90a").cut(length)),
        edge(Rule::CONTAINER_UNSUPPORTED, 2, 1, |version| {
            Object(kpack("gfx90a", &[0], false)).put(4, (0, 4), version)
        }),
        edge(Rule::BUNDLE_HASH_MISMATCH, 1, 0, |change| {
            let file = Object(compressed(&labelled("gfx90a").0, 3, 1));
            let hash = file.get(24, (0, 8));
            file.put(24, (0, 8), hash ^ change)
        }),
        edge(Rule::BUNDLE_VERSION_OBSOLETE, 1, 2, |version| {
            Object(compressed(&labelled("gfx90a").0, version, 1))
        }),
        // The list takes 32 bytes, and 55 for each of these entries.
        edge(Rule::BUNDLE_HEADER_TOO_LONG, 74, 73, |count| {
            Object(bundle(&vec![("gfx90a", &sample().0[..]); count]))
        }),
        edge(Rule::LIMIT_EXCEEDED, 65, 64, nested),
        edge(Rule::BUNDLE_LABEL_MISMATCH, "gfx908", "gfx90a:xnack+", labelled),
        edge(Rule::BUNDLE_LABEL_MISMATCH, "gfx90a", "gfx90a:xnack+", |id| {
            Object(bundle(&[(id, &sample().header(E_FLAGS, 0x73f).0)]))
        }),
    ]
}
