//! How Triton launches a kernel. The object does not say that: the JSON file beside it does.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::CodeObject;
use crate::base::limits;
use crate::base::text::escaped_path;
use crate::container::{Entry, read_file};
use crate::format::elf::Elf;
use crate::format::triton::SideFile;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TritonLaunch {
    pub(crate) file: PathBuf,
    pub(crate) dynamic_lds: u32,
    /// In work-items, all in X.
    pub(crate) block: u32,
    /// The size of each buffer that the launcher passes after the caller's arguments, for one block.
    pub(crate) scratch_buffers: Vec<u64>,
}

impl TritonLaunch {
    /// The JSON file's own name, escaped.
    pub(crate) fn file_name(&self) -> String {
        escaped_path(self.file.file_name().unwrap_or_default().as_ref())
    }
}

const ABSENT: &str = "is read only where it lies beside the object on disk";
const FOR_ANOTHER_BUILD: &str = "is for another build";

/// Beside the object, or beside what it is a link to.
fn json_beside(object: &Path) -> Option<(PathBuf, Metadata)> {
    let beside = |object: &Path| {
        let file = object.with_extension("json");
        file.metadata().ok().filter(Metadata::is_file).map(|about| (file, about))
    };
    beside(object).or_else(|| beside(&object.is_symlink().then(|| object.canonicalize())?.ok()?))
}

impl CodeObject<'_> {
    /// `entry` holds this object. Where it is Triton's and there is no file to go by, the error says what that leaves
    /// unchecked.
    pub(crate) fn triton_launch(&self, entry: &Entry) -> Result<Option<TritonLaunch>, String> {
        match self.read_triton_launch(entry) {
            Err(why) if why == FOR_ANOTHER_BUILD || self.is_from_triton() => {
                Err(format!("the LDS that a Triton kernel needs: its JSON file {why}"))
            }
            read => Ok(read.ok()),
        }
    }

    fn read_triton_launch(&self, entry: &Entry) -> Result<TritonLaunch, &'static str> {
        let mut kernels = self.kernels();
        let kernel = kernels.next().filter(|_| kernels.next().is_none()).ok_or(ABSENT)?;
        let (file, about) = entry.place.on_disk.as_deref().and_then(json_beside).ok_or(ABSENT)?;
        if about.len() > limits::TRITON_JSON_BYTES {
            return Err("is past the limit of its size");
        }
        let json = read_file(&file).map_err(|_| "cannot be read")?;
        let side =
            SideFile::read(&json).map_err(|_| "is damaged, or lacks `name`, `shared` or `num_warps`")?;
        if kernel.name() != side.name.as_str() {
            return Err("is for another kernel");
        }
        let (facts, wave) =
            self.contents.facts().zip(kernel.wavefront_size()).ok_or("cannot be matched with it")?;
        let block = wave.saturating_mul(side.num_warps);
        // Triton makes the block the kernel's maximum.
        let is_other_block = |most| block > most || (block < most && self.is_from_triton());
        if block == 0
            || kernel.max_workgroup_size().is_some_and(is_other_block)
            || !side.suits(facts.name, wave)
        {
            return Err(FOR_ANOTHER_BUILD);
        }
        let scratch =
            side.profile_scratch_size.map(|profile| [side.global_scratch_size.unwrap_or(0), profile]);
        let scratch_buffers = scratch.into_iter().flatten().collect();
        Ok(TritonLaunch { file, dynamic_lds: side.shared, block, scratch_buffers })
    }

    /// Triton names itself as the producer of the line tables, which it writes unless it is told not to.
    fn is_from_triton(&self) -> bool {
        let has_name = |elf: Elf| {
            let is_strings = |section: &_| elf.section_name(section).is_some_and(|name| name == ".debug_str");
            let strings = elf.contents(elf.sections.iter().find(|section| is_strings(section))?)?;
            Some(self.bytes()[strings.range()].split(|byte| *byte == 0).any(|text| text == b"triton"))
        };
        self.kernels().take(2).count() == 1 && Elf::read(self.bytes()).ok().and_then(has_name) == Some(true)
    }
}
