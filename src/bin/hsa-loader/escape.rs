//! Text from files and paths, made safe for a terminal.

use std::path::Path;

use hsa_loader::Name;

pub fn shown(text: &str) -> String {
    Name::from(text).to_string()
}

pub fn shown_path(path: &Path) -> String {
    shown(&path.to_string_lossy())
}
