//! Loads, stores and atomic operations.

use super::super::access::AccessKind;
use super::super::meaning::vector;
use super::super::state::{ALL_SCRATCH, TEMPORARY};
use super::super::step::{Addressing, Data, Memory, Step, Vector, Word, ZERO};
use super::{Lowering, cell, constant, written_cells};
use crate::class::Class;
use crate::encoding::Family;
use crate::modifiers::Modifiers;
use crate::operand::{Field, Part};

/// What a mnemonic says of its access.
struct Named {
    kind: AccessKind,
    /// At each address.
    bytes: u8,
    is_signed: bool,
    /// What the offsets of an LDS instruction with two addresses count in, in elements.
    stride: i32,
}

/// `None` if some part of it is not known, as in the formatted, transposing and asynchronous ones.
fn read_name(mnemonic: &str) -> Option<Named> {
    let mut parts = mnemonic.split('_').skip(1).filter(|part| *part != "buffer");
    let mut named = Named { kind: AccessKind::Load, bytes: 0, is_signed: false, stride: 1 };
    match parts.next()? {
        "load" | "read" | "read2" => {}
        "store" | "write" | "write2" => named.kind = AccessKind::Store,
        "read2st64" => named.stride = 64,
        "write2st64" => (named.kind, named.stride) = (AccessKind::Store, 64),
        "atomic" if !mnemonic.contains("ordered") && !mnemonic.contains("barrier") => {
            return Some(atomic(mnemonic));
        }
        "add" | "sub" | "inc" | "dec" | "min" | "max" | "and" | "or" | "xor" | "cmpst" | "cmpstore"
        | "wrxchg" | "storexchg" | "pk"
            if !mnemonic.contains("src2") && !mnemonic.contains("2addr") && !mnemonic.contains("gs_reg") =>
        {
            return Some(atomic(mnemonic));
        }
        _ => return None,
    }
    for part in parts {
        named.bytes = match part {
            "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => 1,
            "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => 2,
            "dword" | "b32" => 4,
            "dwordx2" | "b64" => 8,
            "dwordx3" | "b96" => 12,
            "dwordx4" | "b128" => 16,
            "dwordx8" | "b256" => 32,
            "dwordx16" | "b512" => 64,
            "d16" | "hi" | "2addr" => named.bytes,
            "lds" if named.kind == AccessKind::Load => named.bytes,
            "stride64" => {
                named.stride = 64;
                named.bytes
            }
            _ => return None,
        };
        named.is_signed |= matches!(part, "sbyte" | "sshort" | "i8" | "i16");
    }
    (named.bytes > 0).then_some(named)
}

fn atomic(mnemonic: &str) -> Named {
    let is_float =
        ["f16", "f32", "f64", "_fmin", "_fmax", "_fcmpswap"].iter().any(|part| mnemonic.contains(part));
    Named {
        kind: if is_float { AccessKind::FloatAtomic } else { AccessKind::Atomic },
        bytes: if mnemonic.ends_with("64") || mnemonic.ends_with("_x2") { 8 } else { 4 },
        is_signed: false,
        stride: 1,
    }
}

impl Lowering<'_> {
    pub(super) fn memory(&mut self) -> Option<()> {
        let (named, modifiers) = (read_name(self.instruction.mnemonic())?, self.instruction.modifiers());
        if modifiers.gds || modifiers.tfe {
            return None;
        }
        let addressing = self.addressing(&modifiers, named.bytes)?;
        let is_moved = matches!(named.kind, AccessKind::Load | AccessKind::Store)
            && self.instruction.class() != Class::Lds;
        let data = if is_moved { self.data(&named) } else { None };
        let access = Memory {
            at: self.at as u32,
            kind: named.kind,
            bytes: named.bytes,
            is_scalar: self.instruction.class() == Class::ScalarMemory,
            offset: modifiers.offset,
            addressing,
            data,
        };
        match modifiers.offset1 {
            Some(second) => self.steps.extend([modifiers.offset, second.into()].map(|elements| {
                Step::Memory(Memory {
                    offset: elements * named.stride * i32::from(named.bytes),
                    ..access.clone()
                })
            })),
            None => self.steps.push(Step::Memory(access)),
        }
        if data.is_none() {
            let registers = written_cells(&self.instruction).filter(|cells| *cells != ALL_SCRATCH);
            self.steps.extend(registers.map(Step::Forget));
        }
        Some(())
    }

    fn data(&self, named: &Named) -> Option<Data> {
        let operand = self.operand(Field::Dst).or_else(|| self.operand(Field::Data))?;
        let (first, count) = (cell(operand)?, operand.registers()?.count);
        let mnemonic = self.instruction.mnemonic();
        let place = if operand.part == Part::High16 || mnemonic.contains("d16_hi") { 16 } else { 0 };
        let is_whole = count == named.bytes.div_ceil(4) && first.is_scalar() == mnemonic.starts_with("s_");
        is_whole.then(|| Data {
            first,
            count,
            place,
            width: if mnemonic.contains("d16") { 16 } else { 32 },
            is_signed: named.is_signed,
            keeps_others: self.keeps_other_half(),
        })
    }

    /// The word of an operand that may be left out.
    fn word(&self, field: Field) -> Word {
        self.operand(field).map_or(ZERO[0], |operand| self.source(operand, 1)[0])
    }

    fn addressing(&mut self, modifiers: &Modifiers, bytes: u8) -> Option<Addressing> {
        let class = self.instruction.class();
        if modifiers.scale_offset && !matches!(class, Class::Global | Class::Flat) {
            return None;
        }
        Some(match class {
            Class::Lds => Addressing::Lds(self.source(self.operand(Field::Addr)?, 1)[0]),
            Class::Scratch => {
                Addressing::Scratch { scalar: self.word(Field::Base), vector: self.word(Field::Addr) }
            }
            Class::ScalarMemory if !self.instruction.mnemonic().starts_with("s_buffer") => {
                Addressing::Global {
                    scalar: self.source(self.operand(Field::Base)?, 2),
                    vector: [self.word(Field::Soffset), ZERO[1]],
                    is_flat: false,
                }
            }
            // The descriptors of gfx125x have another layout.
            Class::ScalarMemory | Class::Buffer if self.family() == Family::Gfx125 => return None,
            Class::ScalarMemory | Class::Buffer => {
                let vectors = self
                    .operand(Field::Addr)
                    .map_or(ZERO, |it| self.source(it, it.registers().map_or(1, |all| all.count)));
                Addressing::Buffer {
                    descriptor: cell(self.operand(Field::Base)?).filter(|first| first.is_scalar())?,
                    index: modifiers.idxen.then_some(vectors[0]),
                    vector: if modifiers.offen { vectors[usize::from(modifiers.idxen)] } else { ZERO[0] },
                    scalar: self.word(Field::Soffset),
                }
            }
            _ => {
                let (address, is_flat) = (*self.operand(Field::Addr)?, class == Class::Flat);
                match self.operand(Field::Base).map(|base| self.source(base, 2)) {
                    None => Addressing::Global { scalar: ZERO, vector: self.source(&address, 2), is_flat },
                    Some(scalar) => {
                        let scale = if modifiers.scale_offset { bytes } else { 1 };
                        Addressing::Global {
                            scalar,
                            vector: self.vector_offset(self.source(&address, 1)[0], scale)?,
                            is_flat,
                        }
                    }
                }
            }
        })
    }

    /// What a 32-bit register adds to a scalar base. On gfx125x it may be scaled.
    fn vector_offset(&mut self, offset: Word, scale: u8) -> Option<[Word; 2]> {
        if self.family() != Family::Gfx125 {
            return Some([offset, ZERO[1]]);
        }
        let (meaning, sources) =
            (vector("scaled_offset")?, [[offset, ZERO[1]], constant(scale.into()), ZERO]);
        self.steps.push(Step::Vector(Vector::new(meaning, sources, Some(TEMPORARY))));
        Some([TEMPORARY, TEMPORARY + 1].map(Word::cell))
    }
}
