//! Where a project keeps its settings.

use std::path::Path;

use super::Settings;
use super::parse::{PYPROJECT, parse};
use crate::base::limits;
use crate::base::path_pattern::InputPath;
use crate::base::text::escaped_path;
use crate::error::{Error, Result};
use crate::gate::read_start;

/// In a folder that has several, the first counts.
const NAMES: [&str; 4] = ["hsa-loader.toml", "hsa_loader.toml", ".hsa-loader.toml", PYPROJECT];

impl Settings {
    /// Reads the nearest `hsa-loader.toml`, or `pyproject.toml` with a table `[tool.hsa-loader]`, in `folder` or above
    /// it. With neither, they are the defaults. Give it the working folder: an input must not choose how it is checked.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn find(folder: impl AsRef<Path>) -> Result<Self> {
        let InputPath(folder) = InputPath::of(folder.as_ref());
        let files = folder.ancestors().flat_map(|folder| NAMES.map(|name| folder.join(name)));
        for file in files.filter(|file| file.is_file()) {
            let bytes = read_start(&file, limits::SETTINGS_BYTES)?;
            if (!file.ends_with(PYPROJECT) || bytes.len() > limits::SETTINGS_BYTES || may_name_us(&bytes))
                && let Some(settings) = parse(&file, &bytes)?
            {
                return Ok(settings);
            }
        }
        Ok(Self::default())
    }

    /// Reads a settings file, or the table of a `pyproject.toml`. Paths in it start from its folder.
    ///
    /// # Errors
    /// [`Error::Io`], or as for [`parse`](Self::parse).
    pub fn read(file: impl AsRef<Path>) -> Result<Self> {
        Self::parse(&file, &read_start(file.as_ref(), limits::SETTINGS_BYTES)?)
    }

    /// The same for the bytes of `file`.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] with the line, and the nearest name to one that is misspelt.
    pub fn parse(file: impl AsRef<Path>, bytes: &[u8]) -> Result<Self> {
        let no_table = || format!("{} has no table [tool.hsa-loader]", escaped_path(file.as_ref()));
        parse(file.as_ref(), bytes)?.ok_or_else(|| Error::invalid_input(no_table()))
    }
}

/// A `pyproject.toml` that has nothing to do with us is not ours to refuse.
fn may_name_us(bytes: &[u8]) -> bool {
    let letters: String = bytes
        .iter()
        .map(|byte| char::from(byte.to_ascii_lowercase()))
        .filter(char::is_ascii_alphabetic)
        .collect();
    letters.contains("hsaloader") || letters.contains("toolhsa")
}
