//! Names, annotations and control directives, each by itself (manual, 4.6 and 13).

use super::checker::Checker;
use crate::brig::layout::{Kind, code_ref, constant, control, loc, named, pragma};
use crate::brig::print;
use crate::brig::sections::{Raw, SectionId};
use crate::brig::types::Type;
use crate::brig::vocabulary::CONTROL;

static IS_IN_NAMES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.');
        byte += 1;
    }
    table
};

impl Checker<'_, '_> {
    /// An empty name is for the caller to judge.
    pub(super) fn check_name(&self, directive: Raw, wanted: u8) {
        let Some((prefix, rest)) = self.name(directive).0.split_first() else { return };
        let at = (directive, named::NAME);
        let is_identifier = rest.first().is_some_and(|first| first.is_ascii_alphabetic() || *first == b'_')
            && rest.iter().all(|byte| IS_IN_NAMES[usize::from(*byte)]);
        if demand!(self, *prefix == wanted, BRIG_NAME_INVALID, at, "must start with `{}`", char::from(wanted))
        {
            demand!(
                self,
                is_identifier,
                BRIG_NAME_INVALID,
                at,
                "must go on with a letter or `_`, and then letters, digits, `_` and `.`"
            );
        }
    }

    /// For a module, kernel, function or label, which libHSAIL lets go without a name.
    pub(super) fn check_own_name(&self, directive: Raw, prefix: u8) {
        let is_named = !self.sections.name(directive).0.is_empty();
        demand!(self, is_named, BRIG_NONCONFORMING, (directive, named::NAME), "has no name");
        self.check_name(directive, prefix);
    }

    pub(super) fn check_comment(&self, comment: Raw) {
        let text = self.sections.data(comment.get(named::NAME));
        demand!(self, text.starts_with(b"//"), BRIG_DIRECTIVE_INVALID, comment, "must start with `//`");
    }

    pub(super) fn check_loc(&self, directive: Raw) {
        for slot in [loc::LINE, loc::COLUMN] {
            demand!(
                self,
                directive.get(slot) > 0,
                BRIG_DIRECTIVE_INVALID,
                (directive, slot),
                "has the {} 0, but they count from 1",
                slot.name
            );
        }
    }

    pub(super) fn check_pragma(&self, directive: Raw) {
        let (operands, at) = (self.list(directive, pragma::OPERANDS), (directive, pragma::OPERANDS));
        demand!(self, operands.len() > 0, BRIG_DIRECTIVE_INVALID, at, "has no operand");
        for operand in operands.iter().filter_map(|offset| self.operand(offset)) {
            let is_symbol = |kind: Kind| kind.has_name() && kind != Kind::Extension;
            let is_allowed = match operand.kind {
                Kind::CodeRef => self.leads_to(SectionId::Code, operand.get(code_ref::TARGET), is_symbol),
                other => !matches!(other, Kind::Address | Kind::AlignRequest | Kind::CodeList | Kind::Vector),
            };
            demand!(
                self,
                is_allowed,
                BRIG_DIRECTIVE_INVALID,
                at,
                "has {}; expected a constant, a string, a register or a symbol",
                self.subject(operand)
            );
        }
    }

    pub(super) fn check_control(&self, directive: Raw) {
        let word = CONTROL.word(directive.get(control::CONTROL)).unwrap_or_default();
        // Sizes are at least 1, and may be WAVESIZE.
        let (count, of, is_size) = match word {
            "maxflatgridsize" => (1, Type::U64, true),
            "maxflatworkgroupsize" => (1, Type::U32, true),
            "requiredgridsize" => (3, Type::U64, true),
            "requiredworkgroupsize" => (3, Type::U32, true),
            "requirenopartialworkgroups" | "none" => (0, Type::NONE, false),
            _ => (1, Type::U32, false),
        };
        let (least, most) = if word == "requireddim" {
            (1, 3)
        } else {
            (is_size.into(), u64::MAX >> (64 - of.bits().max(1)))
        };
        let (operands, at) = (self.list(directive, control::OPERANDS), (directive, control::OPERANDS));
        demand!(self, word != "none", BRIG_NONCONFORMING, (directive, control::CONTROL), "controls nothing");
        demand!(
            self,
            operands.len() == count,
            BRIG_DIRECTIVE_INVALID,
            at,
            "`{word}` has {} operands; expected {count}",
            operands.len()
        );
        for operand in operands.iter().take(count).filter_map(|offset| self.operand(offset)) {
            let is_allowed = match operand.kind {
                Kind::Constant => {
                    operand.type_in(constant::TYPE) == of
                        && (least..=most).contains(&self.sections.number(operand))
                }
                other => other == Kind::Wavesize && is_size,
            };
            demand!(
                self,
                is_allowed,
                BRIG_DIRECTIVE_INVALID,
                at,
                "`{word}` has `{}`; expected a {of} constant from {least} to {most}",
                print::operand(self.sections, operand)
            );
        }
    }
}
