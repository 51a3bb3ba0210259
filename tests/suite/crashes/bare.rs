//! Hands ROCr bytes with no check of ours, in a process that dies of whatever harm they do.

use std::ffi::{c_int, c_uint, c_void};
use std::process::Command;
use std::{fs, ptr};

use hsa_loader::sys::*;
use hsa_loader::{Buffer, Device};
use memmap2::MmapMut;
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::support::HANG_GUARD;
use crate::support::gpu::{Rocr, limit_allocations};

const PAGE_BYTES: usize = 4096;
const OBJECT_BYTES: usize = 16 << 20;
const RESIDENT_KIB: u64 = 256 << 10;

unsafe extern "C" {
    safe fn alarm(seconds: c_uint) -> c_uint;
    fn mprotect(start: *mut c_void, bytes: usize, access: c_int) -> c_int;
}

/// As [`Rocr::simulate`], and glibc checks each block that is freed and scribbles over what is new or freed.
pub(super) fn with_heap_checks<'c>(rocr: Rocr, command: &'c mut Command, gpus: &str) -> &'c mut Command {
    let preloaded = rocr.simulate(command, gpus).get_envs().find(|(name, _)| *name == "LD_PRELOAD");
    let driver = preloaded.unwrap().1.unwrap().display().to_string();
    command.env("LD_PRELOAD", format!("libc_malloc_debug.so.0:{driver}"));
    command.env("MALLOC_CHECK_", "3").env("MALLOC_PERTURB_", "165")
}

/// Runs `work`, and ends the process if that hangs or takes far more memory than any object here has.
pub(super) fn watched<T>(work: impl FnOnce() -> T) -> T {
    alarm(HANG_GUARD.as_secs() as c_uint);
    let result = work();
    alarm(0);
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    if peak.parse::<u64>().unwrap() > RESIDENT_KIB {
        eprintln!("runaway memory: {peak} KiB");
        std::process::abort();
    }
    result
}

pub(super) struct Bare {
    api: Api,
    /// Ends in a page that cannot be read.
    arena: MmapMut,
    /// What the object's `scale` is, if it is given one.
    scale: Buffer<u32>,
}

impl Bare {
    pub(super) fn new(devices: &[Device]) -> Self {
        // ROCr makes its own queues when it first copies or fills, and they are past the limits.
        devices.iter().for_each(|device| device.buffer::<u32>(1).unwrap().write(0, &[1]).unwrap());
        let scale = devices[0].buffer(1).unwrap();
        let limit =
            |resource, most| setrlimit(resource, Rlimit { current: Some(most), maximum: None }).unwrap();
        limit(Resource::Data, 2 << 30);
        limit(Resource::Core, 0);
        // ROCr clears a copy of the whole image, whose size is the object's own choice.
        limit_allocations(4 << 20);
        let mut arena = MmapMut::map_anon(OBJECT_BYTES + PAGE_BYTES).unwrap();
        // SAFETY: the page is the arena's last, which nothing uses, and the library is the one that is running.
        unsafe {
            assert_eq!(mprotect(arena.as_mut_ptr().add(OBJECT_BYTES).cast(), PAGE_BYTES, 0), 0);
            Self { api: Api::open("libhsa-runtime64.so.1").unwrap(), arena, scale }
        }
    }

    /// Loads and freezes, asks all about every symbol, and destroys. Says whether ROCr took the object.
    pub(super) fn load(&mut self, device: &Device, bytes: &[u8], defines_scale: bool) -> bool {
        let (api, agent, no_options) = (&self.api, device.raw_agent(), ptr::null());
        let copy = &mut self.arena[OBJECT_BYTES - bytes.len()..OBJECT_BYTES];
        copy.copy_from_slice(bytes);
        let (mut reader, mut executable) = Default::default();
        // SAFETY: none, where the bytes are damaged; that is what this process is for.
        unsafe {
            let rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
            let scale = ptr::without_provenance_mut(self.scale.address() as usize);
            let prepared = [
                api.hsa_code_object_reader_create_from_memory(
                    copy.as_ptr().cast(),
                    copy.len(),
                    &raw mut reader,
                ),
                api.hsa_executable_create_alt(HSA_PROFILE_FULL, rounding, no_options, &raw mut executable),
            ];
            assert_eq!(prepared, [HSA_STATUS_SUCCESS; 2]);
            if defines_scale {
                api.hsa_executable_agent_global_variable_define(executable, agent, c"scale".as_ptr(), scale);
            }
            let is_loaded = api.hsa_executable_load_agent_code_object(
                executable,
                agent,
                reader,
                no_options,
                ptr::null_mut(),
            ) == HSA_STATUS_SUCCESS;
            if is_loaded {
                let data = ptr::from_ref(api).cast_mut().cast();
                let used = [
                    api.hsa_executable_freeze(executable, no_options),
                    api.hsa_executable_iterate_agent_symbols(executable, agent, Some(ask_everything), data),
                ];
                assert_eq!(used, [HSA_STATUS_SUCCESS; 2]);
            }
            api.hsa_executable_destroy(executable);
            api.hsa_code_object_reader_destroy(reader);
            assert!(copy == bytes, "ROCr wrote to the object");
            is_loaded
        }
    }
}

unsafe extern "C" fn ask_everything(
    _: hsa_executable_t,
    _: hsa_agent_t,
    symbol: hsa_executable_symbol_t,
    api: *mut c_void,
) -> hsa_status_t {
    // SAFETY: the pointer is the one above. No answer is longer than a name, for which there is room.
    unsafe {
        let ask = |attribute, answer| {
            (*api.cast::<Api>()).hsa_executable_symbol_get_info(symbol, attribute, answer)
        };
        let mut lengths = [0_u32; 2];
        ask(HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, (&raw mut lengths[0]).cast());
        ask(HSA_EXECUTABLE_SYMBOL_INFO_MODULE_NAME_LENGTH, (&raw mut lengths[1]).cast());
        let mut answer = vec![0_u64; (lengths[0] + lengths[1]) as usize / 8 + 1];
        for attribute in 0..=HSA_EXECUTABLE_SYMBOL_INFO_INDIRECT_FUNCTION_OBJECT.0 {
            ask(hsa_executable_symbol_info_t(attribute), answer.as_mut_ptr().cast());
        }
    }
    HSA_STATUS_SUCCESS
}
