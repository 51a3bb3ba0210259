//! The loads. Each hands ROCr the layer's verified copy, and keeps that for as long as the executable lives.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex};
use std::{env, mem};

use hsa_loader::sys::*;

use super::readers::Checked;
use super::table::entries::*;
use super::table::{CoreApiTable, Table};
use super::{Session, hook};
use crate::panics::lock;
use crate::policy::{ProgramObject, Tracker};

type Reader = hsa_code_object_reader_t;
type Loaded = *mut hsa_loaded_code_object_t;

/// What the layer keeps for one executable.
#[derive(Default)]
struct Executable {
    /// Even after a failed load, ROCr may point into these.
    copies: Vec<Arc<ProgramObject>>,
    readers: Vec<Reader>,
    /// The objects whose kernels get their addresses when it is frozen.
    loaded: Vec<(Arc<ProgramObject>, hsa_agent_t)>,
    kernel_objects: Vec<u64>,
}

pub(super) struct Executables {
    load_agent: hsa_executable_load_agent_code_object_fn,
    load_program: hsa_executable_load_program_code_object_fn,
    load_object: hsa_executable_load_code_object_fn,
    freeze: hsa_executable_freeze_fn,
    destroy: hsa_executable_destroy_fn,
    all: Mutex<HashMap<u64, Executable>>,
}

impl Executables {
    pub(super) fn install(core: &Table<CoreApiTable>) -> Self {
        Self {
            load_agent: core
                .replace(HSA_EXECUTABLE_LOAD_AGENT_CODE_OBJECT, hsa_executable_load_agent_code_object),
            load_program: core
                .replace(HSA_EXECUTABLE_LOAD_PROGRAM_CODE_OBJECT, hsa_executable_load_program_code_object),
            load_object: core.replace(HSA_EXECUTABLE_LOAD_CODE_OBJECT, hsa_executable_load_code_object),
            freeze: core.replace(HSA_EXECUTABLE_FREEZE, hsa_executable_freeze),
            destroy: core.replace(HSA_EXECUTABLE_DESTROY, hsa_executable_destroy),
            all: Mutex::default(),
        }
    }

    fn with<T>(&self, executable: hsa_executable_t, work: impl FnOnce(&mut Executable) -> T) -> T {
        work(lock(&self.all).entry(executable.handle).or_default())
    }
}

/// One call that loads a code object.
struct Load<'a> {
    session: &'a Session,
    executable: hsa_executable_t,
    /// Its handle is 0 for a program's code object, which holds only variables.
    agent: hsa_agent_t,
    options: *const c_char,
}

impl Load<'_> {
    /// # Safety
    /// As for the call, which `next` makes with the reader that it is given.
    unsafe fn of_reader(&self, reader: Reader, next: impl FnOnce(Reader) -> hsa_status_t) -> hsa_status_t {
        let Session { tracker, readers, executables, .. } = self.session;
        // SAFETY: the caller vouches for the reader, and the copy lives for as long as the layer's own reader.
        unsafe {
            let Some(object) = readers.check_reader(tracker.policy, reader) else {
                let what =
                    "a code object: its reader was made out of the layer's sight, or its file cannot be read";
                return tracker.unchecked_load(what, next(reader));
            };
            self.of_object(object, |bytes| {
                let mut own = Reader::default();
                let status = (readers.from_memory)(bytes.as_ptr().cast(), bytes.len(), &raw mut own);
                if status != HSA_STATUS_SUCCESS {
                    return status;
                }
                executables.with(self.executable, |kept| kept.readers.push(own));
                next(own)
            })
        }
    }

    /// # Safety
    /// The options must be null or a string.
    unsafe fn of_object(
        &self,
        object: Checked,
        hand_over: impl FnOnce(&[u8]) -> hsa_status_t,
    ) -> hsa_status_t {
        let Self { session: Session { tracker, executables, .. }, executable, agent, .. } = *self;
        let load = |object: Arc<ProgramObject>| {
            let is_expected_to_load = tracker.check_load(&object, agent)?;
            executables.with(executable, |kept| kept.copies.push(object.clone()));
            let status = hand_over(object.bytes());
            // SAFETY: the caller vouches for the options.
            if unsafe { self.may_substitute() } {
                let what = "what ROCr loads: its option -substitute can replace an object after verification";
                return Ok(tracker.unchecked_load(what, status));
            }
            if status == HSA_STATUS_SUCCESS {
                executables.with(executable, |kept| kept.loaded.push((object, agent)));
            } else if is_expected_to_load {
                tracker.explain_refusal(&object, status);
            }
            Ok(status)
        };
        object.and_then(load).unwrap_or_else(|status| status)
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
}

unsafe extern "C" fn hsa_executable_load_agent_code_object(
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    reader: Reader,
    options: *const c_char,
    loaded: Loaded,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's.
    hook(|session| unsafe {
        let next = |reader| (session.executables.load_agent)(executable, agent, reader, options, loaded);
        Load { session, executable, agent, options }.of_reader(reader, next)
    })
}

unsafe extern "C" fn hsa_executable_load_program_code_object(
    executable: hsa_executable_t,
    reader: Reader,
    options: *const c_char,
    loaded: Loaded,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's.
    hook(|session| unsafe {
        let next = |reader| (session.executables.load_program)(executable, reader, options, loaded);
        Load { session, executable, agent: hsa_agent_t::default(), options }.of_reader(reader, next)
    })
}

unsafe extern "C" fn hsa_executable_load_code_object(
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    object: hsa_code_object_t,
    options: *const c_char,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and ROCr takes an ELF file's address as such a handle.
    hook(|session| unsafe {
        let next = |handle| {
            (session.executables.load_object)(executable, agent, hsa_code_object_t { handle }, options)
        };
        let load = Load { session, executable, agent, options };
        let copy = session.readers.check_handle(&session.layer.policy, object);
        load.of_object(copy, |bytes| next(bytes.as_ptr().expose_provenance() as u64))
    })
}

unsafe extern "C" fn hsa_executable_freeze(
    executable: hsa_executable_t,
    options: *const c_char,
) -> hsa_status_t {
    hook(|Session { tracker, executables, .. }| {
        // SAFETY: the arguments are the program's.
        let status = unsafe { (executables.freeze)(executable, options) };
        if status == HSA_STATUS_SUCCESS {
            for (object, agent) in executables.with(executable, |kept| mem::take(&mut kept.loaded)) {
                let add = || tracker.add_kernels(executable, agent, &object);
                let added = tracker.policy.checking("an object's kernels", add).unwrap_or_default();
                tracker.loaded(&added);
                executables.with(executable, |kept| kept.kernel_objects.extend(added));
            }
        }
        status
    })
}

unsafe extern "C" fn hsa_executable_destroy(executable: hsa_executable_t) -> hsa_status_t {
    hook(|Session { tracker, readers, executables, .. }| {
        // Once ROCr has freed them, another thread may get the same handle and the same addresses.
        let kept = lock(&executables.all).remove(&executable.handle).unwrap_or_default();
        let kernels = tracker.kernels.remove(&kept.kernel_objects);
        let unloading = |map: &mut _| Tracker::unloading(map, &kept.kernel_objects);
        // SAFETY: the argument is the program's.
        let status = tracker.take_back(unloading, || unsafe { (executables.destroy)(executable) });
        if status != HSA_STATUS_SUCCESS {
            tracker.kernels.restore(kernels);
            lock(&executables.all).insert(executable.handle, kept);
            return status;
        }
        for reader in &kept.readers {
            // SAFETY: the reader is the layer's, and has outlived its executable.
            unsafe { (readers.destroy_reader)(*reader) };
        }
        status
    })
}
