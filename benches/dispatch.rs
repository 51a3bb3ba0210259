//! `Queue::dispatch` against `hipModuleLaunchKernel` of the same kernel, on one ROCr. `ci/bench launch` runs it, and
//! docs/performance.md has the method.

mod support;

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use hsa_loader::{Launch, Runtime, arguments};
use libloading::Library;

const BATCH: u32 = 128;
const OBJECT: &[u8] = include_bytes!("../examples/saxpy.hsaco");

type Handle = *mut c_void;
type LaunchKernel =
    unsafe extern "C" fn(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut Handle, Handle) -> i32;

/// HIP's launch of a batch, and its wait for that.
fn hip() -> Result<(impl FnMut(), impl FnMut()), libloading::Error> {
    let (mut module, mut saxpy, mut stream, mut buffer): (Handle, Handle, Handle, Handle) =
        (null_mut(), null_mut(), null_mut(), null_mut());
    // SAFETY: these are HIP's functions with their documented types, and HIP is never unloaded.
    unsafe {
        let hip = &*Box::leak(Box::new(Library::new("libamdhip64.so")?));
        let with_two =
            |name: &str| hip.get::<unsafe extern "C" fn(*mut Handle, usize, *const u8) -> i32>(name);
        assert_eq!(with_two("hipModuleLoadData")?(&raw mut module, OBJECT.as_ptr().addr(), null_mut()), 0);
        assert_eq!(
            with_two("hipModuleGetFunction")?(&raw mut saxpy, module.addr(), c"saxpy".as_ptr().cast()),
            0
        );
        assert_eq!(with_two("hipMalloc")?(&raw mut buffer, 1 << 20, null_mut()), 0);
        assert_eq!(with_two("hipStreamCreate")?(&raw mut stream, 0, null_mut()), 0);
        let launch = hip.get::<LaunchKernel>("hipModuleLaunchKernel")?;
        let wait = hip.get::<unsafe extern "C" fn(Handle) -> i32>("hipStreamSynchronize")?;
        let batch = move || {
            for mut count in 0..BATCH {
                let (mut factor, mut buffer) = (2.0_f32, buffer);
                let buffer = (&raw mut buffer).cast();
                let mut arguments = [(&raw mut factor).cast(), buffer, buffer, (&raw mut count).cast()];
                assert_eq!(
                    launch(saxpy, 4, 1, 1, 64, 1, 1, 0, stream, arguments.as_mut_ptr(), null_mut()),
                    0
                );
            }
        };
        Ok((batch, move || assert_eq!(wait(stream), 0)))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut theirs, mut wait_for_theirs) = hip()?;
    let device = Runtime::open()?.default_device()?;
    let (queue, saxpy) = (device.queue()?, device.load_bytes(OBJECT)?.kernel("saxpy")?);
    let (buffer, last) = (device.buffer::<f32>(1 << 18)?, Cell::new(None));
    let batch = |factor: f32| {
        for count in 0..BATCH {
            let arguments = arguments![factor, buffer, buffer, count];
            // SAFETY: the kernel stays within the first `count` elements.
            let done = unsafe { queue.dispatch(&saxpy, &Launch::blocks([4], [64]), &arguments) }.unwrap();
            last.set(Some(done).filter(|_| count == BATCH - 1));
        }
    };
    // Unlike `wait`, this leaves the release of the batch's buffers to the next batch, where it is timed.
    let wait = || {
        let done = last.take().unwrap();
        while !done.is_finished().unwrap() {
            std::thread::yield_now();
        }
    };
    let mut factor = 2.0;
    let mut new_batch = || {
        factor += 1.0;
        batch(factor);
    };
    let [repeated, _, new, _, hip, _] = support::medians(
        200,
        [&mut || batch(2.0), &mut &wait, &mut new_batch, &mut &wait, &mut theirs, &mut wait_for_theirs],
    )
    .map(|seconds| seconds * 1e9 / f64::from(BATCH));
    let label = std::env::args().nth(1).unwrap_or_default();
    let verdict = support::verdict("bound", repeated / hip, 0.5);
    println!("  {label}: {repeated:.0} ns, HIP {hip:.0} ns, ratio {:.2}  {verdict}", repeated / hip);
    println!("  {label}, a new launch with its dry run: {new:.0} ns, ratio {:.2}", new / hip);
    Ok(())
}
