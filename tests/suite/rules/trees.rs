//! The cases of the rules that only several files together can break. Each runs `verify` on a directory.

use hsa_loader::Rule;
use serde_json::json;

use crate::support::archive::{kpack, library_with_kpack_reference};
use crate::support::command::{Folder, Ran};
use crate::support::fixture;

/// The rule, and a function that runs its failing case if given `true`, or else its passing one.
type Case = (Rule, fn(bool) -> Ran);

pub(super) const CASES: [Case; 5] = [
    (Rule::KERNEL_FILE_UNUSABLE, |fail| {
        Folder::with(&[("a.co", &fixture("gfx90a.hsaco")), (if fail { "b.co" } else { "b.txt" }, b"")])
            .run("verify . --format json")
    }),
    (Rule::SIDE_FILES_ONLY_GENERIC, |fail| {
        let name = if fail { "TensileLibrary_gfx11-generic.co" } else { "kernels_gfx11-generic.co" };
        Folder::with(&[(name, &fixture("gfx11-generic.hsaco"))])
            .run("verify . --target gfx1152 --format json")
    }),
    (Rule::KPACK_ARCHIVE_MISSING, |fail| {
        let archives = [("gfx90a", &[0, 1][..])];
        split_library(if fail { &[] } else { &archives }).run("verify lib/libk.so --format json")
    }),
    (Rule::KPACK_ENTRY_MISSING, |fail| {
        split_library(&[("gfx90a", if fail { &[0] } else { &[0, 1] })])
            .run("verify lib/libk.so --format json")
    }),
    (Rule::KPACK_FALLBACK_NEEDED, |fail| {
        split_library(&[("gfx90a", &[0, 1]), ("gfx90a:xnack-", if fail { &[0] } else { &[0, 1] })])
            .run("verify . --target gfx90a:xnack- --format json")
    }),
];

/// A library of two bundles, and an archive for each target with some of them.
fn split_library(archives: &[(&str, &[u32])]) -> Folder {
    let archives = archives.iter().zip([true, false]).map(|((target, bundles), is_compressed)| {
        (format!(".kpack/k_{target}.kpack"), kpack(target, bundles, is_compressed))
    });
    let files: Vec<_> = archives.chain([("lib/libk.so".into(), library_with_kpack_reference())]).collect();
    Folder::with(&files.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])).collect::<Vec<_>>())
}

#[test]
fn each_case_fails_by_its_rule_and_its_neighbour_passes() {
    for (rule, run) in CASES {
        let (failing, passing) = (run(true), run(false));
        assert_eq!(failing.json()["findings"][0]["rule"], rule.name(), "{}", failing.stdout);
        assert_eq!((passing.code, &passing.json()["findings"]), (0, &json!([])), "{}", passing.stdout);
    }
}

#[test]
fn a_split_library_covers_only_the_targets_whose_archives_are_installed() {
    let folder = split_library(&[("gfx90a", &[0, 1])]);
    for input in ["lib/libk.so", "."] {
        let covered = folder.run(&format!("verify {input} --target gfx90a --format json"));
        assert_eq!((covered.code, &covered.json()["summary"]["objects"]), (0, &json!(2)));
        assert_eq!(folder.run(&format!("verify {input} --target gfx942")).code, 1);
    }
    assert_eq!(split_library(&[]).run("verify lib/libk.so --target gfx90a").code, 1);
}
