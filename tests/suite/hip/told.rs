//! How a program learns of an error.

use super::*;
use crate::support::assert_mentions;
use crate::support::gpu::RUNTIMES;
use crate::support::object::KD_KERNARG;
use crate::support::programs::hip_program;

/// `saxpy` loads arguments past the size that HIP goes by. No check on a call finds that.
fn faulty_in_its_packet() -> Vec<u8> {
    let cut = sample().remove("0/.args/3").remove("0/.args/2").set("0/.kernarg_segment_size", 16);
    bundled(cut.in_descriptor("saxpy", KD_KERNARG, 88))
}

#[test]
#[ignore = "needs HIP and clang"]
fn an_error_that_only_the_packet_shows_is_the_status_of_its_launch() {
    let file = faulty_in_its_packet();
    let settings = "kernel=saxpy load=both then then launch=hipModuleLaunchKernel then launch=hipGraphAddKernelNode \
        then launch=hipLaunchCooperativeKernel";
    for rocr in RUNTIMES {
        let seen = Job::new(rocr, &file, settings).observe();
        let context = format!("{rocr:?}\n{}{}", seen.ran.stdout, seen.ran.stderr);
        let (in_code, at_launch): (Vec<_>, Vec<_>) =
            seen.rules().into_iter().partition(|rule| *rule == "load-outside-arguments");
        assert!(!in_code.is_empty() && at_launch == ["packet-segment-too-small"; 4], "{context}");
        // A kernel of HIP's own prepares the cooperative launch.
        assert_eq!((seen.counts(["withheld"]), seen.arrived.len()), ([4], 1), "{context}");
        let told = statuses(&seen.ran.stdout)
            .into_iter()
            .map(|it| ["launch", "last", "again", "sync"].map(|step| it[step]));
        assert_eq!(told.collect::<Vec<_>>(), [[701, 701, 0, 0]; 4], "{context}");
    }
}

/// Each prints the first status that is not 0, from a `hipDeviceSynchronize` after its `<<<>>>`.
#[test]
#[ignore = "needs hipcc, HIP and clang"]
fn a_status_that_the_chevrons_drop_fails_the_next_wait() {
    for rocr in RUNTIMES {
        let program = hip_program(rocr, "program.hip", "--offload-arch=gfx90a");
        let run = |job, gpu| Run::layered(rocr, &[], "", &program, job).env("SIMULATED_GPUS", gpu).observe();
        for (job, gpu, rule) in
            [("lds", "gfx90a", "lds-limit-exceeded"), ("lds", "gfx1030", "target-missing")]
        {
            let seen = run(job, gpu);
            assert_eq!(
                (seen.ran.code, seen.rules(), seen.arrived.len()),
                (3, vec![rule], 0),
                "{}",
                seen.ran.stderr
            );
            assert_mentions(&seen.ran.stdout, &["from hipDeviceSynchronize"]);
            assert_mentions(&seen.ran.stderr, &["called from `main` in "]);
        }
        // Nothing is missing after an empty launch, and a program that has asked knows.
        for (job, rule) in [("empty", "dimension-zero"), ("handled", "lds-limit-exceeded")] {
            let seen = run(job, "gfx90a");
            assert_eq!((seen.ran.code, &*seen.ran.stdout, seen.rules()), (1, "done\n", vec![rule]));
        }
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_program_that_takes_the_status_is_not_told_again() {
    let file = bundled(sample());
    for (rocr, stale) in [(Rocr::V6_3_3, 0), (Rocr::V7_2_4, 701)] {
        let lines = statuses(&Job::new(rocr, &file, "then lds=65281 check=no then").observe().ran.stdout);
        assert_eq!(
            [lines[0]["launch"], lines[0]["sync"], lines[1]["launch"], lines[1]["last"]],
            [701, 0, 0, stale]
        );
        // HIP's own errors outlast a later launch in the same way.
        let Alone::Ends { statuses, .. } = Job::new(rocr, &file, "then block=128 check=no then").alone()
        else {
            panic!("HIP crashes")
        };
        assert_eq!(statuses[1]["last"] == 0, stale == 0);
    }
}

/// The layer alone refuses so much LDS, and HIP itself such a block.
#[test]
#[ignore = "needs HIP and clang"]
fn any_later_call_clears_or_replaces_the_layers_error_as_it_does_hips() {
    let file = bundled(sample());
    let settings = |mistake| {
        let later = ["hipGetDeviceCount", "hipSetDevice"];
        later.map(|call| format!("then {mistake} check=no then launch=none ask={call}")).join(" ")
    };
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        let kept =
            |lines: Statuses| [lines[1]["last"] == lines[0]["launch"], lines[3]["last"] == lines[3]["ask"]];
        let seen = Job::new(rocr, &file, &settings("lds=65281")).observe();
        let Alone::Ends { statuses: alone, .. } = Job::new(rocr, &file, &settings("block=128")).alone()
        else {
            panic!("HIP crashes")
        };
        assert_eq!(kept(statuses(&seen.ran.stdout)), kept(alone), "{rocr:?} {}", seen.ran.stdout);
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn warn_only_lets_everything_through_and_names_it_once() {
    let (file, rocr) = (bundled(sample()), Rocr::V7_2_4);
    let job = Job::new(rocr, &file, "load=both then lds=65281 then block=128 then launch=mangledExt extra=4");
    let seen = job.layered("--warn-only --show-all --allow access-unmapped").observe();
    assert_eq!(
        Alone::Ends { statuses: statuses(&seen.ran.stdout), packets: seen.arrived.len() },
        job.alone()
    );
    assert_eq!(seen.rules(), ["lds-limit-exceeded", "workgroup-exceeds-kernel", "argument-size-mismatch"]);

    let allowed = Job::new(rocr, &file, "grid=0").layered("--allow dimension-zero").observe();
    assert_eq!((allowed.rules(), allowed.ran.code), (vec![], 3));
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_process_that_has_lost_the_interposer_says_so() {
    let driver = crate::support::build_folder().join("libsimulated_driver.so");
    let words = format!(
        "LD_PRELOAD={} {} object kernel=reverse",
        driver.display(),
        hip_calls(Rocr::V6_3_3).display()
    );
    let seen = Run::layered(Rocr::V6_3_3, &bundled(sample()), "", "env".as_ref(), &words).observe();
    assert_mentions(&seen.ran.stderr, &["not checked: calls into HIP", "1 dispatch"]);
}
