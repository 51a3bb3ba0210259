//! The forms that an opcode takes, and how an instruction is matched with them.

use super::layout::Kind;
use super::property::{Property, Values};
use super::types::Type;
use super::vocabulary::rounding;

/// Values of one property. All that a form may allow are below 256.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Set([u64; 4]);

impl Set {
    const ONLY_NONE: Self = Self([1, 0, 0, 0]);

    pub(super) fn contains(self, value: u64) -> bool {
        value < 256 && self.0[value as usize / 64] >> (value % 64) & 1 != 0
    }

    pub(super) fn values(self) -> impl Iterator<Item = u64> {
        (0..256).filter(move |value| self.contains(*value))
    }
}

impl FromIterator<u64> for Set {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut set = Self::default();
        values.into_iter().for_each(|value| set.0[value as usize / 64] |= 1 << (value % 64));
        set
    }
}

macro_rules! operand_kinds {
    ($($kind:ident $word:literal $description:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum OperandKind {
            $($kind,)*
        }

        const OPERAND_KINDS: &[(OperandKind, &str, &str)] = &[$((OperandKind::$kind, $word, $description)),*];
    };
}

operand_kinds! {
    Register "reg" "a register";
    Constant "constant" "a constant";
    Wavesize "wavesize" "WAVESIZE";
    UpToTwo "0..2" "a constant from 0 to 2";
    UpToThree "0..3" "a constant from 0 to 3";
    Destinations2 "dst2" "2 different registers";
    Destinations3 "dst3" "3 different registers";
    Destinations4 "dst4" "4 different registers";
    Sources2 "src2" "a vector of 2";
    Sources3 "src3" "a vector of 3";
    Sources4 "src4" "a vector of 4";
    Address "address" "an address";
    Label "label" "a label";
    Labels "labels" "a list of one or more labels";
    Fbarrier "fbarrier" "an fbarrier";
    Function "function" "a function";
    Functions "functions" "a list of one or more functions";
    Signature "signature" "a signature";
    Arguments "arguments" "a list of variables";
}

impl OperandKind {
    pub(super) fn named(word: &str) -> Option<Self> {
        OPERAND_KINDS.iter().find(|kind| kind.1 == word).map(|kind| kind.0)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OperandKinds(u32);

impl OperandKinds {
    pub(super) fn has(self, kind: OperandKind) -> bool {
        self.0 >> kind as u32 & 1 != 0
    }

    pub(super) fn descriptions(self) -> impl Iterator<Item = &'static str> {
        OPERAND_KINDS.iter().filter(move |kind| self.has(kind.0)).map(|kind| kind.2)
    }
}

impl FromIterator<OperandKind> for OperandKinds {
    fn from_iter<I: IntoIterator<Item = OperandKind>>(kinds: I) -> Self {
        Self(kinds.into_iter().fold(0, |bits, kind| bits | 1 << kind as u32))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum OperandType {
    Fixed(Type),
    Of(Property),
    Mask,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct OperandRule {
    pub(super) kinds: OperandKinds,
    pub(super) of: OperandType,
}

impl OperandRule {
    pub(super) fn type_in(self, values: &Values) -> Type {
        match self.of {
            OperandType::Fixed(fixed) => fixed,
            OperandType::Of(property) => Type::of(values[property]),
            OperandType::Mask => Type::of(values[Property::Type]).unsigned(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Form {
    pub(super) needs_large_model: Option<bool>,
    pub(super) allowed: Vec<(Property, Set)>,
    pub(super) operands: Vec<OperandRule>,
}

impl Form {
    pub(super) fn allowed(&self, property: Property) -> Set {
        self.allowed.iter().find(|(known, _)| *known == property).map_or(Set::ONLY_NONE, |(_, set)| *set)
    }
}

#[derive(Debug)]
pub(super) struct Opcode {
    pub(super) format: Kind,
    /// Of the manual. Empty for AMD's extensions.
    pub(super) section: &'static str,
    pub(super) extension: Option<&'static str>,
    pub(super) unwritten: Vec<(Property, u64)>,
    pub(super) forms: Vec<Form>,
}

impl Opcode {
    pub(super) fn takes(&self, format: Kind) -> bool {
        format == self.format || (format, self.format) == (Kind::Basic, Kind::Mod)
    }

    /// The form that these values have, or else each property at fault with what it could be, given those before it.
    /// Where the machine model is not known, either will do.
    pub(super) fn form(
        &self,
        values: &Values,
        is_large: Option<bool>,
    ) -> Result<&Form, Vec<(Property, Set)>> {
        let suits_model = |form: &&Form| form.needs_large_model.zip(is_large).is_none_or(|(a, b)| a == b);
        let mut forms: Vec<_> = self.forms.iter().filter(suits_model).collect();
        let mut faults = Vec::new();
        for &property in Property::ALL.iter().filter(|property| **property != Property::Opcode) {
            let fits = |form: &&Form| form.allowed(property).contains(values[property]);
            if forms.iter().any(fits) {
                forms.retain(fits);
            } else {
                faults.push((
                    property,
                    forms.iter().flat_map(|form| form.allowed(property).values()).collect(),
                ));
            }
        }
        forms.first().copied().filter(|_| faults.is_empty()).ok_or(faults)
    }

    /// The rounding that the instruction has where it states none (4.19.2).
    pub(super) fn usual_rounding(&self, mut values: Values) -> u64 {
        let fits = |rounding: &u64| {
            values[Property::Round] = *rounding;
            let faults = self.form(&values, None).err().unwrap_or_default();
            faults.iter().all(|(property, _)| *property != Property::Round)
        };
        [rounding::NONE, rounding::DEFAULT, rounding::ZEROI].into_iter().find(fits).unwrap_or(rounding::NONE)
    }
}
