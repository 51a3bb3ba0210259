//! A launch's arguments as someone with no GPU gives them: numbers, and buffers that have only a size.

mod encode;
mod parse;

pub(super) use encode::{Encoded, Encoder, Mismatch};

/// One explicit argument of a launch that has no real buffers, as `check-launch --arg` takes it.
///
/// ```
/// use hsa_loader::DryRunArgument;
///
/// assert_eq!("buffer:4MiB".parse(), Ok(DryRunArgument::buffer(4 << 20)));
/// let span = DryRunArgument::structure([DryRunArgument::null(), DryRunArgument::integer(-16)]);
/// assert_eq!("{null, -0x10}".parse(), Ok(span));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct DryRunArgument(Value);

/// A number's `bytes` are those of its suffix. They count only in a struct, since a call converts its arguments.
#[derive(Clone, Debug, PartialEq)]
enum Value {
    Integer {
        value: i128,
        bytes: Option<u8>,
    },
    Float {
        value: f64,
        bytes: Option<u8>,
    },
    /// Such as `1e6`, which may be meant as either.
    Scientific(f64),
    Bytes(Vec<u8>),
    Null,
    Buffer(u64),
    Lds(u64),
    Unknown,
    Struct(Vec<Value>),
}

impl DryRunArgument {
    /// It takes the argument's size, and becomes a float if the argument is known to be one. In a struct it is an `int`,
    /// or has 8 bytes if it needs them.
    pub fn integer(value: impl Into<i128>) -> Self {
        Self(Value::Integer { value: value.into(), bytes: None })
    }

    /// It takes the argument's size. For a struct's member, give its [`bytes`](Self::bytes).
    pub fn float(value: f64) -> Self {
        Self(Value::Float { value, bytes: None })
    }

    /// Exactly these bytes. In a struct, 2, 4 or 8 of them are aligned as a number of that size is.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Value::Bytes(bytes.into()))
    }

    /// A null pointer.
    pub fn null() -> Self {
        Self(Value::Null)
    }

    /// A pointer to the start of a buffer of its own, with so many bytes.
    pub fn buffer(bytes: u64) -> Self {
        Self(Value::Buffer(bytes))
    }

    /// So many bytes of LDS, for OpenCL's `local` pointer.
    pub fn lds(bytes: u64) -> Self {
        Self(Value::Lds(bytes))
    }

    /// Any value: nothing that depends on it is judged. As a struct's last member it stands for all the rest.
    pub fn unknown() -> Self {
        Self(Value::Unknown)
    }

    /// A struct or an array, laid out as C does.
    pub fn structure(members: impl IntoIterator<Item = Self>) -> Self {
        Self(Value::Struct(members.into_iter().map(|member| member.0).collect()))
    }
}
