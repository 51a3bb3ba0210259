//! The same waves against the unmodified HIP runtime and against us.

use std::fmt::Debug;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use fastrand::Rng;
use rmpv::Value;

use super::calls::{Call, seeded_for_opencl, string};
use super::wave::{DEVICE_MEMORY, Hostcall, MARK, PrintfBuffer};
use super::{captured, object, start};
use crate::support::gpu::*;
use crate::support::hip::launch_with_hip;
use crate::support::launch::PATIENCE;
use crate::support::object::Object;

/// Gives what the waves have found under HIP, and HIP's standard output.
fn compare<T: PartialEq + Debug + Send>(
    rocr: Rocr,
    object: &[u8],
    waves: impl Fn() -> T + Sync,
) -> (T, Vec<u8>) {
    let play = || {
        let found = waves();
        hold_dispatches(false);
        found
    };
    let (theirs, their_text) = captured(|| {
        hold_dispatches(true);
        let launch =
            || launch_with_hip(rocr, object, "prints", [[64, 1, 1]; 2], 0, &[MARK.to_le_bytes().into()]);
        thread::scope(|scope| {
            let waves = scope.spawn(play);
            launch();
            waves.join().unwrap()
        })
    });
    let device = device();
    let (queue, kernel) =
        (device.queue().unwrap(), device.load_bytes(object).unwrap().kernel("prints").unwrap());
    let (ours, our_text) = captured(|| {
        hold_dispatches(true);
        let (done, found) = (start(&queue, &kernel), play());
        done.wait(PATIENCE).unwrap();
        found
    });
    for (ours, theirs) in our_text.iter().zip(&their_text) {
        let lines = |text: &[u8]| {
            Vec::from_iter(text.split(|it| *it == b'\n').map(|it| it.escape_ascii().to_string()))
        };
        lines(ours)
            .iter()
            .zip(lines(theirs))
            .for_each(|(ours, theirs)| assert_eq!(*ours, theirs, "on {rocr:?}"));
        assert_eq!(ours.len(), theirs.len());
    }
    assert_eq!(ours, theirs);
    let [output, _] = their_text;
    (theirs, output)
}

/// `PRINTF_SEED` gives other calls.
fn seed() -> u64 {
    std::env::var("PRINTF_SEED").map_or(1, |seed| seed.parse().unwrap())
}

fn seeded_calls(count: usize) -> Vec<Call> {
    let mut random = Rng::with_seed(seed());
    let known = Call::new("%s %+.2f %#x\n", &[string("known"), vec![2.5_f64.to_bits()], vec![255]]);
    [known].into_iter().chain((1..count).map(|_| Call::seeded(&mut random))).collect()
}

const KNOWN: &[u8] = b"known +2.50 0xff\n";

fn with_formats(object: Vec<u8>, formats: impl Iterator<Item = String>) -> Vec<u8> {
    Object(object).set("amdhsa.printf", Value::Array(formats.map(Value::from).collect())).0
}

fn by_hostcall(rocr: Rocr, version: u32) {
    let (object, calls) = (object(version, ""), seeded_calls(4096));
    let ((returned, _, blocks), output) = compare(rocr, &object, || {
        let hostcall = Hostcall::of(&object, "prints");
        let block = |(size, alignment): (u64, u64)| {
            let address = hostcall.ask(DEVICE_MEMORY, &[0, size]);
            let is_sound =
                address != 0 && address.is_multiple_of(alignment) && is_mapped(0, address + size - 1);
            is_sound && hostcall.ask(DEVICE_MEMORY, &[address, 0]) == address
        };
        let blocks = [(3073, 4096), (2 << 20, 2 << 20), (1 << 50, 1)].map(block);
        (hostcall.print(&calls, seed()), hostcall.free_packets(), blocks)
    });
    assert_eq!((returned[0], blocks), (KNOWN.len() as i32, [true, true, false]));
    assert!(output.windows(KNOWN.len()).any(|line| line == KNOWN));
}

fn by_hips_buffer(rocr: Rocr) {
    let calls = seeded_calls(2048);
    let hash = |index: usize| index.is_multiple_of(2).then_some((index as u64 + 1).wrapping_mul(MARK));
    let entry = |(index, call): (usize, &Call)| Some(format!("0:0:{:x},{}", hash(index)?, call.format));
    let object =
        with_formats(object(5, "-mprintf-kind=buffered"), calls.iter().enumerate().filter_map(entry));
    let (_, output) = compare(rocr, &object, || {
        let buffer = PrintfBuffer::of(&object, "prints");
        calls.iter().enumerate().for_each(|(index, call)| buffer.append(&call.record(hash(index))));
        buffer.room.load(SeqCst)
    });
    assert!(output.starts_with(KNOWN));
}

fn by_opencls_buffer(rocr: Rocr) {
    let mut random = Rng::with_seed(seed());
    let known = (r"1:1:8:%v2hld\n".into(), [1, 7, -8].map(i32::to_le_bytes).concat());
    let (formats, records): (Vec<_>, Vec<_>) =
        [known].into_iter().chain((2..2048).map(|id| seeded_for_opencl(&mut random, id))).unzip();
    let object = with_formats(object(4, "-mprintf-kind=buffered"), formats.into_iter());
    let (_, output) =
        compare(rocr, &object, || PrintfBuffer::of(&object, "prints").append(&records.concat()));
    assert!(output.starts_with(b"7,-8\n"));
}

#[test]
#[ignore = "needs HIP and clang"]
fn output_and_answers_equal_hips() {
    on_simulated("gfx90a", |rocr| {
        // HIP 5.2 has no buffer of its own yet, and reads one with OpenCL's decoder.
        if rocr == Rocr::V5_2_3 {
            by_hostcall(rocr, 4);
            by_opencls_buffer(rocr);
        } else {
            by_hostcall(rocr, 5);
            by_hips_buffer(rocr);
        }
    });
}
