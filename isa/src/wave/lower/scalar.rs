//! Scalar arithmetic.

use super::super::invented;
use super::super::meaning::{Logic, logic, scalar};
use super::super::state::{DISCARDED, EXEC, SAVED_PAIR, SCC};
use super::super::step::{Scalar, Source, Step, Target, Word, ZERO};
use super::{Lowering, cell, constant, pair, target};
use crate::encoding::Family;
use crate::hardware_field::HardwareField;
use crate::operand::{Field, Operand};

pub(super) const SAVED: Target = Target { first: SAVED_PAIR, is_pair: true };

impl Lowering<'_> {
    pub(super) fn scalar(&mut self) -> Option<()> {
        let name = self.instruction.mnemonic().strip_prefix("s_")?;
        if self.instruction.reads_pc() {
            return self.copy_next_address();
        }
        let (stem, size) = name.rsplit_once('_')?;
        let dwords = if size == "b64" { 2 } else { 1 };
        let result = self.operand(Field::Dst).filter(|operand| operand.access.writes());
        let to = result.map_or(Some(Target { first: DISCARDED, is_pair: false }), target)?;
        // `null` has no width of its own.
        let sized = Target { is_pair: dwords == 2, ..to };
        let read = |field| self.operand(field).map(|operand| self.source(operand, dwords));
        let first = read(Field::Src0).or_else(|| read(Field::Immediate));
        let step = match stem {
            "mov" | "movk" => Step::Copy { from: first?, to },
            "cmov" | "cmovk" => Step::Select { sources: [first?, read(Field::Dst)?], to },
            "cselect" => Step::Select { sources: [first?, read(Field::Src1)?], to },
            "getreg" => Step::Copy { from: self.hardware_register()?, to },
            _ if let Some(logic) = logic(stem) => {
                Step::Logic { logic, sources: [first?, read(Field::Src1).unwrap_or(ZERO)], to: sized }
            }
            _ if let Some(logic) = stem.strip_suffix("_saveexec").and_then(logic) => {
                self.save_exec(logic, first?, sized);
                return Some(());
            }
            _ => self.scalar_arithmetic(name, to)?,
        };
        self.steps.push(step);
        Some(())
    }

    fn save_exec(&mut self, logic: Logic, source: Source, to: Target) {
        let overwrites_source = [to.first, to.first + 1].iter().any(|it| source.contains(&Word::cell(*it)));
        let is_direct = !overwrites_source && !(EXEC..EXEC + 2).contains(&to.first);
        self.steps.push(Step::Copy { from: pair(EXEC), to: if is_direct { to } else { SAVED } });
        self.steps.push(Step::Logic {
            logic,
            sources: [source, pair(EXEC)],
            to: Target { first: EXEC, ..to },
        });
        if !is_direct {
            self.steps.push(Step::Copy { from: pair(SAVED.first), to });
        }
    }

    /// What `s_getreg_b32` reads, if that is the same in every launch.
    fn hardware_register(&self) -> Option<Source> {
        let has_bases = self.family() <= Family::Gfx10 && !self.code.decoder.features.is_gfx8;
        match self.instruction.hardware_field() {
            HardwareField::PRIVATE_BASE if has_bases => Some(constant(invented::PRIVATE_BASE >> 48)),
            HardwareField::SHARED_BASE if has_bases => Some(constant(invented::SHARED_BASE >> 48)),
            HardwareField::CLUSTER_ID if self.family() == Family::Gfx125 => Some(ZERO),
            _ => None,
        }
    }

    fn scalar_arithmetic(&self, name: &str, to: Target) -> Option<Step> {
        let meaning = scalar(name)?;
        let mut operands = self.arithmetic_sources(name, false);
        if name.starts_with("bitset") {
            operands.insert(0, *self.operand(Field::Dst)?);
        }
        let is_scc = |operand: &&Operand| operand.field == Field::Implicit && cell(operand) == Some(SCC);
        let scc = self.operands.iter().find(is_scc);
        operands.extend(scc.filter(|scc| scc.access.reads()));
        let sets_scc = scc.is_some_and(|scc| scc.access.writes());
        Some(Step::Scalar(Scalar {
            meaning,
            sources: self.sources(&operands, meaning.shape.sources)?,
            to,
            sets_scc,
        }))
    }

    /// The explicit sources, in the order in which a meaning takes them.
    pub(super) fn arithmetic_sources(&self, name: &str, in_second_half: bool) -> Vec<Operand> {
        use Field::{Dst, Immediate, Literal, Src0, Src1, Src2};
        let order: &[Field] = match name {
            "fmamk_f32" | "madmk_f32" => &[Src0, Literal, Src1],
            "fmac_f32" | "mac_f32" => &[Src0, Src1, Dst],
            _ => &[Dst, Src0, Src1, Src2, Literal, Immediate],
        };
        let read = self.operands.iter().filter(|it| it.in_second_half == in_second_half && it.access.reads());
        order.iter().filter_map(|field| read.clone().find(|it| it.field == *field)).copied().collect()
    }

    /// `None` unless there are as many operands as the meaning takes.
    pub(super) fn sources(&self, operands: &[Operand], dwords: [u8; 3]) -> Option<[Source; 3]> {
        let source = |place: usize| operands.get(place).map_or(ZERO, |it| self.source(it, dwords[place]));
        (operands.len() == dwords.iter().filter(|count| **count > 0).count()).then(|| [0, 1, 2].map(source))
    }
}
