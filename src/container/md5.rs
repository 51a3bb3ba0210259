//! MD5 (RFC 1321) of several messages at once. Each step of a message waits for the step before it, which leaves most of
//! a core idle. The steps of the other messages fill those gaps.

use std::cmp::Reverse;
use std::hint::black_box;
use std::sync::LazyLock;

/// The states of more messages do not fit x86-64's registers. Vector lanes would pay only from about eight, and each
/// message must be in memory as a whole.
pub(super) const LANES: usize = 3;

type Block = [u8; 64];
type State = [u32; 4];

const START: State = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];
const ROTATIONS: [[u32; 4]; 4] = [[7, 12, 17, 22], [5, 9, 14, 20], [4, 11, 16, 23], [6, 10, 15, 21]];

/// Were these constants, the compiler would add each one last, where the next step waits for it.
static SINES: LazyLock<[u32; 64]> =
    LazyLock::new(|| std::array::from_fn(|step| ((step as f64 + 1.0).sin().abs() * 2_f64.powi(32)) as u32));

/// The digests, in the order of the messages.
pub(super) fn digests(messages: &[&[u8]]) -> Vec<[u8; 16]> {
    let mut lanes = Vec::from_iter(messages.iter().map(|it| Lane { state: START, blocks: it.as_chunks().0 }));
    let mut unfinished = Vec::from_iter(&mut lanes);
    unfinished.sort_by_key(|lane| Reverse(lane.blocks.len()));
    loop {
        unfinished.retain(|lane| !lane.blocks.is_empty());
        match &mut unfinished[..] {
            [] => break,
            [a] => advance([a]),
            [a, b] => advance([a, b]),
            [a, b, c, ..] => advance::<LANES>([a, b, c]),
        }
    }
    lanes.iter().zip(messages).map(|(lane, message)| finish(lane.state, message)).collect()
}

struct Lane<'m> {
    state: State,
    blocks: &'m [Block],
}

/// Takes in what follows the message's last whole block, with the padding and the length.
fn finish(state: State, message: &[u8]) -> [u8; 16] {
    let mut end = [message.as_chunks::<64>().1, &[0x80]].concat();
    end.resize((end.len() + 8).next_multiple_of(64) - 8, 0);
    end.extend((message.len() as u64).wrapping_mul(8).to_le_bytes());
    let mut lane = Lane { state, blocks: end.as_chunks().0 };
    advance([&mut lane]);
    std::array::from_fn(|index| lane.state[index / 4].to_le_bytes()[index % 4])
}

/// Goes on until one of the lanes has no block left.
#[inline(never)]
fn advance<const N: usize>(lanes: [&mut Lane; N]) {
    let (count, sines) = (lanes.iter().map(|lane| lane.blocks.len()).min().unwrap_or(0), &*SINES);
    let (messages, mut sums) =
        (lanes.each_ref().map(|it| &it.blocks[..count]), lanes.each_ref().map(|it| it.state));
    for index in 0..count {
        // Copies on the stack take no register for their addresses.
        let blocks: [Block; N] = messages.map(|message| message[index]);
        let (blocks, mut states) = (black_box(&blocks), sums);
        macro_rules! steps {
            ($($quarter:literal)*) => {$(
                step::<{ 4 * $quarter }, N>(&mut states, blocks, sines);
                step::<{ 4 * $quarter + 1 }, N>(&mut states, blocks, sines);
                step::<{ 4 * $quarter + 2 }, N>(&mut states, blocks, sines);
                step::<{ 4 * $quarter + 3 }, N>(&mut states, blocks, sines);
            )*};
        }
        steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        // All results are due here, or the compiler may finish one lane before it starts the next.
        for (sum, word) in sums.as_flattened_mut().iter_mut().zip(black_box(states).as_flattened()) {
            *sum = sum.wrapping_add(*word);
        }
    }
    for (lane, state) in lanes.into_iter().zip(sums) {
        *lane = Lane { state, blocks: &lane.blocks[count..] };
    }
}

#[inline(always)]
fn step<const STEP: usize, const N: usize>(states: &mut [State; N], blocks: &[Block; N], sines: &[u32; 64]) {
    let at = const { 4 * ([STEP, 5 * STEP + 1, 3 * STEP + 5, 7 * STEP][STEP / 16] % 16) };
    let mut lane = 0;
    // Unlike an iterator, this is unrolled in a lightly optimised build too.
    while lane < N {
        let ([a, b, c, d], block) = (states[lane], &blocks[lane]);
        let word = u32::from_le_bytes([block[at], block[at + 1], block[at + 2], block[at + 3]]);
        // `b` is the previous step's result, so as little as possible comes after it.
        let early = a.wrapping_add(sines[STEP]).wrapping_add(word);
        let sum = match STEP / 16 {
            0 => early.wrapping_add(d ^ (b & (c ^ d))),
            1 => early.wrapping_add(c & !d).wrapping_add(b & d),
            2 => early.wrapping_add(b ^ (c ^ d)),
            _ => early.wrapping_add(c ^ (b | !d)),
        };
        states[lane] = [d, b.wrapping_add(sum.rotate_left(const { ROTATIONS[STEP / 16][STEP % 4] })), b, c];
        lane += 1;
    }
}

#[cfg(test)]
mod tests {
    use ::md5::{Digest, Md5};

    use super::*;

    #[test]
    fn it_gives_the_digests_of_the_rfcs_test_suite() {
        let digits = "1234567890".repeat(8);
        let found = digests(&[b"", b"abc", digits.as_bytes()]).into_iter().map(u128::from_be_bytes);
        assert!(found.eq([
            0xd41d8cd98f00b204e9800998ecf8427e,
            0x900150983cd24fb0d6963f7d28e17f72,
            0x57edf4a22be3c955ac49da2e2107b67a
        ]));
    }

    #[test]
    fn it_agrees_with_another_md5_for_any_number_of_messages_of_any_lengths() {
        let mut random = fastrand::Rng::with_seed(0);
        let bytes = Vec::from_iter((0..1000).map(|_| random.u8(..)));
        for length in 0..300 {
            let mut messages =
                Vec::from_iter((0..length % 5).map(|_| &bytes[random.usize(..=bytes.len())..]));
            messages.push(&bytes[..length]);
            let expected = messages.iter().map(|message| <[u8; 16]>::from(Md5::digest(message)));
            assert_eq!(digests(&messages), Vec::from_iter(expected), "{length}");
        }
    }
}
