use super::*;
use crate::support::assert_mentions;
use crate::support::gpu::RUNTIMES;
use crate::support::metadata::list_at;
use crate::support::object::{KD_LDS, KD_RSRC1};

/// Every way to launch, and the first release here that has it. `hip_calls.c` names the C++ forms `mangled…`.
const CALLS: [(&str, Rocr); 24] = [
    ("hipLaunchKernel", Rocr::V5_2_3),
    ("hipLaunchKernel_spt", Rocr::V5_2_3),
    ("hipExtLaunchKernel", Rocr::V5_2_3),
    ("hipLaunchByPtr", Rocr::V5_2_3),
    ("hipLaunchCooperativeKernel", Rocr::V5_2_3),
    ("hipLaunchCooperativeKernel_spt", Rocr::V5_2_3),
    ("hipLaunchCooperativeKernelMultiDevice", Rocr::V5_2_3),
    ("hipExtLaunchMultiKernelMultiDevice", Rocr::V5_2_3),
    ("hipModuleLaunchKernel", Rocr::V5_2_3),
    ("mangledExt", Rocr::V5_2_3),
    ("mangledHcc", Rocr::V5_2_3),
    ("capture", Rocr::V5_2_3),
    ("hipGraphAddKernelNode", Rocr::V5_2_3),
    ("hipGraphKernelNodeSetParams", Rocr::V5_2_3),
    ("hipGraphExecKernelNodeSetParams", Rocr::V5_2_3),
    ("hipExtModuleLaunchKernel", Rocr::V6_3_3),
    ("hipHccModuleLaunchKernel", Rocr::V6_3_3),
    ("hipModuleLaunchCooperativeKernel", Rocr::V6_3_3),
    ("hipModuleLaunchCooperativeKernelMultiDevice", Rocr::V6_3_3),
    ("hipGraphAddNode", Rocr::V6_3_3),
    ("hipGraphExecNodeSetParams", Rocr::V6_3_3),
    ("hipGraphNodeSetParams", Rocr::V7_2_4),
    ("hipLaunchKernelExC", Rocr::V7_2_4),
    ("hipDrvLaunchKernelEx", Rocr::V7_2_4),
];

fn calls_of(rocr: Rocr) -> impl Iterator<Item = &'static str> {
    CALLS.into_iter().filter(move |(_, first)| *first <= rocr).map(|(call, _)| call)
}

fn each_call(rocr: Rocr, settings: &str) -> String {
    calls_of(rocr).fold(format!("load=both {settings}"), |all, call| format!("{all} then launch={call}"))
}

/// Each line has a failed launch that the last error reports once, and the wait that follows succeeds.
#[track_caller]
fn assert_each_is_refused(seen: &Observed, count: usize, rule: &str) -> Vec<i32> {
    let (lines, context) = (statuses(&seen.ran.stdout), format!("{}{}", seen.ran.stdout, seen.ran.stderr));
    assert_eq!((seen.rules(), lines.len(), seen.arrived.len()), (vec![rule; count], count, 0), "{context}");
    lines.iter().map(|line| line["launch"]).inspect(|status| assert_ne!(*status, 0, "{context}")).collect()
}

#[test]
#[ignore = "needs HIP and clang"]
fn every_launch_call_of_a_sound_kernel_behaves_as_it_does_alone() {
    for rocr in RUNTIMES {
        Job::new(rocr, &bundled(sample()), &each_call(rocr, "grid=2,3,1 block=16,2,2 lds=65280"))
            .assert_sound();
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn every_launch_call_is_checked_and_gives_hips_own_status() {
    let file = bundled(sample());
    for rocr in RUNTIMES {
        let settings = each_call(rocr, "grid=2,3,1 block=5,13,1");
        let job = Job::new(rocr, &file, &settings);
        let (seen, Alone::Ends { statuses: alone, .. }) = (job.observe(), job.alone()) else {
            panic!("{rocr:?}")
        };
        let given = assert_each_is_refused(&seen, alone.len(), "workgroup-exceeds-kernel");
        for (((call, status), alone), finding) in
            calls_of(rocr).zip(given).zip(alone).zip(seen.of_kind("finding"))
        {
            assert!([0, status].contains(&alone["launch"]), "{rocr:?} {call}: {status}, and alone {alone:?}");
            assert_mentions(
                finding["message"].as_str().unwrap(),
                &["`reverse`", "5×13×1 = 65", "at most 64"],
            );
            assert!(!call.starts_with("hip") || finding["call"] == call, "{finding}");
            assert!(finding["caller"].as_str().unwrap().starts_with("`launch"), "{finding}");
        }
    }
}

/// HIP 6 and 7 hold the fixed and the dynamic LDS against the limit each by itself, and send this launch.
#[test]
#[ignore = "needs HIP and clang"]
fn every_launch_call_refuses_what_hip_would_send() {
    let (file, rocr) = (bundled(sample()), Rocr::V7_2_4);
    let seen = Job::new(rocr, &file, &each_call(rocr, "lds=65281")).observe();
    assert_eq!(assert_each_is_refused(&seen, CALLS.len(), "lds-limit-exceeded"), [701; CALLS.len()]);
    for line in statuses(&seen.ran.stdout) {
        assert_eq!(["peek", "last", "again", "sync"].map(|step| line[step]), [701, 701, 0, 0]);
    }
    assert_eq!(seen.counts(["dispatches", "withheld", "errors"]), [CALLS.len() as u64; 3]);
}

#[test]
#[ignore = "needs HIP and clang"]
fn what_hip_refuses_is_named_and_keeps_hips_statuses() {
    const MISTAKES: [(&str, &str); 7] = [
        ("grid=0", "dimension-zero"),
        ("grid=1,1,0", "dimension-zero"),
        ("block=0", "dimension-zero"),
        ("block=2048", "workgroup-exceeds-device"),
        ("lds=65537", "lds-limit-exceeded"),
        ("grid=67108864", "grid-too-large"),
        ("arguments=none", "argument-count-mismatch"),
    ];
    let file = bundled(sample());
    for rocr in RUNTIMES {
        // HIP 5 crashes if it is given no arguments.
        let mistakes = &MISTAKES[..if rocr == Rocr::V5_2_3 { 6 } else { 7 }];
        let calls = ["hipLaunchKernel", "hipModuleLaunchKernel"];
        let groups = calls
            .iter()
            .flat_map(|call| mistakes.iter().map(move |it| format!(" then launch={call} {}", it.0)));
        let settings = format!("load=both{}", groups.collect::<String>());
        let job = Job::new(rocr, &file, &settings);
        let seen = job.observe();
        assert_eq!(seen.rules(), [mistakes, mistakes].concat().iter().map(|it| it.1).collect::<Vec<_>>());
        assert_eq!(
            Alone::Ends { statuses: statuses(&seen.ran.stdout), packets: seen.arrived.len() },
            job.alone()
        );
        assert_eq!(seen.arrived.len(), 0);
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn an_argument_buffer_may_be_padded_and_is_too_short_where_hip_reads_its_size() {
    let file = bundled(sample());
    for rocr in RUNTIMES {
        let job = |settings| Job::new(rocr, &file, settings);
        let sizes =
            "load=hipModuleLoadData kernel=saxpy then extra=28 then extra=32 then extra=80 launch=mangledExt";
        job(sizes).assert_sound();

        let short =
            "load=hipModuleLoadData kernel=saxpy extra=24 then then launch=mangledExt then launch=mangledHcc";
        let seen = job(short).observe();
        if rocr == Rocr::V7_2_4 {
            assert_eq!(assert_each_is_refused(&seen, 3, "argument-size-mismatch"), [1; 3]);
        } else {
            assert_mentions(&seen.ran.stderr, &["warning[argument-size-mismatch]"]);
            assert_eq!((seen.ran.code, seen.arrived.len()), (0, 3));
        }
        assert!(matches!(job(short).alone(), Alone::Ends { packets: 3, .. }));

        let long = job("load=hipModuleLoadData kernel=saxpy extra=200 then then").observe();
        assert_eq!((long.rules(), long.ran.code, long.arrived.len()), (vec!["argument-size-mismatch"], 0, 2));
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_partial_block_is_an_error_where_hip_refuses_it() {
    let file = Object::sample().0;
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        let job = |settings| Job::new(rocr, &file, settings);
        job("load=hipModuleLoad kernel=saxpy launch=mangledExt items=100").assert_named("grid-not-uniform");
        job("load=hipModuleLoad kernel=saxpy launch=mangledExt items=50").assert_sound();
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_kernel_with_too_much_fixed_lds_is_named_once_and_only_if_it_is_launched() {
    let greedy = sample().in_descriptor("saxpy", KD_LDS, 70_000).set("0/.group_segment_fixed_size", 70_000);
    let file = bundled(greedy);
    for rocr in RUNTIMES {
        Job::new(rocr, &file, "kernel=saxpy").assert_named("lds-limit-exceeded");
    }
    Job::new(Rocr::V7_2_4, &file, "").assert_sound();
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_hostcall_with_no_atomics_is_an_error_where_hip_refuses_it() {
    let argument =
        [(".offset", 56.into()), (".size", 8.into()), (".value_kind", "hidden_hostcall_buffer".into())];
    let argument = rmpv::Value::Map(argument.map(|(key, value): (&str, _)| (key.into(), value)).into());
    let file =
        bundled(sample().edit(|it| list_at(it, "0/.args").push(argument)).set("0/.kernarg_segment_size", 88));
    for rocr in RUNTIMES {
        let job = |settings| Job::new(rocr, &file, settings).on("gfx90a,gfx90a:no-atomics");
        if rocr > Rocr::V5_2_3 {
            job("kernel=saxpy device=1").assert_named("hostcall-unsupported");
            job("kernel=saxpy").assert_sound();
            continue;
        }
        assert!(matches!(job("kernel=saxpy device=1").alone(), Alone::Ends { packets: 1, .. }));
        let seen = job("kernel=saxpy device=1").observe();
        assert_eq!((seen.rules(), seen.ran.code, seen.arrived.len()), (vec!["hostcall-unsupported"], 0, 1));
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_block_that_does_not_fit_the_registers_is_refused() {
    let file = bundled(sample().descriptor_bits("saxpy", KD_RSRC1, 0, 6, 31));
    let seen = Job::new(Rocr::V7_2_4, &file, "kernel=saxpy then block=576 then block=512").observe();
    let launches: Vec<_> = statuses(&seen.ran.stdout).iter().map(|line| line["launch"]).collect();
    assert_eq!((seen.rules(), launches), (vec!["workgroup-exceeds-registers"], vec![701, 0]));
    assert_eq!(seen.arrived.len(), 1);
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_failure_that_no_check_foresees_is_named_by_its_call_kernel_and_status() {
    let file = bundled(sample());
    for rocr in RUNTIMES {
        let seen = Job::new(rocr, &file, "launch=hipLaunchCooperativeKernel grid=100000")
            .assert_named("hip-call-failed");
        let facts = [
            "hipLaunchCooperativeKernel of `reverse`",
            "hipErrorCooperativeLaunchTooLarge (720)",
            "100000×1×1",
        ];
        assert_mentions(&seen.ran.stderr, &facts);
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_launch_with_every_gpu_hidden_is_named() {
    // HIP 5 aborts.
    assert_eq!(Job::new(Rocr::V5_2_3, &bundled(sample()), "visible=-1").alone(), Alone::Crashes);
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        let seen = Job::new(rocr, &bundled(sample()), "visible=-1").assert_named("hip-call-failed");
        assert_mentions(&seen.ran.stderr, &["hipLaunchKernel of `reverse`", "HIP has no GPU"]);
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_launch_may_be_a_threads_first_call_among_different_gpus() {
    for rocr in RUNTIMES {
        Job::new(rocr, &SAMPLE, "load=hipModuleLoad thread=new").on("gfx90a,gfx1030").assert_sound();
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_size_in_place_of_its_address_is_left_to_hip() {
    Job::new(Rocr::V6_3_3, &SAMPLE, "load=hipModuleLoad kernel=saxpy extra=28 size=value").assert_sound();
}
