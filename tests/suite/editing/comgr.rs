//! Reads metadata with ROCm's comgr, as HIP does.

use std::ffi::{CString, c_char};
use std::path::Path;

use libloading::Library;
use rmpv::Value;

type Handle = u64;

/// Calls a function of comgr, which must succeed.
macro_rules! call {
    ($library:expr, $name:literal $(, $argument:expr => $type:ty)*) => {
        // SAFETY: each use gives the function's documented types, with pointers to locals of the right size.
        unsafe {
            let function = $library.get::<unsafe extern "C" fn($($type),*) -> i32>(concat!("amd_comgr_", $name));
            assert_eq!(function.unwrap()($($argument),*), 0, $name);
        }
    };
}

/// `folder` holds the library.
pub(super) fn assert_comgr_reads(folder: &Path, object: &[u8], expected: &Value) {
    const EXECUTABLE: u32 = 8;
    // SAFETY: comgr's initialisers are sound, and it is never unloaded.
    let comgr = Box::leak(Box::new(unsafe { Library::new(folder.join("libamd_comgr.so")) }.unwrap()));
    let (mut data, mut root) = (0, 0);
    call!(comgr, "create_data", EXECUTABLE => u32, &raw mut data => *mut Handle);
    call!(comgr, "set_data", data => Handle, object.len() => usize, object.as_ptr() => *const u8);
    call!(comgr, "get_data_metadata", data => Handle, &raw mut root => *mut Handle);
    compare(comgr, root, expected);
}

fn compare(comgr: &Library, node: Handle, expected: &Value) {
    let (mut size, mut member) = (0, 0);
    match expected {
        Value::Map(entries) => {
            call!(comgr, "get_metadata_map_size", node => Handle, &raw mut size => *mut usize);
            assert_eq!(size, entries.len());
            for (key, value) in entries {
                let key = CString::new(key.as_str().unwrap()).unwrap();
                call!(comgr, "metadata_lookup", node => Handle, key.as_ptr() => *const c_char,
                    &raw mut member => *mut Handle);
                compare(comgr, member, value);
            }
        }
        Value::Array(items) => {
            call!(comgr, "get_metadata_list_size", node => Handle, &raw mut size => *mut usize);
            assert_eq!(size, items.len());
            for (index, item) in items.iter().enumerate() {
                call!(comgr, "index_list_metadata", node => Handle, index => usize, &raw mut member => *mut Handle);
                compare(comgr, member, item);
            }
        }
        // comgr gives every scalar as text.
        scalar => {
            let expected = match scalar {
                Value::Boolean(flag) => u8::from(*flag).to_string(),
                _ => scalar.as_str().map_or_else(|| scalar.to_string(), String::from),
            };
            call!(comgr, "get_metadata_string", node => Handle, &raw mut size => *mut usize,
                std::ptr::null_mut() => *mut u8);
            let mut text = vec![0; size];
            call!(comgr, "get_metadata_string", node => Handle, &raw mut size => *mut usize,
                text.as_mut_ptr() => *mut u8);
            assert_eq!(String::from_utf8_lossy(&text[..size - 1]), expected);
        }
    }
}
