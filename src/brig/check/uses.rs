//! Which symbols are visible, and each use of one (manual, 4.6.2).

use foldhash::HashMap;

use super::checker::Checker;
use super::scope::{Function, Labels};
use super::symbols::ModuleSymbols;
use crate::base::name::Name;
use crate::brig::layout::{Kind, address, code_list, code_ref, executable, vector};
use crate::brig::property::Property;
use crate::brig::sections::Raw;
use crate::brig::vocabulary::opcode;
use crate::rule::rules;
use crate::rule::sources::HSAILASM;

rules! {
    BRIG_SYMBOL_NOT_VISIBLE {
        name: "brig-symbol-not-visible",
        severity: Error,
        problem: "An operand names a variable, function or label that is not in scope there.",
        help: "declare the symbol before its use, refer to its definition, and keep branches inside their \
            block",
        reference: "HSA Programmer's Reference Manual, 4.6.2 and 18.5.1.1",
        evidence: HSAILASM,
        example: Hsail [
            "function &f()() { ret; };",
            "kernel &k() {",
            "    { cbr_b1 $c0, @done; call &f()(); }  // leaves the argument block",
            "    @done: ret;",
            "};",
        ],
        cases: [
            brig::operand("br", 0, 4, 4, brig::offset("label @done")).says("into or out of"),
            brig::operand("ld_global", 1, 4, 4, brig::offset("variable &late"))
                .says("neither the definition"),
        ],
    }
}

/// Where each name was last defined. It is never cleared: an entry from before the scope's start is out of date.
type Names<'a> = HashMap<Name<'a>, u32>;

pub(super) struct Scopes<'w, 'a, 'c> {
    pub(super) checker: &'w Checker<'a, 'c>,
    pub(super) function: Option<Function<'a>>,
    /// The variables of the current argument block, and whether the call has passed each.
    pub(super) block_variables: Vec<(Raw<'a>, bool)>,
    module: ModuleSymbols,
    labels: Labels<'a>,
    /// Labels and variables differ in their prefix, and so can share one.
    function_names: Names<'a>,
    block_names: Names<'a>,
}

impl<'w, 'a, 'c> Scopes<'w, 'a, 'c> {
    pub(super) fn new(checker: &'w Checker<'a, 'c>) -> Self {
        let (function_names, block_names, labels) = Default::default();
        let module = checker.module_symbols();
        Self {
            checker,
            function: None,
            block_variables: Vec::new(),
            module,
            labels,
            function_names,
            block_names,
        }
    }

    pub(super) fn leave_function(&mut self) {
        self.block_variables.clear();
        if let Some(function) = self.function.take() {
            function.finish(self.checker, &mut self.labels);
        }
    }

    pub(super) fn define_label(&mut self, label: Raw<'a>) {
        let Some(function) = &self.function else { return };
        self.labels.defined.push((label.offset, function.block_offset()));
        if self.checker.is_sound(&label) {
            self.checker.check_own_name(label, b'@');
            self.checker.claim_name(&mut self.function_names, label, function.owner.offset);
        }
    }

    pub(super) fn define_local(&mut self, symbol: Raw<'a>) {
        let Some(function) = &mut self.function else { return };
        let (names, start) = match &function.block {
            Some(block) => {
                self.block_variables.push((symbol, false));
                (&mut self.block_names, block.start.offset)
            }
            None => {
                function.locals_end = symbol.offset;
                (&mut self.function_names, function.owner.offset)
            }
        };
        if self.checker.is_sound(&symbol) && !self.checker.sections.name(symbol).0.is_empty() {
            self.checker.claim_name(names, symbol, start);
        }
    }

    #[inline(always)]
    pub(super) fn use_operand(&mut self, instruction: &Raw<'a>, operand: Raw<'a>) {
        let checker = self.checker;
        let Some(function) = &mut self.function else { return };
        let mut count = |offset| {
            let register = checker.operand(offset).filter(|found| found.kind == Kind::Register);
            register.into_iter().for_each(|register| function.registers.count(register));
        };
        match operand.kind {
            Kind::Register => function.registers.count(operand),
            Kind::Vector if checker.counts_registers => {
                checker.list(operand, vector::ELEMENTS).iter().for_each(count)
            }
            Kind::Address => {
                if checker.counts_registers {
                    count(operand.get(address::REGISTER));
                }
                if let Some(symbol) = checker.code(operand.get(address::SYMBOL)) {
                    checker.check_direction(&function.owner, instruction, symbol);
                    self.use_symbol(instruction, symbol);
                }
            }
            Kind::CodeRef => self.use_symbols(instruction, [operand.get(code_ref::TARGET)].into_iter()),
            Kind::CodeList => {
                self.use_symbols(instruction, checker.list(operand, code_list::ELEMENTS).iter())
            }
            _ => {}
        }
    }

    pub(super) fn use_in_pragma(&mut self, pragma: Raw<'a>, operand: Raw<'a>) {
        let checker = self.checker;
        match (operand.kind, checker.code(operand.get(code_ref::TARGET)), &mut self.function) {
            (Kind::Register, _, Some(function)) => function.registers.count(operand),
            (Kind::Register, _, None) => {
                demand!(
                    checker,
                    false,
                    BRIG_SYMBOL_NOT_VISIBLE,
                    pragma,
                    "names a register outside a code block"
                );
            }
            // A pragma may name any label of its function, whatever block that is in.
            (Kind::CodeRef, Some(label @ Raw { kind: Kind::Label, .. }), function) => {
                let holds = |function: &Function| {
                    (function.owner.end()..function.end()).contains(&label.offset.into())
                };
                demand!(
                    checker,
                    function.as_ref().is_some_and(holds),
                    BRIG_SYMBOL_NOT_VISIBLE,
                    pragma,
                    "names {}, which is in another code block",
                    checker.subject(label)
                );
            }
            (Kind::CodeRef, Some(symbol), _) => self.use_symbol(&pragma, symbol),
            _ => {}
        }
    }

    fn use_symbols(&mut self, user: &Raw<'a>, offsets: impl Iterator<Item = u64>) {
        let checker = self.checker;
        offsets.filter_map(|offset| checker.code(offset)).for_each(|symbol| self.use_symbol(user, symbol));
    }

    fn use_symbol(&mut self, user: &Raw<'a>, symbol: Raw<'a>) {
        let (checker, block) = (self.checker, self.function.as_ref().map_or(0, Function::block_offset));
        let problem = match symbol.kind {
            Kind::Label => return self.labels.used.push((*user, symbol, block)),
            kind if !kind.is_executable() && !matches!(kind, Kind::Variable | Kind::Fbarrier) => return,
            _ if matches!(checker.sections.name(symbol).0, [b'&', ..]) => {
                match self.module.get(&symbol.offset) {
                    Some(first) if *first < user.offset => return,
                    Some(_) => "is not declared until later",
                    None => "is neither the definition nor, without one, the first declaration",
                }
            }
            _ if self
                .block_variables
                .binary_search_by_key(&symbol.offset, |found| found.0.offset)
                .is_ok() =>
            {
                return;
            }
            _ if self.function.as_ref().is_none_or(|function| {
                !(function.owner.offset + 1..=function.locals_end).contains(&symbol.offset)
            }) =>
            {
                "belongs to another scope, or is defined later"
            }
            _ if block != 0 && self.block_names.get(&checker.name(symbol)).is_some_and(|at| *at > block) => {
                "is hidden by a variable of the argument block"
            }
            _ => return,
        };
        demand!(
            checker,
            false,
            BRIG_SYMBOL_NOT_VISIBLE,
            *user,
            "uses {}, which {problem}",
            checker.subject(symbol)
        );
    }
}

impl<'a> Checker<'a, '_> {
    fn claim_name(&self, names: &mut Names<'a>, symbol: Raw, scope_start: u32) {
        let earlier = names.insert(self.name(symbol), symbol.offset).unwrap_or_default();
        demand!(
            self,
            earlier <= scope_start,
            BRIG_SYMBOL_CONFLICT,
            symbol,
            "is defined already, at {earlier:#x}"
        );
    }

    /// A function only loads its inputs and only stores its output (10.2).
    #[inline]
    fn check_direction(&self, owner: &Raw, instruction: &Raw, symbol: Raw) {
        let offset = u64::from(symbol.offset);
        if owner.kind.is_function() && (owner.end()..owner.get(executable::BODY)).contains(&offset) {
            let is_input = offset >= owner.get(executable::FIRST_INPUT);
            let (wanted, role) = if is_input { (opcode::LD, "an input") } else { (opcode::ST, "the output") };
            demand!(
                self,
                instruction.values()[Property::Opcode] == wanted,
                BRIG_CALL_INVALID,
                *instruction,
                "uses {}, {role}, which only `{}` may do",
                self.subject(symbol),
                Property::Opcode.shown(wanted)
            );
        }
    }
}
