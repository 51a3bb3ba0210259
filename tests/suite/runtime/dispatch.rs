//! Buffers, queues and dispatch on the real ROCr.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::time::Duration;
use std::{ptr, thread};

use hsa_loader::sys::{Api, HSA_STATUS_SUCCESS};
use hsa_loader::{
    ArgumentValue, Completion, Device, Error, Launch, LoadedKernel, Pointer, Queue, Result, Rule, Runtime,
};

use crate::support::gpu::*;
use crate::support::launch::{PATIENCE, dispatch, findings_of, laid_out};
use crate::support::object::*;
use crate::support::tools::opencl;
use crate::support::{assert_mentions, project_file, rules};

pub(super) fn saxpy(device: &Device) -> LoadedKernel {
    device.load_file(project_file("examples/saxpy.hsaco")).unwrap().kernel("saxpy").unwrap()
}

/// A launch that touches no memory, and carries `tag` as its first argument.
pub(crate) fn idle(queue: &Queue, saxpy: &LoadedKernel, tag: u32) -> Result<Completion> {
    dispatch(queue, saxpy, Launch::blocks([1], [1]), &[&tag, &Pointer(0), &Pointer(0), &0_u32])
}

/// The pause gives a drop that does not wait the time to show it. One that waits passes however long the pause is.
fn release_soon() {
    thread::spawn(|| (thread::sleep(Duration::from_millis(100)), hold_dispatches(false)));
}

fn tags() -> Vec<u32> {
    arrived().iter().map(|dispatch| u32::from_le_bytes(dispatch.kernarg[..4].try_into().unwrap())).collect()
}

#[test]
#[ignore = "needs ROCr"]
fn buffers_copy_in_out_and_between() {
    on_every_gpu(|device| {
        static CONSTANT: [u16; 5] = [1, 2, 3, 4, 5];
        let source = device.buffer_from(&CONSTANT).unwrap();
        for mut buffer in [device.buffer::<u16>(7).unwrap(), device.host_buffer(7).unwrap()] {
            assert_eq!(buffer.to_vec().unwrap(), [0; 7]);
            buffer.copy_from(1, &source).unwrap();
            buffer.write(5, &[8, 9]).unwrap();
            assert_eq!(buffer.to_vec().unwrap(), [0, 1, 2, 3, 4, 8, 9]);
            assert!(buffer.write(6, &[0, 0]).is_err() && buffer.read(usize::MAX, &mut [0]).is_err());
            assert!(buffer.copy_from(3, &source).is_err() && buffer.at(8).is_err() && buffer.at(7).is_ok());
        }
        assert_eq!(device.buffer::<u8>(0).unwrap().to_vec().unwrap(), [0_u8; 0]);
        assert!(device.buffer::<u64>(usize::MAX / 4).is_err());
    });
}

#[test]
#[ignore = "needs ROCr"]
fn buffers_copy_between_two_gpus() {
    on_simulated("gfx90a,gfx1030", |_| {
        let runtime = hsa_loader::Runtime::open().unwrap();
        let buffers = |device: &Device| [device.buffer::<u16>(3).unwrap(), device.host_buffer(3).unwrap()];
        for mut source in buffers(&runtime.devices()[0]) {
            source.write(0, &[1, 2, 3]).unwrap();
            for mut destination in buffers(&runtime.devices()[1]) {
                destination.copy_from(0, &source).unwrap();
                assert_eq!(destination.to_vec().unwrap(), [1, 2, 3]);
            }
        }
    });
}

#[test]
#[ignore = "needs ROCr"]
fn the_exact_packet_and_arguments_arrive() {
    on_simulated("gfx90a", |_| {
        let (device, object) = (device(), Object::sample());
        let module = device.load_bytes(&object.0).unwrap();
        let (kernel, counter, data) = (
            module.kernel("saxpy").unwrap(),
            module.global("counter").unwrap(),
            device.buffer::<f32>(9).unwrap(),
        );
        let launch = Launch::blocks([5, 3], [32, 2]).dynamic_lds(100);
        let done = dispatch(
            &device.queue().unwrap(),
            &kernel,
            launch,
            &[&2.5_f32, &data.at(2).unwrap(), &counter, &77_u32],
        )
        .unwrap();
        done.wait(PATIENCE).unwrap();

        let [found] = &arrived()[..] else { panic!("{:?}", arrived()) };
        let kernarg_address = &found.packet[40..48];
        // A dispatch with a barrier and system fences, in two dimensions.
        let sizes: [(usize, &[u8]); 4] = [
            (0, &[0x02, 0x15, 2]),
            (4, &[32, 0, 2, 0, 1]),
            (12, &[160, 0, 0, 0, 6, 0, 0, 0, 1]),
            (28, &[100]),
        ];
        let handles = [kernel.kernel_object(), done.raw_signal().0.handle].map(u64::to_le_bytes);
        assert_eq!(
            found.packet,
            laid_out(
                64,
                &[&sizes[..], &[(32, &handles[0]), (40, kernarg_address), (56, &handles[1])]].concat()
            )
        );
        assert_eq!(kernarg_address[0] % 16, 0);
        let addresses = [data.address() + 8, counter.address()].map(u64::to_le_bytes).concat();
        let hidden = [5, 0, 0, 0, 3, 0, 0, 0, 1, 0, 0, 0, 32, 0, 2, 0, 1];
        assert_eq!(
            found.kernarg,
            laid_out(
                288,
                &[(0, &2.5_f32.to_le_bytes()), (8, &addresses), (24, &[77]), (32, &hidden), (96, &[2])]
            )
        );
        assert_eq!(
            (&found.descriptor[..], &found.code[..]),
            (&object.0[object.bytes_of("saxpy.kd")..][..64], &object.0[object.bytes_of("saxpy")..][..16])
        );
    });
}

/// hipBLASLt's softmax has such a descriptor, and HIP gives it the metadata's size.
#[test]
#[ignore = "needs ROCr"]
fn a_kernel_whose_descriptor_and_metadata_disagree_gets_the_larger_lds() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let object = Object::sample().set("0/.group_segment_fixed_size", 2048);
        let kernel = device.load_bytes(&object.0).unwrap().kernel("saxpy").unwrap();
        idle(&device.queue().unwrap(), &kernel, 0).unwrap().wait(PATIENCE).unwrap();
        let [found] = &arrived()[..] else { panic!("{:?}", arrived()) };
        assert_eq!([&found.descriptor[..4], &found.packet[28..32]], [0, 2048].map(u32::to_le_bytes));
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_wrong_launch_never_reaches_the_gpu_and_leaves_the_queue_usable() {
    on_simulated("gfx90a,gfx90a", |_| {
        let devices = Runtime::open().unwrap().devices().to_vec();
        let (queue, kernel) = (devices[0].queue().unwrap(), saxpy(&devices[0]));
        let refused = dispatch(&queue, &kernel, Launch::blocks([1], [1025]), &[&1_f32]);
        assert_eq!(
            rules(&findings_of(refused)),
            [Rule::ARGUMENT_COUNT_MISMATCH, Rule::WORKGROUP_EXCEEDS_DEVICE, Rule::WORKGROUP_EXCEEDS_KERNEL]
        );
        let foreign = devices[1].buffer::<f32>(1).unwrap();
        let refused = [
            idle(&queue, &saxpy(&devices[1]), 1),
            dispatch(&queue, &kernel, Launch::blocks([1], [1]), &[&2, &foreign, &foreign, &0]),
        ];
        let names = ["GPU 1 (gfx90a at 0000:04:00.0)", "GPU 0 (gfx90a at 0000:03:00.0)"];
        refused.into_iter().for_each(|result| assert_mentions(&result.unwrap_err().to_string(), &names));
        assert_eq!((devices[1].index(), &*devices[1].to_string()), (1, names[0]));
        // The dry run would refuse memory that this GPU cannot reach.
        let shared = devices[1].host_buffer::<f32>(1).unwrap();
        dispatch(&queue, &kernel, Launch::blocks([1], [1]), &[&3, &shared, &shared, &1]).unwrap();
        queue.wait(PATIENCE).unwrap();
        assert!(is_mapped(0, shared.address()) && !is_mapped(0, foreign.address()));
        assert_eq!(tags(), [3]);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_full_queue_makes_the_producer_wait_and_no_arguments_are_overwritten() {
    on_simulated("gfx90a", |_| {
        let (device, started) = (device(), AtomicU32::new(0));
        let (queue, kernel) = (device.queue_with_capacity(64).unwrap(), saxpy(&device));
        hold_dispatches(true);
        thread::scope(|scope| {
            scope.spawn(|| {
                let all: Vec<_> = (0..200)
                    .map(|tag| (idle(&queue, &kernel, tag), started.fetch_add(1, Ordering::SeqCst)).0)
                    .collect();
                // The first one's slot has long been used again.
                all.into_iter().rev().for_each(|done| done.unwrap().wait(PATIENCE).unwrap());
            });
            while started.load(Ordering::SeqCst) < 64 {
                thread::yield_now();
            }
            thread::sleep(Duration::from_millis(100));
            let while_held = (queue.capacity(), started.load(Ordering::SeqCst), completed_dispatches());
            hold_dispatches(false);
            assert_eq!(while_held, (64, 64, 0));
        });
        assert_eq!(tags(), Vec::from_iter(0..200));
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn arguments_of_any_size_and_staged_copies_wait_side_by_side() {
    const SIZES: [usize; 7] = [4, 432, 436, 512, 4016, 4020, 9000];
    on_simulated("gfx90a", |_| {
        let text =
            SIZES.map(|n| format!("typedef struct {{ char c[{n}]; }} S{n}; kernel void k{n}(S{n} s) {{}}"));
        let device = device();
        let module =
            device.load_bytes(&opencl(22, &text.concat(), "gfx90a", "-mcode-object-version=5")).unwrap();
        let (queue, copied) = (device.queue().unwrap(), device.buffer::<u8>(60 * 300).unwrap());
        let (mut random, mut given) = (fastrand::Rng::with_seed(1), Vec::new());
        // Later rounds use the memory of the earlier ones' steps again.
        for round in 0..3 {
            hold_dispatches(true);
            for tag in 20 * round..20 * (round + 1) {
                let bytes = vec![tag + 1; random.choice(SIZES).unwrap()];
                let kernel = module.kernel(&format!("k{}", bytes.len())).unwrap();
                dispatch(&queue, &kernel, Launch::blocks([1], [1]), &[&ArgumentValue::from_bytes(&bytes)])
                    .unwrap();
                let at = usize::from(tag) * 300;
                queue.write(copied.slice(at..at + 300).unwrap(), &[!tag; 300]).unwrap();
                given.push(bytes);
            }
            hold_dispatches(false);
            queue.wait(PATIENCE).unwrap();
        }
        let found = arrived();
        assert_eq!(found.len(), given.len());
        assert_eq!(
            found.iter().zip(&given).position(|(found, given)| !found.kernarg.starts_with(given)),
            None
        );
        assert_eq!(copied.to_vec().unwrap(), Vec::from_iter((0..60_u8).flat_map(|tag| [!tag; 300])));
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_queue_that_stays_full_gives_a_timeout_and_works_again_once_it_moves() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let (queue, kernel) = (device.queue_with_capacity(64).unwrap(), saxpy(&device));
        hold_dispatches(true);
        (0..64).for_each(|tag| drop(idle(&queue, &kernel, tag).unwrap()));
        hurry_this_thread(20);
        for _ in 0..2 {
            let outcome = idle(&queue, &kernel, 99);
            assert!(
                matches!(outcome, Err(Error::Timeout { waited, .. }) if waited.as_secs() >= 60),
                "{outcome:?}"
            );
        }
        hurry_this_thread(0);
        hold_dispatches(false);
        while completed_dispatches() == 0 {
            thread::yield_now();
        }
        idle(&queue, &kernel, 64).unwrap().wait(PATIENCE).unwrap();
        assert_eq!(tags(), Vec::from_iter(0..65));
    });
}

#[test]
#[ignore = "needs ROCr"]
fn nothing_that_a_pending_kernel_uses_is_freed_and_all_is_freed_after_it() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let (queue, kernel, data) =
            (device.queue().unwrap(), saxpy(&device), device.buffer::<u8>(64 << 20).unwrap());
        let descriptor = kernel.info().descriptor().unwrap().to_bytes();
        hold_dispatches(true);
        let done = dispatch(&queue, &kernel, Launch::blocks([1], [1]), &[&7, &data, &data, &0]).unwrap();
        let while_pending = live_device_bytes();
        drop((device, queue, kernel, data));
        assert!(
            matches!(done.wait(Duration::from_millis(30)), Err(Error::Timeout { .. }))
                && !done.is_finished().unwrap()
        );
        assert_eq!(live_device_bytes(), while_pending);
        hold_dispatches(false);
        done.wait(Duration::MAX).unwrap();
        assert_eq!(arrived()[0].descriptor, descriptor);
        drop(done);
        assert_eq!(live_device_bytes(), 0);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn dropping_a_queue_waits_for_its_kernels_unless_they_have_timed_out() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let kernel = saxpy(&device);
        hold_dispatches(true);
        assert!(idle(&device.queue().unwrap(), &kernel, 1).unwrap().wait(Duration::ZERO).is_err());
        let pending = idle(&device.queue().unwrap(), &kernel, 2).unwrap();
        release_soon();
        drop(pending);
        assert_eq!(tags(), [2]);
    });
}

/// Runs `work` on another thread, and fails if it does not return.
pub(super) fn returns(work: impl FnOnce() + Send + 'static) {
    let (done, is_done) = mpsc::channel();
    thread::spawn(move || (work(), done.send(())));
    is_done.recv_timeout(PATIENCE).unwrap();
}

#[test]
#[ignore = "needs ROCr"]
fn a_kernel_that_timed_out_is_stopped_whatever_the_queue_was_used_for_since() {
    let retry = |queue: &Queue, kernel: &LoadedKernel, _: Completion| drop(idle(queue, kernel, 3).unwrap());
    let wait_for_earlier = |_: &Queue, _: &LoadedKernel, earlier: Completion| earlier.wait(PATIENCE).unwrap();
    on_simulated("gfx90a", |_| {
        for since in [retry, wait_for_earlier] {
            let device = device();
            let (queue, kernel) = (device.queue().unwrap(), saxpy(&device));
            hold_dispatches(false);
            let earlier = idle(&queue, &kernel, 1).unwrap();
            earlier.wait(PATIENCE).unwrap();
            hold_dispatches(true);
            assert!(idle(&queue, &kernel, 2).unwrap().wait(Duration::ZERO).is_err());
            since(&queue, &kernel, earlier);
            returns(|| drop(queue));
        }
        assert_eq!(tags(), [1, 1]);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_kernel_that_timed_out_and_then_finished_does_not_get_later_ones_stopped() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let (queue, kernel) = (device.queue().unwrap(), saxpy(&device));
        hold_dispatches(true);
        let (slow, later) = (idle(&queue, &kernel, 1).unwrap(), idle(&queue, &kernel, 2).unwrap());
        assert!(slow.wait(Duration::ZERO).is_err());
        let_one_dispatch_pass();
        while !slow.is_finished().unwrap() {
            thread::yield_now();
        }
        release_soon();
        drop((queue, slow, later));
        assert_eq!(tags(), [1, 2]);
    });
}

/// ROCr has one thread for all handlers, and `hsa_queue_destroy` waits for it without end.
#[test]
#[ignore = "needs ROCr"]
fn dropping_a_failed_queue_returns_while_a_handler_of_the_program_blocks_rocr() {
    extern "C" fn block(_: *mut c_void) {
        loop {
            thread::park();
        }
    }
    on_simulated("gfx90a", |_| {
        let device = device();
        let (queue, kernel) = (device.queue().unwrap(), saxpy(&device));
        fail_next_dispatch(4);
        idle(&queue, &kernel, 0).unwrap().wait(PATIENCE).unwrap_err();
        // SAFETY: this is the ROCr that is running, and the function takes no data.
        let status = unsafe {
            Api::open("libhsa-runtime64.so.1").unwrap().hsa_amd_async_function(Some(block), ptr::null_mut())
        };
        assert_eq!(status, HSA_STATUS_SUCCESS);
        returns(|| (hurry_this_thread(20), drop((queue, kernel, device))).1);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_queue_error_says_what_the_status_really_means() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let kernel = saxpy(&device);
        for (code, meaning) in [
            (2, "dimensions"),
            (4, "LDS"),
            (64, "workgroup is too large"),
            (128, "registers"),
            (1 << 31, "trapped"),
        ] {
            let queue = device.queue().unwrap();
            let earlier = idle(&queue, &kernel, 0).unwrap();
            earlier.wait(PATIENCE).unwrap();
            fail_next_dispatch(code);
            let error = idle(&queue, &kernel, 0).unwrap().wait(PATIENCE).unwrap_err();
            assert_mentions(&error.to_string(), &["`saxpy`", meaning, "HSA_STATUS_ERROR"]);
            assert!(
                matches!(idle(&queue, &kernel, 0), Err(Error::Runtime { .. }))
                    && earlier.wait(PATIENCE).is_ok()
            );
        }
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_hundred_thousand_dispatches_from_four_threads_complete_in_constant_memory() {
    if setup_of_this_child().is_none() {
        return RUNTIMES
            .into_iter()
            .for_each(|rocr| expect_pass(rocr.simulate(&mut this_test_again("untraced"), "gfx90a")));
    }
    let device = device();
    let (queue, kernel) = (device.queue().unwrap(), saxpy(&device));
    let footprint_after = |each: u32| {
        let work = || {
            // The record of launches that were dry-run has a bound of its own.
            (1..each).for_each(|tag| drop(idle(&queue, &kernel, tag % 1000).unwrap()));
            idle(&queue, &kernel, 0).unwrap().wait(PATIENCE).unwrap();
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
        let resident_pages: u64 =
            std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        (live_allocations(), resident_pages * 4)
    };
    // Fills the queue once, so that it has made all the slots that it ever will.
    hold_dispatches(true);
    (0..queue.capacity()).for_each(|tag| drop(idle(&queue, &kernel, tag)));
    hold_dispatches(false);
    let (before, after) = (footprint_after(1000), footprint_after(25_000));
    println!("allocations and resident KiB: {before:?} before, {after:?} after");
    assert_eq!((completed_dispatches(), after.0), (256 + 4000 + 100_000, before.0));
    assert!(after.1 < before.1 + 400, "{before:?} {after:?}");
}
