//! Turns an instruction into steps. One whose meaning is not known becomes steps that forget all that it writes.

mod effects;
mod memory;
mod scalar;
mod vector;

pub(super) use effects::{Hazard, hazard, written_cells};

use super::execute::Stop;
use super::invented;
use super::program::{Code, Links};
use super::state::{CellId, DISCARDED, EXEC, SCC, VCC, ZERO_OF_CODE};
use super::step::{Branch, Source, Step, Target, Word, ZERO};
use crate::class::{Class, ControlFlow};
use crate::encoding::Family;
use crate::instruction::Instruction;
use crate::operand::{DataType, Field, Operand, Special, Value};
use crate::operands::Operands;

pub(super) struct Lowering<'a> {
    code: Code<'a>,
    at: usize,
    instruction: Instruction,
    operands: Operands,
    steps: &'a mut Vec<Step>,
}

fn constant(value: u64) -> Source {
    [value as u32, (value >> 32) as u32].map(Word::constant)
}

fn pair(first: CellId) -> Source {
    [first, first + 1].map(Word::cell)
}

fn cell(operand: &Operand) -> Option<CellId> {
    CellId::of(operand.registers()?)
}

/// `null` discards a result. `None` for a register that is not modelled.
fn target(operand: &Operand) -> Option<Target> {
    match operand.value {
        Value::Special(Special::Null) => Some(Target { first: DISCARDED, is_pair: false }),
        _ => Some(Target { first: cell(operand)?, is_pair: operand.registers()?.count == 2 }),
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn new(code: Code<'a>, at: usize, instruction: Instruction, steps: &'a mut Vec<Step>) -> Self {
        Self { code, at, instruction, operands: instruction.operands(), steps }
    }

    /// Whether the wave goes on to the next instruction.
    pub(super) fn add(mut self, links: &mut Links) -> bool {
        match hazard(&self.instruction) {
            Hazard::None => {}
            Hazard::Rounding => self.steps.push(Step::ForgetFloats),
            Hazard::Anything => {
                self.steps.push(Step::Stop(Stop::Unmodelled));
                return false;
            }
        }
        if self.instruction.control_flow() != ControlFlow::Next {
            let last = self.transfer(links).unwrap_or(Step::Stop(Stop::Unmodelled));
            self.steps.push(last);
            return false;
        }
        let before = self.steps.len();
        let lowered = match self.instruction.class() {
            Class::Salu => self.scalar(),
            Class::Valu | Class::Transcendental => self.vector(),
            Class::ScalarMemory
            | Class::Buffer
            | Class::Flat
            | Class::Global
            | Class::Scratch
            | Class::Lds => self.memory(),
            _ => None,
        };
        if lowered.is_none() {
            self.steps.truncate(before);
            self.steps.extend(written_cells(&self.instruction).map(Step::Forget));
        }
        true
    }

    fn transfer(&mut self, links: &mut Links) -> Option<Step> {
        let (next, destination) = (self.next(), self.instruction.branch_target(self.at));
        let flow = self.instruction.control_flow();
        Some(match (flow, destination) {
            (ControlFlow::End, _) => Step::Stop(Stop::End),
            (ControlFlow::Trap | ControlFlow::CodeEnd, _) => Step::Stop(Stop::Trap),
            (ControlFlow::Jump | ControlFlow::IndirectJump, Some(word)) => Step::Jump(links.to(word)),
            (ControlFlow::Branch, Some(word)) => {
                let (tested, ways) = match self.instruction.mnemonic().strip_prefix("s_cbranch_")? {
                    "scc0" => (SCC, [word, next]),
                    "scc1" => (SCC, [next, word]),
                    "vccz" => (VCC, [word, next]),
                    "vccnz" => (VCC, [next, word]),
                    "execz" => (EXEC, [word, next]),
                    "execnz" => (EXEC, [next, word]),
                    _ => return None,
                };
                Step::Branch(Branch { at: self.at as u32, tested, ways: ways.map(|way| links.to(way)) })
            }
            (ControlFlow::Call, Some(word)) => {
                self.copy_next_address()?;
                Step::Jump(links.to(word))
            }
            (ControlFlow::IndirectJump, None) if self.instruction.mnemonic().starts_with("s_set") => {
                Step::JumpTo(self.source(self.operand(Field::Src0)?, 2))
            }
            (ControlFlow::IndirectCall, _) => {
                // The return address may replace the destination.
                let from = self.source(self.operand(Field::Src0)?, 2);
                self.steps.push(Step::Copy { from, to: scalar::SAVED });
                self.copy_next_address()?;
                Step::JumpTo(pair(scalar::SAVED.first))
            }
            _ => return None,
        })
    }

    fn next(&self) -> usize {
        self.at + self.instruction.length()
    }

    fn copy_next_address(&mut self) -> Option<()> {
        let from =
            constant(invented::CODE + 4 * self.next() as u64).map(|word| Word { cell: ZERO_OF_CODE, ..word });
        self.steps.push(Step::Copy { from, to: target(self.operand(Field::Dst)?)? });
        Some(())
    }

    fn family(&self) -> Family {
        self.code.decoder.family()
    }

    /// Whether a write to half of a register is sure to keep the other half. With ECC in the registers it does not.
    fn keeps_other_half(&self) -> bool {
        matches!(self.family(), Family::Gfx10 | Family::Gfx11 | Family::Gfx12)
    }

    fn operand(&self, field: Field) -> Option<&Operand> {
        self.operands.iter().find(|operand| operand.field == field)
    }

    /// So many of its dwords, and zeros after them.
    fn source(&self, operand: &Operand, dwords: u8) -> Source {
        let has_apertures = !self.code.decoder.features.is_gfx8;
        let [low, high] = match operand.value {
            Value::Registers(registers) if registers.count >= dwords => {
                cell(operand).map_or([Word::UNKNOWN; 2], pair)
            }
            // The guides extend it by the opcode's sign, and LLVM has not always agreed.
            Value::Literal(literal)
                if operand.data_type == DataType::I64
                    && literal >> 31 == 1
                    && !["_b64", "_u64"].iter().any(|end| self.instruction.mnemonic().ends_with(end)) =>
            {
                [Word::constant(literal), Word::UNKNOWN]
            }
            Value::Special(Special::Null) => ZERO,
            Value::Special(Special::SharedBase) if has_apertures && dwords == 2 => {
                constant(invented::SHARED_BASE)
            }
            Value::Special(Special::PrivateBase) if has_apertures && dwords == 2 => {
                constant(invented::PRIVATE_BASE)
            }
            _ => operand.constant().map_or([Word::UNKNOWN; 2], constant),
        };
        [if dwords > 0 { low } else { ZERO[0] }, if dwords > 1 { high } else { ZERO[1] }]
    }
}
