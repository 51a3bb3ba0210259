//! One conversion, such as `%-8.3lx`: its syntax, and its text as glibc writes it.

use super::float;
use crate::base::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Count {
    Given(usize),
    /// `*`, which takes an argument.
    Star,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flags {
    pub(super) left: bool,
    plus: bool,
    space: bool,
    pub(super) alternative: bool,
    zero: bool,
}

/// As it stands in the format.
#[derive(Clone, Copy, Debug)]
pub(super) struct Specification {
    pub(super) flags: Flags,
    pub(super) width: Count,
    pub(super) precision: Option<Count>,
    /// Of OpenCL's `%v4d`, and otherwise 1.
    pub(super) elements: usize,
    /// What the length modifier says of an integer.
    pub(super) bits: Option<u32>,
    /// `None` if the format ends first.
    pub(super) letter: Option<u8>,
}

impl Specification {
    /// `text` starts after the `%`, and is moved past the letter.
    pub(super) fn parse(text: &mut &[u8], has_vectors: bool) -> Self {
        const LENGTHS: [(&str, u32); 10] = [
            ("hh", 8),
            ("hl", 32),
            ("h", 16),
            ("ll", 64),
            ("l", 64),
            ("j", 64),
            ("z", 64),
            ("t", 64),
            ("L", 64),
            ("q", 64),
        ];
        const VECTORS: [(&str, usize); 5] = [("v2", 2), ("v3", 3), ("v4", 4), ("v8", 8), ("v16", 16)];
        let given = take_while(text, |byte| b"-+ #0'".contains(byte));
        let [left, plus, space, alternative, zero] = b"-+ #0".map(|flag| given.contains(&flag));
        let width = count(text);
        let precision = skip(text, ".").then(|| count(text));
        let elements = VECTORS.iter().find(|(mark, _)| has_vectors && skip(text, mark)).map_or(1, |it| it.1);
        let bits = LENGTHS.iter().find(|(mark, _)| skip(text, mark)).map(|it| it.1);
        let (flags, letter) =
            (Flags { left, plus, space, alternative, zero }, text.split_off_first().copied());
        Self { flags, width, precision, elements, bits, letter }
    }
}

fn skip(text: &mut &[u8], mark: &str) -> bool {
    text.strip_prefix(mark.as_bytes()).inspect(|rest| *text = rest).is_some()
}

pub(super) fn take_while<'a>(text: &mut &'a [u8], is_taken: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| is_taken(byte)).count());
    taken
}

fn count(text: &mut &[u8]) -> Count {
    if skip(text, "*") {
        return Count::Star;
    }
    let append = |number: usize, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
    Count::Given(take_while(text, u8::is_ascii_digit).iter().fold(0, append))
}

/// A specification whose stars have their values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Conversion {
    pub(super) flags: Flags,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
    pub(super) letter: u8,
}

impl Conversion {
    /// The value is the low `bits` of `word`.
    pub(super) fn integer(&self, out: &mut Vec<u8>, word: u64, bits: u32) {
        let unused = u64::BITS - bits;
        let (unsigned, signed) = (word << unused >> unused, ((word << unused) as i64) >> unused);
        let marked = |mark| if self.flags.alternative && unsigned != 0 { mark } else { "" };
        let (prefix, mut digits) = match self.letter {
            b'c' => return self.pad(out, "", &[word as u8], false),
            b'p' if unsigned == 0 => return self.pad(out, "", b"(nil)", false),
            b'p' => (&*format!("{}0x", self.sign(false)), format!("{unsigned:x}")),
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            b'x' => (marked("0x"), format!("{unsigned:x}")),
            b'X' => (marked("0X"), format!("{unsigned:X}")),
            _ => ("", unsigned.to_string()),
        };
        if let Some(least) = self.number_precision() {
            digits = format!("{:0>least$}", digits.trim_start_matches('0'));
        }
        if self.letter == b'o' && self.flags.alternative && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        self.pad(out, prefix, digits.as_bytes(), self.precision.is_none());
    }

    pub(super) fn float(&self, out: &mut Vec<u8>, value: f64) {
        let letter = self.letter.to_ascii_lowercase();
        let mut digits =
            float::magnitude(value.abs(), letter, self.number_precision(), self.flags.alternative);
        let base = if letter == b'a' && value.is_finite() { "0x" } else { "" };
        let mut prefix = [self.sign(value.is_sign_negative()), base].concat();
        if self.letter != letter {
            prefix.make_ascii_uppercase();
            digits.make_ascii_uppercase();
        }
        self.pad(out, &prefix, digits.as_bytes(), value.is_finite());
    }

    pub(super) fn string(&self, out: &mut Vec<u8>, text: &[u8]) {
        self.pad(out, "", self.precision.and_then(|most| text.get(..most)).unwrap_or(text), false);
    }

    fn number_precision(&self) -> Option<usize> {
        self.precision.map(|precision| precision.min(limits::PRINTF_FIELD))
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match self.flags {
            _ if is_negative => "-",
            Flags { plus: true, .. } => "+",
            Flags { space: true, .. } => " ",
            _ => "",
        }
    }

    fn pad(&self, out: &mut Vec<u8>, prefix: &str, body: &[u8], takes_zeros: bool) {
        let room = self.width.min(limits::PRINTF_FIELD).saturating_sub(prefix.len() + body.len());
        let [before, zeros, after] = match self.flags {
            Flags { left: true, .. } => [0, 0, room],
            Flags { zero: true, .. } if takes_zeros => [0, room, 0],
            _ => [room, 0, 0],
        };
        out.resize(out.len() + before, b' ');
        out.extend(prefix.as_bytes());
        out.resize(out.len() + zeros, b'0');
        out.extend(body);
        out.resize(out.len() + after, b' ');
    }
}
