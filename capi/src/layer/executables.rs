//! The loads. Each hands ROCr the layer's verified copy, and keeps that for as long as the executable lives.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex};
use std::{env, mem};

use hsa_loader::sys::*;

use super::code::Code;
use super::hook::{Installed, checking};
use super::journal::JOURNAL;
use super::kernels::Kernels;
use super::readers::Readers;
use super::table::Table;
use crate::panics::lock;
use crate::refusal;

type Reader = hsa_code_object_reader_t;
type Loaded = *mut hsa_loaded_code_object_t;
type LoadAgent =
    unsafe extern "C" fn(hsa_executable_t, hsa_agent_t, Reader, *const c_char, Loaded) -> hsa_status_t;
type LoadProgram = unsafe extern "C" fn(hsa_executable_t, Reader, *const c_char, Loaded) -> hsa_status_t;
type LoadObject =
    unsafe extern "C" fn(hsa_executable_t, hsa_agent_t, hsa_code_object_t, *const c_char) -> hsa_status_t;
type Freeze = unsafe extern "C" fn(hsa_executable_t, *const c_char) -> hsa_status_t;
type Destroy = unsafe extern "C" fn(hsa_executable_t) -> hsa_status_t;

/// What the layer keeps for one executable.
#[derive(Default)]
struct Executable {
    /// Even after a failed load, ROCr may point into these.
    copies: Vec<Arc<Code>>,
    readers: Vec<Reader>,
    /// The objects whose kernels get their addresses when it is frozen.
    loaded: Vec<(Arc<Code>, hsa_agent_t)>,
    kernel_objects: Vec<u64>,
}

pub static EXECUTABLES: Installed<Executables> = Installed::none();

/// The functions are those that the hooks have replaced.
pub struct Executables {
    readers: &'static Readers,
    kernels: &'static Kernels,
    load_agent: LoadAgent,
    load_program: LoadProgram,
    load_object: LoadObject,
    freeze: Freeze,
    destroy: Destroy,
    all: Mutex<HashMap<u64, Executable>>,
}

impl Executables {
    pub fn install(core: &Table, readers: &'static Readers, kernels: &'static Kernels) -> Self {
        // SAFETY: these are the entries' offsets and types in `CoreApiTable`.
        unsafe {
            Self {
                readers,
                kernels,
                destroy: core.replace(688, hsa_executable_destroy as Destroy),
                load_object: core.replace(696, hsa_executable_load_code_object as LoadObject),
                freeze: core.replace(704, hsa_executable_freeze as Freeze),
                load_program: core.replace(968, hsa_executable_load_program_code_object as LoadProgram),
                load_agent: core.replace(976, hsa_executable_load_agent_code_object as LoadAgent),
                all: Mutex::default(),
            }
        }
    }

    pub fn forget(&self) {
        lock(&self.all).clear();
        self.kernels.forget();
    }

    fn with<T>(&self, executable: hsa_executable_t, work: impl FnOnce(&mut Executable) -> T) -> T {
        work(lock(&self.all).entry(executable.handle).or_default())
    }
}

/// One call that loads a code object.
struct Load {
    hooks: &'static Executables,
    executable: hsa_executable_t,
    /// Its handle is 0 for a program's code object, which holds only variables.
    agent: hsa_agent_t,
    options: *const c_char,
}

impl Load {
    /// # Safety
    /// As for the call, which `next` makes with the reader that it is given.
    unsafe fn of_reader(&self, reader: Reader, next: impl FnOnce(Reader) -> hsa_status_t) -> hsa_status_t {
        let Self { hooks, executable, .. } = *self;
        // SAFETY: the caller vouches for the reader, and the copy lives for as long as the layer's own reader.
        unsafe {
            let Some(code) = hooks.readers.code_of_reader(reader) else {
                let what =
                    "a code object: its reader was made out of the layer's sight, or its file cannot be read";
                return self.unchecked(what, next(reader));
            };
            self.of_code(code, |bytes| {
                let mut own = Reader::default();
                let status = (hooks.readers.from_memory)(bytes.as_ptr().cast(), bytes.len(), &raw mut own);
                if status != HSA_STATUS_SUCCESS {
                    return status;
                }
                hooks.with(executable, |kept| kept.readers.push(own));
                next(own)
            })
        }
    }

    /// # Safety
    /// The options must be null or a string.
    unsafe fn of_code(
        &self,
        code: Result<Arc<Code>, hsa_status_t>,
        hand_over: impl FnOnce(&[u8]) -> hsa_status_t,
    ) -> hsa_status_t {
        let Self { hooks, executable, agent, .. } = *self;
        let load = |code: Arc<Code>| {
            let expected_to_load = code.admit(hooks.kernels.rocr.device(agent))?;
            hooks.with(executable, |kept| kept.copies.push(code.clone()));
            let status = hand_over(code.bytes());
            // SAFETY: the caller vouches for the options.
            if unsafe { self.may_substitute() } {
                let what = "what ROCr loads: its option -substitute can replace an object after verification";
                return Ok(self.unchecked(what, status));
            }
            if status == HSA_STATUS_SUCCESS {
                hooks.with(executable, |kept| kept.loaded.push((code.clone(), agent)));
            } else if let Some(object) = expected_to_load {
                let (rule, message) = refusal::explain(&hooks.kernels.rocr.api, status, object);
                JOURNAL.refused_by_runtime(rule, &message, &code.source);
            }
            Ok(status)
        };
        code.and_then(load).unwrap_or_else(|status| status)
    }

    /// # Safety
    /// The options must be null or a string.
    unsafe fn may_substitute(&self) -> bool {
        // SAFETY: the caller vouches for the string.
        let given =
            (!self.options.is_null()).then(|| unsafe { CStr::from_ptr(self.options) }.to_string_lossy());
        let appended = env::var_os("LOADER_OPTIONS_APPEND").unwrap_or_default();
        given.into_iter().chain([appended.to_string_lossy()]).any(|options| options.contains("substitute"))
    }

    fn unchecked(&self, what: &str, status: hsa_status_t) -> hsa_status_t {
        if status == HSA_STATUS_SUCCESS {
            JOURNAL.gap(what);
            self.hooks.kernels.expect_foreign();
        }
        status
    }
}

unsafe extern "C" fn hsa_executable_load_agent_code_object(
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    reader: Reader,
    options: *const c_char,
    loaded: Loaded,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's.
    EXECUTABLES.hook(|hooks| unsafe {
        let next = |reader| (hooks.load_agent)(executable, agent, reader, options, loaded);
        Load { hooks, executable, agent, options }.of_reader(reader, next)
    })
}

unsafe extern "C" fn hsa_executable_load_program_code_object(
    executable: hsa_executable_t,
    reader: Reader,
    options: *const c_char,
    loaded: Loaded,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's.
    EXECUTABLES.hook(|hooks| unsafe {
        let next = |reader| (hooks.load_program)(executable, reader, options, loaded);
        Load { hooks, executable, agent: hsa_agent_t::default(), options }.of_reader(reader, next)
    })
}

unsafe extern "C" fn hsa_executable_load_code_object(
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    object: hsa_code_object_t,
    options: *const c_char,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and ROCr takes an ELF file's address as such a handle.
    EXECUTABLES.hook(|hooks| unsafe {
        let next = |handle| (hooks.load_object)(executable, agent, hsa_code_object_t { handle }, options);
        let load = Load { hooks, executable, agent, options };
        match hooks.readers.code_of_object(object) {
            Some(code) => load.of_code(code, |bytes| next(bytes.as_ptr().expose_provenance() as u64)),
            None => load
                .unchecked("a code object of no stated size: /proc/self/mem is closed", next(object.handle)),
        }
    })
}

unsafe extern "C" fn hsa_executable_freeze(
    executable: hsa_executable_t,
    options: *const c_char,
) -> hsa_status_t {
    EXECUTABLES.hook(|hooks| {
        // SAFETY: the arguments are the program's.
        let status = unsafe { (hooks.freeze)(executable, options) };
        if status == HSA_STATUS_SUCCESS {
            for (code, agent) in hooks.with(executable, |kept| mem::take(&mut kept.loaded)) {
                let added = checking("an object's kernels", || hooks.kernels.add(executable, agent, &code));
                hooks.with(executable, |kept| kept.kernel_objects.extend(added.unwrap_or_default()));
            }
        }
        status
    })
}

unsafe extern "C" fn hsa_executable_destroy(executable: hsa_executable_t) -> hsa_status_t {
    EXECUTABLES.hook(|hooks| {
        // Once ROCr has freed them, another thread may get the same handle and the same addresses.
        let kept = lock(&hooks.all).remove(&executable.handle).unwrap_or_default();
        let kernels = hooks.kernels.remove(&kept.kernel_objects);
        // SAFETY: the argument is the program's.
        let status = unsafe { (hooks.destroy)(executable) };
        if status != HSA_STATUS_SUCCESS {
            hooks.kernels.restore(kernels);
            lock(&hooks.all).insert(executable.handle, kept);
            return status;
        }
        for reader in &kept.readers {
            // SAFETY: the reader is the layer's, and has outlived its executable.
            unsafe { (hooks.readers.destroy_reader)(*reader) };
        }
        status
    })
}
