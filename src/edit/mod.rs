//! Builds metadata, and changes it in existing objects.

mod builder;
mod change;
mod draft;
mod editor;
mod merge;
mod miss;
mod names;
mod path;
mod syntax;

pub use builder::{ArgumentBuilder, KernelBuilder, MetadataBuilder};
pub use change::{Change, ChangeKind, Edited};
pub use editor::Editor;
