//! The C library's calls for signals and `fork`. Neither `std` nor `rustix` has masks or real-time signals.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{iter, ptr};

use libc::{c_int, signalfd_siginfo, sigset_t};
use rustix::process::Pid;

/// The standard signals come before this one. Unlike them, real-time signals are queued one by one.
const FIRST_REAL_TIME: c_int = 32;

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime ignores SIGPIPE before `main` can see what was inherited.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note() {
        SIGPIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Ordering::Relaxed);
    }
    note
};

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid action, and with no new one the call only reads the old.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_ignored(signal: c_int, is_ignored: bool) {
    // SAFETY: neither disposition runs any code.
    unsafe { libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

fn all_but(signals: &[c_int]) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the first call initialises the set.
    unsafe {
        libc::sigfillset(set.as_mut_ptr());
        signals.iter().for_each(|signal| _ = libc::sigdelset(set.as_mut_ptr(), *signal));
        set.assume_init()
    }
}

/// Gives the mask that it replaces.
fn set_mask(mask: &sigset_t) -> sigset_t {
    let mut old = *mask;
    // SAFETY: both sets are valid.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, mask, &mut old) };
    old
}

/// A negative `pid` is a group. It fails only if the process has just ended, or has become another user's.
pub fn send(pid: i32, signal: c_int) {
    // SAFETY: the call takes any numbers.
    unsafe { libc::kill(pid, signal) };
}

/// A process's group, or this one's for 0. There is none if it began outside the pid namespace, as under `docker exec`,
/// and `rustix` panics on that.
pub fn group_of(pid: i32) -> Option<Pid> {
    // SAFETY: the call takes any number.
    Pid::from_raw(unsafe { libc::getpgid(pid) }.max(0))
}

/// Takes the signal's default action, unless `is_still_due` denies it once the signal is pending. A SIGCONT from then
/// on cancels a stop, so none can slip in between the question and the stop.
pub fn suffer(signal: c_int, is_still_due: impl FnOnce() -> bool) {
    let (own, was_ignored) = (std::process::id() as i32, is_ignored(signal));
    if signal == libc::SIGSTOP {
        if is_still_due() {
            send(own, signal);
        }
        return;
    }
    set_ignored(signal, false);
    send(own, signal);
    // To ignore a signal discards it.
    set_ignored(signal, !is_still_due());
    set_mask(&set_mask(&all_but(&[signal])));
    set_ignored(signal, was_ignored);
}

/// The child's id, or `None` in the child, which must end with [`exit_child`] or `exec`.
pub fn fork() -> io::Result<Option<i32>> {
    // SAFETY: `run` starts no thread, so the child may do all that its parent may.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok((pid != 0).then_some(pid)),
    }
}

/// Runs no destructor and no exit handler, which are the parent's.
pub fn exit_child(code: c_int) -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(code) }
}

/// One signal as it arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    pub signal: c_int,
    pub code: c_int,
    /// 0 for the kernel.
    pub sender: i32,
    pub value: u64,
}

impl Arrival {
    pub const BYTES: usize = size_of::<signalfd_siginfo>();

    pub fn parse(record: &[u8; Self::BYTES]) -> Self {
        // SAFETY: the structure has this size, and holds only integers.
        let info: signalfd_siginfo = unsafe { mem::transmute(*record) };
        Self {
            signal: info.ssi_signo as c_int,
            code: info.ssi_code,
            sender: info.ssi_pid as i32,
            value: info.ssi_ptr,
        }
    }

    pub fn is_real_time(self) -> bool {
        self.signal >= FIRST_REAL_TIME
    }

    pub fn pass_on(self, pid: i32) {
        if self.code != libc::SI_QUEUE {
            return send(pid, self.signal);
        }
        let value = libc::sigval { sival_ptr: ptr::without_provenance_mut(self.value as usize) };
        // SAFETY: the value is only copied.
        unsafe { libc::sigqueue(pid, self.signal, value) };
    }
}

/// Holds every signal back, to be read. After a `fork`, each process reads its own.
pub struct Signals {
    pending: File,
    inherited_mask: sigset_t,
    sigchld_was_ignored: bool,
}

impl Signals {
    pub fn hold() -> io::Result<Self> {
        // SAFETY: the set is valid, and a new descriptor has no other owner.
        let pending =
            match unsafe { libc::signalfd(-1, &all_but(&[]), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) } {
                -1 => return Err(io::Error::last_os_error()),
                // SAFETY: as above.
                descriptor => unsafe { File::from_raw_fd(descriptor) },
            };
        let (inherited_mask, sigchld_was_ignored) = (set_mask(&all_but(&[])), is_ignored(libc::SIGCHLD));
        // While it is ignored, the kernel keeps no child's status.
        set_ignored(libc::SIGCHLD, false);
        Ok(Self { pending, inherited_mask, sigchld_was_ignored })
    }

    /// Has the command start with the mask and the ignored signals that this process started with.
    pub fn bequeath(&self, command: &mut Command) {
        let Self { inherited_mask, sigchld_was_ignored, .. } = *self;
        let restore = move || {
            set_ignored(libc::SIGPIPE, SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed));
            set_ignored(libc::SIGCHLD, sigchld_was_ignored);
            set_mask(&inherited_mask);
            Ok(())
        };
        // SAFETY: these calls are async-signal-safe.
        unsafe { command.pre_exec(restore) };
    }

    /// Whether the signal was neither blocked nor ignored at the start.
    pub fn is_heeded(&self, signal: c_int) -> bool {
        // SAFETY: the set is valid.
        !is_ignored(signal) && unsafe { libc::sigismember(&self.inherited_mask, signal) } == 0
    }

    pub fn is_pending(&self, signal: c_int) -> bool {
        let mut pending = all_but(&[]);
        // SAFETY: the set is valid.
        unsafe { libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal) == 1 }
    }

    /// The pending signals, in the form that [`Arrival::parse`] reads.
    pub fn take_records(&self) -> Vec<[u8; Arrival::BYTES]> {
        let next = || {
            let mut record = [0; Arrival::BYTES];
            (&self.pending).read_exact(&mut record).ok().map(|()| record)
        };
        iter::from_fn(next).collect()
    }

    pub fn take(&self) -> Vec<Arrival> {
        self.take_records().iter().map(Arrival::parse).collect()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pending.as_fd()
    }
}
