//! One piece of device code during a walk. It is parsed once, whoever asks first.

use std::path::Path;
use std::sync::OnceLock;

use crate::base::limits;
use crate::brig;
use crate::code_object::{CodeObject, TritonLaunch};
use crate::container::Entry;
use crate::report::{ObjectKind, Report, Subject};
use crate::verify::Verifier;

/// One piece of device code in [`Inputs`](super::Inputs), while it is in memory.
#[derive(Debug)]
pub struct Object<'a> {
    input: &'a Path,
    pub(crate) subject: Subject,
    pub(crate) entry: Entry<'a>,
    parsed: OnceLock<CodeObject<'a>>,
}

impl<'a> Object<'a> {
    pub(crate) fn new(input: &'a Path, entry: Entry<'a>) -> Self {
        Self { input, subject: entry.subject(), entry, parsed: OnceLock::new() }
    }

    /// The input's name, or in a directory the path of the file.
    pub fn source(&self) -> &Path {
        self.subject.source(self.input)
    }

    /// The containers between that file and the code, outermost first. Not escaped.
    pub fn within(&self) -> &[String] {
        self.subject.within_source()
    }

    /// The code, decompressed.
    pub fn bytes(&self) -> &[u8] {
        self.entry.bytes()
    }

    /// The typed view, or `None` if this is no AMDGPU ELF file.
    pub fn code_object(&self) -> Option<&CodeObject<'a>> {
        if self.parsed.get().is_none() && self.entry.kind() == ObjectKind::CodeObject {
            let contents = CodeObject::parse(self.bytes()).ok()?.contents;
            self.parsed.get_or_init(|| CodeObject { bytes: self.entry.bytes.clone(), contents });
        }
        self.parsed.get()
    }

    pub(crate) fn triton_launch(&self) -> Option<TritonLaunch> {
        self.code_object()?.triton_launch(&self.entry).ok()?
    }

    /// Whether a kernel could be missing from what is read of it, since the tables that list them are damaged.
    pub(crate) fn may_hide_kernels(&self) -> bool {
        self.code_object().is_none_or(CodeObject::may_hide_kernels)
    }

    pub(crate) fn check(&self, verifier: &Verifier) -> Report {
        verifier.for_input(self.input).at(&self.subject).check_entry_parsed_once(&self.entry, &self.parsed)
    }

    /// 0 if its form is not read or its header is damaged.
    pub(crate) fn kernel_count(&self) -> usize {
        match self.code_object() {
            Some(object) => object.kernels().count(),
            None => self.entry.kernel_names().map_or(0, |names| names.len()),
        }
    }
}

impl Entry<'_> {
    /// The names of its kernels, not escaped, or `None` if it is bitcode or its header is damaged. Nothing is verified.
    pub fn kernel_names(&self) -> Option<Vec<String>> {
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
            ObjectKind::Bitcode | ObjectKind::MetadataText => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use test_support::fixture;

    use super::*;
    use crate::container::scan;

    #[test]
    fn the_check_and_the_view_share_one_parse_in_either_order() {
        let file = fixture("gfx90a.hsaco");
        let object = || Object::new(Path::new(""), scan(&file).next().unwrap().unwrap());
        let (checked_first, read_first) = (object(), object());
        let report = checked_first.check(&Verifier::new());
        assert!(checked_first.parsed.get().is_some());
        let view = std::ptr::from_ref(read_first.code_object().unwrap());
        assert_eq!(read_first.check(&Verifier::new()), report);
        assert!(std::ptr::eq(view, read_first.code_object().unwrap()));
    }
}
