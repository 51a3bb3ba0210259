use indexmap::IndexMap;
use serde::ser::{Error, Serialize, Serializer};

use super::{DOCUMENT_DEPTH, Malformed, Reader, Token};

/// Metadata as it is stored, with no schema applied: unknown keys, wrong types and all.
///
/// ```
/// # let objects = hsa_loader::Verifier::new().verify_for(hsa_loader::scan_path("examples/saxpy.hsaco")?, "gfx942".parse()?)?;
/// # let object = &objects[0];
/// use hsa_loader::Value;
///
/// let stored = object.kernel("saxpy")?.metadata().unwrap();
/// assert_eq!(stored.get(".wavefront_size"), Some(&Value::from(64)));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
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
    /// Keys and values, in the order of the file. A key need not be a string, but is no list or map.
    Map(Vec<(Value, Value)>),
}

impl Value {
    /// A map with these entries, in this order.
    pub fn map(entries: impl IntoIterator<Item = (impl Into<Value>, impl Into<Value>)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    /// The value under `key`, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let Self::Map(entries) = self else { return None };
        entries
            .iter()
            .find(|(name, _)| matches!(name, Self::String(name) if name == key))
            .map(|(_, value)| value)
    }

    pub(crate) fn read(reader: &mut Reader) -> Result<Self, Malformed> {
        Self::read_nested(reader.token()?, reader, 0)
    }

    fn read_nested(head: Token, reader: &mut Reader, depth: usize) -> Result<Self, Malformed> {
        reader.check_depth(depth, DOCUMENT_DEPTH)?;
        let key = |reader: &mut Reader| Self::read_nested(reader.key()?, reader, depth + 1);
        let item = |reader: &mut Reader| Self::read_nested(reader.token()?, reader, depth + 1);
        Ok(match head {
            Token::Nil => Self::Nil,
            Token::Bool(value) => Self::Bool(value),
            Token::Unsigned(value) => Self::Integer(value.into()),
            Token::Signed(value) => Self::Integer(value.into()),
            Token::Float(bits) => Self::Float(f64::from_bits(bits)),
            Token::Text(text) => Self::String(String::from_utf8_lossy(text).into()),
            Token::Binary(bytes) => Self::Binary(bytes.into()),
            Token::Array(length) => Self::Array((0..length).map(|_| item(reader)).collect::<Result<_, _>>()?),
            Token::Map(length) => {
                Self::Map((0..length).map(|_| Ok((key(reader)?, item(reader)?))).collect::<Result<_, _>>()?)
            }
        })
    }
}

/// As in the command's JSON: binary data is a list of bytes, a key that is not a string becomes its JSON text, and of
/// a repeated key the last value counts.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Nil => serializer.serialize_none(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Integer(number) => serializer.serialize_i128(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::String(text) => serializer.serialize_str(text),
            Self::Binary(bytes) => serializer.collect_seq(bytes),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Map(entries) => {
                let text = |key: &Self| match key {
                    Self::String(text) => Ok(text.clone()),
                    other => serde_json::to_string(other).map_err(S::Error::custom),
                };
                let entries = entries.iter().map(|(key, value)| Ok((text(key)?, value)));
                serializer.collect_map(entries.collect::<Result<IndexMap<_, _>, _>>()?)
            }
        }
    }
}

macro_rules! conversions {
    ($($variant:ident: $($source:ty),+;)*) => {
        $($(impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        })+)*
    };
}

conversions! {
    Bool: bool;
    Integer: u8, u16, u32, u64, i8, i16, i32, i64;
    Float: f32, f64;
    String: &str, &String, String;
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::Integer(value as i128)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}
