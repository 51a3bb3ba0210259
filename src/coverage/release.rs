//! Which release of ROCm first loads what.

use std::fmt;
use std::str::FromStr;

use crate::base::parse::ParseError;
use crate::format::elf::NEWEST_VERSION;
use crate::report::{Finding, Subject};
use crate::rule::{Rule, rules};
use crate::target::Target;

rules! {
    RUNTIME_TOO_OLD {
        name: "runtime-too-old",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "The runtime, or the release named with `--rocm`, predates the object's version, \
            relocations or generic target. Version 6 and `--emit-relocs` need ROCm 6.2, and generic targets \
            need ROCm 6.4.",
        help: "update ROCm, or rebuild for the device's own processor with -mcode-object-version=5",
        reference: "LLVM AMDGPU guide, \"Generic Processor Versioning\"",
        evidence: "Run: ROCr 5.2.3 refuses version 6 and --emit-relocs, which 6.3.3 loads, and 6.3.3 refuses \
            generic targets, which 7.2.4 loads. The first release of each was read in ROCr's source.",
        example: Shell [
            "clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=6 kernel.cl -o kernel.hsaco",
            "hsa-loader verify kernel.hsaco --rocm 6.1",
        ],
        #[ignore = "needs the command, ROCr and clang"]
        cases: [
            command(Rocr::V5_2_3, Rocr::V6_3_3, |rocr| {
                load(rocr, &hip(&source("sample.hip"), "gfx90a", "-mcode-object-version=6"), &[])
            }),
        ],
    }
}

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

    pub(crate) fn major(self) -> u16 {
        self.major
    }

    /// The newest release that the tests run. Of a later one, nothing is proved.
    pub const NEWEST_TESTED: Self = Self::new(7, 2);

    const FIRST_TO_SKIP_LINKER_RELOCATIONS: Self = Self::new(6, 2);
    const FIRST_WITH_GENERIC_TARGETS: Self = Self::new(6, 4);
    const FIRST_WITH_COMPRESSED_BUNDLES: Self = Self::new(6, 2);
    /// It depends on the LLVM that comgr was built with. Debian's 6.4.3 reads them.
    pub(super) const FIRST_WITH_BUNDLE_VERSION_3: Self = Self::new(6, 4);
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
    pub(crate) fn obstacle(self, object: &Subject, device: Option<Target>) -> Option<Obstacle> {
        let obstacles = [self.obstacle_in_bundle(object), self.obstacle_in_code(object, device)];
        obstacles.into_iter().flatten().max_by_key(|obstacle| obstacle.needed)
    }

    pub(crate) fn obstacle_in_bundle(self, object: &Subject) -> Option<Obstacle> {
        let version = object.origin.compression?.version;
        let needed =
            if version < 3 { Self::FIRST_WITH_COMPRESSED_BUNDLES } else { Self::FIRST_WITH_BUNDLE_VERSION_3 };
        let instead = match self < Self::FIRST_WITH_COMPRESSED_BUNDLES {
            true => "rebuild with --no-offload-compress",
            false => {
                "rebuild with --no-offload-compress, or with COMPRESSED_BUNDLE_FORMAT_VERSION=2 in the environment"
            }
        };
        let what = format!("in a compressed bundle of version {version}");
        (self < needed).then(|| Obstacle { what, needed, instead: instead.into() })
    }

    fn obstacle_in_code(self, object: &Subject, device: Option<Target>) -> Option<Obstacle> {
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

/// Takes `6.2`, `6.2.4`, `7` for 7.0, the numbers that the headers have as `ROCM_VERSION` (60204) and `HIP_VERSION`
/// (60241134), and whatever ends in `rocm` and one of those, such as `/opt/rocm-6.2.4` or `2.5.1+rocm6.2`.
impl FromStr for Rocm {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        /// A larger number is a release without its dot, such as 62, or something else altogether.
        const HIGHEST: u32 = 29;
        let lower = text.to_ascii_lowercase();
        let rest = ["rocm", "hip"].iter().find_map(|name| lower.rsplit_once(name)).map_or(&*lower, |it| it.1);
        let rest = rest.trim().trim_start_matches(['-', '_', ' ', ':', '=', '/', 'v']).trim_end_matches('/');
        let mut parts = rest.split(['.', '_']).map(|part| part.parse::<u32>().ok());
        let numbers = match (parts.next().flatten(), parts.next()) {
            (Some(all @ 10_000..1_000_000), None) => Some((all / 10_000, all / 100 % 100)),
            (Some(all @ 10_000_000..), None) => Some((all / 10_000_000, all / 100_000 % 100)),
            (major, minor) => major.zip(minor.unwrap_or(Some(0))),
        };
        // No release from 4 to 6 got past nine, so 6.20 is a slip that would pass for the newest.
        let exists = |&(major, minor): &(u32, u32)| {
            (1..=HIGHEST).contains(&major) && minor <= if (4..=6).contains(&major) { 9 } else { 99 }
        };
        let (major, minor) = numbers
            .filter(exists)
            .ok_or_else(|| ParseError::of(text, "is not a ROCm release; write one like 6.2"))?;
        Ok(Self::new(major as u16, minor as u16))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_read_as_the_tools_and_headers_spell_it() {
        let spellings = [
            "6.2",
            " 6.2.4\r\n",
            "ROCm 6.2",
            "v6.2",
            "rocm6_2",
            "/opt/rocm-6.2.4/",
            "2.5.1+rocm6.2",
            "6.2.4-139",
            "HIP 6.2.41134-65d174c3e",
            "60200",
            "60204",
            "60241134",
        ];
        for text in spellings {
            assert_eq!(text.parse(), Ok(Rocm::new(6, 2)), "{text}");
        }
        for (text, major, minor) in [("7", 7, 0), ("7.14", 7, 14), ("100100", 10, 1), ("71400", 7, 14)] {
            assert_eq!(text.parse(), Ok(Rocm::new(major, minor)), "{text}");
        }
    }

    #[test]
    fn a_number_that_is_no_release_does_not_pass_for_a_new_one() {
        for text in
            ["62", "rocm62", "602", "6200", "6.20", "60200.1", "gfx942", "cuda12.1", "0", "", "6.", "999999"]
        {
            assert!(text.parse::<Rocm>().is_err(), "{text}");
        }
    }
}
