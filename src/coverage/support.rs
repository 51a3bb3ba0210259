//! How well each library and each folder of side files serves a device.

use foldhash::HashMap;

use super::code_set::{CodeSet, FilePlace};
use super::{Coverage, Rocm, alternatives, kernel_share, target_missing};
use crate::base::group::grouped;
use crate::base::name::Name;
use crate::report::{ContainerKind, Finding, Subject};
use crate::target::{Processor, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Support {
    Runs,
    /// Of a library's bundles, or else of kernels or files.
    Partly {
        have: usize,
        of: usize,
    },
    Missing,
    /// It is an alternative to one that is taken instead.
    NotNeeded,
}

impl Support {
    pub(super) fn counted(have: usize, of: usize) -> Self {
        match have {
            _ if have == of => Self::Runs,
            0 => Self::Missing,
            _ => Self::Partly { have, of },
        }
    }

    /// That of a package with these parts. Where several are needed, the counts are of those that run.
    pub(crate) fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        let needed: Vec<_> = parts.into_iter().filter(|part| *part != Self::NotNeeded).collect();
        let count = |wanted| needed.iter().filter(|part| **part == wanted).count();
        match needed[..] {
            [] => Self::NotNeeded,
            [only] => only,
            _ if count(Self::Runs) == needed.len() => Self::Runs,
            _ if count(Self::Missing) == needed.len() => Self::Missing,
            _ => Self::Partly { have: count(Self::Runs), of: needed.len() },
        }
    }
}

/// The verdict on one library or folder for one device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Served {
    /// The steps to it from the input. In a directory, the first is a relative path.
    pub(crate) within: Vec<String>,
    pub(crate) is_folder: bool,
    pub(crate) device: Target,
    pub(crate) support: Support,
    /// Whether nothing was found, and nothing left unchecked.
    pub(crate) is_certain: bool,
    pub(crate) runs_as: Vec<Processor>,
}

/// The same, with what there is to say of it.
pub(crate) struct Judged {
    pub(crate) place: Subject,
    pub(crate) support: Support,
    pub(crate) findings: Vec<(Subject, Finding)>,
    pub(crate) not_checked: Vec<String>,
    /// The stand-ins of the device for which it has all its code, once `try_overrides` has looked.
    pub(crate) runs_as: Vec<Processor>,
}

impl Judged {
    pub(super) fn new(place: Subject, support: Support) -> Self {
        Self { place, support, findings: Vec::new(), not_checked: Vec::new(), runs_as: Vec::new() }
    }

    pub(super) fn add(&mut self, finding: Finding) {
        self.findings.push((self.place.clone(), finding));
    }

    /// The last name in its path, unless it is the input itself.
    pub(super) fn short_name(&self) -> Option<Name<'_>> {
        self.place.file_names().last().map(Name::from)
    }

    pub(crate) fn served(&self, device: Target) -> Served {
        let (within, is_folder) = (self.place.within.to_vec(), self.place.origin.is_folder);
        let is_certain = self.findings.is_empty() && self.not_checked.is_empty();
        Served { within, is_folder, device, support: self.support, is_certain, runs_as: self.runs_as.clone() }
    }
}

/// So many folders side by side, each with one object, are taken for a cache.
const CACHE_FOLDERS: usize = 4;

/// What one verdict speaks for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner<'s> {
    /// The bundles of a library.
    Bundles(FilePlace<'s>),
    /// The objects that are embedded in a binary, or in the members of a static library.
    Binaries(FilePlace<'s>),
    Folder(&'s str),
    /// A folder with a subfolder for each kernel, as Triton writes them.
    Cache(&'s str),
}

pub(super) fn by_owner<'s, 'r: 's>(
    sets: impl IntoIterator<Item = &'s CodeSet<'r>>,
) -> Vec<(Owner<'s>, Vec<&'s CodeSet<'r>>)> {
    let sets: Vec<_> = sets.into_iter().collect();
    let mut siblings = HashMap::<_, usize>::default();
    sets.iter().filter_map(|set| set.possible_cache()).for_each(|it| *siblings.entry(it).or_default() += 1);
    let owner = |set: &'s CodeSet<'r>| match (&set.folder, set.first()) {
        (None, _) => Owner::Bundles(set.in_its_library().library()),
        (_, first) if first.subject.origin.container == ContainerKind::Embedded => {
            Owner::Binaries(first.library())
        }
        (Some(folder), _) => {
            let cache = set.possible_cache().filter(|cache| siblings[cache] >= CACHE_FOLDERS);
            cache.map_or(Owner::Folder(folder), Owner::Cache)
        }
    };
    grouped(sets.into_iter().map(|set| (owner(set), set)))
}

impl Owner<'_> {
    /// `set` is one of its own.
    pub(super) fn place(self, set: &CodeSet) -> Subject {
        match self {
            Self::Folder(folder) | Self::Cache(folder) => set.first().subject.folder(folder),
            _ => set.in_its_library().subject.whole_library(),
        }
    }

    fn judge(self, sets: &[&CodeSet], device: Target) -> Judged {
        let have = sets.iter().filter(|set| set.chosen(device).next().is_some()).count();
        let mut judged = Judged::new(self.place(sets[0]), Support::counted(have, sets.len()));
        match self.missing(sets, device, |_| true) {
            Some(missing) => judged.findings.push(missing),
            None if matches!(self, Self::Bundles(_) | Self::Cache(_)) => {}
            None => judged.count_kernels(sets, device),
        }
        judged
    }
}

impl Coverage<'_> {
    /// Judges each library and each folder. With a `release`, only the builds that it would load count.
    pub(crate) fn support(&self, device: Target, release: Option<Rocm>) -> Vec<Judged> {
        let owners = by_owner(self.code_sets.iter().filter(|set| !set.is_tensiles));
        let mut all: Vec<_> = owners.iter().map(|(owner, sets)| owner.judge(sets, device)).collect();
        kernel_share::excuse_extras(&owners, &mut all, device);
        all.extend(self.tensile.iter().flat_map(|tensile| tensile.support(device)));
        for reference in self.unresolved_references() {
            let finding =
                target_missing("the library has", device, "a reference to archives that are not here")
                    .with_help("install the archives for the device, and check them with the library");
            let mut judged = Judged::new(reference.subject.whole_library(), Support::Missing);
            judged.findings.push((reference.subject.enclosing(), finding));
            all.push(judged);
        }
        alternatives::set_aside(&mut all, device, release);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::Support::{self, *};

    #[test]
    fn a_package_runs_if_each_part_that_is_needed_does() {
        let few = Partly { have: 1, of: 9 };
        assert_eq!(Support::of_all([Runs, NotNeeded, Runs]), Runs);
        assert_eq!(Support::of_all([Missing, NotNeeded, Missing]), Missing);
        assert_eq!(Support::of_all([few, NotNeeded]), few);
        assert_eq!(Support::of_all([Runs, few, Missing]), Partly { have: 1, of: 3 });
        assert_eq!(Support::of_all([NotNeeded]), NotNeeded);
    }
}
