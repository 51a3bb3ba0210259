//! A typed view of one code object.

mod abi_version;
mod argument;
mod atlas;
mod authorship;
mod code_map;
mod contents;
mod entry_state;
mod kernel;
mod occupancy;
mod parameters;
mod starts;
mod triton;
mod unlinked;
mod unreadable;

use std::fmt;

pub use argument::Argument;
pub(crate) use atlas::{Atlas, CodeSection, CodeSymbol};
pub(crate) use code_map::{CodeMap, FILLERS, Start};
pub(crate) use contents::{Contents, KernelEntry, Tables, Undefined};
pub use kernel::Kernel;
pub use occupancy::{Limiter, Occupancy};
pub(crate) use parameters::{Parameter, Parameters};
pub(crate) use triton::TritonLaunch;
pub(crate) use unreadable::unreadable;

use crate::base::name::Name;
use crate::container::Blob;
use crate::error::{Error, Result};
use crate::format::elf::Elf;
use crate::format::metadata::Metadata;
use crate::report::Report;
use crate::target::Target;

/// An AMDGPU ELF code object: its target, metadata, kernels and variables.
///
/// Parsing is lenient and proves nothing: what is damaged is left out of the view, and strings that spell
/// numbers read as those numbers. A [`Verifier`](crate::Verifier) says what is wrong.
///
/// ```
/// let entry = hsa_loader::scan_path("examples/saxpy.hsaco")?.next().unwrap()?;
/// let object = hsa_loader::CodeObject::parse(entry.bytes())?;
/// assert_eq!(object.version(), Some(5));
/// assert!(object.kernels().map(|kernel| kernel.name()).eq(["saxpy"]));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone)]
pub struct CodeObject<'a> {
    pub(crate) bytes: Blob<'a>,
    pub(crate) contents: Contents,
}

/// A global variable that a code object defines.
///
/// ```
/// let file = std::fs::read("tests/fixtures/gfx90a.hsaco")?;
/// let object = hsa_loader::CodeObject::parse(&file)?;
/// let counter = object.variables().find(|variable| variable.name() == "counter").unwrap();
/// assert_eq!(counter.size(), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Variable<'a> {
    name: Name<'a>,
    size: u64,
}

impl<'a> Variable<'a> {
    /// The name of its symbol.
    pub fn name(&self) -> Name<'a> {
        self.name
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }
}

impl<'a> CodeObject<'a> {
    /// Reads an object without copying it. Fails only if the bytes are not an AMDGPU ELF file at all.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let elf = Elf::read(bytes)
            .map_err(|why| Error::rejected(Report::of_container(Vec::new(), unreadable(why, bytes))))?;
        Ok(Self { bytes: Blob::Borrowed(bytes), contents: Contents::read(&Tables::read(&elf)) })
    }

    /// The whole object.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The code object version, or `None` if the object is not for HSA or does not say.
    pub fn version(&self) -> Option<u32> {
        self.contents.identity.version
    }

    /// What the object was built for, or `None` if nothing in it names the processor.
    pub fn target(&self) -> Option<Target> {
        self.contents.target(&self.bytes)
    }

    /// The metadata, or `None` if there is none. Version 2 has it as YAML, which is not read.
    pub fn metadata(&self) -> Option<Metadata<'_>> {
        let document = &self.contents.metadata;
        (!document.notes.is_empty()).then(|| document.view(&self.bytes))
    }

    /// The kernels: those in the metadata first, then those that only have a symbol.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel<'_>> {
        self.contents.distinct_kernels().map(|entry| Kernel::new(&self.bytes, &self.contents, entry))
    }

    /// The kernel with this name or descriptor symbol. The error suggests the nearest name.
    pub fn kernel(&self, name: &str) -> Result<Kernel<'_>> {
        Ok(self.find_kernel(name).ok_or_else(|| Kernel::not_found(name, self.kernels()))?.1)
    }

    /// The first kernel with this name or descriptor symbol, and its index.
    pub(crate) fn find_kernel(&self, name: &str) -> Option<(usize, Kernel<'_>)> {
        let index = self.contents.position_of(name, &self.bytes)?;
        Some((index, self.kernel_at(index)))
    }

    /// Whether the tables that list the kernels cannot be read to their end.
    pub(crate) fn may_hide_kernels(&self) -> bool {
        !self.contents.has_sections || !self.contents.metadata.complete
    }

    /// The kernel with this [`index`](Kernel::index), for a program that cannot keep the borrow.
    ///
    /// # Panics
    /// If the index is not that of one of this object's kernels.
    pub fn kernel_at(&self, index: usize) -> Kernel<'_> {
        Kernel::new(&self.bytes, &self.contents, &self.contents.kernels[index])
    }

    /// The global variables that the object defines.
    pub fn variables(&self) -> impl Iterator<Item = Variable<'_>> {
        self.contents
            .variables
            .iter()
            .map(|entry| Variable { name: entry.name.name(&self.bytes), size: entry.size })
    }

    /// The symbols that the object uses and does not define. The application must, before the object can load.
    pub fn undefined_symbols(&self) -> impl Iterator<Item = Name<'_>> {
        self.contents.undefined.iter().map(|undefined| undefined.name.name(&self.bytes))
    }

    /// A copy of the object in which strings that stand for numbers or booleans have their proper type, or
    /// `None` if there are none. This is what non-strict mode loads.
    pub fn coerced(&self) -> Option<Vec<u8>> {
        self.contents.metadata.coerce(&self.bytes)
    }
}

impl fmt::Debug for CodeObject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodeObject")
            .field("target", &self.target())
            .field("version", &self.version())
            .field("kernels", &self.kernels().count())
            .finish_non_exhaustive()
    }
}
