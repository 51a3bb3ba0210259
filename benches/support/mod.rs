//! The clock of the benchmarks that compare two pieces of work in one process.

use std::time::{Duration, Instant};

fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// ROCr spins until the simulated GPU next polls. Without a pause of random length, each side would start just after
/// a poll, and its time would be rounded to whole intervals.
fn pause(random: &mut fastrand::Rng) {
    let end = Instant::now() + Duration::from_micros(random.u64(..500));
    while Instant::now() < end {}
}

/// The sides take turns. Gives the median of each one's CPU time on this thread, in seconds.
pub(crate) fn medians<const N: usize>(turns: usize, mut sides: [&mut dyn FnMut(); N]) -> [f64; N] {
    let (mut times, mut random) = ([const { Vec::new() }; N], fastrand::Rng::with_seed(0));
    for _ in 0..turns {
        for (side, times) in sides.iter_mut().zip(&mut times) {
            pause(&mut random);
            let start = thread_time();
            side();
            times.push(thread_time() - start);
        }
    }
    times.map(|mut times| times.select_nth_unstable(turns / 2).1.as_secs_f64())
}

/// Such as `bound 10: met`.
pub(crate) fn verdict(goal: &str, figure: f64, most: f64) -> String {
    format!("{goal} {most}: {}", if figure <= most { "met" } else { "MISSED" })
}
