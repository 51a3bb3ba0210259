//! The kernels of device code in any form.

use crate::code_object::CodeObject;
use crate::container::Entry;
use crate::report::ObjectKind;

impl Entry<'_> {
    /// The names of its kernels, not escaped, or `None` if its form is not read or its header is damaged.
    /// Nothing is verified.
    pub fn kernel_names(&self) -> Option<Vec<String>> {
        match self.kind() {
            ObjectKind::CodeObject => {
                let object = CodeObject::parse(self.bytes()).ok()?;
                Some(object.kernels().map(|kernel| kernel.name().to_string_lossy().into()).collect())
            }
            ObjectKind::Spirv | ObjectKind::Bitcode => None,
        }
    }
}
