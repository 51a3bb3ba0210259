//! Cooperative launches, against the unmodified HIP.

use hsa_loader::{Completion, DynamicLds, Launch, LoadedKernel, Queue, Result, Rule, Runtime, ValueKind};

use super::dispatch::{idle, saxpy};
use super::hip::assert_same_dispatch;
use crate::support::gpu::*;
use crate::support::hip_api::Hip;
use crate::support::launch::{PATIENCE, dispatch, findings_of, values};
use crate::support::tools::{hip, opencl, source};
use crate::support::{assert_mentions, rules};

const TOO_LARGE: i32 = 720;

fn cooperate(queue: &Queue, kernel: &LoadedKernel, launch: Launch) -> Result<Completion> {
    // SAFETY: the simulated GPU runs no code.
    unsafe { queue.dispatch_cooperative(kernel, &launch, &[]) }
}

/// Its last four bytes are padding.
fn grid_record(kernel: &LoadedKernel, dispatch: &Arrived) -> [u8; 44] {
    let argument =
        kernel.info().arguments().find(|it| it.kind() == ValueKind::HIDDEN_MULTIGRID_SYNC_ARG).unwrap();
    let address =
        usize::from_le_bytes(*dispatch.kernarg[argument.offset() as usize..].first_chunk().unwrap());
    let (runtime, mut record) = (Runtime::open().unwrap(), [0xff; 44]);
    // SAFETY: the launch's memory has not been released or used again.
    let status =
        unsafe { runtime.raw_api().hsa_memory_copy(record.as_mut_ptr().cast(), address as _, record.len()) };
    assert_eq!(status.0, 0);
    record
}

#[test]
#[ignore = "needs HIP and clang"]
fn cooperative_packets_and_limits_equal_hips() {
    if setup_of_this_child().is_none() {
        let later = every_gpu().filter(|(_, gpu)| !["gfx90a", "gfx1030"].contains(gpu));
        return later.for_each(|(rocr, gpu)| {
            expect_pass_traced(rocr.simulate(&mut this_test_again(&format!("{rocr:?}")), gpu))
        });
    }
    let rocr = RUNTIMES.into_iter().find(|rocr| setup_of_this_child() == Some(format!("{rocr:?}"))).unwrap();
    let (device, theirs) = (device(), Hip::open(rocr));
    let object = hip(&source("cooperative.hip"), &device.target().processor().to_string(), "");
    let (module, hips_module) = (device.load_bytes(&object).unwrap(), theirs.module(&object));
    let queue = device.queue().unwrap();
    let launch_in_hip = |name, [x, y]: [u64; 2], block: u64, lds: u64| {
        let (function, sizes) =
            (theirs.function(hips_module, name), [x, y, 1, block, 1, 1, lds].map(|it| it as usize));
        let status = theirs.call("hipModuleLaunchCooperativeKernel", &[&[function], &sizes[..]].concat());
        assert_eq!(theirs.call("hipDeviceSynchronize", &[]), 0);
        status
    };

    let kernel = module.kernel("light").unwrap();
    assert_eq!(launch_in_hip("light", [5, 3], 64, 100), 0);
    let hips = arrived().pop().unwrap();
    let hips_record = grid_record(&kernel, &hips);
    let done = cooperate(&queue, &kernel, Launch::blocks([5, 3, 1], [64, 1, 1]).dynamic_lds(100)).unwrap();
    while !done.is_finished().unwrap() {
        std::thread::yield_now();
    }
    let ours = arrived().pop().unwrap();
    assert_same_dispatch(&kernel.info(), &ours, &hips);
    assert_eq!((ours.queue, grid_record(&kernel, &ours)), (hips.queue, hips_record));
    assert!(
        done.span().unwrap().end
            < queue.record().and_then(|it| it.wait(PATIENCE).and(it.span())).unwrap().end
    );

    for (name, block, lds) in [
        ("light", 64, 0),
        ("light", 200, 0),
        ("light", 1024, 0),
        ("light", 64, 25_600),
        ("many_vgprs", 256, 0),
        ("fixed_lds", 128, 0),
    ] {
        let (kernel, launch) =
            (module.kernel(name).unwrap(), |count| Launch::blocks([count], [block]).dynamic_lds(lds));
        let most = kernel.resident_workgroups(&launch(1)).unwrap();
        // For a pair of CUs, one HIP counts the waves of each by itself, and the other the LDS of only one.
        let in_hip = match (device.wavefront_size(), rocr) {
            (32, Rocr::V6_3_3) => most / 8 * 8,
            (32, _) if lds > 0 || name == "fixed_lds" => most / 2,
            _ => most,
        };
        let statuses = [in_hip, in_hip + 1].map(|count| launch_in_hip(name, [count, 1], block, lds));
        assert_eq!(statuses, [0, TOO_LARGE], "{name} {block} {lds}: {most}");
        cooperate(&queue, &kernel, launch(most)).unwrap();
        let refusal = cooperate(&queue, &kernel, launch(most + 1)).unwrap_err().to_string();
        assert_mentions(&refusal, &[name, &format!("holds only {most}")]);
    }
}

#[test]
#[ignore = "needs ROCr and clang"]
fn a_cooperative_launch_takes_its_turn_and_counts_the_lds_of_its_arguments() {
    if setup_of_this_child().is_none() {
        return expect_pass_traced(Rocr::V7_2_4.simulate(&mut this_test_again("child"), "gfx942"));
    }
    let device = device();
    let object = opencl(22, &source("local.cl"), "gfx942", "");
    let (queue, kernel) =
        (device.queue().unwrap(), device.load_bytes(&object).unwrap().kernel("local_pointers").unwrap());
    let (out, saxpy) = (device.buffer::<u32>(1 << 10).unwrap(), saxpy(&device));
    let launch = |blocks, lds| {
        let lds = DynamicLds(lds);
        // SAFETY: the simulated GPU runs no code.
        unsafe {
            queue.dispatch_cooperative(
                &kernel,
                &Launch::blocks([blocks], [64]),
                &values(&[&out, &lds, &DynamicLds(16), &0]),
            )
        }
    };
    assert_mentions(&launch(9, 40_000).unwrap_err().to_string(), &["9 workgroups", "holds only 8"]);
    hold_dispatches(true);
    idle(&queue, &saxpy, 1).unwrap();
    launch(9, 100).unwrap();
    idle(&queue, &saxpy, 2).unwrap();
    hold_dispatches(false);
    queue.wait(PATIENCE).unwrap();
    let [first, second, third] = &Vec::from_iter(arrived().iter().map(|it| it.queue))[..] else { panic!() };
    assert!(first == third && first != second);
}

#[test]
#[ignore = "needs ROCr and clang"]
fn what_cannot_synchronise_its_grid_is_refused_by_name() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let module = device.load_bytes(&hip(&source("cooperative.hip"), "gfx90a", "")).unwrap();
        let (queue, kernel, launch) =
            (device.queue().unwrap(), module.kernel("light").unwrap(), Launch::blocks([2], [64]));
        assert_mentions(
            &cooperate(&queue, &kernel, launch).unwrap_err().to_string(),
            &["`light`", "gfx90a", "GWS"],
        );
        let findings = findings_of(dispatch(&queue, &kernel, launch, &[]));
        assert_eq!(rules(&findings), [Rule::SERVICE_MISSING]);
        assert_mentions(findings[0].help(), &["dispatch_cooperative"]);
        assert!(kernel.resident_workgroups(&Launch::blocks([1], [0])).is_err());
        assert!(kernel.resident_workgroups(&launch.dynamic_lds(u64::MAX)).is_err());
        assert_eq!(completed_dispatches(), 0);
    });
}
