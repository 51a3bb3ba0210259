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
            if self.words.get(index)?.as_bytes() == word {
                return Some(index);
            }
            slot = (slot + 1) % SLOTS;
        }
    }
}
