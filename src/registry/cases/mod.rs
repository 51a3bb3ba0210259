//! Runs the `cases` and the `example` of each rule, and has everything that cases are written with.
//!
//! A case is a pair of inputs. The failing one must be reported under the rule. The passing one differs from it as
//! little as it can, and must get no finding at all.

mod examples;
mod machine_code;
mod runner;

pub(crate) use examples::ExampleKind;
pub(crate) use machine_code::*;
pub(crate) use runner::{Case, file, test};
pub(crate) use test_support::object::*;

/// `sample.hip` for gfx90a. Kernel 0 is `saxpy`, and kernel 1 is `reverse`.
pub(crate) fn sample() -> Object {
    Object::sample()
}
