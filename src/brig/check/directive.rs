//! Names, annotations and control directives, each by itself (manual, 4.6 and 13).

use super::checker::Checker;
use crate::brig::layout::{Kind, code_ref, constant, control, loc, named, pragma};
use crate::brig::print;
use crate::brig::sections::{Raw, SectionId};
use crate::brig::types::Type;
use crate::brig::vocabulary::CONTROL;
use crate::rule::rules;
use crate::rule::sources::HSAILASM;

rules! {
    BRIG_NAME_INVALID {
        name: "brig-name-invalid",
        severity: Error,
        problem: "A name is not an HSAIL identifier, or has the wrong prefix for its scope.",
        help: "start module names with &, local ones with % and labels with @, and go on in letters, digits, \
            _ and .",
        reference: "HSA Programmer's Reference Manual, 4.6",
        evidence: HSAILASM,
        example: Text [
            "// A BRIG writer in C leaves out the & of a name at module scope.",
            r#"kernel.name = add_string(data, "multiply");"#,
        ],
        cases: [
            brig::letter("variable &tile", 0, b'%').says("must start with `&`"),
            brig::letter("label @done", 2, 0x1b).says("`@d\\u{1b}ne`"),
        ],
    }

    BRIG_DIRECTIVE_INVALID {
        name: "brig-directive-invalid",
        severity: Error,
        problem: "A module, extension, control, pragma, loc or comment directive has a value or operand that \
            it cannot take.",
        help: "give the directive what the message expects",
        reference: "HSA Programmer's Reference Manual, 13 and 14",
        evidence: HSAILASM,
        example: Hsail ["kernel &k() { requireddim 4; ret; };"],
        cases: [
            brig::record("loc", 8, 4, 0).says("line 0"),
            brig::record("control", 4, 2, 6).says("3 operands; expected 1"),
        ],
    }
}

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
