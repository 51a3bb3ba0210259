//! The layer's settings, read once from the environment. `hsa-loader run` sets the same variables.

use std::env;
use std::path::{self, PathBuf};
use std::sync::LazyLock;

use hsa_loader::Denial;
use hsa_loader::internal::*;
use hsa_loader::{Capability, Name, Result, Rule, Verifier};

use super::command::Command;

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::from_environment);

pub struct Settings {
    pub verifier: Verifier,
    /// The rules that the user has named as warnings.
    pub warned: Vec<Rule>,
    pub warn_only: bool,
    pub show_all: bool,
    pub log_file: Option<PathBuf>,
    /// Each `hsa-loader run` that this process is under.
    pub commands: Vec<Command>,
    /// What could not be understood, and is ignored.
    pub complaints: Vec<String>,
}

fn text(name: &str) -> String {
    env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_lowercase()
}

/// The program may change its directory later.
fn file(name: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(name)?).ok()
}

#[derive(Default)]
struct Reader {
    complaints: Vec<String>,
}

impl Reader {
    fn switch(&mut self, name: &str) -> bool {
        match text(name).as_str() {
            "1" | "true" | "yes" | "on" => return true,
            "" | "0" | "false" | "no" | "off" => {}
            other => self.complaints.push(format!("{name} is `{}`, but takes 1 or 0", Name::from(other))),
        }
        false
    }

    fn list(
        &mut self,
        name: &str,
        verifier: &mut Verifier,
        mut apply: impl FnMut(Verifier, &str) -> Result<Verifier>,
    ) {
        for item in text(name).split([',', ';', ' ', '\n']).map(str::trim).filter(|item| !item.is_empty()) {
            match apply(verifier.clone(), item) {
                Ok(changed) => *verifier = changed,
                Err(error) => self.complaints.push(format!("in {name}, {error}")),
            }
        }
    }
}

impl Settings {
    fn from_environment() -> Self {
        let mut reader = Reader::default();
        // The program may have defined symbols in the executable, and ROCr refuses the load if it has not.
        let mut verifier = Verifier::new()
            .defer_code(true)
            .strict(!reader.switch("HSA_LOADER_NON_STRICT"))
            .machine_code(!reader.switch("HSA_LOADER_NO_CODE"))
            .capability(Capability::ExternalSymbols)
            // Plain HSA programs run kernels that have none.
            .allow(Rule::METADATA_MISSING);
        reader.list("HSA_LOADER_CAPABILITY", &mut verifier, |it, name| Ok(it.capability(name.parse()?)));
        reader.list("HSA_LOADER_ALLOW", &mut verifier, |it, name| Ok(it.allow(name.parse()?)));
        let mut warned = Vec::new();
        reader.list("HSA_LOADER_WARN", &mut verifier, |it, name| {
            let rule = name.parse()?;
            warned.push(rule);
            Ok(it.warn(rule))
        });
        reader.list("HSA_LOADER_DENY", &mut verifier, |it, name| Ok(name.parse::<Denial>()?.apply(it)));
        Self {
            verifier,
            warned,
            warn_only: reader.switch("HSA_LOADER_WARN_ONLY"),
            show_all: reader.switch("HSA_LOADER_SHOW_ALL"),
            log_file: file("HSA_LOADER_LOG_FILE"),
            commands: Command::all_in(&env::var_os("HSA_LOADER_RUN").unwrap_or_default()),
            complaints: reader.complaints,
        }
    }
}
