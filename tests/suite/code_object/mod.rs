//! Reading and verifying one code object.

mod coercion;
mod compilers;
mod llvm;
mod occupancy;
mod planted;
mod reading;
mod robustness;
mod settings;
mod targets;
