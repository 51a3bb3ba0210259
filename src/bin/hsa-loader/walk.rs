//! Visits everything in the given paths on all threads, and gives the results in the order of the input.

use std::path::{Path, PathBuf};

use hsa_loader::{Entry, Report, Scan, Verifier, scan};
use rayon::prelude::*;

use crate::failure::Failure;
use crate::input::Input;

/// One file: what `visit` made of each entry, or a report on a container or on the file as a whole.
pub struct Visited<T> {
    pub source: PathBuf,
    pub results: Vec<Result<T, Report>>,
}

pub fn walk<T: Send>(
    paths: &[PathBuf],
    verifier: &Verifier,
    visit: impl Fn(&Path, &Entry) -> T + Sync,
) -> Result<Vec<Visited<T>>, Failure> {
    let visit_file = |path: &PathBuf| {
        let input = Input::open(path)?;
        let mut results = visit_scan(scan(&input), verifier, &|entry| visit(path, entry));
        if results.is_empty() {
            results.extend(verifier.check_all(&input).into_iter().map(Err));
        }
        Ok(Visited { source: path.clone(), results })
    };
    // Collected in two steps, so that the failure reported is the first one whatever the threads did.
    paths.par_iter().map(visit_file).collect::<Vec<_>>().into_iter().collect()
}

fn visit_scan<T: Send>(
    scan: Scan,
    verifier: &Verifier,
    visit: &(impl Fn(&Entry) -> T + Sync),
) -> Vec<Result<T, Report>> {
    let parts = scan.split();
    if parts.len() > 1 {
        return parts
            .into_par_iter()
            .with_max_len(1)
            .flat_map_iter(|part| visit_scan(part, verifier, visit))
            .collect();
    }
    let found = parts.into_iter().flatten();
    found
        .map(|found| found.map(|entry| visit(&entry)).map_err(|damage| verifier.check_damage(&damage)))
        .collect()
}
