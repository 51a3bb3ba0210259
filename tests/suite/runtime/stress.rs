//! Many threads use and drop every kind of handle, in seeded orders.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::thread;

use hsa_loader::{
    AsArgument, Buffer, Completion, Device, Error, Launch, LoadedKernel, Module, Queue, Result, Runtime,
};

use super::dispatch::returns;
use crate::support::gpu::*;
use crate::support::launch::PATIENCE;
use crate::support::tools::{hip, source};

const THREADS: u64 = 16;

type Handle = Box<dyn Any + Send>;

fn some<T: Clone + 'static>(pool: &Mutex<Vec<Handle>>, random: &mut fastrand::Rng) -> Option<T> {
    random
        .choice(Vec::from_iter(pool.lock().unwrap().iter().filter_map(|it| it.downcast_ref::<T>())))
        .cloned()
}

struct Round {
    seed: u64,
    /// With init and fini kernels. The one that is not optimised takes every service.
    objects: [Vec<u8>; 2],
    /// Then nothing is cooperative, since ROCr would end the process.
    has_traps: bool,
}

impl Round {
    /// Does one thing with handles that any thread may have made, and gives the handle that comes of it. The first pool
    /// is the device's.
    fn work(
        &self,
        device: &Device,
        [own, any]: [&Mutex<Vec<Handle>>; 2],
        random: &mut fastrand::Rng,
    ) -> Option<Result<Handle>> {
        type Shared = Arc<Buffer<f32>>;
        fn kept<T: Any + Send>(result: Result<T>) -> Result<Handle> {
            result.map(|handle| Box::new(handle) as Handle)
        }
        let (queue, buffer) = (some::<Queue>(own, random), some::<Shared>(own, random));
        Some(match random.u8(..17) {
            0 => kept(device.queue_with_capacity(1)),
            1 => kept(device.load_bytes(&self.objects[random.usize(..2)])),
            2 => kept(some::<Module>(own, random)?.kernel("report")),
            3 => kept(some::<Module>(own, random)?.global("state").unwrap().as_buffer().map(Shared::new)),
            4 => kept(device.buffer(1 << 19).map(Shared::new)),
            5 => kept(device.host_buffer(1).map(Shared::new)),
            kind @ 6..=9 => {
                let (queue, buffer, kernel) = (queue?, buffer?, some::<LoadedKernel>(own, random)?);
                let (launch, arguments) = (Launch::blocks([1], [1]), [buffer.as_argument()]);
                let cooperates =
                    kind == 9 && !self.has_traps && device.target().processor().to_string() == "gfx942";
                // SAFETY: the simulated GPU runs no code.
                kept(unsafe {
                    match cooperates {
                        true => queue.dispatch_cooperative(&kernel, &launch, &arguments),
                        false => queue.dispatch(&kernel, &launch, &arguments),
                    }
                })
            }
            10 | 11 => {
                let (to, from) = (buffer?, some::<Shared>(any, random)?);
                let ends = (to.address() != from.address())
                    .then(|| [&to, &from].map(|it| it.slice(..1).unwrap()))?;
                kept(queue?.copy(ends[0], ends[1]))
            }
            12 => kept(queue?.fill(buffer?.slice(..1).unwrap(), 1.0)),
            13 => kept(queue?.read(buffer?.slice(..1).unwrap())),
            14 | 15 => {
                let (queue, event) = (queue?, some::<Completion>(any, random)?);
                kept(queue.wait_for(&event).and_then(|()| queue.record()))
            }
            _ => kept(some::<Completion>(any, random)?.wait(PATIENCE).map(|()| device.clone())),
        })
    }
}

/// Gives how many handles were made.
fn run(round: &Round) -> usize {
    let seed = round.seed;
    let pools = [(); 2].map(|()| Mutex::new(Vec::<Handle>::new()));
    let drop_one = |pool: &Mutex<Vec<Handle>>, keep: usize, random: &mut fastrand::Rng| {
        let mut handles = pool.lock().unwrap();
        let (count, handles) = (handles.len(), &mut *handles);
        (count > keep).then(|| handles.swap_remove(random.usize(..count)))
    };
    let use_handles = |number: u64| {
        // Each opens ROCr for itself, so the last handle that is dropped shuts it down.
        let (devices, mut random) =
            (Runtime::open().unwrap().devices().to_vec(), fastrand::Rng::with_seed(seed + number));
        let mut made = 0;
        for step in 0..80 {
            let [gpu, other] = [random.usize(..2), random.usize(..2)];
            if round.has_traps && step == 30 + 3 * number {
                fail_next_dispatch(1 << 31);
            }
            let handle = match round.work(&devices[gpu], [&pools[gpu], &pools[other]], &mut random) {
                Some(Err(Error::Runtime { message, .. }))
                    if round.has_traps && message.contains("EXCEPTION") =>
                {
                    None
                }
                other => other.map(Result::unwrap),
            };
            made += usize::from(handle.is_some());
            pools[gpu].lock().unwrap().extend(handle);
            drop(drop_one(&pools[other], 48, &mut random));
        }
        drop(devices);
        made
    };
    let made = thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|number| scope.spawn(move || use_handles(number))));
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    thread::scope(|scope| {
        for number in 0..THREADS {
            let (pool, mut random) = (&pools[number as usize % 2], fastrand::Rng::with_seed(seed + number));
            scope.spawn(move || while drop_one(pool, 0, &mut random).is_some() {});
        }
    });
    made
}

/// `STRESS_ROUNDS` sets the number of rounds.
#[test]
#[ignore = "needs ROCr and clang"]
fn sixteen_threads_that_drop_in_any_order_neither_leak_nor_hang() {
    let gpu_of = |rocr| if rocr == Rocr::V5_2_3 { "gfx90a" } else { "gfx942" };
    if setup_of_this_child().is_none() {
        for (rocr, gpu) in RUNTIMES.map(|rocr| (rocr, gpu_of(rocr))) {
            expect_pass(rocr.simulate(&mut this_test_again(gpu), &format!("{gpu},{gpu}")));
        }
        return;
    }
    let (gpu, code) = (setup_of_this_child().unwrap(), source("lifetime.hip"));
    let objects =
        ["-O0", "-O2"].map(|level| hip(&code, &gpu, &format!("{level} -Xclang -fgpu-allow-device-init")));
    drop(device().queue().unwrap());
    let of_a_stopped_runtime = (live_allocations(), live_device_bytes());
    for number in 0..std::env::var("STRESS_ROUNDS").map_or(2, |rounds| rounds.parse().unwrap()) {
        let round = Round { seed: number * THREADS, objects: objects.clone(), has_traps: number % 2 == 1 };
        returns(move || assert!(run(&round) > 300));
        fail_next_dispatch(0);
        assert_eq!((live_allocations(), live_device_bytes()), of_a_stopped_runtime, "round {number}");
    }
    assert!(completed_dispatches() > 50);
}
