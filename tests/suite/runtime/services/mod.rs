//! `printf`, `assert` and the heap. No instruction runs, so a test holds a dispatch and plays its waves.

mod calls;
mod device_library;
mod hip;
mod serving;
mod wave;

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::mpsc;

use hsa_loader::{Completion, Launch, LoadedKernel, Module, Queue};

use crate::support::gpu::device;
use crate::support::launch::dispatch;
use crate::support::scratch_folder;
use crate::support::tools::{installed, source, try_hip};
use wave::MARK;

fn device_libraries() -> PathBuf {
    installed("rocm-7/root/usr/lib/llvm-22/lib/clang/22/amdgcn/bitcode")
}

/// `services.hip` for gfx90a.
fn object(version: u32, flags: &str) -> Vec<u8> {
    let abi = format!("oclc_abi_version_{version}00");
    let link = ["ockl", "opencl", "oclc_isa_version_90a", "oclc_wavefrontsize64_on", &abi].map(|name| {
        format!("-Xclang -mlink-builtin-bitcode -Xclang {}/{name}.bc", device_libraries().display())
    });
    let flags = format!("-mcode-object-version={version} {} {flags}", link.join(" "));
    // The compiler adds the calls of the buffered kind only after it has linked these.
    let keep = "extern \"C\" __device__ void *__printf_alloc(unsigned);
        __attribute__((used)) static __device__ void *keep() { return __printf_alloc(0); }";
    let code = source("services.hip") + if flags.contains("buffered") { keep } else { "" };
    // Each test runs in several processes, which share what one of them has compiled.
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((&code, &flags, source("prelude.h")));
    let path = scratch_folder().join(format!("services-{key:x}.hsaco"));
    if !path.exists() {
        let file = tempfile::NamedTempFile::new_in(scratch_folder()).unwrap();
        fs::write(&file, try_hip(22, &code, "gfx90a", &flags).unwrap_or_else(|error| panic!("{error}")))
            .unwrap();
        file.persist(&path).unwrap();
    }
    fs::read(path).unwrap()
}

/// An object on the GPU, with a new queue and a callback.
struct Printing {
    module: Module,
    queue: Queue,
    texts: mpsc::Receiver<String>,
}

impl Printing {
    fn new(object: &[u8]) -> Self {
        let (device, (sender, texts)) = (device(), mpsc::channel());
        device.on_printf(move |it| {
            _ = sender.send(format!("{}{it}", if it.is_stderr() { "stderr: " } else { "" }))
        });
        Self { module: device.load_bytes(object).unwrap(), queue: device.queue().unwrap(), texts }
    }

    /// What has been printed since the last call.
    fn text(&self) -> String {
        self.texts.try_iter().collect()
    }
}

fn launch() -> Launch {
    Launch::blocks([1], [64])
}

fn start(queue: &Queue, kernel: &LoadedKernel) -> Completion {
    dispatch(queue, kernel, launch(), &[&MARK]).unwrap()
}

/// What the process writes to standard output and standard error meanwhile, through C's streams too.
fn captured<T>(action: impl FnOnce() -> T) -> (T, [Vec<u8>; 2]) {
    struct Restore([OwnedFd; 2]);
    impl Drop for Restore {
        fn drop(&mut self) {
            redirect(&self.0);
        }
    }
    fn redirect([output, errors]: &[impl AsFd; 2]) {
        // SAFETY: null stands for all streams.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        rustix::stdio::dup2_stdout(output).unwrap();
        rustix::stdio::dup2_stderr(errors).unwrap();
    }
    let files: [File; 2] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let restore = Restore(
        [rustix::stdio::stdout(), rustix::stdio::stderr()].map(|it| it.try_clone_to_owned().unwrap()),
    );
    redirect(&files);
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(action));
    drop(restore);
    let texts = files.map(|mut file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        // On a busy machine, the test harness has its say too.
        let notice =
            format!("test {} has been running for over 60 seconds\n", std::thread::current().name().unwrap());
        if let Some(at) = memchr::memmem::find(&bytes, notice.as_bytes()) {
            bytes.drain(at..at + notice.len());
        }
        bytes
    });
    (result.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&texts[1]))), texts)
}
