//! An instruction's properties as HSAIL spells them, in both directions.

use std::fmt;
use std::str::FromStr;

use super::field::Field;
use super::form::Opcode;
use super::layout::{Kind, OPERANDS, vector};
use super::property::{Property, Values};
use super::sections::{Raw, SectionId, Sections};
use super::table;
use super::vocabulary::{ALIGNMENT, OPCODE, rounding, segment, value_of};
use crate::base::name::Name;
use crate::base::parse::ParseError;

/// An opcode with its modifiers, such as `atomic_cas_global_scar_agent_b32`.
///
/// It prints as HSAILasm disassembles it, and parses from that in any letter case. Parsing checks the spelling, and
/// not whether the opcode allows the modifiers.
///
/// ```
/// use hsa_loader::brig::{Mnemonic, Property};
///
/// let atomic: Mnemonic = "amd_gcn_atomic_add_rlx_wg_f32".parse()?;
/// assert_eq!(atomic.get(Property::Segment).unwrap().word(), Some("region"));
/// assert_eq!(atomic.get(Property::EquivClass).unwrap().value(), 0);
/// assert_eq!(atomic.get(Property::Round), None);
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mnemonic {
    format: Kind,
    values: Values,
    vector: Option<usize>,
}

impl Mnemonic {
    pub(super) fn of(sections: Sections, instruction: Raw) -> Self {
        let (mut format, mut values) = (instruction.kind, instruction.values());
        let opcode = table::opcode(values[Property::Opcode]);
        if let Some(opcode) = opcode.filter(|opcode| opcode.format != format && opcode.takes(format)) {
            (format, values[Property::Round]) = (opcode.format, opcode.usual_rounding(values));
        }
        let first_two = sections.list(instruction, OPERANDS).iter().take(2);
        let list = (first_two.filter_map(|offset| sections.record(SectionId::Operand, offset)))
            .find(|operand| operand.kind == Kind::Vector);
        let vector = list
            .filter(|_| has_vector_suffix(format))
            .map(|list| sections.list(list, vector::ELEMENTS).len());
        Self { format, values, vector }
    }

    /// A property, written or implied, or `None` if the opcode's format lacks it.
    pub fn get(&self, property: Property) -> Option<Field> {
        self.fields().find(|field| field.property() == Some(property))
    }

    /// Every property of the opcode's format, in the order in which they are written.
    pub fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        let values = self.values;
        self.format.layout().properties().map(move |(property, slot)| Field { slot, value: values[property] })
    }

    /// The number in a `_v2`, `_v3` or `_v4`.
    pub fn vector_size(&self) -> Option<usize> {
        self.vector
    }

    /// The value that a property has where the mnemonic says nothing of it.
    fn unwritten(&self, opcode: Option<&Opcode>, property: Property) -> Option<u64> {
        let own = opcode.and_then(|opcode| opcode.unwritten.iter().find(|(known, _)| *known == property));
        own.map(|(_, value)| *value).or_else(|| match property {
            Property::Segment => Some(segment::FLAT),
            Property::Align => Some(const { value_of(ALIGNMENT, "1") }),
            Property::Round => opcode.map(|opcode| opcode.usual_rounding(self.values)),
            Property::GroupScope => Some(self.values[Property::MemoryScope]),
            _ => matches!(property.word(0), None | Some("none" | "no")).then_some(0),
        })
    }
}

fn has_vector_suffix(format: Kind) -> bool {
    matches!(format, Kind::Mem | Kind::Image | Kind::Lane | Kind::WithSource)
}

/// `None` where HSAIL has no way to write the value.
fn spelling(property: Property, value: u64) -> Option<String> {
    let word = property.shown(value);
    match property {
        Property::GroupScope | Property::ImageScope => None,
        Property::Round if value == rounding::DEFAULT => None,
        _ if word == "none" || word == "no" => None,
        _ if word == "yes" => Some(property.name().into()),
        Property::Align | Property::Width => Some(format!("{property}({word})")),
        Property::EquivClass => Some(format!("equiv({word})")),
        _ => Some(word),
    }
}

impl fmt::Display for Mnemonic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let opcode = table::opcode(self.values[Property::Opcode]);
        let mut parts: Vec<_> = (self.format.layout().properties())
            .map(|(property, _)| (property, self.values[property]))
            .filter(|(property, value)| self.unwritten(opcode, *property) != Some(*value))
            .filter_map(|(property, value)| spelling(property, value))
            .collect();
        parts.splice(1..1, self.vector.map(|size| format!("v{size}")));
        f.pad(&parts.join("_"))
    }
}

impl fmt::Debug for Mnemonic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Takes the longest of the spellings off the front of `rest`, with the underscore after it.
fn take<T>(rest: &mut &str, spellings: impl Iterator<Item = (T, String)>) -> Option<T> {
    let after = |spelling: &str| {
        let (start, after) = rest.split_at_checked(spelling.len())?;
        after
            .strip_prefix('_')
            .or(after.is_empty().then_some(after))
            .filter(|_| start.eq_ignore_ascii_case(spelling))
    };
    let matching = spellings.filter_map(|(value, spelling)| Some((value, after(&spelling)?)));
    let (value, after) = matching.min_by_key(|(_, after)| after.len())?;
    *rest = after;
    Some(value)
}

impl FromStr for Mnemonic {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut rest = text.trim();
        let fail = |why: String| ParseError::of(text.trim(), why);
        let number = take(&mut rest, OPCODE.entries().map(|(value, word)| (value, word.into())));
        let (number, opcode) = (number.zip(number.and_then(table::opcode)))
            .ok_or_else(|| fail("starts with no opcode of HSAIL".into()))?;
        let sizes =
            (2..=4).filter(|_| has_vector_suffix(opcode.format)).map(|size| (size, format!("v{size}")));
        let mut parsed =
            Self { format: opcode.format, values: Values::default(), vector: take(&mut rest, sizes) };
        parsed.values[Property::Opcode] = number;
        let mut left_out = Vec::new();
        for (property, _) in opcode.format.layout().properties().skip(1) {
            let values = (0..256).filter(|value| property.vocabulary().is_none_or(|words| words.has(*value)));
            match take(&mut rest, values.filter_map(|value| Some((value, spelling(property, value)?)))) {
                Some(value) => parsed.values[property] = value,
                None => left_out.push(property),
            }
        }
        if !rest.is_empty() {
            return Err(fail(format!("has {} where it cannot stand", Name::from(rest).quoted())));
        }
        for property in left_out {
            let may_be = |value: &u64| {
                *value != 0 || opcode.forms.iter().any(|form| form.allowed(property).contains(0))
            };
            parsed.values[property] = (parsed.unwritten(Some(opcode), property))
                .filter(|value| may_be(value) || property == Property::Round)
                .ok_or_else(|| fail(format!("has no {property} where one must stand")))?;
        }
        Ok(parsed)
    }
}
