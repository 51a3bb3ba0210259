//! What every part needs from the operating system.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Instant;

/// An error number, as the kernel would return it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Errno(pub(crate) libc::c_int);

impl Errno {
    pub(crate) const INVALID: Self = Self(libc::EINVAL);
    pub(crate) const NO_MEMORY: Self = Self(libc::ENOMEM);
    pub(crate) const NOT_FOUND: Self = Self(libc::ENOENT);

    pub(crate) fn current() -> Self {
        Self(io::Error::last_os_error().raw_os_error().unwrap_or_default())
    }

    /// Sets `errno`, and passes on the value by which the C function says that it failed.
    pub(crate) fn report<T>(self, failure: T) -> T {
        // SAFETY: the pointer is to this thread's own `errno`.
        unsafe { *libc::__errno_location() = self.0 };
        failure
    }
}

const FATAL_EXIT_CODE: libc::c_int = 86;

/// Ends the process without its exit handlers, which would call back into the driver and hang.
pub(crate) fn fatal(message: impl Display) -> ! {
    let _ = writeln!(io::stderr(), "simulated driver: {message}");
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(FATAL_EXIT_CODE) }
}

pub(crate) const CLOCK_HERTZ: u64 = 1_000_000_000;

/// The one clock of the CPU and every GPU.
pub(crate) fn clock() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    // ROCr takes a timestamp of zero for one that was never written.
    CLOCK_HERTZ + START.elapsed().as_nanos() as u64
}
