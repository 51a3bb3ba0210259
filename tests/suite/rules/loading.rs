//! The cases of the rules that take a runtime to break. Each runs the command on a simulated gfx90a.

use hsa_loader::Rule;

use crate::support::command::{Folder, Ran, command};
use crate::support::gpu::Rocr;
use crate::support::object::*;

/// The rule, and a function that runs its failing case if given `true`, or else its passing one.
type Case = (Rule, fn(bool) -> Ran);

pub(super) const CASES: [Case; 5] = [
    (Rule::TARGET_MISSING, |fail| {
        load(Rocr::V6_3_3, &if fail { Object::rdna() } else { Object::sample() }.0, &[])
    }),
    (Rule::DEVICE_UNAVAILABLE, |fail| {
        load(Rocr::V6_3_3, &Object::sample().0, &[("SIMULATED_GPUS", if fail { "" } else { "gfx90a" })])
    }),
    // The device has 8 GiB.
    (Rule::IMAGE_EXCEEDS_MEMORY, |fail| {
        load(
            Rocr::V6_3_3,
            &Object::sample().in_segment(3, P_MEMSZ, if fail { 8 << 30 } else { 20 << 20 }).0,
            &[],
        )
    }),
    (Rule::RUNTIME_REFUSED, |fail| {
        let option = if fail { "-substitute:00-99=absent" } else { "-substitute:00-99=object" };
        load(Rocr::V6_3_3, &Object::sample().0, &[("LOADER_OPTIONS_APPEND", option)])
    }),
    (Rule::RUNTIME_DISAGREES, |fail| {
        let other = Folder::with(&[(
            "other",
            &Object::sample().in_descriptor("reverse", KD_LDS, if fail { 512 } else { 256 }).0,
        )]);
        let option = format!("-substitute:00-99={}", other.0.path().join("other").display());
        load(Rocr::V6_3_3, &Object::sample().0, &[("LOADER_OPTIONS_APPEND", &option)])
    }),
];

fn load(rocr: Rocr, object: &[u8], environment: &[(&str, &str)]) -> Ran {
    let folder = Folder::with(&[("object", object)]);
    let mut load = command(["load", "object", "--require-device", "--format", "json"]);
    Ran::of(rocr.simulate(&mut load, "gfx90a").envs(environment.iter().copied()).current_dir(&folder.0))
}

#[test]
#[ignore = "needs ROCr and clang"]
fn each_case_fails_by_its_rule_and_its_neighbour_loads() {
    for (rule, run) in CASES {
        let (failing, passing) = (run(true), run(false));
        assert_eq!(
            (failing.code, &failing.json()["findings"][0]["rule"]),
            (1, &rule.name().into()),
            "{}",
            failing.stdout
        );
        assert_eq!((passing.code, &passing.json()["mode"]), (0, &"device".into()), "{}", passing.stdout);
    }
}
