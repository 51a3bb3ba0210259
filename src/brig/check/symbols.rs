//! The module's `&` names: declarations against each other and against the definition (manual, 4.3.10, 4.12, 18.5.1.1).

use foldhash::HashMap;

use super::checker::Checker;
use super::variable::definition_and_linkage;
use crate::brig::layout::{Kind, executable, variable};
use crate::brig::sections::Raw;
use crate::brig::slot::Slot;
use crate::brig::vocabulary::linkage;
use crate::rule::rules;
use crate::rule::sources::HSAILASM;

rules! {
    BRIG_SYMBOL_CONFLICT {
        name: "brig-symbol-conflict",
        severity: Error,
        problem: "A name is defined twice in one scope, or its declarations disagree.",
        help: "rename one, or make the declarations match the definition",
        reference: "HSA Programmer's Reference Manual, 4.3.10 and 4.6.2",
        evidence: HSAILASM,
        example: Hsail [
            "decl global_u32 &table[4];",
            "global_u32 &table[8];",
        ],
        cases: [
            brig::record("label @done", 4, 4, brig::name_of("label @inner")).says("defined already"),
            brig::record("variable &late", 16, 8, 7).says("differs in dim"),
        ],
    }
}

/// For each directive that operands may name, where its name is first declared. That directive is the definition, or
/// the first declaration of what has none.
pub(super) type ModuleSymbols = HashMap<u32, u32>;

fn is_defined(symbol: Raw) -> bool {
    symbol.kind == Kind::Module || symbol.is(definition_and_linkage(symbol).0)
}

impl<'a> Checker<'a, '_> {
    #[inline(never)]
    pub(super) fn module_symbols(&self) -> ModuleSymbols {
        let (mut symbols, mut index_of) = (Vec::<(Raw, u32)>::new(), HashMap::default());
        for symbol in self.each(&self.directives).filter(|directive| self.is_sound(directive)) {
            let is_global = match symbol.kind {
                Kind::Variable | Kind::Fbarrier => matches!(self.sections.name(symbol).0, [b'&', ..]),
                other => other.is_executable() || other == Kind::Module,
            };
            if !is_global {
                continue;
            }
            let index = *index_of.entry(self.name(symbol)).or_insert(symbols.len());
            match symbols.get_mut(index) {
                None => symbols.push((symbol, symbol.offset)),
                Some((earlier, _)) => {
                    if self.check_redeclaration(*earlier, symbol) && is_defined(symbol) {
                        *earlier = symbol;
                    }
                }
            }
        }
        for &(symbol, _) in symbols.iter().filter(|(symbol, _)| !is_defined(*symbol)) {
            let slot = definition_and_linkage(symbol).1;
            demand!(
                self,
                symbol.get(slot) != linkage::MODULE,
                BRIG_DECLARATION_INVALID,
                (symbol, slot),
                "has module linkage, so this module must define it"
            );
        }
        symbols.into_iter().map(|(symbol, first)| (symbol.offset, first)).collect()
    }

    /// Tells whether both are meant for the same thing.
    fn check_redeclaration(&self, earlier: Raw, symbol: Raw) -> bool {
        let offset = earlier.offset;
        let is_same = demand!(
            self,
            earlier.kind == symbol.kind && !(is_defined(earlier) && is_defined(symbol)),
            BRIG_SYMBOL_CONFLICT,
            symbol,
            "takes the name of the {} at {offset:#x}",
            earlier.kind.name()
        );
        if let Some(slot) = is_same.then(|| self.difference(earlier, symbol)).flatten() {
            demand!(
                self,
                false,
                BRIG_SYMBOL_CONFLICT,
                symbol,
                "differs in {} from the one at {offset:#x}",
                slot.name
            );
        }
        is_same
    }

    fn difference(&self, a: Raw, b: Raw) -> Option<Slot> {
        use variable::{ALIGN, ALLOCATION, CONST, DIM, SEGMENT, TYPE};
        let first =
            |a: Raw, b: Raw, slots: &[Slot]| slots.iter().copied().find(|slot| a.get(*slot) != b.get(*slot));
        first(a, b, &[definition_and_linkage(a).1]).or_else(|| match a.kind {
            Kind::Fbarrier => None,
            // A declaration may leave an array's size out.
            Kind::Variable if !a.is(DIM) || !b.is(DIM) => {
                first(a, b, &[TYPE, SEGMENT, ALIGN, CONST, ALLOCATION])
            }
            Kind::Variable => first(a, b, &[TYPE, SEGMENT, ALIGN, CONST, ALLOCATION, DIM]),
            _ => first(a, b, &[executable::OUTPUTS, executable::INPUTS]).or_else(|| {
                let mut pairs = self.formals(a).zip(self.formals(b));
                pairs.find_map(|(a, b)| first(a, b, &[TYPE, SEGMENT, ALIGN, CONST, DIM]))
            }),
        })
    }
}
