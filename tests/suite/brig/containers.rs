//! Wherever BRIG hides, and the commands on it.

use hsa_loader::{Error, Loader, ObjectKind, Rule, Verifier, scan};
use serde_json::json;

use super::{assemble, reference, section};
use crate::support::bundle::{HOST, bundle};
use crate::support::command::{Folder, Ran, command, run};
use crate::support::gpu::Rocr;
use crate::support::object::Object;
use crate::support::tools::{build, source};
use crate::support::{assert_mentions, findings, fixture, rules};

fn faulty() -> Vec<u8> {
    let sound = Object::fixture("directives.brig");
    let first_record = section(&sound, 1) + 32;
    sound.put(first_record, (19, 1), 1).0
}

/// A file with more sections.
fn with_sections(file: &[u8], sections: &[(&str, &[u8])]) -> Vec<u8> {
    let flags: String = sections.iter().map(|(name, _)| format!(" --add-section {name}=./{name}")).collect();
    build(&[&[("in", file)], sections].concat(), &[&format!("llvm-objcopy-22{flags} in out")]).unwrap()
}

fn host(sections: &[(&str, &[u8])]) -> Vec<u8> {
    with_sections(&build(&[("in.c", b"int x;")], &["gcc -c in.c -o out"]).unwrap(), sections)
}

fn found(file: &[u8]) -> Vec<(String, ObjectKind, Vec<u8>)> {
    scan(file)
        .map(Result::unwrap)
        .map(|entry| (entry.within().join("/"), entry.kind(), entry.bytes().to_vec()))
        .collect()
}

#[test]
#[ignore = "needs HSAILasm and LLVM"]
fn every_layout_gives_back_the_module() {
    let module = fixture("directives.brig");
    let only = |place: &str| vec![(place.to_string(), ObjectKind::Brig, module.clone())];
    for flag in ["-bif32", "-bif64"] {
        assert!(
            found(&assemble(&source("directives.hsail"), &format!("-enable-comments {flag}")))
                == only(".brig")
        );
    }
    assert!(found(&host(&[("hsa_brig", &module)])) == only("hsa_brig"));
    let whole = Object(module.clone());
    let parts = [0, 1, 2]
        .map(|index| section(&whole, index))
        .map(|at| &module[at..][..whole.get(at, (0, 8)) as usize]);
    for names in [
        ["hsa_data", "hsa_code", "hsa_operand"],
        [".brig_hsa_data", ".brig_hsa_code", ".brig_hsa_operand"],
        [".brig_strtab", ".brig_code", ".brig_operands"],
    ] {
        let sections: Vec<_> = names.into_iter().zip(parts).collect();
        assert!(found(&host(&sections)) == only(names[1]), "{names:?}");
        let lacking = findings(&Verifier::new().check_all(&host(&sections[..2])));
        assert_eq!(rules(&lacking), [Rule::CONTAINER_DAMAGED]);
        assert_mentions(lacking[0].message(), &[names[2]]);
    }
    assert_eq!(
        rules(&findings(&Verifier::new().check_all(&host(&[(".brig", &[0; 200])])))),
        [Rule::BRIG_HEADER_INVALID]
    );
    assert_eq!(scan(&host(&[("hsa_data", b"something else")])).count(), 0);
}

#[test]
#[ignore = "needs HSAILasm and LLVM"]
fn modules_that_a_linker_joined_are_each_checked() {
    let objects =
        [fixture("instructions.brig"), faulty(), b"junk".to_vec()].map(|module| host(&[(".brig", &module)]));
    let files: Vec<_> = ["a.o", "b.o", "c.o"].into_iter().zip(objects.iter().map(Vec::as_slice)).collect();
    let joined = build(&files, &["ld -r -z muldefs a.o b.o c.o -o out"]).unwrap();
    let reports = Verifier::new().check_all(&joined);
    let outcome: Vec<_> =
        reports.iter().map(|r| (r.within().join("/"), r.kernel_count(), rules(r.findings()))).collect();
    assert_eq!(
        outcome,
        [
            (".brig/module 0".into(), 1, vec![]),
            (".brig/module 1".into(), 2, vec![Rule::BRIG_FIELD_INVALID]),
            (".brig/module 2".into(), 0, vec![Rule::BRIG_HEADER_INVALID]),
        ]
    );
    let folder = Folder::with(&[("in", &joined)]);
    assert_eq!(folder.run("extract in -o parts").code, 0);
    assert!(reference(&folder.read("parts/0000-any.brig")).unwrap().is_ok());
}

#[test]
#[ignore = "needs LLVM and ROCr"]
fn the_number_of_an_edited_object_counts_the_modules_before_it() {
    let holder = with_sections(&Object::sample().0, &[(".brig", &fixture("directives.brig"))]);
    let folder =
        Folder::with(&[("in", &bundle(&[HOST, ("gfx90a", &holder), ("gfx1030", &Object::rdna().0)]))]);
    let edited = folder.run("edit in --target gfx1030 --add custom=1 -o out --format json").json();
    assert_eq!(edited["changes"][0]["object"], 2);
    assert_eq!(edited["objects"][2]["target"], "gfx1030");
}

#[test]
#[ignore = "needs LLVM and ROCr"]
fn a_bad_section_of_a_code_object_stops_the_load() {
    let [sound, bad] = [fixture("directives.brig"), faulty()]
        .map(|brig| with_sections(&Object::sample().0, &[(".brig", &brig)]));
    assert!(Verifier::new().verify(&sound).is_ok() && Verifier::new().check(&sound).is_ok());
    let refusal = Verifier::new().verify(&bad).unwrap_err();
    let offsets: Vec<_> = refusal.findings().map(|finding| bad[finding.offset().unwrap() as usize]).collect();
    assert_eq!((rules(refusal.findings()), offsets), (vec![Rule::BRIG_FIELD_INVALID], vec![1]));
    assert_eq!(Verifier::new().check(&bad).error_count(), 1);
    let folder = Folder::with(&[("sound", &sound), ("bad", &bundle(&[HOST, ("gfx90a", &bad)]))]);
    assert_eq!(folder.run("edit sound --add custom=1 -o edited").code, 0);
    assert!(found(&folder.read("edited"))[1..] == found(&sound)[1..]);
    let verified = folder.run("verify bad --target gfx90a --format json").json();
    assert_eq!(
        (&verified["summary"]["errors"], &verified["objects"][1]["kind"]),
        (&json!(1), &json!("brig"))
    );
    for gpus in ["gfx90a", ""] {
        for (file, errors) in [("sound", 0), ("bad", 1)] {
            let mut load = command(["load", file, "--format", "json"]);
            let ran = Ran::of(Rocr::V6_3_3.simulate(&mut load, gpus).current_dir(&folder.0));
            assert_eq!(
                (ran.code, &ran.json()["summary"]["errors"]),
                (errors, &json!(errors)),
                "{}",
                ran.stdout
            );
        }
        let ran = Ran::of(Rocr::V6_3_3.simulate(&mut command(["load", "examples/scale.brig"]), gpus));
        assert_eq!(ran.code, 1);
        assert_mentions(&ran.stdout, &["brig-not-loadable", "no finalizer", "1 kernel"]);
    }
}

#[test]
fn loading_verifies_brig_and_says_why_it_goes_no_further() {
    let load = |file: &[u8]| Loader::new().software_only().load_bytes(file).err();
    let rules_of = |file: &[u8]| rules(load(file).iter().flat_map(Error::findings));
    assert_eq!(rules_of(&fixture("directives.brig")), [Rule::BRIG_NOT_LOADABLE]);
    assert_eq!(rules_of(&faulty()), [Rule::BRIG_FIELD_INVALID]);
    assert!(load(&Object::sample().0).is_none());
    let for_a_device =
        Verifier::new().target("gfx90a".parse().unwrap()).check_all(&fixture("directives.brig"));
    assert_eq!(rules(&findings(&for_a_device)), [Rule::TARGET_MISSING]);
}

#[test]
fn list_and_inspect_show_kernels_arguments_and_instructions() {
    let listed = run("list tests/fixtures/directives.brig --format json").json();
    assert_eq!(
        (&listed["objects"][0]["kind"], &listed["objects"][0]["kernels"]),
        (&json!("brig"), &json!(2))
    );
    let inspected = run("inspect tests/fixtures/directives.brig --instructions --format json").json();
    assert_eq!(
        inspected["kernels"][0]["arguments"],
        json!([
            {"offset": 0, "size": 1, "kind": "by_value", "name": "%flag", "type": "u8"},
            {"offset": 16, "size": 12, "kind": "by_value", "name": "%weights", "type": "f32[]"},
            {"offset": 32, "size": 8, "kind": "image", "name": "%source", "type": "roimg"},
        ])
    );
    assert_eq!(
        (&inspected["kernels"][1]["name"], &inspected["kernels"][1]["instructions"]),
        (&json!("&second"), &json!(["ret"]))
    );
    let text = run("inspect examples/scale.brig --kernel multiply --instructions").stdout;
    assert_mentions(&text, &["&multiply", "brig", "%values", "    mad_u64 $d0, $d1, 4, $d0\n"]);
}
