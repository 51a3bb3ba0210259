//! A fixed set of words, with a lookup table that is built at compile time.

const SLOTS: usize = 256;
const EMPTY: u8 = u8::MAX;

#[derive(Debug)]
pub(crate) struct Vocabulary {
    pub(crate) words: &'static [&'static str],
    /// Open addressing: each slot holds the index of a word.
    slots: [u8; SLOTS],
}

const fn first_slot(word: &[u8]) -> usize {
    match word {
        [_, second, .., last] => (word.len() * 29 + *second as usize * 7 + *last as usize) % SLOTS,
        _ => 0,
    }
}

/// Compares in overlapping words. A call to `memcmp` costs more than the rest of decoding a short key.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a[..N] == b[..N] && a[a.len() - N..] == b[a.len() - N..]
    }
    match a.len() {
        length if length != b.len() => false,
        4..8 => ends_agree::<4>(a, b),
        8..16 => ends_agree::<8>(a, b),
        16..=32 => ends_agree::<16>(a, b),
        _ => a == b,
    }
}

impl Vocabulary {
    pub(crate) const fn new(words: &'static [&'static str]) -> Self {
        let mut slots = [EMPTY; SLOTS];
        let mut index = 0;
        while index < words.len() {
            let mut slot = first_slot(words[index].as_bytes());
            while slots[slot] != EMPTY {
                slot = (slot + 1) % SLOTS;
            }
            slots[slot] = index as u8;
            index += 1;
        }
        Self { words, slots }
    }

    #[inline(always)]
    pub(crate) fn index_of(&self, word: &[u8]) -> Option<usize> {
        let mut slot = first_slot(word);
        loop {
            let index = usize::from(self.slots[slot]);
            if same(self.words.get(index)?.as_bytes(), word) {
                return Some(index);
            }
            slot = (slot + 1) % SLOTS;
        }
    }
}
