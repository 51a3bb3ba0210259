//! The kernels of device code in any form.

use crate::code_object::CodeObject;
use crate::container::Entry;
use crate::report::ObjectKind;
use crate::{brig, limits};

impl Entry<'_> {
    /// 0 if its form is not read or its header is damaged. Nothing is verified.
    pub(crate) fn kernel_count(&self) -> usize {
        match self.kind() {
            ObjectKind::CodeObject => {
                CodeObject::parse(self.bytes()).map_or(0, |object| object.kernels().count())
            }
            _ => self.kernel_names().map_or(0, |names| names.len()),
        }
    }

    /// The names of its kernels, not escaped, or `None` if its form is not read or its header is damaged.
    /// Nothing is verified.
    pub(crate) fn kernel_names(&self) -> Option<Vec<String>> {
        match self.kind() {
            ObjectKind::CodeObject => {
                let object = CodeObject::parse(self.bytes()).ok()?;
                Some(object.kernels().map(|kernel| kernel.name().to_string_lossy().into()).collect())
            }
            ObjectKind::Brig => {
                // Any number of kernels may share one long name, so names are cut once they add up to too much.
                let module = brig::Module::parse(self.bytes()).ok()?;
                let mut left = self.bytes().len().saturating_mul(limits::OVERLAP_FACTOR);
                let name = |kernel: brig::Kernel| {
                    let name = kernel.name().prefix(left.max(limits::QUOTED_NAME_BYTES));
                    left = left.saturating_sub(name.0.len());
                    name.to_string_lossy().into()
                };
                Some(module.kernels().map(name).collect())
            }
            ObjectKind::Spirv => crate::spirv::kernel_names(self.bytes()),
            ObjectKind::Bitcode => None,
        }
    }
}
