//! Decodes and prints the instructions of AMD GPUs from gfx8 to gfx12, and solves data-flow problems over them.

#![forbid(unsafe_code)]

mod class;
mod counter;
mod decoder;
pub mod encoding;
pub mod flow;
mod instruction;
mod instruction_set;
mod modifiers;
#[allow(missing_docs, unreachable_pub, dead_code)]
mod old;
mod operand;
mod operands;
mod print;
mod register;
mod signature;
mod skim;
mod table;
#[cfg(test)]
mod testing;

pub use old::*;

/// The API that replaces the one at the crate's root.
pub mod next {
    pub use crate::class::{Class, ControlFlow};
    pub use crate::counter::{AluWaits, Counter, Counters, Waits};
    pub use crate::decoder::Decoder;
    pub use crate::encoding::Family;
    pub use crate::instruction::{Instruction, ScalarLoad, branch_target};
    pub use crate::instruction_set::InstructionSet;
    pub use crate::modifiers::{
        Attribute, CachePolicy, Dpp, DppControl, ExportModifiers, ImageModifiers, Modifiers, OutputModifier,
        Scope, Sdwa, SdwaSelect, SdwaUnused,
    };
    pub use crate::operand::{Access, DataType, Field, InlineFloat, Operand, Part, Special, Value};
    pub use crate::operands::Operands;
    pub use crate::print::Printer;
    pub use crate::register::{RegisterFile, Registers};
    pub use crate::skim::{Skimmer, Watch};
}
