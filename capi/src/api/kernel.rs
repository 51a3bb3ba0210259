use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::sync::{Arc, OnceLock};

use hsa_loader::{Argument, Kernel, Verified, Verifier};
use hsa_loader_layer::panics::contained;

use super::call::*;

/// One kernel. It belongs to its object.
pub struct hsa_loader_kernel_t {
    pub(super) object: Verified,
    pub(super) verifier: Arc<Verifier>,
    index: usize,
    /// A library has thousands of kernels, and a program asks about few.
    details: OnceLock<Details>,
}

struct Details {
    name: CString,
    demangled: CString,
    symbol: CString,
    arguments: Vec<hsa_loader_argument_t>,
}

/// One argument of a kernel. It belongs to the kernel's object.
pub struct hsa_loader_argument_t {
    name: Option<CString>,
    type_name: Option<CString>,
    kind: CString,
    is_hidden: bool,
    offset: u32,
    size: u32,
}

impl hsa_loader_argument_t {
    fn new(argument: Argument) -> Self {
        Self {
            name: argument.name().map(|name| c_text(name.as_bytes())),
            type_name: argument.type_name().map(|name| c_text(name.as_bytes())),
            kind: c_text(argument.kind().name()),
            is_hidden: argument.kind().is_hidden(),
            offset: argument.offset(),
            size: argument.size(),
        }
    }
}

impl hsa_loader_kernel_t {
    pub(super) fn all(object: &Verified, verifier: &Arc<Verifier>) -> Vec<Self> {
        let kernel = |kernel: Kernel| Self {
            object: object.clone(),
            verifier: verifier.clone(),
            index: kernel.index(),
            details: OnceLock::new(),
        };
        object.kernels().map(kernel).collect()
    }

    pub(super) fn view(&self) -> Kernel<'_> {
        self.object.kernel_at(self.index)
    }
}

fn details(kernel: Option<&hsa_loader_kernel_t>) -> Option<&Details> {
    let describe = |kernel: Kernel| Details {
        name: c_text(kernel.name().as_bytes()),
        demangled: c_text(kernel.name().demangled()),
        symbol: c_text(kernel.symbol().as_bytes()),
        arguments: kernel.arguments().map(hsa_loader_argument_t::new).collect(),
    };
    kernel.and_then(|kernel| contained(|| kernel.details.get_or_init(|| describe(kernel.view()))))
}

/// The size of the kernarg segment, hidden arguments included.
pub const HSA_LOADER_KERNEL_KERNARG_BYTES: u32 = 0;
/// The alignment that the kernarg segment needs.
pub const HSA_LOADER_KERNEL_KERNARG_ALIGNMENT: u32 = 1;
/// The LDS that a workgroup needs before any dynamic LDS.
pub const HSA_LOADER_KERNEL_LDS_BYTES: u32 = 2;
/// The scratch that a work-item needs before any dynamic stack.
pub const HSA_LOADER_KERNEL_SCRATCH_BYTES: u32 = 3;
/// 1 if the stack can grow past that, and otherwise 0.
pub const HSA_LOADER_KERNEL_DYNAMIC_STACK: u32 = 4;
/// 32 or 64.
pub const HSA_LOADER_KERNEL_WAVEFRONT_SIZE: u32 = 5;
/// The most work-items that a workgroup may have.
pub const HSA_LOADER_KERNEL_MAX_WORKGROUP_SIZE: u32 = 6;
/// The metadata's `.vgpr_count`.
pub const HSA_LOADER_KERNEL_VGPRS: u32 = 7;
/// The metadata's `.agpr_count`.
pub const HSA_LOADER_KERNEL_AGPRS: u32 = 8;
/// The metadata's `.sgpr_count`.
pub const HSA_LOADER_KERNEL_SGPRS: u32 = 9;

/// The name that the kernel is looked up by, not escaped. C++ kernels have their mangled name.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_kernel_name(kernel: Option<&hsa_loader_kernel_t>) -> *const c_char {
    text_or_null(details(kernel).map(|details| &details.name))
}

/// The C++ name with its parameters, or the name itself if it is not mangled.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_kernel_demangled(kernel: Option<&hsa_loader_kernel_t>) -> *const c_char {
    text_or_null(details(kernel).map(|details| &details.demangled))
}

/// The symbol to pass to `hsa_executable_get_symbol_by_name`.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_kernel_symbol(kernel: Option<&hsa_loader_kernel_t>) -> *const c_char {
    text_or_null(details(kernel).map(|details| &details.symbol))
}

/// Gives one of the `HSA_LOADER_KERNEL_` values, or `HSA_LOADER_NOT_FOUND` and 0 where the object does not state it.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_kernel_get(
    kernel: Option<&hsa_loader_kernel_t>,
    property: u32,
    value: Option<&mut MaybeUninit<u64>>,
) -> hsa_loader_status_t {
    let value = value.map(|value| value.write(0));
    call(|| {
        let (kernel, value) = (required(kernel, "kernel")?.view(), required(value, "value")?);
        let stated = match property {
            HSA_LOADER_KERNEL_KERNARG_BYTES => kernel.kernarg_bytes(),
            HSA_LOADER_KERNEL_KERNARG_ALIGNMENT => kernel.kernarg_alignment(),
            HSA_LOADER_KERNEL_LDS_BYTES => kernel.lds_bytes(),
            HSA_LOADER_KERNEL_SCRATCH_BYTES => kernel.scratch_bytes(),
            HSA_LOADER_KERNEL_DYNAMIC_STACK => Some(kernel.uses_dynamic_stack().into()),
            HSA_LOADER_KERNEL_WAVEFRONT_SIZE => kernel.wavefront_size(),
            HSA_LOADER_KERNEL_MAX_WORKGROUP_SIZE => kernel.max_workgroup_size(),
            HSA_LOADER_KERNEL_VGPRS => kernel.vgprs(),
            HSA_LOADER_KERNEL_AGPRS => kernel.agprs(),
            HSA_LOADER_KERNEL_SGPRS => kernel.sgprs(),
            _ => return Err(Failure::invalid(format!("this release knows no property {property}"))),
        };
        let missing = || {
            Failure(
                hsa_loader_status_t::HSA_LOADER_NOT_FOUND,
                format!("the kernel does not state property {property}"),
            )
        };
        *value = stated.ok_or_else(missing)?.into();
        Ok(())
    })
}

/// The argument at this index in the metadata, hidden ones included, or null past the last.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_kernel_argument(
    kernel: Option<&hsa_loader_kernel_t>,
    index: usize,
) -> Option<&hsa_loader_argument_t> {
    details(kernel)?.arguments.get(index)
}

/// Its name in the source, or null. Compilers often leave it out.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_argument_name(argument: Option<&hsa_loader_argument_t>) -> *const c_char {
    text_or_null(argument.and_then(|argument| argument.name.as_ref()))
}

/// Its type in the source, such as "float*", or null.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_argument_type_name(argument: Option<&hsa_loader_argument_t>) -> *const c_char {
    text_or_null(argument.and_then(|argument| argument.type_name.as_ref()))
}

/// Its `.value_kind`, such as "by_value", "global_buffer" or "hidden_group_size_x".
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_argument_kind(argument: Option<&hsa_loader_argument_t>) -> *const c_char {
    text_or_null(argument.map(|argument| &argument.kind))
}

/// Whether it is for the runtime to fill, rather than for the kernel's caller.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_argument_is_hidden(argument: Option<&hsa_loader_argument_t>) -> bool {
    argument.is_some_and(|argument| argument.is_hidden)
}

/// Where it starts in the kernarg segment.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_argument_offset(argument: Option<&hsa_loader_argument_t>) -> u32 {
    argument.map_or(0, |argument| argument.offset)
}

/// Its size in bytes.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_argument_size(argument: Option<&hsa_loader_argument_t>) -> u32 {
    argument.map_or(0, |argument| argument.size)
}
