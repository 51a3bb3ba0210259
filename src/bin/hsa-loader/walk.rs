//! Visits everything in the given paths on all threads, and gives the results in the order of the input.

use std::path::{Path, PathBuf};

use hsa_loader::internal::*;
use hsa_loader::{Entry, Report, Scan, Verifier, scan_path};
use rayon::prelude::*;

use crate::failure::Failure;
use crate::input::Input;
use crate::progress::Progress;

/// Parts that are decompressed at the same time stay below this between them, however many threads there are.
const EXPANSION_AT_ONCE: u64 = 400 << 20;

/// One file: what `visit` made of each entry, or a report on a container or on the file as a whole.
pub struct Visited<T> {
    pub source: PathBuf,
    pub results: Vec<Result<T, Report>>,
}

/// An entry's outline with what was made of it, or a report on a container.
type Found<T> = (Report, Option<T>);

struct Walker<'a, V> {
    verifier: &'a Verifier,
    visit: V,
    progress: Progress,
}

/// Files in a directory that hold no device code are left out.
pub fn walk<T: Send>(
    paths: &[PathBuf],
    verifier: &Verifier,
    visit: impl Fn(&Path, &Entry) -> T + Sync,
) -> Result<Vec<Visited<T>>, Failure> {
    let walker = Walker { verifier, visit, progress: Progress::new() };
    let inputs = first_failure(paths.par_iter().map(|path| walker.input(path)).collect())?;
    Ok(inputs.into_iter().flatten().collect())
}

/// The failure that is reported is the first in the input, whatever the threads did.
fn first_failure<T>(results: Vec<Result<T, Failure>>) -> Result<Vec<T>, Failure> {
    results.into_iter().collect()
}

impl<T: Send, V: Fn(&Path, &Entry) -> T + Sync> Walker<'_, V> {
    fn input(&self, root: &Path) -> Result<Vec<Visited<T>>, Failure> {
        let is_directory = root.is_dir();
        let paths = if is_directory { files_below(root)? } else { vec![root.into()] };
        self.progress.expect_files(paths.len());
        let found = first_failure(paths.par_iter().map(|path| self.file(path, !is_directory)).collect())?;
        let (mut files, mut visits) = (Vec::new(), Vec::new());
        for (path, found) in paths.into_iter().zip(found).filter(|(_, found)| !found.is_empty()) {
            let (reports, visited): (Vec<_>, Vec<_>) = found.into_iter().unzip();
            Failure::if_unreadable(&reports)?;
            files.push((path, reports));
            visits.extend(visited.into_iter().flatten());
        }
        if files.is_empty() {
            files.push((root.into(), vec![self.verifier.why_empty(&scan_path(root)?)]));
        }
        self.verifier.check_together(root, &mut files);
        let mut visits = visits.into_iter();
        let mut result = |report: Report| report.kind().and_then(|_| visits.next()).ok_or(report);
        Ok(files
            .into_iter()
            .map(|(source, reports)| Visited {
                source,
                results: reports.into_iter().map(&mut result).collect(),
            })
            .collect())
    }

    /// A file that was named is followed to its kpack archives. In a directory they are visited in their own turn.
    fn file(&self, path: &Path, is_named: bool) -> Result<Vec<Found<T>>, Failure> {
        let input = Input::open(path)?;
        let scan = self.verifier.prepare(if is_named { input.scan() } else { hsa_loader::scan(&input) });
        let mut found = self.scan(path, scan.clone());
        if found.is_empty() && is_named {
            found.push((self.verifier.why_empty(&scan), None));
        }
        self.progress.file_done();
        Ok(found)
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
                (entry.outline(), Some((self.visit)(path, &entry)))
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
