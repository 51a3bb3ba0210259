use std::io::{IsTerminal, stderr};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::output::counted;

const QUIET_FOR: Duration = Duration::from_millis(500);

/// A bar on standard error, shown only on a terminal and only once the work has taken a while.
pub struct Progress {
    bar: ProgressBar,
    objects: AtomicUsize,
    /// Dropping it tells the thread that would show the bar that the work is done.
    _running: Sender<()>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {bar:30} {pos}/{len} files, {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden())
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        let ((running, done), shown) = (mpsc::channel(), bar.downgrade());
        let show_if_long = move || {
            let is_long = done.recv_timeout(QUIET_FOR) == Err(RecvTimeoutError::Timeout);
            if let Some(bar) = is_long.then(|| shown.upgrade()).flatten() {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                bar.enable_steady_tick(Duration::from_millis(100));
            }
        };
        if stderr().is_terminal() {
            std::thread::spawn(show_if_long);
        }
        Self { bar, objects: AtomicUsize::new(0), _running: running }
    }

    pub fn expect_files(&self, count: usize) {
        self.bar.inc_length(count as u64);
    }

    pub fn file_done(&self) {
        self.bar.inc(1);
    }

    pub fn object_done(&self) {
        self.bar.set_message(counted(self.objects.fetch_add(1, Ordering::Relaxed) + 1, "object"));
    }
}
