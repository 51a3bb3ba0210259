//! `diff --threshold`.

use serde_json::json;

use super::*;
use crate::support::assert_mentions;

fn builds(new: Object) -> Folder {
    Folder::with(&[("old/k.co", &Object::sample().set("1/.sgpr_count", 20).0), ("new/k.co", &new.0)])
}

#[test]
fn one_more_sgpr_need_not_fail_a_build() {
    let folder = builds(Object::sample().set("1/.sgpr_count", 21));
    let run = |flags| folder.run(&format!("diff old new --fail-on-regression {flags}"));
    for (flags, code) in [
        ("", 1),
        ("--threshold sgprs=1", 0),
        ("--threshold vgprs=8,SGPRS=5%", 0),
        ("--threshold 5%", 0),
        ("--threshold sgprs=4.9%", 1),
        ("--threshold vgprs=8", 1),
        ("--threshold sgpr=1", 2),
    ] {
        assert_eq!(run(flags).code, code, "{flags}");
    }
    assert_mentions(
        &run("--threshold 1").stdout,
        &["within the threshold: SGPRs rose", "20 → 21", "no regressions"],
    );
    let change = &run("--threshold 1 --format json").json()["changes"][0];
    assert_eq!(json!([change["regression"], change["within_threshold"]]), json!([false, true]));
}

#[test]
fn no_general_threshold_covers_a_lost_kernel_or_a_lost_wave() {
    let code = |new| builds(new).run("diff old new --fail-on-regression --threshold 100000").code;
    assert_eq!(code(Object::sample().in_descriptor("reverse", KD_LDS, 512)), 0);
    assert_eq!(code(Object::sample().in_descriptor("reverse", KD_LDS, 8192)), 1);
    assert_eq!(code(Object::sample().set("0/.name", "axpy")), 1);
}

#[test]
fn the_settings_hold_the_gate_and_a_flag_wins_for_its_resource() {
    let folder = builds(Object::sample().set("1/.sgpr_count", 22));
    write(&folder, "old/tests/t.co", Object::rdna().0);
    for threshold in ["{ sgprs = 2 }", "{ sgprs = [1, '10%'] }", "['vgprs=1', 'sgprs=2']", "'10%'", "2"] {
        let settings =
            format!("exclude = 'tests'\n[diff]\nfail-on-regression = true\nthreshold = {threshold}");
        write(&folder, "hsa-loader.toml", settings);
        let code = |flags| folder.run(&format!("diff old new {flags}")).code;
        assert_eq!(["", "--threshold lds=1", "--threshold sgprs=1"].map(code), [0, 0, 1], "{threshold}");
    }
}
