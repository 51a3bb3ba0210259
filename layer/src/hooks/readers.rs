//! Follows every way in which a program can give ROCr a code object, so that a load can find its bytes.

use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::slice;
use std::sync::{Arc, Mutex};

use hsa_loader::sys::*;

use super::table::entries::*;
use super::table::{CoreApiTable, Table};
use super::{Session, hook};
use crate::panics::lock;
use crate::policy::{Policy, ProgramObject};
use crate::process::{self, Source};

type Reader = hsa_code_object_reader_t;

/// The error is the status to refuse the object with.
pub(super) type Checked = Result<Arc<ProgramObject>, hsa_status_t>;

enum Origin {
    /// As in ROCr, it is read when it is loaded.
    Memory { address: usize, size: usize },
    /// Read at once, because the program may close the file.
    File { bytes: Vec<u8>, name: String },
}

pub(super) struct Readers {
    from_file: hsa_code_object_reader_create_from_file_fn,
    pub(super) from_memory: hsa_code_object_reader_create_from_memory_fn,
    pub(super) destroy_reader: hsa_code_object_reader_destroy_fn,
    deserialize: hsa_code_object_deserialize_fn,
    destroy_object: hsa_code_object_destroy_fn,
    origins: Mutex<HashMap<u64, Arc<Origin>>>,
    deserialized: Mutex<HashMap<u64, Arc<ProgramObject>>>,
}

impl Readers {
    pub(super) fn install(core: &Table<CoreApiTable>) -> Self {
        Self {
            from_file: core
                .replace(HSA_CODE_OBJECT_READER_CREATE_FROM_FILE, hsa_code_object_reader_create_from_file),
            from_memory: core.replace(
                HSA_CODE_OBJECT_READER_CREATE_FROM_MEMORY,
                hsa_code_object_reader_create_from_memory,
            ),
            destroy_reader: core.replace(HSA_CODE_OBJECT_READER_DESTROY, hsa_code_object_reader_destroy),
            deserialize: core.replace(HSA_CODE_OBJECT_DESERIALIZE, hsa_code_object_deserialize),
            destroy_object: core.replace(HSA_CODE_OBJECT_DESTROY, hsa_code_object_destroy),
            origins: Mutex::default(),
            deserialized: Mutex::default(),
        }
    }

    /// Checks what a reader reads. `None` if the layer did not see it being made, or could not read its file.
    ///
    /// # Safety
    /// The memory behind a reader must be readable, as ROCr demands during a load.
    pub(super) unsafe fn check_reader(&self, policy: &Policy, reader: Reader) -> Option<Checked> {
        let origin = lock(&self.origins).get(&reader.handle).cloned()?;
        Some(match *origin {
            // SAFETY: the caller vouches for the memory.
            Origin::Memory { address, size } => unsafe {
                check_memory(policy, address as *const c_void, size)
            },
            Origin::File { ref bytes, ref name } => policy.check_object(bytes, Source::file(name.clone())),
        })
    }

    /// Checks the object behind a handle of HSA 1.0. ROCr takes it as the address of an ELF file, and programs count on
    /// that.
    ///
    /// # Safety
    /// The memory must not change during the call.
    pub(super) unsafe fn check_handle(&self, policy: &Policy, object: hsa_code_object_t) -> Checked {
        let known = lock(&self.deserialized).get(&object.handle).cloned();
        known.map(Ok).unwrap_or_else(|| {
            // SAFETY: the caller vouches for the memory.
            let bytes = unsafe { process::image_at(object.handle as usize) };
            policy.check_object(&bytes, Source::memory(object.handle, &bytes))
        })
    }

    /// # Safety
    /// `status` must be that of the call that wrote `reader`.
    unsafe fn remember(
        &self,
        status: hsa_status_t,
        reader: *mut Reader,
        origin: impl FnOnce() -> Option<Origin>,
    ) -> hsa_status_t {
        if status == HSA_STATUS_SUCCESS
            && let Some(origin) = origin()
        {
            // SAFETY: ROCr has just written it.
            lock(&self.origins).insert(unsafe { *reader }.handle, Arc::new(origin));
        }
        status
    }

    /// ROCr maps a file, which can work where reading does not. Its load then goes unchecked.
    ///
    /// # Safety
    /// `status` must be that of the call that took `file` and wrote `reader`.
    pub(super) unsafe fn remember_file(
        &self,
        status: hsa_status_t,
        reader: *mut Reader,
        file: hsa_file_t,
        offset: usize,
        size: usize,
    ) -> hsa_status_t {
        // SAFETY: the file is read only if ROCr has accepted it.
        unsafe {
            self.remember(status, reader, || {
                let (bytes, name) = process::read_file(file, offset as u64, size as u64).ok()?;
                Some(Origin::File { bytes, name })
            })
        }
    }
}

/// Forgets a handle first, since another thread may get it once ROCr has freed it, and takes it back if ROCr has not.
fn destroying<T>(
    known: &Mutex<HashMap<u64, T>>,
    handle: u64,
    destroy: impl FnOnce() -> hsa_status_t,
) -> hsa_status_t {
    let kept = lock(known).remove(&handle);
    let status = destroy();
    if let Some(kept) = kept.filter(|_| status != HSA_STATUS_SUCCESS) {
        lock(known).insert(handle, kept);
    }
    status
}

/// # Safety
/// The memory must be readable.
unsafe fn check_memory(policy: &Policy, address: *const c_void, size: usize) -> Checked {
    // SAFETY: the caller vouches for the memory.
    let bytes = unsafe { slice::from_raw_parts(address.cast(), size) };
    policy.check_object(bytes, Source::memory(address.addr() as u64, bytes))
}

unsafe extern "C" fn hsa_code_object_reader_create_from_file(
    file: hsa_file_t,
    reader: *mut Reader,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's.
    hook(|Session { readers, .. }| unsafe {
        readers.remember_file((readers.from_file)(file, reader), reader, file, 0, usize::MAX)
    })
}

unsafe extern "C" fn hsa_code_object_reader_create_from_memory(
    address: *const c_void,
    size: usize,
    reader: *mut Reader,
) -> hsa_status_t {
    let origin = || Some(Origin::Memory { address: address.expose_provenance(), size });
    // SAFETY: the arguments are the program's.
    hook(|Session { readers, .. }| unsafe {
        readers.remember((readers.from_memory)(address, size, reader), reader, origin)
    })
}

unsafe extern "C" fn hsa_code_object_reader_destroy(reader: Reader) -> hsa_status_t {
    hook(|Session { readers, .. }| {
        // SAFETY: the argument is the program's.
        destroying(&readers.origins, reader.handle, || unsafe { (readers.destroy_reader)(reader) })
    })
}

/// ROCr parses such an object on the first question about it, so it is verified here rather than at its load.
unsafe extern "C" fn hsa_code_object_deserialize(
    address: *mut c_void,
    size: usize,
    options: *const c_char,
    object: *mut hsa_code_object_t,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, but for a copy of its bytes, which ROCr copies again.
    hook(|Session { readers, layer, .. }| unsafe {
        if address.is_null() || size == 0 {
            return (readers.deserialize)(address, size, options, object);
        }
        let copy = match check_memory(&layer.policy, address, size) {
            Ok(copy) => copy,
            Err(status) => return status,
        };
        let status = (readers.deserialize)(
            copy.bytes().as_ptr().cast_mut().cast(),
            copy.bytes().len(),
            options,
            object,
        );
        if status == HSA_STATUS_SUCCESS {
            lock(&readers.deserialized).insert((*object).handle, copy);
        }
        status
    })
}

unsafe extern "C" fn hsa_code_object_destroy(object: hsa_code_object_t) -> hsa_status_t {
    hook(|Session { readers, .. }| {
        // SAFETY: the argument is the program's.
        destroying(&readers.deserialized, object.handle, || unsafe { (readers.destroy_object)(object) })
    })
}
