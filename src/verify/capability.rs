use std::fmt;
use std::str::FromStr;

use crate::base::parse::{ParseError, look_up};

/// An opt-in relaxation, for objects that are meant to break a rule.
///
/// ```
/// use hsa_loader::{Capability, Verifier};
///
/// let no_metadata = std::fs::read("examples/fill.hsaco")?;
/// assert!(!Verifier::new().check(&no_metadata).is_ok());
/// assert!(Verifier::new().capability(Capability::MissingMetadata).check(&no_metadata).is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// Objects that are not linked yet. They can be checked, but not loaded.
    Relocatable,
    /// Kernels without metadata, which plain HSA programs can run.
    MissingMetadata,
    /// Undefined symbols, which the application defines before it loads the object.
    ExternalSymbols,
    /// Processors that are newer than this crate.
    UnknownProcessors,
}

const NAMES: [(&str, Capability); 4] = [
    ("relocatable", Capability::Relocatable),
    ("missing-metadata", Capability::MissingMetadata),
    ("external-symbols", Capability::ExternalSymbols),
    ("unknown-processors", Capability::UnknownProcessors),
];

impl Capability {
    /// Every capability.
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.into_iter().map(|(_, capability)| capability)
    }

    /// The name, such as `missing-metadata`.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].0
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Takes any letter case, and `_` for `-`.
impl FromStr for Capability {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        look_up("capability", text, &NAMES)
    }
}
