use super::{Malformed, Reader, Token};

/// Metadata as it is stored, with no schema applied: unknown keys, wrong types and all.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// MessagePack's nil.
    Nil,
    /// A boolean.
    Bool(bool),
    /// An integer, from `i64::MIN` to `u64::MAX`.
    Integer(i128),
    /// A float of either width.
    Float(f64),
    /// A string, with U+FFFD in place of bytes that are not UTF-8.
    String(String),
    /// Binary data.
    Binary(Vec<u8>),
    /// A list.
    Array(Vec<Value>),
    /// Keys and values, in the order of the file. A key need not be a string.
    Map(Vec<(Value, Value)>),
}

impl Value {
    /// The value under `key`, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let Self::Map(entries) = self else { return None };
        entries
            .iter()
            .find(|(name, _)| matches!(name, Self::String(name) if name == key))
            .map(|(_, value)| value)
    }

    pub(crate) fn read(reader: &mut Reader) -> Result<Self, Malformed> {
        Self::read_nested(reader, 0)
    }

    fn read_nested(reader: &mut Reader, depth: usize) -> Result<Self, Malformed> {
        // The schema's own maps and lists lie above the values whose depth is limited.
        const SCHEMA_DEPTH: usize = 6;
        reader.check_depth(depth.saturating_sub(SCHEMA_DEPTH))?;
        let head = reader.token()?;
        let mut item = || Self::read_nested(reader, depth + 1);
        Ok(match head {
            Token::Nil => Self::Nil,
            Token::Bool(value) => Self::Bool(value),
            Token::Unsigned(value) => Self::Integer(value.into()),
            Token::Signed(value) => Self::Integer(value.into()),
            Token::Float(bits) => Self::Float(f64::from_bits(bits)),
            Token::Text(text) => Self::String(String::from_utf8_lossy(text).into()),
            Token::Binary(bytes) => Self::Binary(bytes.into()),
            Token::Array(length) => Self::Array((0..length).map(|_| item()).collect::<Result<_, _>>()?),
            Token::Map(length) => {
                Self::Map((0..length).map(|_| Ok((item()?, item()?))).collect::<Result<_, _>>()?)
            }
        })
    }
}
