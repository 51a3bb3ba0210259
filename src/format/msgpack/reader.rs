//! A pull reader that borrows strings and allocates nothing for the values that it reads.

use foldhash::HashSet;
use rmp::Marker;

use crate::base::limits;
use crate::base::name::{Name, Span};

/// The schema's own maps and lists lie above the values whose depth is limited.
const SCHEMA_DEPTH: usize = 6;
pub(crate) const DOCUMENT_DEPTH: usize = SCHEMA_DEPTH + limits::METADATA_DEPTH;

/// A scalar, or the head of an array or map with its declared count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Token<'a> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    /// The bits of an `f64`.
    Float(u64),
    Text(&'a [u8]),
    Binary(&'a [u8]),
    Array(u32),
    Map(u32),
}

impl Token<'_> {
    /// The token in words, for a message.
    pub(crate) fn describe(self) -> String {
        match self {
            Self::Nil => "nil".into(),
            Self::Bool(value) => format!("the boolean {value}"),
            Self::Unsigned(value) => format!("the integer {value}"),
            Self::Signed(value) => format!("the integer {value}"),
            Self::Float(bits) => format!("the float {:?}", f64::from_bits(bits)),
            Self::Text(text) => format!("the string {}", Name(text).quoted()),
            Self::Binary(bytes) => format!("{} bytes of binary data", bytes.len()),
            Self::Array(length) => format!("a list of {length}"),
            Self::Map(_) => "a map".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Defect {
    Truncated,
    /// An extension type, or the one byte that MessagePack never uses.
    UnsupportedType,
    /// An array or map used as a key.
    CompositeKey,
    TooDeep,
}

/// A place past which a document cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Malformed {
    pub(crate) at: u32,
    pub(crate) defect: Defect,
}

/// Reads one part of a file, and counts positions from the start of the file.
#[derive(Clone)]
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
    end: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(file: &'a [u8], part: Span) -> Self {
        Self { rest: &file[part.range()], end: part.range().end }
    }

    /// Reads on from a value that an earlier pass found.
    pub(crate) fn at(file: &'a [u8], position: u32) -> Self {
        Self { rest: &file[position as usize..], end: file.len() }
    }

    #[inline(always)]
    pub(crate) fn position(&self) -> u32 {
        (self.end - self.rest.len()) as u32
    }

    #[cold]
    fn malformed(&self, defect: Defect) -> Malformed {
        Malformed { at: self.position(), defect }
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        let (taken, rest) =
            self.rest.split_at_checked(length).ok_or_else(|| self.malformed(Defect::Truncated))?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or_else(|| self.malformed(Defect::Truncated))?;
        self.rest = rest;
        Ok(*taken)
    }

    /// A big-endian count of `N` bytes.
    #[inline(always)]
    fn count<const N: usize>(&mut self) -> Result<u32, Malformed> {
        Ok(self.array::<N>()?.into_iter().fold(0, |count, byte| count << 8 | u32::from(byte)))
    }

    #[inline(always)]
    fn counted<const N: usize>(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.count::<N>()?;
        self.take(length as usize)
    }

    /// What was read since `earlier`, a copy of this reader, was made.
    pub(crate) fn since(&self, earlier: &Self) -> &'a [u8] {
        &earlier.rest[..earlier.rest.len() - self.rest.len()]
    }

    /// Passes over `bytes` if they come next.
    pub(crate) fn pass_over(&mut self, bytes: &[u8]) -> bool {
        self.rest.strip_prefix(bytes).map(|rest| self.rest = rest).is_some()
    }

    /// The next token if it is a string of up to 31 bytes, as nearly every key and word is.
    #[inline(always)]
    pub(crate) fn short_text(&mut self) -> Option<&'a [u8]> {
        let (&marker @ 0xa0..=0xbf, rest) = self.rest.split_first()? else { return None };
        let (text, rest) = rest.split_at_checked(usize::from(marker & 0x1f))?;
        self.rest = rest;
        Some(text)
    }

    /// Passes over the next token if it is a string of up to 64 KiB, as every name is.
    #[inline(always)]
    pub(crate) fn pass_over_text(&mut self) -> Option<()> {
        let (length, rest) = match *self.rest {
            [marker @ 0xa0..=0xbf, ref rest @ ..] => (usize::from(marker & 0x1f), rest),
            [0xd9, length, ref rest @ ..] => (length.into(), rest),
            [0xda, high, low, ref rest @ ..] => (u16::from_be_bytes([high, low]).into(), rest),
            _ => return None,
        };
        self.rest = rest.get(length..)?;
        Some(())
    }

    /// The next token if it is a boolean.
    #[inline(always)]
    pub(crate) fn boolean(&mut self) -> Option<bool> {
        let (&marker @ (0xc2 | 0xc3), rest) = self.rest.split_first()? else { return None };
        self.rest = rest;
        Some(marker == 0xc3)
    }

    /// The next token if it starts a map of up to 15 entries, as every argument does.
    #[inline(always)]
    pub(crate) fn short_map(&mut self) -> Option<Token<'a>> {
        let (&marker @ 0x80..=0x8f, rest) = self.rest.split_first()? else { return None };
        self.rest = rest;
        Some(Token::Map(u32::from(marker & 0x0f)))
    }

    /// The next token if it is an unsigned integer of up to 16 bits, as nearly every number is.
    #[inline(always)]
    pub(crate) fn small_integer(&mut self) -> Option<u32> {
        let (value, rest) = match *self.rest {
            [value @ 0..=0x7f, ref rest @ ..] | [0xcc, value, ref rest @ ..] => (value.into(), rest),
            [0xcd, high, low, ref rest @ ..] => (u16::from_be_bytes([high, low]).into(), rest),
            _ => return None,
        };
        self.rest = rest;
        Some(value)
    }

    #[inline]
    pub(crate) fn token(&mut self) -> Result<Token<'a>, Malformed> {
        let at = self.position();
        Ok(match Marker::from_u8(self.array::<1>()?[0]) {
            Marker::Null => Token::Nil,
            Marker::False => Token::Bool(false),
            Marker::True => Token::Bool(true),
            Marker::FixPos(value) => Token::Unsigned(value.into()),
            Marker::U8 => Token::Unsigned(self.count::<1>()?.into()),
            Marker::U16 => Token::Unsigned(self.count::<2>()?.into()),
            Marker::U32 => Token::Unsigned(self.count::<4>()?.into()),
            Marker::U64 => Token::Unsigned(u64::from_be_bytes(self.array()?)),
            Marker::FixNeg(value) => Token::Signed(value.into()),
            Marker::I8 => Token::Signed(i8::from_be_bytes(self.array()?).into()),
            Marker::I16 => Token::Signed(i16::from_be_bytes(self.array()?).into()),
            Marker::I32 => Token::Signed(i32::from_be_bytes(self.array()?).into()),
            Marker::I64 => Token::Signed(i64::from_be_bytes(self.array()?)),
            Marker::F32 => Token::Float(f64::from(f32::from_be_bytes(self.array()?)).to_bits()),
            Marker::F64 => Token::Float(u64::from_be_bytes(self.array()?)),
            Marker::FixStr(length) => Token::Text(self.take(length.into())?),
            Marker::Str8 => Token::Text(self.counted::<1>()?),
            Marker::Str16 => Token::Text(self.counted::<2>()?),
            Marker::Str32 => Token::Text(self.counted::<4>()?),
            Marker::Bin8 => Token::Binary(self.counted::<1>()?),
            Marker::Bin16 => Token::Binary(self.counted::<2>()?),
            Marker::Bin32 => Token::Binary(self.counted::<4>()?),
            Marker::FixArray(length) => Token::Array(length.into()),
            Marker::Array16 => Token::Array(self.count::<2>()?),
            Marker::Array32 => Token::Array(self.count::<4>()?),
            Marker::FixMap(length) => Token::Map(length.into()),
            Marker::Map16 => Token::Map(self.count::<2>()?),
            Marker::Map32 => Token::Map(self.count::<4>()?),
            _ => return Err(Malformed { at, defect: Defect::UnsupportedType }),
        })
    }

    pub(crate) fn key(&mut self) -> Result<Token<'a>, Malformed> {
        let at = self.position();
        match self.token()? {
            Token::Array(_) | Token::Map(_) => Err(Malformed { at, defect: Defect::CompositeKey }),
            scalar => Ok(scalar),
        }
    }

    /// Passes over whatever `head` holds. Gives the position of the first key that a map in it repeats.
    pub(crate) fn skip_contents(&mut self, head: Token) -> Result<Option<u32>, Malformed> {
        self.skip_nested(head, 0)
    }

    fn skip_nested(&mut self, head: Token, depth: usize) -> Result<Option<u32>, Malformed> {
        let (Token::Array(length) | Token::Map(length)) = head else { return Ok(None) };
        self.check_depth(depth, limits::METADATA_DEPTH)?;
        let (mut keys, mut repeated) = (HashSet::default(), None);
        for _ in 0..length {
            let at = self.position();
            if matches!(head, Token::Map(_)) && !keys.insert(self.key()?) {
                repeated = repeated.or(Some(at));
            }
            let item = self.token()?;
            repeated = repeated.or(self.skip_nested(item, depth + 1)?);
        }
        Ok(repeated)
    }

    /// The bytes of the next value, with all that it holds.
    pub(crate) fn encoded_value(&mut self) -> Result<&'a [u8], Malformed> {
        let (start, mut pending) = (self.rest, 1_u64);
        while pending > 0 {
            pending = (pending - 1).saturating_add(match self.token()? {
                Token::Array(length) => length.into(),
                Token::Map(length) => 2 * u64::from(length),
                _ => 0,
            });
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    pub(super) fn check_depth(&self, depth: usize, limit: usize) -> Result<(), Malformed> {
        if depth < limit { Ok(()) } else { Err(self.malformed(Defect::TooDeep)) }
    }

    /// The position of the value under `key` in the map that starts here.
    pub(crate) fn find(mut self, key: &str) -> Option<u32> {
        let Token::Map(length) = self.token().ok()? else { return None };
        for _ in 0..length {
            if self.key().ok()? == Token::Text(key.as_bytes()) {
                return Some(self.position());
            }
            let value = self.token().ok()?;
            self.skip_contents(value).ok()?;
        }
        None
    }
}
