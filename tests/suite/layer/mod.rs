//! Unmodified C and HIP programs under the validation layer, on the real ROCr over the simulated driver.

mod command;
mod dispatches;
mod hip;
mod loads;
mod tools;

use crate::support::object::*;

/// ROCr follows this relocation out of its image.
fn crasher(object: Object) -> Vec<u8> {
    object.in_first(".rela.dyn", R_OFFSET, 1 << 39).0
}
