//! Questions about a kernel's machine code, one a file. `docs/machine-code.md` says how to add one.
//!
//! `walk` finds a kernel's code. Each check is then given that [`Code`], and reports to it.

mod code;
mod control_flow;
mod input_use;
mod inputs;
mod instructions;
mod kernels;
mod register_use;
mod registers;
mod walk;

use code::Code;
pub(crate) use input_use::KernargUse;
pub(crate) use kernels::{check_kernels, left_kernels_out};
pub use register_use::RegisterUse;

/// A kernel's findings come in this order.
const CHECKS: &[fn(&Code)] = &[registers::check, instructions::check, control_flow::check, inputs::check];
