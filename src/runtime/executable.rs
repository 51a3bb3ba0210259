//! One verified object inside ROCr. This is the only place where the crate hands it bytes.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use hsa_sys::*;

use super::agent::Agent;
use super::memory::{Allocation, pointer};
use crate::base::name::Name;
use crate::code_object::Kernel;
use crate::error::Result;
use crate::launch::Segments;
use crate::report::Finding;
use crate::rule::sources::EXECUTABLE;
use crate::rule::{Rule, rules};
use crate::verify::Verified;

rules! {
    RUNTIME_DISAGREES {
        name: "runtime-disagrees",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "What the runtime reports of a loaded kernel or variable is not what was verified, so it \
            loaded other bytes or reads them otherwise.",
        help: "unset LOADER_OPTIONS_APPEND, and any tool in HSA_TOOLS_LIB that replaces code objects",
        reference: EXECUTABLE,
        evidence: "It is reported only from the running ROCr's own answers, when the library or `load` has \
            loaded the object. Run on 6.3.3: with its option -substitute, ROCr loads another file in \
            silence.",
        example: Shell [
            "# ROCr is told to load another file instead, in which a kernel has more LDS.",
            "hsa-loader edit kernel.hsaco --set 'amdhsa.kernels[1].group_segment_fixed_size=512' -o other.hsaco",
            "LOADER_OPTIONS_APPEND=-substitute:00-99=other.hsaco hsa-loader load kernel.hsaco",
        ],
        #[ignore = "needs the command and ROCr"]
        cases: [
            command(512, 256, |lds| {
                let other = Folder::with(&[("other", &sample().in_descriptor("reverse", KD_LDS, lds).0)]);
                let option = format!("-substitute:00-99={}", other.0.path().join("other").display());
                load(Rocr::V6_3_3, &sample().0, &[("LOADER_OPTIONS_APPEND", &option)])
            }),
        ],
    }
}

/// A variable that the application defines for an object.
#[derive(Debug)]
pub(super) struct External {
    pub(super) name: String,
    pub(super) memory: Allocation,
}

#[derive(Debug)]
pub(super) struct Executable {
    pub(super) agent: Arc<Agent>,
    /// ROCr keeps pointers into these bytes for as long as the executable lives.
    pub(super) object: Verified,
    pub(super) externals: Arc<[External]>,
    pub(super) handle: hsa_executable_t,
    reader: Option<hsa_code_object_reader_t>,
}

impl Executable {
    pub(super) fn load(agent: &Arc<Agent>, object: &Verified, externals: &Arc<[External]>) -> Result<Self> {
        let session = &agent.session;
        let profile =
            if object.contents.identity.has_base_profile { HSA_PROFILE_BASE } else { HSA_PROFILE_FULL };
        let (rounding, no_options) = (HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, ptr::null());
        // SAFETY: every handle is this session's, and from the first call on `loaded` destroys what was made.
        // The bytes passed verification, cannot change, and live in `loaded`, as do the external variables.
        unsafe {
            let handle = session.query("create an executable", |api, handle| {
                api.hsa_executable_create_alt(profile, rounding, no_options, handle)
            })?;
            let mut loaded = Self {
                agent: agent.clone(),
                object: object.clone(),
                externals: externals.clone(),
                handle,
                reader: None,
            };
            for external in externals
                .iter()
                .filter(|external| object.undefined_symbols().any(|name| name == *external.name))
            {
                let (name, address) =
                    (c_name(external.name.as_str().into()), pointer(external.memory.address));
                let status = session.api.hsa_executable_agent_global_variable_define(
                    handle,
                    agent.handle,
                    name.as_ptr(),
                    address,
                );
                session.check(status, "define an external variable")?;
            }
            let reader = *loaded.reader.insert(session.query("read the object", |api, reader| {
                api.hsa_code_object_reader_create_from_memory(
                    object.bytes().as_ptr().cast(),
                    object.bytes().len(),
                    reader,
                )
            })?);
            let status = session.api.hsa_executable_load_agent_code_object(
                handle,
                agent.handle,
                reader,
                no_options,
                ptr::null_mut(),
            );
            session.check(status, "load the object")?;
            session.check(session.api.hsa_executable_freeze(handle, no_options), "freeze the executable")?;
            Ok(loaded)
        }
    }

    fn symbol(&self, name: Name) -> Result<hsa_executable_symbol_t> {
        let name = c_name(name);
        // SAFETY: the handles are live, the name ends in a NUL, and the answer is a symbol.
        unsafe {
            self.agent.session.query("find a symbol", |api, symbol| {
                api.hsa_executable_get_symbol_by_name(self.handle, name.as_ptr(), &self.agent.handle, symbol)
            })
        }
    }

    /// # Safety
    /// `T` must be the attribute's type, and the attribute must apply to the symbol's kind.
    unsafe fn info<T>(
        &self,
        symbol: hsa_executable_symbol_t,
        attribute: hsa_executable_symbol_info_t,
    ) -> Result<T> {
        // SAFETY: the symbol is this executable's, and the caller vouches for the type.
        unsafe {
            self.agent.session.query("describe a symbol", |api, answer: *mut T| {
                api.hsa_executable_symbol_get_info(symbol, attribute, answer.cast())
            })
        }
    }

    /// The address of a kernel's descriptor on the device.
    pub(super) fn kernel_object(&self, kernel: &Kernel) -> Result<u64> {
        // SAFETY: the attribute is a 64-bit address. ROCr gives one for a variable too, but `segments` then fails.
        unsafe { self.info(self.symbol(kernel.symbol())?, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT) }
    }

    /// As ROCr read them, which it can even where we do not know the version or the processor.
    pub(super) fn segments(&self, kernel: &Kernel) -> Result<Segments> {
        let symbol = self.symbol(kernel.symbol())?;
        // SAFETY: each of these attributes is a 32-bit size.
        let size = |attribute| unsafe { self.info(symbol, attribute) };
        Ok(Segments {
            kernarg: kernel
                .kernarg_bytes()
                .map_or_else(|| size(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE), Ok)?,
            lds: size(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE)?,
            scratch: size(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE)?,
        })
    }

    pub(super) fn variable_address(&self, name: Name) -> Result<u64> {
        // SAFETY: the attribute is a 64-bit address.
        unsafe { self.info(self.symbol(name)?, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS) }
    }

    /// Everything that ROCr reports otherwise than it was verified.
    pub(super) fn disagreements(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for kernel in self.object.kernels().filter(|kernel| kernel.entry.export.is_some()) {
            let sizes = kernel.descriptor().map(|descriptor| {
                [
                    (
                        "kernarg",
                        HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE,
                        descriptor.kernarg_bytes().unwrap_or(0),
                    ),
                    ("LDS", HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, descriptor.lds_bytes()),
                    (
                        "scratch",
                        HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE,
                        descriptor.scratch_bytes(),
                    ),
                ]
            });
            let finding = self.compare(kernel.symbol(), sizes.as_ref().map_or(&[], |sizes| sizes));
            findings.extend(finding.map(|finding| finding.in_kernel(kernel.name())));
        }
        for variable in self.object.variables() {
            // ROCr reports only the low half of a size.
            let size = ("variable", HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE, variable.size() as u32);
            findings.extend(self.compare(variable.name(), &[size]));
        }
        findings
    }

    fn compare(&self, name: Name, sizes: &[(&str, hsa_executable_symbol_info_t, u32)]) -> Option<Finding> {
        let Ok(symbol) = self.symbol(name) else {
            let help = format!(
                "ROCr 5 needs the symbol table to be named .symtab; if it is, {}",
                Rule::RUNTIME_DISAGREES.help()
            );
            return Some(
                Finding::new(Rule::RUNTIME_DISAGREES, format!("ROCr has no symbol {}", name.quoted()))
                    .with_help(help),
            );
        };
        sizes.iter().find_map(|&(what, attribute, verified)| {
            // SAFETY: each of these attributes is a 32-bit size, and ROCr refuses one of another kind of symbol.
            let reported = unsafe { self.info::<u32>(symbol, attribute) }.ok();
            (reported != Some(verified)).then(|| {
                let reported = reported.map_or("no".into(), |size| size.to_string());
                let message = format!(
                    "ROCr reports {reported} {what} bytes for {}, but {verified} were verified",
                    name.quoted()
                );
                Finding::new(Rule::RUNTIME_DISAGREES, message)
            })
        })
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let api = &self.agent.session.api;
        self.agent.activity.get().inspect(|activity| activity.forget(self.handle));
        // SAFETY: both are live, and whatever uses the executable holds it. The reader must outlive it.
        unsafe {
            api.hsa_executable_destroy(self.handle);
            self.reader.map(|reader| api.hsa_code_object_reader_destroy(reader));
        }
    }
}

/// No symbol has a NUL in its name, so such a name becomes one that matches nothing.
fn c_name(name: Name) -> CString {
    CString::new(name.0).unwrap_or_default()
}
