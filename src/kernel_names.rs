//! The names of kernels in device code of any form, and names that several kernels share.

use crate::base::limits;
use crate::brig;
use crate::code_object::{CodeObject, Kernel};
use crate::container::Entry;
use crate::error::{Error, Result};
use crate::report::ObjectKind;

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

impl Kernel<'_> {
    /// What a caller would have to do differently for the other kernel, if anything. Copies of a template from
    /// several source files may differ in their registers and scratch, which no caller states.
    pub(crate) fn launch_difference(&self, other: &Kernel) -> Option<&'static str> {
        let slots = |kernel: &Kernel| -> Vec<_> {
            kernel.explicit_arguments().map(|it| (it.offset(), it.size(), it.kind())).collect()
        };
        let sizes = |kernel: &Kernel| (kernel.max_workgroup_size(), kernel.required_workgroup_size());
        [
            (slots(self) != slots(other), "arguments"),
            (sizes(self) != sizes(other), "workgroup size"),
            (self.wavefront_size() != other.wavefront_size(), "wavefront size"),
            (self.lds_bytes() != other.lds_bytes(), "LDS"),
        ]
        .into_iter()
        .find_map(|(differs, what)| differs.then_some(what))
    }

    /// Whether the first of the kernels that a name leads to can stand for the rest. Each comes with its object's place.
    pub(crate) fn check_namesakes<'k>(
        namesakes: impl IntoIterator<Item = (&'k [String], Kernel<'k>)>,
    ) -> Result<()> {
        let shown =
            |within: &[String]| crate::base::name::Name::from(within.join(" › ").as_str()).to_string();
        let mut namesakes = namesakes.into_iter().peekable();
        let Some((place, first)) = namesakes.next() else { return Ok(()) };
        let (name, has_copies) = (first.name(), namesakes.peek().is_some());
        for (other_place, other) in namesakes {
            if let Some(what) = first.launch_difference(&other) {
                return Err(Error::invalid_input(format!(
                    "the kernels named `{name}` in {} and in {} differ in their {what}; load only the object that is meant",
                    shown(place),
                    shown(other_place)
                )));
            }
        }
        if has_copies {
            log::warn!("several objects have a kernel named `{name}`; the one in {} is taken", shown(place));
        }
        Ok(())
    }
}
