//! Records as text. Its length is bounded, however long the names and lists are.

use super::layout::{Kind, OPERANDS, address, code_list, code_ref, constant, register, string, vector};
use super::mnemonic::Mnemonic;
use super::sections::{Offsets, Raw, SectionId, Sections};
use super::types::Type;
use super::vocabulary::REGISTER;
use crate::base::limits;
use crate::base::name::Name;

const ELEMENTS_SHOWN: usize = 8;

pub(super) fn record(sections: Sections, raw: Raw) -> String {
    let text = if raw.kind.is_instruction() {
        let operands = joined(sections, SectionId::Operand, sections.list(raw, OPERANDS), operand);
        format!("{} {operands}", Mnemonic::of(sections, raw))
    } else if raw.kind.is_operand() {
        operand(sections, raw)
    } else {
        format!("{} {}", raw.kind.name(), name(sections, raw))
    };
    text.trim_end().into()
}

fn name(sections: Sections, directive: Raw) -> String {
    sections.name(directive).prefix(limits::QUOTED_NAME_BYTES).to_string()
}

fn joined(
    sections: Sections,
    section: SectionId,
    list: Offsets,
    print: fn(Sections, Raw) -> String,
) -> String {
    let element = |offset| sections.record(section, offset).map_or("?".into(), |raw| print(sections, raw));
    let more = (list.len() > ELEMENTS_SHOWN).then(|| "…".into());
    list.iter().take(ELEMENTS_SHOWN).map(element).chain(more).collect::<Vec<_>>().join(", ")
}

pub(super) fn operand(sections: Sections, raw: Raw) -> String {
    let directive = |slot| sections.record(SectionId::Code, raw.get(slot)).map(|found| name(sections, found));
    match raw.kind {
        Kind::Vector => {
            format!(
                "({})",
                joined(sections, SectionId::Operand, sections.list(raw, vector::ELEMENTS), scalar)
            )
        }
        Kind::CodeList => {
            format!("({})", joined(sections, SectionId::Code, sections.list(raw, code_list::ELEMENTS), name))
        }
        Kind::CodeRef => directive(code_ref::TARGET).unwrap_or("?".into()),
        Kind::Address => {
            let symbol = directive(address::SYMBOL).map(|name| format!("[{name}]"));
            let offset = raw.get(address::OFFSET);
            let rest = match sections.record(SectionId::Operand, raw.get(address::REGISTER)) {
                None if offset == 0 && symbol.is_some() => String::new(),
                None => format!("[{offset}]"),
                Some(base) if offset == 0 => format!("[{}]", scalar(sections, base)),
                Some(base) => {
                    format!("[{}{:+}]", scalar(sections, base), signed(offset, base.register_bits()))
                }
            };
            symbol.unwrap_or_default() + &rest
        }
        _ => scalar(sections, raw),
    }
}

fn signed(number: u64, bits: u64) -> i64 {
    let unused = 64 - bits.clamp(8, 64);
    (number << unused).cast_signed() >> unused
}

/// It follows no list, since those may form a ring.
fn scalar(sections: Sections, raw: Raw) -> String {
    match raw.kind {
        Kind::Register => {
            format!("${}{}", REGISTER.word(raw.get(register::KIND)).unwrap_or("?"), raw.get(register::NUMBER))
        }
        Kind::Wavesize => "WAVESIZE".into(),
        Kind::Text => {
            format!("\"{}\"", Name(sections.data(raw.get(string::TEXT))).prefix(limits::QUOTED_NAME_BYTES))
        }
        Kind::Constant => match (raw.type_in(constant::TYPE), sections.number(raw)) {
            (of, number) if of.is_signed() => signed(number, of.bits()).to_string(),
            (of, number) if of.is_integer() => number.to_string(),
            (Type::F64, number) => format!("{:?}", f64::from_bits(number)),
            (Type::F32, number) => format!("{:?}f", f32::from_bits(number as u32)),
            (of, number) if of.is_array() || of.bits() > 64 => format!("{of}({number:#x}, …)"),
            (of, number) => format!("{of}({number:#x})"),
        },
        other => other.name().into(),
    }
}
