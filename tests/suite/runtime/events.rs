//! Queues that wait for each other, what becomes of them when one stops, and the GPU's time stamps.

use std::thread;
use std::time::{Duration, Instant};

use hsa_loader::Runtime;

use super::dispatch::{idle, returns, saxpy};
use crate::support::assert_mentions;
use crate::support::gpu::*;
use crate::support::launch::PATIENCE;

const TRAP: u64 = 1 << 31;

#[test]
#[ignore = "needs ROCr"]
fn a_queue_waits_for_an_event_of_another_gpu_and_for_nothing_after_it() {
    on_simulated("gfx90a,gfx1030", |_| {
        let devices = Runtime::open().unwrap().devices().to_vec();
        let ([first, second], kernel) = ([0, 1].map(|gpu| devices[gpu].queue().unwrap()), saxpy(&devices[0]));
        hold_dispatches(true);
        let (event, later) = (idle(&first, &kernel, 1).unwrap(), idle(&first, &kernel, 2).unwrap());
        let before = second.record().unwrap();
        second.wait_for(&event).unwrap();
        first.wait_for(&event).unwrap();
        drop(event);
        let after = second.record().unwrap();
        before.wait(PATIENCE).unwrap();
        assert!(after.wait(Duration::from_millis(30)).is_err());
        let_one_dispatch_pass();
        second.wait(PATIENCE).unwrap();
        assert!(after.is_finished().unwrap() && !later.is_finished().unwrap());
        assert!(second.is_idle().unwrap() && !first.is_idle().unwrap());
        hold_dispatches(false);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_producer_that_waits_for_room_holds_up_no_wait() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let (queue, kernel) = (device.queue_with_capacity(1).unwrap(), saxpy(&device));
        hold_dispatches(true);
        (0..queue.capacity()).for_each(|tag| drop(idle(&queue, &kernel, tag).unwrap()));
        thread::scope(|scope| {
            let producer = scope.spawn(|| idle(&queue, &kernel, 0));
            thread::sleep(Duration::from_millis(50));
            let while_held = (queue.is_idle().ok(), queue.wait(Duration::ZERO).is_err());
            hold_dispatches(false);
            // If they had waited for the lock, the producer would have given up first.
            producer.join().unwrap().unwrap().wait(PATIENCE).unwrap();
            assert_eq!(while_held, (Some(false), true));
        });
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_timeout_on_either_of_two_queues_lets_both_be_dropped_in_either_order() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let kernel = saxpy(&device);
        hold_dispatches(true);
        for (late, is_reversed) in [(0, false), (0, true), (1, false), (1, true)] {
            let mut queues = [(); 2].map(|()| device.queue().unwrap());
            queues[1].wait_for(&idle(&queues[0], &kernel, 0).unwrap()).unwrap();
            assert!(queues[late].wait(Duration::ZERO).is_err());
            if is_reversed {
                queues.reverse();
            }
            returns(|| drop(queues));
        }
        assert_eq!(completed_dispatches(), 0);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn times_are_the_gpus_own_and_stay_after_later_work() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let (queue, kernel, data) =
            (device.queue().unwrap(), saxpy(&device), device.buffer::<u8>(1 << 20).unwrap());
        let (clock, pause) = (Instant::now(), Duration::from_millis(100));
        hold_dispatches(true);
        let start = queue.record().unwrap();
        let (slow, fill) = (idle(&queue, &kernel, 0).unwrap(), queue.fill(&data, 1).unwrap());
        start.wait(PATIENCE).unwrap();
        thread::sleep(pause);
        hold_dispatches(false);
        fill.wait(PATIENCE).unwrap();
        (0..20).for_each(|tag| idle(&queue, &kernel, tag).unwrap().wait(PATIENCE).unwrap());
        let elapsed = clock.elapsed();
        let [start, slow, fill] = [start, slow, fill].map(|done| done.span().unwrap());
        // ROCr estimates the rate of the GPU's clock from readings that a busy machine delays.
        let held = slow.end - start.end;
        assert!(pause / 2 < held && held < elapsed * 2, "{held:?} {elapsed:?}");
        assert!(
            slow.start < slow.end && fill.start < fill.end && start.end < fill.start,
            "{start:?} {slow:?} {fill:?}"
        );
    });
}

#[test]
#[ignore = "needs ROCr"]
fn what_waits_for_a_stopped_queue_fails_and_blocks_no_other_copy() {
    on_simulated("gfx90a", |_| {
        for is_dropped in [false, true] {
            let device = device();
            let ([first, second, third], kernel) =
                ([(); 3].map(|()| device.queue().unwrap()), saxpy(&device));
            let data = device.buffer::<u8>(1 << 20).unwrap();
            let before = completed_dispatches();
            hold_dispatches(true);
            let stuck = idle(&first, &kernel, 1).unwrap();
            let (own, earlier) = (first.read(&data).unwrap(), second.record().unwrap());
            second.wait_for(&stuck).unwrap();
            let waiting = second.read(&data).unwrap();
            idle(&second, &kernel, 2).unwrap();
            third.wait_for(waiting.completion()).unwrap();
            let last = third.fill(&data, 1).unwrap();
            let words = if is_dropped {
                assert!(stuck.wait(Duration::ZERO).is_err());
                returns(|| drop((first, stuck, own)));
                hold_dispatches(false);
                "timed out"
            } else {
                fail_next_dispatch(TRAP);
                hold_dispatches(false);
                assert_mentions(&own.wait(PATIENCE).unwrap_err().to_string(), &["`saxpy`", "trapped"]);
                let late = device.queue().unwrap();
                late.wait_for(&stuck).unwrap();
                assert_mentions(&late.wait(PATIENCE).unwrap_err().to_string(), &["waits for another queue"]);
                "HSA_STATUS_ERROR_EXCEPTION"
            };
            returns(move || assert!(!data.to_vec().unwrap().contains(&1)));
            for error in [
                waiting.wait(PATIENCE).unwrap_err(),
                last.wait(PATIENCE).unwrap_err(),
                second.record().unwrap_err(),
            ] {
                assert_mentions(&error.to_string(), &["waits for another queue", words]);
            }
            earlier.wait(PATIENCE).unwrap();
            assert_eq!(completed_dispatches(), before);
            returns(|| drop((second, third, waiting, last, earlier)));
        }
    });
}
