//! Vector arithmetic. Steps before and after it pick the bytes and halves that an instruction works on.

use super::super::meaning::vector;
use super::super::state::{CellId, NUDGE, TEMPORARY, VCC};
use super::super::step::{BitField, Scalar, Source, Step, Third, Vector, Word, ZERO};
use super::{Lowering, cell, target};
use crate::class::ControlFlow;
use crate::modifiers::{Modifiers, OutputModifier, SdwaSelect, SdwaUnused};
use crate::operand::{DataType, Field, Operand, Part, Value};

/// What LLVM multiplies a reciprocal by to start a 32-bit and a 64-bit division. They are just under 2^32 and 2^64, and
/// the steps after them make the quotient exact.
const DIVISION_SCALES: [u32; 2] = [0x4f7f_fffe, 0x5f7f_fffc];
/// How many instructions later that multiplication is looked for.
const DIVISION_REACH: usize = 64;

const SIGN: u32 = 1 << 31;

/// One instruction, or one half of a dual-issue pair.
struct Half {
    name: &'static str,
    is_second: bool,
    modifiers: Modifiers,
}

fn bits_of(select: SdwaSelect) -> (u8, u8) {
    match select {
        SdwaSelect::Byte(byte) => (8 * byte, 8),
        SdwaSelect::Word(word) => (16 * word, 16),
        SdwaSelect::Dword => (0, 32),
    }
}

fn half_at(part: Part) -> Option<u8> {
    match part {
        Part::Low16 => Some(0),
        Part::High16 => Some(16),
        _ => None,
    }
}

impl Lowering<'_> {
    pub(super) fn vector(&mut self) -> Option<()> {
        let modifiers = self.instruction.modifiers();
        let saturates = modifiers.clamp
            && matches!(self.instruction.mnemonic(), "v_sub_u32" | "v_sub_nc_u32")
            && modifiers.sdwa.is_none();
        if modifiers.clamp && !saturates || modifiers.omod != OutputModifier::None || modifiers.dpp.is_some()
        {
            return None;
        }
        let half = |mnemonic: &'static str, is_second| {
            let name = mnemonic.strip_prefix("v_dual_").or_else(|| mnemonic.strip_prefix("v_"))?;
            Some(Half { name, is_second, modifiers })
        };
        let first = half(self.instruction.mnemonic(), false)?;
        let Some(second) = self.instruction.second_mnemonic() else {
            return self.half(&first, None);
        };
        // Both halves read before either writes.
        let result = self.operand(Field::Dst)?.registers()?;
        let mut second_reads =
            self.operands.iter().filter(|it| it.in_second_half).filter_map(Operand::registers);
        let postponed = second_reads.any(|read| read.overlaps(result)).then_some(TEMPORARY + 4);
        self.half_of_pair(&first, postponed)?;
        self.half_of_pair(&half(second, true)?, None)?;
        for index in postponed.map_or(0..0, |_| 0..result.count.into()) {
            self.move_bits(Word::cell(postponed? + index), BitField::WHOLE, CellId::of(result)? + index);
        }
        Some(())
    }

    fn half_of_pair(&mut self, half: &Half, to: Option<CellId>) -> Option<()> {
        let before = self.steps.len();
        if self.half(half, to).is_none() {
            let result = self.operand_of(half, Field::Dst)?.registers()?;
            let first = to.or(CellId::of(result))?;
            self.steps.truncate(before);
            self.steps.push(Step::Forget(first..first + result.count.into()));
        }
        Some(())
    }

    fn operand_of(&self, half: &Half, field: Field) -> Option<Operand> {
        self.operands.iter().find(|it| it.field == field && it.in_second_half == half.is_second).copied()
    }

    fn move_bits(&mut self, from: Word, field: BitField, to: CellId) {
        self.steps.push(Step::MoveBits { from, field, to });
    }

    /// The result goes to `instead`, if there is one.
    fn half(&mut self, half: &Half, instead: Option<CellId>) -> Option<()> {
        let operands = self.arithmetic_sources(half.name, half.is_second);
        let result = self.operand_of(half, Field::Dst);
        let to = instead.or(result.as_ref().and_then(target).map(|it| it.first));
        let word = |place: usize| operands.get(place).map(|operand| self.source(operand, 1)[0]);
        let step = match half.name {
            "readfirstlane_b32" | "readlane_b32" => {
                let from = cell(operands.first()?).filter(|from| !from.is_scalar())?;
                Step::ReadLane { from, lane: word(1), to: to.filter(|to| to.is_scalar())? }
            }
            "writelane_b32" => {
                Step::WriteLane { from: word(0)?, lane: word(1)?, to: to.filter(|to| !to.is_scalar())? }
            }
            "mov_b64" | "pk_mov_b32" => return self.move_pair(half, &operands, to?),
            "s_rcp_f32" if !operands.first()?.neg && !operands.first()?.abs => {
                let sources = [[word(0)?, ZERO[1]], self.nudge(), ZERO];
                let to = target(&result?).filter(|to| to.first.is_scalar())?;
                Step::Scalar(Scalar { meaning: vector(half.name)?, sources, to, sets_scc: false })
            }
            name if name.starts_with("cmp") => Step::Vector(self.arithmetic(half, operands, None)?),
            _ => return self.with_vector_result(half, operands, result?, to.filter(|to| !to.is_scalar())?),
        };
        self.steps.push(step);
        Some(())
    }

    fn move_pair(&mut self, half: &Half, operands: &[Operand], to: CellId) -> Option<()> {
        let [low, high] = match operands {
            [whole] if !whole.neg && !whole.abs => self.source(whole, 2),
            [low, high] if half.modifiers.neg_lo | half.modifiers.neg_hi == 0 => {
                [low, high].map(|operand| match (operand.accessed_registers(), operand.value) {
                    (Some(registers), _) if registers.count == 1 => {
                        CellId::of(registers).map_or(Word::UNKNOWN, Word::cell)
                    }
                    (None, Value::Integer(0)) => ZERO[0],
                    _ => Word::UNKNOWN,
                })
            }
            _ => return None,
        };
        if to.is_scalar() {
            return None;
        }
        self.move_bits(high, BitField::WHOLE, TEMPORARY);
        self.move_bits(low, BitField::WHOLE, to);
        self.move_bits(Word::cell(TEMPORARY), BitField::WHOLE, to + 1);
        Some(())
    }

    fn with_vector_result(
        &mut self,
        half: &Half,
        mut operands: Vec<Operand>,
        result: Operand,
        to: CellId,
    ) -> Option<()> {
        let placing = self.placing(half, &result)?;
        let first_to = if placing.is_some() { TEMPORARY + 3 } else { to };
        let step = if half.name.starts_with("cndmask") {
            let mask =
                if operands.len() == 3 { cell(&operands.pop()?).filter(|it| it.is_scalar())? } else { VCC };
            let [[a, _], [b, _], _] = self.picked_sources(half, &operands, [1, 1, 0])?;
            Step::Choose { sources: [a, b], mask, to: first_to }
        } else if let Some((place, field)) = self.as_bit_field(half, &operands) {
            let from = self.picked(half, &operands[place], place, 1)?[0];
            Step::MoveBits { from, field, to: first_to }
        } else if half.name == "bitop3_b32" || half.name == "bitop2_b32" {
            self.truth_table(half, &operands, first_to)?
        } else {
            Step::Vector(self.arithmetic(half, operands, Some(first_to))?)
        };
        self.steps.push(step);
        placing.into_iter().for_each(|field| self.move_bits(Word::cell(first_to), field, to));
        Some(())
    }

    /// How the result goes into its register, unless it simply fills it.
    fn placing(&self, half: &Half, result: &Operand) -> Option<Option<BitField>> {
        let is_short = half.name.ends_with("16") && !half.name.contains("32_");
        Some(match (half.modifiers.sdwa.and_then(|sdwa| sdwa.dst), half_at(result.part)) {
            (Some((select, unused)), _) if select != SdwaSelect::Dword => {
                let (place, width) = bits_of(select);
                let field = BitField { place, ..BitField::at(0, width, unused == SdwaUnused::SignExtend) };
                Some(if unused == SdwaUnused::Preserve { field.placed(place, width, true) } else { field })
            }
            // Whether a 16-bit result is then extended is not written down.
            (Some(_), _) if is_short && self.keeps_other_half() => Some(BitField::WHOLE.placed(0, 16, false)),
            (None, Some(place)) => Some(BitField::WHOLE.placed(place, 16, self.keeps_other_half())),
            (None, None) if is_short && self.keeps_other_half() => Some(BitField::WHOLE.placed(0, 16, false)),
            (_, None) => None,
            (Some(_), Some(_)) => return None,
        })
    }

    /// If it only moves bits: which source's, and how. Those need not all be known.
    fn as_bit_field(&self, half: &Half, operands: &[Operand]) -> Option<(usize, BitField)> {
        let constant = |place: usize| {
            let operand =
                operands.get(place).filter(|it| half.modifiers.sdwa.is_none() && !it.neg && !it.abs)?;
            self.source(operand, 1)[0].as_constant()
        };
        let shift = |place| constant(place).map(|count| count as u8 & 31);
        Some(match half.name {
            "mov_b32" | "accvgpr_read_b32" | "accvgpr_write_b32" | "accvgpr_mov_b32"
                if operands.len() == 1 =>
            {
                (0, BitField::WHOLE)
            }
            _ if operands.len() < 2 => return None,
            "and_b32" => (1, BitField { and: constant(0)?, ..BitField::WHOLE }),
            "lshlrev_b32" => (1, BitField { place: shift(0)?, ..BitField::WHOLE }),
            "lshrrev_b32" | "ashrrev_i32" => {
                (1, BitField::at(shift(0)?, 32 - shift(0)?, half.name.starts_with('a')))
            }
            "bfe_u32" | "bfe_i32" => {
                let (first, width) = (shift(1)?, shift(2).filter(|width| *width > 0)?);
                (0, BitField::at(first, width.min(32 - first), half.name == "bfe_i32"))
            }
            _ => return None,
        })
    }

    /// `v_bitop3_b32`, as a choice by the first source between two functions of the others. Its table is indexed by
    /// their bits, the first source's highest.
    fn truth_table(&mut self, half: &Half, operands: &[Operand], to: CellId) -> Option<Step> {
        let [a, b, c] = self.sources(operands, [1, 1, u8::from(half.name == "bitop3_b32")])?;
        let mut add = |name, sources, to| {
            let step = Vector::new(vector(name)?, sources, Some(to));
            self.steps.push(Step::Vector(step));
            Some([Word::cell(to), ZERO[1]])
        };
        let bits = |four: u8| [Word::constant(four.into()), ZERO[1]];
        let if_clear = add("truth_table", [b, c, bits(half.modifiers.bitop3 & 15)], TEMPORARY)?;
        let if_set = add("truth_table", [b, c, bits(half.modifiers.bitop3 >> 4)], TEMPORARY + 1)?;
        add("bfi_b32", [a, if_set, if_clear], to)?;
        self.steps.pop()
    }

    fn arithmetic(&mut self, half: &Half, mut operands: Vec<Operand>, to: Option<CellId>) -> Option<Vector> {
        let is_mask = |id: &CellId| id.is_scalar();
        let written = self.operands.iter().filter(|it| it.access.writes() && !half.is_second);
        let mut masks = written.filter_map(cell).filter(is_mask);
        let masks = [masks.next(), masks.next()];
        // On gfx8 these have a carry, and on gfx9 they have none.
        let meaning = vector(match (half.name, masks[0].is_some()) {
            (_, true) if half.modifiers.clamp => return None,
            (_, false) if half.modifiers.clamp => "saturating_sub",
            ("add_u32", true) => "add_co_u32",
            ("sub_u32", true) => "sub_co_u32",
            ("subrev_u32", true) => "subrev_co_u32",
            ("add_u32", false) => "add_nc_u32",
            ("sub_u32", false) => "sub_nc_u32",
            ("subrev_u32", false) => "subrev_nc_u32",
            (name, _) => name,
        })?;
        let mut dwords = meaning.shape.sources;
        let third = if half.name.starts_with("mbcnt") {
            Third::LaneNumber
        } else if meaning.shape.has_flag && dwords[2] > 0 {
            Third::Carry(if operands.len() == 3 { cell(&operands.pop()?).filter(is_mask)? } else { VCC })
        } else {
            Third::Source
        };
        let is_reciprocal = half.name.starts_with("rcp");
        dwords[1] *= u8::from(!is_reciprocal);
        dwords[2] *= u8::from(matches!(third, Third::Source));
        let mut sources = self.picked_sources(half, &operands, dwords)?;
        if is_reciprocal {
            sources[1] = self.nudge();
        }
        Some(Vector { third, masks, ..Vector::new(meaning, sources, to) })
    }

    fn picked_sources(&mut self, half: &Half, operands: &[Operand], dwords: [u8; 3]) -> Option<[Source; 3]> {
        let mut sources = self.sources(operands, dwords)?;
        for (place, operand) in operands.iter().enumerate() {
            sources[place] = self.picked(half, operand, place, dwords[place])?;
        }
        Some(sources)
    }

    /// A source after its selection of bits, its `abs` and its `neg`.
    fn picked(&mut self, half: &Half, operand: &Operand, place: usize, dwords: u8) -> Option<Source> {
        let source = self.source(operand, dwords);
        let select = half
            .modifiers
            .sdwa
            .zip(operand.field.source_index())
            .and_then(|(sdwa, index)| sdwa.src_sel.get(index).copied());
        let mut field = match (select, half_at(operand.part)) {
            (Some(select), _) => BitField::at(bits_of(select).0, bits_of(select).1, operand.sext),
            // What the high half of an inline constant holds differs between generations.
            (None, Some(16)) if operand.registers().is_none() => return None,
            (None, Some(first)) => BitField::at(first, 16, false),
            (None, None) => BitField::WHOLE,
        };
        let is_short = operand.data_type == DataType::I16;
        if is_short && (operand.neg || operand.abs || matches!(operand.value, Value::Float(_))) {
            return None;
        } else if operand.neg || operand.abs {
            let is_float = operand.data_type == DataType::F32 || half.name == "cndmask_b32";
            (field.and, field.xor) =
                (if operand.abs { !SIGN } else { !0 }, if operand.neg { SIGN } else { 0 });
            is_float.then_some(())?;
        }
        Some(match source[0].as_constant() {
            _ if field == BitField::WHOLE => source,
            _ if dwords != 1 => return None,
            Some(value) => [Word::constant(field.of(value)), ZERO[1]],
            None => {
                let temporary = TEMPORARY + place as u16;
                self.move_bits(source[0], field, temporary);
                [Word::cell(temporary), ZERO[1]]
            }
        })
    }

    /// The GPU's reciprocal may be a unit off. Integer division allows for that, and so it can take the exact one.
    fn nudge(&self) -> Source {
        let result = self.operand(Field::Dst).and_then(Operand::registers);
        let mut at = self.next();
        for _ in 0..DIVISION_REACH {
            let Some(later) = self.code.instruction(at).filter(|it| it.control_flow() == ControlFlow::Next)
            else {
                break;
            };
            let operands = later.operands();
            let is_used = operands.iter().any(|it| it.access.reads() && it.registers() == result);
            if is_used {
                let is_scale = |it: &Operand| matches!(it.value, Value::Literal(scale) if DIVISION_SCALES.contains(&scale));
                if operands.iter().any(is_scale) {
                    return ZERO;
                }
                break;
            }
            at += later.length();
        }
        [Word::cell(NUDGE), ZERO[1]]
    }
}
