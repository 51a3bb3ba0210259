//! Which settings file a command reads, and which paths it leaves out.

use std::path::PathBuf;

use clap::Args;
use hsa_loader::{PathPattern, Settings};

use crate::failure::Failure;

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub struct SettingsFlags {
    /// Leave out the files and folders that match, also inside archives
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<PathPattern>,
    /// Read the settings from this file [default: the nearest hsa-loader.toml, or pyproject.toml with [tool.hsa-loader]]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read no settings file
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
}

impl SettingsFlags {
    pub fn read(&self) -> Result<Settings, Failure> {
        let mut settings = match &self.config {
            Some(file) => Settings::read(file)?,
            None if self.no_config => Settings::default(),
            None => Settings::find(".")?,
        };
        settings.exclude.extend_from_slice(&self.exclude);
        Ok(settings)
    }
}
