//! Follows every way in which a program can give ROCr a code object, so that a load can find its bytes.

use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::mem::offset_of;
use std::sync::{Arc, Mutex};
use std::{io, slice};

use hsa_loader::sys::*;

use super::code::Code;
use super::hook::Installed;
use super::source::{self, Source};
use super::table::Table;
use crate::panics::lock;

type Reader = hsa_code_object_reader_t;
type FromFile = unsafe extern "C" fn(hsa_file_t, *mut Reader) -> hsa_status_t;
type FromFilePart = unsafe extern "C" fn(hsa_file_t, usize, usize, *mut Reader) -> hsa_status_t;
type FromMemory = unsafe extern "C" fn(*const c_void, usize, *mut Reader) -> hsa_status_t;
type DestroyReader = unsafe extern "C" fn(Reader) -> hsa_status_t;
type Deserialize =
    unsafe extern "C" fn(*const c_void, usize, *const c_char, *mut hsa_code_object_t) -> hsa_status_t;
type DestroyObject = unsafe extern "C" fn(hsa_code_object_t) -> hsa_status_t;
type MinorTable = unsafe extern "C" fn(u16, u16, u16, *mut c_void) -> hsa_status_t;
type MajorTable = unsafe extern "C" fn(u16, u16, usize, *mut c_void) -> hsa_status_t;
type LoaderTable = hsa_ven_amd_loader_1_02_pfn_t;

enum Origin {
    /// As in ROCr, it is read when it is loaded.
    Memory { address: usize, size: usize },
    /// Read at once, because the program may close the file.
    File { bytes: Vec<u8>, name: String },
}

pub static READERS: Installed<Readers> = Installed::none();

/// A program's copy of the vendor's table outlasts `hsa_shut_down`, so what its hook calls must too.
static FROM_FILE_PART: Mutex<Option<FromFilePart>> = Mutex::new(None);

/// The functions are those that the hooks have replaced.
pub struct Readers {
    from_file: FromFile,
    pub from_memory: FromMemory,
    pub destroy_reader: DestroyReader,
    deserialize: Deserialize,
    destroy_object: DestroyObject,
    minor_table: MinorTable,
    major_table: MajorTable,
    origins: Mutex<HashMap<u64, Arc<Origin>>>,
    deserialized: Mutex<HashMap<u64, Arc<Code>>>,
}

impl Readers {
    pub fn install(core: &Table) -> Self {
        // SAFETY: these are the entries' offsets and types in `CoreApiTable`.
        unsafe {
            Self {
                minor_table: core.replace(48, hsa_system_get_extension_table as MinorTable),
                deserialize: core.replace(632, hsa_code_object_deserialize as Deserialize),
                destroy_object: core.replace(640, hsa_code_object_destroy as DestroyObject),
                major_table: core.replace(800, hsa_system_get_major_extension_table as MajorTable),
                from_file: core.replace(936, hsa_code_object_reader_create_from_file as FromFile),
                from_memory: core.replace(944, hsa_code_object_reader_create_from_memory as FromMemory),
                destroy_reader: core.replace(952, hsa_code_object_reader_destroy as DestroyReader),
                origins: Mutex::default(),
                deserialized: Mutex::default(),
            }
        }
    }

    pub fn forget(&self) {
        lock(&self.origins).clear();
        lock(&self.deserialized).clear();
    }

    /// Verifies what a reader reads. `None` if the layer did not see it being made, or could not read its file.
    ///
    /// # Safety
    /// The memory behind a reader must be readable, as ROCr demands during a load.
    pub unsafe fn code_of_reader(&self, reader: Reader) -> Option<Result<Arc<Code>, hsa_status_t>> {
        let origin = lock(&self.origins).get(&reader.handle).cloned()?;
        Some(match *origin {
            // SAFETY: the caller vouches for the memory.
            Origin::Memory { address, size } => unsafe { verify_memory(address as *const c_void, size) },
            Origin::File { ref bytes, ref name } => Code::verify(bytes, Source::file(name.clone())),
        })
    }

    /// The code behind a handle of HSA 1.0. ROCr takes it as the address of an ELF file, and programs count on that.
    pub fn code_of_object(&self, object: hsa_code_object_t) -> Option<Result<Arc<Code>, hsa_status_t>> {
        let known = lock(&self.deserialized).get(&object.handle).cloned();
        known.map(Ok).or_else(|| {
            let bytes = source::read_unsized(object.handle)?;
            Some(Code::verify(&bytes, Source::memory(object.handle, &bytes)))
        })
    }

    /// # Safety
    /// `status` must be that of the call that wrote `reader`.
    unsafe fn remember(
        &self,
        status: hsa_status_t,
        reader: *mut Reader,
        origin: impl FnOnce() -> io::Result<Origin>,
    ) -> hsa_status_t {
        // ROCr maps a file, which can work where reading does not. Its load then goes unchecked.
        if status == HSA_STATUS_SUCCESS
            && let Ok(origin) = origin()
        {
            // SAFETY: ROCr has just written it.
            lock(&self.origins).insert(unsafe { *reader }.handle, Arc::new(origin));
        }
        status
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
unsafe fn verify_memory(address: *const c_void, size: usize) -> Result<Arc<Code>, hsa_status_t> {
    // SAFETY: the caller vouches for the memory.
    let bytes = unsafe { slice::from_raw_parts(address.cast(), size) };
    Code::verify(bytes, Source::memory(address.addr() as u64, bytes))
}

/// # Safety
/// `file` must be open.
unsafe fn file_origin(file: hsa_file_t, offset: usize, size: usize) -> io::Result<Origin> {
    // SAFETY: the caller vouches for the file.
    let (bytes, name) = unsafe { source::read_file(file, offset as u64, size as u64) }?;
    Ok(Origin::File { bytes, name })
}

unsafe extern "C" fn hsa_code_object_reader_create_from_file(
    file: hsa_file_t,
    reader: *mut Reader,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and ROCr has accepted them before they are used here.
    READERS.hook(|readers| unsafe {
        readers.remember((readers.from_file)(file, reader), reader, || file_origin(file, 0, usize::MAX))
    })
}

unsafe extern "C" fn create_from_file_part(
    file: hsa_file_t,
    offset: usize,
    size: usize,
    reader: *mut Reader,
) -> hsa_status_t {
    READERS.hook(|readers| {
        let Some(next) = *lock(&FROM_FILE_PART) else { return HSA_STATUS_ERROR_NOT_INITIALIZED };
        // SAFETY: the arguments are the program's, and ROCr has accepted them before they are used here.
        unsafe {
            readers.remember(next(file, offset, size, reader), reader, || file_origin(file, offset, size))
        }
    })
}

unsafe extern "C" fn hsa_code_object_reader_create_from_memory(
    address: *const c_void,
    size: usize,
    reader: *mut Reader,
) -> hsa_status_t {
    let origin = || Ok(Origin::Memory { address: address.expose_provenance(), size });
    // SAFETY: the arguments are the program's.
    READERS.hook(|readers| unsafe {
        readers.remember((readers.from_memory)(address, size, reader), reader, origin)
    })
}

unsafe extern "C" fn hsa_code_object_reader_destroy(reader: Reader) -> hsa_status_t {
    READERS.hook(|readers| {
        // SAFETY: the argument is the program's.
        destroying(&readers.origins, reader.handle, || unsafe { (readers.destroy_reader)(reader) })
    })
}

/// ROCr parses such an object on the first question about it, so it is verified here rather than at its load.
unsafe extern "C" fn hsa_code_object_deserialize(
    address: *const c_void,
    size: usize,
    options: *const c_char,
    object: *mut hsa_code_object_t,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, but for a copy of its bytes, which ROCr copies again.
    READERS.hook(|readers| unsafe {
        if address.is_null() || size == 0 {
            return (readers.deserialize)(address, size, options, object);
        }
        let code = match verify_memory(address, size) {
            Ok(code) => code,
            Err(status) => return status,
        };
        let status = (readers.deserialize)(code.bytes().as_ptr().cast(), code.bytes().len(), options, object);
        if status == HSA_STATUS_SUCCESS {
            lock(&readers.deserialized).insert((*object).handle, code);
        }
        status
    })
}

unsafe extern "C" fn hsa_code_object_destroy(object: hsa_code_object_t) -> hsa_status_t {
    READERS.hook(|readers| {
        // SAFETY: the argument is the program's.
        destroying(&readers.deserialized, object.handle, || unsafe { (readers.destroy_object)(object) })
    })
}

/// The vendor's reader is in no table that tools get, so it is replaced in each copy that a program asks for.
///
/// # Safety
/// If the other arguments say so, `table` must be a filled [`LoaderTable`].
unsafe fn hook_loader_table(
    status: hsa_status_t,
    extension: u16,
    has_entry: bool,
    table: *mut c_void,
) -> hsa_status_t {
    const ENTRY: usize =
        offset_of!(LoaderTable, hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size);
    if status == HSA_STATUS_SUCCESS && u32::from(extension) == HSA_EXTENSION_AMD_LOADER.0 && has_entry {
        // SAFETY: the caller vouches for the table.
        let entry = unsafe { &mut *table.byte_add(ENTRY).cast::<Option<FromFilePart>>() };
        if let Some(next) = *entry {
            *lock(&FROM_FILE_PART) = Some(next);
            *entry = Some(create_from_file_part);
        }
    }
    status
}

unsafe extern "C" fn hsa_system_get_extension_table(
    extension: u16,
    major: u16,
    minor: u16,
    table: *mut c_void,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and the table has the entry from version 1.2 on.
    READERS.hook(|readers| unsafe {
        let status = (readers.minor_table)(extension, major, minor, table);
        hook_loader_table(status, extension, major == 1 && minor >= 2, table)
    })
}

unsafe extern "C" fn hsa_system_get_major_extension_table(
    extension: u16,
    major: u16,
    bytes: usize,
    table: *mut c_void,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and they state the table's size.
    READERS.hook(|readers| unsafe {
        let status = (readers.major_table)(extension, major, bytes, table);
        hook_loader_table(status, extension, major == 1 && bytes >= size_of::<LoaderTable>(), table)
    })
}
