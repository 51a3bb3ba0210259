//! A document that is taken apart only as far as an edit reaches, so that all the rest keeps its bytes.

use super::{Reader, Token, Value};
use crate::error::Result;

#[derive(Clone, Debug)]
pub(crate) enum Tree {
    Encoded(Vec<u8>),
    Array(Vec<Tree>),
    Map(Vec<(Tree, Tree)>),
}

impl Tree {
    /// The value at the start of `bytes`. One that cannot be read is kept as it is, and never opens.
    pub(crate) fn new(bytes: &[u8]) -> Self {
        Self::Encoded(Reader::at(bytes, 0).encoded_value().unwrap_or(bytes).to_vec())
    }

    pub(crate) fn of(value: &Value) -> Result<Self> {
        value.encode().map(Self::Encoded)
    }

    /// Takes a list or map apart into its members.
    pub(crate) fn open(&mut self) -> &mut Self {
        if let Some(opened) = self.opened() {
            *self = opened;
        }
        self
    }

    fn opened(&self) -> Option<Self> {
        let Self::Encoded(bytes) = self else { return None };
        let mut reader = Reader::at(bytes, 0);
        let head = reader.token().ok()?;
        let mut next = || Some(Self::Encoded(reader.encoded_value().ok()?.to_vec()));
        match head {
            Token::Array(length) => (0..length).map(|_| next()).collect::<Option<_>>().map(Self::Array),
            Token::Map(length) => {
                (0..length).map(|_| next().zip(next())).collect::<Option<_>>().map(Self::Map)
            }
            _ => None,
        }
    }

    /// The scalar, or the head of the list or map.
    pub(crate) fn token(&self) -> Token<'_> {
        match self {
            Self::Encoded(bytes) => Reader::at(bytes, 0).token().unwrap_or(Token::Nil),
            Self::Array(items) => Token::Array(items.len() as u32),
            Self::Map(entries) => Token::Map(entries.len() as u32),
        }
    }

    /// The string under `key`, if this is a map that has one there.
    pub(crate) fn text_at(&self, key: &str) -> Option<&[u8]> {
        let token = match self {
            Self::Encoded(bytes) => Reader::at(bytes, Reader::at(bytes, 0).find(key)?).token().ok()?,
            Self::Map(entries) => {
                entries.iter().find(|(name, _)| name.token() == Token::Text(key.as_bytes()))?.1.token()
            }
            Self::Array(_) => return None,
        };
        if let Token::Text(text) = token { Some(text) } else { None }
    }

    /// The item, or the value of the entry, at this position of an opened list or map.
    pub(crate) fn member(&mut self, index: usize) -> Option<&mut Self> {
        match self {
            Self::Encoded(_) => None,
            Self::Array(items) => items.get_mut(index),
            Self::Map(entries) => entries.get_mut(index).map(|(_, value)| value),
        }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut output = Vec::new();
        self.write(&mut output);
        output
    }

    fn write(&self, output: &mut Vec<u8>) {
        match self {
            Self::Encoded(bytes) => output.extend_from_slice(bytes),
            Self::Array(items) => {
                self.token().write(output);
                items.iter().for_each(|item| item.write(output));
            }
            Self::Map(entries) => {
                self.token().write(output);
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|part| part.write(output));
            }
        }
    }

    /// Nil for what cannot be read.
    pub(crate) fn value(&self) -> Value {
        Value::read(&mut Reader::at(&self.encode(), 0)).unwrap_or(Value::Nil)
    }
}
