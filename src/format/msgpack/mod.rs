//! MessagePack, as far as LLVM's decoder takes it.

mod reader;
mod tree;
mod value;
mod writer;
mod yaml;

pub(crate) use reader::{DOCUMENT_DEPTH, Defect, Malformed, Reader, Token};
pub(crate) use tree::Tree;
pub use value::Value;
