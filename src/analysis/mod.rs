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

use crate::rule::Topic;

/// Each name is a file that has a `rules!` block and a function `check`.
macro_rules! checks {
    ($($file:ident),+) => {
        const CHECKS: &[fn(&Code)] = &[$($file::check),+];

        impl Topic {
            pub(crate) const MACHINE_CODE: Self = Self(&[$($file::RULES),+]);
        }
    };
}

// A kernel's findings come in this order.
checks![registers, instructions, control_flow, inputs];
