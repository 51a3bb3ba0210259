use std::fmt;

use super::table::{Facts, PROCESSORS};

const LONGEST_NAME: usize = 22;

/// A GPU such as `gfx90a`, or a generic target such as `gfx11-generic`.
///
/// The set is open: a processor newer than this crate has a name and nothing more.
///
/// ```
/// let processor = "Radeon RX 7900 XTX".parse::<hsa_loader::Target>()?.processor();
/// assert_eq!(processor.name(), "gfx1100");
/// assert_eq!(processor.family().unwrap().name(), "gfx11-generic");
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Processor(Identity);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    Known(&'static Facts),
    Unknown { name: [u8; LONGEST_NAME], length: u8 },
}

impl Processor {
    /// Every processor and generic target whose limits this crate knows.
    pub fn known() -> impl Iterator<Item = Self> {
        PROCESSORS.iter().map(|facts| Self(Identity::Known(facts)))
    }

    /// The name that compilers take, in lower case.
    pub fn name(&self) -> &str {
        match &self.0 {
            Identity::Known(facts) => facts.name,
            Identity::Unknown { name, length } => str::from_utf8(&name[..usize::from(*length)]).unwrap_or(""),
        }
    }

    /// Whether this crate knows the processor's limits.
    pub fn is_known(&self) -> bool {
        self.facts().is_some()
    }

    /// Whether this names a family of GPUs rather than one.
    pub fn is_generic(&self) -> bool {
        self.name().ends_with("-generic")
    }

    /// The generic target whose code this processor runs.
    pub fn family(&self) -> Option<Self> {
        Self::from_name(self.facts()?.family)
    }

    pub(crate) fn facts(&self) -> Option<&'static Facts> {
        match self.0 {
            Identity::Known(facts) => Some(facts),
            Identity::Unknown { .. } => None,
        }
    }

    pub(crate) fn from_mach(mach: u8) -> Option<Self> {
        Self::known().find(|processor| processor.facts().is_some_and(|facts| facts.mach == mach))
    }

    /// From the driver's `gfx_target_version`, which is 90010 for gfx90a and 110003 for gfx1103.
    pub(crate) fn from_driver_version(version: u32) -> Option<Self> {
        let (major, minor, stepping) = (version / 10_000, version / 100 % 100, version % 100);
        Self::from_name(&format!("gfx{major}{minor:x}{stepping:x}"))
            .filter(|_| major > 0 && minor.max(stepping) < 16)
    }

    /// The digits before the minor version and the stepping, for a processor that is not generic.
    pub(crate) fn major_version(&self) -> Option<u8> {
        let digits = self.name().strip_prefix("gfx")?.split('-').next()?;
        digits.get(..digits.len().checked_sub(2)?)?.parse().ok()
    }

    /// Each major version has its own encodings, so a GPU can run no code of another.
    pub(crate) fn has_architecture_of(&self, other: Self) -> bool {
        self.major_version() == other.major_version()
    }

    /// Takes any lower-case name that has the form of a processor's.
    pub(crate) fn from_name(text: &str) -> Option<Self> {
        if let Some(known) = Self::known().find(|processor| processor.name() == text) {
            return Some(known);
        }
        let version = text.strip_prefix("gfx")?;
        let well_formed = match version.strip_suffix("-generic") {
            Some(family) => family.split('-').all(|part| part.parse::<u8>().is_ok()),
            None => {
                let number = version.strip_suffix("-strict").unwrap_or(version);
                matches!(number.len(), 3 | 4) && number.bytes().all(|digit| digit.is_ascii_hexdigit())
            }
        };
        let mut name = [0; LONGEST_NAME];
        name.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        well_formed.then_some(Self(Identity::Unknown { name, length: text.len() as u8 }))
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers are those of `kfd_device.c` in Linux, which gives 0 where it knows none.
    #[test]
    fn the_drivers_version_names_a_processor() {
        let named =
            |version| Processor::from_driver_version(version).map(|it| (it.to_string(), it.major_version()));
        for (version, name, major) in [(90010, "gfx90a", 9), (90402, "gfx942", 9), (100306, "gfx1036", 10)] {
            assert_eq!(named(version), Some((name.into(), Some(major))));
        }
        assert_eq!([0, 90016].map(named), [None, None]);
    }
}
