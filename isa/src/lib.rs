//! Decodes and prints the instructions of AMD GPUs from gfx8 to gfx125x, and solves data-flow problems over them.
//!
//! The crate knows no file format and judges nothing. Code is a slice of little-endian 32-bit words, and a place in
//! it is the index of a word. The opcode tables are generated from LLVM 22, but LLVM is not needed to use them.
//!
//! ```
//! use amdgpu_isa::{Access, Class, Counter, Field, InstructionSet};
//!
//! let bytes = [0x10, 0x80, 0x50, 0xdc, 0x02, 0x00, 0x04, 0x01, 0x70, 0x0f, 0x8c, 0xbf];
//! let code = bytes.as_chunks().0;
//! let decoder = InstructionSet::of("gfx90a").unwrap().decoder(64);
//!
//! let load = decoder.decode(code).unwrap();
//! assert_eq!(load.to_string(), "global_load_dword v1, v2, s[4:5] offset:16");
//! assert_eq!((load.class(), load.modifiers().offset), (Class::Global, 16));
//! assert_eq!(load.operand(Field::Dst).unwrap().access, Access::Write);
//! assert!(load.counters().contains(Counter::Vm));
//!
//! let operands = load.operands();
//! let read = operands.iter().filter(|operand| operand.access.reads()).filter_map(|operand| operand.registers());
//! assert_eq!(read.map(|registers| registers.to_string()).collect::<Vec<_>>(), ["v2", "s[4:5]", "exec"]);
//!
//! let wait = decoder.decode(&code[load.length()..]).unwrap();
//! assert_eq!(wait.waits().unwrap().get(Counter::Vm), Some(0));
//! ```
//!
//! There are three ways through code, each slower than the one before:
//!
//! 1. A [`Skimmer`] finds lengths, and stops only at control flow and at registers past a limit.
//! 2. [`Decoder::decode`] gives an [`Instruction`], with its opcode, its length and its [`ControlFlow`].
//! 3. [`Instruction::operands`] and [`Instruction::modifiers`] give the rest. They allocate only once for each
//!    group of like opcodes, when they read its line of the table.
//!
//! The [`flow`] module has the control-flow graph and the solver. The [`wave`] module runs the address arithmetic of a
//! launch.
//!
//! This crate is made for `hsa-loader`, and any release may change its API.

#![forbid(unsafe_code)]

mod class;
mod counter;
mod decoder;
pub mod encoding;
pub mod flow;
mod hardware_field;
mod instruction;
mod instruction_set;
mod modifiers;
mod operand;
mod operands;
mod print;
mod register;
mod signature;
mod skim;
mod table;
#[cfg(test)]
mod testing;
pub mod wave;

pub use class::{Class, ControlFlow};
pub use counter::{AluWaits, Counter, Counters, Waits};
pub use decoder::Decoder;
pub use encoding::Family;
pub use hardware_field::HardwareField;
pub use instruction::{Instruction, ScalarLoad, branch_target};
pub use instruction_set::InstructionSet;
pub use modifiers::{
    Attribute, CachePolicy, Dpp, DppControl, ExportModifiers, ImageModifiers, Modifiers, OutputModifier,
    Scope, Sdwa, SdwaSelect, SdwaUnused,
};
pub use operand::{Access, DataType, Field, InlineFloat, Operand, Part, Special, Value};
pub use operands::Operands;
pub use print::Printer;
pub use register::{RegisterFile, Registers};
pub use skim::Skimmer;
