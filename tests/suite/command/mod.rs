//! The commands, as scripts and people use them.

mod causes;
mod check_launch;
mod conventions;
mod diff;
mod disassemble;
mod inspect;
mod metadata_text;
mod packages;
pub(crate) mod source_lines;
mod targets;
mod triton;
