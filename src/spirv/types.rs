//! The types of values, as far as image instructions care about them.

use std::fmt;

use spirv::Op;

use super::grammar::Shape;
use super::module::Module;
use super::reader::Instruction;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// An integer type with a signedness of 0, which all have in kernels.
    Unsigned,
    Signed,
    Float,
}

/// An integer or floating-point scalar, or a vector of those.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    pub(super) class: Class,
    pub(super) bits: u32,
    /// 0 where a specialization constant gives it. Such a vector suits no demand for a size.
    pub(super) count: u32,
    pub(super) is_vector: bool,
    /// The id of the scalar type.
    pub(super) scalar: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Type<'a> {
    /// Where a module uses something else as a type, or a type as a value, it is that instruction.
    pub(super) declaration: Instruction<'a>,
    pub(super) numbers: Option<Numbers>,
    is_of_value: bool,
}

impl Type<'_> {
    pub(super) fn is(self, op: Op) -> bool {
        self.is_of_value && self.declaration.is(op)
    }

    pub(super) fn id(self) -> u32 {
        self.declaration.word(1)
    }
}

/// Each look-up gives `None` where the answer rests on an id that no known instruction defines.
/// Those that every operand goes through are inlined, since moving their results costs more than finding them.
impl<'a> Module<'a> {
    #[inline(always)]
    pub(super) fn type_named(&self, id: u32) -> Option<Type<'a>> {
        let declaration = self.definition(id)?;
        let count = match declaration {
            it if it.is(Op::TypeVector) => Some(it.word(3)),
            it if it.is(Op::TypeVectorIdEXT) => Some(self.vector_size(it.word(3))?),
            _ => None,
        };
        let scalar = if count.is_some() { self.definition(declaration.word(2))? } else { declaration };
        let class = match scalar.is(Op::TypeInt) {
            true if scalar.word(3) == 0 => Some(Class::Unsigned),
            true => Some(Class::Signed),
            false => scalar.is(Op::TypeFloat).then_some(Class::Float),
        };
        let numbers = class.map(|class| Numbers {
            class,
            bits: scalar.word(2),
            count: count.unwrap_or(1),
            is_vector: count.is_some(),
            scalar: scalar.word(1),
        });
        Some(Type { declaration, numbers, is_of_value: true })
    }

    fn vector_size(&self, value: u32) -> Option<u32> {
        match self.integer(value) {
            Some(size) => size.try_into().ok(),
            None => self.is_constant(value)?.then_some(0),
        }
    }

    #[inline(always)]
    pub(super) fn type_of(&self, value: u32) -> Option<Type<'a>> {
        let definition = self.definition(value)?;
        match Shape::of(definition)?.result_type(definition) {
            Some(id) => self.type_named(id),
            None => Some(Type { declaration: definition, numbers: None, is_of_value: false }),
        }
    }

    /// Specialization constants count.
    pub(super) fn is_constant(&self, value: u32) -> Option<bool> {
        Some(self.definition(value)?.op().is_some_and(Op::is_constant))
    }

    /// The value of an integer scalar that the module fixes.
    pub(super) fn integer(&self, value: u32) -> Option<u64> {
        let definition = self.definition(value)?;
        let is_fixed = definition.is(Op::Constant) || definition.is(Op::ConstantNull);
        (is_fixed && self.definition(definition.word(1))?.is(Op::TypeInt))
            .then(|| u64::from(definition.word(4)) << 32 | u64::from(definition.word(3)))
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Numbers { class, bits, count, is_vector, .. }) = self.numbers else {
            return write!(
                f,
                "an {}{}",
                self.declaration,
                if self.is_of_value { "" } else { " and no value" }
            );
        };
        let class = match class {
            Class::Unsigned => "integer",
            Class::Signed => "signed integer",
            Class::Float => "float",
        };
        match is_vector {
            true if count == 0 => write!(f, "a vector of {bits}-bit {class}s whose size is not fixed"),
            true => write!(f, "a {count}-vector of {bits}-bit {class}s"),
            false => write!(f, "one {bits}-bit {class}"),
        }
    }
}

/// What an operand or a result must be.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    is_float: Option<bool>,
    bits: Option<u32>,
    count: Count,
}

#[derive(Clone, Copy)]
enum Count {
    Scalar,
    Exactly(u32),
    AtLeast(u32),
}

pub(super) const NUMBERS: Wanted = Wanted { is_float: None, bits: None, count: Count::AtLeast(0) };
pub(super) const INTEGERS: Wanted = Wanted { is_float: Some(false), ..NUMBERS };
pub(super) const FLOATS: Wanted = Wanted { is_float: Some(true), ..NUMBERS };
pub(super) const INT_32: Wanted = INTEGERS.of_32_bits().scalar();
pub(super) const FLOAT_32: Wanted = FLOATS.of_32_bits().scalar();

impl Wanted {
    pub(super) const fn of_32_bits(self) -> Self {
        Self { bits: Some(32), ..self }
    }

    pub(super) const fn scalar(self) -> Self {
        Self { count: Count::Scalar, ..self }
    }

    pub(super) const fn exactly(self, count: u32) -> Self {
        Self { count: Count::Exactly(count), ..self }
    }

    pub(super) const fn at_least(self, count: u32) -> Self {
        Self { count: Count::AtLeast(count), ..self }
    }

    pub(super) fn admits(self, numbers: &Numbers) -> bool {
        self.is_float.is_none_or(|is_float| is_float == (numbers.class == Class::Float))
            && self.bits.is_none_or(|bits| bits == numbers.bits)
            && match self.count {
                Count::Scalar => !numbers.is_vector,
                Count::Exactly(count) => numbers.count == count,
                Count::AtLeast(count) => numbers.count >= count,
            }
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.bits.map(|bits| format!("{bits}-bit ")).unwrap_or_default();
        let (one, many) = match self.is_float {
            Some(true) => ("float", "floats"),
            Some(false) => ("integer", "integers"),
            None => ("integer or float", "integers or floats"),
        };
        match self.count {
            Count::Scalar | Count::Exactly(1) => write!(f, "one {bits}{one}"),
            Count::Exactly(count) => write!(f, "a {count}-vector of {bits}{many}"),
            Count::AtLeast(0 | 1) => write!(f, "a scalar or vector of {bits}{many}"),
            Count::AtLeast(count) => write!(f, "a vector of {count} or more {bits}{many}"),
        }
    }
}
