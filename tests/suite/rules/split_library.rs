//! A library whose code lies in kpack archives.

use serde_json::json;

use crate::support::archive::split_library;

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
