//! The layer's settings, read once from the environment. `hsa-loader run` sets the same variables.

use std::env;
use std::ffi::OsString;
use std::path;

use hsa_loader::{Denial, Name, Result, Verifier};

use crate::journal::{Output, Run};

pub(crate) struct Settings {
    pub(crate) verifier: Verifier,
    pub(crate) warn_only: bool,
    pub(crate) dry_run: bool,
    pub(crate) output: Output,
}

/// Reads variables, and keeps what it cannot understand.
struct Reader<'a> {
    variable: &'a dyn Fn(&str) -> Option<OsString>,
    ignored: Vec<String>,
}

impl Reader<'_> {
    fn text(&self, name: &str) -> String {
        (self.variable)(name).unwrap_or_default().to_string_lossy().trim().to_lowercase()
    }

    fn switch(&mut self, name: &str) -> bool {
        match self.text(name).as_str() {
            "1" | "true" | "yes" | "on" => return true,
            "" | "0" | "false" | "no" | "off" => {}
            other => self.ignored.push(format!("{name} is `{}`, but takes 1 or 0", Name::from(other))),
        }
        false
    }

    fn list(
        &mut self,
        name: &str,
        verifier: &mut Verifier,
        apply: impl Fn(Verifier, &str) -> Result<Verifier>,
    ) {
        let text = self.text(name);
        for item in text.split([',', ';', ' ', '\n']).map(str::trim).filter(|item| !item.is_empty()) {
            match apply(verifier.clone(), item) {
                Ok(changed) => *verifier = changed,
                Err(error) => self.ignored.push(format!("in {name}, {error}")),
            }
        }
    }
}

impl Settings {
    pub(crate) fn from_environment() -> Self {
        Self::read(&|name| env::var_os(name))
    }

    fn read(variable: &dyn Fn(&str) -> Option<OsString>) -> Self {
        let mut reader = Reader { variable, ignored: Vec::new() };
        let reads_code = !reader.switch("HSA_LOADER_NO_CODE");
        let dry_run = !reader.switch("HSA_LOADER_NO_DRY_RUN") && reads_code;
        let mut verifier = Verifier::new()
            .strict(!reader.switch("HSA_LOADER_NON_STRICT"))
            .machine_code(reads_code)
            .data_flow(!reader.switch("HSA_LOADER_NO_FLOW"));
        reader.list("HSA_LOADER_CAPABILITY", &mut verifier, |it, name| Ok(it.capability(name.parse()?)));
        reader.list("HSA_LOADER_ALLOW", &mut verifier, |it, name| Ok(it.allow(name.parse()?)));
        reader.list("HSA_LOADER_WARN", &mut verifier, |it, name| Ok(it.warn(name.parse()?)));
        reader.list("HSA_LOADER_DENY", &mut verifier, |it, name| Ok(name.parse::<Denial>()?.apply(it)));
        let warn_only = reader.switch("HSA_LOADER_WARN_ONLY");
        let output = Output {
            show_all: reader.switch("HSA_LOADER_SHOW_ALL"),
            // The program may change its directory later.
            log_file: variable("HSA_LOADER_LOG_FILE").and_then(|file| path::absolute(file).ok()),
            runs: Run::all_in(&variable("HSA_LOADER_RUN").unwrap_or_default()),
            ignored_settings: reader.ignored,
        };
        Self { verifier, warn_only, dry_run, output }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_in_one_item_costs_only_that_item() {
        let settings = Settings::read(&|name| match name {
            "HSA_LOADER_WARN" => Some("no-such-rule, ELF_HEADER_INVALID\r\n".into()),
            "HSA_LOADER_WARN_ONLY" => Some(" Yes\r".into()),
            "HSA_LOADER_SHOW_ALL" => Some("maybe".into()),
            _ => None,
        });
        assert_eq!((settings.warn_only, settings.output.show_all), (true, false));
        assert_eq!(settings.verifier.check(b"not an object").warning_count(), 1);
        let [rule, switch] = &settings.output.ignored_settings[..] else { panic!("not two") };
        assert!(rule.contains("`no-such-rule`") && switch.contains("`maybe`"), "{rule}; {switch}");
    }
}
