//! Writes every value in its shortest form, as LLVM does.

use rmp::encode::{self, ByteBuf};

use super::{DOCUMENT_DEPTH, Token, Value};
use crate::base::limits;
use crate::error::{Error, Result};

impl Token<'_> {
    /// A string or binary data must be no longer than [`limits::OBJECT_BYTES`].
    pub(crate) fn write(self, output: &mut Vec<u8>) {
        let mut buffer = ByteBuf::from_vec(std::mem::take(output));
        // Writing to memory cannot fail.
        let _ = match self {
            Self::Nil => encode::write_nil(&mut buffer).is_ok(),
            Self::Bool(value) => encode::write_bool(&mut buffer, value).is_ok(),
            Self::Unsigned(value) => encode::write_uint(&mut buffer, value).is_ok(),
            Self::Signed(value) => encode::write_sint(&mut buffer, value).is_ok(),
            Self::Float(bits) => match (f64::from_bits(bits), f64::from_bits(bits) as f32) {
                (wide, narrow) if narrow.is_normal() && f64::from(narrow) == wide => {
                    encode::write_f32(&mut buffer, narrow).is_ok()
                }
                (wide, _) => encode::write_f64(&mut buffer, wide).is_ok(),
            },
            Self::Text(text) => encode::write_str_len(&mut buffer, text.len() as u32).is_ok(),
            Self::Binary(bytes) => encode::write_bin_len(&mut buffer, bytes.len() as u32).is_ok(),
            Self::Array(length) => encode::write_array_len(&mut buffer, length).is_ok(),
            Self::Map(length) => encode::write_map_len(&mut buffer, length).is_ok(),
        };
        *output = buffer.into_vec();
        if let Self::Text(bytes) | Self::Binary(bytes) = self {
            output.extend_from_slice(bytes);
        }
    }
}

impl Value {
    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        self.write(&mut output, 0)?;
        Ok(output)
    }

    fn write(&self, output: &mut Vec<u8>, depth: usize) -> Result<()> {
        if depth >= DOCUMENT_DEPTH {
            let limit = limits::METADATA_DEPTH;
            return Err(Error::invalid_input(format!("the value is nested more than {limit} deep")));
        }
        self.head()?.write(output);
        // This also catches every length that did not fit its 32 bits.
        if output.len() > limits::OBJECT_BYTES {
            let limit = limits::OBJECT_BYTES;
            return Err(Error::invalid_input(format!("the value is past the limit of {limit} bytes")));
        }
        let mut write = |item: &Self| item.write(output, depth + 1);
        match self {
            Self::Array(items) => items.iter().try_for_each(write),
            Self::Map(entries) => {
                entries.iter().try_for_each(|(key, value)| write(key).and_then(|()| write(value)))
            }
            _ => Ok(()),
        }
    }

    fn head(&self) -> Result<Token<'_>> {
        Ok(match self {
            Self::Nil => Token::Nil,
            Self::Bool(value) => Token::Bool(*value),
            Self::Integer(value) => (u64::try_from(*value).map(Token::Unsigned))
                .or(i64::try_from(*value).map(Token::Signed))
                .map_err(|_| Error::invalid_input(format!("the integer {value} does not fit 64 bits")))?,
            Self::Float(value) => Token::Float(value.to_bits()),
            Self::String(text) => Token::Text(text.as_bytes()),
            Self::Binary(bytes) => Token::Binary(bytes),
            Self::Array(items) => Token::Array(items.len() as u32),
            Self::Map(entries) => Token::Map(entries.len() as u32),
        })
    }
}
