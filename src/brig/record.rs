use std::fmt;

use super::field::Field;
use super::layout::{Kind, address, code_list, code_ref, variable};
use super::mnemonic::Mnemonic;
use super::print;
use super::property::Property;
use super::sections::{Raw, SectionId, Sections};
use super::slot::Holds;
use crate::base::name::Name;

/// A directive, an instruction or an operand.
///
/// `Display` gives an instruction or operand much as HSAIL has it, with names escaped and long lists cut short.
///
/// ```
/// # let file = std::fs::read("examples/scale.brig")?;
/// # let module = hsa_loader::brig::Module::parse(&file)?;
/// let load = module.instructions().next().unwrap();
/// assert_eq!((load.kind(), &*load.to_string()), ("mem", "ld_kernarg_f32 $s0, [%factor]"));
/// let address = load.operands().last().unwrap();
/// assert_eq!(address.symbols().next().unwrap().name().unwrap(), "%factor");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) sections: Sections<'a>,
    pub(super) raw: Raw<'a>,
}

impl<'a> Record<'a> {
    /// The end of its `BRIG_KIND_` name, in lower case: `kernel`, `register`. For an instruction this is the format:
    /// `mod`, `mem_fence`.
    pub fn kind(&self) -> &'static str {
        self.raw.kind.name()
    }

    /// Whether it is in one of the 18 instruction formats.
    pub fn is_instruction(&self) -> bool {
        self.raw.kind.is_instruction()
    }

    /// Where it starts in its section: `hsa_operand` for an operand, and else `hsa_code`.
    pub fn offset(&self) -> u32 {
        self.raw.offset
    }

    /// A directive's name, with its `&`, `%` or `@`.
    pub fn name(&self) -> Option<Name<'a>> {
        self.raw.kind.has_name().then(|| self.sections.name(self.raw))
    }

    /// An instruction's opcode and modifiers.
    pub fn mnemonic(&self) -> Option<Mnemonic> {
        self.is_instruction().then(|| Mnemonic::of(self.sections, self.raw))
    }

    /// Every field, reserved ones apart. An instruction's come in the order of its mnemonic, and `operands` last.
    pub fn fields(&self) -> impl Iterator<Item = Field> + use<'a> {
        let raw = self.raw;
        raw.kind.layout().slots.iter().map(move |slot| Field { slot, value: raw.get(*slot) })
    }

    /// The field with this [name](Field::name), if its kind has one.
    pub fn field(&self, name: &str) -> Option<Field> {
        self.fields().find(|field| field.name() == name)
    }

    /// One of an instruction's properties, if its format has it.
    pub fn get(&self, property: Property) -> Option<Field> {
        self.fields().find(|field| field.property() == Some(property))
    }

    /// What its field in `hsa_data` holds: a constant's bytes, a string, a comment or a name.
    pub fn data(&self) -> Option<&'a [u8]> {
        self.fields()
            .find(|field| field.slot.holds == Holds::Data)
            .map(|field| self.sections.data(field.value))
    }

    /// The operands of an instruction, pragma or control directive, the elements of a vector or an aggregate, a
    /// variable's initializer, or an address's register.
    pub fn operands(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let Self { sections, raw } = *self;
        let list = self.fields().find(|field| field.slot.holds == Holds::Operands);
        let single = match raw.kind {
            Kind::Variable => Some(raw.get(variable::INIT)),
            Kind::Address => Some(raw.get(address::REGISTER)),
            _ => None,
        };
        let offsets = list.into_iter().flat_map(move |field| sections.list(raw, *field.slot).iter());
        self.each(SectionId::Operand, offsets.chain(single))
    }

    /// The directives that an operand names: an address's variable, a label, or a call's arguments.
    pub fn symbols(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let Self { sections, raw } = *self;
        let list = (raw.kind == Kind::CodeList).then(|| sections.list(raw, code_list::ELEMENTS).iter());
        let single = match raw.kind {
            Kind::Address => Some(raw.get(address::SYMBOL)),
            Kind::CodeRef => Some(raw.get(code_ref::TARGET)),
            _ => None,
        };
        self.each(SectionId::Code, list.into_iter().flatten().chain(single))
    }

    fn each<I: Iterator<Item = u64>>(
        &self,
        section: SectionId,
        offsets: I,
    ) -> impl Iterator<Item = Self> + use<'a, I> {
        let sections = self.sections;
        offsets.filter_map(move |offset| Some(Self { sections, raw: sections.record(section, offset)? }))
    }
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&print::record(self.sections, self.raw))
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{:#x}: {self}", self.raw.section().name(), self.offset())
    }
}
