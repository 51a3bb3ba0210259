//! `BrigType` (manual, 18.3.35): a base type in five bits, the size that it is packed to in two, and an array bit.

use std::fmt;
use std::sync::LazyLock;

/// Each base type's name and bits. Handles take 64 bits in both machine models.
#[rustfmt::skip]
const BASES: [(&str, u8); 24] = [
    ("none", 0), ("u8", 8), ("u16", 16), ("u32", 32), ("u64", 64), ("s8", 8), ("s16", 16), ("s32", 32), ("s64", 64),
    ("f16", 16), ("f32", 32), ("f64", 64), ("b1", 1), ("b8", 8), ("b16", 16), ("b32", 32), ("b64", 64), ("b128", 128),
    ("samp", 64), ("roimg", 64), ("woimg", 64), ("rwimg", 64), ("sig32", 64), ("sig64", 64),
];

const BASE: u16 = 0x1f;
const PACKING: u16 = 0x60;
const ARRAY: u16 = 0x80;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Type(u16);

impl Type {
    pub(super) const NONE: Self = Self(0);
    pub(super) const U32: Self = Self(3);
    pub(super) const U64: Self = Self(4);
    pub(super) const F32: Self = Self(10);
    pub(super) const F64: Self = Self(11);
    pub(super) const B1: Self = Self(12);
    pub(super) const B128: Self = Self(17);
    pub(super) const SAMPLER: Self = Self(18);
    pub(super) const SIGNAL_32: Self = Self(22);
    pub(super) const SIGNAL_64: Self = Self(23);
    const U8X16: Self = Self(1 | PACKING);

    pub(super) fn of(value: u64) -> Self {
        Self(value.try_into().unwrap_or(u16::MAX))
    }

    #[inline]
    pub(super) fn is_defined(self) -> bool {
        if usize::from(self.0) < BASES.len() {
            return true;
        }
        let lane = self.lane();
        self.0 < 256
            && usize::from(lane.0) < BASES.len()
            && (!self.is_packed() || (lane.is_number() && lane.bits() < self.bits()))
            && !(self.is_array() && matches!(lane, Self::NONE | Self::B1))
    }

    pub(super) fn name(self) -> Option<&'static str> {
        static NAMES: LazyLock<Vec<Option<String>>> = LazyLock::new(|| {
            let name = |of: Type| {
                let lanes = of.is_packed().then(|| format!("x{}", of.bits() / of.lane().bits()));
                let brackets = if of.is_array() { "[]" } else { "" };
                format!("{}{}{brackets}", BASES[usize::from(of.lane().0)].0, lanes.unwrap_or_default())
            };
            (0..256).map(Type).map(|of| of.is_defined().then(|| name(of))).collect()
        });
        NAMES.get(usize::from(self.0))?.as_deref()
    }

    /// Of one element, if this is an array.
    pub(super) fn bits(self) -> u64 {
        match (self.0 & PACKING) >> 5 {
            0 => BASES.get(usize::from(self.0 & BASE)).map_or(0, |base| base.1.into()),
            packing => 16 << packing,
        }
    }

    pub(super) fn bytes(self) -> u64 {
        self.bits().div_ceil(8)
    }

    /// 0 to 3 for `$c`, `$s`, `$d` and `$q`. What is shorter than a word takes a whole `$s` register (4.15).
    pub(super) fn register_kind(self) -> u8 {
        match self.bits() {
            1 => 0,
            64 => 2,
            128 => 3,
            _ => 1,
        }
    }

    /// The base type, without packing or array.
    pub(super) fn lane(self) -> Self {
        Self(self.0 & BASE)
    }

    pub(super) fn element(self) -> Self {
        Self(self.0 & !ARRAY)
    }

    pub(super) fn is_array(self) -> bool {
        self.0 & ARRAY != 0
    }

    fn is_packed(self) -> bool {
        self.0 & PACKING != 0
    }

    /// Unsigned, signed or floating-point, packed or not.
    pub(super) fn is_number(self) -> bool {
        matches!(self.lane().0, 1..=11)
    }

    pub(super) fn is_signed(self) -> bool {
        matches!(self.0, 5..=8)
    }

    pub(super) fn is_bits(self) -> bool {
        matches!(self.0, 12..=17)
    }

    pub(super) fn is_integer(self) -> bool {
        matches!(self.0, 1..=8) || self.is_bits()
    }

    pub(super) fn is_image(self) -> bool {
        matches!(self.0, 19..=21)
    }

    pub(super) fn needs_image_extension(self) -> bool {
        self.is_image() || self == Self::SAMPLER
    }

    pub(super) fn is_signal(self) -> bool {
        matches!(self, Self::SIGNAL_32 | Self::SIGNAL_64)
    }

    pub(super) fn is_opaque(self) -> bool {
        self.needs_image_extension() || self.is_signal()
    }

    /// The unsigned type with lanes of the same size. A `b1` takes a byte.
    pub(super) fn unsigned(self) -> Self {
        Self(self.lane().bytes().trailing_zeros() as u16 + 1 + (self.0 & !BASE))
    }

    /// The type of a constant that stands for a value of this one: there are no constants of bit types (18.6.1).
    pub(super) fn of_constant(self) -> Self {
        match self {
            Self::B128 => Self::U8X16,
            _ if self.is_bits() => self.unsigned(),
            _ => self,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "type {}", self.0),
        }
    }
}
