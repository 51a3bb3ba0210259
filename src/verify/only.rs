//! Narrows the checks on an input to the code for some devices.

use indexmap::IndexSet;

use super::Verifier;
use crate::report::Subject;
use crate::target::{Processor, Target};

impl Verifier {
    /// Looks only at the code that this device can run, and demands none. Code that names no target is looked at too, and
    /// so is that for the [`target`](Self::target)s. It holds for [`check_all`](Self::check_all),
    /// [`check_scan`](Self::check_scan) and [`check_inputs`](Self::check_inputs), and never for loading.
    ///
    /// ```
    /// let library = std::fs::read("tests/fixtures/libhost.so")?;
    /// let reports = hsa_loader::Verifier::new().only("gfx1030".parse()?).check_all(&library);
    /// assert!(reports.len() == 1 && reports[0].is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn only(mut self, device: Target) -> Self {
        self.only.push(device);
        self
    }

    /// Empty if all code is.
    pub(crate) fn devices_looked_at(&self) -> Vec<Target> {
        let demanded = self.targets.iter().filter(|_| !self.only.is_empty());
        IndexSet::<_>::from_iter(self.only.iter().chain(demanded).copied()).into_iter().collect()
    }

    /// Whether no verdict asks what there is for this processor. One on a target may, to suggest an override.
    pub(crate) fn never_judges(&self, processor: Processor) -> bool {
        let code = Target::from(processor);
        self.targets.is_empty()
            && !self.only.is_empty()
            && !self.only.iter().any(|device| code.runs_on(*device))
    }

    /// HIP goes by a bundle's label, and ROCr by the header.
    pub(crate) fn looks_at(&self, subject: &Subject) -> bool {
        let mut named = subject.target.into_iter().chain(subject.origin.picked_as).peekable();
        let runs = |code: Target| self.only.iter().chain(&self.targets).any(|device| code.runs_on(*device));
        self.only.is_empty() || subject.is_portable() || named.peek().is_none() || named.any(runs)
    }
}
