//! Copies and fills in a queue's order, which the real ROCr carries out over the simulated copy engines.

use hsa_loader::{Buffer, Runtime};

use super::dispatch::{idle, saxpy};
use crate::support::assert_mentions;
use crate::support::gpu::*;
use crate::support::launch::PATIENCE;
use crate::support::object::Object;

/// Only with a large BAR can a GPU reach the other's memory.
#[test]
#[ignore = "needs ROCr"]
fn seeded_copies_between_all_kinds_of_memory_equal_those_between_vectors() {
    const LENGTH: usize = 30_000;
    for (gpus, are_peers) in [("gfx90a,gfx1030", false), ("gfx90a:large-bar,gfx90a:large-bar", true)] {
        on_simulated(gpus, |_| {
            let devices = Runtime::open().unwrap().devices().to_vec();
            let kinds =
                devices.iter().flat_map(|it| [it.buffer(LENGTH).unwrap(), it.host_buffer(LENGTH).unwrap()]);
            let buffers: Vec<Buffer<[u8; 3]>> = kinds.collect();
            let (queue, mut random) =
                (devices[0].queue_with_capacity(1).unwrap(), fastrand::Rng::with_seed(1));
            let (mut model, mut downloads) = (vec![vec![[0; 3]; LENGTH]; 4], Vec::new());
            for step in 0..160 {
                let (to, from) = (step % 4, step / 4 % 4);
                let length = [0, 1, 7, 5461, 5462, random.usize(..LENGTH / 2)][random.usize(..6)];
                let [low, high] = [0, LENGTH / 2].map(|half| half + random.usize(..=LENGTH / 2 - length));
                let [target, source] =
                    if random.bool() { [low, high] } else { [high, low] }.map(|at| at..at + length);
                let part = |buffer: usize, range: &std::ops::Range<usize>| {
                    buffers[buffer].slice(range.clone()).unwrap()
                };
                // The queue's GPU can write all but the other's memory.
                let (own, mut value) = ([0, 1, 3][step % 3], || [(); 3].map(|()| random.u8(..)));
                if step % 2 == 0 {
                    let value = value();
                    queue.fill(part(own, &source), value).unwrap();
                    model[own][source.clone()].fill(value);
                } else {
                    let values = Vec::from_iter(source.clone().map(|_| value()));
                    queue.write(part(own, &source), &values).unwrap();
                    model[own][source.clone()].copy_from_slice(&values);
                }
                queue.copy(part(to, &target), part(from, &source)).unwrap();
                let copied = model[from][source].to_vec();
                model[to][target.clone()].copy_from_slice(&copied);
                downloads.push((queue.read(part(to, &target)).unwrap(), copied));
            }
            for (step, (download, expected)) in downloads.into_iter().enumerate() {
                assert!(download.wait(PATIENCE).unwrap() == expected, "step {step}");
            }
            assert!(buffers.iter().map(|buffer| buffer.to_vec().unwrap()).eq(model));
            assert_eq!(is_mapped(0, buffers[2].address()), are_peers);
        });
    }
}

#[test]
#[ignore = "needs ROCr"]
fn copies_and_fills_work_on_every_gpu() {
    on_every_gpu(|device| {
        let (queue, data) = (device.queue().unwrap(), device.buffer::<u64>(5000).unwrap());
        queue.fill(data.slice(1..).unwrap(), u64::MAX - 1).unwrap();
        queue.write(data.slice(2..=3).unwrap(), &[5, 6]).unwrap();
        queue.copy(data.slice(4998..).unwrap(), data.slice(..2).unwrap()).unwrap();
        let mut expected = vec![u64::MAX - 1; 5000];
        (expected[0], expected[2], expected[3], expected[4998]) = (0, 5, 6, 0);
        assert_eq!(queue.read(&data).unwrap().wait(PATIENCE).unwrap(), expected);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_buffer_takes_its_size_from_the_free_memory() {
    on_simulated("gfx90a", |rocr| {
        let device = device();
        if rocr == Rocr::V5_2_3 {
            return assert!(device.free_memory_bytes().is_err());
        }
        drop(device.buffer::<u8>(1).unwrap());
        let (before, _buffer) = (device.free_memory_bytes().unwrap(), device.buffer::<u8>(8 << 20).unwrap());
        assert_eq!(before - device.free_memory_bytes().unwrap(), 8 << 20);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn the_host_has_a_host_buffers_elements_only_while_no_queue_does() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let (queue, mut host, mut own) = (
            device.queue().unwrap(),
            device.host_buffer::<u16>(2).unwrap(),
            device.buffer::<u16>(2).unwrap(),
        );
        host.host_slice().unwrap()[0] = 5;
        queue.copy(host.slice(1..).unwrap(), host.slice(..1).unwrap()).unwrap();
        assert_mentions(&host.host_slice().unwrap_err().to_string(), &["a queue still has"]);
        queue.wait(PATIENCE).unwrap();
        assert_eq!(host.host_slice().unwrap(), [5, 5]);
        assert_mentions(&own.host_slice().unwrap_err().to_string(), &["GPU's memory"]);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_wrong_copy_is_refused_with_its_numbers() {
    on_simulated("gfx90a,gfx90a", |_| {
        let devices = Runtime::open().unwrap().devices().to_vec();
        let (queue, data) = (devices[0].queue().unwrap(), devices[0].buffer::<u32>(10).unwrap());
        let part = |range| data.slice(range).unwrap();
        let refusals = [
            (queue.copy(part(0..4), part(5..10)), "5 elements and the destination 4"),
            (queue.write(&data, &[1]), "1 elements and the destination 10"),
            (queue.copy(part(0..4), part(3..7)), "share 4 bytes"),
            (queue.fill(&devices[1].buffer::<u32>(1).unwrap(), 0), "GPU 1"),
        ];
        refusals
            .into_iter()
            .for_each(|(result, words)| assert_mentions(&result.unwrap_err().to_string(), &[words]));
        let (start, end) = (3, 2);
        assert!(
            [start..end, 0..11, 11..11, usize::MAX..usize::MAX].into_iter().all(|it| data.slice(it).is_err())
        );
        assert!(data.slice(..=usize::MAX).is_err() && data.slice(11..).is_err() && part(10..10).is_empty());
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_variable_is_typed_and_can_be_copied_in_order() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let (queue, counter) = (
            device.queue().unwrap(),
            device.load_bytes(&Object::sample().0).unwrap().global("counter").unwrap(),
        );
        counter.set(1.5_f32).unwrap();
        assert_eq!(counter.read().unwrap(), 1.5_f32.to_le_bytes());
        let (halves, mut again) = (counter.as_buffer::<u16>().unwrap(), counter.as_buffer::<u16>().unwrap());
        queue.write(halves.slice(..1).unwrap(), &[9]).unwrap().wait(PATIENCE).unwrap();
        assert_eq!(counter.get::<u32>().unwrap(), 0x3fc0_0009);
        assert_mentions(&counter.get::<u64>().unwrap_err().to_string(), &["8 bytes", "`counter` has 4"]);
        assert!(counter.as_buffer::<[u8; 3]>().is_err() && counter.as_buffer::<[u8; 0]>().is_err());
        assert!(again.copy_from(0, &halves).is_err());
        drop((counter, again));
        assert_eq!(halves.to_vec().unwrap(), [9, 0x3fc0]);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_copy_waits_for_the_kernel_before_it_and_keeps_its_memory_until_it_is_done() {
    on_simulated("gfx90a", |_| {
        let device = device();
        let (queue, kernel) = (device.queue().unwrap(), saxpy(&device));
        let (source, target) = (device.buffer::<u8>(8 << 20).unwrap(), device.host_buffer::<u8>(1).unwrap());
        // SAFETY: the host can use a host buffer's address, and the test reads it only while it lives.
        let arrived =
            || unsafe { std::ptr::with_exposed_provenance::<u8>(target.address() as usize).read_volatile() };
        queue.write(source.slice(..1).unwrap(), &[7]).unwrap().wait(PATIENCE).unwrap();
        hold_dispatches(true);
        idle(&queue, &kernel, 0).unwrap();
        let (copied, address) = (queue.copy(&target, source.slice(..1).unwrap()).unwrap(), source.address());
        // More than ROCr's own queue for copies has room for. They hold up nothing else.
        let halves = [..1 << 20, ..2 << 20]
            .map(|end| source.slice(end).unwrap().slice(end.end - (1 << 20)..).unwrap());
        (0..40).for_each(|_| drop(queue.copy(halves[0], halves[1]).unwrap()));
        assert_eq!(
            (device.buffer::<u8>(1).unwrap().to_vec().unwrap(), saxpy(&device).warnings().len()),
            (vec![0], 0)
        );
        drop(source);
        assert!(copied.wait(std::time::Duration::from_millis(30)).is_err() && copied.time().is_err());
        assert_eq!((arrived(), is_mapped(0, address)), (0, true));
        hold_dispatches(false);
        copied.wait(PATIENCE).unwrap();
        assert_eq!(arrived(), 7);
    });
}
