//! What the opcodes that compute addresses mean, by AMD's ISA guides. Each is a closure, whose types say how wide its
//! sources and its result are.

mod floats;
mod scalar;
mod vector;

pub(super) use scalar::{Logic, logic, scalar};
pub(super) use vector::vector;

use super::state::Row;

/// Takes the sources, rows for the low and the high dwords of the results, and the wave's size. Gives the lanes whose
/// flag is set, and those whose numbers were plain.
type EachLane = fn(&[[&Row; 2]; 3], &mut Row, &mut Row, usize) -> (u64, u64);

#[derive(Debug)]
pub(super) struct Meaning {
    /// The result and the flag for one set of sources. `None` where a number is not plain.
    pub(super) one: fn(u64, u64, u64) -> Option<(u64, bool)>,
    pub(super) each_lane: EachLane,
    pub(super) shape: Shape,
    pub(super) partly: Partly,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// The dwords of each source: 0, 1 or 2.
    pub(super) sources: [u8; 3],
    pub(super) result: u8,
    pub(super) has_flag: bool,
    pub(super) has_floats: bool,
    /// Whether some numbers are not plain.
    is_partial: bool,
}

/// What is known of a result whose sources are known only in part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Partly {
    Nothing,
    /// Its low dword needs only theirs. For a 32-bit sum, compilers leave an addend's high dword undefined.
    LowDword,
    /// The same, and so does its high dword if its first source is 32 or more.
    ShiftedLeft,
    /// It only moves the bits of its first source, so it does the same to the unknown ones.
    MovedBits,
}

/// A type of source or result.
trait Number: Copy {
    const DWORDS: u8 = size_of::<Self>().div_ceil(4) as u8;
    const IS_FLOAT: bool = false;
    const IS_ALWAYS_PLAIN: bool = !Self::IS_FLOAT;

    fn from_bits(bits: u64) -> Self;

    fn bits(self) -> u64;

    /// Only zero and normal floats are modelled, so that the modes for the others cannot matter.
    #[inline(always)]
    fn is_plain(self) -> bool {
        true
    }
}

macro_rules! integers {
    ($($type:ty, $unsigned:ty;)+) => {$(
        impl Number for $type {
            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                (self as $unsigned).into()
            }
        }
    )+};
}

integers!(u16, u16; i16, u16; u32, u32; i32, u32; u64, u64; i64, u64;);

macro_rules! floats {
    ($($type:ty),+) => {$(
        impl Number for $type {
            const IS_FLOAT: bool = true;

            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                <$type>::from_bits(bits as _)
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn is_plain(self) -> bool {
                (self == 0.0) | (self.abs() > <$type>::MIN_POSITIVE) & (self.abs() < <$type>::MAX)
            }
        }
    )+};
}

floats!(f32, f64);

/// A source of half precision.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Half(f32);

impl Number for Half {
    const IS_FLOAT: bool = true;

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        let (sign, rest) = (bits as u32 & 0x8000, bits as u32 & 0x7fff);
        Self(match rest {
            0 => f32::from_bits(sign << 16),
            0x400..0x7c00 => f32::from_bits(sign << 16 | (rest + ((127 - 15) << 10)) << 13),
            _ => f32::NAN,
        })
    }

    #[inline(always)]
    fn bits(self) -> u64 {
        self.0.bits()
    }

    #[inline(always)]
    fn is_plain(self) -> bool {
        self.0.is_plain()
    }
}

/// A source with which the result is known only up to this value.
#[derive(Clone, Copy)]
struct AtMost<const MOST: u32>(u32);

impl<const MOST: u32> Number for AtMost<MOST> {
    const IS_ALWAYS_PLAIN: bool = false;

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        Self(bits as u32)
    }

    #[inline(always)]
    fn bits(self) -> u64 {
        self.0.into()
    }

    #[inline(always)]
    fn is_plain(self) -> bool {
        self.0 <= MOST
    }
}

/// A source that the opcode lacks, or the result of a comparison.
impl Number for () {
    #[inline(always)]
    fn from_bits(_: u64) {}

    #[inline(always)]
    fn bits(self) -> u64 {
        0
    }
}

/// A number, a flag, or both.
trait Outcome {
    type Result: Number;
    const HAS_FLAG: bool = true;

    fn split(self) -> (Self::Result, bool);
}

impl<N: Number> Outcome for N {
    type Result = N;
    const HAS_FLAG: bool = false;

    #[inline(always)]
    fn split(self) -> (N, bool) {
        (self, false)
    }
}

impl<N: Number> Outcome for (N, bool) {
    type Result = N;

    #[inline(always)]
    fn split(self) -> (N, bool) {
        self
    }
}

impl Outcome for bool {
    type Result = ();

    #[inline(always)]
    fn split(self) -> ((), bool) {
        ((), self)
    }
}

const fn shape<A: Number, B: Number, C: Number, O: Outcome>(_: &impl Fn(A, B, C) -> O) -> Shape {
    Shape {
        sources: [A::DWORDS, B::DWORDS, C::DWORDS],
        result: O::Result::DWORDS,
        has_flag: O::HAS_FLAG,
        has_floats: A::IS_FLOAT || O::Result::IS_FLOAT,
        is_partial: !(A::IS_ALWAYS_PLAIN && B::IS_ALWAYS_PLAIN && O::Result::IS_ALWAYS_PLAIN),
    }
}

/// The result, the flag, and whether the numbers were plain.
#[inline(always)]
fn apply<A: Number, B: Number, C: Number, O: Outcome>(
    function: &impl Fn(A, B, C) -> O,
    [a, b, c]: [u64; 3],
) -> (u64, bool, bool) {
    let (a, b, c) = (A::from_bits(a), B::from_bits(b), C::from_bits(c));
    let (result, flag) = function(a, b, c).split();
    (result.bits(), flag, a.is_plain() & b.is_plain() & c.is_plain() & result.is_plain())
}

#[inline(always)]
fn apply_to_lanes<A: Number, B: Number, C: Number, O: Outcome>(
    function: &impl Fn(A, B, C) -> O,
    [a, b, c]: [[&Row; 2]; 3],
    lows: &mut Row,
    highs: &mut Row,
    count: usize,
) -> (u64, u64) {
    let (shape, mut flags, mut plain) = (shape(function), [0; 64], [0; 64]);
    // Loops of a fixed length become vector code with nothing before or after it.
    for first in [0, 32].into_iter().take(count / 32) {
        for lane in (0..32).map(|lane| first & 32 | lane) {
            let join = |[low, high]: [&Row; 2]| u64::from(low[lane]) | u64::from(high[lane]) << 32;
            let (result, flag, is_plain) = apply(function, [join(a), join(b), join(c)]);
            if shape.result > 0 {
                lows[lane] = result as u32;
            }
            if shape.result > 1 {
                highs[lane] = (result >> 32) as u32;
            }
            (flags[lane], plain[lane]) = (flag.into(), is_plain.into());
        }
    }
    (if shape.has_flag { packed(&flags) } else { 0 }, if shape.is_partial { packed(&plain) } else { !0 })
}

/// A bit for each byte, which is 0 or 1.
#[inline]
fn packed(bytes: &[u8; 64]) -> u64 {
    // The product has the low bit of each byte in its top byte.
    let eights = bytes
        .as_chunks()
        .0
        .iter()
        .map(|eight| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080));
    eights.fold(0, |bits, eight| bits >> 8 | eight & 0xff << 56)
}

/// Makes a `&'static Meaning` from a closure of one to three typed sources.
macro_rules! meaning {
    (|$a:ident: $A:ty| $body:expr $(, $partly:ident)?) => {
        meaning!(|$a: $A, _b: (), _c: ()| $body $(, $partly)?)
    };
    (|$a:ident: $A:ty, $b:ident: $B:ty| $body:expr $(, $partly:ident)?) => {
        meaning!(|$a: $A, $b: $B, _c: ()| $body $(, $partly)?)
    };
    (|$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| $body:expr) => {
        meaning!(|$a: $A, $b: $B, $c: $C| $body, Nothing)
    };
    (|$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| $body:expr, $partly:ident) => {{
        #[inline(always)]
        fn function($a: $A, $b: $B, $c: $C) -> impl super::Outcome {
            $body
        }
        static MEANING: super::Meaning = super::Meaning {
            one: |a, b, c| {
                let (result, flag, is_plain) = super::apply(&function, [a, b, c]);
                is_plain.then_some((result, flag))
            },
            each_lane: |sources, lows, highs, count| super::apply_to_lanes(&function, *sources, lows, highs, count),
            shape: super::shape(&function),
            partly: super::Partly::$partly,
        };
        &MEANING
    }};
}

use meaning;

/// The comparison of this name, such as `lt`, on one type.
macro_rules! comparison {
    ($name:expr, $type:ty) => {
        match $name {
            "eq" => meaning!(|a: $type, b: $type| a == b),
            "ne" | "lg" | "neq" => meaning!(|a: $type, b: $type| a != b),
            // No plain float is a NaN, so the negated forms are the opposite ones.
            "lt" | "nge" => meaning!(|a: $type, b: $type| a < b),
            "le" | "ngt" => meaning!(|a: $type, b: $type| a <= b),
            "gt" | "nle" => meaning!(|a: $type, b: $type| a > b),
            "ge" | "nlt" => meaning!(|a: $type, b: $type| a >= b),
            _ => return None,
        }
    };
}

use comparison;
