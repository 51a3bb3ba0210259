//! Each kernel: its symbols, its descriptor, its metadata, and that they agree.

mod agreement;
mod arguments;
mod descriptor;
mod linkage;
mod placement;
mod resources;

use super::Check;
use crate::code_object::Kernel;
use crate::format::descriptor::Field;
use crate::format::metadata::{KernelKey, Key, Place};
use crate::report::Finding;
use crate::rule::{Rule, Topic};

impl Topic {
    pub(crate) const KERNELS: Self = Self(&[
        linkage::RULES,
        placement::RULES,
        descriptor::RULES,
        agreement::RULES,
        resources::RULES,
        arguments::RULES,
    ]);
}

pub(super) fn check(check: &mut Check) {
    let (object, contents) = (check.tables.elf.bytes, check.contents);
    linkage::check_names_are_unique(check);
    placement::check_descriptors_are_not_relocated(check);
    for entry in &contents.kernels {
        let kernel = Kernel::new(object, contents, entry);
        linkage::check(check, &kernel);
        if let Some(descriptor) = kernel.descriptor() {
            descriptor::check(check, &kernel, &descriptor);
            // A kernel that two linked objects both had is listed twice, and the linker kept the first's code.
            if !entry.repeated {
                agreement::check(check, &kernel, &descriptor);
            }
        }
        resources::check(check, &kernel);
        arguments::check(check, &kernel);
    }
    if !contents.linked && !contents.kernels.is_empty() {
        check.not_checked("entry points and undefined symbols: the object is not linked");
    }
}

/// Builds findings that are placed in a kernel.
impl Kernel<'_> {
    pub(super) fn finding(&self, rule: Rule, message: String) -> Finding {
        Finding::new(rule, message).in_kernel(self.name())
    }

    fn finding_at_key(&self, rule: Rule, key: KernelKey, message: String) -> Finding {
        let place = Place { kernel: self.entry.record, key: key.name(), ..Place::default() };
        let finding = self.finding(rule, message).with_path(place.path());
        match self.record {
            Some(record) => {
                finding.at(record.fields.position_of(key, self.object).unwrap_or(record.fields.at))
            }
            None => finding,
        }
    }

    fn finding_at_field(&self, rule: Rule, field: Field, message: String) -> Finding {
        self.finding_in_descriptor(rule, field.byte(), message)
    }

    fn finding_in_descriptor(&self, rule: Rule, byte: u32, message: String) -> Finding {
        self.finding(rule, message).at(self.entry.descriptor.unwrap_or_default() + byte)
    }
}
