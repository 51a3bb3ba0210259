//! The targets are part of the test suite, which keeps them compiling and runs them on their seeds.

#[path = "../../tests/suite/fuzzed/targets.rs"]
pub mod targets;

use test_support as support;
