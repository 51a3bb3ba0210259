use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::{Verifier, code};
use crate::code_object::{CodeMap, CodeObject, Kernel};
use crate::error::{Error, Result};
use crate::report::{Collector, Purpose, Report};

/// A code object that passed verification: the only thing that the runtime accepts. It dereferences to the
/// [`CodeObject`], and [`Verifier::verify`] has an example.
///
/// It owns a private copy of the bytes, made before they were checked, so nothing can change them afterwards.
/// Only a [`Verifier`] makes one. Clones share the copy.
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
}

impl Verified {
    pub(super) fn new(object: CodeObject<'static>, report: Report, verifier: Verifier) -> Self {
        let code = vec![OnceLock::new(); object.contents.kernels.len()];
        Self(Arc::new(Shared { object, report, verifier, code }))
    }

    /// The warnings, and what was not checked.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// Checks the machine code of the kernel with this name or descriptor symbol, under the settings that verified
    /// the object. The report is on that code alone and may hold errors; the call fails only if there is no such
    /// kernel. Each kernel is checked once.
    pub(crate) fn check_code(&self, kernel: &str) -> Result<&Report> {
        let (index, _) = self.find_kernel(kernel).ok_or_else(|| Kernel::not_found(kernel, self.kernels()))?;
        Ok(self.code_report(index))
    }

    /// Fails if the code of the kernel with this index was left for its first use, and has an error.
    pub(crate) fn admit_kernel(&self, index: usize) -> Result<()> {
        if !self.0.verifier.defers_code {
            return Ok(());
        }
        let report = self.code_report(index);
        if report.is_ok() { Ok(()) } else { Err(Error::rejected(report.clone())) }
    }

    fn code_report(&self, index: usize) -> &Report {
        let Shared { object, report, verifier, code } = &*self.0;
        code[index].get_or_init(|| {
            let mut collector = Collector::new(&verifier.severities, Purpose::Loading, report.blank());
            let (bytes, contents) = (object.bytes(), &object.contents);
            let map = || CodeMap::of(bytes, contents);
            code::check(verifier, &mut collector, bytes, contents, map, index..index + 1);
            collector.report.findings().iter().for_each(|finding| log::warn!("{finding}"));
            Box::new(collector.report)
        })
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
