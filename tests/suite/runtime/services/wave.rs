//! The device's side of each protocol. `hip.rs` proves it against HIP.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use hsa_loader::{CodeObject, ValueKind};

use super::calls::Call;
use crate::support::HANG_GUARD;
use crate::support::gpu::*;

/// The first argument of the kernel whose waves are played.
pub(super) const MARK: u64 = 0x6d61_726b_6564_2121;

pub(super) const PRINTF: u32 = 2;
pub(super) const DEVICE_MEMORY: u32 = 3;

pub(super) fn until<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = found() {
            return value;
        }
        assert!(start.elapsed() < HANG_GUARD);
        std::thread::sleep(Duration::from_micros(20));
    }
}

/// Waits until this kernel is held, letting others pass, and gives its hidden pointer of that kind.
pub(super) fn hidden_pointer(object: &[u8], kernel: &str, kind: ValueKind) -> u64 {
    let object = CodeObject::parse(object).unwrap();
    let offset = object.kernel(kernel).unwrap().arguments().find(|it| it.kind() == kind).unwrap().offset();
    while until(|| held_argument(0)) != MARK {
        let_one_dispatch_pass();
    }
    held_argument(offset.into()).unwrap()
}

/// Host memory, which the GPU has at the same address.
fn at<T>(address: u64) -> &'static T {
    assert!(is_mapped(0, address), "{address:#x}");
    // SAFETY: it is mapped while the dispatch is held, and only atomics are asked for.
    unsafe { &*std::ptr::with_exposed_provenance(address as usize) }
}

/// One wave's request: the service, and the active lanes with their words.
pub(super) type Packet = (u32, Vec<(usize, Vec<u64>)>);

#[repr(C)]
pub(super) struct Header {
    pub(super) next: AtomicU64,
    active: AtomicU64,
    service: AtomicU32,
    control: AtomicU32,
}

#[repr(C)]
pub(super) struct Hostcall {
    headers: AtomicU64,
    payloads: AtomicU64,
    doorbell: AtomicU64,
    free: AtomicU64,
    ready: AtomicU64,
    mask: AtomicU64,
}

impl Hostcall {
    pub(super) fn of(object: &[u8], kernel: &str) -> &'static Self {
        at(hidden_pointer(object, kernel, ValueKind::HIDDEN_HOSTCALL_BUFFER))
    }

    pub(super) fn at(address: u64) -> &'static Self {
        at(address)
    }

    pub(super) fn header(&self, pointer: u64) -> &Header {
        at(self.headers.load(SeqCst) + (pointer & self.mask.load(SeqCst)) * 24)
    }

    fn payload(&self, pointer: u64) -> &[[AtomicU64; 8]; 64] {
        at(self.payloads.load(SeqCst) + (pointer & self.mask.load(SeqCst)) * 4096)
    }

    /// How many waves can have a packet at once.
    pub(super) fn free_packets(&self) -> usize {
        let non_null = |pointer: &AtomicU64| Some(pointer.load(SeqCst)).filter(|pointer| *pointer != 0);
        std::iter::successors(non_null(&self.free), |top| non_null(&self.header(*top).next)).count()
    }

    /// These waves all push before the host looks, so its order is the same in every run. Gives each lane's answer.
    pub(super) fn exchange(&self, packets: &[Packet]) -> Vec<Vec<u64>> {
        self.exchange_after(packets, |_| ())
    }

    /// `meddle` gets the packets' pointers just before the host can see them.
    pub(super) fn exchange_after(&self, packets: &[Packet], meddle: impl FnOnce(&[u64])) -> Vec<Vec<u64>> {
        let mut top = 0;
        let pointers = Vec::from_iter(packets.iter().map(|(service, lanes)| {
            let pointer = self.free.load(SeqCst);
            let (header, payload) = (self.header(pointer), self.payload(pointer));
            self.free.store(header.next.swap(top, SeqCst), SeqCst);
            for (lane, words) in lanes {
                let words = words.iter().chain(&[0; 8]);
                payload[*lane].iter().zip(words).for_each(|(place, word)| place.store(*word, SeqCst));
            }
            header.active.store(lanes.iter().map(|(lane, _)| 1 << lane).sum(), SeqCst);
            header.service.store(*service, SeqCst);
            header.control.store(1, SeqCst);
            top = pointer;
            pointer
        }));
        meddle(&pointers);
        self.ready.store(top, SeqCst);
        add_to_signal(0, self.doorbell.load(SeqCst));
        let receive = |(&pointer, (_, lanes)): (&u64, &Packet)| {
            let (header, payload) = (self.header(pointer), self.payload(pointer));
            until(|| (header.control.load(SeqCst) & 1 == 0).then_some(()));
            // A packet goes back with a higher tag.
            header.next.store(self.free.swap(pointer + self.mask.load(SeqCst) + 1, SeqCst), SeqCst);
            lanes.iter().map(|(lane, _)| payload[*lane][0].load(SeqCst)).collect()
        };
        pointers.iter().zip(packets).map(receive).collect()
    }

    /// One lane's call, from a wave that races with others and with the host for both stacks.
    pub(super) fn print_racing(&self, call: &Call) {
        let push = |stack: &AtomicU64, pointer: u64| {
            let link = |top| {
                self.header(pointer).next.store(top, SeqCst);
                Some(pointer)
            };
            stack.fetch_update(SeqCst, SeqCst, link).unwrap();
        };
        let (parts, mut answer) = (call.parts(), 1);
        for (index, words) in parts.iter().enumerate() {
            let pop = |top| Some(self.header(top).next.load(SeqCst));
            let pointer = self.free.fetch_update(SeqCst, SeqCst, pop).unwrap();
            let (header, lane) = (self.header(pointer), &self.payload(pointer)[0]);
            let first =
                answer & !(7 << 5) | (words.len() as u64) << 5 | u64::from(index + 1 == parts.len()) << 1;
            lane.iter().zip([first].iter().chain(words)).for_each(|(place, word)| place.store(*word, SeqCst));
            header.active.store(1, SeqCst);
            header.service.store(PRINTF, SeqCst);
            header.control.store(1, SeqCst);
            push(&self.ready, pointer);
            add_to_signal(0, self.doorbell.load(SeqCst));
            until(|| (header.control.load(SeqCst) & 1 == 0).then_some(()));
            answer = lane[0].load(SeqCst);
            push(&self.free, pointer + self.mask.load(SeqCst) + 1);
        }
    }

    pub(super) fn ask(&self, service: u32, words: &[u64]) -> u64 {
        self.exchange(&[(service, vec![(0, words.into())])])[0][0]
    }

    /// Each call is one lane's, and the lanes and waves take their turns as the seed says. Gives what each returns.
    pub(super) fn print(&self, calls: &[Call], seed: u64) -> Vec<i32> {
        const BEGIN: u64 = 1;
        const END: u64 = 2;
        const LENGTH: u64 = 7 << 5;
        let mut random = fastrand::Rng::with_seed(seed);
        let mut parts = Vec::from_iter(calls.iter().map(|call| call.parts().into_iter()));
        let mut answers = vec![BEGIN; calls.len()];
        while parts.iter().any(|left| left.len() > 0) {
            let mut turns =
                Vec::from_iter((0..calls.len()).filter(|call| parts[*call].len() > 0 && random.u8(..4) > 0));
            let mut lane_of = |&call: &usize| {
                let words = parts[call].next().unwrap();
                let end = if parts[call].len() == 0 { END } else { 0 };
                (call % 64, [vec![answers[call] & !LENGTH | (words.len() as u64) << 5 | end], words].concat())
            };
            let mut waves = Vec::from_iter(turns.chunk_by(|a, b| a / 64 == b / 64));
            random.shuffle(&mut waves);
            let packets =
                Vec::from_iter(waves.iter().map(|wave| (PRINTF, wave.iter().map(&mut lane_of).collect())));
            turns = waves.concat();
            turns
                .into_iter()
                .zip(self.exchange(&packets).concat())
                .for_each(|(call, answer)| answers[call] = answer);
        }
        answers.into_iter().map(|answer| answer as i32).collect()
    }
}

#[repr(C)]
pub(super) struct PrintfBuffer {
    pub(super) used: AtomicU32,
    pub(super) room: AtomicU32,
}

impl PrintfBuffer {
    pub(super) fn of(object: &[u8], kernel: &str) -> &'static Self {
        at(hidden_pointer(object, kernel, ValueKind::HIDDEN_PRINTF_BUFFER))
    }

    pub(super) fn append(&self, records: &[u8]) {
        let start = self.used.fetch_add(records.len() as u32, SeqCst);
        assert!(self.used.load(SeqCst) + 8 <= self.room.load(SeqCst));
        let start = std::ptr::from_ref(self).expose_provenance() as u64 + 8 + u64::from(start);
        for (word, address) in records.as_chunks().0.iter().zip((start..).step_by(4)) {
            at::<AtomicU32>(address).store(u32::from_le_bytes(*word), SeqCst);
        }
    }
}
