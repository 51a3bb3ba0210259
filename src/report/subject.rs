//! What a report is on: where an object or a container lies, and what is known of it before any check.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{KernelId, ObjectKind};
use crate::target::Target;

/// The innermost container that decides how an object gets loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ContainerKind {
    /// A file of its own, bare or a bundle.
    #[default]
    File,
    /// A fat binary section, each bundle of which HIP registers.
    FatBinary,
    /// A section that a linker has yet to process.
    LinkerInput,
    /// Somewhere else in a host binary, whose own code picks what to load.
    Embedded,
    /// A BRIG section of a code object.
    CodeObject,
    /// A kpack archive. The last step of `within` names the library and its bundle.
    Kpack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Compression {
    pub(crate) version: u8,
    pub(crate) is_zstd: bool,
}

/// What the containers around an object say of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) container: ContainerKind,
    /// In a directory's scan, the path of the file. The first step of `within` then names it.
    pub(crate) file_in_directory: Option<Arc<Path>>,
    /// How many steps of `within` are file names.
    pub(crate) file_depth: usize,
    /// The same without the members of a static library, which is built and shipped as one.
    pub(crate) library_depth: usize,
    /// Whether it is a folder, on which a verdict is given.
    pub(crate) is_folder: bool,
    /// Whether the report is on how the dynamic loader takes the file, and says nothing of device code.
    pub(crate) is_host_file: bool,
    /// The target that HIP takes it to be for: its label's, or else its header's.
    pub(crate) picked_as: Option<Target>,
    /// That of the bundle that HIP must open to get at it.
    pub(crate) compression: Option<Compression>,
    /// Whether it is a bundle's entry.
    pub(crate) is_labelled: bool,
    /// Whether it is labelled `amdgcnspirv`.
    pub(crate) is_portable: bool,
    /// Whether it is from a compressed bundle whose hash was left out.
    pub(crate) is_unhashed: bool,
    /// Whether it is a text whose name has clang run the C preprocessor on it.
    pub(crate) is_preprocessed: bool,
    /// For a library whose code lies in kpack archives, the names of its bundles there.
    pub(crate) kpack_bundles: Box<[String]>,
}

impl Origin {
    /// Whether it may be one of the many objects that one verdict speaks for.
    pub(crate) fn is_one_of_several(&self) -> bool {
        self.is_labelled || self.is_picked_by_name()
    }

    /// Whether it is a file among others or is embedded, so that a program's own code decides what to load.
    pub(crate) fn is_picked_by_name(&self) -> bool {
        self.container == ContainerKind::Embedded
            || self.container == ContainerKind::File && self.file_depth > 0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Subject {
    pub(crate) within: Arc<[String]>,
    pub(crate) origin: Origin,
    /// `None` for a container, or for an input as a whole.
    pub(crate) kind: Option<ObjectKind>,
    pub(crate) target: Option<Target>,
    pub(crate) version: Option<u32>,
    pub(crate) kernels: usize,
    /// In order. They are known only once it has been checked, and only if it [is picked by name](Origin::is_picked_by_name).
    pub(crate) kernel_ids: Option<Arc<[KernelId]>>,
    /// The checksum of the kernel whose name sorts first, or 0. A baseline knows a bundle or a cache's folder by it.
    pub(crate) first_kernel: u32,
    pub(crate) keeps_linker_relocations: bool,
}

/// Whatever is made of one object or container.
pub(crate) trait HasSubject {
    fn subject(&self) -> &Subject;
}

impl HasSubject for Subject {
    fn subject(&self) -> &Subject {
        self
    }
}

impl<A: HasSubject, B> HasSubject for (A, B) {
    fn subject(&self) -> &Subject {
        self.0.subject()
    }
}

impl<A: HasSubject, B: HasSubject> HasSubject for Result<A, B> {
    fn subject(&self) -> &Subject {
        self.as_ref().map_or_else(B::subject, A::subject)
    }
}

impl Subject {
    /// The steps to the innermost file around it that is built and shipped by itself.
    pub(crate) fn library(&self) -> &[String] {
        &self.within[..self.origin.library_depth.min(self.within.len())]
    }

    /// The [`library`](Self::library), and then the one that a kpack archive holds this code for.
    pub(crate) fn library_behind_kpack(&self) -> Vec<&str> {
        let library = self.within.last().filter(|_| self.origin.container == ContainerKind::Kpack);
        let library = library.map(|step| step.rsplit_once('#').map_or(&**step, |(library, _bundle)| library));
        self.library().iter().map(String::as_str).chain(library).collect()
    }

    /// The path of its file inside the input, as patterns see it. That goes on to a static library's member, and to the
    /// library that a kpack archive holds the code for.
    pub(crate) fn file_steps(&self) -> Vec<&str> {
        let members = self.within.iter().take(self.origin.file_depth).skip(self.library().len());
        self.library_behind_kpack().into_iter().chain(members.map(String::as_str)).collect()
    }

    /// Whether it is a bundle's `amdgcnspirv` entry, which HIP compiles for any device.
    pub(crate) fn is_portable(&self) -> bool {
        self.origin.is_portable && self.origin.container != ContainerKind::Kpack
    }

    /// Whether the device could run it, once HIP has compiled what is portable.
    pub(crate) fn runs_on(&self, device: Target) -> bool {
        self.is_portable() || self.target.is_some_and(|code| code.runs_on(device))
    }

    /// What `--offload-arch` was for it, if that is known.
    pub(crate) fn offload_arch(&self) -> Option<String> {
        let portable = || self.is_portable().then(|| "amdgcnspirv".into());
        self.target.map(|target| target.to_string()).or_else(portable)
    }

    /// The path of the file that it is in, where the input is named `input`.
    pub(crate) fn source<'s>(&'s self, input: &'s Path) -> &'s Path {
        self.origin.file_in_directory.as_deref().unwrap_or(input)
    }

    /// The steps from its [`source`](Self::source).
    pub(crate) fn within_source(&self) -> &[String] {
        &self.within[usize::from(self.origin.file_in_directory.is_some())..]
    }

    /// Gives its [`source`](Self::source), and becomes what a scan of that file alone would have found.
    pub(crate) fn take_source(&mut self, input: &Path) -> PathBuf {
        let source = self.source(input).into();
        if self.origin.file_in_directory.is_some() {
            self.within = self.within_source().into();
            self.origin.file_in_directory = None;
            self.origin.file_depth -= 1;
            self.origin.library_depth -= 1;
            self.kernel_ids.take_if(|_| !self.origin.is_picked_by_name());
            if !self.origin.is_one_of_several() {
                self.first_kernel = 0;
            }
        }
        source
    }

    /// The names of the folders, archives and file that lead to it from the input.
    pub(crate) fn file_names(&self) -> impl Iterator<Item = &str> {
        self.within[..self.origin.file_depth].iter().flat_map(|step| names_in(step))
    }

    /// The first of its [`file_names`](Self::file_names), as far as the innermost archive.
    pub(crate) fn archive_names(&self) -> impl Iterator<Item = &str> {
        self.within[..self.origin.file_depth.saturating_sub(1)].iter().flat_map(|step| names_in(step))
    }

    /// The place of the file or the bundle that these steps lead to.
    fn first_steps(&self, steps: usize) -> Self {
        let Origin { file_depth, library_depth, ref file_in_directory, .. } = self.origin;
        let (file_depth, library_depth) = (file_depth.min(steps), library_depth.min(steps));
        let file_in_directory = file_in_directory.clone().filter(|_| steps > 0);
        let origin = Origin { file_in_directory, file_depth, library_depth, ..Origin::default() };
        Self { within: self.within[..steps].into(), origin, ..Self::default() }
    }

    /// Where a finding on its whole file belongs: at the file, or at its bundle if HIP loads that.
    pub(crate) fn enclosing(&self) -> Self {
        let is_embedded = self.origin.container == ContainerKind::Embedded;
        self.first_steps(if is_embedded { self.origin.file_depth } else { self.within.len() })
    }

    /// The place of its [`library`](Self::library).
    pub(crate) fn whole_library(&self) -> Self {
        self.first_steps(self.library().len())
    }

    /// The place of a folder around it. `path` is the first of its [`file_names`](Self::file_names), joined by `/`.
    pub(crate) fn folder(&self, path: &str) -> Self {
        let (mut left, mut steps) = (names_in(path).count(), Vec::new());
        for step in &self.within[..self.origin.file_depth] {
            if left == 0 {
                break;
            }
            let dropped = names_in(step).count().saturating_sub(left);
            left = left.saturating_sub(names_in(step).count());
            steps.push((Path::new(step).ancestors().nth(dropped).unwrap_or(Path::new("")), dropped));
        }
        let mut folder = self.first_steps(steps.len());
        folder.within = steps.iter().map(|(step, _)| step.to_string_lossy().into()).collect();
        if let (Some(file), Some((_, dropped))) = (&mut folder.origin.file_in_directory, steps.first()) {
            *file = file.ancestors().nth(*dropped).unwrap_or(file).into();
        }
        folder.origin.library_depth = steps.len();
        folder.origin.is_folder = true;
        folder
    }
}

fn names_in(path: &str) -> impl Iterator<Item = &str> {
    let names =
        Path::new(path).components().filter(|name| !matches!(name, Component::CurDir | Component::RootDir));
    names.filter_map(|name| name.as_os_str().to_str())
}
