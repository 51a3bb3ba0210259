//! The verifier's checks on whole inputs.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Inputs, Object, Outcome};
use crate::base::threads::Threads;
use crate::container::{Scan, scan};
use crate::error::Result;
use crate::report::{Report, Subject};
use crate::verify::Verifier;

impl Verifier {
    /// Checks everything that a file holds: a report for each object and each damaged container, and then any on
    /// what the [`target`](Self::target)s and the [`rocm`](Self::rocm) release lack. If there is no device code, one
    /// report says so.
    pub fn check_all(&self, file: &[u8]) -> Vec<Report> {
        self.check_scan(scan(file))
    }

    /// As [`check_all`](Self::check_all), for any scan, such as that of a directory, or one that may use
    /// several [`threads`](Scan::threads).
    ///
    /// ```
    /// use hsa_loader::{Rule, Verifier, scan_path};
    ///
    /// let reports = Verifier::new().target("gfx803".parse()?).check_scan(scan_path("examples/saxpy.hsaco")?);
    /// let findings = reports.iter().flat_map(|report| report.findings());
    /// assert!(findings.map(|finding| finding.rule()).eq([Rule::TARGET_MISSING]));
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    pub fn check_scan(&self, scan: Scan) -> Vec<Report> {
        let (verifier, threads) = (self.reading_companions(), Threads::new(scan.threads));
        let (mut found, companions) =
            verifier.walk(Path::new(""), scan, &threads, |object| self.check_if_wanted(object));
        verifier.add_verdict(&mut found, &companions);
        found.into_iter().filter_map(|found| found.map_or_else(Some, Result::ok)).collect()
    }

    /// Checks the inputs as `hsa-loader verify` does. Each is judged by itself against the [`target`](Self::target)s.
    /// Where none is demanded, an input may also be metadata as YAML, or an assembly file with an `.amdgpu_metadata` block.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) if there is one input, and it cannot be read. Among several, that is a finding.
    pub fn check_inputs(&self, inputs: &Inputs) -> Result<Outcome> {
        Ok(self.check_inputs_with(inputs, |_| ())?.0)
    }

    /// As [`check_inputs`](Self::check_inputs), and hands each object to `visit` while it is in memory, on any thread.
    /// The values come in the order of [`Outcome::objects`].
    ///
    /// ```
    /// let inputs = hsa_loader::Inputs::new().path("examples/saxpy.hsaco");
    /// let (outcome, sizes) = hsa_loader::Verifier::new().check_inputs_with(&inputs, |object| object.bytes().len())?;
    /// assert_eq!(sizes.len(), outcome.objects().count());
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    pub fn check_inputs_with<T: Send>(
        &self,
        inputs: &Inputs,
        visit: impl Fn(&Object) -> T + Sync,
    ) -> Result<(Outcome, Vec<T>)> {
        let (mut outcome, mut values) = (Outcome::for_targets(self.targets.clone()), Vec::new());
        let unopened = AtomicUsize::new(0);
        let check = |object: &Object| {
            let checked = self.check_if_wanted(object);
            if checked.is_err() && object.entry.bytes().is_empty() {
                unopened.fetch_add(1, Ordering::Relaxed);
            }
            checked.map(|report| (report, visit(object)))
        };
        let mut passed_over = 0;
        for input in inputs.walk(&self.reading_companions().taking_text(), check)? {
            input.add_to(&mut outcome, |checked| {
                passed_over += usize::from(checked.is_err());
                let (report, value) = checked.ok()?;
                values.push(value);
                Some(report)
            });
        }
        outcome.verifier = self.clone();
        if passed_over > 0 {
            outcome.files.retain(|(_, reports)| !reports.is_empty());
        }
        (outcome.left_out.only, outcome.left_out.objects) = (self.devices_looked_at(), passed_over);
        outcome.left_out.unopened = unopened.into_inner();
        Ok((outcome, values))
    }

    /// Of code for other devices the verdict still needs the subject: to tell a bundle that lacks a target, a library
    /// whose kpack archives are there, and a folder that has more kernels for another processor.
    #[allow(clippy::result_large_err, reason = "a report is larger still")]
    fn check_if_wanted(&self, object: &Object) -> Result<Report, Subject> {
        match self.looks_at(&object.subject) {
            true => Ok(object.check(self)),
            false if self.targets.is_empty() => Err(object.subject.clone()),
            false => Err(object.check(&Self::new().machine_code(false)).subject),
        }
    }
}

#[cfg(test)]
mod tests {
    use test_support::command::Folder;
    use test_support::fixture;

    use super::*;
    use crate::container::scan_path;
    use crate::rule::Rule;

    fn rules<'r>(reports: impl Iterator<Item = &'r Report>) -> Vec<Rule> {
        reports.flat_map(Report::findings).map(|finding| finding.rule()).collect()
    }

    #[test]
    fn a_path_its_bytes_a_stream_and_a_scan_get_one_verdict() {
        let (verifier, file) = (Verifier::new().target("gfx942".parse().unwrap()), fixture("libhost.so"));
        let folder = Folder::with(&[("libhost.so", &file)]);
        let (new, path) = (Inputs::new, folder.0.path().join("libhost.so"));
        for inputs in [
            new().path(&path),
            new().path(folder.0.path()),
            new().bytes(&path, &file),
            new().reader(&path, &file[..]),
        ] {
            let outcome = verifier.check_inputs(&inputs).unwrap();
            assert!(outcome.reports().all(|(source, _)| source == path), "{inputs:?}");
            assert!(outcome.reports().map(|(_, report)| report).eq(&verifier.check_all(&file)));
        }
        assert_eq!(rules(verifier.check_scan(scan_path(&folder.0).unwrap()).iter()), [Rule::TARGET_MISSING]);
    }

    #[test]
    fn a_stream_that_is_used_up_is_not_taken_for_an_empty_file() {
        let file = fixture("gfx90a.hsaco");
        let inputs = Inputs::new().reader("-", &file[..]);
        assert_eq!(inputs.list().unwrap().objects().len(), 1);
        assert!(
            Verifier::new().check_inputs(&inputs).unwrap_err().to_string().contains("used the stream up")
        );
    }

    #[test]
    fn a_scan_stays_on_the_calling_thread_unless_it_asks_for_more() {
        let mut padded = fixture("gfx90a.hsaco");
        padded.resize(1 << 20, 0);
        let file = test_support::bundle::bundle(&[("gfx90a", &padded), ("gfx908", &padded)]);
        let caller = std::thread::current().id();
        let on_the_caller = |scan: Scan| {
            let threads = Threads::new(scan.threads);
            let (found, _) =
                Verifier::new().walk(Path::new(""), scan, &threads, |_| std::thread::current().id());
            found.into_iter().filter(|visitor| *visitor == Ok(caller)).count()
        };
        assert_eq!([on_the_caller(scan(&file)), on_the_caller(scan(&file).threads(2))], [2, 0]);
    }

    #[test]
    fn an_unreadable_input_is_an_error_alone_and_a_finding_among_others() {
        let (verifier, file) = (Verifier::new(), fixture("gfx90a.hsaco"));
        assert!(verifier.check_inputs(&Inputs::new()).is_err());
        assert!(verifier.check_inputs(&Inputs::new().path("/no/such/file")).is_err());
        let outcome = verifier.check_inputs(&Inputs::new().path("/no/such/file").bytes("a", &file)).unwrap();
        assert_eq!(rules(outcome.reports().map(|(_, report)| report)), [Rule::FILE_UNREADABLE]);
        assert_eq!(
            (outcome.is_ok(), outcome.objects().count(), outcome.unreadable().is_some()),
            (false, 1, true)
        );
    }
}
