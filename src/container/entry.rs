//! What a scan yields.

use std::fmt;
use std::sync::Arc;

use super::blob::Blob;
use crate::elf::{Elf, Identity, Notes};
use crate::error::Error;
use crate::name::Name;
use crate::report::{Finding, ObjectKind, Report};
use crate::target::Target;

/// The id that a bundle gives one of its entries.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    id: String,
    pub(crate) target: Option<Target>,
}

impl Label {
    pub(super) fn new(id: Name) -> Self {
        let id = id.prefix(256);
        Self { id: id.to_string_lossy().into(), target: Target::find_in(id) }
    }

    /// Whether the entry is meant for an AMD GPU, rather than for the host or another vendor's device.
    pub(super) fn is_amdgpu(&self) -> bool {
        !self.id.starts_with("host-")
            && ["amdgcn", "amdgpu", "amdhsa"].iter().any(|word| self.id.contains(word))
    }
}

/// One piece of device code in a file.
#[derive(Clone)]
pub struct Entry<'a> {
    pub(super) bytes: Blob<'a>,
    pub(super) within: Arc<[String]>,
    pub(super) kind: ObjectKind,
    pub(crate) label: Option<Label>,
}

impl Entry<'_> {
    /// The code, decompressed. It is not verified.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The containers around it, outermost first: `[".hip_fatbin", "bundle 3"]`. Not escaped.
    pub fn within(&self) -> &[String] {
        &self.within
    }

    /// What form the code takes. A bundle entry that is none of the known forms counts as a code object.
    pub fn kind(&self) -> ObjectKind {
        self.kind
    }

    /// Its id in its bundle, such as `hipv4-amdgcn-amd-amdhsa--gfx90a`. Not escaped.
    pub fn label(&self) -> Option<&str> {
        self.label.as_ref().map(|label| label.id.as_str())
    }

    /// The target that HIP takes it to be for: its label's, or else its ELF header's.
    pub fn target(&self) -> Option<Target> {
        let elf = Elf::read(&self.bytes).ok();
        let built = elf.map(|elf| Identity::read(&elf, &Notes::read(&elf))).unwrap_or_default();
        let Some(labelled) = self.label.as_ref().and_then(|label| label.target) else { return built.target };
        // Before version 4 a label has no features.
        built
            .target
            .filter(|target| built.version < Some(4) && target.processor == labelled.processor)
            .or(Some(labelled))
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("within", &self.within)
            .field("kind", &self.kind)
            .field("label", &self.label())
            .finish_non_exhaustive()
    }
}

/// A container that is damaged or past a limit. The scan goes on with its neighbours.
#[derive(Clone, Debug)]
pub struct Damage(Box<(Arc<[String]>, Finding, Option<Target>)>);

impl Damage {
    /// `target` is that of the one bundle entry that is lost, if the damage goes no further.
    pub(super) fn new(within: Arc<[String]>, finding: Finding, target: Option<Target>) -> Self {
        Self(Box::new((within, finding, target)))
    }

    /// The way to the damaged container, outermost first. Not escaped.
    pub fn within(&self) -> &[String] {
        &self.0.0
    }

    /// What is wrong with it.
    pub fn finding(&self) -> &Finding {
        &self.0.1
    }

    pub(crate) fn report(&self) -> Report {
        Report::of_container(self.within().into(), self.finding().clone())
    }

    /// Whether code that this device would run may be lost.
    pub(crate) fn concerns(&self, device: Target) -> bool {
        self.0.2.is_none_or(|lost| lost.runs_on(device))
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::rejected(damage.report())
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Error::from(self.clone()).fmt(f)
    }
}

impl std::error::Error for Damage {}
