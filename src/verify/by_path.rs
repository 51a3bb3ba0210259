//! Severities that hold only for some of the files in an input.

use std::borrow::Cow;
use std::path::Path;

use super::{Denial, Verifier};
use crate::base::path_pattern::{InputPath, PathPattern};
use crate::report::Subject;
use crate::rule::Rule;

/// What `--allow`, `--warn` and `--deny` say, or one table of a settings file. If several name a rule, the strictest wins.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RuleSettings {
    /// The files that they hold for, or with none all.
    pub paths: Vec<PathPattern>,
    /// As [`Verifier::allow`].
    pub allow: Vec<Rule>,
    /// As [`Verifier::warn`].
    pub warn: Vec<Rule>,
    /// As [`Verifier::deny`] and [`Verifier::deny_warnings`].
    pub deny: Vec<Denial>,
}

impl RuleSettings {
    fn apply(&self, verifier: Verifier) -> Verifier {
        let verifier = self.allow.iter().copied().fold(verifier, Verifier::allow);
        let verifier = self.warn.iter().copied().fold(verifier, Verifier::warn);
        self.deny.iter().fold(verifier, |verifier, denial| denial.apply(verifier))
    }

    /// For a rule that is given a severity everywhere afterwards.
    pub(super) fn forget(&mut self, rule: Rule) {
        self.allow.retain(|named| *named != rule);
        self.warn.retain(|named| *named != rule);
        self.deny.retain(|denial| denial.name() != rule.name());
    }
}

impl Verifier {
    /// They win over earlier ones. Those with paths hold in [`check_inputs`](Self::check_inputs) alone, so they never
    /// let anything through to the runtime.
    #[must_use]
    pub fn rule_settings(mut self, settings: &RuleSettings) -> Self {
        if settings.paths.is_empty() {
            return settings.apply(self);
        }
        self.by_path.push(settings.clone());
        self
    }

    /// For the input of this name, from which paths are then counted.
    pub(crate) fn for_input(&self, input: &Path) -> Cow<'_, Self> {
        match self.by_path.is_empty() {
            true => Cow::Borrowed(self),
            false => Cow::Owned(Self { input: Some(InputPath::of(input)), ..self.clone() }),
        }
    }

    /// With the severities of the file that `subject` is in.
    pub(crate) fn at(&self, subject: &Subject) -> Cow<'_, Self> {
        let Some(input) = &self.input else { return Cow::Borrowed(self) };
        Cow::Owned(self.at_path(input, &subject.file_steps()))
    }

    /// With the severities of the file that `steps` lead to.
    pub(crate) fn at_path(&self, input: &InputPath, steps: &[&str]) -> Self {
        let holds = |settings: &&RuleSettings| settings.paths.iter().any(|it| it.matches(input, steps));
        let holding = self.by_path.iter().filter(holds);
        let everywhere = Self { by_path: Vec::new(), input: None, ..self.clone() };
        holding.fold(everywhere, |verifier, settings| settings.apply(verifier))
    }

    pub(crate) fn varies_by_path(&self) -> bool {
        !self.by_path.is_empty()
    }
}
