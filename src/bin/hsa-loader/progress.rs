use std::io::{IsTerminal, stderr};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::escape::shown_path;

const QUIET_FOR: Duration = Duration::from_millis(500);

/// A line on standard error, shown only on a terminal and only once the work has taken a while.
pub struct Progress {
    bar: ProgressBar,
    /// Dropping it tells the thread that would show the line that the work is done.
    _running: Sender<()>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} object {human_pos}, in {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden())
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
        Self { bar, _running: running }
    }

    pub fn reached(&self, file: &Path) {
        self.bar.inc(1);
        if !self.bar.is_hidden() {
            self.bar.set_message(shown_path(file));
        }
    }
}
