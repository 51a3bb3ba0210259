//! Visits everything in the given paths on all threads, and gives the results in the order of the input.

use std::path::{Path, PathBuf};

use hsa_loader::internal::*;
use hsa_loader::{Damage, Entry, Report, Scan, Verifier, scan, scan_path};
use rayon::prelude::*;

use crate::failure::Failure;
use crate::input::{scan_named, with_bytes};
use crate::progress::Progress;

/// Parts that are decompressed at the same time stay below this between them, however many threads there are.
const EXPANSION_AT_ONCE: u64 = 400 << 20;

/// One file: what `visit` made of each entry, or a report on a container or on the file as a whole.
pub struct Visited<T> {
    pub source: PathBuf,
    pub results: Vec<Result<T, Report>>,
}

/// A report on an entry with what else was made of it, or a report on a container.
pub type Found<T> = (Report, Option<T>);

pub type Files<T> = Vec<(PathBuf, Vec<Found<T>>)>;

struct Walker<'a, V> {
    verifier: &'a Verifier,
    visit: V,
    progress: Progress,
    /// Whether there is nothing else to report on if a named file cannot be read.
    has_one_input: bool,
}

/// Files in a directory that hold no device code are left out.
pub fn walk<T: Send>(
    paths: &[PathBuf],
    verifier: &Verifier,
    visit: impl Fn(&Path, &Entry) -> T + Sync,
) -> Result<Vec<Visited<T>>, Failure> {
    let files = walk_with_reports(paths, verifier, |path, entry| (entry.outline(), visit(path, entry)))?;
    let visited = |(source, found): (_, Vec<Found<T>>)| Visited {
        source,
        results: found.into_iter().map(|(report, visited)| visited.ok_or(report)).collect(),
    };
    Ok(files.into_iter().map(visited).collect())
}

/// As [`walk`], where `visit` also gives the report that the verdict on each input is to rest on.
pub fn walk_with_reports<T: Send>(
    paths: &[PathBuf],
    verifier: &Verifier,
    visit: impl Fn(&Path, &Entry) -> (Report, T) + Sync,
) -> Result<Files<T>, Failure> {
    let walker = Walker { verifier, visit, progress: Progress::new(), has_one_input: paths.len() == 1 };
    let inputs = first_failure(paths.par_iter().map(|path| walker.input(path)).collect())?;
    Ok(inputs.into_iter().flatten().collect())
}

/// The failure that is reported is the first in the input, whatever the threads did.
fn first_failure<T>(results: Vec<Result<T, Failure>>) -> Result<Vec<T>, Failure> {
    results.into_iter().collect()
}

impl<T: Send, V: Fn(&Path, &Entry) -> (Report, T) + Sync> Walker<'_, V> {
    fn input(&self, root: &Path) -> Result<Files<T>, Failure> {
        let found = match if root.is_dir() { self.directory(root) } else { self.named_file(root) } {
            Ok(found) => found,
            Err(failure) if self.has_one_input => {
                return Err(failure);
            }
            Err(failure) => vec![(root.into(), self.damage(&unreadable_file(&failure)))],
        };
        let (mut files, mut visits) = (Vec::new(), Vec::new());
        for (path, found) in found.into_iter().filter(|(_, found)| !found.is_empty()) {
            let (reports, visited): (Vec<_>, Vec<_>) = found.into_iter().unzip();
            files.push((path, reports));
            visits.extend(visited.into_iter().flatten());
        }
        if files.is_empty() {
            files.push((root.into(), vec![self.verifier.why_empty(&scan_path(root)?)]));
        }
        self.verifier.check_together(root, &mut files);
        let mut visits = visits.into_iter();
        let mut with_visit = |report: Report| {
            let visit = report.kind().and_then(|_| visits.next());
            (report, visit)
        };
        Ok(files
            .into_iter()
            .map(|(path, reports)| (path, reports.into_iter().map(&mut with_visit).collect()))
            .collect())
    }

    fn named_file(&self, path: &Path) -> Result<Files<T>, Failure> {
        self.progress.expect_files(1);
        let found = with_bytes(path, |bytes| {
            let scan = self.verifier.prepare(scan_named(path, bytes));
            let found = self.scan(path, scan.clone());
            if found.is_empty() { vec![(self.verifier.why_empty(&scan), None)] } else { found }
        })?;
        self.progress.file_done();
        Ok(vec![(path.into(), found)])
    }

    /// A library's kpack archives are visited in their own turn.
    fn directory(&self, root: &Path) -> Result<Files<T>, Failure> {
        let files = files_below(root)?;
        self.progress.expect_files(files.len());
        let visit = |(path, obstacle): (PathBuf, Option<Damage>)| {
            let scan_file =
                |bytes: &[u8]| self.scan(&path, self.verifier.prepare(scan(bytes).found_in_directory(&path)));
            let found = match obstacle {
                Some(damage) => self.damage(&damage),
                None => {
                    with_bytes(&path, scan_file).unwrap_or_else(|why| self.damage(&unreadable_file(&why)))
                }
            };
            self.progress.file_done();
            (path, found)
        };
        Ok(files.into_par_iter().map(visit).collect())
    }

    fn damage(&self, damage: &Damage) -> Vec<Found<T>> {
        vec![(self.verifier.check_damage(damage), None)]
    }

    fn scan(&self, path: &Path, scan: Scan) -> Vec<Found<T>> {
        let parts = scan.split();
        if parts.len() > 1 {
            let in_parallel = |batch: Vec<Scan>| -> Vec<_> {
                batch.into_par_iter().with_max_len(1).flat_map_iter(|part| self.scan(path, part)).collect()
            };
            return batches(parts).into_iter().flat_map(in_parallel).collect();
        }
        let visit = |found: Result<Entry, _>| match found {
            Ok(entry) => {
                self.progress.object_done();
                let (report, visited) = (self.visit)(path, &entry);
                (report, Some(visited))
            }
            Err(damage) => (self.verifier.check_damage(&damage), None),
        };
        parts.into_iter().flatten().map(visit).collect()
    }
}

/// A batch ends where the threads, each on one of its largest parts, could pass the limit.
fn batches(parts: Vec<Scan>) -> Vec<Vec<Scan>> {
    let (mut batches, mut largest) = (vec![Vec::new()], Vec::new());
    for part in parts {
        largest.push(part.next_expansion());
        largest.sort_unstable_by(|a, b| b.cmp(a));
        largest.truncate(rayon::current_num_threads());
        if largest.iter().sum::<u64>() > EXPANSION_AT_ONCE {
            largest = vec![part.next_expansion()];
            batches.push(Vec::new());
        }
        batches.last_mut().into_iter().zip([part]).for_each(|(batch, part)| batch.push(part));
    }
    batches
}
