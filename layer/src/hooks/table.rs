//! ROCr's tables of entry points, as `hsa_api_trace.h` lays them out.

use std::ffi::c_void;
use std::marker::PhantomData;

use crate::releases::{Layout, Release, TableVersion};

/// For each function that the layer uses, its type, `hsa_shut_down_fn`, and its entry, `HSA_SHUT_DOWN`.
#[allow(non_camel_case_types)]
pub(super) mod entries {
    use std::ffi::{c_char, c_int, c_void};

    use hsa_loader::sys::*;

    use super::{AmdExtTable, CoreApiTable, Entry};

    include!("entries.rs");
}

pub(crate) enum CoreApiTable {}
pub(crate) enum AmdExtTable {}

/// The place of a function of the type `F` in the table `T` of ROCr 6.3.3.
pub(crate) struct Entry<T, F> {
    offset: usize,
    types: PhantomData<(T, F)>,
}

impl<T, F> Entry<T, F> {
    pub(super) const fn at(offset: usize) -> Self {
        Self { offset, types: PhantomData }
    }
}

/// The start of `HsaApiTable`.
#[repr(C)]
struct RootTable {
    version: TableVersion,
    core: *mut TableVersion,
    extension: *mut TableVersion,
}

/// A table whose layout is known.
pub(super) struct Table<T> {
    start: *mut TableVersion,
    layout: Layout,
    kind: PhantomData<T>,
}

pub(super) struct Tables {
    pub(super) core: Table<CoreApiTable>,
    /// The error says that its layout is unknown.
    pub(super) extension: Result<Table<AmdExtTable>, String>,
    pub(super) release: Release,
}

impl Tables {
    /// # Safety
    /// `root` must be ROCr's table, and the result must not outlive the call in which ROCr passed it.
    pub(super) unsafe fn find(root: *const c_void) -> Result<Self, String> {
        let root = root.cast::<RootTable>();
        // SAFETY: every release's tables begin with a version, and the rest is read only where that is known.
        unsafe {
            Layout::of_root((*root).version)?;
            let RootTable { version, core, extension } = *root;
            Ok(Self {
                core: Table { start: core, layout: Layout::of_core(*core)?, kind: PhantomData },
                extension: Layout::of_extension(*extension).map(|layout| Table {
                    start: extension,
                    layout,
                    kind: PhantomData,
                }),
                release: Release::of(version, *extension),
            })
        }
    }
}

impl<T> Table<T> {
    fn place<F>(&self, entry: Entry<T, F>) -> *mut F {
        let offset = self.layout.offset(entry.offset).expect("every known release has the entry");
        self.start.wrapping_byte_add(offset).cast()
    }

    /// For an entry that only later releases have.
    pub(super) fn has<F>(&self, entry: Entry<T, F>) -> bool {
        self.layout.offset(entry.offset).is_some()
    }

    pub(super) fn get<F: Copy>(&self, entry: Entry<T, F>) -> F {
        // SAFETY: the table is live, and the entry lies inside it and has the header's type.
        unsafe { self.place(entry).read() }
    }

    /// Gives the function that was there, which is ROCr's or an earlier tool's.
    pub(super) fn replace<F: Copy>(&self, entry: Entry<T, F>, hook: F) -> F {
        // SAFETY: as in `get`, and ROCr passes the table for tools to change.
        unsafe { self.place(entry).replace(hook) }
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use test_support::gpu::Rocr;
    use test_support::tools::{build, installed};

    use super::*;

    /// The values of C++ expressions with this release's `hsa_api_trace.h`.
    fn evaluate(rocr: Rocr, expressions: &[String]) -> Vec<usize> {
        let include = match rocr {
            Rocr::V5_2_3 => "/usr/include".into(),
            Rocr::V6_3_3 => installed("rocm-6.3.3/prefix/include"),
            Rocr::V7_2_4 => installed("rocm-7/root/usr/include"),
        };
        let source = format!("#include <hsa_api_trace.h>\nsize_t values[] = {{{}}};", expressions.join(", "));
        let compile = format!("g++ -c -DAMD_INTERNAL_BUILD -I{}/hsa values.cpp", include.display());
        let lines = [&*compile, "objcopy -O binary -j .data values.o out"];
        let data = build(&[("values.cpp", source.as_bytes())], &lines).unwrap();
        data.as_chunks().0.iter().map(|word| usize::from_ne_bytes(*word)).collect()
    }

    fn version(rocr: Rocr, table: &str, major: &str) -> TableVersion {
        let values =
            evaluate(rocr, &[format!("HSA_{major}_TABLE_MAJOR_VERSION"), format!("sizeof({table})")]);
        TableVersion::new(values[0] as u32, values[1] as u32)
    }

    #[test]
    #[ignore = "needs ROCr's headers and g++"]
    fn each_entry_is_where_each_releases_own_header_has_it() {
        for rocr in test_support::gpu::RUNTIMES {
            let (root, extension) =
                (version(rocr, "HsaApiTable", "API"), version(rocr, "AmdExtTable", "AMD_EXT_API"));
            let layouts = [
                ("HsaApiTable", Layout::of_root(root).unwrap()),
                ("CoreApiTable", Layout::of_core(version(rocr, "CoreApiTable", "CORE_API")).unwrap()),
                ("AmdExtTable", Layout::of_extension(extension).unwrap()),
            ];
            let in_root = [
                ("HsaApiTable", "core_", offset_of!(RootTable, core)),
                ("HsaApiTable", "amd_ext_", offset_of!(RootTable, extension)),
            ];
            let (mut expressions, mut ours) = (Vec::new(), Vec::new());
            for (table, field, offset) in entries::ALL.iter().chain(&in_root) {
                let layout = layouts.iter().find(|(name, _)| name == table).unwrap().1;
                if rocr == Rocr::V5_2_3 && field.contains("vmem") {
                    assert_eq!(layout.offset(*offset), None, "{field}");
                    continue;
                }
                expressions.push(format!("offsetof({table}, {field})"));
                ours.push(layout.offset(*offset).unwrap());
            }
            assert_eq!(ours, evaluate(rocr, &expressions), "{rocr:?}: {expressions:?}");
            assert_eq!(Release::of(root, extension).overflows_queues(), rocr == Rocr::V5_2_3);
        }
    }
}
