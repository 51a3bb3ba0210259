//! Opens the validation layer, which has the checks. It must be the file that ROCr loads, so that a process has one.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem;

use crate::loader;

/// The head of a larger structure, which the layer never frees.
#[repr(C)]
pub(crate) struct Route {
    /// Gives the address at which a call goes on.
    pub(crate) enter: unsafe extern "C" fn(route: *const Route, return_address: usize) -> usize,
}

type Find = unsafe extern "C" fn(scope: *mut c_void, name: *const c_char) -> usize;
/// Gives null for a call that the layer does not check.
type RouteCall = unsafe extern "C" fn(name: *const c_char, find: Find, scope: *mut c_void) -> *const Route;

pub(crate) fn route_call() -> Option<RouteCall> {
    // `run --layer` takes a file of any name. Other tools must not be loaded before ROCr loads them.
    let named = variable(c"HSA_LOADER_LAYER");
    let is_layer = |path: &Vec<u8>| {
        Some(path) == named.as_ref() || path.rsplit(|byte| *byte == b'/').next() == Some(b"libhsa_loader.so")
    };
    let path = CString::new(tools_in(&variable(c"HSA_TOOLS_LIB")?).into_iter().find(is_layer)?).ok()?;
    let address = loader::symbol(loader::open(&path, libc::RTLD_NOW)?, c"hsa_loader_route_hip_call")?;
    // SAFETY: the layer's function has this type.
    Some(unsafe { mem::transmute::<usize, RouteCall>(address) })
}

fn variable(name: &CStr) -> Option<Vec<u8>> {
    // SAFETY: the value is null or a C string, and is copied at once.
    unsafe { libc::getenv(name.as_ptr()).as_ref().map(|value| CStr::from_ptr(value).to_bytes().into()) }
}

/// As ROCr reads the list: a space ends a path, unless it is in quotes or follows a backslash.
fn tools_in(list: &[u8]) -> Vec<Vec<u8>> {
    let (mut tools, mut path, mut is_quoted, mut bytes) = (Vec::new(), Vec::new(), false, list.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => path.extend(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b' ' if !is_quoted => tools.push(mem::take(&mut path)),
            _ => path.push(*byte),
        }
    }
    tools.push(path);
    tools
}
