//! From an input to the objects that may be loaded.

use super::brig::brig_not_loadable;
use super::coverage::only_spirv;
use super::{Selection, Verified, Verifier};
use crate::container::{Entry, Place, Scan, is_inside_code_object};
use crate::error::{Error, Result};
use crate::report::{Finding, ObjectKind, Purpose, Report};
use crate::rule::Rule;
use crate::target::Target;

impl Verifier {
    /// Picks the code that a device would run, as a [`Selection`] does, and verifies it for loading. The result has
    /// an object from each bundle, and at least one. It needs no GPU.
    ///
    /// ```
    /// use hsa_loader::{Rule, Verifier, scan_path};
    ///
    /// let objects = Verifier::new().verify_for(scan_path("examples/saxpy.hsaco")?, "MI300X".parse()?)?;
    /// assert_eq!(objects[0].kernel("saxpy")?.wavefront_size(), Some(64));
    ///
    /// let error = Verifier::new().verify_for(scan_path("examples/saxpy.hsaco")?, "gfx803".parse()?).unwrap_err();
    /// assert!(error.findings().all(|finding| finding.rule() == Rule::TARGET_MISSING));
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Rejected`] if a bundle has nothing for the device, or what it has fails a check or is too new for
    /// the [`rocm`](Self::rocm) release.
    pub fn verify_for(&self, scan: Scan, device: Target) -> Result<Vec<Verified>> {
        Ok(self.screen(scan, Some(device), |_| Ok(()))?.0)
    }

    /// Verifies a device's code, or with no device all of it, and gives a report on everything that was checked.
    /// `admit` may still reject a sound object.
    pub(crate) fn screen(
        &self,
        scan: Scan,
        device: Option<Target>,
        admit: impl Fn(&Verified) -> Result<()>,
    ) -> Result<(Vec<Verified>, Vec<Report>)> {
        let emptiness = scan.emptiness();
        let mut screening = Screening {
            verifier: self,
            admit: &admit,
            objects: Vec::new(),
            reports: Vec::new(),
            failure: None,
        };
        match device {
            Some(device) => screening.verify_for(scan, device),
            None => screening.verify_all(scan),
        }
        screening.finish(emptiness)
    }
}

struct Screening<'v> {
    verifier: &'v Verifier,
    admit: &'v dyn Fn(&Verified) -> Result<()>,
    objects: Vec<Verified>,
    reports: Vec<Report>,
    /// The first error that is no verdict on an object, such as one of the runtime's.
    failure: Option<Error>,
}

impl Screening<'_> {
    fn verify_for(&mut self, scan: Scan, device: Target) {
        let selection = Selection::new(scan.clone(), device);
        if selection.problems().is_empty() && selection.entries().next().is_none() {
            // Nothing in the input is for any processor, so the device changes nothing.
            return self.verify_all(scan);
        }
        for problem in selection.problems() {
            let mut place = Place::at(problem.within());
            place.origin.clone_from(&problem.origin);
            problem.findings().iter().for_each(|finding| self.refuse(&place, finding.clone()));
        }
        if self.reports.iter().all(Report::is_ok) {
            selection.entries().for_each(|entry| self.verify(self.verifier, entry));
        }
    }

    fn verify_all(&mut self, scan: Scan) {
        let before_verdict = self.verifier.clone().for_any_release();
        // BRIG sections are verified with their code object.
        for found in scan.filter(|found| !is_inside_code_object(found)) {
            match found {
                Ok(entry) if entry.kind() == ObjectKind::CodeObject => self.verify(&before_verdict, &entry),
                Ok(entry) => self.reports.push(self.verifier.check_entry(&entry)),
                Err(damage) if damage.stops_only_hip() => {}
                Err(damage) => self.refuse(&damage.0.0, damage.finding().clone()),
            }
        }
        self.reports = self.verifier.with_verdict(std::mem::take(&mut self.reports));
    }

    fn verify(&mut self, verifier: &Verifier, entry: &Entry) {
        match verifier.verify_entry(entry).and_then(|object| (self.admit)(&object).map(|()| object)) {
            Ok(object) => {
                self.reports.push(object.report().clone());
                self.objects.push(object);
            }
            Err(Error::Rejected { reports }) => self.reports.extend(reports),
            Err(error) => self.failure = self.failure.take().or(Some(error)),
        }
    }

    fn refuse(&mut self, place: &Place, finding: Finding) {
        self.reports.push(self.verifier.report_on_container(Purpose::Loading, place, finding));
    }

    fn finish(mut self, emptiness: Finding) -> Result<(Vec<Verified>, Vec<Report>)> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        if self.reports.is_empty() {
            self.refuse(&Place::default(), emptiness);
        } else if self.objects.is_empty() && self.reports.iter().all(Report::is_ok) {
            let finding =
                brig_not_loadable(&self.reports).or_else(|| only_spirv(&self.reports)).unwrap_or_else(|| {
                    Finding::new(Rule::NO_DEVICE_CODE, "the file holds no code object that ROCr could load")
                        .with_help("compile and link it for a GPU, with --offload-arch or -mcpu")
                });
            self.refuse(&Place::default(), finding);
        }
        match self.reports.iter().all(Report::is_ok) {
            true => Ok((self.objects, self.reports)),
            false => Err(Error::Rejected { reports: self.reports }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::container::scan;

    #[test]
    fn an_error_that_is_no_rejection_is_not_dropped() {
        let file = include_bytes!("../../tests/fixtures/libhost.so");
        let fails_on_one = |object: &Verified| match object.kernels().count() {
            2 => Err(Error::invalid_input("the runtime is gone".into())),
            _ => Ok(()),
        };
        let outcome = Verifier::new().screen(scan(file), "gfx90a:xnack-".parse().ok(), fails_on_one);
        assert!(matches!(outcome, Err(Error::InvalidInput { .. })));
    }
}
