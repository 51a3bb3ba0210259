use clap::builder::styling::{AnsiColor, Style};
use hsa_loader::Severity;

pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

pub fn of(severity: Severity) -> Style {
    if severity == Severity::Error { ERROR } else { WARNING }
}
