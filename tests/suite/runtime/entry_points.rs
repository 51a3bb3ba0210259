//! `hsa_loader::sys` on releases that have a function, and on those that lack it. `nm -D` tells which.

use std::panic::catch_unwind;
use std::process::Command;
use std::ptr;

use hsa_loader::Runtime;
use hsa_loader::sys::*;

use crate::support::gpu::{Rocr, on_simulated};
use crate::support::project_file;
use crate::support::tools::run;

#[test]
#[ignore = "needs ROCr and binutils"]
fn a_function_is_there_exactly_if_the_release_exports_it() {
    on_simulated("gfx90a", |rocr| {
        let library = rocr.folder().join("libhsa-runtime64.so.1");
        let exported = run(Command::new("nm").args(["-Dj", "--defined-only"]).arg(&library));
        // SAFETY: this is ROCr.
        let api = unsafe { Api::open(&library) }.unwrap();
        for (name, is_there, first) in [
            ("hsa_amd_pointer_info", api.hsa_amd_pointer_info.is_some(), Rocr::V5_2_3),
            ("hsa_amd_vmem_map", api.hsa_amd_vmem_map.is_some(), Rocr::V6_3_3),
            ("hsa_amd_signal_wait_all", api.hsa_amd_signal_wait_all.is_some(), Rocr::V7_2_4),
        ] {
            let is_exported = exported.lines().any(|line| line.split('@').next() == Some(name));
            assert_eq!((is_there, is_exported), (rocr >= first, rocr >= first), "{name} in {rocr:?}");
        }
    });
}

#[test]
#[ignore = "needs ROCr"]
fn rocr_finds_a_modules_kernel_in_its_raw_executable() {
    on_simulated("gfx90a", |_| {
        let runtime = Runtime::open().unwrap();
        let (api, device) = (runtime.raw_api(), runtime.default_device().unwrap());
        let module = device.load_file(project_file("examples/saxpy.hsaco")).unwrap();
        let (executable, agent) = (module.raw_executables().next().unwrap(), device.raw_agent());
        let (mut symbol, mut address) = (hsa_executable_symbol_t::default(), 0_u64);
        let attribute = HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT;
        // SAFETY: the handles are live, and the attribute has 64 bits.
        unsafe {
            let found =
                api.hsa_executable_get_symbol_by_name(executable, c"saxpy.kd".as_ptr(), &agent, &mut symbol);
            assert_eq!(found, HSA_STATUS_SUCCESS);
            api.hsa_executable_symbol_get_info(symbol, attribute, (&raw mut address).cast());
        }
        assert_eq!(address, module.kernel("saxpy").unwrap().kernel_object());
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_call_works_where_the_release_has_the_function_and_fails_where_it_does_not() {
    on_simulated("gfx90a", |rocr| {
        let runtime = Runtime::open().unwrap();
        let (api, device) = (runtime.raw_api(), runtime.default_device().unwrap());
        let (queue, mut owner) = (device.queue().unwrap(), hsa_agent_t::default());
        // SAFETY: the queue is live, and the attribute is an agent.
        let status = unsafe {
            api.hsa_amd_queue_get_info(queue.raw_queue(), HSA_AMD_QUEUE_INFO_AGENT, (&raw mut owner).cast())
        };
        match rocr {
            Rocr::V5_2_3 => assert_eq!(status, HSA_STATUS_ERROR_NOT_SUPPORTED),
            _ => assert_eq!((status, owner), (HSA_STATUS_SUCCESS, device.raw_agent())),
        }

        // SAFETY: there is one live signal, with its condition and its value, and the condition holds.
        let wait_for_all = || unsafe {
            let (mut signal, mut condition, mut value) =
                (hsa_signal_t::default(), HSA_SIGNAL_CONDITION_EQ, 7);
            assert_eq!(api.hsa_signal_create(value, 0, ptr::null(), &mut signal), HSA_STATUS_SUCCESS);
            let (state, mut seen) = (HSA_WAIT_STATE_ACTIVE, 0);
            api.hsa_amd_signal_wait_all(
                1,
                &mut signal,
                &mut condition,
                &mut value,
                u64::MAX,
                state,
                &mut seen,
            );
            api.hsa_signal_destroy(signal);
            seen
        };
        assert_eq!(catch_unwind(wait_for_all).ok(), (rocr >= Rocr::V7_2_4).then_some(7));
    });
}
