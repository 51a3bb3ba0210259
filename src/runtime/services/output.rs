//! Where kernels' output goes.

use std::fmt;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use crate::printf::Printed;
use crate::runtime::Device;
use crate::runtime::activity::lock;

type Callback = Arc<Mutex<dyn FnMut(Printed) + Send>>;

#[derive(Default)]
pub(super) struct Output(Mutex<Option<Callback>>);

impl Device {
    /// Gives what kernels print on this GPU to `callback`, in place of standard output and standard error. It replaces
    /// any earlier one, and holds while this device, or anything else on the same GPU, lives.
    ///
    /// It is called once for each work-item's `printf` or failed `assert`, one call at a time, on any thread. The
    /// kernel may be waiting for it. So it must not use any queue, nor need a lock that is held around a dispatch
    /// or a wait. If it panics, the kernel goes on, and waiting for it gives
    /// [`Error::ServiceFailed`](crate::Error::ServiceFailed).
    ///
    /// It must own no device, queue, module or buffer: the GPU's handles keep it, so neither would ever be freed.
    ///
    #[doc = on_a_gpu!()]
    /// # let device = hsa_loader::Runtime::open()?.default_device()?;
    /// let (sender, lines) = std::sync::mpsc::channel();
    /// device.on_printf(move |printed| _ = sender.send(printed.to_string()));
    /// // Dispatch, and wait. Then:
    /// lines.try_iter().for_each(|line| print!("GPU: {line}"));
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    pub fn on_printf(&self, callback: impl FnMut(Printed) + Send + 'static) {
        let callback: Callback = Arc::new(Mutex::new(callback));
        // The earlier one is dropped once the lock is free.
        let _earlier = lock(&self.0.activity().services.output.0).replace(callback);
    }
}

impl Output {
    pub(super) fn has_callback(&self) -> bool {
        lock(&self.0).is_some()
    }

    /// Says whether the callback has returned.
    pub(super) fn print(&self, printed: Printed) -> bool {
        let callback = lock(&self.0).clone();
        match callback {
            Some(callback) => catch_unwind(AssertUnwindSafe(|| lock(&callback)(printed))).is_ok(),
            None => {
                printed.print();
                true
            }
        }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").finish_non_exhaustive()
    }
}

impl Printed<'_> {
    /// Writes it to standard output or standard error, as is done where there is no callback.
    ///
    /// It goes straight to the file, since the thread that waits for the kernel may hold the stream's lock. As in C, a
    /// failure to write is not the kernel's.
    pub fn print(&self) {
        _ = if self.is_stderr { write(io::stderr(), self.bytes) } else { write(io::stdout(), self.bytes) };
    }
}

#[cfg(unix)]
fn write(stream: impl std::os::fd::AsRawFd, bytes: &[u8]) -> io::Result<()> {
    // SAFETY: a standard stream's descriptor stays open, and this never closes it.
    let file: std::fs::File = unsafe { std::os::fd::FromRawFd::from_raw_fd(stream.as_raw_fd()) };
    std::mem::ManuallyDrop::new(file).write_all(bytes)
}

#[cfg(not(unix))]
fn write(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes)
}
