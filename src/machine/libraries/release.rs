//! Which release of ROCm a library is from. No one sign is in every build, so each kind of package has its own.

use std::fmt;
use std::path::Path;

use super::file::{entries, file_name};
use super::{COMGR, HIP, ROCR};
use crate::coverage::{Rocm, releases_with};

/// The first and the last that it may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Releases(pub(super) Rocm, pub(super) Rocm);

const LAST: u16 = u16::MAX;

impl Releases {
    fn only(release: Rocm) -> Self {
        Self(release, release)
    }

    pub(super) fn exact(self) -> Option<Rocm> {
        (self.0 == self.1).then_some(self.0)
    }

    pub(super) fn differ_from(self, other: Self) -> bool {
        self.1 < other.0 || other.1 < self.0
    }

    /// ROCr counts for itself. The pairs are from the file names in AMD's packages, and the others lie between them.
    fn of_rocr(minor: u16) -> Option<Self> {
        let ((major, minor), (last_major, last_minor)) = match minor {
            5 => ((5, 0), (5, 2)),
            6..=10 => ((5, 3), (5, 6)),
            11 => ((5, 7), (5, 7)),
            12 => ((6, 0), (6, 0)),
            13 => ((6, 1), (6, 1)),
            14 => ((6, 2), (6, 3)),
            15 => ((6, 4), (6, 5)),
            16..=18 => ((7, 0), (7, LAST)),
            19.. => ((7, 2), (LAST, LAST)),
            _ => return None,
        };
        Some(Self(Rocm::new(major, minor), Rocm::new(last_major, last_minor)))
    }

    /// HIP's version was the release's until ROCm 10.0, which has HIP 7.15.
    fn of_hip(major: u16, minor: u16) -> Self {
        match (major, minor) {
            (7, 15..=16) => Self::only(Rocm::new(10, minor - 15)),
            (7, 17..) => Self(Rocm::new(10, 1), Rocm::new(LAST, LAST)),
            _ => Self::only(Rocm::new(major, minor)),
        }
    }
}

impl fmt::Display for Releases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(first, last) if first == last => write!(f, "ROCm {first}"),
            Self(first, last) if first.major() != last.major() => write!(f, "ROCm {first} or later"),
            Self(first, last) if last == Rocm::new(last.major(), LAST) => write!(f, "ROCm {}", first.major()),
            Self(first, last) => write!(f, "ROCm {first} to {last}"),
        }
    }
}

/// What a library says of itself.
#[derive(Default)]
pub(super) struct Signs<'a> {
    pub(super) stem: &'a str,
    pub(super) soname: &'a str,
    /// ROCr's, such as `1.18.0-rocm-rel-7.2-93-97f5574fe2` or `1.14.0-local-build-unknown`.
    pub(super) build_id: Option<&'a str>,
    /// Those of its symbols.
    pub(super) versions: &'a [String],
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

impl Signs<'_> {
    /// Its own, such as `1.14.0`.
    pub(super) fn version<'p>(&'p self, real: &'p Path) -> Option<&'p str> {
        let in_name = file_name(real).split_once(".so.").map(|it| it.1).filter(|it| it.contains('.'));
        in_name
            .or(self.build_id)?
            .split('-')
            .next()
            .filter(|it| it.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit()))
    }

    pub(super) fn releases(&self, real: &Path) -> Option<Releases> {
        let version = numbers(self.version(real).unwrap_or_default());
        let is_of_hip = self.stem == HIP || self.stem.starts_with("hiprtc");
        let own = match version[..] {
            [major, minor, ..] if is_of_hip => {
                Some(Releases::of_hip(major.try_into().ok()?, minor.try_into().ok()?))
            }
            // AMD's packages end each name with the release: libhsa-runtime64.so.1.14.60303.
            [_, _, .., release @ 40_000..300_000] => release.to_string().parse().ok().map(Releases::only),
            _ => None,
        };
        let built_for = || self.build_id?.split_once("rocm-rel-")?.1.split('-').next()?.parse().ok();
        own.or_else(|| built_for().map(Releases::only)).or_else(|| {
            let possible = self.possible(&version);
            // The file may have been copied into the tree of another release.
            let of_tree = self.release_of_tree(real).map(Releases::only);
            of_tree.filter(|tree| possible.is_none_or(|it| !it.differ_from(*tree))).or(possible)
        })
    }

    fn possible(&self, version: &[u32]) -> Option<Releases> {
        if self.stem == ROCR {
            return Releases::of_rocr(u16::try_from(*version.get(1)?).ok()?);
        }
        let majors = releases_with(self.soname)?;
        let defined = self.versions.iter().filter_map(|it| it.strip_prefix("hip_")?.parse().ok());
        let first = defined
            .filter(|it: &Rocm| it.major() <= *majors.end())
            .fold(Rocm::new(*majors.start(), 0), Rocm::max);
        Some(Releases(first, Rocm::new(*majors.end(), LAST)))
    }

    /// AMD's and TheRock's trees have a file for it, and conda has one for each package.
    fn release_of_tree(&self, real: &Path) -> Option<Rocm> {
        let tree = real.ancestors().nth(2)?;
        let in_info = || {
            let path = Some(tree.join(".info/version")).filter(|path| path.is_file())?;
            let version = numbers(str::from_utf8(&crate::container::read_file(path).ok()?).ok()?.trim());
            Releases::of_hip((*version.first()?).try_into().ok()?, (*version.get(1)?).try_into().ok()?)
                .exact()
        };
        let package = match self.stem {
            ROCR => "rocr-runtime",
            COMGR => "rocm-comgr",
            stem => stem,
        };
        let in_conda = |path: &std::path::PathBuf| {
            file_name(path).strip_prefix(package)?.strip_prefix('-')?.split('-').next()?.parse().ok()
        };
        in_info().or_else(|| entries(&tree.join("conda-meta")).iter().find_map(in_conda))
    }
}

#[cfg(test)]
mod tests {
    use test_support::command::Folder;

    use super::*;
    use crate::coverage::rocm_stem;

    /// The names and ids are those of real packages: AMD's, Debian's, conda-forge's, PyTorch's and TheRock's.
    #[test]
    fn each_kind_of_package_tells_its_release() {
        let folder = Folder::with(&[
            ("rock/.info/version", b"7.14.0\n"),
            ("amd/.info/version", b"6.2.4-139\r\n"),
            ("conda/conda-meta/rocr-runtime-6.3.3-h8077cac_2.json", b""),
        ]);
        for (path, soname, id, expected) in [
            ("libhsa-runtime64.so.1.14.60303", "", None, "ROCm 6.3"),
            ("libhsa-runtime64-b8cdfe93.so.1.18.70204", "", None, "ROCm 7.2"),
            ("libhsa-runtime64.so", "", Some("1.18.0-rocm-rel-7.2-93-97f5574fe2"), "ROCm 7.2"),
            ("libhsa-runtime64.so.1.5.0", "", None, "ROCm 5.0 to 5.2"),
            ("conda/lib/libhsa-runtime64.so.1.14.0", "", None, "ROCm 6.3"),
            ("rock/lib/libhsa-runtime64.so.1", "", Some("1.21.0-local-build-ca887ee8"), "ROCm 7.14"),
            ("amd/lib/libhsa-runtime64.so.1.18.0", "", None, "ROCm 7"),
            ("libamdhip64.so.6.3.42134-9a63ab0", "", None, "ROCm 6.3"),
            ("libamdhip64.so.7.2.53211", "", None, "ROCm 7.2"),
            ("libamdhip64.so.7.15.26333-0000000", "", None, "ROCm 10.0"),
            ("libamdhip64.so", "libamdhip64.so.6", None, "ROCm 6"),
            ("libamdhip64.so", "libamdhip64.so.7", None, "ROCm 7.0 or later"),
            ("amd/lib/librocfft.so.0.1", "", None, "ROCm 6.2"),
            ("librccl.so.1.0.70200", "", None, "ROCm 7.2"),
            ("librocfft.so.0.1", "", None, ""),
        ] {
            let path = folder.0.path().join(path);
            let versions = &["hip_4.2".into(), "hip_6.2".into(), "hip_profiler_ext".into()];
            let signs = Signs { stem: rocm_stem(file_name(&path)).unwrap(), soname, build_id: id, versions };
            assert_eq!(
                signs.releases(&path).map(|it| it.to_string()).unwrap_or_default(),
                expected,
                "{path:?}"
            );
        }
    }
}
