//! The vendor's reader for a part of a file is in no table that tools get. So it is replaced in each copy of the
//! loader extension's table that a program asks for.

use std::ffi::c_void;
use std::mem::offset_of;

use hsa_loader::fault::EXPLAINING_TOOL_EXTENSION;
use hsa_loader::sys::*;

use super::table::entries::*;
use super::table::{CoreApiTable, Table};
use super::{Session, hook};
use crate::panics::lock;

type Reader = hsa_code_object_reader_t;
type LoaderTable = hsa_ven_amd_loader_1_02_pfn_t;
pub(super) type FromFilePart = unsafe extern "C" fn(hsa_file_t, usize, usize, *mut Reader) -> hsa_status_t;

/// The two calls that give a program an extension's table.
pub(super) struct ExtensionTables {
    by_minor_version: hsa_system_get_extension_table_fn,
    by_size: hsa_system_get_major_extension_table_fn,
}

impl ExtensionTables {
    pub(super) fn install(core: &Table<CoreApiTable>) -> Self {
        Self {
            by_minor_version: core.replace(HSA_SYSTEM_GET_EXTENSION_TABLE, hsa_system_get_extension_table),
            by_size: core.replace(HSA_SYSTEM_GET_MAJOR_EXTENSION_TABLE, hsa_system_get_major_extension_table),
        }
    }
}

unsafe extern "C" fn create_from_file_part(
    file: hsa_file_t,
    offset: usize,
    size: usize,
    reader: *mut Reader,
) -> hsa_status_t {
    hook(|session| {
        let Some(next) = *lock(&session.layer.vendor_reader) else { return HSA_STATUS_ERROR_NOT_INITIALIZED };
        // SAFETY: the arguments are the program's.
        unsafe { session.readers.remember_file(next(file, offset, size, reader), reader, file, offset, size) }
    })
}

/// # Safety
/// If the other arguments say so, `table` must be a filled [`LoaderTable`].
unsafe fn hook_loader_table(
    session: &Session,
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
            *lock(&session.layer.vendor_reader) = Some(next);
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
    hook(|session| unsafe {
        let status = (session.extension_tables.by_minor_version)(extension, major, minor, table);
        hook_loader_table(session, status, extension, major == 1 && minor >= 2, table)
    })
}

unsafe extern "C" fn hsa_system_get_major_extension_table(
    extension: u16,
    major: u16,
    bytes: usize,
    table: *mut c_void,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and they state the table's size.
    hook(|session| unsafe {
        if extension == EXPLAINING_TOOL_EXTENSION {
            return HSA_STATUS_SUCCESS;
        }
        let status = (session.extension_tables.by_size)(extension, major, bytes, table);
        hook_loader_table(session, status, extension, major == 1 && bytes >= size_of::<LoaderTable>(), table)
    })
}
