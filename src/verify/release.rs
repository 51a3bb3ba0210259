//! Which release of ROCm first loads what.

use std::fmt;
use std::str::FromStr;

use crate::elf::NEWEST_VERSION;
use crate::parse::ParseError;
use crate::report::{Finding, Report};
use crate::rule::Rule;
use crate::target::Target;

/// A release of ROCm, such as 6.2. Patch releases load the same.
///
/// ```
/// use hsa_loader::{Rocm, Verifier};
///
/// assert_eq!("rocm-5.1.3".parse(), Ok(Rocm::new(5, 1)));
/// let version_5 = std::fs::read("examples/saxpy.hsaco")?;
/// assert!(Verifier::new().rocm(Rocm::new(5, 1)).check_all(&version_5).iter().any(|report| !report.is_ok()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rocm {
    major: u16,
    minor: u16,
}

/// What about an object a release cannot load.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Obstacle {
    what: String,
    /// The first release that can.
    needed: Rocm,
    /// How to build it instead.
    instead: String,
}

impl Obstacle {
    /// `subject` ends with its verb, and `contrast` says what there is instead of the needed release.
    pub(crate) fn finding(&self, subject: &str, contrast: &str) -> Finding {
        let Self { what, needed, instead } = self;
        Finding::new(
            Rule::RUNTIME_TOO_OLD,
            format!("{subject} {what}, which needs ROCm {needed}, {contrast}"),
        )
        .with_help(format!("use ROCm {needed} or later, or {instead}"))
    }
}

impl Rocm {
    /// ROCm `major`.`minor`.
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    const FIRST_TO_SKIP_LINKER_RELOCATIONS: Self = Self::new(6, 2);
    const FIRST_WITH_GENERIC_TARGETS: Self = Self::new(6, 4);
    pub(crate) const LAST_WITHOUT_VERSION_6: Self = Self::new(6, 1);
    pub(crate) const LAST_WITHOUT_GENERIC_TARGETS: Self = Self::new(6, 3);

    /// From the version check in ROCr's loader, release by release.
    fn first_with_version(version: u32) -> Self {
        match version {
            ..=3 => Self::new(2, 0),
            4 => Self::new(4, 1),
            5 => Self::new(5, 2),
            _ => Self::new(6, 2),
        }
    }

    /// The worst about an object. The advice names the `device`, if there is one.
    pub(crate) fn obstacle(self, object: &Report, device: Option<Target>) -> Option<Obstacle> {
        let version = object.version?;
        let newest = (3..=NEWEST_VERSION)
            .rev()
            .find(|version| Self::first_with_version(*version) <= self)
            .unwrap_or(2);
        let older_version = format!("-mcode-object-version={newest}");
        let is_generic = object.target.is_some_and(|target| target.processor.is_generic());
        let (what, needed, instead) = if is_generic && self < Self::FIRST_WITH_GENERIC_TARGETS {
            let processor =
                device.map_or(" for each processor".into(), |device| format!("={}", device.processor));
            let version = if newest < 6 { format!(" and {older_version}") } else { String::new() };
            let instead = format!("rebuild with --offload-arch{processor}{version}");
            ("for a generic target".into(), Self::FIRST_WITH_GENERIC_TARGETS, instead)
        } else if version.min(NEWEST_VERSION) > newest {
            let what = format!("of code object version {version}");
            (what, Self::first_with_version(version), format!("rebuild with {older_version}"))
        } else if object.keeps_linker_relocations && self < Self::FIRST_TO_SKIP_LINKER_RELOCATIONS {
            (
                "linked with --emit-relocs".into(),
                Self::FIRST_TO_SKIP_LINKER_RELOCATIONS,
                "link without it".into(),
            )
        } else {
            return None;
        };
        Some(Obstacle { what, needed, instead })
    }
}

impl fmt::Display for Rocm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Takes `6.2`, `6.2.4`, `7` for 7.0, and a leading `ROCm` or `rocm-`.
impl FromStr for Rocm {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut parts = text
            .trim()
            .trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '-' || c == ' ')
            .split('.');
        let numbers =
            parts.next().and_then(|major| major.parse().ok()).zip(parts.next().unwrap_or("0").parse().ok());
        let (major, minor) =
            numbers.ok_or_else(|| ParseError::of(text, "is not a ROCm release; write one like 6.2"))?;
        Ok(Self::new(major, minor))
    }
}
