//! Questions about a kernel's machine code, one a file. `docs/analyses.md` says how to add one.
//!
//! `walk` finds a kernel's code. Each check is then given that [`Code`], and reports to it.

mod async_copies;
mod barriers;
mod code;
mod control_flow;
mod data_flow;
mod every_path;
mod expert_mode;
mod in_flight;
mod input_use;
mod instructions;
mod kernargs;
mod kernels;
mod lds_order;
mod program;
mod register_use;
mod registers;
mod replay;
mod scratch;
mod sgpr_hazard;
mod unchanged;
mod unset;
mod wait_states;
mod waits;
mod walk;

use amdgpu_isa::flow::Graph;

use code::Code;
pub(crate) use every_path::{EveryPath, Met};
pub(crate) use input_use::KernargUse;
pub(crate) use kernels::{check_kernels, left_kernels_out};

use crate::rule::Topic;

/// Each name is a file that has a `rules!` block and a function `check`. `--no-flow` skips the last two lists.
macro_rules! checks {
    (
        on_the_walk: [$($walk:ident),+],
        from_the_kernels_entry: [$($kernel:ident),* $(,)?],
        in_any_function: [$($function:ident),* $(,)?] $(,)?
    ) => {
        const WALK_CHECKS: &[fn(&Code)] = &[$($walk::check),+];
        const KERNEL_CHECKS: &[fn(&Code, &Graph)] = &[$($kernel::check),*];
        /// They also run on each callee that is not in the kernel's graph, and know nothing of the state at its entry.
        const ANY_FUNCTION_CHECKS: &[fn(&Code, &Graph)] = &[$($function::check),*];

        impl Topic {
            pub(crate) const MACHINE_CODE: Self =
                Self(&[$($walk::RULES,)+ $($kernel::RULES,)* $($function::RULES,)*]);
            pub(crate) const DATA_FLOW: Self = Self(&[$($kernel::RULES,)* $($function::RULES,)*]);
        }
    };
}

// A kernel's findings come in this order.
checks! {
    on_the_walk: [registers, instructions, control_flow],
    from_the_kernels_entry: [
        unset,
        kernargs,
        scratch,
        replay,
        async_copies,
        barriers,
    ],
    in_any_function: [
        waits,
        lds_order,
        sgpr_hazard,
        expert_mode,
        wait_states,
    ],
}
