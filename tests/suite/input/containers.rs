use hsa_loader::{ObjectKind, Rule, Verifier, scan};

use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::object::Object;
use crate::support::{findings, fixture, project_file, rules};

/// The way to each entry and its target, or the rule of the damage.
pub(crate) fn found(file: &[u8]) -> Vec<String> {
    let describe = |within: &[String], what: String| [within, &[what]].concat().join(" / ");
    let whole = scan(file).map(|found| match found {
        Ok(entry) => describe(
            entry.within(),
            entry.target().map_or(entry.kind().to_string(), |target| target.to_string()),
        ),
        Err(damage) => describe(damage.within(), damage.finding().rule().to_string()),
    });
    whole.collect()
}

fn two_targets() -> Vec<u8> {
    bundle(&[HOST, ("gfx90a", &Object::sample().0), ("gfx1030", &Object::rdna().0)])
}

#[test]
fn a_host_library_gives_the_entries_of_each_bundle() {
    let expected = ["0 / gfx1030", "0 / gfx90a:xnack+", "0 / gfx90a:xnack-", "1 / gfx90a"];
    assert_eq!(found(&fixture("libhost.so")), expected.map(|entry| format!(".hip_fatbin / bundle {entry}")));
}

#[test]
fn every_spelling_of_an_id_names_the_target() {
    for id in [
        "hipv4-amdgcn-amd-amdhsa--",
        "hip-amdgcn-amd-amdhsa--",
        "hip-amdgcn-amd-amdhsa-",
        "hcc-amdgcn-amd-amdhsa--",
    ] {
        let file = bundle(&[
            ("host-x86_64-unknown-linux", b"x"),
            (&format!("{id}gfx90a"), &Object::sample().0),
            ("openmp-nvptx64-nvidia-cuda--sm_90", b"x"),
        ]);
        assert_eq!(found(&file), ["bundle 0 / gfx90a"]);
        assert_eq!(scan(&file).next().unwrap().unwrap().bytes(), Object::sample().0);
    }
}

#[test]
fn before_version_4_the_features_come_from_the_object() {
    let file = bundle(&[("hip-amdgcn-amd-amdhsa-gfx906", &fixture("version-3.hsaco"))]);
    assert_eq!(found(&file), ["bundle 0 / gfx906:sramecc+:xnack+"]);
    assert_eq!(findings(&Verifier::new().check_all(&file)), []);
}

#[test]
fn compressed_bundles_of_every_version_and_method_open_one_after_another() {
    for (version, method) in [1, 2, 3].into_iter().flat_map(|version| [(version, 0), (version, 1)]) {
        let file = compressed(&two_targets(), version, method).repeat(2);
        assert_eq!(
            found(&file),
            ["bundle 0 / gfx90a", "bundle 0 / gfx1030", "bundle 1 / gfx90a", "bundle 1 / gfx1030"]
        );
    }
    assert_eq!(found(&std::fs::read(project_file("examples/saxpy.hsaco")).unwrap()).len(), 26);
}

#[test]
fn a_damaged_bundle_does_not_hide_its_neighbours() {
    let sound = compressed(&two_targets(), 3, 1);
    let changed = |at: usize| Object(sound.clone()).put(at, (0, 1), u64::from(sound[at] ^ 1)).0;
    let (size, hash, payload) = (changed(16), changed(24), changed(32));
    let wrong_offset = Object(bundle(&[("gfx90a", &Object::sample().0)])).put(32, (0, 8), 1 << 40).0;
    for damaged in [size, payload, wrong_offset, vec![0x55; 100]] {
        let expected = [
            "bundle 0 / gfx90a",
            "bundle 0 / gfx1030",
            "bundle 1 / container-damaged",
            "bundle 2 / gfx90a",
            "bundle 2 / gfx1030",
        ];
        assert_eq!(found(&[&sound[..], &damaged, &sound].concat()), expected);
    }
    assert_eq!(found(&hash), ["bundle 0 / bundle-hash-mismatch", "bundle 0 / gfx90a", "bundle 0 / gfx1030"]);
}

#[test]
fn a_hash_is_left_out_only_with_the_machine_code_and_never_on_a_load() {
    let mut file = compressed(&two_targets(), 3, 1);
    file[24] ^= 1;
    let folder = crate::support::command::Folder::with(&[("bundle", &file)]);
    for (line, code, text) in [
        ("verify bundle --deny warnings", 1, "checksum"),
        ("verify bundle --no-code --deny warnings", 0, "not checked: the hashes"),
        ("load bundle --no-code --deny warnings", 1, "checksum"),
    ] {
        let ran = folder.run(line);
        assert_eq!(ran.code, code, "{line}");
        crate::support::assert_mentions(&ran.stdout, &[text]);
    }
    let reports = Verifier::new().machine_code(false).check_all(&file);
    assert!(reports.iter().all(|report| report.to_string().contains("not checked: the hashes")));
}

#[test]
fn an_entry_that_is_not_code_is_an_error_and_other_forms_are_listed_as_not_checked() {
    let file = bundle(&[
        ("gfx90a", b"junk"),
        ("gfx1030", b"BC\xc0\xde"),
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", &crate::spirv::kernel()),
    ]);
    let reports = Verifier::new().check_all(&file);
    let kinds: Vec<_> = reports.iter().filter_map(|report| report.kind()).collect();
    assert_eq!(kinds, [ObjectKind::CodeObject, ObjectKind::Bitcode, ObjectKind::Spirv]);
    assert_eq!(rules(&findings(&reports)), [Rule::ELF_HEADER_INVALID]);
    assert!(reports.iter().all(|report| !report.not_checked().is_empty()));
}

#[test]
fn embedded_code_is_found_across_the_end_of_a_searched_stretch() {
    let host = Object::fixture("libhost.so");
    let stretch_end = host.contents(".hip_fatbin").end + (128 << 10);
    for code in [bundle(&[("gfx90a", &Object::sample().0)]), Object::sample().0] {
        for start in stretch_end - 25..=stretch_end + 1 {
            let file = [&host.0[..], &vec![0; start - host.0.len()], &code].concat();
            assert_eq!(found(&file)[4..], [format!("at {start:#x} / gfx90a")]);
        }
    }
}

#[test]
fn a_large_buffer_is_reused_only_once_its_entries_are_gone() {
    let objects =
        [9, 10, 8, 8].map(|size: u8| [Object::sample().0, vec![size; usize::from(size) << 20]].concat());
    let file = objects.each_ref().map(|object| compressed(&bundle(&[("gfx90a", object)]), 3, 1)).concat();
    let mut entries = scan(&file).map(Result::unwrap);
    assert!(entries.next().unwrap().bytes() == objects[0]);
    let kept = entries.next().unwrap();
    assert!(entries.map(|entry| entry.bytes().to_vec()).eq(objects[2..].iter().cloned()));
    assert!(kept.bytes() == objects[1]);
}
