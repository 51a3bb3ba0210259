//! The integration tests, as one program. Those that need a tool are ignored, and `ci/test` runs them.

mod brig;
mod check_launch;
mod cli;
mod coercion;
mod compilers;
mod containers;
mod coverage;
mod crashes;
mod diff;
mod dispatch;
mod hip;
mod inspect;
mod launch;
mod llvm;
mod occupancy;
mod packages;
mod packaging;
mod planted;
mod reading;
mod robustness;
mod rules;
mod runtime;
mod settings;
mod spirv;
mod support;
mod targets;
