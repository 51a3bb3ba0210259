//! Seeded damage to the parts of an object that a loader follows.

use fastrand::Rng;

use super::object::*;

pub(crate) fn mutant(sound: &Object, seed: u64) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed);
    let table = |offset, count, size| {
        let start = sound.get(0, offset) as usize;
        start..start + size * sound.get(0, count) as usize
    };
    let note = sound.contents(".note");
    let mut regions = vec![0..64, table(E_PHOFF, E_PHNUM, 56), note.start..note.start + 72, note];
    regions.extend(std::iter::repeat_n(table(E_SHOFF, E_SHNUM, 64), 3));
    let sections =
        [".symtab", ".symtab", ".dynsym", ".rela.dyn", ".rodata", ".strtab", ".dynstr", ".shstrtab"];
    regions.extend(
        sections
            .into_iter()
            .filter(|name| sound.section_index(name).is_some())
            .map(|name| sound.contents(name)),
    );
    regions.retain(|region| region.len() >= 8);

    let mut object = sound.clone();
    for _ in 0..rng.usize(1..=3) {
        let region = rng.choice(&regions).unwrap();
        let size = rng.choice([1, 1, 2, 4, 4, 8, 8]).unwrap();
        let at = region.start + size * rng.usize(..region.len() / size);
        let (old, length) = (object.get(at, (0, size)), sound.0.len() as u64);
        let value = match rng.u8(..9) {
            0 => 0,
            1 => u64::MAX - rng.u64(..64),
            2 => old ^ 1 << rng.usize(..8 * size),
            3 => old.wrapping_add_signed(rng.i64(-64..=64)),
            4 => rng.u64(..32),
            5 => length - rng.u64(..64),
            6 => {
                if sound.segments(1).is_empty() {
                    0
                } else {
                    sound.image_end() + 8 - rng.u64(..72)
                }
            }
            7 => object.get(region.start + size * rng.usize(..region.len() / size), (0, size)),
            _ => rng.u64(..),
        };
        object = object.put(at, (0, size), value);
    }
    object.0
}
