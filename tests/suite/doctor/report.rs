//! What may be pasted into a bug report.

use super::headlines;
use crate::support::command::{Folder, Ran, doctor};
use crate::support::gpu::Rocr;
use crate::support::{assert_mentions, fixture};

#[test]
#[ignore = "needs ROCr"]
fn the_json_has_only_rocms_variables_and_no_name_of_the_user_or_the_host() {
    let object = fixture("gfx90a.hsaco");
    let folder = Folder::with(&[
        ("quokka/kernels/a.hsaco", &object),
        ("scratch/quokka-wombat.hsaco", &object),
        ("root/proc/sys/kernel/hostname", b"wombat.example.org\n"),
    ]);
    let [home, kernels, scratch, root] = ["quokka", "quokka/kernels", "scratch/quokka-wombat.hsaco", "root"]
        .map(|it| folder.0.path().join(it));
    let mut command = doctor(Rocr::V6_3_3, "gfx1030", &["--format", "json"]);
    command.args([&kernels, &scratch]).env("HOME", &home).env("USER", "quokka").env("SIMULATED_ROOT", root);
    let ran =
        Ran::of(command.env("HIP_PATH", home.join("hip")).env("HIP_TOKEN", "secret").env("HSA_XNACK", "0"));
    assert_eq!(headlines(&ran.json()), ["error[target-missing]"; 2]);
    assert_eq!(ran.json()["variables"], serde_json::json!({"HIP_PATH": "~/hip", "HSA_XNACK": "0"}));
    assert_mentions(&ran.stdout, &["~/kernels", "$USER-$HOSTNAME.hsaco"]);
    assert_eq!(
        ["quokka", "wombat", "secret", "GPU-0"].into_iter().find(|word| ran.stdout.contains(word)),
        None
    );
}

#[test]
#[ignore = "needs ROCr"]
fn a_variable_cannot_write_to_the_terminal() {
    let mut command = doctor(Rocr::V6_3_3, "gfx90a", &[]);
    for name in ["HSA_OVERRIDE_GFX_VERSION", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "HSA_XNACK"] {
        let ran = Ran::of(command.env(name, "\u{1b}[2J\n"));
        assert!(ran.stdout.contains("\\u{1b}[2J") && !ran.stdout.contains('\u{1b}'), "{}", ran.stdout);
        command.env_remove(name);
    }
}
