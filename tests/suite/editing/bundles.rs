//! Objects in bundles, which the tests' own bundler and clang's must both agree with.

use hsa_loader::{Editor, Error, Rule, scan};

use super::{edit, try_edit, try_fix};
use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::object::Object;
use crate::support::tools::build;
use crate::support::tools::{library, wheel};
use crate::support::{assert_mentions, fixture, project_file, rules};

fn grown(file: &[u8]) -> Vec<u8> {
    edit(file, |editor| editor.add("vendor.text", "x".repeat(5000))).0
}

fn objects(file: &[u8]) -> Vec<Vec<u8>> {
    scan(file).map(|entry| entry.unwrap().bytes().to_vec()).collect()
}

fn mixed(cdna: &[u8], rdna: &[u8]) -> Vec<u8> {
    bundle(&[HOST, ("gfx90a", cdna), ("cuda-nvptx64-nvidia-cuda--sm_80", b"for another"), ("gfx1030", rdna)])
}

#[test]
fn a_bundle_keeps_its_form_and_its_other_entries() {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    let plain = mixed(&cdna, &rdna);
    assert_eq!(grown(&plain), mixed(&grown(&cdna), &grown(&rdna)));
    for (version, method) in [1, 2, 3].into_iter().flat_map(|version| [(version, 0), (version, 1)]) {
        let file = compressed(&plain, version, method);
        let edited = grown(&file);
        assert_eq!((&edited[..8], objects(&edited)), (&file[..8], vec![grown(&cdna), grown(&rdna)]));
        assert_eq!(try_fix(&file).unwrap().bytes(), file);
    }
}

#[test]
fn a_run_of_bundles_keeps_its_alignment_and_its_unchanged_bundles() {
    let mut file = bundle(&[("gfx90a", &Object::sample().0)]);
    file.resize(file.len().next_multiple_of(4096), 0);
    let second = compressed(&bundle(&[("gfx1030", &Object::rdna().0)]), 2, 1);
    file.extend(&second);
    let edited =
        edit(&file, |editor| editor.select(&["MI250X".parse()?])?.add("vendor.text", "x".repeat(5000))).0;
    assert!(edited.ends_with(&second) && (edited.len() - second.len()).is_multiple_of(4096));
    assert_eq!(objects(&edited), [grown(&Object::sample().0), Object::rdna().0]);
}

#[test]
fn a_kernel_is_changed_wherever_it_is_and_a_number_must_mean_one_kernel() {
    let swapped = Object::rdna().edit(|document| {
        let rmpv::Value::Array(kernels) = crate::support::metadata::at(document, "amdhsa.kernels") else {
            panic!()
        };
        kernels.reverse();
    });
    let file =
        [mixed(&Object::sample().0, &swapped.0), bundle(&[("gfx90a", &fixture("local.hsaco"))])].concat();
    let edited = try_edit(&file, |editor| editor.set("amdhsa.kernels[saxpy].x", 1)).unwrap();
    let changes: Vec<_> = edited.changes().iter().map(|change| (change.object(), change.path())).collect();
    assert_eq!(changes, [(0, "amdhsa.kernels[0].x"), (1, "amdhsa.kernels[1].x")]);
    let error = try_edit(&file, |editor| editor.set("amdhsa.kernels[0].x", 1)).unwrap_err();
    assert_mentions(&error.to_string(), &["`saxpy`", "`reverse`"]);
    let error = try_edit(&file, |editor| editor.set("amdhsa.kernels[local_pointer].x", 1)).unwrap_err();
    assert_mentions(&error.to_string(), &["`amdhsa.kernels[local_pointers].x`"]);
}

#[test]
fn what_could_not_be_written_back_is_refused() {
    let plain = mixed(&Object::sample().0, &Object::rdna().0);
    assert_eq!(
        rules(Editor::new(&plain[..plain.len() - 1]).unwrap_err().findings()),
        [Rule::CONTAINER_DAMAGED]
    );
    let nested = try_edit(&bundle(&[("gfx90a", &plain)]), |editor| editor.set("x", 1));
    assert!(matches!(nested, Err(Error::InvalidInput { .. })), "{nested:?}");
}

#[test]
#[ignore = "needs clang"]
fn clangs_bundler_takes_edited_bundles_apart() {
    let source = std::fs::read(project_file("examples/saxpy.hip")).unwrap();
    for flags in ["", "--offload-compress"] {
        let compile = format!(
            "clang-22 -x hip --cuda-device-only -nogpuinc -nogpulib -O2 \
             --offload-arch=gfx90a --offload-arch=gfx942 {flags} -c in.hip -o out"
        );
        let file = build(&[("in.hip", &source)], &[&compile]).unwrap();
        let unbundle = |file: &[u8]| {
            let line = "clang-offload-bundler-22 --unbundle --type=o \
                --targets=hipv4-amdgcn-amd-amdhsa--gfx942 --input=in --output=out";
            build(&[("in", file)], &[line]).unwrap()
        };
        let (edited, object) = (grown(&file), grown(&unbundle(&file)));
        assert_eq!(unbundle(&edited), object);
        assert!(
            !flags.is_empty()
                || edited.ends_with(&object) && (edited.len() - object.len()).is_multiple_of(4096)
        );
    }
}

#[test]
#[ignore = "needs Debian's ROCm libraries, and wheels"]
fn fix_returns_shipped_objects_byte_for_byte() {
    for (path, expected) in [(library("librocrand.so.1"), 7), (wheel("amd_aiter"), 2613)] {
        let mut count = 0;
        for entry in hsa_loader::scan_path(path).unwrap().map(Result::unwrap) {
            assert!(try_fix(entry.bytes()).unwrap().bytes() == entry.bytes(), "{entry:?}");
            count += 1;
        }
        assert_eq!(count, expected);
    }
}
