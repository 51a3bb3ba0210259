//! MessagePack, as far as LLVM's decoder takes it.

mod reader;
mod value;

pub(crate) use reader::{Defect, Malformed, Reader, Token};
pub use value::Value;
