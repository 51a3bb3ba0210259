//! What a scan yields.

use std::fmt;

use super::blob::Blob;
use super::place::Place;
use crate::error::Error;
use crate::format::elf::Identity;
use crate::report::{ContainerKind, Finding, ObjectKind, Report, Subject};
use crate::rule::Rule;
use crate::target::Target;

/// One piece of device code in a file.
///
/// ```
/// let entry = hsa_loader::scan_path("examples/saxpy.hsaco")?.next().unwrap()?;
/// assert_eq!(entry.within(), ["bundle 0"]);
/// assert_eq!(entry.target(), Some("gfx1010".parse()?));
/// assert!(entry.bytes().starts_with(b"\x7fELF"));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone)]
pub struct Entry<'a> {
    pub(crate) bytes: Blob<'a>,
    pub(super) kind: ObjectKind,
    /// What its ELF header says, if it has one.
    pub(super) built: Identity,
    pub(crate) place: Place,
}

impl<'a> Entry<'a> {
    pub(super) fn new(bytes: Blob<'a>, kind: ObjectKind, built: Identity, mut place: Place) -> Self {
        let labelled = place.label.as_ref().and_then(|label| label.target);
        // Before version 4 a label has no features.
        let is_better = |target: &Target| {
            labelled.is_none_or(|labelled| built.version < Some(4) && target.processor == labelled.processor)
        };
        place.origin.picked_as = built.target.filter(is_better).or(labelled);
        place.fit_findings_to(bytes.len());
        Self { bytes, kind, built, place }
    }
}

impl Entry<'_> {
    /// What its containers and its header say of it.
    pub(crate) fn subject(&self) -> Subject {
        let (kind, version) = (Some(self.kind), self.built.version);
        Subject { kind, version, target: self.target(), ..self.place.subject() }
    }

    pub(crate) fn detached(&self) -> Self {
        Self { bytes: self.bytes.detached(), place: self.place.clone(), ..*self }
    }

    /// The code, decompressed. It is not verified.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The containers around it, outermost first: `[".hip_fatbin", "bundle 3"]`. Not escaped.
    pub fn within(&self) -> &[String] {
        &self.place.within
    }

    /// What form the code takes. A bundle entry that is none of the known forms counts as a code object,
    /// or under the label `amdgcnspirv` as SPIR-V.
    pub fn kind(&self) -> ObjectKind {
        self.kind
    }

    /// Its id in its bundle, such as `hipv4-amdgcn-amd-amdhsa--gfx90a`. Not escaped.
    pub fn label(&self) -> Option<&str> {
        self.place.label.as_ref().map(|label| label.id.as_str())
    }

    /// The target that HIP takes it to be for: its label's, or else its ELF header's.
    pub fn target(&self) -> Option<Target> {
        self.place.origin.picked_as
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("within", &self.within())
            .field("kind", &self.kind)
            .field("label", &self.label())
            .finish_non_exhaustive()
    }
}

/// A container whose code cannot be reached: it is damaged, unreadable, past a limit or of a kind that is not opened,
/// or it only refers to kpack archives. The scan goes on with its neighbours.
///
/// ```
/// let file = std::fs::read("examples/saxpy.hsaco")?;
/// let damage = hsa_loader::scan(&file[..100]).next().unwrap().unwrap_err();
/// assert_eq!(damage.finding().rule(), hsa_loader::Rule::CONTAINER_DAMAGED);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Damage(pub(crate) Box<(Place, Finding)>);

impl Damage {
    pub(super) fn new(place: Place, finding: Finding) -> Self {
        Self(Box::new((place, finding)))
    }

    /// The way to the container, outermost first. Not escaped.
    pub fn within(&self) -> &[String] {
        &self.0.0.within
    }

    /// What is wrong with it. Its severity is a warning where the container may well be sound.
    pub fn finding(&self) -> &Finding {
        &self.0.1
    }

    pub(crate) fn report(&self) -> Report {
        let mut report = Report::on(self.0.0.subject());
        report.note_if_not_opened(self.finding());
        report.push(self.finding().clone());
        report
    }

    /// Whether we reach all the code in spite of it.
    pub(crate) fn stops_only_hip(&self) -> bool {
        self.finding().rule() == Rule::BUNDLE_HEADER_TOO_LONG
    }

    /// Whether code that this device would run may be lost to us.
    pub(crate) fn concerns(&self, device: Target) -> bool {
        let lost = self.0.0.label.as_ref().and_then(|label| label.target);
        !self.stops_only_hip() && lost.is_none_or(|lost| lost.runs_on(device))
    }
}

/// Whether it is from a BRIG section of the code object that the scan yielded before it.
pub(crate) fn is_inside_code_object(found: &Result<Entry, Damage>) -> bool {
    found.as_ref().map_or_else(|damage| &damage.0.0, |entry| &entry.place).origin.container
        == ContainerKind::CodeObject
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::rejected(damage.report())
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.report().diagnostic(self.finding()))
    }
}

impl std::error::Error for Damage {}
