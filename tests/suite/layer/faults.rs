//! What the layer says once a GPU has failed. How the process then ends is compared with a run without the layer.

use crate::support::assert_mentions;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::programs::{ABORTED, Observed, Run, built, faulting, hip_program, other_tool};

/// The lines that are not the layer's, less the numbers that differ from run to run.
fn programs_own(text: &str) -> Vec<String> {
    let text = text.split("Nearby memory map").next().unwrap();
    let own = text.lines().filter(|line| !line.starts_with("hsa-loader: ") && !line.starts_with("  "));
    let is_steady = |word: &&str| !word.contains("0x") && !word.contains(|it: char| it.is_ascii_digit());
    own.map(|line| Vec::from_iter(line.split(' ').filter(is_steady)).join(" ")).collect()
}

/// What follows the address. HIP 7 prints the packet at a failed queue's read index, which an intercept queue has passed.
fn printed(text: &str) -> Vec<&str> {
    let lines = text
        .lines()
        .filter(|line| !["0", "Kernel Name", "VGPU", "\t"].iter().any(|start| line.starts_with(start)));
    lines.map(str::trim).collect()
}

/// Runs it alone and under the layer, which must report `rule` once, sum it up, and change nothing else.
#[track_caller]
fn explained(rule: &str, run: impl Fn(Option<&str>) -> Run) -> Observed {
    let (alone, seen) = (run(None).observe().ran, run(Some("")).observe());
    let ran = &seen.ran;
    assert_eq!(seen.rules(), [rule], "{}{}", ran.stdout, ran.stderr);
    assert_eq!(ran.code, if alone.code == 0 { 1 } else { alone.code }, "{}", ran.stderr);
    assert_eq!(programs_own(&ran.stderr), programs_own(&alone.stderr));
    assert_eq!(printed(&ran.stdout), printed(&alone.stdout));
    assert_eq!(seen.counts(["errors", "withheld"]), [1, 0]);
    assert_eq!(seen.of_kind("finding")[0]["action"], "faulted");
    assert!(!ran.stderr.contains("no summary"), "{}", ran.stderr);
    seen
}

/// That of the address that the program has printed.
fn page(seen: &Observed) -> String {
    let address = seen.ran.stdout.lines().next().unwrap().trim_start_matches("0x");
    format!("the page at {:#x}, ", u64::from_str_radix(address, 16).unwrap() & !0xfff)
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_memory_fault_is_explained_before_rocr_prints_its_line_and_aborts() {
    let freed =
        ["a buffer of 8 MiB that was freed ", "(`saxpy`), argument 2 points to its start, and was sent "];
    for rocr in RUNTIMES {
        for (words, expected) in [
            ("freed", &[freed[0], freed[1], "was freed after dispatch 1 of queue", "before the free"][..]),
            (
                "freed-first restart",
                &[freed[0], freed[1], "was freed before dispatch 1 of", "after the free"],
            ),
            ("second-gpu", &["on another GPU", "--> gfx90a at 0000:04:00.0", "argument 2 points"]),
            ("malloc", &["in the host's own memory", "argument 2 is 0x", "in that page"]),
            ("read-only", &["may only read", "in a buffer of 8 MiB\n", "Write access to a read-only page"]),
        ] {
            let seen = explained("memory-access-fault", |flags| faulting(rocr, flags, words));
            let (ours, rocrs) = seen.ran.stderr.split_once("Memory access fault by GPU node-").unwrap();
            assert_mentions(ours, &[&page(&seen), "`saxpy`, 4×1×1 workgroups of 64×1×1", "1 error"]);
            assert_mentions(&seen.ran.stderr, expected);
            assert!(seen.ran.code == ABORTED && !rocrs.contains("error[") && !ours.contains("AMD_SERIALIZE"));
            assert!(seen.of_kind("finding")[0]["notes"].as_array().unwrap().len() > 2);
        }
        let seen = explained("memory-access-fault", |flags| faulting(rocr, flags, "ecc"));
        assert_mentions(&seen.ran.stderr, &["the GPU reports an ECC error"]);
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn the_programs_own_handler_still_decides_whether_the_process_goes_on() {
    for rocr in RUNTIMES {
        for (words, code) in [("freed handler", ABORTED), ("freed handler survive", 1)] {
            let seen = explained("memory-access-fault", |flags| faulting(rocr, flags, words));
            assert_eq!(
                (seen.ran.code, seen.ran.stdout.lines().nth(1)),
                (code, Some("the handler got event 0"))
            );
        }
        let seen = faulting(rocr, Some("--allow memory-access-fault"), "freed handler survive").observe();
        assert_eq!((seen.ran.code, seen.rules().len()), (0, 0));
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_queue_error_is_explained_and_then_goes_to_the_callback_or_ends_as_in_rocr() {
    for rocr in RUNTIMES {
        let seen = explained("queue-error", |flags| faulting(rocr, flags, "illegal callback"));
        assert_mentions(&seen.ran.stdout, &["the callback got status 0x2a for its queue\ndone"]);
        assert_mentions(
            &seen.ran.stderr,
            &["an instruction that this GPU does not have", "dispatch 1 of", "`saxpy`"],
        );

        let seen = explained("queue-error", |flags| faulting(rocr, flags, "illegal"));
        assert!(seen.ran.code == ABORTED && seen.ran.stderr.contains("inactivated due to async error"));

        let quietly = |flags: Option<&str>| {
            faulting(rocr, flags, "illegal impatient").env("HSA_ENABLE_QUEUE_FAULT_MESSAGE", "0")
        };
        assert_eq!(explained("queue-error", quietly).ran.code, 1);
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn beside_another_tool_a_queue_error_is_explained_once() {
    for rocr in RUNTIMES {
        let [layer, tool] =
            [&built().join("libhsa_loader.so"), other_tool(rocr)].map(|it| it.display().to_string());
        for tools in [format!("{layer} {tool}"), format!("{tool} {layer}")] {
            let run = faulting(rocr, None, "illegal callback").env("HSA_TOOLS_LIB", &tools);
            let ran = run.env("TOOL", "intercept").observe().ran;
            assert_eq!(ran.stderr.matches("error[queue-error]").count(), 1, "{tools}\n{}", ran.stderr);
            assert_eq!(ran.stdout.matches("the callback got").count(), 1, "{}", ran.stdout);
        }
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn with_no_interrupts_the_layer_says_that_no_fault_will_be_explained() {
    for rocr in RUNTIMES {
        let run = |flags: Option<&str>, words| faulting(rocr, flags, words).env("HSA_ENABLE_INTERRUPT", "0");
        let [alone, layered] = [None, Some("")].map(|flags| run(flags, "freed impatient").observe().ran);
        assert_eq!((alone.code, &*alone.stderr, layered.code), (0, "", 0));
        assert_mentions(
            &layered.stderr,
            &["not checked: the cause of a memory fault", "HSA_ENABLE_INTERRUPT=0"],
        );
        explained("queue-error", |flags| run(flags, "illegal callback"));
    }
}

fn hip(rocr: Rocr, flags: Option<&str>, mistake: &str) -> Run {
    let program = hip_program(rocr, "faults.hip", "--offload-arch=gfx90a");
    Run::either(rocr, &[], flags, &program, mistake).env("SIMULATED_GPUS", "gfx90a")
}

/// HIP 7 has a handler of its own, which fails the next call instead of aborting.
#[test]
#[ignore = "needs hipcc and HIP"]
fn each_mistake_of_a_hip_program_is_traced_to_its_argument() {
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        for (mistake, expected) in [
            (
                "freed",
                &[
                    "in a buffer of 4 MiB that was freed ",
                    "was freed after dispatch 2 and before dispatch 3 of queue",
                    "(`fill(float*)`), argument 0 (`float*`) points to its start, and was sent before the free",
                ][..],
            ),
            (
                "overrun",
                &[
                    "just past a buffer of 4 MiB",
                    "(`scatter(int const*, Table)`), the pointer at byte 8 of argument 1 (`Table`) points to its start",
                ],
            ),
            ("null", &["null pointer", "(`report(int const*, float*)`), argument 1 (`float*`) is null"]),
            (
                "wild",
                &["near no known buffer", "no pointer argument", "`chase(float**)`, 1×1×1 workgroups of 64"],
            ),
        ] {
            let seen = explained("memory-access-fault", |flags| hip(rocr, flags, mistake));
            assert_mentions(&seen.ran.stderr, expected);
            assert_mentions(&seen.ran.stderr, &[&page(&seen), "AMD_SERIALIZE_KERNEL=3"]);
        }
        let seen = explained("queue-error", |flags| hip(rocr, flags, "trap"));
        assert_mentions(&seen.ran.stderr, &["the kernel trapped", "`insist(int const*)`"]);
    }
    for (mistake, rule) in [("null", "memory-access-fault"), ("trap", "queue-error")] {
        let run =
            |flags: Option<&str>| hip(Rocr::V7_2_4, flags, mistake).env("HIP_SKIP_ABORT_ON_GPU_ERROR", "0");
        assert_eq!(explained(rule, run).ran.code, ABORTED);
    }
}
