//! The dry run in `Queue::dispatch`, and the explanation of what gets through, on the real ROCr.

use std::ffi::c_void;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::ptr;

use hsa_loader::sys::*;
use hsa_loader::{
    AsArgument, Completion, Device, Launch, LoadedKernel, Loader, Pointer, Queue, Result, Rule, Runtime,
    Verifier,
};

use super::dispatch::{idle, saxpy};
use crate::support::gpu::*;
use crate::support::launch::{PATIENCE, dispatch, findings_of};
use crate::support::programs::built;
use crate::support::{assert_mentions, project_file, rules};

const COUNT: u32 = 1 << 20;

fn over(queue: &Queue, saxpy: &LoadedKernel, [x, y]: [&dyn AsArgument; 2], count: u32) -> Result<Completion> {
    dispatch(
        queue,
        saxpy,
        Launch::blocks([count.div_ceil(256).max(1).into()], [256]),
        &[&2_f32, x, y, &count],
    )
}

#[track_caller]
fn assert_refused(result: Result<Completion>, parts: &[&str]) {
    let findings = findings_of(result);
    assert_eq!(rules(&findings), [Rule::ACCESS_UNMAPPED]);
    assert_mentions(findings[0].message(), parts);
}

#[test]
#[ignore = "needs ROCr"]
fn a_launch_that_is_proved_to_fault_is_refused_even_if_it_was_sound_before() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let (queue, kernel) = (device.queue().unwrap(), saxpy(&device));
        // A buffer from another opening of ROCr is known too.
        let (x, y) = (
            device.buffer::<f32>(COUNT as usize).unwrap(),
            self::device().buffer::<f32>(COUNT as usize).unwrap(),
        );
        let stale = Pointer(y.address());
        (0..2).for_each(|_| over(&queue, &kernel, [&x, &stale], COUNT).unwrap().wait(PATIENCE).unwrap());
        assert_refused(over(&queue, &kernel, [&x, &Pointer(0)], COUNT), &["null"]);
        assert_refused(
            over(&queue, &kernel, [&x, &x], COUNT + 1),
            &["work-item 1,048,576", "just past", "4 MiB"],
        );
        drop(y);
        (0..2).for_each(|_| assert_refused(over(&queue, &kernel, [&x, &stale], COUNT), &["freed"]));
        over(&queue, &kernel, [&x, &x], COUNT).unwrap().wait(PATIENCE).unwrap();
        assert_eq!((arrived().len(), kernel.warnings()), (3, vec![]));
    });
}

#[test]
#[ignore = "needs ROCr"]
fn an_overrun_into_mapped_memory_is_dispatched_and_kept_once_as_a_warning() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let module = device.load_file(project_file("examples/saxpy.hsaco")).unwrap();
        let (queue, x, y) = (
            device.queue().unwrap(),
            device.buffer::<f32>(1024).unwrap(),
            device.buffer::<f32>(1000).unwrap(),
        );
        for count in [1001, 1001, 1002] {
            over(&queue, &module.kernel("saxpy").unwrap(), [&x, &y], count).unwrap().wait(PATIENCE).unwrap();
        }
        let warnings = module.kernel("saxpy").unwrap().warnings();
        assert_eq!(rules(&warnings), [Rule::WRITE_OUTSIDE_BUFFER]);
        assert_mentions(warnings[0].message(), &["work-item 1,000", "4,000 bytes"]);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn the_verifier_that_loads_a_kernel_decides_what_refuses_its_launches() {
    on_simulated("gfx90a", |_| {
        let queue = device().queue().unwrap();
        for (verifier, warnings) in [
            (Verifier::new().allow(Rule::ACCESS_UNMAPPED), false),
            (Verifier::new().warn(Rule::ACCESS_UNMAPPED), true),
            (Verifier::new().machine_code(false), false),
        ] {
            let loaded =
                Loader::new().verifier(verifier).load_file(project_file("examples/saxpy.hsaco")).unwrap();
            let kernel = loaded.module().unwrap().kernel("saxpy").unwrap();
            over(&queue, &kernel, [&Pointer(0), &Pointer(0)], 1).unwrap().wait(PATIENCE).unwrap();
            assert_eq!(!kernel.warnings().is_empty(), warnings);
        }
    });
}

/// Memory that the program has from ROCr directly: from the GPU's first region, and its own, locked.
fn foreign_memory(api: &Api, device: &Device, bytes: usize) -> [*mut c_void; 2] {
    unsafe extern "C" fn first(region: hsa_region_t, found: *mut c_void) -> hsa_status_t {
        // SAFETY: the pointer is the one below.
        unsafe { found.cast::<hsa_region_t>().write(region) };
        HSA_STATUS_INFO_BREAK
    }
    let (mut region, mut memory) = (hsa_region_t::default(), [ptr::null_mut(); 2]);
    let own = vec![0_u8; bytes].leak().as_mut_ptr().cast();
    // SAFETY: each call gets what its manual asks for.
    let statuses = unsafe {
        api.hsa_agent_iterate_regions(device.raw_agent(), Some(first), (&raw mut region).cast());
        [
            api.hsa_memory_allocate(region, bytes, &mut memory[0]),
            api.hsa_amd_memory_lock(own, bytes, ptr::null_mut(), 0, &mut memory[1]),
        ]
    };
    assert_eq!(statuses, [HSA_STATUS_SUCCESS; 2]);
    memory
}

#[test]
#[ignore = "needs ROCr"]
fn memory_that_the_library_did_not_allocate_gives_no_finding_even_where_one_of_its_buffers_was() {
    on_simulated("gfx90a", |_| {
        let runtime = Runtime::open().unwrap();
        let device = runtime.default_device().unwrap();
        let (queue, kernel) = (device.queue().unwrap(), saxpy(&device));
        for count in [1000, COUNT] {
            drop(device.buffer::<f32>(count as usize).unwrap());
            let memory = foreign_memory(runtime.raw_api(), &device, 4 * count as usize);
            // With XNACK or SVM, the host's own memory may work.
            let host = vec![0_f32; count as usize];
            for address in memory.map(|it| it.addr()).into_iter().chain([host.as_ptr().addr()]) {
                let pointer = Pointer(address as u64);
                over(&queue, &kernel, [&pointer, &pointer], count).unwrap().wait(PATIENCE).unwrap();
            }
        }
        assert_eq!(kernel.warnings(), []);
    });
}

/// It waits with standard error locked, and with two openings of ROCr, which both have a handler.
fn make_mistake(mistake: &str) {
    let (device, _other) = (device(), device().queue().unwrap());
    let (queue, kernel) = (device.queue().unwrap(), saxpy(&device));
    let (x, y) =
        (device.buffer::<f32>(COUNT as usize).unwrap(), device.buffer::<f32>(2 * COUNT as usize).unwrap());
    idle(&queue, &kernel, 0).unwrap().wait(PATIENCE).unwrap();
    hold_dispatches(true);
    let done = match mistake {
        "freed" => over(&queue, &kernel, [&x, &Pointer(y.address())], COUNT),
        "null" => over(&queue, &kernel, [&x, &Pointer(0)], 0),
        "aperture" => over(&queue, &kernel, [&x, &Pointer(0xdead << 48)], 0),
        _ => over(&queue, &kernel, [&x, &y], COUNT),
    };
    match mistake {
        "freed" => fault_next_dispatch(0, { y }.address()),
        "overrun" => fault_next_dispatch(0, y.address() + 8 * u64::from(COUNT)),
        "null" => fault_next_dispatch(0, 0),
        "wild" => fault_next_dispatch(0, 0x1234_5678_9abc),
        _ => fail_next_dispatch(1 << 29),
    }
    let _locked = std::io::stderr().lock();
    hold_dispatches(false);
    eprintln!("{}", done.unwrap().wait(PATIENCE).unwrap_err());
}

/// What a child that makes the mistake prints, and whether it aborts: alone, and under the layer.
fn outcomes(rocr: Rocr, mistake: &str) -> [(String, bool); 2] {
    [false, true].map(|has_layer| {
        let mut child: Command = this_test_again(mistake);
        child.envs(has_layer.then(|| ("HSA_TOOLS_LIB", built().join("libhsa_loader.so"))));
        let output = rocr.simulate(&mut child, "gfx90a").output().unwrap();
        (String::from_utf8_lossy(&output.stderr).into(), output.status.signal() == Some(libc::SIGABRT))
    })
}

#[test]
#[ignore = "needs ROCr"]
fn a_memory_fault_is_explained_once_and_then_rocr_aborts() {
    if let Some(mistake) = setup_of_this_child() {
        return make_mistake(&mistake);
    }
    for rocr in RUNTIMES {
        for (mistake, expected) in [
            (
                "freed",
                [
                    "in a buffer of 8 MiB that was freed",
                    "argument 2 points to its start, and was sent before",
                ],
            ),
            ("overrun", ["just past a buffer of 8 MiB", "(`saxpy`), argument 2 points to its start"]),
            ("null", ["through a null pointer", "(`saxpy`), argument 2 is null"]),
            ("wild", ["page at 0x123456789000", "near no known buffer"]),
        ] {
            let [alone, layered] = outcomes(rocr, mistake);
            assert_mentions(&alone.0, &["workgroups of 1×1×1, finished", "only this library's"]);
            for (text, has_aborted) in [alone, layered] {
                let (ours, _) = text.split_once("Memory access fault by GPU node-").expect(&text);
                assert_mentions(ours, &expected);
                assert!(has_aborted && text.matches("error[").count() == 1, "{text}");
            }
        }
    }
}

#[test]
#[ignore = "needs ROCr"]
fn a_queue_error_is_explained_once_and_is_the_callers_error() {
    if let Some(mistake) = setup_of_this_child() {
        return make_mistake(&mistake);
    }
    for (text, has_aborted) in RUNTIMES.into_iter().flat_map(|rocr| outcomes(rocr, "aperture")) {
        assert_mentions(
            &text,
            &["the queue stopped at `saxpy`: the kernel used an address beyond any memory"],
        );
        assert!(!has_aborted && text.matches("argument 2 is 0xdead000000000000").count() == 1, "{text}");
    }
}
