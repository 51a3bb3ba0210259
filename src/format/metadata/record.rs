//! One decoded map, kept as numbers so that it can live beside the bytes that it came from.

use std::ops::Range;

use super::coerce;
use super::schema::{ArgumentKey, Key, Shape};
use super::value_kind::ValueKind;
use crate::base::name::Span;
use crate::format::msgpack::{Reader, Token};

#[derive(Clone, Debug)]
pub(crate) struct Record<K: Key> {
    /// Where the map starts in the object.
    pub(crate) at: u32,
    /// A bit for each key whose value fits the schema.
    pub(super) valid: u32,
    /// For each key a number, a boolean, the index of a word, or else where the value starts.
    pub(super) slots: K::Slots,
}

impl<K: Key> Record<K> {
    pub(super) fn new(at: u32) -> Self {
        Self { at, valid: 0, slots: K::Slots::default() }
    }

    #[inline]
    pub(crate) fn number(&self, key: K) -> Option<u32> {
        (self.valid >> key.index() & 1 != 0).then(|| self.slots.as_ref()[key.index()])
    }

    pub(crate) fn flag(&self, key: K) -> Option<bool> {
        self.number(key).map(|number| number != 0)
    }

    pub(crate) fn word(&self, key: K) -> Option<&'static str> {
        let Shape::Word(vocabulary) = K::SHAPES[key.index()] else { return None };
        Some(vocabulary.words[self.number(key)? as usize])
    }

    pub(crate) fn text(&self, key: K, object: &[u8]) -> Option<Span> {
        read_text(&mut Reader::at(object, self.number(key)?))
    }

    pub(crate) fn texts<'a>(&self, key: K, object: &'a [u8]) -> impl Iterator<Item = Span> + use<'a, K> {
        self.list(key, object)
            .into_iter()
            .flat_map(|(mut reader, length)| (0..length).map_while(move |_| read_text(&mut reader)))
    }

    pub(crate) fn numbers<const N: usize>(&self, key: K, object: &[u8]) -> Option<[u32; N]> {
        let (mut reader, _) = self.list(key, object)?;
        let mut numbers = [0; N];
        for number in &mut numbers {
            *number = coerce::integer(reader.token().ok()?)?.try_into().ok()?;
        }
        Some(numbers)
    }

    fn list<'a>(&self, key: K, object: &'a [u8]) -> Option<(Reader<'a>, u32)> {
        let mut reader = Reader::at(object, self.number(key)?);
        let Token::Array(length) = reader.token().ok()? else { return None };
        Some((reader, length))
    }

    /// Where the key's value starts, valid or not. It takes a search, so it is for findings only.
    pub(crate) fn position_of(&self, key: K, object: &[u8]) -> Option<u32> {
        Reader::at(object, self.at).find(key.name())
    }
}

fn read_text(reader: &mut Reader) -> Option<Span> {
    let Token::Text(text) = reader.token().ok()? else { return None };
    Some(Span::new(reader.position() as usize - text.len(), text.len()))
}

/// The three things that every argument must state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) offset: u32,
    pub(crate) size: u32,
    pub(crate) kind: ValueKind,
}

impl Slot {
    pub(crate) fn bytes(self) -> Range<u64> {
        u64::from(self.offset)..u64::from(self.offset) + u64::from(self.size)
    }
}

impl Record<ArgumentKey> {
    #[inline]
    pub(crate) fn slot(&self) -> Option<Slot> {
        let kind = ValueKind(self.number(ArgumentKey::Kind)? as u8);
        Some(Slot { offset: self.number(ArgumentKey::Offset)?, size: self.number(ArgumentKey::Size)?, kind })
    }
}
