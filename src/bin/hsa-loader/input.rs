//! From the paths on the command line to the library's inputs.

use std::io::stdin;
use std::path::PathBuf;

use hsa_loader::Inputs;

use crate::options::Threads;
use crate::progress::Progress;

/// `-` stands for standard input.
#[allow(unsafe_code)]
pub fn inputs<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Inputs<'static> {
    // SAFETY: the command has no handler of its own for SIGBUS, and is no library.
    let none = unsafe { Inputs::new().map_files() };
    paths.into_iter().fold(none, |inputs, path| match path.to_str() {
        Some("-") => inputs.reader(path, stdin()),
        _ => inputs.path(path),
    })
}

/// Left to itself, glibc keeps up to 64 MiB of freed memory for each thread.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn give_back_large_blocks() {
    // SAFETY: these only tune the allocator, and no other thread allocates yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

impl Threads {
    /// The progress line goes away when they are dropped, so do that before anything is printed.
    pub fn inputs<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Inputs<'static> {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        if self
            .jobs
            .or_else(|| std::thread::available_parallelism().ok())
            .is_some_and(|count| count.get() > 4)
        {
            give_back_large_blocks();
        }
        let progress = Progress::new();
        inputs(paths).threads(self.jobs.map_or(0, usize::from)).on_object(move |file| progress.reached(file))
    }
}
