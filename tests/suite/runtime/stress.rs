//! Many threads use and drop every kind of handle, in seeded orders.

use std::any::Any;
use std::sync::Mutex;
use std::thread;

use hsa_loader::{Buffer, Completion, Device, Launch, LoadedKernel, Module, Queue, Runtime};

use super::dispatch::returns;
use crate::support::gpu::*;
use crate::support::launch::{PATIENCE, dispatch};
use crate::support::object::Object;

const THREADS: u64 = 16;

type Handle = Box<dyn Any + Send>;

fn some<T: Clone + 'static>(pool: &Mutex<Vec<Handle>>, random: &mut fastrand::Rng) -> Option<T> {
    random
        .choice(Vec::from_iter(pool.lock().unwrap().iter().filter_map(|it| it.downcast_ref::<T>())))
        .cloned()
}

/// Does one thing with handles of one GPU that any thread may have made, and gives the handle that comes of it.
fn work(
    device: &Device,
    pools: [&Mutex<Vec<Handle>>; 2],
    object: &[u8],
    random: &mut fastrand::Rng,
) -> Option<Handle> {
    type Shared = std::sync::Arc<Buffer<f32>>;
    let [own, any] = pools;
    let (queue, buffer) = (some::<Queue>(own, random), some::<Shared>(own, random));
    Some(match random.u8(..16) {
        0 => Box::new(device.queue_with_capacity(1).unwrap()),
        1 => Box::new(device.load_bytes(object).unwrap()),
        2 => Box::new(some::<Module>(own, random)?.kernel("saxpy").unwrap()),
        3 => Box::new(Shared::new(
            some::<Module>(own, random)?.global("counter").unwrap().as_buffer().unwrap(),
        )),
        4 => Box::new(Shared::new(device.buffer(1 << 19).unwrap())),
        5 => Box::new(Shared::new(device.host_buffer(1).unwrap())),
        6..=8 => {
            let (buffer, kernel) = (buffer?, some::<LoadedKernel>(own, random)?);
            Box::new(
                dispatch(&queue?, &kernel, Launch::blocks([1], [1]), &[&0, &*buffer, &*buffer, &1]).unwrap(),
            )
        }
        9 | 10 => {
            let (to, from) = (buffer?, some::<Shared>(any, random)?);
            let ends =
                (to.address() != from.address()).then(|| [&to, &from].map(|it| it.slice(..1).unwrap()))?;
            Box::new(queue?.copy(ends[0], ends[1]).unwrap())
        }
        11 => Box::new(queue?.fill(buffer?.slice(..1).unwrap(), 1.0).unwrap()),
        12 => Box::new(queue?.read(buffer?.slice(..1).unwrap()).unwrap()),
        13 | 14 => {
            let queue = queue?;
            queue.wait_for(&some::<Completion>(any, random)?).unwrap();
            Box::new(queue.record().unwrap())
        }
        _ => Box::new(some::<Completion>(any, random)?.wait(PATIENCE).map(|()| device.clone()).unwrap()),
    })
}

/// Gives how many handles were made.
fn round(seed: u64, object: &[u8]) -> usize {
    let pools = [(); 2].map(|()| Mutex::new(Vec::<Handle>::new()));
    let drop_one = |pool: &Mutex<Vec<Handle>>, keep: usize, random: &mut fastrand::Rng| {
        let mut handles = pool.lock().unwrap();
        let (count, handles) = (handles.len(), &mut *handles);
        (count > keep).then(|| handles.swap_remove(random.usize(..count)))
    };
    let run = |number: u64| {
        // Each opens ROCr for itself, so the last handle that is dropped shuts it down.
        let (devices, mut random) =
            (Runtime::open().unwrap().devices().to_vec(), fastrand::Rng::with_seed(seed + number));
        let mut made = 0;
        for _ in 0..120 {
            let [gpu, other] = [random.usize(..2), random.usize(..2)];
            let handle = work(&devices[gpu], [&pools[gpu], &pools[other]], object, &mut random);
            made += usize::from(handle.is_some());
            pools[gpu].lock().unwrap().extend(handle);
            drop(drop_one(&pools[other], 48, &mut random));
        }
        drop(devices);
        made
    };
    let made = thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|number| scope.spawn(move || run(number))));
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
#[ignore = "needs ROCr"]
fn sixteen_threads_that_drop_in_any_order_neither_leak_nor_hang() {
    on_simulated("gfx90a,gfx90a", |_| {
        drop(device().queue().unwrap());
        let of_a_stopped_runtime = (live_allocations(), live_device_bytes());
        for seed in 0..std::env::var("STRESS_ROUNDS").map_or(2, |rounds| rounds.parse().unwrap()) {
            returns(move || assert!(round(seed * THREADS, &Object::sample().0) > 600));
            assert_eq!((live_allocations(), live_device_bytes()), of_a_stopped_runtime, "seed {seed}");
        }
        assert!(completed_dispatches() > 50);
    });
}
