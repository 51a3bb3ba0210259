//! The integration tests, as one program. Those that need a tool are ignored, and `ci/test` runs them.

mod brig;
mod code_object;
mod command;
mod crashes;
mod doctor;
mod editing;
mod flow;
mod fuzzed;
mod gate;
mod hip;
mod input;
mod launch;
mod layer;
mod limits;
mod machine_code;
mod preload;
mod project;
mod rules;
mod run;
mod runtime;
mod spirv;
mod support;
