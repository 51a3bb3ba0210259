use std::os::unix::process::ExitStatusExt;

use super::{assert_judged, crasher, module};
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::*;
use crate::support::programs::{plain, plain_alone};
use crate::support::tools::{hip, source};
use crate::support::{assert_mentions, fixture};

const PATHS: [&str; 6] = ["memory", "file", "vendor", "vendor-minor", "deserialize", "address"];
// The statuses of hsa.h.
const INCOMPATIBLE_ARGUMENTS: &str = "status 0x100d";
const INVALID_CODE_OBJECT: &str = "status 0x1010";
const VARIABLE_UNDEFINED: &str = "status 0x1015";

/// The vendor's reader gets the object behind something else.
fn for_path(path: &str, object: &[u8]) -> (Vec<u8>, String) {
    let offset = if path.starts_with("vendor") { 5000 } else { 0 };
    ([&vec![0xee; offset], object].concat(), format!("load={path} offset={offset}"))
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_sound_object_arrives_as_without_the_layer_on_every_path() {
    for rocr in RUNTIMES {
        let bare = plain_alone(rocr, &Object::sample().0, "").observe();
        for path in PATHS {
            let (file, settings) = for_path(path, &Object::sample().0);
            let seen = plain(rocr, &file, "", &settings).observe();
            seen.assert_clean();
            assert_eq!(seen.counts(["objects", "dispatches"]), [1, 1], "{path}");
            for part in ["descriptor", "code"] {
                assert_eq!(seen.arrived[0][part], bare.arrived[0][part], "{path}");
            }
            let up_to_addresses =
                |arrived: &serde_json::Value| arrived["packet"].as_str().unwrap()[..64].to_owned();
            assert_eq!(up_to_addresses(&seen.arrived[0]), up_to_addresses(&bare.arrived[0]));
        }
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn what_crashes_rocr_gets_a_status_and_a_reason_on_every_path() {
    let lost_sections = Object::sample().header(E_SHOFF, 1 << 39).0;
    let objects = [(crasher(Object::sample()), "relocation-invalid"), (lost_sections, "elf-truncated")];
    for rocr in RUNTIMES {
        for (object, rule) in &objects {
            let bare = plain_alone(rocr, object, "").command.output().unwrap().status;
            assert!(bare.signal().is_some(), "{bare}");
            for path in PATHS.into_iter().chain(["program"]) {
                let (file, settings) = for_path(path, object);
                let seen = plain(rocr, &file, "", &settings).observe();
                assert_mentions(&seen.ran.stdout, &[INVALID_CODE_OBJECT]);
                assert_mentions(&seen.ran.stderr, &[&format!("error[{rule}]"), "help: ", "refused"]);
                assert_eq!((seen.ran.code, seen.counts(["objects", "refused"])), (3, [1, 1]), "{path}");
            }
        }
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn rocr_gets_the_verified_copy_and_not_the_programs_memory() {
    for rocr in RUNTIMES {
        let object = Object::sample().0;
        assert_mentions(&plain_alone(rocr, &object, "then=overwrite").observe().ran.stdout, &["holds ???"]);
        for path in ["memory", "address"] {
            let seen = plain(rocr, &object, "", &format!("load={path} then=overwrite")).observe();
            assert_mentions(&seen.ran.stdout, &["holds ELF"]);
        }
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn the_vendors_table_serves_after_the_runtime_starts_again() {
    for rocr in RUNTIMES {
        let seen = plain(rocr, &Object::sample().0, "", "load=vendor rounds=2").observe();
        seen.assert_clean();
        assert_eq!(seen.counts(["objects"]), [2]);
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_file_that_can_only_be_mapped_is_not_refused() {
    let seen = plain(Rocr::V6_3_3, &Object::sample().0, "", "load=file file=direct").observe();
    assert_eq!((seen.ran.code, seen.arrived.len()), (0, 1), "{}", seen.ran.stderr);
    assert_eq!(seen.counts(["objects"]) == [0], seen.ran.stderr.contains("its file cannot be read"));
}

#[test]
#[ignore = "needs ROCr and clang"]
fn a_refusal_has_the_status_that_rocr_would_give() {
    let version_6 = hip(&source("sample.hip"), "gfx90a", "-mcode-object-version=6");
    for (rocr, object, rule, status) in [
        (Rocr::V5_2_3, version_6, "runtime-too-old", INVALID_CODE_OBJECT),
        (Rocr::V5_2_3, Object::rdna().0, "target-missing", INCOMPATIBLE_ARGUMENTS),
        (Rocr::V6_3_3, Object::rdna().0, "target-missing", INCOMPATIBLE_ARGUMENTS),
        (Rocr::V6_3_3, fixture("external.hsaco"), "symbol-undefined", VARIABLE_UNDEFINED),
        (
            Rocr::V6_3_3,
            Object::sample().in_segment(3, P_MEMSZ, 1 << 36).0,
            "image-exceeds-memory",
            "status 0x1008",
        ),
    ] {
        assert_mentions(&plain_alone(rocr, &object, "").observe().ran.stdout, &[status]);
        let seen = plain(rocr, &object, "", "").observe();
        assert_mentions(&seen.ran.stdout, &[status]);
        assert_eq!(seen.rules(), [rule]);
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn what_only_plain_hsa_can_use_is_no_finding() {
    for rocr in RUNTIMES {
        plain(rocr, &fixture("external.hsaco"), "", "define=scale count=0").observe().assert_clean();
        let no_metadata = Object::sample().with_notes(&[]).0;
        let seen = plain(rocr, &no_metadata, "", "").observe();
        seen.assert_clean();
        assert_mentions(&seen.ran.stderr, &["not checked: arguments and workgroup sizes"]);
        assert_eq!(
            plain(rocr, &no_metadata, "--deny metadata-missing", "").observe().rules(),
            ["metadata-missing"]
        );
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn settings_decide_what_is_refused() {
    let run = |object: &[u8], flags, settings| {
        let seen = plain(Rocr::V6_3_3, object, flags, settings).observe();
        (seen.ran.code, seen.arrived.len(), seen.counts(["errors", "warnings"]))
    };
    let overlap = Object::sample().set("0/.args/3/.offset", 20).0;
    assert_eq!(run(&overlap, "", ""), (0, 1, [0, 1]));
    assert_eq!(run(&overlap, "--allow argument-overlap", ""), (0, 1, [0, 0]));
    assert_eq!(run(&overlap, "--deny argument-overlap", ""), (3, 0, [1, 0]));
    assert_eq!(run(&overlap, "--deny argument-overlap --warn-only", ""), (1, 1, [1, 0]));
    assert_eq!(run(&overlap, "--deny argument-overlap --warn-only", "lds=70000"), (1, 1, [2, 0]));
    assert_eq!(run(&crasher(Object::sample()), "--allow relocation-invalid", ""), (3, 0, [1, 0]));
    let untyped = Object::sample().set("0/.max_flat_workgroup_size", "1024").0;
    assert_eq!(run(&untyped, "", ""), (0, 1, [0, 1]));
    assert_eq!(run(&untyped, "--deny metadata-wrong-type", ""), (3, 0, [1, 0]));
    assert_eq!(run(&untyped, "--deny metadata-wrong-type --warn-only", "lds=70000"), (1, 1, [2, 0]));
    assert_eq!(run(&untyped, "--non-strict", ""), (0, 1, [0, 1]));
    assert_eq!(run(&untyped, "--non-strict --deny warnings", ""), (3, 0, [1, 0]));
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn an_unlinked_object_is_refused_whatever_the_settings() {
    for rocr in RUNTIMES {
        for flags in ["", "--capability relocatable", "--allow object-not-linked"] {
            let seen = plain(rocr, &fixture("assembly.o"), flags, "").observe();
            assert_mentions(&seen.ran.stdout, &[INVALID_CODE_OBJECT]);
            assert_eq!(seen.rules(), ["object-not-linked"], "{flags}");
        }
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_substituted_object_is_said_to_be_unchecked() {
    const OPTION: &str = "-substitute:00-99=object";
    for rocr in RUNTIMES {
        let by_argument = plain(rocr, &Object::sample().0, "", &format!("options={OPTION}"));
        for run in
            [by_argument, plain(rocr, &Object::sample().0, "", "").env("LOADER_OPTIONS_APPEND", OPTION)]
        {
            let seen = run.observe();
            assert_mentions(
                &seen.ran.stderr,
                &["not checked: what ROCr loads", "not checked: dispatches of kernels"],
            );
            assert_eq!((seen.ran.code, seen.arrived.len(), seen.counts(["dispatches"])), (0, 1, [0]));
        }
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_finding_names_the_file_that_was_mapped_unless_something_else_is_there_by_then() {
    let source = |settings| {
        let seen = plain(Rocr::V7_2_4, &Object::sample().0, "", &format!("lds=70000 {settings}")).observe();
        seen.of_kind("finding")[0]["source"].as_str().unwrap().to_owned()
    };
    assert!(source("bytes=mapped").ends_with("/object"));
    assert!(source("bytes=mapped then=overwrite").starts_with("memory at 0x"));
    assert!(source("").starts_with("memory at 0x"));
}

/// HIP looks up every kernel that the metadata names, and a plain HSA program only those that it uses.
#[test]
#[ignore = "needs HIP and clang"]
fn what_only_hip_fails_on_is_refused_only_to_hip() {
    let object = sample_for_any_hip().set("1/.symbol", "elsewhere.kd").0;
    for rocr in RUNTIMES {
        let seen = module(rocr, &object, "", "saxpy 64 64 0");
        assert_mentions(&seen.ran.stderr, &["error[kernel-symbol-missing]", "the load was refused"]);
        assert_eq!((seen.ran.code, seen.arrived.len()), (3, 0));
        let beside_hip = format!("beside={}", rocr.folder().join("libamdhip64.so").display());
        for settings in ["", &beside_hip] {
            assert_judged(&plain(rocr, &object, "", settings).observe(), &["warning[kernel-symbol-missing]"]);
        }
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_kernel_that_cannot_run_is_withheld_and_does_not_stop_its_neighbours() {
    let too_large = sample_for_any_hip()
        .in_descriptor("reverse", KD_LDS, 70_000)
        .set("1/.group_segment_fixed_size", 70_000);
    let too_few_inputs = sample_for_any_hip().descriptor_bits("reverse", KD_RSRC2, 1, 5, 2);
    for (object, rule) in [(too_large.0, "lds-limit-exceeded"), (too_few_inputs.0, "user-sgpr-count-invalid")]
    {
        let (warning, error) = (format!("warning[{rule}]"), format!("error[{rule}]"));
        for rocr in RUNTIMES {
            let seen = plain(rocr, &object, "", "").observe();
            assert_judged(&seen, &[&warning]);
            assert_mentions(&seen.ran.stderr, &["`reverse`", "the kernel cannot be launched"]);
            // Under HIP every launch is seen, so the load need not warn.
            assert_judged(&module(rocr, &object, "", "saxpy 64 64 0"), &[]);
        }
        for denied in [rule, "warnings"] {
            let seen = plain(Rocr::V7_2_4, &object, &format!("--deny {denied}"), "").observe();
            assert_mentions(&seen.ran.stderr, &[&error, "the load was refused"]);
        }
        for flags in ["", "--no-code"] {
            let seen = plain(Rocr::V7_2_4, &object, flags, "kernel=reverse.kd").observe();
            assert_judged(&seen, &[&warning, &error]);
        }
        assert_eq!(
            plain(Rocr::V7_2_4, &object, "--warn-only", "kernel=reverse.kd").observe().rules(),
            [rule, rule]
        );
    }
}

/// HIP may refuse the launch before there is a packet.
#[test]
#[ignore = "needs HIP and clang"]
fn too_much_fixed_lds_or_scratch_is_named_whatever_hip_does_with_the_launch() {
    for (field, key, rule) in [
        (KD_LDS, "1/.group_segment_fixed_size", "lds-limit-exceeded"),
        (KD_SCRATCH, "1/.private_segment_fixed_size", "scratch-limit-exceeded"),
    ] {
        let in_descriptor = sample_for_any_hip().in_descriptor("reverse", field, 1 << 20);
        let in_both = in_descriptor.clone().set(key, 1 << 20).0;
        for rocr in RUNTIMES {
            let seen = module(rocr, &in_both, "", "reverse 64 64 0");
            assert_judged(&seen, &[&format!("error[{rule}]")]);
        }
        // HIP goes by the metadata.
        let seen = module(Rocr::V7_2_4, &in_descriptor.0, "", "reverse 64 64 0");
        assert_eq!((seen.ran.code, seen.counts(["withheld"])), (0, [0]), "{}", seen.ran.stderr);
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn an_error_at_the_load_hides_none_that_waits_for_a_launch() {
    let object = Object::sample().set("0/.sgpr_count", 100).descriptor_bits("reverse", KD_RSRC2, 1, 5, 2).0;
    let flags = "--warn-only --deny sgprs-exceed-allocation";
    let seen = plain(Rocr::V7_2_4, &object, flags, "kernel=reverse.kd").observe();
    assert_mentions(
        &seen.ran.stderr,
        &[
            "error[sgprs-exceed-allocation]",
            "warning[user-sgpr-count-invalid]",
            "error[user-sgpr-count-invalid]",
            "not checked: machine code",
        ],
    );
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn counts_that_no_runtime_reads_are_no_finding_at_a_load() {
    let object = Object::sample().set("0/.sgpr_count", 100).set("0/.vgpr_count", 200).0;
    plain(Rocr::V7_2_4, &object, "", "").observe().assert_clean();
    let seen = plain(Rocr::V7_2_4, &object, "--deny sgprs-exceed-allocation", "").observe();
    assert_eq!((seen.ran.code, seen.rules()), (3, vec!["sgprs-exceed-allocation"]));
    let seen = plain(Rocr::V7_2_4, &object, "--warn sgprs-exceed-allocation", "").observe();
    assert_judged(&seen, &["warning[sgprs-exceed-allocation]"]);
}

/// HIP 5.2 takes no later version.
fn sample_for_any_hip() -> Object {
    Object(hip(&source("sample.hip"), "gfx90a", "-mcode-object-version=4"))
}
