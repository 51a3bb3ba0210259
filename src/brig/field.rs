use std::fmt;

use super::property::Property;
use super::slot::{Holds, Slot};

/// A field with its value. `Display` gives `round = near`.
///
/// ```
/// # let file = std::fs::read("examples/scale.brig")?;
/// # let module = hsa_loader::brig::Module::parse(&file)?;
/// let segment = module.instructions().next().unwrap().field("segment").unwrap();
/// assert_eq!((segment.word(), segment.value()), (Some("kernarg"), 4));
/// assert_eq!(segment.to_string(), "segment = kernarg");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub(super) slot: &'static Slot,
    pub(super) value: u64,
}

impl Field {
    /// The name, such as `source_type` or `reg_num`.
    pub fn name(&self) -> &'static str {
        self.slot.name
    }

    /// The property that it is, if it is one of an instruction's.
    pub fn property(&self) -> Option<Property> {
        self.slot.property
    }

    /// The number as it is stored. A flag is 0 or 1, and a reference is an offset in its section.
    pub fn value(&self) -> u64 {
        self.value
    }

    /// How HSAIL spells the value, if the field is an enumeration and the value one of its.
    pub fn word(&self) -> Option<&'static str> {
        let Holds::Word(vocabulary) = self.slot.holds else { return None };
        vocabulary.word(self.value)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.name(), self.word().map_or_else(|| self.value.to_string(), String::from))
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
