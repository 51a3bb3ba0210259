//! One of ROCm's own libraries: its version, its release, and the GPUs that it knows.

use std::path::{Path, PathBuf};

use memchr::memmem;

use super::file::file_name;
use super::release::{Releases, Signs};
use super::{COMGR, HIP, ROCR};
use crate::base::text::{escaped, escaped_path};
use crate::container::with_mapped_file;
use crate::coverage::{Rocm, rocm_stem};
use crate::format::host_elf::HostElf;
use crate::format::host_symbols::{Versions, constants};
use crate::report::Finding;
use crate::rule::{Rule, rules};
use crate::target::{Processor, override_variable};

rules! {
    RUNTIME_LACKS_GPU {
        name: "runtime-lacks-gpu",
        severity: Error,
        problem: "The ROCr or the HIP that would be loaded does not know a GPU's processor, and so hides that GPU. \
            It is only a warning if it knows another of the machine's GPUs.",
        help: "use a release of ROCm that knows the processor",
        reference: "ROCr, isa.cpp; ROCclr, device.cpp",
        evidence: "Each library has the names of its processors among its strings. ROCr and HIP 5.2.3, 6.3.3 and \
            7.2.4 show a GPU just if both have its name (run).",
        example: Text ["# On a Radeon RX 7900 XTX, with ROCm 5.2:", "hsa-loader doctor"],
        #[ignore = "needs ROCr"]
        cases: [
            findings("gfx1101", "gfx90a", |gpu| {
                let rocr = RocmLibrary::at(&Rocr::V5_2_3.folder().join("libhsa-runtime64.so.1")).unwrap();
                Vec::from_iter(check_knows(&rocr, Processor::from_name(gpu).unwrap(), &[], false))
            })
            .says("does not know gfx1101"),
        ],
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RocmLibrary {
    /// With no link in it.
    pub(crate) path: PathBuf,
    /// `None` where the file leaves several open, as Debian's ROCr does.
    pub(crate) release: Option<Rocm>,
    pub(super) releases: Option<Releases>,
    pub(super) stem: &'static str,
    version: Option<String>,
    /// Of ROCr and HIP.
    processors: Vec<Processor>,
    /// What a HIP opens by itself.
    pub(super) comgr_soname: Option<String>,
}

/// The rest of each string that has `start` in it.
fn strings_from<'c>(constants: &'c [u8], start: &'c str) -> impl Iterator<Item = &'c str> {
    memmem::find_iter(constants, start).filter_map(|at| {
        let rest = &constants[at..constants.len().min(at + 64)];
        str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()
    })
}

impl RocmLibrary {
    /// `None` unless it can be read, and has the name or the soname of one of ROCm's libraries.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        Self::read(path, false)
    }

    /// The same for one that this process has loaded. It installs no signal handler.
    pub(crate) fn loaded_from(path: &Path) -> Option<Self> {
        Self::read(path, true)
    }

    fn read(path: &Path, is_loaded: bool) -> Option<Self> {
        let real = path.canonicalize().ok()?;
        let read = |file: &[u8]| {
            let soname = HostElf::read(file)?.soname.unwrap_or_default();
            let stem = [&soname, file_name(&real), file_name(path)].into_iter().find_map(rocm_stem)?;
            let constants = constants(file).filter(|_| matches!(stem, ROCR | HIP)).unwrap_or_default();
            let build_id =
                strings_from(constants, "\"1.").map(|id| id.trim_matches('"')).find(|id| id.contains('-'));
            let signs = Signs { stem, soname: &soname, build_id, versions: &Versions::read(file).defined };
            let releases = signs.releases(&real);
            let processors = strings_from(constants, "gfx").filter_map(Processor::from_name);
            let is_soname = |name: &&str| name.ends_with(|digit: char| digit.is_ascii_digit());
            Some(Self {
                path: real.clone(),
                release: releases.and_then(Releases::exact),
                releases,
                stem,
                version: signs.version(&real).map(String::from),
                processors: Vec::from_iter(indexmap::IndexSet::<_>::from_iter(processors)),
                comgr_soname: strings_from(constants, "libamd_comgr.so.").find(is_soname).map(String::from),
            })
        };
        with_mapped_file(&real, is_loaded, read).ok()?
    }

    /// `None` if the file does not tell.
    pub(crate) fn knows(&self, processor: Processor) -> Option<bool> {
        // ROCr also has the names of older ones, in a table for version 2 of code objects.
        let is_told = processor.major_version().is_none_or(|major| major >= 8);
        let has_table = self.processors.iter().any(|it| it.name() == "gfx1030");
        (is_told && has_table).then(|| self.processors.contains(&processor))
    }

    /// Whether that is proved.
    pub(crate) fn is_before(&self, release: Rocm) -> bool {
        self.releases.is_some_and(|it| it.1 < release)
    }

    /// Whether it may be newer than any that the tests run. `None` if its release is not known.
    pub(crate) fn is_after_tested(&self) -> Option<bool> {
        self.releases.map(|Releases(first, last)| first >= Rocm::NEWEST_TESTED && last > Rocm::NEWEST_TESTED)
    }

    pub(super) fn title(&self) -> &'static str {
        title(self.stem)
    }

    /// `ROCr 1.14.0 of ROCm 6.3`.
    pub(crate) fn described(&self) -> String {
        let version = self.version.as_ref().map(|it| format!(" {}", escaped(it))).unwrap_or_default();
        let releases = self.releases.map(|it| format!(" of {it}")).unwrap_or_default();
        format!("{}{version}{releases}", self.title())
    }

    pub(super) fn is_of_another_release_than(&self, other: &Self) -> bool {
        self.releases.zip(other.releases).is_some_and(|(own, other)| own.differ_from(other))
    }
}

pub(super) fn title(stem: &'static str) -> &'static str {
    match stem {
        ROCR => "ROCr",
        HIP => "HIP",
        COMGR => "comgr",
        stem => stem,
    }
}

/// A GPU that a runtime should know.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WantedGpu {
    pub(crate) processor: Processor,
    /// The `n` of its `HSA_OVERRIDE_GFX_VERSION_n`.
    pub(crate) number: u32,
}

/// The finding for one processor, with the release that would know it and an override that is sound for `all`.
pub(super) fn check_knows(
    library: &RocmLibrary,
    gpu: Processor,
    all: &[WantedGpu],
    takes_node_overrides: bool,
) -> Option<Finding> {
    library.knows(gpu).filter(|knows| !knows)?;
    let own = library.releases.map(|it| it.0);
    let release = match own {
        Some(own) if own.lacks(gpu) => own.advice(gpu),
        _ => format!("use a later release of ROCm, whose {} knows {gpu}", library.title()),
    };
    let stand_in = gpu.stand_ins().find(|it| library.knows(*it) == Some(true)).and_then(|it| {
        let version = it.override_version()?;
        let setting = |node| format!("{}={version}", override_variable(node));
        let suits =
            |other: &WantedGpu| other.processor == it || other.processor.stand_ins().any(|its| its == it);
        let own = all.iter().filter(|other| other.processor == gpu).map(|other| setting(Some(other.number)));
        let step = match (all.iter().all(suits), takes_node_overrides) {
            (true, _) => format!("`export {}`", setting(None)),
            (false, true) => format!("`export {}`", Vec::from_iter(own).join(" ")),
            (false, false) => {
                format!("hide the other GPUs with ROCR_VISIBLE_DEVICES, and `export {}`", setting(None))
            }
        };
        Some(format!(", or {step}: {gpu} runs {it} code unchanged"))
    });
    let message = format!("{} does not know {gpu}, and hides that GPU", library.described());
    let finding =
        Finding::new(Rule::RUNTIME_LACKS_GPU, message).with_help(release + &stand_in.unwrap_or_default());
    Some(finding.with_notes([format!("it is {}", escaped_path(&library.path))]))
}
