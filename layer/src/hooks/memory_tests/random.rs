//! Seeded sequences of calls.

use std::thread;

use hsa_loader::memory::{AddressSpace, Place};

use super::process::{MIB, with_layer};

const SIZES: [u64; 8] = [1, 1000, 4096, 5000, MIB + 1, 2 * MIB, 3 * MIB, 8 * MIB];

#[test]
#[ignore = "needs ROCr and gcc"]
fn the_map_agrees_with_the_page_tables_around_every_buffer_that_there_was() {
    for gpus in ["gfx90a,gfx1030", "gfx90a:large-bar:svm,gfx90a:large-bar:svm"] {
        with_layer(gpus, |it| {
            let (mut random, heap) = (fastrand::Rng::with_seed(19), vec![0_u8; 64 << 20]);
            let (mut live, mut locked, mut ever) = (Vec::new(), Vec::new(), Vec::new());
            let mut verdicts = [0; 4];
            for _ in 0..300 {
                let (bytes, gpu) = (random.choice(SIZES).unwrap(), random.u32(..2));
                match random.u32(..10) {
                    0..3 if !live.is_empty() => it.free(live.swap_remove(random.usize(..live.len()))),
                    3 | 4 if !live.is_empty() => it.allow(live[random.usize(..live.len())], gpu),
                    5 if !locked.is_empty() => it.unlock(locked.swap_remove(random.usize(..locked.len()))),
                    5 | 6 => {
                        let host = heap.as_ptr().expose_provenance() as u64 + random.u64(..56 * MIB);
                        ever.extend([(host, bytes), (it.lock(host, bytes, gpu), bytes)]);
                        locked.push(host);
                    }
                    _ => {
                        let address = it.allocate((random.u32(..3) > 0).then_some(gpu), bytes);
                        ever.push((address, bytes));
                        live.push(address);
                    }
                }
                for _ in 0..4 {
                    let (start, bytes) = ever[random.usize(..ever.len())];
                    let offsets = [0, bytes - 1, bytes, bytes + 4096, u64::MAX, random.u64(..16 * MIB)];
                    verdicts[match it.explain(gpu, start.wrapping_add(random.choice(offsets).unwrap())) {
                        Place::Live(_) => 0,
                        Place::Mapped { .. } => 1,
                        Place::Unmapped(_) => 2,
                        Place::Unknown(_) => 3,
                    }] += 1;
                }
            }
            assert!(verdicts.iter().all(|count| *count > 25) && verdicts[3] < 500, "{verdicts:?}");
        });
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn one_threads_free_never_takes_anothers_new_buffer_out_of_the_map() {
    with_layer("gfx90a", |it| {
        let before = it.live_count();
        thread::scope(|scope| {
            for bytes in 1..=4 {
                let it = &it;
                scope.spawn(move || {
                    for _ in 0..3000 {
                        let address = it.allocate(Some(0), bytes);
                        thread::yield_now();
                        assert_eq!(it.seen_by(0).live_at(address).map(|found| found.bytes), Some(bytes));
                        it.free(address);
                    }
                });
            }
        });
        assert_eq!(it.live_count(), before);
    });
}
