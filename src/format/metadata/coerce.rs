//! Strings that LLVM's verifier, when not strict, reads as integers or booleans.

use crate::format::msgpack::{Token, Value};

/// An integer, or a string that spells one.
pub(super) fn integer(token: Token) -> Option<i128> {
    match token {
        Token::Unsigned(value) => Some(value.into()),
        Token::Signed(value) => Some(value.into()),
        Token::Text([b'-', digits @ ..]) => {
            Some(-i128::from(magnitude(digits)?)).filter(|n| *n >= i64::MIN.into())
        }
        Token::Text(digits) => magnitude(digits).map(i128::from),
        _ => None,
    }
}

fn magnitude(text: &[u8]) -> Option<u64> {
    let (radix, digits) = match text {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        [b'0', b'o', digits @ ..] => (8, digits),
        [b'0', b'0'..=b'9', ..] => (8, text),
        _ => (10, text),
    };
    // `from_str_radix` takes a plus sign, and LLVM does not.
    u64::from_str_radix(str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?, radix).ok()
}

/// A boolean, or a string that spells one.
pub(super) fn boolean(token: Token) -> Option<bool> {
    match token {
        Token::Bool(value) => Some(value),
        Token::Text(b"true") => Some(true),
        Token::Text(b"false") => Some(false),
        _ => None,
    }
}

/// What a string was read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coerced {
    Integer(u32),
    Boolean(bool),
}

impl Coerced {
    pub(crate) fn token(self) -> Token<'static> {
        match self {
            Self::Integer(value) => Token::Unsigned(value.into()),
            Self::Boolean(value) => Token::Bool(value),
        }
    }
}

impl From<Coerced> for Value {
    fn from(coerced: Coerced) -> Self {
        match coerced {
            Coerced::Integer(value) => value.into(),
            Coerced::Boolean(value) => value.into(),
        }
    }
}
