//! The targets are part of the test suite, which keeps them compiling and runs them on their seeds.

#[path = "../../tests/suite/fuzzed/targets.rs"]
pub mod targets;

#[allow(dead_code, reason = "the targets need little of what the tests do")]
#[path = "../../tests/suite/support"]
mod support {
    pub(crate) mod metadata;
    pub(crate) mod object;

    pub(crate) fn fixture(name: &str) -> Vec<u8> {
        std::fs::read(format!("{}/../tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }
}
