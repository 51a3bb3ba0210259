//! `load LABEL OBJECT TURNS`: what a load from a `Vec`, a slice or a file adds to ROCr's own load and freeze.
//! `ci/bench load` runs it over the simulated driver.

mod support;

use std::fs::File;
use std::hint::black_box;
use std::os::fd::AsRawFd;
use std::{env, mem, ptr};

use hsa_loader::sys::*;
use hsa_loader::{Loader, Runtime, Verifier};

const MOST_PERCENT: f64 = 15.0;
const AIM_PERCENT: f64 = 5.0;

/// What a program without hsa-loader does. `read` makes the reader.
fn load_unverified(
    api: &Api,
    agent: hsa_agent_t,
    read: impl FnOnce(*mut hsa_code_object_reader_t) -> hsa_status_t,
) {
    let (mut executable, mut reader) =
        (hsa_executable_t { handle: 0 }, hsa_code_object_reader_t { handle: 0 });
    let (rounding, options) = (HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, ptr::null());
    let must = |status| assert_eq!(status, HSA_STATUS_SUCCESS);
    must(read(&mut reader));
    // SAFETY: the runtime is initialised, the handles are its own, and the object is a sound one.
    unsafe {
        must(api.hsa_executable_create_alt(HSA_PROFILE_FULL, rounding, options, &mut executable));
        must(api.hsa_executable_load_agent_code_object(executable, agent, reader, options, ptr::null_mut()));
        must(api.hsa_executable_freeze(executable, options));
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, label, path, turns] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("run it with `ci/bench load`".into());
    };
    let (bytes, runtime) = (&*std::fs::read(path)?.leak(), Runtime::open()?);
    let device = runtime.default_device()?;
    // SAFETY: this is the ROCr that is open already.
    let api = &unsafe { Api::open(runtime.library()) }?;
    let (agent, verifier) = (device.raw_agent(), Verifier::new().machine_code(false));

    let from_memory = |bytes: &'static [u8]| {
        // SAFETY: the bytes live for good.
        load_unverified(api, agent, |reader| unsafe {
            api.hsa_code_object_reader_create_from_memory(bytes.as_ptr().cast(), bytes.len(), reader)
        });
    };
    let (loader, turns) = (Loader::new().device(&device), turns.parse()?);
    let (mut ours, mut theirs) = (vec![bytes.to_vec(); turns], vec![bytes.to_vec(); turns]);

    // Everything stays loaded, as in a real program. Unloading would hand the next turn memory that is paged in.
    let [times @ .., copy, checks] = support::medians(
        turns,
        [
            &mut || mem::forget(loader.load(ours.pop().expect("one a turn").into()).expect("a sound object")),
            &mut || from_memory(theirs.pop().expect("one a turn").leak()),
            &mut || mem::forget(loader.load(bytes.into()).expect("a sound object")),
            &mut || from_memory(bytes),
            &mut || mem::forget(device.load_bytes(bytes).expect("a sound object")),
            &mut || from_memory(bytes),
            &mut || mem::forget(device.load_file(path).expect("a sound object")),
            &mut || {
                let file = File::open(path).expect("a file");
                // SAFETY: the file is open, and ROCr maps it during the call.
                load_unverified(api, agent, |reader| unsafe {
                    api.hsa_code_object_reader_create_from_file(file.as_raw_fd(), reader)
                });
            },
            &mut || mem::forget(black_box(bytes.to_vec())),
            &mut || assert!(verifier.check(bytes).is_ok()),
        ],
    );
    for (source, [ours, peer]) in
        ["a Vec", "a static slice", "a slice", "a file"].into_iter().zip(times.as_chunks().0)
    {
        let (label, added) = (format!("{label} from {source}"), 100.0 * (ours / peer - 1.0));
        let (ours, peer) = (ours * 1e3, peer * 1e3);
        let [bound, aim] = [("bound", MOST_PERCENT), ("aim", AIM_PERCENT)]
            .map(|(goal, most)| support::verdict(goal, added, most));
        println!("  {label:42} {ours:8.3} ms, peer {peer:8.3} ms, adds {added:6.1}%  {bound}  {aim}");
    }
    println!("    by themselves, the copy takes {:.3} ms and the checks {:.3} ms", copy * 1e3, checks * 1e3);
    Ok(())
}
