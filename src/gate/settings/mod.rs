//! The options of `verify`, `list` and `diff`, from a project's file or from flags.

mod find;
mod parse;
mod value;

use std::path::PathBuf;

use super::Baseline;
use crate::base::path_pattern::{InputPath, PathPattern};
use crate::coverage::Rocm;
use crate::error::{Error, Result};
use crate::input::{Inputs, Listing, Object, Outcome};
use crate::inspect::{Diff, Thresholds};
use crate::spirv::SpirvEnvironment;
use crate::target::Target;
use crate::verify::{Capability, RuleSettings, Verifier};

/// What `hsa-loader.toml` or the flags say. Each field is named for its flag.
///
/// ```
/// use hsa_loader::{Inputs, Settings};
///
/// let project = Settings::parse("hsa-loader.toml", b"[[per-path]]\npaths = 'fill.*'\nallow = 'metadata-missing'")?;
/// let mut flags = Settings::default();
/// flags.no_flow = true;
/// assert!(project.overridden_by(flags).check(Inputs::new().path("examples"))?.is_ok());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// The file that they were read from, which the output names.
    pub file: Option<PathBuf>,
    /// As [`Verifier::target`].
    pub target: Vec<Target>,
    /// As [`Verifier::only`].
    pub only: Vec<Target>,
    /// As [`Verifier::rocm`].
    pub rocm: Option<Rocm>,
    /// As [`Verifier::spirv_environment`].
    pub spirv_env: Option<SpirvEnvironment>,
    /// As [`Inputs::exclude`].
    pub exclude: Vec<PathPattern>,
    /// The file of a [`Baseline`].
    pub baseline: Option<PathBuf>,
    /// Turns [`Verifier::strict`] off.
    pub non_strict: bool,
    /// Turns [`Verifier::machine_code`] off.
    pub no_code: bool,
    /// Turns [`Verifier::data_flow`] off.
    pub no_flow: bool,
    /// As [`Verifier::capability`].
    pub capability: Vec<Capability>,
    /// The severities. Later ones win.
    pub rules: Vec<RuleSettings>,
    /// As [`Diff::fail_on_regression`].
    pub fail_on_regression: bool,
    /// As [`Diff::thresholds`].
    pub thresholds: Thresholds,
    /// Why `native` in `target` or `only` names no GPU here. It stops only what needs those keys.
    no_gpu: Option<String>,
}

impl Settings {
    /// These settings, with `flags` wherever both say something. Patterns and capabilities add up.
    #[must_use]
    pub fn overridden_by(self, flags: Self) -> Self {
        // Both say which devices matter, so either flag replaces both keys.
        let (target, only, no_gpu) = match flags.target.is_empty() && flags.only.is_empty() {
            true => (self.target, self.only, flags.no_gpu.or(self.no_gpu)),
            false => (flags.target, flags.only, flags.no_gpu),
        };
        Self {
            file: flags.file.or(self.file),
            target,
            only,
            no_gpu,
            rocm: flags.rocm.or(self.rocm),
            spirv_env: flags.spirv_env.or(self.spirv_env),
            exclude: [self.exclude, flags.exclude].concat(),
            baseline: flags.baseline.or(self.baseline),
            non_strict: flags.non_strict || self.non_strict,
            no_code: flags.no_code || self.no_code,
            no_flow: flags.no_flow || self.no_flow,
            capability: [self.capability, flags.capability].concat(),
            rules: [self.rules, flags.rules].concat(),
            fail_on_regression: flags.fail_on_regression || self.fail_on_regression,
            thresholds: self.thresholds.overridden_by(flags.thresholds),
        }
    }

    /// A verifier with the checks, demands and severities. The rest is for [`check`](Self::check), which also refuses a
    /// `native` that names no GPU on this machine. This verifier then has no devices from that key.
    pub fn verifier(&self) -> Verifier {
        let verifier =
            Verifier::new().strict(!self.non_strict).machine_code(!self.no_code).data_flow(!self.no_flow);
        let verifier = self.capability.iter().copied().fold(verifier, Verifier::capability);
        let verifier = self.target.iter().copied().fold(verifier, Verifier::target);
        let verifier = self.only.iter().copied().fold(verifier, Verifier::only);
        let verifier = self.rocm.into_iter().fold(verifier, Verifier::rocm);
        let verifier = self.spirv_env.into_iter().fold(verifier, Verifier::spirv_environment);
        self.rules.iter().fold(verifier, Verifier::rule_settings)
    }

    /// Checks the inputs as `hsa-loader verify` does.
    ///
    /// # Errors
    /// As for [`Baseline::read`] and [`Verifier::check_inputs`], and if the file says `native` on a machine with no GPU.
    pub fn check(&self, inputs: Inputs) -> Result<Outcome> {
        Ok(self.check_with(inputs, |_| ())?.0)
    }

    /// As [`check`](Self::check), and hands each object to `visit` as [`Verifier::check_inputs_with`] does.
    pub fn check_with<T: Send>(
        &self,
        inputs: Inputs,
        visit: impl Fn(&Object) -> T + Sync,
    ) -> Result<(Outcome, Vec<T>)> {
        if let Some(why) = &self.no_gpu {
            return Err(Error::invalid_input(why.clone()));
        }
        let baseline = self.baseline.as_ref().map(Baseline::read).transpose()?;
        let (mut outcome, values) = self.verifier().check_inputs_with(&self.narrow(inputs), visit)?;
        baseline.iter().for_each(|baseline| outcome.apply_baseline(baseline));
        for pattern in self.rules.iter().flat_map(|settings| &settings.paths) {
            let has_effect = matches_any(pattern, &outcome);
            outcome.left_out.note(pattern.to_string(), has_effect);
        }
        outcome.settings_file.clone_from(&self.file);
        Ok((outcome, values))
    }

    /// Lists the inputs as `hsa-loader list` does.
    ///
    /// # Errors
    /// As for [`Inputs::list`].
    pub fn list(&self, inputs: Inputs) -> Result<Listing> {
        let mut listing = self.narrow(inputs).list()?;
        listing.outcome.settings_file.clone_from(&self.file);
        Ok(listing)
    }

    /// Compares two builds as `hsa-loader diff` does.
    ///
    /// # Errors
    /// As for [`Inputs::diff`].
    pub fn diff(&self, old: Inputs, new: Inputs) -> Result<Diff> {
        let mut diff = self.narrow(old).diff(&self.narrow(new))?;
        diff.outcome.settings_file.clone_from(&self.file);
        Ok(diff.fail_on_regression(self.fail_on_regression).thresholds(&self.thresholds))
    }

    fn narrow<'a>(&self, inputs: Inputs<'a>) -> Inputs<'a> {
        self.exclude.iter().cloned().fold(inputs, Inputs::exclude)
    }
}

fn matches_any(pattern: &PathPattern, outcome: &Outcome) -> bool {
    outcome.files_by_input().any(|(input, source, reports)| {
        let (file, input) =
            (source.strip_prefix(input).unwrap_or(source).to_string_lossy(), InputPath::of(input));
        reports
            .iter()
            .any(|report| pattern.matches(&input, &[&[&*file], &report.subject.file_steps()[..]].concat()))
    })
}
