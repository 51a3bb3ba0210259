use std::borrow::Cow;
use std::fmt;

use super::header;
use super::kernel::Kernel;
use super::layout::{Kind, executable};
use super::property::Property;
use super::record::Record;
use super::sections::{Extent, Raw, SectionId, Sections};
use crate::error::{Error, Result};
use crate::report::{ObjectKind, Report};

/// One BRIG module. [`scan`](crate::scan) finds those in ELF files.
///
/// Parsing is lenient and proves nothing: a walk leaves out what is damaged.
///
/// ```
/// let file = std::fs::read("examples/scale.brig")?;
/// let module = hsa_loader::brig::Module::parse(&file)?;
/// assert_eq!((module.kernels().count(), module.instructions().count()), (1, 8));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Module<'a> {
    bytes: Cow<'a, [u8]>,
    extents: [Extent; 3],
    /// The offsets of its instructions, once an edit has needed them.
    instructions: Option<Vec<u32>>,
}

impl<'a> Module<'a> {
    /// Reads a module without copying it.
    ///
    /// # Errors
    ///
    /// [`Error::Rejected`] if its three standard sections cannot be found.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut report = Report::default();
        report.subject.kind = Some(ObjectKind::Brig);
        let extents = header::read(bytes, &mut |finding| report.push(finding));
        Ok(Self {
            bytes: bytes.into(),
            extents: extents.ok_or_else(|| Error::rejected(report))?,
            instructions: None,
        })
    }

    /// The same module, with a copy of the bytes if it had borrowed them.
    pub fn into_owned(self) -> Module<'static> {
        Module {
            bytes: self.bytes.into_owned().into(),
            extents: self.extents,
            instructions: self.instructions,
        }
    }

    /// The whole module, with any edits.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Every directive and instruction, in order.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let sections = Sections::new(&self.bytes, &self.extents);
        sections.records(SectionId::Code).map(move |raw| Record { sections, raw })
    }

    /// Every instruction, in order.
    pub fn instructions(&self) -> impl Iterator<Item = Record<'_>> {
        self.records().filter(Record::is_instruction)
    }

    /// The kernels that it defines, without those that it only declares.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel<'_>> {
        self.records()
            .filter(|Record { raw, .. }| raw.kind == Kind::Kernel && raw.is(executable::DEFINITION))
            .map(Kernel)
    }

    /// Changes one property of the instruction at an [offset](Record::offset), to a value as HSAIL spells it, in any
    /// letter case. Whether the opcode allows the value is for a [`Verifier`](crate::Verifier) to say. The first edit
    /// copies borrowed bytes.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidInput`] if no instruction starts there or its format lacks the property, and as
    /// [`Property::value`]. Nothing has changed then.
    ///
    /// ```
    /// use hsa_loader::brig::{Module, Property};
    ///
    /// let file = std::fs::read("examples/scale.brig")?;
    /// let mut module = Module::parse(&file)?;
    /// let load = module.instructions().next().unwrap().offset();
    /// module.set(load, Property::Type, "u32")?;
    /// assert_eq!(module.instructions().next().unwrap().get(Property::Type).unwrap().word(), Some("u32"));
    /// assert!(module.set(load, Property::Round, "up").is_err(), "a load does not round");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set(&mut self, instruction: u32, property: Property, word: &str) -> Result<()> {
        let sections = Sections::new(&self.bytes, &self.extents);
        let offsets = self.instructions.get_or_insert_with(|| {
            let is_whole = |raw: &Raw| raw.size() >= raw.kind.layout().size;
            let whole =
                sections.records(SectionId::Code).filter(|raw| raw.kind.is_instruction() && is_whole(raw));
            whole.map(|raw| raw.offset).collect()
        });
        let raw = (sections.record(SectionId::Code, instruction.into()))
            .filter(|_| offsets.binary_search(&instruction).is_ok())
            .ok_or_else(|| {
                Error::invalid_input(format!("no instruction starts at hsa_code+{instruction:#x}"))
            })?;
        let slot = raw.slot_of(property).ok_or_else(|| {
            let names: Vec<_> = raw.kind.layout().properties().map(|(known, _)| known.name()).collect();
            let (format, names) = (raw.kind.name(), names.join(", "));
            Error::invalid_input(format!("the `{format}` format has no {property}; it has {names}"))
        })?;
        let value = property.value(word)?;
        let Extent { start, size, first_entry, .. } = self.extents[SectionId::Code as usize];
        slot.write(&mut self.bytes.to_mut()[start + instruction as usize..], value);
        self.extents[SectionId::Code as usize] = Extent::new(&self.bytes, start, size, first_entry);
        Ok(())
    }
}

impl fmt::Debug for Module<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("bytes", &self.bytes.len()).finish_non_exhaustive()
    }
}
