use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex};
use std::{ptr, slice};

use hsa_loader::sys::*;
use hsa_loader::{Device, Error, Runtime, Scan, Target, Verified, Verifier};
use hsa_loader_layer::panics::lock;

use super::call::hsa_loader_status_t::*;
use super::call::*;
use super::kernel::hsa_loader_kernel_t;
use super::report::{Wanted, conclude, failure, hsa_loader_report_t};
use super::verifier::{hsa_loader_verifier_t, scan_under, settings};

/// The dynamic loader finds the copy that the caller already uses by this name, wherever it lies.
const ROCR: &str = "libhsa-runtime64.so.1";

/// One code object that passed verification. It owns a copy of the bytes, which was made before they were checked.
pub struct hsa_loader_object_t {
    verified: Verified,
    target: Option<CString>,
    kernels: Vec<hsa_loader_kernel_t>,
    readers: Mutex<Vec<(Runtime, hsa_code_object_reader_t)>>,
}

impl Drop for hsa_loader_object_t {
    fn drop(&mut self) {
        for (runtime, reader) in lock(&self.readers).drain(..) {
            // SAFETY: the reader is ours, and a runtime that has been shut down refuses the call.
            unsafe { runtime.raw_api().hsa_code_object_reader_destroy(reader) };
        }
    }
}

/// The caller's runtime, and the GPU behind one of its handles. The caller may shut it down after the call.
pub fn attach(agent: u64) -> Result<(Runtime, Device), Failure> {
    // SAFETY: the caller has initialised ROCr for the time of the call, or else it refuses to be described.
    let runtime = unsafe { Runtime::attach(ROCR) }?;
    match runtime.device_of(hsa_agent_t { handle: agent }).cloned() {
        Some(device) => Ok((runtime, device)),
        None => Err(Failure::invalid(format!("`agent`, {agent:#x}, is not one of ROCr's GPUs"))),
    }
}

fn verify(
    verifier: &Verifier,
    bytes: &[u8],
    pick: Option<(Scan, Target)>,
    report: Wanted,
) -> Result<Verified, Failure> {
    let objects = match pick {
        None => verifier.verify(bytes).map(|object| vec![object]),
        Some((scan, target)) => verifier.verify_for(scan, target),
    };
    match objects.map(<[Verified; 1]>::try_from) {
        Ok(Ok([object])) => conclude(slice::from_ref(object.report()), report).map(|()| object),
        Ok(Err(objects)) => Err(Failure::invalid(format!(
            "the buffer has {} code objects for the target, not 1",
            objects.len()
        ))),
        Err(error) => Err(failure(error, report)),
    }
}

/// Copies and verifies one code object, for questions and for loading. The caller destroys it.
///
/// With a null `target`, the buffer is the object itself. With a target such as "gfx90a:xnack-", or the name of an
/// agent's ISA, it may also be a bundle, and the entry that HIP would pick for that device is taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsa_loader_object_create(
    verifier: Option<&hsa_loader_verifier_t>,
    bytes: *const c_void,
    size: usize,
    target: *const c_char,
    object: Option<&mut MaybeUninit<Option<Box<hsa_loader_object_t>>>>,
    report: Option<&mut MaybeUninit<Option<Box<hsa_loader_report_t>>>>,
) -> hsa_loader_status_t {
    let (object, report) = (cleared(object), cleared(report));
    call(|| {
        let object = required(object, "object")?;
        // SAFETY: the caller vouches for the bytes and the string.
        let (bytes, target) = unsafe {
            (
                bytes_at(bytes, size, "bytes")?,
                (!target.is_null()).then(|| parsed(target, "target")).transpose()?,
            )
        };
        let pick = target.map(|target| (scan_under(verifier, bytes), target));
        let verifier = Arc::new(settings(verifier).defer_code(true));
        let verified = verify(&verifier, bytes, pick, report)?;
        *object = Some(Box::new(hsa_loader_object_t {
            target: verified.target().map(|target| c_text(target.to_string())),
            kernels: hsa_loader_kernel_t::all(&verified, &verifier),
            readers: Mutex::default(),
            verified,
        }));
        Ok(())
    })
}

/// Also ends its kernels and their arguments. Destroy the executables that it was loaded into first.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_object_destroy(object: Option<Box<hsa_loader_object_t>>) {
    drop(object);
}

/// What the object was built for, such as "gfx90a:xnack-", or null if nothing in it says.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_object_target(object: Option<&hsa_loader_object_t>) -> *const c_char {
    text_or_null(object.and_then(|object| object.target.as_ref()))
}

/// The kernel at this index, or null past the last.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_object_kernel(
    object: Option<&hsa_loader_object_t>,
    index: usize,
) -> Option<&hsa_loader_kernel_t> {
    object?.kernels.get(index)
}

/// The kernel with this name or descriptor symbol. If there is none, the last error suggests the nearest name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsa_loader_object_find_kernel<'a>(
    object: Option<&'a hsa_loader_object_t>,
    name: *const c_char,
    kernel: Option<&mut MaybeUninit<Option<&'a hsa_loader_kernel_t>>>,
) -> hsa_loader_status_t {
    let kernel = cleared(kernel);
    call(|| {
        let (object, kernel) = (required(object, "object")?, required(kernel, "kernel")?);
        // SAFETY: the caller vouches for the string.
        let index = object.verified.kernel(&unsafe { text_at(name, "name") }?)?.index();
        *kernel = object.kernels.get(object.kernels.partition_point(|kernel| kernel.view().index() < index));
        Ok(())
    })
}

/// Checks that the agent and its runtime can take the object, and the machine code of all its kernels. Then loads it
/// into the caller's executable, which the caller freezes. Pass the `handle` members of an `hsa_executable_t` and an
/// `hsa_agent_t`.
///
/// ROCr keeps pointers into the object, so it must outlive the executable, even if the load fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsa_loader_object_load(
    object: Option<&hsa_loader_object_t>,
    executable: u64,
    agent: u64,
    report: Option<&mut MaybeUninit<Option<Box<hsa_loader_report_t>>>>,
) -> hsa_loader_status_t {
    let report = cleared(report);
    call(|| {
        let (object, executable) = (required(object, "object")?, hsa_executable_t { handle: executable });
        required(Some(executable).filter(|executable| executable.handle != 0), "executable")?;
        let ((runtime, device), bytes) = (attach(agent)?, object.verified.bytes());
        let fits = device.check_load(&object.verified);
        // The caller takes the kernels from ROCr, so this is the last chance to refuse one.
        let code = |_| slice::from_ref(object.verified.check_all_code());
        conclude(fits.as_ref().map_or_else(Error::reports, code), report)?;
        // SAFETY: the caller vouches for the executable, and the bytes live in the object.
        unsafe {
            let api = runtime.raw_api();
            let check = |status| match status {
                HSA_STATUS_SUCCESS => Ok(()),
                _ => {
                    let why = runtime.explain_refusal(&object.verified, status);
                    Err(Failure(HSA_LOADER_RUNTIME_ERROR, why.message().into()))
                }
            };
            let (mut reader, agent) = (hsa_code_object_reader_t::default(), device.raw_agent());
            check(api.hsa_code_object_reader_create_from_memory(
                bytes.as_ptr().cast(),
                bytes.len(),
                &mut reader,
            ))?;
            let loaded = check(api.hsa_executable_load_agent_code_object(
                executable,
                agent,
                reader,
                ptr::null(),
                ptr::null_mut(),
            ));
            lock(&object.readers).push((runtime, reader));
            loaded
        }
    })
}
