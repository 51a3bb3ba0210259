//! Walks `hsa_code` once, and checks each directive and instruction against the scope that it stands in (manual, 4.3).

use super::checker::Checker;
use super::instruction::{Shape, Shapes};
use super::operand::Position;
use super::scope::{Block, Function, Stage};
use super::uses::Scopes;
use super::variable::Place;
use crate::brig::layout::{Kind, OPERANDS, executable, pragma};
use crate::brig::property::Property;
use crate::brig::sections::{Raw, SectionId, record_head};
use crate::brig::table;
use crate::brig::vocabulary::opcode;
use crate::rule::sources::HSAILASM;
use crate::rule::{Rule, rules};

rules! {
    BRIG_MISPLACED {
        name: "brig-misplaced",
        severity: Error,
        problem: "A directive or instruction is out of order, or in a scope that cannot hold it.",
        help: "write the module directive, extensions and declarations in that order, and in a body control \
            directives, variables and statements",
        reference: "HSA Programmer's Reference Manual, 4.3",
        evidence: HSAILASM,
        example: Hsail [
            "kernel &k() {",
            "    mov_b32 $s0, 0;",
            "    requireddim 1;  // belongs before the first instruction",
            "    ret;",
            "};",
        ],
        cases: [
            brig::record("comment", 2, 2, 0x1009).says("outside every kernel and function"),
            brig::record("arg_block_end", 2, 2, 0x1001).says("inside another"),
        ],
    }
}

#[inline(never)]
pub(super) fn walk(checker: &Checker) {
    let mut walk = Walk { checker, scopes: Scopes::new(checker), stage: Stage::Start, is_lost: false };
    let mut shapes = Shapes::new();
    let mut offset = checker.sections.extents[SectionId::Code as usize].first_entry as usize;
    let code = checker.sections.bytes(SectionId::Code);
    while let Some((size, _)) = record_head(&code[offset..]).filter(|_| !checker.has_stopped()) {
        if walk.scopes.function.as_ref().is_some_and(|function| offset as u64 >= function.end()) {
            walk.scopes.leave_function();
        }
        match &checker.record(SectionId::Code, offset as u64) {
            Some(record) if record.kind.is_instruction() => walk.instruction(record, &mut shapes),
            Some(record) => walk.directive(*record),
            None => {}
        }
        offset += usize::from(size);
    }
    walk.scopes.leave_function();
}

struct Walk<'w, 'a, 'c> {
    checker: &'w Checker<'a, 'c>,
    scopes: Scopes<'w, 'a, 'c>,
    /// Of the module.
    stage: Stage,
    /// After a kernel or function whose extent is not known, until the next.
    is_lost: bool,
}

impl<'a> Walk<'_, 'a, '_> {
    #[inline(always)]
    fn instruction(&mut self, instruction: &Raw<'a>, shapes: &mut Shapes) {
        let checker = self.checker;
        self.statement(instruction);
        let shape = shapes.of(checker, instruction);
        if shape.is_none() && !checker.is_sound(instruction) {
            return;
        }
        let Some(operands) = checker.check_list(instruction, &OPERANDS) else { return };
        let registers = shape.filter(|_| !checker.counts_registers).map_or(&[][..], |shape| &shape.registers);
        for (index, offset) in operands.iter().enumerate() {
            let is_right = |kind| checker.index[SectionId::Operand as usize].is_register(offset, kind);
            if !registers.get(index).is_some_and(|wanted| wanted.is_some_and(is_right)) {
                self.operand(instruction, shape, index, offset);
            }
        }
        let Some(shape) = shape else { return };
        demand!(
            checker,
            operands.len() == shape.count,
            BRIG_OPERAND_INVALID,
            (*instruction, OPERANDS),
            "has {} operands; expected {}",
            operands.len(),
            shape.count
        );
        match shape.opcode {
            opcode::CALL | opcode::SCALL | opcode::ICALL => self.scopes.call(*instruction),
            opcode::RET | opcode::ALLOCA => {
                let is_outside =
                    self.scopes.function.as_ref().is_none_or(|function| function.block.is_none());
                demand!(
                    checker,
                    is_outside,
                    BRIG_MISPLACED,
                    *instruction,
                    "cannot stand in an argument block"
                );
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn operand(&mut self, instruction: &Raw<'a>, shape: Option<&Shape>, index: usize, offset: u64) {
        let checker = self.checker;
        let Some(operand) = checker.operand(offset) else {
            checker.check_offset(instruction, &OPERANDS, SectionId::Operand, offset);
            return;
        };
        if let Some(shape) = shape {
            Position { checker, instruction, shape, index, operand }.check();
        }
        self.scopes.use_operand(instruction, operand);
    }

    /// For what belongs in a code block, and ends its definitions.
    #[inline]
    fn statement(&mut self, record: &Raw<'a>) {
        match &mut self.scopes.function {
            Some(function) => *function.innermost_stage() = Stage::Statements,
            None => self.outside_any_body(*record),
        }
    }

    #[cold]
    fn outside_any_body(&self, record: Raw) {
        // libHSAIL does not demand this of the extensions.
        let opcode = record.kind.is_instruction().then(|| table::opcode(record.values()[Property::Opcode]));
        let is_extension = opcode.flatten().is_some_and(|opcode| opcode.extension.is_some());
        if !self.is_lost {
            let rule = if is_extension { Rule::BRIG_NONCONFORMING } else { Rule::BRIG_MISPLACED };
            self.checker.fault(rule, record.into(), format_args!("stands outside every kernel and function"));
        }
    }

    #[inline(never)]
    fn directive(&mut self, directive: Raw<'a>) {
        let checker = self.checker;
        if directive.kind.is_executable() || matches!(directive.kind, Kind::Module | Kind::Extension) {
            return self.module_statement(directive);
        }
        match directive.kind {
            Kind::Variable | Kind::Fbarrier => self.definition(directive),
            Kind::BlockStart | Kind::BlockEnd => self.block_boundary(directive),
            Kind::Label => {
                self.statement(&directive);
                self.scopes.define_label(directive);
            }
            _ if !checker.is_sound(&directive) => {}
            Kind::Control => {
                checker.check_control(directive);
                let Some(function) = &self.scopes.function else { return self.outside_any_body(directive) };
                let is_first = function.stage == Stage::Start;
                demand!(checker, is_first, BRIG_MISPLACED, directive, "must come first in its code block");
            }
            Kind::Pragma => {
                checker.check_pragma(directive);
                let operands = checker.list(directive, pragma::OPERANDS).iter().filter(|_| !self.is_lost);
                operands
                    .filter_map(|at| checker.operand(at))
                    .for_each(|found| self.scopes.use_in_pragma(directive, found));
            }
            Kind::Loc => checker.check_loc(directive),
            _ => checker.check_comment(directive),
        }
    }

    fn module_statement(&mut self, directive: Raw<'a>) {
        let checker = self.checker;
        if let Some(function) = &self.scopes.function {
            demand!(
                checker,
                false,
                BRIG_MISPLACED,
                directive,
                "stands inside {}",
                checker.subject(function.owner)
            );
            if !directive.kind.is_executable() {
                return;
            }
            self.scopes.leave_function();
        }
        match directive.kind {
            Kind::Module => {
                demand!(
                    checker,
                    self.stage == Stage::Start,
                    BRIG_MISPLACED,
                    directive,
                    "must come first, and once"
                );
                self.stage = self.stage.max(Stage::Extensions);
                if checker.is_sound(&directive) {
                    checker.check_own_name(directive, b'&');
                }
            }
            Kind::Extension => {
                demand!(
                    checker,
                    self.stage == Stage::Extensions,
                    BRIG_MISPLACED,
                    directive,
                    "must come after the module directive, and before every declaration"
                );
            }
            _ => {
                self.module_definition(directive);
                self.is_lost = !(checker.is_sound(&directive) && checker.check_executable(directive));
                if self.is_lost {
                    checker.mark_damaged(directive);
                } else {
                    self.scopes.function = Some(Function::new(directive));
                }
            }
        }
    }

    fn module_definition(&mut self, symbol: Raw) {
        demand!(
            self.checker,
            self.stage > Stage::Start,
            BRIG_MISPLACED,
            symbol,
            "comes before the module directive"
        );
        if self.stage == Stage::Extensions {
            self.stage = Stage::Definitions;
        }
    }

    fn definition(&mut self, symbol: Raw<'a>) {
        let checker = self.checker;
        let place = match &mut self.scopes.function {
            None if self.is_lost => return,
            None => {
                self.module_definition(symbol);
                Place::Module
            }
            Some(Function { owner, .. }) if u64::from(symbol.offset) < owner.get(executable::BODY) => {
                let is_last_input =
                    symbol.end() == owner.get(executable::BODY) && owner.is(executable::INPUTS);
                Place::Formal { owner: *owner, may_be_unsized: is_last_input && owner.kind != Kind::Kernel }
            }
            Some(function) => {
                let stage = function.innermost_stage();
                demand!(
                    checker,
                    *stage <= Stage::Definitions,
                    BRIG_MISPLACED,
                    symbol,
                    "must come before the labels, instructions and argument blocks"
                );
                *stage = (*stage).max(Stage::Definitions);
                if function.block.is_some() { Place::ArgumentBlock } else { Place::Body }
            }
        };
        if checker.is_sound(&symbol) {
            checker.check_variable_or_fbarrier(symbol, place);
        }
        self.scopes.define_local(symbol);
    }

    fn block_boundary(&mut self, boundary: Raw<'a>) {
        let Some(function) = &mut self.scopes.function else { return self.outside_any_body(boundary) };
        function.stage = Stage::Statements;
        match (boundary.kind, function.block.is_some()) {
            (Kind::BlockStart, false) => {
                function.block =
                    Some(Block { start: boundary, stage: Stage::Start, calls: 0, has_damaged_call: false })
            }
            (Kind::BlockEnd, true) => self.scopes.leave_block(),
            (_, is_open) => {
                let problem =
                    if is_open { "opens a block inside another" } else { "closes a block that is not open" };
                demand!(self.checker, false, BRIG_MISPLACED, boundary, "{problem}");
            }
        }
    }
}
