//! What is wrong with the libraries of one process.

use std::path::{Path, PathBuf};

use super::file::folder_of;
use super::process::{Job, Loaded, Missing, Process, Via};
use super::rocm_library::{RocmLibrary, title};
use super::{HIP, ROCR};
use crate::base::text::{counted, escaped, escaped_path, shell_word};
use crate::coverage::{Rocm, rocm_stem};
use crate::format::host_symbols::Import;
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    LIBRARY_LACKS_SYMBOL {
        name: "library-lacks-symbol",
        severity: Error,
        problem: "The dynamic loader would find a library that is older than the one that its user was built \
            against, such as a distribution's ROCr under AMD's HIP, or conda's libstdc++ under ROCm. It stops \
            with \"undefined symbol\" or \"version not found\". It is only a warning where the function is not \
            looked up before it is called.",
        help: "have both libraries come from one installation",
        reference: "LSB Core, \"Symbol Versioning\"",
        evidence: "glibc 2.36 refuses such a pair of libraries (run).",
        example: Shell [
            "echo 'ROCR_1 { *; };' >map",
            "echo 'int hsa_new;' | clang -x c -shared -Wl,-soname,libhsa-runtime64.so.1,--version-script=map - -o new",
            "echo 'extern int hsa_new; int main() { return hsa_new; }' | clang -x c -fPIC -Wl,-z,now - -x none new -o program",
            "hsa-loader doctor program",
        ],
        #[ignore = "needs gcc"]
        cases: [
            findings("hsa_init", "hsa_init hsa_new", |has| {
                let tree = super::testing::Tree::new();
                tree.library("new/libhsa-runtime64.so.1", "hsa_init hsa_new", "", "");
                tree.library("lib/libhsa-runtime64.so.1", has, "", "");
                tree.program("program", "hsa_new", "new/libhsa-runtime64.so.1 -Wl,-z,now,-rpath,$ORIGIN/lib");
                tree.findings("program")
            })
            .says("hsa_new")
            .alone(),
        ],
    }

    ROCM_RELEASES_MIXED {
        name: "rocm-releases-mixed",
        severity: Error,
        problem: "A process gets ROCm's libraries from two installations of different releases. AMD tests only \
            those of one release together. It is only a warning unless the pair is known to fail, as HIP 5.2 does \
            over ROCr 6.3 or later. A distribution's packages in one folder are no finding.",
        help: "have all of ROCm's libraries come from one installation",
        reference: "ROCm's documentation, \"Compatibility matrix\"",
        evidence: "HIP 5.2.3 finds all its symbols in ROCr 6.3.3 and 7.2.4, and then aborts as it starts (run).",
        example: Text ["LD_LIBRARY_PATH=/opt/rocm-6.3.3/lib hsa-loader doctor ./built-for-5.2"],
        #[ignore = "needs gcc"]
        cases: [
            findings("60300", "50200", |release| {
                let tree = super::testing::Tree::new();
                tree.library(&format!("other/libhsa-runtime64.so.1.14.{release}"), "hsa_init", "", "");
                let flags = "other/libhsa-runtime64.so.1 -Wl,-rpath,$ORIGIN/../other";
                tree.library("lib/libamdhip64.so.5.2.50200", "hipInit", "hsa_init", flags);
                tree.findings("lib/libamdhip64.so.5")
            })
            .says("of ROCm 6.3")
            .alone(),
        ],
    }

    HIP_LOADED_TWICE {
        name: "hip-loaded-twice",
        severity: Warning,
        problem: "A process has two copies of the HIP runtime. Neither knows the other's streams, modules \
            or memory, so whatever is passed between them fails or crashes.",
        help: "have every library use one copy: remove the other, or put the first one's folder in \
            LD_LIBRARY_PATH",
        reference: "HIP, hip_context.cpp",
        example: Text [
            "import torch  # has a libamdhip64.so of its own",
            "ctypes.CDLL(\"/opt/rocm/lib/libamdhip64.so\").hipInit(0)",
        ],
        cases: [
            findings("/opt/rocm/libamdhip64.so", "torch/libamdhip64.so", |second| {
                Vec::from_iter(super::loaded::check_files(&[(HIP, "torch/libamdhip64.so".into()), (HIP, second.into())]))
            }),
        ],
    }

    ROCR_LOADED_TWICE {
        name: "rocr-loaded-twice",
        severity: Warning,
        problem: "A process has two copies of ROCr. Each takes the driver and the GPU's address space for its \
            own, and neither knows the other's agents, queues or memory.",
        help: "have every library use one copy: remove the other, or put the first one's folder in \
            LD_LIBRARY_PATH",
        reference: "ROCr, runtime.cpp",
        example: Text [
            "from mpi4py import MPI  # is linked to the system's libhsa-runtime64.so.1",
            "import torch  # has a libhsa-runtime64.so of its own",
        ],
        cases: [
            findings("libhsa-runtime64.so.1", "torch/libhsa-runtime64.so", |second| {
                Vec::from_iter(super::loaded::check_files(&[(ROCR, "torch/libhsa-runtime64.so".into()), (ROCR, second.into())]))
            }),
        ],
    }

    EXECUTABLE_STACK_REFUSED {
        name: "executable-stack-refused",
        severity: Error,
        problem: "A library needs an executable stack, as HIP does before 6.1, and this machine has glibc 2.41 \
            or later. Python's `import` fails with \"cannot enable executable stack as shared object requires\". \
            It is only a warning where a program may be linked to the library, since that still starts.",
        help: "run `patchelf --clear-execstack` on the library",
        reference: "The release notes of glibc 2.41",
        evidence: "glibc 2.44 refuses to open such a library, and 2.36 opens it (run).",
        example: Text ["# With PyTorch for ROCm 6.0, on Debian 13:", "hsa-loader doctor"],
        #[ignore = "needs gcc"]
        cases: [
            findings(41, 40, |minor| {
                let tree = super::testing::Tree::new().with_glibc(minor);
                tree.library("site-packages/torch/lib/libamdhip64.so", "hipInit", "", "-Wl,-z,execstack");
                tree.findings("site-packages")
            })
            .says("glibc 2.41")
            .alone(),
        ],
    }
}

/// Of glibc 2.
const FIRST_TO_REFUSE_EXECUTABLE_STACK: u32 = 41;

#[derive(Debug)]
pub(super) enum Fault {
    Missing(Vec<Missing>),
    /// With the library whose place another must take.
    Other(Box<Finding>, PathBuf),
}

impl Fault {
    pub(super) fn missing(&self) -> &[Missing] {
        if let Self::Missing(missing) = self { missing } else { &[] }
    }

    pub(super) fn culprit(&self) -> Option<&Path> {
        if let Self::Other(_, culprit) = self { Some(culprit) } else { None }
    }
}

impl Process<'_> {
    /// Only the first, since the others tend to follow from it. What other code may have loaded stays in `missing`.
    pub(super) fn fault(&mut self, job: &Job) -> Option<Fault> {
        let all = std::mem::take(&mut self.missing);
        // The host of a plug-in may have loaded any of its other libraries.
        let matters = |it: &Missing| {
            job.opened.is_empty()
                || it.needer.is_none()
                || rocm_stem(&it.name).is_some()
                || self.chain(it.needer).any(|needer| needer.file.stem.is_some())
        };
        let (missing, others): (Vec<_>, Vec<_>) = all.into_iter().partition(matters);
        self.missing = others;
        if !missing.is_empty() {
            return Some(Fault::Missing(missing));
        }
        let found = self.lacking_version().or_else(|| self.lacking_symbol(job)).or_else(|| self.clash());
        found.map(|(finding, culprit)| Fault::Other(finding.into(), culprit))
    }

    fn lacks(&self, user: &Loaded, what: String, provider: &Loaded) -> (Finding, PathBuf) {
        let of_release =
            provider.file.rocm().map(|it| format!("the library that lacks it is {}", it.described()));
        let message = format!(
            "{} needs {what}, which {} lacks",
            escaped_path(&user.file.real),
            provider.shown(self.search)
        );
        (Finding::new(Rule::LIBRARY_LACKS_SYMBOL, message).with_notes(of_release), provider.file.real.clone())
    }

    fn lacking_version(&self) -> Option<(Finding, PathBuf)> {
        self.loaded.iter().find_map(|user| {
            user.file.versions().needed.iter().find_map(|(version, library)| {
                let provider = self.by_name(library)?;
                let defined = &provider.file.versions().defined;
                // Of a library with no versions at all, the loader only warns.
                (!defined.is_empty() && !defined.contains(version))
                    .then(|| self.lacks(user, format!("version {}", escaped(version)), provider))
            })
        })
    }

    /// The one of ROCm's libraries that an import was linked against.
    fn provider_of(&self, import: &Import, user: &Loaded) -> Option<&Loaded> {
        let is_named_for = |name: &&String| {
            rocm_stem(name)
                .is_some_and(|stem| import.name.strip_prefix(stem).is_some_and(|it| it.starts_with('_')))
        };
        let name = import.library.as_ref().or_else(|| user.file.elf.needed.iter().find(is_named_for));
        let by_prefix = || {
            user.file
                .elf
                .needed
                .iter()
                .find(|it| rocm_stem(it) == Some(ROCR) && import.name.starts_with("hsa_"))
        };
        self.by_name(name.or_else(by_prefix)?).filter(|it| it.file.stem.is_some())
    }

    fn lacking_symbol(&self, job: &Job) -> Option<(Finding, PathBuf)> {
        let users = self.loaded.iter().filter(|it| it.file.is_of_rocm());
        let all = users.filter_map(|user| {
            let mut lacking = user.file.symbols()?.imports.iter().filter_map(|import| {
                let provider = self.provider_of(import, user)?;
                let may_serve = |it: &Loaded| it.file.symbols().is_none_or(|symbols| symbols.serves(import));
                (!may_serve(provider) && !self.loaded.iter().any(may_serve)).then_some((import, provider))
            });
            let (import, provider) = lacking.next()?;
            let what = match lacking.filter(|it| std::ptr::eq(it.1, provider)).count() {
                0 => escaped(&import.name),
                more => format!("{} and {}", escaped(&import.name), counted(more, "other symbol")),
            };
            let (finding, culprit) = self.lacks(user, what, provider);
            let is_lazy = !(user.file.elf.binds_now || job.is_python && user.is_opened);
            let when =
                is_lazy.then(|| "a program stops when it calls one, or at once if it uses RTLD_NOW".into());
            Some((finding.warning_if(is_lazy).with_notes(when), culprit))
        });
        all.min_by_key(|(finding, _)| finding.is_warning_by_default())
    }

    fn clash(&self) -> Option<(Finding, PathBuf)> {
        let of_rocm = self.loaded.iter().filter_map(|it| {
            Some(Member { stem: it.file.stem?, path: &it.file.real, shown: it.shown(self.search) })
        });
        let read = |path: &Path| self.search.files.get(path)?.rocm().cloned();
        clash(&Vec::from_iter(of_rocm), read)
    }

    /// It is apart from [`fault`](Self::fault), since no other search mends it.
    pub(super) fn refused_stacks(&self, job: &Job) -> Vec<Finding> {
        let asks = |it: &&Loaded| it.file.elf.executable_stack.is_some();
        let has_one =
            self.search.has_executable_stack || self.loaded.iter().filter(asks).any(|it| !it.is_opened);
        let Some(minor) =
            self.search.glibc.minor.filter(|it| *it >= FIRST_TO_REFUSE_EXECUTABLE_STACK && !has_one)
        else {
            return Vec::new();
        };
        let finding = |it: &Loaded| {
            let path = &it.file.real;
            let message = format!(
                "{} needs an executable stack, so glibc 2.{minor} refuses to dlopen or import it",
                escaped_path(path)
            );
            let help = format!("run `patchelf --clear-execstack {}`", shell_word(&path.to_string_lossy()));
            Finding::new(Rule::EXECUTABLE_STACK_REFUSED, message).with_help(help).warning_if(!job.is_python)
        };
        self.loaded.iter().filter(asks).filter(|it| it.via != Via::Elsewhere).map(finding).collect()
    }
}

/// One of ROCm's libraries in a process.
pub(super) struct Member<'p> {
    pub(super) stem: &'static str,
    /// With no link in it.
    pub(super) path: &'p Path,
    pub(super) shown: String,
}

/// No file is read unless the members lie in several folders.
pub(super) fn clash(
    members: &[Member],
    read: impl Fn(&Path) -> Option<RocmLibrary>,
) -> Option<(Finding, PathBuf)> {
    let doubled = [(HIP, Rule::HIP_LOADED_TWICE), (ROCR, Rule::ROCR_LOADED_TWICE)].into_iter().find_map(
        |(stem, rule)| {
            let mut copies = members.iter().filter(|it| it.stem == stem);
            let first = copies.next()?;
            let second = copies.find(|it| it.path != first.path)?;
            let message =
                format!("one process has {} from both {} and {}", title(stem), first.shown, second.shown);
            Some((Finding::new(rule, message), second.path.into()))
        },
    );
    doubled.or_else(|| {
        let runtime = [HIP, ROCR].iter().find_map(|stem| members.iter().find(|it| it.stem == *stem))?;
        let mut elsewhere =
            Vec::from_iter(members.iter().filter(|it| folder_of(it.path) != folder_of(runtime.path)));
        elsewhere.sort_by_key(|it| it.stem != ROCR);
        let library = elsewhere.first().and_then(|_| read(runtime.path))?;
        let (other, other_library) = elsewhere
            .into_iter()
            .find_map(|it| Some((it, read(it.path).filter(|it| it.is_of_another_release_than(&library))?)))?;
        let message = format!("one process has {} and {}", library.described(), other_library.described());
        let places = [runtime, other].map(|it| format!("{} is {}", title(it.stem), it.shown));
        let aborts = (runtime.stem, other.stem) == (HIP, ROCR)
            && library.release == Some(Rocm::new(5, 2))
            && other_library.releases.is_some_and(|it| it.0 >= Rocm::new(6, 3));
        Some((
            Finding::new(Rule::ROCM_RELEASES_MIXED, message).with_notes(places).warning_if(!aborts),
            other.path.into(),
        ))
    })
}
