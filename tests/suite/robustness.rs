//! No input panics, and each stated limit holds just past its edge.

use hsa_loader::{CodeObject, Rule, Verifier, scan};
use rmpv::Value;

use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::metadata::list;
use crate::support::mutate::mutant;
use crate::support::object::*;
use crate::support::{findings, fixture, rules};

/// Calls everything that reads the file.
fn exercise(file: &[u8]) {
    let verifier = Verifier::new().strict(false);
    verifier.check_all(file).iter().for_each(|report| drop(report.to_string()));
    for entry in scan(file).flatten() {
        drop((entry.target(), verifier.verify_entry(&entry)));
        let Ok(object) = CodeObject::parse(entry.bytes()) else { continue };
        drop(object.metadata().map(|metadata| {
            (format!("{metadata:?}"), metadata.notes().count(), metadata.printf_formats().count())
        }));
        for kernel in object.kernels() {
            let arguments: Vec<_> = kernel.arguments().collect();
            drop(format!(
                "{kernel:?} {arguments:?} {:?} {:?}",
                kernel.descriptor(),
                kernel.required_workgroup_size()
            ));
        }
    }
}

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
        (0..1500).for_each(|seed| exercise(&mutant(&sound, seed)));
    }
}

#[test]
fn damaged_containers_never_panic() {
    let small = bundle(&[HOST, ("gfx90a", &fixture("assembly.o"))]);
    let mut rng = fastrand::Rng::with_seed(1);
    for file in [compressed(&small, 1, 0), compressed(&small, 2, 1), small.repeat(2), fixture("libhost.so")] {
        for _ in 0..400 {
            let mut damaged = file.clone();
            let at = if rng.bool() { rng.usize(..160) } else { file.len() - 1 - rng.usize(..400) };
            damaged[at] = rng.choice([0, 1, 0x7f, 0xff]).unwrap();
            exercise(&damaged);
        }
    }
}

fn hits_a_limit(file: &[u8]) -> bool {
    rules(&findings(&Verifier::new().check_all(file))).contains(&Rule::LIMIT_EXCEEDED)
}

#[test]
fn a_declared_count_allocates_nothing() {
    let report = Verifier::new()
        .check(&Object::sample().with_notes(&[b"\x81\xaeamdhsa.kernels\xdd\xff\xff\xff\xff"]).0);
    assert_eq!(rules(report.findings()), [Rule::METADATA_MALFORMED]);
}

#[test]
fn a_note_of_noise_is_given_up() {
    let with_faults = |count| Object::sample().set("0/.args", list(vec![Value::Nil; count])).0;
    assert!(!hits_a_limit(&with_faults(20_000)) && hits_a_limit(&with_faults(20_001)));
}

#[test]
fn findings_past_the_cap_are_counted_and_not_kept() {
    let argument = Object::sample().metadata()["amdhsa.kernels"][1][".args"][0].clone();
    let report = Verifier::new().check(&Object::sample().set("1/.args", list(vec![argument; 20_003])).0);
    assert_eq!((report.error_count(), report.findings().len()), (20_002, 20_000));
}

#[test]
fn program_headers_and_bundle_entries_are_capped() {
    let with_segments =
        |count| Object([Object::sample().header(E_PHNUM, count).0, vec![0; 56 * 257]].concat()).0;
    assert!(!hits_a_limit(&with_segments(256)) && hits_a_limit(&with_segments(257)));
    assert!(!hits_a_limit(&bundle(&vec![HOST; 4096])) && hits_a_limit(&bundle(&vec![HOST; 4097])));
}

#[test]
fn symbols_that_share_one_long_name_are_refused() {
    let object = Object::sample();
    let counter = &object.0[object.symbol(".symtab", "counter")..][..24];
    let with_symbols = |count: u32| {
        let symbols: Vec<_> =
            (0..count).flat_map(|name| [&name.to_le_bytes(), &counter[4..]].concat()).collect();
        object
            .clone()
            .with_contents(".strtab", &[vec![b'a'; 100_000], vec![0]].concat())
            .with_contents(".symtab", &symbols)
            .0
    };
    assert!(!hits_a_limit(&with_symbols(16)) && hits_a_limit(&with_symbols(20_000)));
}

#[test]
fn a_bomb_or_a_deep_nest_is_refused() {
    let claiming = |size| Object(compressed(b"x", 3, 1)).put(16, (0, 8), size).0;
    assert!(!hits_a_limit(&claiming(255 << 20)) && hits_a_limit(&claiming(257 << 20)));
    let nested = |depth| (0..depth).fold(Object::sample().0, |inner, _| bundle(&[("gfx90a", &inner)]));
    assert!(!hits_a_limit(&nested(6)) && hits_a_limit(&nested(7)));
}

#[test]
fn entries_that_share_their_bytes_are_refused() {
    let sharing = |count: usize| {
        let mut entries = vec![("gfx90a", &[][..]); count];
        let code = vec![1; 100_000];
        entries[count - 1].1 = &code;
        let sizes = (0..count).map(|index| 40 + index * (24 + "hipv4-amdgcn-amd-amdhsa--gfx90a".len()));
        sizes.fold(Object(bundle(&entries)), |file, at| file.put(at, (0, 8), 100_000)).0
    };
    assert!(!hits_a_limit(&sharing(16)) && hits_a_limit(&sharing(17)));
}

#[test]
fn names_that_rocr_would_copy_without_end_are_refused() {
    let object = Object::sample().with_contents(".dynstr", &[vec![b'a'; 10_000], vec![0]].concat());
    let relocation = &object.0[object.contents(".rela.dyn")];
    let with_relocations = |count| object.clone().with_contents(".rela.dyn", &relocation.repeat(count)).0;
    assert!(!hits_a_limit(&with_relocations(10)) && hits_a_limit(&with_relocations(100)));
}
