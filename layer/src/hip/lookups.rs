//! The calls that find kernels in a module or a library.

use std::ffi::c_char;
use std::{ptr, slice};

use hsa_loader::Name;
use hsa_loader::validation::KernelLookup;
use hsa_loader::validation::events::Action;

use super::Call;
use super::binary::Code;
use super::modules::string_at;
use super::status::{self, SUCCESS, Status};

impl Call {
    /// # Safety
    /// As for the call, which writes `function` if it succeeds.
    pub(crate) unsafe fn find_kernel(
        &self,
        function: *const usize,
        module: usize,
        name: *const c_char,
        forward: impl FnOnce() -> Status,
    ) -> Status {
        // SAFETY: the caller vouches for the name.
        let Some((gpus, name)) = self.start().zip(unsafe { string_at(name) }) else { return forward() };
        let (policy, attempts) = (gpus.policy(), &self.hip.attempts);
        let opened = match self.open(gpus, module) {
            Ok(opened) => opened,
            Err(status) => return status,
        };
        let object = opened.as_ref().and_then(|(binary, gpu)| match binary.code(gpus, *gpu) {
            Code::Object(object) => Some(object),
            _ => None,
        });
        if let Some(object) = object.filter(|object| object.checked.has_unlisted_kernel(name.into())) {
            let report =
                policy.validator.explain_missing_kernel(&object.checked, name.into(), KernelLookup::InModule);
            if !policy.judge(slice::from_ref(&report), &object.source, Action::Failed) {
                return self.fail(status::NOT_FOUND, false);
            }
        }
        let status = forward();
        policy.checking("a kernel", || match (status, &opened) {
            (SUCCESS, Some((binary, gpu))) => {
                // SAFETY: HIP has written the handle.
                self.hip.kernels.add_from_module(unsafe { *function }, binary, name, *gpu);
                attempts.note_found(policy, name);
            }
            (SUCCESS, None) => attempts.note_found(policy, name),
            // With no module, it may follow from a load that has failed.
            (status::NOT_FOUND, _) if opened.is_some() || !attempts.has_failed_load() => {
                let source =
                    || opened.as_ref().map(|(binary, _)| binary.source().to_string()).unwrap_or_default();
                let report = || (self.unforeseen(policy, status, Some(Name::from(name)), None), source());
                attempts.note_not_found(policy, name, object, report);
            }
            _ => self.explain_failure(policy, status, 0, None),
        });
        status
    }

    /// For a call that loads a library in order to count or list its kernels. It may write `count` of them to `kernels`.
    ///
    /// # Safety
    /// As for the call.
    pub(crate) unsafe fn list_kernels(
        &self,
        kernels: *const usize,
        count: usize,
        library: usize,
        forward: impl FnOnce() -> Status,
    ) -> Status {
        let Some(gpus) = self.start() else { return forward() };
        let (opened, status) = match self.open(gpus, library) {
            Ok(opened) => (opened, forward()),
            Err(status) => return status,
        };
        if status != SUCCESS {
            self.explain_failure(gpus.policy(), status, 0, None);
        } else if let Some(((binary, gpu), name_of)) = opened.zip(self.hip.queries.kernel_name)
            && let Code::Object(object) = binary.code(gpus, gpu)
        {
            let all = object.checked.code_object().into_iter().flat_map(|code| code.kernels());
            let listed = all.filter(|kernel| object.checked.hip_kernel(kernel.name()).is_some()).count();
            for index in 0..count.min(listed) {
                // SAFETY: HIP has written so many handles, and gives a name that lasts as long as the library.
                unsafe {
                    let (kernel, mut name) = (*kernels.add(index), ptr::null());
                    name_of(&raw mut name, kernel);
                    string_at(name)
                        .inspect(|name| self.hip.kernels.add_from_module(kernel, &binary, name, gpu));
                }
            }
        }
        status
    }
}
