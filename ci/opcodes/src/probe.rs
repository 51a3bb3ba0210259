//! Learns one processor's opcodes: which exist, and what registers each of their fields names.

use std::io;

use crate::llvm::{Answer, Machine, Question};
use amdgpu_isa::family::Family;
use amdgpu_isa::format::{Bits, Field, Format, Kind, OPERANDS};

/// The register that is put into one field at a time, to see what becomes of it.
const MARKER: u32 = 40;
/// In a field of 9 bits, the vector registers follow the scalar operands.
const V0: u32 = 256;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Opcode {
    /// The index among the family's formats.
    pub(crate) format: usize,
    pub(crate) number: usize,
    pub(crate) mnemonic: String,
    /// In the order of [`OPERANDS`]: a letter and a count.
    pub(crate) operands: [Option<String>; OPERANDS.len()],
    pub(crate) has_literal: bool,
    /// For an image, a hexadecimal digit for each value of `Dim` and `A16`.
    pub(crate) addresses: String,
}

impl Question {
    pub(crate) fn put(mut self, bits: Bits, value: u32) -> Self {
        let (word, mask) = (&mut self.words[usize::from(bits.first / 32)], (1 << bits.width) - 1);
        *word = *word & !(mask << (bits.first % 32)) | (value & mask) << (bits.first % 32);
        self
    }

    fn set(self, first: u8, width: u8, value: u32) -> Self {
        self.put(Bits { first, width }, value)
    }
}

/// The forms in which to try an opcode. LLVM knows some only with certain bits set.
pub(crate) fn forms(family: Family, format: &Format, number: usize) -> Vec<Question> {
    let [low, high] = format.opcode;
    let mut bare = Question { words: [0; _], length: format.words.into() };
    bare.words[0] = format.first_word();
    let bare = bare.put(low, number as u32).put(high, number as u32 >> low.width);
    let with = |field, value| bare.put(format.bits(field), value);
    let exec = 0x7e;
    match (format.kind, format.name) {
        _ if format.kind != Kind::DualY
            && family.format_of(bare.words[0]).map(|index| family.formats()[index].name)
                != Some(format.name) =>
        {
            vec![]
        }
        (_, "vop3") if family != Family::Gcn => vec![bare, with(Field::Dst, exec)],
        // The bits of op_sel_hi.
        (_, "vop3p") => vec![bare, bare.set(14, 1, 1).set(59, 2, 3)],
        // The other half is a move, and an odd first destination makes the second even.
        (Kind::DualX, _) => vec![bare.set(17, 5, 8)],
        (Kind::DualY, _) => vec![bare.set(22, 4, 8).set(56, 8, 1)],
        (Kind::ScalarMemory, _) if family == Family::Gcn => vec![with(Field::Immediate, 1), bare],
        (Kind::ScalarMemory, _) => vec![bare, with(Field::Soffset, family.no_base())],
        // The GDS bit lies just below the opcode.
        (Kind::Lds, _) => vec![bare, bare.set(low.first - 1, 1, 1)],
        (Kind::Flat, _) => {
            let no_base = with(Field::Base, family.no_base());
            vec![no_base, bare, no_base.put(format.bits(Field::Returns), 1)]
        }
        // Some exist only with GLC, or only as stores from LDS.
        (Kind::Buffer, "mubuf") => vec![bare, bare.set(14, 1, 1), with(Field::Lds, 1)],
        // Ray tracing needs every component, R128 and, where there is one, UNORM.
        (Kind::Image, _) => {
            let all = with(Field::Mask, 15);
            let ray = match family {
                Family::Gcn | Family::Gfx10 => all.set(12, 1, 1).set(15, 1, 1),
                Family::Gfx11 => all.set(7, 1, 1).set(15, 1, 1),
                Family::Gfx12 => all.set(4, 1, 1),
            };
            vec![with(Field::Mask, 1), ray]
        }
        (Kind::Export, _) => vec![with(Field::Mask, 15)],
        _ => vec![bare],
    }
}

/// The ways to put the marker into a field, some of which count only once another switches them on.
fn markings(format: &Format, field: Field, valid: Question) -> Vec<Question> {
    let bits = format.bits(field);
    let scale = if (format.kind, field) == (Kind::DualY, Field::Dst) { 1 } else { bits.scalar_scale() };
    let marked = valid.put(bits, MARKER >> scale);
    let switched = |switch| vec![marked, marked.put(format.bits(switch), 1)];
    match (format.kind, field) {
        _ if bits.width == 0 => vec![],
        (_, Field::Src0 | Field::Src1 | Field::Src2) if bits.width == 9 => {
            vec![valid.put(bits, V0 + MARKER), marked]
        }
        (Kind::Flat, Field::Dst) => switched(Field::Returns),
        (Kind::Flat, Field::Addr) => switched(Field::Sve),
        (Kind::Buffer, Field::Addr) => switched(Field::Offen),
        (Kind::ScalarMemory, Field::Soffset) => switched(Field::Soe),
        _ => vec![marked],
    }
}

/// Each register or range in a line: its letter, its first number, its count, and whether it is a half.
pub(crate) fn registers(text: &str) -> impl Iterator<Item = (char, u32, u32, bool)> {
    let words = text.split([' ', ',', '|', '(', ')', '-']).filter(|word| !word.is_empty());
    words.filter_map(|word| {
        let word = word.trim_start_matches('[');
        let file = word.chars().next().filter(|letter| "sva".contains(*letter))?;
        let numbers = word[1..].trim_end_matches(['.', 'l', 'h']).trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let (first, last) = (first.parse().ok()?, last.parse::<u32>().ok()?);
        Some((file, first, last + 1 - first, word.ends_with(".l")))
    })
}

/// LLVM prints a register that an operand cannot take with a comment stuck to it, so that is not found.
fn marked_operand(format: &Format, answer: &Answer) -> Option<String> {
    let (file, _, count, is_half) = registers(&answer.text).find(|register| register.1 == MARKER)?;
    // Only the short formats take the half from the register's number.
    Some(format!("{}{count}", if is_half && format.words == 1 { 'h' } else { file }))
}

/// Asks all groups' questions in one run, and gives the answers in the same groups.
fn ask(machine: Machine, groups: &[Vec<Question>]) -> io::Result<Vec<Vec<Option<Answer>>>> {
    let mut answers = machine.disassemble(&groups.concat())?.into_iter();
    Ok(groups.iter().map(|group| answers.by_ref().take(group.len()).collect()).collect())
}

/// What `read` makes of the first question in each group that it makes something of. Later ones are not asked.
fn first_of_each<T>(
    machine: Machine,
    groups: &[Vec<Question>],
    read: impl Fn(usize, Question, Answer) -> Option<T>,
) -> io::Result<Vec<Option<T>>> {
    let mut results: Vec<_> = groups.iter().map(|_| None).collect();
    for round in 0..groups.iter().map(Vec::len).max().unwrap_or(0) {
        let (open, questions): (Vec<usize>, Vec<Question>) = (0..groups.len())
            .filter(|index| results[*index].is_none())
            .filter_map(|index| Some((index, *groups[index].get(round)?)))
            .unzip();
        for (index, answer) in open.into_iter().zip(machine.disassemble(&questions)?) {
            results[index] = answer.and_then(|answer| read(index, groups[index][round], answer));
        }
    }
    Ok(results)
}

/// The opcodes of those formats that are `wanted`.
pub(crate) fn probe(
    family: Family,
    machine: Machine,
    wanted: fn(&Format) -> bool,
) -> io::Result<Vec<Opcode>> {
    let formats = family.formats();
    let numbers: Vec<_> = (formats.iter().enumerate().filter(|(_, format)| wanted(format)))
        .flat_map(|(index, format)| (0..format.opcodes()).map(move |number| (index, number)))
        .collect();
    let tries: Vec<_> =
        numbers.iter().map(|(format, number)| forms(family, &formats[*format], *number)).collect();
    let found = first_of_each(machine, &tries, |index, valid, answer| {
        let (format, number) = numbers[index];
        let half = answer.text.split(" :: ").nth((formats[format].kind == Kind::DualY).into())?;
        let mnemonic = half.split(' ').next()?.trim_end_matches("_e32").trim_end_matches("_e64").into();
        let (operands, addresses) = Default::default();
        Some((
            Opcode { format, number, mnemonic, operands, has_literal: answer.has_literal, addresses },
            valid,
        ))
    })?;
    let (mut opcodes, valid): (Vec<_>, Vec<_>) = found.into_iter().flatten().unzip();
    let format_at: Vec<_> = opcodes.iter().map(|opcode| &formats[opcode.format]).collect();
    let instances = || format_at.iter().copied().zip(valid.iter().copied());

    let marked: Vec<_> = instances()
        .flat_map(|(format, valid)| OPERANDS.map(|(field, _)| markings(format, field, valid)))
        .collect();
    let operands = first_of_each(machine, &marked, |index, _, answer| {
        marked_operand(format_at[index / OPERANDS.len()], &answer)
    })?;
    let shapes: Vec<_> = instances().map(|(format, valid)| image_shapes(format, valid)).collect();
    let learnt = operands.chunks(OPERANDS.len()).zip(ask(machine, &shapes)?);
    for (opcode, (operands, shapes)) in opcodes.iter_mut().zip(learnt) {
        opcode.operands.clone_from_slice(operands);
        opcode.addresses =
            shapes.iter().map(|answer| format!("{:x}", address_count(answer.as_ref()))).collect();
    }
    Ok(opcodes)
}

fn image_shapes(format: &Format, valid: Question) -> Vec<Question> {
    let (dim, a16) = (format.bits(Field::Dim), format.bits(Field::A16));
    let count = if format.kind == Kind::Image { 1 << (dim.width + a16.width) } else { 0 };
    // LLVM sizes the address only if the mask suits the opcode, and a compare-and-swap takes two components.
    let valid = valid.put(format.bits(Field::Mask), format.get(Field::Mask, &valid.words) | 3);
    (0..count).map(|shape| valid.put(dim, shape).put(a16, shape >> dim.width)).collect()
}

/// The address is every vector register after the data.
fn address_count(answer: Option<&Answer>) -> u32 {
    let vectors =
        answer.into_iter().flat_map(|answer| registers(&answer.text)).filter(|found| found.0 == 'v');
    vectors.skip(1).map(|found| found.2).sum()
}
