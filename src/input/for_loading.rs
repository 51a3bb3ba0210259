//! From an input to the objects that may be loaded.

use super::Selection;
use super::walk::{Reads, walk};
use crate::base::threads::Threads;
use crate::container::{Entry, Scan, is_inside_code_object};
use crate::coverage::{brig_not_loadable, only_spirv};
use crate::error::{Error, Result};
use crate::report::{Finding, HasSubject, ObjectKind, Purpose, Report, Subject};
use crate::rule::Rule;
use crate::target::Target;
use crate::verify::{Verified, Verifier};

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
        Ok(self.verify_all_for_loading(scan, Some(device), |_| Ok(()))?.0)
    }

    /// Verifies a device's code, or with no device all of it, and gives a report on everything that was checked.
    /// `admit` may still reject a sound object.
    pub(crate) fn verify_all_for_loading(
        &self,
        scan: Scan,
        device: Option<Target>,
        admit: impl Fn(&Verified) -> Result<()> + Sync,
    ) -> Result<(Vec<Verified>, Vec<Report>)> {
        let emptiness = scan.emptiness();
        let loading = ForLoading { verifier: self, admit, threads: Threads::new(scan.threads) };
        let (objects, mut reports) = match device {
            Some(device) => loading.code_for(scan, device)?,
            None => loading.all_code(scan)?,
        };
        let why_nothing = match reports.is_empty() {
            true => Some(emptiness),
            false => {
                (objects.is_empty() && reports.iter().all(Report::is_ok)).then(|| not_loadable(&reports))
            }
        };
        reports.extend(
            why_nothing.map(|finding| self.report_on(Subject::default(), Purpose::Loading, [finding])),
        );
        if reports.iter().all(Report::is_ok) {
            Ok((objects, reports))
        } else {
            Err(Error::Rejected { reports })
        }
    }
}

/// Why nothing is loaded from an input that has no error, and no code object either.
fn not_loadable(reports: &[Report]) -> Finding {
    let subjects = reports.iter().map(HasSubject::subject);
    brig_not_loadable(reports).or_else(|| only_spirv(subjects)).unwrap_or_else(|| {
        Finding::new(Rule::NO_DEVICE_CODE, "the file holds no code object that ROCr could load")
            .with_help("compile and link it for a GPU, with --offload-arch or -mcpu")
    })
}

struct ForLoading<'v, A> {
    verifier: &'v Verifier,
    admit: A,
    threads: Threads,
}

/// The objects that passed, and the reports on all that was checked. An error is no verdict on an object, but one such
/// as the runtime's.
type Checked = Result<(Vec<Verified>, Vec<Report>)>;

impl<A: Fn(&Verified) -> Result<()> + Sync> ForLoading<'_, A> {
    fn code_for(&self, scan: Scan, device: Target) -> Checked {
        let Selection { entries, problems } = Selection::new(scan.clone(), device);
        if problems.is_empty() && entries.is_empty() {
            // Nothing in the input is for any processor, so the device changes nothing.
            return self.all_code(scan);
        }
        let problems: Vec<_> =
            problems.iter().map(|it| self.verifier.with_own_severities(it, Purpose::Loading)).collect();
        let entries = if problems.iter().all(Report::is_ok) { entries } else { Vec::new() };
        let bytes = entries.iter().map(|entry| entry.bytes().len() as u64).sum();
        let verified = self.threads.map_if_large(entries, bytes, |entry| self.verify(self.verifier, &entry));
        gathered([Ok((Vec::new(), problems))].into_iter().chain(verified))
    }

    fn all_code(&self, scan: Scan) -> Checked {
        let before_verdict = self.verifier.clone().for_any_release();
        let checked = walk(scan, &self.threads, Reads::Everything, |found| {
            let report = match found {
                // BRIG sections are verified with their code object.
                _ if is_inside_code_object(&found) => None,
                Ok(entry) if entry.kind() == ObjectKind::CodeObject => {
                    return self.verify(&before_verdict, &entry);
                }
                Ok(entry) => Some(self.verifier.check_entry(&entry)),
                Err(damage) if damage.stops_only_hip() => None,
                Err(damage) => Some(self.verifier.with_own_severities(&damage.report(), Purpose::Loading)),
            };
            Ok((Vec::new(), Vec::from_iter(report)))
        });
        gathered(checked).map(|(objects, reports)| (objects, self.verifier.with_verdict(reports)))
    }

    fn verify(&self, verifier: &Verifier, entry: &Entry) -> Checked {
        match verifier.verify_entry(entry).and_then(|object| (self.admit)(&object).map(|()| object)) {
            Ok(object) => Ok((vec![object.clone()], vec![object.report().clone()])),
            Err(Error::Rejected { reports }) => Ok((Vec::new(), reports)),
            Err(error) => Err(error),
        }
    }
}

fn gathered(parts: impl IntoIterator<Item = Checked>) -> Checked {
    let (mut objects, mut reports) = (Vec::new(), Vec::new());
    for part in parts {
        let part = part?;
        objects.extend(part.0);
        reports.extend(part.1);
    }
    Ok((objects, reports))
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
        let outcome =
            Verifier::new().verify_all_for_loading(scan(file), "gfx90a:xnack-".parse().ok(), fails_on_one);
        assert!(matches!(outcome, Err(Error::InvalidInput { .. })));
    }
}
