//! Which release of ROCm first loads what.

use std::fmt;
use std::str::FromStr;

use crate::parse::ParseError;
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

/// What about an object a release cannot load, the first release that can, and how to build instead.
pub(super) struct Obstacle {
    pub(super) what: String,
    pub(super) needed: Rocm,
    pub(super) flags: String,
}

impl Rocm {
    /// ROCm `major`.`minor`.
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    pub(crate) const FIRST_WITH_GENERIC_TARGETS: Self = Self::new(6, 4);

    /// From the version check in ROCr's loader, release by release.
    pub(crate) fn first_with_version(version: u32) -> Self {
        match version {
            ..=3 => Self::new(2, 0),
            4 => Self::new(4, 1),
            5 => Self::new(5, 2),
            _ => Self::new(6, 2),
        }
    }

    pub(super) fn obstacle(self, version: u32, target: Option<Target>) -> Option<Obstacle> {
        let newest = (3..=6).rev().find(|version| Self::first_with_version(*version) <= self).unwrap_or(2);
        let older_version = format!("-mcode-object-version={newest}");
        if target.is_some_and(|target| target.processor.is_generic())
            && self < Self::FIRST_WITH_GENERIC_TARGETS
        {
            let flags = format!(
                "--offload-arch for each processor{}",
                if newest < 6 { format!(" and {older_version}") } else { String::new() }
            );
            return Some(Obstacle {
                what: "for a generic target".into(),
                needed: Self::FIRST_WITH_GENERIC_TARGETS,
                flags,
            });
        }
        (version.min(6) > newest).then(|| Obstacle {
            what: format!("of code object version {version}"),
            needed: Self::first_with_version(version),
            flags: older_version,
        })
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
