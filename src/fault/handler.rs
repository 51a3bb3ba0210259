//! What a handler of ROCr's needs, so that the process ends as it would have, after one explanation.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(10);

/// An HSA extension that no ROCr has. A tool that explains the process's faults answers
/// `hsa_system_get_major_extension_table` for it with success and no table, and then [`Runtime`](crate::Runtime)
/// leaves that to the tool.
pub const EXPLAINING_TOOL_EXTENSION: u16 = 0x484c;

/// Runs `explain` on a thread of its own, and waits for it for at most ten seconds.
///
/// The program may be waiting for the failed kernel with any lock held: one of ROCr's, its logger's, or that of a full
/// pipe. Neither that nor a panic then keeps ROCr's thread from going on to end the process.
pub fn run_aside(explain: impl FnOnce() + Send + 'static) {
    run_for_at_most(PATIENCE, explain);
}

fn run_for_at_most(patience: Duration, work: impl FnOnce() + Send + 'static) {
    let (running, has_ended) = mpsc::channel::<()>();
    let work = move || {
        work();
        drop(running);
    };
    // If there is no thread to be had, the sender is dropped with the work.
    _ = thread::Builder::new().name("hsa-loader-fault".into()).spawn(work);
    _ = has_ended.recv_timeout(patience);
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;

    #[test]
    fn it_waits_for_work_that_ends_but_not_for_a_lock_that_is_held() {
        let count = Arc::new(Mutex::new(0));
        let add = |count: Arc<Mutex<i32>>| move || *count.lock().unwrap() += 1;
        run_for_at_most(Duration::MAX, add(count.clone()));
        run_for_at_most(Duration::MAX, || panic!("on purpose"));
        let held = count.lock().unwrap();
        run_for_at_most(Duration::from_millis(10), add(count.clone()));
        assert_eq!(*held, 1);
    }
}
