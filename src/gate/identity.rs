//! Gives each finding of an outcome the identity that it will also have in the next build.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::place::Place;
use crate::base::group::grouped;
use crate::base::path_pattern::InputPath;
use crate::base::stable_names::{stable_kernel, stable_path};
use crate::input::Outcome;
use crate::report::{Finding, Identity, Report};

/// The stable path of each file of an outcome, and the folder where it starts.
pub(crate) struct Identities(HashMap<PathBuf, (String, Place)>);

/// A file's path starts at its input, so that neither the working folder nor the name of the build's folder counts.
struct File<'o> {
    source: &'o Path,
    /// The stable names of the folders above its path, innermost first.
    above: Vec<String>,
}

impl Identities {
    /// The stable path of each file, without the folders on which there is a verdict.
    pub(super) fn files(&self) -> HashSet<&str> {
        self.0.iter().filter(|(source, _)| !source.is_dir()).map(|(_, (path, _))| &**path).collect()
    }

    pub(super) fn folders(&self) -> HashSet<&Place> {
        self.0.values().map(|(_, folder)| folder).collect()
    }

    /// Each file, and where it lies.
    pub(super) fn places(&self) -> impl Iterator<Item = (&Path, Place)> {
        let files = self.0.iter().filter(|(source, _)| !source.is_dir());
        files.map(|(source, (path, folder))| (&**source, folder.join(path)))
    }

    pub(super) fn folder_of(&self, source: &Path) -> Option<Place> {
        self.0.get(source).map(|(_, folder)| folder.clone())
    }

    pub(crate) fn of(outcome: &Outcome) -> Self {
        let stable = |path: &std::ffi::OsStr| stable_path(&path.to_string_lossy());
        let files = outcome.files_by_input().map(|(input, source, _)| {
            let InputPath(mut folder) = InputPath::of(input);
            let path = match source.strip_prefix(input) {
                Ok(path) if path != "" => stable(path.as_os_str()),
                // A finding on a whole folder.
                _ if folder.is_dir() => String::new(),
                _ => {
                    let name = folder.file_name().map(stable);
                    folder.pop();
                    name.unwrap_or_default()
                }
            };
            (path, File { source, above: folder.iter().rev().map(stable).collect() })
        });
        Self(grouped(files).into_iter().flat_map(|(path, files)| told_apart(path, files)).collect())
    }

    pub(crate) fn of_finding(&self, source: &Path, report: &Report, finding: &Finding) -> Identity {
        let inner = report.subject.library_behind_kpack().into_iter().map(stable_path);
        let steps = self
            .0
            .get(source)
            .map(|(path, _)| path.clone())
            .into_iter()
            .chain(inner)
            .filter(|step| !step.is_empty());
        Identity {
            file: steps.reduce(|path, step| path + "/" + &step).unwrap_or(".".into()),
            rule: finding.rule().name().into(),
            target: finding.device.map(|device| device.to_string()).or_else(|| report.subject.offload_arch()),
            kernel: finding.kernel().map(|name| stable_kernel(name).into()),
            warning: finding.is_warning_by_default(),
        }
    }
}

/// Files of several inputs that have one path get as few of the folders above them as tell them apart.
fn told_apart(path: String, files: Vec<File>) -> Vec<(PathBuf, (String, Place))> {
    let distinct = |count| {
        HashSet::<Vec<_>>::from_iter(files.iter().map(|file| file.above.iter().take(count).collect())).len()
    };
    let most = distinct(usize::MAX);
    let count = (0..).find(|count| distinct(*count) == most).unwrap_or_default();
    let prefixed = |file: &File| {
        let folders = file.above.iter().take(count).rev().chain([&path]).filter(|name| !name.is_empty());
        let start = Place::from_names(file.above.iter().skip(count).rev().map(String::as_str));
        (file.source.into(), (folders.map(String::as_str).collect::<Vec<_>>().join("/"), start))
    };
    files.iter().map(prefixed).collect()
}
