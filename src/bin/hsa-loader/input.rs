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

/// Left to itself, glibc begins by giving freed memory back at once, so each object gets fresh pages. It ends by keeping
/// 64 MiB for each thread, which is too much for many.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn keep_freed_memory(threads: usize) {
    let largest_block = if threads > 4 { 4 << 20 } else { 32 << 20 };
    static FIRST: std::sync::Once = std::sync::Once::new();
    // SAFETY: these only tune the allocator, and before the first inputs no other thread allocates.
    FIRST.call_once(|| unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, largest_block);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * largest_block);
    });
}

impl Threads {
    /// The progress line goes away when they are dropped, so do that before anything is printed.
    pub fn inputs<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Inputs<'static> {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        keep_freed_memory(
            self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from),
        );
        let progress = Progress::new();
        inputs(paths).threads(self.jobs.map_or(0, usize::from)).on_object(move |file| progress.reached(file))
    }
}
