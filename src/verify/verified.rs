use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};
use std::{fmt, ptr};

use super::brig::Sections;
use super::{Verifier, code, examine};
use crate::code_object::{CodeMap, CodeObject, Contents, Kernel};
use crate::container::{Blob, Entry, Place};
use crate::error::{Error, Result};
use crate::report::{Collector, Purpose, Report};

/// A code object that passed verification: the only thing that the runtime accepts. It dereferences to the
/// [`CodeObject`], and [`Verifier::verify`] has an example.
///
/// Its bytes are static, or were its own before they were checked, so nothing can change them afterwards.
/// Only a [`Verifier`] makes one. Clones share the bytes.
///
/// Whether one device and its runtime can take it is left to [`Device::load`](crate::Device::load). Before you hand
/// the bytes to a runtime yourself, verify them with its [`target`](Verifier::target) and [`rocm`](Verifier::rocm).
///
/// ```compile_fail
/// let forged = hsa_loader::Verified::from(vec![0x7f, b'E', b'L', b'F']);
/// ```
#[derive(Clone)]
pub struct Verified(Arc<Shared>);

struct Shared {
    object: CodeObject<'static>,
    report: Report,
    verifier: Verifier,
    /// For each kernel, the report on its code.
    code: Vec<OnceLock<Box<Report>>>,
    /// The report on the code of them all.
    all_code: OnceLock<Box<Report>>,
}

impl Verified {
    fn new(object: CodeObject<'static>, report: Report, verifier: Verifier) -> Self {
        let code = vec![OnceLock::new(); object.contents.kernels.len()];
        Self(Arc::new(Shared { object, report, verifier, code, all_code: OnceLock::new() }))
    }

    /// The warnings, and what was not checked.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    pub(crate) fn verifier(&self) -> &Verifier {
        &self.0.verifier
    }

    /// Fails if the code of one of its kernels was left for its first use, and has an error.
    pub(crate) fn admit_kernel(&self, kernel: &Kernel) -> Result<()> {
        if !self.0.verifier.defers_code && !code::left_kernels_out(self.report()) {
            return Ok(());
        }
        let report = self.check_code(kernel);
        if report.is_ok() { Ok(()) } else { Err(Error::rejected(report.clone())) }
    }

    /// Checks the machine code of one of its kernels, under the settings that verified the object. The report is on
    /// that kernel alone, and may hold errors. Each kernel is checked once, and later calls give the same report.
    ///
    /// This is for an object that was verified with [`defer_code`](Verifier::defer_code).
    ///
    /// # Panics
    /// If the kernel is from another object.
    pub fn check_code(&self, kernel: &Kernel) -> &Report {
        assert!(ptr::eq(kernel.contents, &self.0.object.contents), "the kernel is from another object");
        let index = kernel.index();
        self.0.code[index]
            .get_or_init(|| self.add_code(self.report().for_launch_of(kernel.name()), index..index + 1))
    }

    /// As [`check_code`](Self::check_code) for all kernels at once. Call it before you hand the object to code that
    /// takes kernels from it unchecked.
    pub fn check_all_code(&self) -> &Report {
        self.0.all_code.get_or_init(|| self.add_code(self.report().blank(), 0..self.0.code.len()))
    }

    fn add_code(&self, report: Report, kernels: Range<usize>) -> Box<Report> {
        let Shared { object, verifier, .. } = &*self.0;
        let mut collector = Collector::new(&verifier.severities, Purpose::Loading, report);
        let (bytes, contents) = (object.bytes(), &object.contents);
        code::check(verifier, &mut collector, bytes, contents, || CodeMap::of(bytes, contents), kernels);
        collector.report.findings().iter().for_each(|finding| log::warn!("{finding}"));
        Box::new(collector.report)
    }
}

impl Deref for Verified {
    type Target = CodeObject<'static>;

    fn deref(&self) -> &Self::Target {
        &self.0.object
    }
}

impl fmt::Debug for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Verified").field(&self.0.object).field(&self.0.report).finish()
    }
}

impl Verifier {
    /// Copies one code object and checks the copy, for loading. In non-strict mode the result holds the coerced
    /// bytes, which were then verified strictly. For a bundle or a library, use [`verify_for`](Self::verify_for).
    ///
    /// ```
    /// let entry = hsa_loader::scan_path("examples/saxpy.hsaco")?.next().unwrap()?;
    /// let verified = hsa_loader::Verifier::new().verify(entry.bytes())?;
    /// assert_eq!(verified.bytes(), entry.bytes());
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Rejected`], with the report, if that has an error.
    pub fn verify(&self, object: &[u8]) -> Result<Verified> {
        self.clone().verify_private(Blob::copy_of(object), &Place::default())
    }

    /// As [`verify`](Self::verify), for something that [`scan`](crate::scan) found. One entry need not cover the
    /// [`target`](Self::target)s.
    pub fn verify_entry(&self, entry: &Entry) -> Result<Verified> {
        Self { targets: Vec::new(), ..self.clone() }.verify_private(entry.bytes.to_private(), &entry.place)
    }

    fn verify_private(self, bytes: Blob<'static>, place: &Place) -> Result<Verified> {
        let (object, report) = self.examine_for_loading(bytes, place).map_err(Error::rejected)?;
        match self.with_own_verdict(report) {
            report if report.is_ok() => Ok(Verified::new(object, report, self)),
            report => Err(Error::rejected(report)),
        }
    }

    fn examine_for_loading(
        &self,
        bytes: Blob<'static>,
        place: &Place,
    ) -> Result<(CodeObject<'static>, Report), Report> {
        let passes = |verifier: &Self, bytes: &[u8]| -> Result<(Report, Contents), Report> {
            let collector = verifier.collector(Purpose::Loading, place);
            let (report, contents) =
                examine(verifier, collector, bytes, place.label.as_ref(), Sections::WithTheObject);
            if report.is_ok() { Ok((report, contents)) } else { Err(report) }
        };
        let (report, contents) = passes(self, &bytes)?;
        let object = match (!self.strict).then(|| contents.metadata.coerce(&bytes)).flatten() {
            Some(coerced) => CodeObject {
                contents: passes(&self.clone().strict(true), &coerced)?.1,
                bytes: coerced.into(),
            },
            None => CodeObject { bytes, contents },
        };
        log::debug!("verified {object:?} with {} warnings", report.warning_count());
        Ok((object, report))
    }
}
