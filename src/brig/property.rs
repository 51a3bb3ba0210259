//! What an instruction can say beside its operands.

use std::fmt;
use std::ops::{Index, IndexMut};
use std::str::FromStr;

use super::vocabulary::{self as words, Vocabulary};
use crate::base::name::Name;
use crate::base::parse::{ParseError, look_up};
use crate::error::{Error, Result};

macro_rules! properties {
    ($($(#[$doc:meta])* $variant:ident $name:literal $vocabulary:expr;)*) => {
        /// One field of an instruction. Each of the 18 formats has some of them.
        ///
        /// It parses from its [name](Self::name), in any letter case.
        ///
        /// ```
        /// use hsa_loader::brig::Property;
        ///
        /// assert_eq!("round".parse::<Property>()?, Property::Round);
        /// assert_eq!((Property::Round.value("near")?, Property::Round.word(2)), (2, Some("near")));
        /// # Ok::<(), hsa_loader::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Property {
            $($(#[$doc])* $variant,)*
        }

        impl Property {
            /// Earlier ones narrow down what later ones may be.
            pub(super) const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name, such as `source_type`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub(super) const fn vocabulary(self) -> Option<Vocabulary> {
                match self {
                    $(Self::$variant => $vocabulary,)*
                }
            }
        }
    };
}

properties! {
    /// What the instruction does: `add`, `amd_gcn_atomic`.
    Opcode "opcode" Some(words::OPCODE);
    /// Of an atomic or signal instruction: `cas`, `wait_eq`.
    Operation "operation" Some(words::OPERATION);
    /// What is asked of an image: `width`, `channelorder`.
    ImageQuery "image_query" Some(words::IMAGE_QUERY);
    /// What is asked of a sampler: `filter`.
    SamplerQuery "sampler_query" Some(words::SAMPLER_QUERY);
    /// `flat`, `global`, `group`; `region` in the amd:gcn extension.
    Segment "segment" Some(words::SEGMENT);
    /// The type of the sources, where it differs from that of the result.
    SourceType "source_type" Some(Vocabulary::Types);
    /// The type of the result: `u32`, `f16x2`, `none`.
    Type "type" Some(Vocabulary::Types);
    /// `roimg`, `woimg` or `rwimg`.
    ImageType "image_type" Some(Vocabulary::Types);
    /// The type of an image coordinate.
    CoordType "coord_type" Some(Vocabulary::Types);
    /// `sig32` or `sig64`.
    SignalType "signal_type" Some(Vocabulary::Types);
    /// Of an image: `1d`, `2da`.
    Geometry "geometry" Some(words::GEOMETRY);
    /// The comparison: `eq`, `sltu`.
    Compare "compare" Some(words::COMPARISON);
    /// The packing control: `pp`, `ss_sat`.
    Pack "pack" Some(words::PACKING);
    /// The rounding mode: `near`, `zeroi_sat`, `default`.
    Round "round" Some(words::ROUNDING);
    /// Whether subnormal numbers are flushed to zero: `no` or `yes`.
    Ftz "ftz" Some(words::FLAG);
    /// Whether a load is from constant memory.
    Const "const" Some(words::FLAG);
    /// Whether an address is known not to be null.
    Nonull "nonull" Some(words::FLAG);
    /// The alignment in bytes, as a word: the value of `8` is 4.
    Align "align" Some(words::ALIGNMENT);
    /// The work-items that act alike: `1`, `64`, `WAVESIZE`, `all`.
    Width "width" Some(words::WIDTH);
    /// The equivalence class, a plain number up to 255.
    EquivClass "equiv_class" None;
    /// `rlx`, `scacq`, `screl` or `scar`.
    MemoryOrder "memory_order" Some(words::MEMORY_ORDER);
    /// `wave`, `wg`, `agent` or `system`. Of a fence, this is the scope for the global segment.
    MemoryScope "memory_scope" Some(words::MEMORY_SCOPE);
    /// A fence's scope for the group segment.
    GroupScope "group_scope" Some(words::MEMORY_SCOPE);
    /// A fence's scope for images.
    ImageScope "image_scope" Some(words::MEMORY_SCOPE);
}

impl Property {
    /// The number that BRIG stores for a word, in any letter case: 2 for the rounding `near`.
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`] if the property has no such word, with the nearest. [`Error::InvalidInput`] if an equivalence
    /// class is not a number up to 255.
    pub fn value(self, word: &str) -> Result<u64> {
        let word = word.trim();
        let Some(vocabulary) = self.vocabulary() else {
            let number =
                word.strip_prefix("0x").map_or(word.parse(), |digits| u8::from_str_radix(digits, 16));
            return number.map(u64::from).map_err(|_| {
                Error::invalid_input(format!(
                    "{self} is a number up to 255, not {}",
                    Name::from(word).quoted()
                ))
            });
        };
        vocabulary.value(word).ok_or_else(|| {
            let nearest = Name::from(word).nearest(vocabulary.entries().map(|(_, word)| word.into()));
            Error::not_found(self.name(), word.into(), nearest)
        })
    }

    /// The word for a stored number, if it has one.
    pub fn word(self, value: u64) -> Option<&'static str> {
        self.vocabulary()?.word(value)
    }

    /// The word, or else the number.
    pub(super) fn shown(self, value: u64) -> String {
        self.word(value).map_or_else(|| value.to_string(), String::from)
    }
}

impl FromStr for Property {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        look_up("property", text, &Self::ALL.iter().map(|known| (known.name(), *known)).collect::<Vec<_>>())
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A value for every property. One that the instruction's format lacks is 0, which stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Values([u64; Property::ALL.len()]);

impl Index<Property> for Values {
    type Output = u64;

    fn index(&self, property: Property) -> &u64 {
        &self.0[property as usize]
    }
}

impl IndexMut<Property> for Values {
    fn index_mut(&mut self, property: Property) -> &mut u64 {
        &mut self.0[property as usize]
    }
}
