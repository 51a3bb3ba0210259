//! Which tables the layer understands, and how each differs from that of ROCr 6.3.3, which the offsets are from.
//!
//! Within a major version entries are only appended, with one exception.

use std::ops::Range;

/// ROCm 5.6 put `hsa_amd_memory_async_copy_on_engine` and `hsa_amd_memory_copy_engine_status` into the middle of the
/// table of AMD's extensions, and left its version as it was.
const INSERTED_IN_5_6: Range<usize> = 144..160;

/// `ApiTableVersion`, the head of every table.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct TableVersion {
    pub(super) major: u32,
    /// ROCr calls it the minor version.
    pub(super) bytes: u32,
    step_and_padding: [u32; 2],
}

#[cfg(test)]
impl TableVersion {
    pub(crate) fn new(major: u32, bytes: u32) -> Self {
        Self { major, bytes, step_and_padding: [0; 2] }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    bytes: usize,
    is_extension_before_5_6: bool,
}

/// The error of each constructor is for the user.
impl Layout {
    pub(crate) fn of_root(version: TableVersion) -> Result<Self, String> {
        Self::if_known(matches!(version.major, 1..=3), "root", version)
    }

    pub(crate) fn of_core(version: TableVersion) -> Result<Self, String> {
        Self::if_known(matches!((version.major, version.bytes), (1 | 2, 1016..)), "core", version)
    }

    pub(crate) fn of_extension(version: TableVersion) -> Result<Self, String> {
        let is_extension_before_5_6 = matches!((version.major, version.bytes), (1, 400 | 424));
        let is_later = matches!((version.major, version.bytes), (1, 456) | (2, 552..));
        let layout = Self::if_known(is_extension_before_5_6 || is_later, "extension", version)?;
        Ok(Self { is_extension_before_5_6, ..layout })
    }

    fn if_known(
        is_known: bool,
        name: &str,
        TableVersion { major, bytes, .. }: TableVersion,
    ) -> Result<Self, String> {
        if is_known {
            return Ok(Self { bytes: bytes as usize, is_extension_before_5_6: false });
        }
        Err(format!(
            "this ROCr's {name} table (version {major}, {bytes} bytes) has an unknown layout; update hsa-loader"
        ))
    }

    /// Where this table has the entry that ROCr 6.3.3 has at `offset`, if it has it at all.
    pub(crate) fn offset(self, offset: usize) -> Option<usize> {
        let offset = match offset {
            _ if !self.is_extension_before_5_6 || offset < INSERTED_IN_5_6.start => offset,
            _ if INSERTED_IN_5_6.contains(&offset) => return None,
            _ => offset - INSERTED_IN_5_6.len(),
        };
        (offset + size_of::<usize>() <= self.bytes).then_some(offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(offset: usize, major: u32, bytes: u32) -> Option<usize> {
        Layout::of_extension(TableVersion::new(major, bytes)).ok()?.offset(offset)
    }

    /// The sizes and offsets are `sizeof` and `offsetof` in each release's own header.
    #[test]
    fn each_release_has_its_intercept_entries_found() {
        let at = |major, bytes| at(312, major, bytes);
        assert_eq!([at(1, 400), at(1, 424)], [Some(296); 2], "5.0 to 5.4, and 5.5");
        assert_eq!(at(1, 456), Some(312), "5.6 and 5.7");
        assert_eq!([552, 560, 576, 584, 624].map(|bytes| at(2, bytes)), [Some(312); 5], "6.0 to 7.2");
        assert_eq!([at(1, 440), at(2, 400), at(3, 624)], [None; 3]);
    }

    #[test]
    fn an_entry_that_a_release_lacks_is_nowhere() {
        let in_5_2 = [136, 144, 152, 160, 408, 416].map(|offset| at(offset, 1, 400));
        assert_eq!(in_5_2, [Some(136), None, None, Some(144), Some(392), None]);
    }
}
