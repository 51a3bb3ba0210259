//! The package that a file belongs to.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::base::group::grouped;
use crate::base::limits;
use crate::coverage::{Companion, Facts};

/// The names that lead to a file or a folder from where the command runs, through folders and archives alike.
pub(super) type Names = Vec<String>;

pub(super) fn names_of<'s>(file: &Path, steps: impl IntoIterator<Item = &'s String>) -> Names {
    let mut names = Vec::from_iter(file.has_root().then(String::new));
    push_names(&mut names, &file.to_string_lossy());
    steps.into_iter().for_each(|step| push_names(&mut names, step));
    names
}

fn push_names(names: &mut Names, path: &str) {
    for name in path.split(std::path::is_separator) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| !matches!(&**last, ".." | "")) => drop(names.pop()),
            _ => names.push(name.into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PackageKind {
    /// A wheel, or a package of Debian, RPM or conda.
    Archive,
    /// An installed Python distribution.
    Distribution,
    /// A file in neither. A library has the side files of the folder beside it that bears its name.
    File,
    Folder,
}

/// A package, by the way to its archive, its `.dist-info`, its file or its folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Owner {
    pub(super) kind: PackageKind,
    pub(super) names: Names,
}

impl Owner {
    /// Such as `torch 2.9.0`, `librocblas.so.5` or `kernels/`. Two packages may have the same.
    pub(super) fn short_name(&self) -> String {
        let last = self.names.last().map_or(".", String::as_str);
        let python =
            last.strip_suffix(".dist-info").or(last.strip_suffix(".whl").filter(|it| it.contains('-')));
        match (self.kind, python) {
            (PackageKind::Folder, _) if self.names.len() > 2 => {
                format!("{}/", self.names[self.names.len() - 2..].join("/"))
            }
            (PackageKind::Folder, _) => format!("{}/", self.path()),
            (_, Some(name)) => Vec::from_iter(name.split('-').take(2)).join(" "),
            (_, None) => last.into(),
        }
    }

    pub(super) fn path(&self) -> String {
        if self.names.is_empty() { ".".into() } else { self.names.join("/") }
    }
}

#[derive(Default)]
pub(super) struct Owners<'c> {
    /// Each `.dist-info`.
    distributions: Vec<Names>,
    /// For each folder that the paths of a `RECORD` start from, those paths with the index of their distribution.
    recorded: HashMap<Names, BTreeMap<&'c str, usize>>,
    /// Each library, by the folder that would have its side files: `lib/rocblas` for `lib/librocblas.so.5`.
    libraries: HashMap<Names, Names>,
    host_files: HashSet<Names>,
}

impl<'c> Owners<'c> {
    pub(super) fn new(companions: impl Iterator<Item = (&'c Path, &'c Companion)>) -> Self {
        let mut owners = Self::default();
        for (input, Companion { subject, facts, .. }) in companions {
            match facts {
                Facts::Record(paths) => owners.add_record(names_of(input, subject.library()), paths),
                Facts::Host(_) => owners.add_host_file(names_of(input, subject.library())),
                _ => {}
            }
        }
        owners
    }

    fn add_record(&mut self, mut names: Names, paths: &'c [Box<str>]) {
        names.pop();
        let Some((_, site_packages)) = names.split_last() else { return };
        // Programs and data lie above: `../../../bin/tool`.
        let from_above = |path: &'c str| {
            let rest = path.trim_start_matches("../");
            Some((site_packages.len().checked_sub((path.len() - rest.len()) / 3)?, rest))
        };
        for (depth, paths) in grouped(paths.iter().filter_map(|path| from_above(path))) {
            let recorded = self.recorded.entry(site_packages[..depth].into()).or_default();
            recorded.extend(paths.into_iter().map(|path| (path, self.distributions.len())));
        }
        self.distributions.push(names);
    }

    pub(super) fn is_host_file(&self, names: &[String]) -> bool {
        self.host_files.contains(names)
    }

    fn add_host_file(&mut self, names: Names) {
        self.host_files.insert(names.clone());
        let Some((name, folder)) = names.split_last() else { return };
        let stem = name.split_once(".so").map(|it| it.0).or(name.strip_suffix(".dll"));
        if let Some(stem) = stem.map(|stem| stem.strip_prefix("lib").unwrap_or(stem)) {
            self.libraries.entry([folder, &[stem.into()]].concat()).or_insert(names);
        }
    }

    /// The archive or the distribution, if it is in one.
    pub(super) fn package_of(&self, names: &[String]) -> Option<Owner> {
        let archive =
            archive_in(names).map(|names| Owner { kind: PackageKind::Archive, names: names.into() });
        let distribution =
            || Some(Owner { kind: PackageKind::Distribution, names: self.distribution_of(names)?.clone() });
        archive.or_else(distribution)
    }

    /// What no `RECORD` lists, as a kernel that was built after the installation, goes with the files around it.
    fn distribution_of(&self, names: &[String]) -> Option<&Names> {
        let deepest = names.len().min(limits::PACKAGE_DEPTH);
        (0..deepest).rev().find_map(|start| {
            let recorded = self.recorded.get(&names[..start])?;
            let around = (start + 1..=deepest).rev().filter_map(|end| {
                let folder = names[start..end].join("/") + "/";
                let (path, index) =
                    recorded.range::<str, _>((Bound::Included(&*folder), Bound::Unbounded)).next()?;
                // A folder above `site-packages`, such as `lib`, is everyone's.
                (path.starts_with(&folder) && self.distributions[*index].len() == start + 1).then_some(*index)
            });
            let index = recorded.get(&*names[start..].join("/")).copied().into_iter().chain(around).next()?;
            Some(&self.distributions[index])
        })
    }

    /// For what is in no package.
    pub(super) fn loose(&self, names: Names, is_folder: bool) -> Owner {
        let mut folders = (1..=names.len().min(limits::PACKAGE_DEPTH)).rev().filter(|_| is_folder);
        match folders.find_map(|depth| self.libraries.get(&names[..depth])) {
            Some(library) => Owner { kind: PackageKind::File, names: library.clone() },
            None => Owner { kind: if is_folder { PackageKind::Folder } else { PackageKind::File }, names },
        }
    }
}

/// The way to the innermost package's archive.
fn archive_in(names: &[String]) -> Option<&[String]> {
    let is_package =
        |name: &String| [".whl", ".deb", ".rpm", ".conda"].iter().any(|ending| name.ends_with(ending));
    Some(&names[..=names.iter().rposition(is_package)?])
}
