//! Sorts the objects of one input into sets, each of which must have code for a device.

use std::path::Path;

use foldhash::HashSet;

use crate::base::group::grouped;
use crate::base::limits;
use crate::report::{ContainerKind, ObjectKind, Part, Subject};
use crate::target::Target;

/// One object, which a device may or may not take.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'r> {
    /// Its index among all that were given.
    pub(crate) index: usize,
    pub(crate) subject: &'r Subject,
}

/// The steps to a file or a bundle. The path tells apart two files whose names are not UTF-8, and read alike.
pub(crate) type FilePlace<'r> = (Option<&'r Path>, &'r [String]);

/// How well a candidate suits a device. Later is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Portable,
    GenericFamily,
    /// With the count of features that it states, where those decide.
    OwnProcessor(usize),
}

impl<'r> Candidate<'r> {
    /// What it is picked for, which a bundle's label decides.
    pub(crate) fn target(&self) -> Option<Target> {
        self.subject.origin.picked_as.or(self.subject.target)
    }

    /// The file that it is in, also inside an archive or in a directory's scan.
    pub(crate) fn library(&self) -> FilePlace<'r> {
        (self.subject.origin.file_in_directory.as_deref(), self.subject.library())
    }

    /// Embedded code of version 1, which no finding speaks of.
    fn is_obsolete(&self) -> bool {
        let Subject { origin, version, .. } = self.subject;
        origin.container == ContainerKind::Embedded && !origin.is_labelled && version.is_none()
    }

    pub(crate) fn fit(&self, device: Target) -> Option<Fit> {
        let origin = &self.subject.origin;
        match self.target() {
            _ if self.is_obsolete() => None,
            _ if origin.is_portable => self.subject.is_portable().then_some(Fit::Portable),
            // An unknown processor is no known device's. Of an object that cannot be read, the checks say more.
            None => (self.subject.version.is_none() || !device.processor.is_known())
                .then_some(Fit::OwnProcessor(0)),
            Some(code) if !code.runs_on(device) => None,
            Some(code) if code.processor != device.processor => Some(Fit::GenericFamily),
            Some(code) if origin.container == ContainerKind::Kpack => {
                Some(Fit::OwnProcessor(code.xnack.iter().chain(&code.sramecc).count()))
            }
            Some(_) => Some(Fit::OwnProcessor(0)),
        }
    }

    pub(crate) fn describe(&self) -> String {
        match (self.target(), self.subject.kind) {
            (None, _) if self.subject.is_portable() => "amdgcnspirv".into(),
            (Some(target), _) if self.is_obsolete() => format!("obsolete code for {target}"),
            (Some(target), Some(ObjectKind::CodeObject)) => target.to_string(),
            (Some(target), Some(kind)) => format!("{kind} for {target}"),
            (None, Some(ObjectKind::CodeObject)) => "an unknown processor".into(),
            (_, kind) => kind.map(|kind| kind.to_string()).unwrap_or_default(),
        }
    }
}

/// One bundle, or one bare object: alternatives, of which a device takes one.
pub(crate) struct Bundle<'r>(pub(crate) Vec<Candidate<'r>>);

impl<'r> Bundle<'r> {
    /// HIP's choice: the best fit, and among equals the first.
    pub(crate) fn best(&self, device: Target) -> Option<Candidate<'r>> {
        self.0
            .iter()
            .rev()
            .filter_map(|candidate| Some((candidate.fit(device)?, *candidate)))
            .max_by_key(|(fit, _)| *fit)
            .map(|(_, candidate)| candidate)
    }

    fn has_one_processor(&self) -> bool {
        let processor = |candidate: &Candidate| candidate.target().map(|target| target.processor);
        self.0
            .iter()
            .all(|candidate| processor(candidate).is_some() && processor(candidate) == processor(&self.0[0]))
    }
}

/// A bundle that must serve every device itself, or per-target side files that must do so between them.
pub(crate) struct CodeSet<'r> {
    /// The folder or host binary that holds the side files.
    pub(crate) folder: Option<String>,
    pub(crate) bundles: Vec<Bundle<'r>>,
    /// Whether an index says which of these side files a device needs.
    pub(super) is_tensiles: bool,
    /// The library that loads it from kpack archives, if that was found.
    pub(super) loaded_by: Option<Candidate<'r>>,
}

impl<'r> CodeSet<'r> {
    /// The side files that are among these objects, and the rest.
    pub(super) fn split_off_tensile(self, objects: &HashSet<usize>) -> impl Iterator<Item = Self> + use<'r> {
        let is_among = |bundle: &Bundle| self.folder.is_some() && objects.contains(&bundle.0[0].index);
        let (among, rest): (Vec<_>, Vec<_>) = self.bundles.into_iter().partition(is_among);
        let sets = [(among, true), (rest, false)].into_iter().filter(|(bundles, _)| !bundles.is_empty());
        sets.map(move |(bundles, is_tensiles)| Self {
            folder: self.folder.clone(),
            bundles,
            is_tensiles,
            loaded_by: self.loaded_by,
        })
    }

    /// If it is one side file in a folder of its own, the folder above that one, in the same archive.
    pub(super) fn possible_cache(&self) -> Option<&str> {
        let (folder, subject) = (self.folder.as_deref().filter(|it| !it.is_empty())?, self.first().subject);
        let is_alone = self.bundles.len() == 1 && subject.origin.container == ContainerKind::File;
        let is_archive = subject.archive_names().count() >= folder.split('/').count();
        (is_alone && !is_archive).then(|| folder.rsplit_once('/').map_or("", |(above, _)| above))
    }

    pub(crate) fn candidates(&self) -> impl Iterator<Item = &Candidate<'r>> {
        self.bundles.iter().flat_map(|bundle| &bundle.0)
    }

    pub(crate) fn first(&self) -> Candidate<'r> {
        self.bundles[0].0[0]
    }

    /// It has no name that outlasts a rebuild, so it goes by one of its kernels.
    pub(super) fn as_part(&self) -> Part {
        let kernels = self.candidates().map(|it| it.subject.first_kernel);
        Part::Kernel(kernels.filter(|checksum| *checksum != 0).min().unwrap_or(0))
    }

    /// Something in the file that it counts for.
    pub(super) fn in_its_library(&self) -> Candidate<'r> {
        self.loaded_by.unwrap_or(self.first())
    }

    pub(crate) fn chosen(&self, device: Target) -> impl Iterator<Item = Candidate<'r>> {
        self.bundles.iter().filter_map(move |bundle| bundle.best(device))
    }
}

/// The sets come in the order of the input.
pub(crate) fn code_sets<'r>(candidates: impl Iterator<Item = Candidate<'r>>) -> Vec<CodeSet<'r>> {
    let is_for_a_target = |candidate: &Candidate| {
        candidate.subject.kind == Some(ObjectKind::CodeObject) || candidate.subject.origin.is_labelled
    };
    let bundles = grouped_or_alone(candidates.filter(is_for_a_target), |candidate| {
        let (within, origin) = (&candidate.subject.within[..], &candidate.subject.origin);
        match origin.container {
            // A library's bundle is spread over an archive for each processor.
            ContainerKind::Kpack => Some((None, &within[within.len().saturating_sub(1)..])),
            _ => origin.is_labelled.then_some((origin.file_in_directory.as_deref(), within)),
        }
    });
    let code_sets = grouped_or_alone(bundles.map(|(_, candidates)| Bundle(candidates)), |bundle| {
        let subject = bundle.0[0].subject;
        let parts: Vec<_> = subject.file_names().collect();
        // Side files are named for their target, or lie in a folder that is.
        let first = parts.len().saturating_sub(limits::SIDE_FILE_DEPTH);
        let named = (first..parts.len()).find(|index| names_target(parts[*index], bundle.0[0].target()));
        let named = named.unwrap_or(parts.len().saturating_sub(1));
        match subject.origin.container {
            ContainerKind::File if !parts.is_empty() => Some(parts[..named].join("/")),
            ContainerKind::Embedded => Some(parts.join("/")),
            _ => None,
        }
        .filter(|_| bundle.has_one_processor())
    });
    code_sets
        .map(|(folder, bundles)| CodeSet { folder, bundles, is_tensiles: false, loaded_by: None })
        .collect()
}

/// Whether a name has a processor in it, or is that of a product that the code runs on.
fn names_target(name: &str, code: Option<Target>) -> bool {
    name.to_ascii_lowercase().split("gfx").skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        || name.parse().ok().zip(code).is_some_and(|(device, code)| code.runs_on(device))
}

/// Items with the same key go together, and one without a key stays alone.
fn grouped_or_alone<T, K: Eq + std::hash::Hash>(
    items: impl Iterator<Item = T>,
    key: impl Fn(&T) -> Option<K>,
) -> impl Iterator<Item = (Option<K>, Vec<T>)> {
    let groups = grouped(items.enumerate().map(|(index, item)| (key(&item).ok_or(index), item)));
    groups.into_iter().map(|(key, items)| (key.ok(), items))
}
