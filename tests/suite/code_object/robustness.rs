//! No input panics.

use hsa_loader::{Rule, Verifier};

use crate::fuzzed::targets;
use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::mutate::mutant;
use crate::support::object::*;
use crate::support::{fixture, rules};

#[test]
fn every_truncation_is_an_error() {
    let small = bundle(&[HOST, ("gfx90a", &fixture("assembly.o"))]);
    for file in [Object::sample().0, compressed(&small, 1, 0), compressed(&small, 3, 1), small] {
        for length in 0..file.len() {
            assert!(
                Verifier::new().check_all(&file[..length]).iter().any(|report| !report.is_ok()),
                "{length} bytes"
            );
        }
    }
}

#[test]
fn damaged_objects_never_panic() {
    for name in ["gfx90a.hsaco", "version-2.hsaco", "external.hsaco", "assembly.o", "two-notes.hsaco"] {
        let sound = Object::fixture(name);
        (0..1500).for_each(|seed| targets::code_object(&mutant(&sound, seed)));
    }
}

#[test]
fn damaged_containers_never_panic() {
    let small = bundle(&[HOST, ("gfx90a", &fixture("assembly.o"))]);
    let mut rng = fastrand::Rng::with_seed(1);
    let packed = [(1, 0), (2, 1), (3, 1)].map(|(version, method)| compressed(&small, version, method));
    for file in packed.into_iter().chain([small.repeat(2), fixture("libhost.so"), fixture("gfx90a.hsaco")]) {
        (0..200).for_each(|kept| targets::containers(&file[..kept]));
        for _ in 0..400 {
            let mut damaged = file.clone();
            let at = if rng.bool() { rng.usize(..160) } else { file.len() - 1 - rng.usize(..400) };
            damaged[at] = rng.choice([0, 1, 0x7f, 0xff]).unwrap();
            targets::containers(&damaged);
        }
    }
}

#[test]
fn a_declared_count_allocates_nothing() {
    let report = Verifier::new()
        .check(&Object::sample().with_notes(&[b"\x81\xaeamdhsa.kernels\xdd\xff\xff\xff\xff"]).0);
    assert_eq!(rules(report.findings()), [Rule::METADATA_MALFORMED]);
}
