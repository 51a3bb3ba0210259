//! The processes in which the files of a named path would be loaded.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::file::{HostFile, file_name, folder_of};
use super::process::{Job, Root};
use super::python::{self, Site};
use super::release::Releases;
use super::roots::{self, Member};
use super::search::Search;
use crate::base::text::{escaped, escaped_path};
use crate::coverage::are_for_other_releases;
use crate::report::{Origin, Subject};

/// One way in which a path is used.
pub(super) struct Use<'m> {
    pub(super) member: &'m Member,
    /// The package, or else the named path. It is escaped.
    pub(super) owner: String,
    pub(super) job: Job,
    pub(super) search: Search,
}

/// What is around every path.
pub(super) struct Setting<'s> {
    pub(super) search: &'s Search,
    /// Of the machine's own runtime.
    pub(super) releases: Option<Releases>,
    /// Those of the named environments, and then of the active one.
    pub(super) sites: Vec<PathBuf>,
}

impl Setting<'_> {
    /// With the number of builds for other releases, which are left out.
    pub(super) fn uses<'m>(&self, path: &Path, members: &'m [Member]) -> (Vec<Use<'m>>, usize) {
        let files = &self.search.files;
        let roots = if path.is_dir() { roots::leading_to_rocm(members) } else { members.iter().collect() };
        let mut sites = HashMap::default();
        let mut uses = Vec::new();
        for member @ (file_path, file) in roots {
            let absolute = std::path::absolute(file_path).unwrap_or_else(|_| file_path.clone());
            let package = python::package_of(&absolute);
            let owner = package
                .filter(|_| path.is_dir())
                .map_or_else(|| escaped_path(path), |it| escaped(file_name(it).trim_end_matches(".libs")));
            let mut root = Root { path: absolute.clone(), ..Root::default() };
            let site = self.site_with_torch(&root, file).or(package.map(|it| folder_of(it).into()));
            let job = match site {
                // A wheel's tests and tools are started by its own Python code, if at all.
                _ if package.is_some() && !file.elf.is_library && path.is_dir() => continue,
                _ if !file.elf.is_library => Job { program: Some(absolute.clone()), ..Job::default() },
                Some(folder) => {
                    let in_site = absolute.ancestors().find(|it| it.parent() == Some(&*folder));
                    let package = package.or(in_site).unwrap_or(folder_of(&absolute));
                    let (site, elsewhere) = &*sites.entry(folder).or_insert_with_key(|folder| {
                        let site = Site::at(folder, files);
                        let elsewhere = python::by_soname(
                            site.libraries.iter().chain(members.iter().map(|it| &it.0)),
                            files,
                        );
                        (site, elsewhere)
                    });
                    (root.preloaded, root.elsewhere) = (site.preloaded(package, file), elsewhere.clone());
                    Job { program: site.interpreter.clone(), opened: vec![root], is_python: true }
                }
                None => Job { opened: vec![root], ..Job::default() },
            };
            let search =
                job.program.as_ref().map_or_else(|| self.search.clone(), |it| self.search.for_program(it));
            uses.push(Use { member, owner, job, search });
        }

        let of_torch = sites.values().find_map(|(site, _)| files.get(site.hip_of_torch()?)?.rocm()?.releases);
        let Some(releases) = of_torch.or(self.releases) else { return (uses, 0) };
        let places = Vec::from_iter(uses.iter().map(|it| {
            let within = it.member.0.strip_prefix(path).unwrap_or(path).to_string_lossy().into_owned();
            Subject {
                within: [within].into(),
                origin: Origin { library_depth: 1, ..Origin::default() },
                ..Subject::default()
            }
        }));
        let mut are_others = are_for_other_releases(&Vec::from_iter(&places), releases.0).into_iter();
        let passed_over = uses.extract_if(.., |_| are_others.next() == Some(true)).count();
        (uses, passed_over)
    }

    /// The folder with the PyTorch that an extension is imported after. An editable one lies outside it.
    fn site_with_torch(&self, root: &Root, file: &HostFile) -> Option<PathBuf> {
        let name = file.elf.needed.iter().find(|name| file.elf.is_library && python::is_of_torch(name))?;
        let has_it = |site: &&Path| site.join("torch/lib").join(name).is_file();
        if let Some(package) = python::package_of(&root.path) {
            let mut sites = [folder_of(package)].into_iter().chain(self.sites.iter().map(|it| &**it));
            return sites.find(has_it).map(Into::into);
        }
        let alone = Job { opened: vec![root.clone()], ..Job::default() }.load(self.search);
        match alone.by_name(name) {
            Some(found) => found.file.real.ancestors().nth(3).filter(has_it).map(Into::into),
            None => {
                let sites = || self.sites.iter().map(|it| &**it);
                let around = sites().filter(|site| root.path.starts_with(site));
                around.chain(sites()).chain(root.path.ancestors()).find(has_it).map(Into::into)
            }
        }
    }
}
