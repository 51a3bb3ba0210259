//! Launches through the unmodified HIP runtime.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use libloading::Library;

use super::gpu::{Arrived, Rocr, arrived};

type Handle = *mut c_void;
type LaunchKernel = unsafe extern "C" fn(
    Handle,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    usize,
    Handle,
    *mut Handle,
    Handle,
    Handle,
    Handle,
    u32,
) -> i32;

/// `hipExtModuleLaunchKernel`, which counts work-items and is what `hipModuleLaunchKernel` comes down to.
pub fn launch_with_hip(
    rocr: Rocr,
    object: &[u8],
    kernel: &str,
    [grid, block]: [[u64; 3]; 2],
    lds: u64,
    arguments: &[Vec<u8>],
) -> Arrived {
    let (name, [x, y, z], [a, b, c]) =
        (CString::new(kernel).unwrap(), grid.map(|it| it as u32), block.map(|it| it as u32));
    let mut arguments: Vec<Handle> = arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
    // SAFETY: these are HIP's functions with their documented types. HIP is never unloaded, and keeps the object.
    unsafe {
        let hip = Box::leak(Box::new(Library::new(rocr.folder().join("libamdhip64.so")).unwrap()));
        let (mut module, mut function) = (null_mut(), null_mut());
        let load =
            hip.get::<unsafe extern "C" fn(*mut Handle, *const u8) -> i32>("hipModuleLoadData").unwrap();
        assert_eq!(load(&raw mut module, object.to_vec().leak().as_ptr()), 0);
        let find = hip
            .get::<unsafe extern "C" fn(*mut Handle, Handle, *const u8) -> i32>("hipModuleGetFunction")
            .unwrap();
        assert_eq!(find(&raw mut function, module, name.as_ptr().cast()), 0);
        let launch = hip.get::<LaunchKernel>("_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j").unwrap();
        let none = null_mut();
        assert_eq!(
            launch(
                function,
                x,
                y,
                z,
                a,
                b,
                c,
                lds as usize,
                none,
                arguments.as_mut_ptr(),
                none,
                none,
                none,
                0
            ),
            0
        );
        assert_eq!(hip.get::<unsafe extern "C" fn() -> i32>("hipDeviceSynchronize").unwrap()(), 0);
    }
    arrived().pop().unwrap()
}
