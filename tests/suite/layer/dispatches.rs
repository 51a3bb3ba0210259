use crate::support::assert_mentions;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::*;
use crate::support::programs::{Observed, plain, plain_alone};

fn sample(rocr: Rocr, flags: &str, settings: &str) -> Observed {
    plain(rocr, &Object::sample().0, flags, settings).observe()
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_wrong_dispatch_never_reaches_the_driver() {
    for rocr in RUNTIMES {
        for (settings, parts) in [
            ("lds=65537", ["lds-limit-exceeded", "`saxpy`", "65537", "65536"]),
            ("block=1025", ["workgroup-exceeds-device", "`saxpy`", "1025", "1024"]),
            ("block=65 kernel=reverse.kd", ["workgroup-exceeds-kernel", "`reverse`", "65", "64"]),
            (
                "group_size_x=1",
                ["hidden-argument-mismatch", "`saxpy`", "hidden_group_size_x is 65", "not 64"],
            ),
            ("hidden=zero", ["hidden-argument-mismatch", "`saxpy`", "hidden_group_size_x is 0", "not 64"]),
        ] {
            assert_eq!(plain_alone(rocr, &Object::sample().0, settings).observe().arrived.len(), 1);
            let seen = sample(rocr, "", settings);
            assert_mentions(&seen.ran.stderr, &parts);
            assert_eq!(
                (seen.ran.code, &*seen.ran.stdout, seen.arrived.len()),
                (1, "done\n", 0),
                "{settings}"
            );
            assert_eq!(seen.counts(["dispatches", "withheld"]), [1, 1]);
            assert_eq!(seen.events[0]["action"], "withheld");
        }
        sample(rocr, "", "lds=65536 block=1024").assert_clean();
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn settings_decide_what_is_withheld() {
    let run = |flags, settings| {
        let seen = sample(Rocr::V6_3_3, flags, settings);
        (seen.ran.code, seen.arrived.len(), seen.counts(["errors", "warnings"]))
    };
    assert_eq!(run("--warn-only", "lds=70000"), (1, 1, [1, 0]));
    assert_eq!(run("--warn lds-limit-exceeded", "lds=70000"), (0, 1, [0, 1]));
    assert_eq!(run("--allow lds-limit-exceeded", "lds=70000"), (0, 1, [0, 0]));
    assert_eq!(run("--allow kernel-object-invalid", "kernel_object=4"), (0, 1, [0, 0]));
    assert_eq!(run("", "block_count_y=0"), (0, 1, [0, 1]));
    assert_eq!(run("--deny hidden-argument-unset", "block_count_y=0"), (1, 0, [1, 0]));
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_kernel_whose_code_has_an_error_loads_and_is_never_dispatched() {
    let mut object = Object::sample();
    let entry = object.bytes_of("saxpy");
    // v_mov_b32 v200, 0
    object.0[entry..entry + 8].copy_from_slice(&[0x80, 0x02, 0x90, 0x7f, 0, 0, 0x80, 0xbf]);
    let run = |flags, settings| {
        let seen = plain(Rocr::V6_3_3, &object.0, flags, settings).observe();
        (seen.ran.code, seen.arrived.len(), seen.counts(["refused", "withheld"]))
    };
    assert_eq!(run("", "count=2"), (1, 0, [0, 2]));
    assert_eq!(run("", "kernel=reverse.kd"), (0, 1, [0, 0]));
    assert_eq!(run("--warn-only", "count=2"), (1, 2, [0, 0]));
    assert_eq!(run("--no-code", ""), (0, 1, [0, 0]));
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn repeats_are_capped_and_still_counted() {
    let run = |flags, settings| {
        let seen = sample(Rocr::V6_3_3, flags, settings);
        assert_eq!(seen.ran.stderr.matches("error[").count(), seen.rules().len());
        (seen.rules().len(), seen.counts(["errors", "withheld"]), seen.arrived.len())
    };
    assert_eq!(run("", "lds=70000 count=500"), (1, [500, 500], 0));
    assert_eq!(run("", "lds=65516 lds_step=1 count=50"), (10, [30, 30], 20));
    assert_eq!(run("--show-all", "lds=70000 count=30"), (30, [30, 30], 0));
}

/// Each thread numbers its `count` packets. A later thread may get an earlier one's queue id.
#[track_caller]
fn assert_all_in_order(seen: &Observed, threads: u64, count: u64) {
    seen.assert_clean();
    let mut next = std::collections::HashMap::new();
    for arrived in &seen.arrived {
        let number =
            u64::from_str_radix(&arrived["packet"].as_str().unwrap()[96..112], 16).unwrap().swap_bytes();
        assert_eq!(number, next.insert(arrived["queue"].to_string(), number + 1).unwrap_or(0) % count);
    }
    assert_eq!(seen.arrived.len() as u64, threads * count);
}

/// Without the layer's pacing, Debian's ROCr 5 aborts when an intercept queue overflows.
#[test]
#[ignore = "needs ROCr and gcc"]
fn full_queues_on_many_threads_lose_nothing_and_keep_their_order() {
    for rocr in RUNTIMES {
        assert_all_in_order(&sample(rocr, "", "threads=4 count=1500"), 4, 1500);
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_thread_may_fill_a_queue_whose_gpu_waits_for_it() {
    for rocr in RUNTIMES {
        for doorbell in ["each", "once"] {
            assert_all_in_order(
                &sample(rocr, "", &format!("queue=gated count=63 doorbell={doorbell}")),
                1,
                63,
            );
        }
    }
}

/// ROCr 7.2 passes them on in one piece, and Debian's build aborts unless the layer splits it.
#[test]
#[ignore = "needs ROCr and gcc"]
fn a_whole_queue_of_packets_may_come_with_one_doorbell() {
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        assert_all_in_order(&sample(rocr, "", "threads=4 count=64 doorbell=once ring_again=3"), 4, 64);
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_kernel_of_the_programs_own_may_lie_where_a_destroyed_one_did() {
    for rocr in RUNTIMES {
        // In about one run of ten, something else takes the address first.
        let reused_for = |what| {
            let mut runs = (0..20).map(|_| sample(rocr, "", &format!("kernel_object=destroyed then={what}")));
            runs.find(|seen| seen.ran.code != 77).expect("the program never got the address again")
        };
        let seen = reused_for("own-kernel");
        assert_eq!((seen.ran.code, seen.arrived.len()), (0, 1), "{}", seen.ran.stderr);
        assert_mentions(&seen.ran.stderr, &["not checked: dispatches of kernels"]);
        assert_eq!(reused_for("own-data").rules(), ["kernel-object-invalid"]);
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn the_shared_cooperative_queue_is_checked_and_survives_its_users() {
    for rocr in RUNTIMES {
        sample(rocr, "", "queue=cooperative rounds=2").assert_clean();
        // ROCr 7 crashes if it shuts down with such a queue alive, which the program has destroyed here.
        sample(rocr, "", "queue=cooperative threads=3 rounds=1").assert_clean();
        let seen = sample(rocr, "", "queue=cooperative lds=70000");
        assert_eq!((seen.counts(["withheld"]), seen.arrived.len()), ([1], 0));
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn arguments_that_the_host_cannot_read_are_said_to_be_unchecked() {
    for rocr in RUNTIMES {
        let seen = sample(rocr, "", "kernarg=device hidden=zero count=3");
        assert_mentions(&seen.ran.stderr, &["not checked: hidden arguments outside", "(3 times)"]);
        assert_eq!((seen.ran.code, seen.arrived.len()), (0, 3));
        assert_eq!(sample(rocr, "", "kernarg=device lds=70000").rules(), ["lds-limit-exceeded"]);
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn one_summary_covers_every_start_of_the_runtime_and_no_forked_child() {
    for rocr in RUNTIMES {
        let seen = sample(rocr, "", "rounds=3 count=2 end=fork");
        seen.assert_clean();
        assert_mentions(&seen.ran.stderr, &["checked 3 objects and 6 dispatches"]);
    }
}
