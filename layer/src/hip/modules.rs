//! The calls that load and unload a module or a library.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use hsa_loader::{Report, Rule};

use super::Call;
use super::binary::{Binary, Code, Obstacle, Origin};
use super::gpus::Gpus;
use super::status::{self, HIP_6, HIP_7, SUCCESS, Status};
use crate::panics::lock;
use crate::policy::{Policy, first_error};
use crate::process::{Source, image_at};

/// What a load call is given.
#[derive(Clone, Copy)]
pub(crate) enum Image {
    Path(*const c_char),
    Data(usize),
}

impl Image {
    /// # Safety
    /// A path must be null or a string.
    unsafe fn origin(self) -> Option<Origin> {
        match self {
            Self::Data(address) => (address != 0).then_some(Origin::Memory(address)),
            // SAFETY: the caller vouches for the string.
            Self::Path(path) => Some(Origin::File(OsStr::from_bytes(unsafe { string_at(path) }?).into())),
        }
    }
}

/// # Safety
/// The address must be null or that of a string that outlives the result.
pub(super) unsafe fn string_at<'a>(address: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for the string.
    (!address.is_null()).then(|| unsafe { CStr::from_ptr(address) }.to_bytes())
}

#[derive(Clone)]
struct Module {
    binary: Arc<Binary>,
    /// A library is loaded for whichever GPU is current when it is first asked for a kernel.
    gpu: Option<usize>,
}

/// By their `hipModule_t` or `hipLibrary_t`.
#[derive(Default)]
pub(super) struct Modules(Mutex<HashMap<usize, Module>>);

/// Whether HIP answers such a module with a status. HIP 5 aborts on a bundle that it cannot use.
fn fails_cleanly(gpus: &Gpus, obstacle: Obstacle, report: &Report) -> bool {
    let is_noticed = matches!(
        first_error(report),
        Some(
            Rule::TARGET_MISSING
                | Rule::NO_DEVICE_CODE
                | Rule::METADATA_MISSING
                | Rule::RUNTIME_TOO_OLD
                | Rule::BUNDLE_VERSION_OBSOLETE
        )
    );
    is_noticed && (obstacle == Obstacle::Object || gpus.release >= HIP_6)
}

/// HIP 6 closes the file of such a bundle twice. AMD's builds go on, and those with assertions abort.
fn may_fail_assertion(gpus: &Gpus, origin: &Origin, obstacle: Obstacle) -> bool {
    gpus.release < HIP_7 && obstacle == Obstacle::Container && matches!(origin, Origin::File(_))
}

impl Call {
    /// Programs try one file after another. So where HIP fails cleanly it is left to, and what was found waits for what
    /// the program does next.
    ///
    /// # Safety
    /// As for the call, which writes `module` if it succeeds.
    pub(crate) unsafe fn load_module(
        &self,
        module: *const usize,
        image: Image,
        forward: impl FnOnce() -> Status,
    ) -> Status {
        let Some(gpus) = self.start() else { return forward() };
        // SAFETY: the caller vouches for the path.
        let binary = unsafe { image.origin() }.map(Binary::new).zip(gpus.of_stream(&self.hip.queries, 0));
        let (mut foreseen, mut kept_from_hip) = (None, None);
        if let Some((binary, gpu)) = &binary {
            let takes = |obstacle, report: &Report, source: &Source| {
                let is_taken = fails_cleanly(gpus, obstacle, report);
                if is_taken {
                    foreseen = Some((report.clone(), source.to_string()));
                    let is_kept =
                        may_fail_assertion(gpus, &binary.origin, obstacle) && !gpus.policy().warn_only;
                    kept_from_hip = first_error(report).filter(|_| is_kept);
                }
                is_taken
            };
            if let Code::Refused(rule) = binary.code_unless(gpus, *gpu, takes) {
                return self.fail(status::of_module(*rule), false);
            }
        }
        let status = kept_from_hip.map_or_else(forward, |rule| self.fail(status::of_module(rule), false));
        let loaded = binary.map(|(binary, gpu)| Module { binary, gpu: Some(gpu) });
        // SAFETY: the caller vouches for the handle.
        unsafe { self.note_outcome(gpus.policy(), status, module, loaded, foreseen) };
        status
    }

    /// `foreseen` is a report on why it would fail, and the name of its source.
    ///
    /// # Safety
    /// The call must have written `handle` if it has succeeded.
    unsafe fn note_outcome(
        &self,
        policy: &Policy,
        status: Status,
        handle: *const usize,
        module: Option<Module>,
        foreseen: Option<(Report, String)>,
    ) {
        policy.checking("a module", || match module {
            Some(module) if status == SUCCESS => {
                // SAFETY: the caller vouches for the handle.
                lock(&self.hip.modules.0).insert(unsafe { *handle }, module);
                self.hip.attempts.note_load(policy);
            }
            _ if status == SUCCESS || self.thread.has_error() => {}
            _ => {
                let source = || module.map(|it| it.binary.source().to_string()).unwrap_or_default();
                let (report, source) =
                    foreseen.unwrap_or_else(|| (self.unforeseen(policy, status, None, None), source()));
                self.hip.attempts.note_failed_load(policy, report, source);
            }
        });
    }

    /// HIP opens a library when it is first asked for a kernel. Releases after 7.2 keep a copy of the image until
    /// then, so the program may free its own.
    ///
    /// # Safety
    /// As for the call, which writes `library` if it succeeds.
    pub(crate) unsafe fn load_library(
        &self,
        library: *const usize,
        image: Image,
        forward: impl FnOnce() -> Status,
    ) -> Status {
        let Some(gpus) = self.start() else { return forward() };
        let status = forward();
        // SAFETY: the caller vouches for the path or the image, and for the handle.
        gpus.policy().checking("a library", || unsafe {
            let origin = image.origin().map(|origin| match origin {
                Origin::Memory(address) if status == SUCCESS => {
                    Origin::Copy(address, image_at(address).into())
                }
                other => other,
            });
            let module = origin.map(|origin| Module { binary: Binary::new(origin), gpu: None });
            self.note_outcome(gpus.policy(), status, library, module, None);
        });
        status
    }

    /// Forgets it first, since another thread may get the same handles at once.
    pub(crate) fn unload(&self, handle: usize, forward: impl FnOnce() -> Status) -> Status {
        let module = lock(&self.hip.modules.0).remove(&handle);
        module.inspect(|module| self.hip.kernels.remove(&module.binary));
        forward()
    }

    /// The error is the status for a library whose code is refused.
    pub(super) fn open(&self, gpus: &Gpus, handle: usize) -> Result<Option<(Arc<Binary>, usize)>, Status> {
        let module = lock(&self.hip.modules.0).get(&handle).cloned();
        let on_gpu = |it: Module| Some((it.binary, it.gpu.or_else(|| gpus.of_stream(&self.hip.queries, 0))?));
        let Some((binary, gpu)) = module.and_then(on_gpu) else { return Ok(None) };
        match binary.code(gpus, gpu) {
            Code::Refused(rule) => Err(self.fail(status::of_module(*rule), false)),
            _ => Ok(Some((binary, gpu))),
        }
    }
}
