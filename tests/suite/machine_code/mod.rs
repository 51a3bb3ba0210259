//! The checks on a kernel's instructions.

mod planted;
mod walk;
