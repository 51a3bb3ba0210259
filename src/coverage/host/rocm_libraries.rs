//! ROCm's own libraries, and the number in each one's soname, release by release.

use std::ops::RangeInclusive;

use crate::coverage::Rocm;
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    ROCM_LIBRARY_MISMATCH {
        name: "rocm-library-mismatch",
        severity: Error,
        problem: "A program or library is linked to a library of another major release of ROCm than `--rocm` \
            names, and the input does not bring that library along. It stops with \"cannot open shared object \
            file\". HIP 6 on ROCm 7 is only a warning, since some packages of ROCm 7 have a link of that name.",
        help: "use the build for your release of ROCm, or rebuild against it",
        reference: "ELF gABI, \"Shared Object Dependencies\"",
        evidence: "The dynamic loader looks for the exact name (run). The names are those in the build files of \
            ROCm 4.0 to 6.2 (read), and in packages for ROCm 7 and 10.",
        example: Shell [
            "echo 'int hipInit() { return 0; }' | clang -x c -shared -Wl,-soname,libamdhip64.so.5 - -o hip",
            "echo 'int hipInit(); int f() { return hipInit(); }' | clang -x c -shared - -x none hip -o rocm/libold.so",
            "hsa-loader verify rocm --rocm 7.2",
        ],
        cases: [
            file("libamdhip64.so.6", "libamdhip64.so.7", |name| HostLibrary::new().with_code().needing(&[name]).built())
                .checked_by(Verifier::new().rocm(Rocm::new(10, 1)))
                .says("needs libamdhip64.so.6 of ROCm 6, but ROCm 10.1 has libamdhip64.so.7")
                .alone(),
            file("libamdhip64.so.6", "libamdhip64.so.7", |name| HostLibrary::new().with_code().needing(&[name]).built())
                .checked_by(Verifier::new().rocm(Rocm::new(7, 0)))
                .only_warns(),
        ],
    }
}

/// A soname's number, and the major releases in which some minor one has it. ROCm 10 follows 7, and kept its numbers.
type Version = (u32, RangeInclusive<u16>);

const HIP: &[Version] = &[(4, 4..=4), (5, 5..=5), (6, 6..=6), (7, 7..=10)];

/// Those with no versions keep one number, or change it at other times than with a major release.
#[rustfmt::skip]
const LIBRARIES: &[(&str, &[Version])] = &[
    ("amdhip64",  HIP),
    ("hiprtc",    HIP),
    ("rocblas",   &[(0, 4..=5), (3, 5..=5), (4, 6..=6), (5, 7..=10)]),
    ("hipblas",   &[(0, 4..=5), (1, 5..=5), (2, 6..=6), (3, 7..=10)]),
    ("hipblaslt", &[(0, 5..=6), (1, 7..=10)]),
    ("hipsparse", &[(0, 4..=5), (1, 6..=6), (4, 7..=10)]),
    ("hsa-runtime64", &[]), ("hsakmt", &[]), ("amd_comgr", &[]), ("amdocl64", &[]), ("hiprtc-builtins", &[]),
    ("rocsolver", &[]), ("hipsolver", &[]), ("rocsparse", &[]), ("hipsparselt", &[]), ("rocfft", &[]),
    ("hipfft", &[]), ("rocrand", &[]), ("hiprand", &[]), ("MIOpen", &[]), ("rccl", &[]),
    ("roctx64", &[]), ("roctracer64", &[]), ("rocprofiler-sdk", &[]), ("rocprofiler-register", &[]),
    ("rocm_smi64", &[]), ("amd_smi", &[]),
];

/// `amdhip64` for `libamdhip64.so.6`, and for the name that auditwheel gives its copy: `libamdhip64-3f2a9c1e.so.6`.
pub(crate) fn rocm_stem(name: &str) -> Option<&'static str> {
    let (stem, _) = name.strip_prefix("lib")?.split_once(".so")?;
    let is_hash = |hash: &str| hash.len() == 8 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
    let stem = stem.rsplit_once('-').filter(|(_, end)| is_hash(end)).map_or(stem, |(stem, _)| stem);
    LIBRARIES.iter().map(|(known, _)| *known).find(|known| *known == stem)
}

/// The major releases that have a library of this soname, if its number tells.
pub(crate) fn releases_with(soname: &str) -> Option<RangeInclusive<u16>> {
    let (stem, number) = soname.strip_prefix("lib")?.split_once(".so.")?;
    let (number, (_, versions)) = (number.parse::<u32>().ok()?, LIBRARIES.iter().find(|it| it.0 == stem)?);
    versions.iter().find(|it| it.0 == number).map(|it| it.1.clone())
}

/// A needed library that a release has only under another number.
struct Mismatch {
    stem: &'static str,
    needed: u32,
    /// The releases that have it, if any known one does.
    needed_in: Option<RangeInclusive<u16>>,
    offered: u32,
}

impl Mismatch {
    fn of(name: &str, rocm: Rocm) -> Option<Self> {
        let (stem, needed) = name.strip_prefix("lib")?.split_once(".so.")?;
        let (needed, &(stem, versions)) = (needed.parse().ok()?, LIBRARIES.iter().find(|it| it.0 == stem)?);
        let offered = versions.iter().filter(|(_, majors)| majors.contains(&rocm.major())).map(|it| it.0);
        let needed_in = releases_with(name);
        // A release that no test runs may have a number that the table lacks.
        let may_be_there =
            offered.clone().any(|it| it == needed) || needed_in.is_none() && rocm > Rocm::NEWEST_TESTED;
        Some(Self { stem, needed, needed_in, offered: offered.max().filter(|_| !may_be_there)? })
    }

    fn may_have_a_link(&self, rocm: Rocm) -> bool {
        matches!((self.stem, self.needed, rocm.major()), ("amdhip64" | "hiprtc", 6, 7))
    }
}

/// One finding for all that a file needs, which names the first that is sure to be missing.
pub(super) fn of_other_release<'n>(needed: impl Iterator<Item = &'n str>, rocm: Rocm) -> Option<Finding> {
    let mut all: Vec<_> = needed.filter_map(|name| Mismatch::of(name, rocm)).collect();
    all.sort_by_key(|it| it.may_have_a_link(rocm));
    let (first @ Mismatch { stem, needed, needed_in, offered }, others) = all.split_first()?;
    let origin = match needed_in.as_ref().map(|majors| (majors.start(), majors.end())) {
        Some((first, last)) if first == last => format!(" of ROCm {first}"),
        Some((first, last)) => format!(" of ROCm {first} or {last}"),
        None => String::new(),
    };
    let message =
        format!("the file needs lib{stem}.so.{needed}{origin}, but ROCm {rocm} has lib{stem}.so.{offered}");
    let others = Vec::from_iter(others.iter().map(|it| format!("lib{}.so.{}", it.stem, it.needed)));
    let others = (!others.is_empty()).then(|| format!("it also needs {}", others.join(", ")));
    let link = first
        .may_have_a_link(rocm)
        .then(|| "only some packages of ROCm 7 have a link of the old name".into());
    let finding = Finding::new(Rule::ROCM_LIBRARY_MISMATCH, message).warning_if(link.is_some());
    Some(finding.with_notes(others.into_iter().chain(link)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::Severity::{Error, Warning};

    #[test]
    fn only_a_number_that_the_major_release_never_had_is_a_finding() {
        for (needed, rocm, expected) in [
            ("libamdhip64.so.7", "6.4", Some(Error)),
            ("libamdhip64.so.7", "10.1", None),
            ("libamdhip64.so.6 libhiprtc.so.6", "7.2", Some(Warning)),
            ("libamdhip64.so.6 libhipblas.so.2", "7.2", Some(Error)),
            ("librocblas.so.0 librocblas.so.3", "5.7", None),
            ("libamdhip64.so.8", "7.2", Some(Error)),
            ("libamdhip64.so.10", "10.4", None),
            ("libamdhip64.so.7", "11.0", None),
            ("libamdhip64.so libhsa-runtime64.so.1 libamdhip64-3f2a9c1e.so.5 libc.so.6", "7.2", None),
        ] {
            let finding = of_other_release(needed.split(' '), rocm.parse().unwrap());
            assert_eq!(finding.map(|it| it.severity()), expected, "{needed} on {rocm}");
        }
    }

    #[test]
    fn a_library_is_known_under_the_names_that_packages_give_it() {
        let is_rocm_library = |name| rocm_stem(name).is_some();
        let names = [
            "libamdhip64.so",
            "libamdhip64-3f2a9c1e.so.6.2",
            "libhsa-runtime64.so.1",
            "libhiprtc-builtins.so",
        ];
        assert!(names.into_iter().all(is_rocm_library));
        assert!(
            !["libhipster.so", "librccl.a", "rocblas.so", "librocblas-test.so"]
                .into_iter()
                .any(is_rocm_library)
        );
    }
}
