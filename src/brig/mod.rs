//! Reads and edits BRIG, the binary form of HSAIL 1.0. A [`Verifier`](crate::Verifier) checks it.
//!
//! ```
//! use hsa_loader::brig::{Module, Property};
//!
//! let file = std::fs::read("examples/scale.brig")?;
//! let mut module = Module::parse(&file)?;
//! let load = module.instructions().find(|found| found.to_string().starts_with("ld_global")).unwrap();
//! assert_eq!(load.to_string(), "ld_global_f32 $s1, [$d0]");
//!
//! module.set(load.offset(), Property::Align, "4")?;
//! assert!(module.instructions().any(|found| found.to_string() == "ld_global_align(4)_f32 $s1, [$d0]"));
//! assert!(hsa_loader::Verifier::new().check(module.bytes()).is_ok());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod field;
mod form;
mod header;
mod kernel;
mod layout;
mod mnemonic;
mod module;
mod print;
mod property;
mod record;
mod sections;
mod slot;
mod table;
mod types;
mod vocabulary;

use crate::rule::Topic;
pub(crate) use check::check;
pub use field::Field;
pub use kernel::{Argument, Kernel};
pub use mnemonic::Mnemonic;
pub use module::Module;
pub use property::Property;
pub use record::Record;

impl Topic {
    pub(crate) const BRIG_HEADER: Self = Self(&[header::RULES]);
}
