//! Learns what the assembler calls hardware registers, messages, buffer formats, export targets and versions.

use std::io;

use amdgpu_isa::Field;
use amdgpu_isa::encoding::{Bits, Family, Mode};

use crate::llvm::Disassembler;
use crate::probe::forms;
use crate::table::Opcode;

/// A kind of number that has names.
struct Kind {
    name: &'static str,
    /// The start of the mnemonic of an opcode that takes one.
    opcode: &'static str,
    /// What LLVM prints before and after the name.
    between: [&'static str; 2],
}

const KINDS: [Kind; 5] = [
    Kind { name: "hwreg", opcode: "s_getreg_b32", between: ["hwreg(", ","] },
    Kind { name: "sendmsg", opcode: "s_sendmsg", between: ["sendmsg(", ")"] },
    Kind { name: "format", opcode: "tbuffer_load_format_x", between: ["format:[", "]"] },
    Kind { name: "target", opcode: "exp", between: [" ", " "] },
    Kind { name: "version", opcode: "s_version", between: [" ", " "] },
];

/// A kind, a number, and its name.
pub(crate) type Name = (&'static str, u32, String);

pub(crate) fn learn(family: Family, llvm: &mut Disassembler, opcodes: &[Opcode]) -> io::Result<Vec<Name>> {
    let mut names = Vec::new();
    for kind in KINDS {
        let users = opcodes.iter().filter(|opcode| opcode.mnemonic.starts_with(kind.opcode));
        let Some(opcode) = users.min_by_key(|opcode| opcode.mnemonic.len()) else { continue };
        let format = &family.formats()[opcode.format];
        let low = |width| Bits { width, ..format.field(Field::Immediate) };
        let bits = match kind.name {
            "format" => format.mode(Mode::BufferFormat),
            "target" => format.mode(Mode::Target),
            "hwreg" => low(6),
            "sendmsg" if family < Family::Gfx11 => low(7),
            _ => low(8),
        };
        let valid = forms(family, format, opcode.number)[0];
        let questions: Vec<_> = (0..1 << bits.width).map(|number| valid.put(bits, number)).collect();
        for (number, answer) in (0..).zip(llvm.ask(&questions)?) {
            let rest = answer.as_ref().and_then(|answer| answer.text().split_once(kind.between[0]));
            let Some(name) = rest.and_then(|(_, rest)| rest.split(kind.between[1]).next()) else { continue };
            // The printer joins the two names of a GCN format itself.
            let is_pair = kind.name == "format" && name.contains(',');
            if name.starts_with(char::is_alphabetic) && !name.starts_with("invalid") && !is_pair {
                names.push((kind.name, number, name.to_owned()));
            }
        }
    }
    Ok(names)
}
