//! Whether HIP can read the compressed bundle around an object.

use super::Rocm;
use crate::report::{Collector, Compression, ContainerKind, Finding};
use crate::rule::{Rule, rules};

rules! {
    BUNDLE_VERSION_OBSOLETE {
        name: "bundle-version-obsolete",
        severity: Error,
        problem: "A compressed bundle is of version 1, which clang 18 writes. It does not state its size, so \
            HIP reads past its end.",
        help: "rebuild with clang 19 or later, or with --no-offload-compress",
        reference: "HIP, hip_code_object.cpp",
        evidence: "HIP 6.3.3, 6.4.3 and 7.2.4 refuse it or abort if the method is zstd, and load it with \
            zlib (run). It is an error where HIP is known to be the loader: in a fat binary, or with \
            `--rocm`.",
        example: Shell [
            "# A bundle as clang 18 writes it with --offload-compress:",
            "hsa-loader verify clang-18.hipfb --rocm 6.4",
        ],
        cases: [file(1, 2, |version| Object(compressed(&labelled("gfx90a").0, version, 1)))],
    }
}

/// What is wrong or uncertain about the compressed bundle around an object, beyond a release that is too old for it.
pub(crate) fn check_compression(collector: &mut Collector, release: Option<Rocm>) {
    let origin = &collector.report.subject.origin;
    match origin.compression {
        Some(Compression { version: 1, is_zstd }) => {
            let is_for_hip = release.is_some() || origin.container == ContainerKind::FatBinary;
            let finding =
                Finding::new(Rule::BUNDLE_VERSION_OBSOLETE, "the compressed bundle is of version 1");
            collector.add(finding.warning_if(!is_zstd || !is_for_hip));
        }
        Some(Compression { version: 3, .. }) if release == Some(Rocm::FIRST_WITH_BUNDLE_VERSION_3) => {
            collector.not_checked(
                "whether AMD's build of ROCm 6.4 reads compressed bundles of version 3, as Debian's does",
            )
        }
        _ => {}
    }
}
