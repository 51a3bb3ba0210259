//! Turns each value into the bytes that its parameter takes, and gives each buffer an address.

use std::ops::Range;

use super::{DryRunArgument, Value};
use crate::base::limits;
use crate::base::text::{counted, exact_size};
use crate::code_object::{Parameter, Parameters};
use crate::format::metadata::ValueKind;
use crate::launch::{ArgumentValue, AsArgument, DynamicLds, Pointer};
use crate::memory::{Allocation, AllocationKind};
use crate::rule::Rule;

/// Between buffers. No 32-bit index of 16-byte elements gets across it.
const GAP: u64 = 1 << 37;
/// A buffer descriptor has 48 bits for an address.
const ADDRESSES: Range<u64> = 1 << 44..1 << 47;

pub(in crate::dry_run) enum Encoded {
    Bytes(Vec<u8>),
    Pointer(Pointer),
    Lds(DynamicLds),
}

/// The end of a sentence about the kernel.
pub(in crate::dry_run) struct Mismatch {
    pub(in crate::dry_run) rule: Rule,
    pub(in crate::dry_run) problem: String,
    pub(in crate::dry_run) help: &'static str,
}

#[derive(Default)]
pub(in crate::dry_run) struct Encoder {
    pub(in crate::dry_run) buffers: Vec<Allocation>,
    /// In the kernarg segment.
    pub(in crate::dry_run) unknown: Vec<Range<u32>>,
    /// The offset there of each buffer's pointer and of each null one, and whether it is null.
    pub(in crate::dry_run) pointers: Vec<(u32, bool)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Number {
    Integer,
    Float,
}

/// A struct so far.
#[derive(Default)]
struct Members {
    bytes: Vec<u8>,
    unknown: Vec<Range<usize>>,
    /// Whether all that follows is unknown.
    is_open: bool,
    /// The sign of the last member, if that is an integer. The struct may have a wider one there.
    padding: u8,
}

impl Encoded {
    pub(in crate::dry_run) fn as_argument(&self) -> ArgumentValue<'_> {
        match self {
            Self::Bytes(bytes) => ArgumentValue::from_bytes(bytes),
            Self::Pointer(pointer) => pointer.as_argument(),
            Self::Lds(lds) => lds.as_argument(),
        }
    }
}

fn mismatch(rule: Rule, problem: String, help: &'static str) -> Mismatch {
    Mismatch { rule, problem, help }
}

fn wrong_kind(parameter: &Parameter, wanted: &str, value: &Value, help: &'static str) -> Mismatch {
    let given = match value {
        Value::Integer { value, .. } => format!("the number {value}"),
        Value::Float { value, .. } | Value::Scientific(value) => format!("the number {value:?}"),
        Value::Bytes(bytes) => exact_size(bytes.len() as u64),
        Value::Null => "null".into(),
        Value::Buffer(_) => "a buffer".into(),
        Value::Lds(_) => "LDS".into(),
        Value::Unknown => "an unknown value".into(),
        Value::Struct(_) => "a struct".into(),
    };
    mismatch(
        Rule::ARGUMENT_KIND_MISMATCH,
        format!("takes {wanted} for {parameter}, but is given {given}"),
        help,
    )
}

/// What the type's name says, if it is a built-in one of C++ or OpenCL.
fn number_type(parameter: &Parameter) -> Option<Number> {
    const INTEGERS: [&str; 12] = [
        "bool", "char", "short", "int", "long", "signed", "unsigned", "uchar", "ushort", "uint", "ulong",
        "size_t",
    ];
    match parameter.type_name.as_deref()? {
        "float" | "double" | "half" | "_Float16" | "__half" | "__bf16" | "__hip_bfloat16"
        | "hip_bfloat16" => Some(Number::Float),
        name => name.split(' ').all(|word| INTEGERS.contains(&word)).then_some(Number::Integer),
    }
}

/// `None` if it fits neither the signed nor the unsigned type of that size.
fn integer_bytes(value: i128, size: usize) -> Option<Vec<u8>> {
    let bits = 8 * size as u32;
    let fits = matches!(size, 1 | 2 | 4 | 8) && (-1 << (bits - 1)..1 << bits).contains(&value);
    fits.then(|| value.to_le_bytes()[..size].into())
}

fn alignment(value: &Value) -> usize {
    match value {
        Value::Integer { value, bytes } => {
            bytes.map_or(if integer_bytes(*value, 4).is_some() { 4 } else { 8 }, usize::from)
        }
        Value::Float { bytes, .. } => bytes.map_or(8, usize::from),
        Value::Bytes(bytes) if matches!(bytes.len(), 2 | 4 | 8) => bytes.len(),
        Value::Null | Value::Buffer(_) => 8,
        Value::Struct(members) => members.iter().map(alignment).max().unwrap_or(1),
        _ => 1,
    }
}

impl Members {
    /// A half has two formats, and no address comes from one, so it is left unknown.
    fn push_float(&mut self, value: f64, size: usize) {
        match size {
            4 => self.bytes.extend((value as f32).to_le_bytes()),
            8 => self.bytes.extend(value.to_le_bytes()),
            _ => self.push_unknown(self.bytes.len() + size),
        }
    }

    fn push_unknown(&mut self, end: usize) {
        self.unknown.push(self.bytes.len()..end);
        self.bytes.resize(end, 0);
    }

    fn pad_to(&mut self, alignment: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), self.padding);
    }
}

impl Encoder {
    /// Hand-written kernels declare their padding, which may be given or left out.
    pub(in crate::dry_run) fn all(
        &mut self,
        parameters: &Parameters,
        values: &[DryRunArgument],
    ) -> Result<Vec<Encoded>, Vec<Mismatch>> {
        let has_padding = values.len() == parameters.explicit.len();
        let wanted =
            Vec::from_iter(parameters.explicit.iter().filter(|it| has_padding || !it.argument.is_padding()));
        if wanted.len() != values.len() {
            let missing = wanted.get(values.len()).map(|first| format!(", and so nothing for {first}"));
            let (takes, given) = (counted(wanted.len(), "argument"), values.len());
            let problem = format!("takes {takes}, but is given {given}{}", missing.unwrap_or_default());
            let help =
                "give each explicit argument once, in order; `hsa-loader inspect --arguments` lists them";
            return Err(vec![mismatch(Rule::ARGUMENT_COUNT_MISMATCH, problem, help)]);
        }
        let (mut encoded, mut mismatches, mut room) = (Vec::new(), Vec::new(), limits::DRY_RUN_KERNARG_BYTES);
        for (parameter, value) in wanted.into_iter().zip(values) {
            let Some(rest) = room.checked_sub(parameter.argument.size() as usize) else {
                let most = exact_size(limits::DRY_RUN_KERNARG_BYTES as u64);
                let problem =
                    format!("has more than {most} of arguments, which is the most that a dry run takes");
                return Err(vec![mismatch(
                    Rule::LIMIT_EXCEEDED,
                    problem,
                    "check the launch without its arguments",
                )]);
            };
            room = rest;
            match self.one(parameter, &value.0) {
                Ok(value) => encoded.push(value),
                Err(mismatch) => mismatches.push(mismatch),
            }
        }
        if mismatches.is_empty() { Ok(encoded) } else { Err(mismatches) }
    }

    fn one(&mut self, parameter: &Parameter, value: &Value) -> Result<Encoded, Mismatch> {
        let (kind, offset) = (parameter.argument.kind(), parameter.argument.offset());
        if kind == ValueKind::BY_VALUE {
            let Members { bytes, unknown, .. } = self.by_value(parameter, value)?;
            let place = |at: usize| offset.saturating_add(at as u32);
            self.unknown.extend(unknown.into_iter().map(|part| place(part.start)..place(part.end)));
            return Ok(Encoded::Bytes(bytes));
        }
        let pointer = match (kind, value) {
            (ValueKind::DYNAMIC_SHARED_POINTER, Value::Lds(bytes)) => {
                return Ok(Encoded::Lds(DynamicLds(*bytes)));
            }
            (ValueKind::DYNAMIC_SHARED_POINTER, _) => {
                return Err(wrong_kind(parameter, "a pointer to LDS", value, "write `lds:BYTES` there"));
            }
            (_, Value::Unknown) => {
                self.unknown.push(offset..offset.saturating_add(8));
                0
            }
            (_, Value::Null | Value::Integer { value: 0, .. }) => 0,
            (ValueKind::GLOBAL_BUFFER, Value::Buffer(bytes)) => self.allocate(*bytes)?,
            (ValueKind::GLOBAL_BUFFER, _) => {
                return Err(wrong_kind(
                    parameter,
                    "a pointer",
                    value,
                    "write `buffer:BYTES` or `null` there",
                ));
            }
            _ => {
                return Err(wrong_kind(
                    parameter,
                    &format!("a handle ({kind})"),
                    value,
                    "write `unknown` there",
                ));
            }
        };
        self.pointers.extend(
            (kind == ValueKind::GLOBAL_BUFFER && *value != Value::Unknown).then_some((offset, pointer == 0)),
        );
        Ok(Encoded::Pointer(Pointer(pointer)))
    }

    fn by_value(&mut self, parameter: &Parameter, value: &Value) -> Result<Members, Mismatch> {
        const AS_STRUCT: &str = "write a struct as `{MEMBER, ...}`, or write `unknown`";
        let (size, number) = (parameter.argument.size() as usize, number_type(parameter));
        let refuse = |wanted: &str, help| Err(wrong_kind(parameter, wanted, value, help));
        let (sized, mut members) = (format!("a value of {}", exact_size(size as u64)), Members::default());
        let (integer, float) = match (value, number) {
            (Value::Unknown, _) => {
                members.push_unknown(size);
                return Ok(members);
            }
            (Value::Null | Value::Buffer(_), None) if size == 8 => return self.structure(parameter, value),
            (Value::Struct(_) | Value::Bytes(_), _) => return self.structure(parameter, value),
            (Value::Null | Value::Buffer(_) | Value::Lds(_), _) if size > 8 => {
                return refuse(&sized, AS_STRUCT);
            }
            (Value::Null | Value::Buffer(_) | Value::Lds(_), _) => {
                return refuse(
                    &sized,
                    "write a number there, or see whether the arguments are in the wrong order",
                );
            }
            _ if !matches!(size, 1 | 2 | 4 | 8) => return refuse(&sized, AS_STRUCT),
            (Value::Scientific(_), None) => {
                return refuse(
                    "a value of no known type",
                    "write an integer in full, or a float with a point or an `f`",
                );
            }
            (Value::Float { value, .. } | Value::Scientific(value), Some(Number::Integer))
                if value.fract() != 0.0 =>
            {
                return refuse("an integer", "write a whole number there");
            }
            (Value::Float { value, .. } | Value::Scientific(value), Some(Number::Integer)) => {
                (Some(*value as i128), 0.0)
            }
            (Value::Float { value, .. } | Value::Scientific(value), _) => (None, *value),
            (Value::Integer { value, .. }, Some(Number::Float)) => (None, *value as f64),
            (Value::Integer { value, .. }, _) => (Some(*value), 0.0),
        };
        match integer {
            Some(integer) => members.bytes = fitted(parameter, integer, size)?,
            None => members.push_float(float, size),
        }
        Ok(members)
    }

    fn structure(&mut self, parameter: &Parameter, value: &Value) -> Result<Members, Mismatch> {
        let (size, mut members) = (parameter.argument.size() as usize, Members::default());
        self.member(parameter, value, &mut members)?;
        // A struct with no members has one byte.
        if members.is_open && members.bytes.len() <= size || members.bytes.is_empty() && size == 1 {
            members.push_unknown(size);
        }
        if members.bytes.len() == size {
            return Ok(members);
        }
        Err(mismatch(
            Rule::ARGUMENT_SIZE_MISMATCH,
            format!("takes {size} bytes for {parameter}, but is given {}", members.bytes.len()),
            "give each member its type as C does, such as `1000`, `1000L` or `2.0f`, or end the struct with `unknown`",
        ))
    }

    fn member(
        &mut self,
        parameter: &Parameter,
        value: &Value,
        members: &mut Members,
    ) -> Result<(), Mismatch> {
        let refuse = |help| Err(wrong_kind(parameter, "a struct's members", value, help));
        let alignment = alignment(value);
        if members.is_open {
            return refuse("`unknown` stands for all the rest of a struct, so put nothing after it");
        }
        members.pad_to(alignment);
        members.padding = if matches!(value, Value::Integer { value: ..0, .. }) { !0 } else { 0 };
        if matches!(value, Value::Null | Value::Buffer(_)) {
            let offset = parameter.argument.offset().saturating_add(members.bytes.len() as u32);
            self.pointers.push((offset, *value == Value::Null));
        }
        match value {
            Value::Integer { value, .. } => members.bytes.extend(fitted(parameter, *value, alignment)?),
            // Padding would hide the wrong choice.
            Value::Float { bytes: None, .. } => {
                return refuse("say which it is in a struct: `4.0f` is a float, and `4.0f64` a double");
            }
            Value::Float { value, .. } => members.push_float(*value, alignment),
            Value::Bytes(bytes) => members.bytes.extend(bytes),
            Value::Null => members.bytes.extend([0; 8]),
            Value::Buffer(bytes) => members.bytes.extend(self.allocate(*bytes)?.to_le_bytes()),
            Value::Unknown => members.is_open = true,
            Value::Scientific(_) => {
                return refuse("write an integer in full, or a float with a point or an `f`");
            }
            Value::Lds(_) => return refuse("a struct cannot bring LDS; write its offset as a number"),
            Value::Struct(inner) => {
                inner.iter().try_for_each(|value| self.member(parameter, value, members))?;
                members.pad_to(if members.is_open { 1 } else { alignment });
            }
        }
        Ok(())
    }

    fn allocate(&mut self, bytes: u64) -> Result<u64, Mismatch> {
        let address =
            self.buffers.last().map_or(ADDRESSES.start, |last| last.end().next_multiple_of(GAP) + GAP);
        if address.saturating_add(bytes) > ADDRESSES.end {
            let problem = "is given more buffers, or larger ones, than a dry run has addresses for".into();
            return Err(mismatch(
                Rule::LIMIT_EXCEEDED,
                problem,
                "give at most 400 buffers, of 50 TiB in all",
            ));
        }
        self.buffers.push(Allocation::new(address, bytes, AllocationKind::Device));
        Ok(address)
    }
}

fn fitted(parameter: &Parameter, value: i128, size: usize) -> Result<Vec<u8>, Mismatch> {
    integer_bytes(value, size).ok_or_else(|| {
        let problem =
            format!("has {} for a number in {parameter}, which cannot hold {value}", exact_size(size as u64));
        mismatch(
            Rule::ARGUMENT_SIZE_MISMATCH,
            problem,
            "pass a smaller number, or give the kernel a wider type",
        )
    })
}
