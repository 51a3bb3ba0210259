//! Decodes a note and checks it against the schema, in one pass.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::ops::Range;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::coerce::{self, Coerced};
use super::schema::{self, ArgumentKey, KernelKey, Key, RootKey, Shape};
use super::{Document, Fault, FaultKind, KernelRecord, Note, Place, Record, near_miss};
use crate::base::bytes::read_ahead;
use crate::base::limits;
use crate::base::name::Span;
use crate::format::msgpack::{Malformed, Reader, Token};

/// Why the rest of a note is not read.
enum Stop {
    Malformed(Malformed),
    TooManyFaults,
}

impl From<Malformed> for Stop {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(malformed)
    }
}

struct Decoder<'a> {
    reader: Reader<'a>,
    document: &'a mut Document,
    kernel: Option<u32>,
    argument: Option<u32>,
    faults: usize,
    /// The latest lists of arguments that had no fault, newest first.
    lists: VecDeque<List<'a>>,
    /// The arguments of the kernel that is being read, and their [shift](KernelRecord::argument_shift).
    listed: (Range<u32>, u32),
    /// For each unknown key in a map with so many known ones, the index of the one that it is close to.
    meant: HashMap<(usize, &'a [u8]), Option<usize>>,
}

/// Those of one map, with where each starts.
type UnknownKeys<'a> = IndexMap<Token<'a>, u32, foldhash::fast::RandomState>;

/// The instances of a template stand together, and most have the same arguments as one shortly before.
const REMEMBERED_LISTS: usize = 16;

struct List<'a> {
    at: u32,
    bytes: &'a [u8],
    records: Range<u32>,
}

/// The key, and the element of its list, whose value is being read.
type Step = (&'static str, Option<u32>);
const THE_MAP_ITSELF: Step = ("", None);

impl Document {
    /// Decodes every note, and merges their kernels into one list.
    pub(crate) fn decode(object: &[u8], notes: impl Iterator<Item = Span>) -> Self {
        let mut document = Self { complete: true, ..Self::default() };
        let mut faults = 0;
        for body in notes {
            read_ahead(&object[body.range()]);
            let reader = Reader::new(object, body);
            let (kernel, argument, lists, listed, meant) = Default::default();
            let mut decoder =
                Decoder { reader, document: &mut document, kernel, argument, faults, lists, listed, meant };
            let mut root = Record::new(body.start);
            let outcome = decoder.map::<RootKey>(&mut root);
            faults = decoder.faults;
            let stop = outcome.err().map(|stop| match stop {
                Stop::Malformed(Malformed { at, defect }) => (FaultKind::Malformed(defect), at),
                Stop::TooManyFaults => (FaultKind::TooMany, decoder.reader.position()),
            });
            if let Some((kind, at)) = stop {
                decoder.record(kind, at, THE_MAP_ITSELF);
                faults += 1;
            }
            document.complete &= stop.is_none() && root.number(RootKey::KernelList).is_some();
            document.notes.push(Note { body, root });
            if faults > limits::METADATA_FAULTS {
                break;
            }
        }
        document
    }
}

impl<'a> Decoder<'a> {
    fn record(&mut self, kind: FaultKind, at: u32, (key, element): Step) {
        let place = Place { kernel: self.kernel, argument: self.argument, key, element };
        self.document.faults.push(Fault { kind, place, at });
    }

    #[cold]
    fn fault(&mut self, kind: FaultKind, at: u32, step: Step) -> Result<Option<u32>, Stop> {
        self.record(kind, at, step);
        self.faults += 1;
        if self.faults > limits::METADATA_FAULTS { Err(Stop::TooManyFaults) } else { Ok(None) }
    }

    #[inline(always)]
    fn map<K: Key>(&mut self, record: &mut Record<K>) -> Result<(), Stop> {
        let head = self.reader.short_map().map_or_else(|| self.reader.token(), Ok)?;
        let Token::Map(length) = head else {
            return self.wrong_type(Shape::Map, head, record.at, THE_MAP_ITSELF).map(drop);
        };
        let (mut seen, mut unknown_keys) = (0, None::<UnknownKeys>);
        for _ in 0..length {
            let at = self.reader.position();
            let key = match self.reader.short_text() {
                Some(text) => Token::Text(text),
                None => self.reader.key()?,
            };
            let index = if let Token::Text(text) = key { K::names().index_of(text) } else { None };
            match index {
                Some(index) if seen >> index & 1 == 0 => {
                    seen |= 1 << index;
                    if let Some(slot) = self.value(&K::SHAPES[index], || (K::names().words[index], None))? {
                        record.valid |= 1 << index;
                        record.slots.as_mut()[index] = slot;
                    }
                }
                _ => self.extra_entry(key, at, index.is_some(), &mut unknown_keys)?,
            }
        }
        if K::REQUIRED & !seen != 0 || unknown_keys.is_some() {
            self.absent_keys::<K>(seen, record.at, unknown_keys.unwrap_or_default())?;
        }
        Ok(())
    }

    /// Those that are required, and those that an unknown key was meant to be.
    #[inline(never)]
    fn absent_keys<K: Key>(&mut self, seen: u32, map: u32, unknown: UnknownKeys<'a>) -> Result<(), Stop> {
        let mut misspelt_at = [None; u32::BITS as usize];
        for (key, at) in unknown {
            let Token::Text(key) = key else { continue };
            let is_new = self.meant.len() < limits::UNKNOWN_KEYS;
            let meant = match self.meant.entry((K::SHAPES.len(), key)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) if is_new => *new.insert(near_miss::meant(key, K::names().words)),
                Entry::Vacant(_) => None,
            };
            meant.into_iter().for_each(|index| _ = misspelt_at[index].get_or_insert(at));
        }
        for index in (0..K::SHAPES.len()).filter(|index| seen >> index & 1 == 0) {
            let step = (K::names().words[index], None);
            if K::REQUIRED >> index & 1 != 0 {
                self.fault(FaultKind::MissingKey(K::SHAPES[index]), misspelt_at[index].unwrap_or(map), step)?;
            } else if let Some(at) = misspelt_at[index] {
                self.record(FaultKind::Misspelt, at, step);
            }
        }
        Ok(())
    }

    /// An entry whose key is unknown, which is fine, or repeated, which is not.
    #[inline(never)]
    fn extra_entry(
        &mut self,
        key: Token<'a>,
        at: u32,
        repeats_known_key: bool,
        unknown_keys: &mut Option<UnknownKeys<'a>>,
    ) -> Result<(), Stop> {
        if repeats_known_key || unknown_keys.get_or_insert_default().insert(key, at).is_some() {
            self.fault(FaultKind::DuplicateKey, at, THE_MAP_ITSELF)?;
        }
        let value = self.reader.token()?;
        self.skip(value)
    }

    fn skip(&mut self, head: Token) -> Result<(), Stop> {
        if let Some(at) = self.reader.skip_contents(head)? {
            self.fault(FaultKind::DuplicateKey, at, THE_MAP_ITSELF)?;
        }
        Ok(())
    }

    #[cold]
    fn wrong_type(&mut self, shape: Shape, found: Token, at: u32, step: Step) -> Result<Option<u32>, Stop> {
        self.fault(FaultKind::WrongType(shape), at, step)?;
        self.skip(found).map(|()| None)
    }

    /// Reads a value, and gives what its slot is to hold if it is valid.
    #[inline(always)]
    fn value(&mut self, shape: &Shape, step: impl FnOnce() -> Step) -> Result<Option<u32>, Stop> {
        // Small numbers, booleans and strings are most of any note, and take a short cut.
        let mut ahead = self.reader.clone();
        let slot = match *shape {
            Shape::Word(words) => {
                ahead.short_text().and_then(|text| words.index_of(text)).map(|word| word as u32)
            }
            Shape::Text => ahead.pass_over_text().map(|()| self.reader.position()),
            Shape::Boolean => ahead.boolean().map(u32::from),
            shape => ahead.small_integer().filter(|number| shape.admits(*number)),
        };
        if slot.is_none() {
            return self.any_value(*shape, step());
        }
        self.reader = ahead;
        Ok(slot)
    }

    #[inline(never)]
    fn any_value(&mut self, shape: Shape, step: Step) -> Result<Option<u32>, Stop> {
        let at = self.reader.position();
        let token = self.reader.token()?;
        match (shape, token) {
            (Shape::Text, Token::Text(_)) => Ok(Some(at)),
            (Shape::Word(words), Token::Text(text)) => match words.index_of(text) {
                Some(index) => Ok(Some(index as u32)),
                None => self.fault(FaultKind::UnknownWord(shape), at, step),
            },
            (Shape::Boolean, _) => match coerce::boolean(token) {
                Some(value) => Ok(Some(self.accept(Coerced::Boolean(value), token, at, step))),
                None => self.wrong_type(shape, token, at, step),
            },
            (Shape::Integer { .. } | Shape::PowerOfTwo { .. }, _) => {
                match coerce::integer(token).map(u32::try_from) {
                    Some(Ok(value)) if shape.admits(value) => {
                        Ok(Some(self.accept(Coerced::Integer(value), token, at, step)))
                    }
                    Some(_) => self.fault(FaultKind::OutOfRange(shape), at, step),
                    None => self.wrong_type(shape, token, at, step),
                }
            }
            (Shape::Integers(expected), Token::Array(length)) if length == expected => {
                Ok(self.elements(schema::NUMBER, length, step.0)?.then_some(at))
            }
            (Shape::Texts, Token::Array(length)) => {
                Ok(self.elements(Shape::Text, length, step.0)?.then_some(at))
            }
            (Shape::Kernels, Token::Array(length)) => self.kernels(length).map(|()| Some(at)),
            (Shape::Arguments, Token::Array(length)) => self.arguments(length).map(|()| Some(at)),
            _ => self.wrong_type(shape, token, at, step),
        }
    }

    fn accept(&mut self, value: Coerced, token: Token, at: u32, step: Step) -> u32 {
        if matches!(token, Token::Text(_)) {
            self.record(FaultKind::Coerced(value), at, step);
        }
        match value {
            Coerced::Integer(number) => number,
            Coerced::Boolean(flag) => flag.into(),
        }
    }

    /// Whether all the elements of a list are valid.
    fn elements(&mut self, shape: Shape, length: u32, key: &'static str) -> Result<bool, Stop> {
        (0..length)
            .try_fold(true, |valid, index| Ok(self.value(&shape, || (key, Some(index)))?.is_some() && valid))
    }

    fn kernels(&mut self, length: u32) -> Result<(), Stop> {
        for _ in 0..length {
            self.kernel = Some(self.document.kernels.len() as u32);
            let mut fields = Record::new(self.reader.position());
            self.map::<KernelKey>(&mut fields)?;
            let (arguments, argument_shift) = std::mem::take(&mut self.listed);
            let note = self.document.notes.len() as u32;
            self.document.kernels.push(KernelRecord { fields, arguments, argument_shift, note });
        }
        self.kernel = None;
        Ok(())
    }

    #[inline(never)]
    fn arguments(&mut self, length: u32) -> Result<(), Stop> {
        let start = self.reader.clone();
        let is_next =
            |list: &&List| list.records.len() == length as usize && self.reader.pass_over(list.bytes);
        if let Some(list) = self.lists.iter().find(is_next) {
            self.listed = (list.records.clone(), start.position() - list.at);
            return Ok(());
        }
        let (first, faults) = (self.document.arguments.len() as u32, self.document.faults.len());
        for index in 0..length {
            self.argument = Some(index);
            let mut argument = Record::new(self.reader.position());
            self.map::<ArgumentKey>(&mut argument)?;
            self.document.arguments.push(argument);
        }
        self.argument = None;
        let records = first..self.document.arguments.len() as u32;
        self.listed = (records.clone(), 0);
        if self.document.faults.len() == faults {
            self.lists.truncate(REMEMBERED_LISTS - 1);
            self.lists.push_front(List { at: start.position(), bytes: self.reader.since(&start), records });
        }
        Ok(())
    }
}
