//! The layer beside another tools library, and set up by hand.

use std::path::Path;

use super::crasher;
use crate::support::assert_mentions;
use crate::support::command::command;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::Object;
use crate::support::programs::{Observed, PLAIN, Run, built, other_tool, plain, plain_alone};

/// The other tool comes first, which `hsa-loader run` never lets it.
fn behind(rocr: Rocr, job: &str, object: &[u8], settings: &str) -> Observed {
    let tools = format!("{} {}", other_tool(rocr).display(), built().join("libhsa_loader.so").display());
    let run = plain_alone(rocr, object, settings).env("HSA_TOOLS_LIB", tools);
    run.env("TOOL", job).env("HSA_LOADER_LOG_FILE", "log").observe()
}

#[test]
#[ignore = "needs ROCr and g++"]
fn a_profiler_and_the_layer_both_see_each_packet_in_either_order() {
    let (object, settings) = (Object::sample().0, "lds=65535 lds_step=1 count=2");
    for rocr in RUNTIMES {
        let after = plain(rocr, &object, "", settings).env("HSA_TOOLS_LIB", other_tool(rocr));
        for seen in [after.env("TOOL", "intercept").observe(), behind(rocr, "intercept", &object, settings)] {
            assert_eq!(seen.ran.stdout.matches("sees a packet").count(), 2);
            assert_eq!(seen.ran.stderr.matches("queue error 0x1003").count(), 1);
            assert_eq!((seen.counts(["dispatches", "withheld"]), seen.arrived.len()), ([2, 1], 1));
        }
        let seen = behind(rocr, "watch", &object, "");
        assert_mentions(&seen.ran.stdout, &["sees a queue", "done"]);
        assert_mentions(&seen.ran.stderr, &["not checked: dispatches on a queue that another tool made"]);
    }
}

#[test]
#[ignore = "needs ROCr and g++"]
fn an_unknown_table_is_left_alone_and_the_user_is_told() {
    for rocr in RUNTIMES {
        let seen = behind(rocr, "future-root", &Object::sample().0, "lds=70000");
        assert_mentions(&seen.ran.stderr, &["not checked: code objects and dispatches", "version 99"]);
        assert_eq!((seen.counts(["objects"]), seen.arrived.len()), ([0], 1));
        let seen = behind(rocr, "future-extension", &Object::sample().0, "lds=70000");
        assert_mentions(&seen.ran.stderr, &["not checked: dispatches", "version 99"]);
        assert_eq!((seen.counts(["objects", "dispatches"]), seen.arrived.len()), ([1, 0], 1));
        assert_eq!(
            behind(rocr, "future-extension", &crasher(Object::sample()), "").rules(),
            ["relocation-invalid"]
        );
    }
}

#[test]
#[ignore = "needs ROCr and g++"]
fn a_run_whose_every_dispatch_may_have_gone_unseen_is_no_pass() {
    let code = |rocr: Rocr, job: &str, settings: &str| {
        let tools = format!("{} {}", other_tool(rocr).display(), built().join("libhsa_loader.so").display());
        let mut run = command(["run", "--", "env", &format!("HSA_TOOLS_LIB={tools}")]);
        run.args(rocr.launcher()).arg(&*PLAIN).arg("object").args(settings.split_whitespace());
        Run::above(rocr, &Object::sample().0, run).env("TOOL", job).observe().ran.code
    };
    for rocr in RUNTIMES {
        assert_eq!(code(rocr, "watch", ""), 2);
        assert_eq!(code(rocr, "", "count=0"), 0, "{rocr:?} has no other queues");
    }
}

/// Each first destroy fails, and the program goes on using the reader, the object, the executable and the queue.
#[test]
#[ignore = "needs ROCr and g++"]
fn what_rocr_has_not_destroyed_is_still_checked() {
    for rocr in RUNTIMES {
        for path in ["memory", "deserialize"] {
            let settings = format!("load={path} destroy=refused lds=65535 lds_step=1 count=2");
            let seen = behind(rocr, "refuse-destroy", &Object::sample().0, &settings);
            assert_eq!((seen.rules(), &*seen.ran.stdout), (vec!["lds-limit-exceeded"], "done\n"));
            assert_eq!(
                (seen.counts(["objects", "dispatches", "withheld"]), seen.arrived.len()),
                ([1, 2, 1], 1)
            );
        }
    }
}

/// ROCr 5 allows a tool only one write.
#[test]
#[ignore = "needs ROCr and g++"]
fn another_tool_may_pass_on_no_packets() {
    let run = plain(Rocr::V6_3_3, &Object::sample().0, "", "").env("HSA_TOOLS_LIB", other_tool(Rocr::V6_3_3));
    run.env("TOOL", "empty-write").observe().assert_clean();
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn the_variables_work_by_hand_as_people_type_them() {
    let layer = built().join("libhsa_loader.so");
    let with = |variables: &[(&str, &str)]| {
        let run = plain_alone(Rocr::V6_3_3, &Object::sample().0, "lds=70000").env("HSA_TOOLS_LIB", &layer);
        variables.iter().fold(run, |run, (name, value)| run.env(name, value)).observe()
    };
    let seen = with(&[]);
    assert_mentions(
        &seen.ran.stderr,
        &["error[lds-limit-exceeded]", "checked 1 object and 1 dispatch (1 withheld)"],
    );
    assert_eq!((seen.ran.code, seen.arrived.len()), (0, 0));
    assert_eq!(with(&[("HSA_LOADER_WARN_ONLY", " True\r")]).arrived.len(), 1);
    assert_eq!(with(&[("HSA_LOADER_ALLOW", "grid-too-large, LDS_LIMIT_EXCEEDED\r\n")]).arrived.len(), 1);
    let mistakes = [
        ("HSA_LOADER_ALLOW", "lds-limit-exceded"),
        ("HSA_LOADER_WARN_ONLY", "maybe"),
        ("HSA_LOADER_LOG_FILE", "no/such/folder"),
    ];
    let seen = with(&mistakes);
    assert_mentions(
        &seen.ran.stderr,
        &["did you mean `lds-limit-exceeded`", "`maybe`", "cannot write", "withheld"],
    );
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_layer_that_is_named_twice_checks_once() {
    for rocr in RUNTIMES {
        let layer: &Path = &built().join("libhsa_loader.so");
        plain(rocr, &Object::sample().0, "", "").env("HSA_TOOLS_LIB", layer).observe().assert_clean();
    }
}
