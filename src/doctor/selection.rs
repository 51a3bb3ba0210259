//! What is examined for the paths that the user has named. The libraries and the device code share it.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::base::path_pattern::{InputPath, PathPattern};
use crate::base::text::{escaped, escaped_path};
use crate::machine::{Area, Notes, active_python_environment, environment_of_interpreter};

pub(super) struct Selection {
    /// Only files and folders.
    pub(super) paths: Vec<PathBuf>,
    pub(super) excluded: Vec<PathPattern>,
}

impl Selection {
    pub(super) fn of(named: &[PathBuf], excluded: &[PathPattern], notes: &mut Notes) -> Self {
        let mut paths = IndexSet::new();
        for path in named {
            if path.is_file() || path.is_dir() {
                paths.insert(environment_of_interpreter(path).unwrap_or_else(|| path.clone()));
            } else {
                notes.unknown(Area::Paths, format!("{}: it is no file and no folder", escaped_path(path)));
            }
        }
        if let Some(environment) = active_python_environment().filter(|_| named.is_empty()) {
            let shown = escaped_path(&environment);
            match environment.read_dir() {
                Ok(_) => {
                    notes.fine(Area::Paths, format!("the active Python environment is {shown}"));
                    paths.insert(environment);
                }
                Err(why) => {
                    let why = escaped(&why.to_string());
                    notes.unknown(Area::Paths, format!("the active Python environment {shown}: {why}"));
                }
            }
        }
        let paths = Vec::from_iter(paths);
        let excluded = excluded.iter().cloned().chain(apart_in_conda(&paths)).collect();
        Self { paths, excluded }
    }

    pub(super) fn excludes(&self, file: &Path) -> bool {
        let matches = |input: &PathBuf, below: &Path| {
            let (input, below) = (InputPath::of(input), [below.to_string_lossy()]);
            self.excluded.iter().any(|pattern| pattern.matches(&input, &below))
        };
        !self.excluded.is_empty()
            && self.paths.iter().any(|input| file.strip_prefix(input).is_ok_and(|it| matches(input, it)))
    }
}

/// conda's first environment holds the others, and every package that it has downloaded. Those that are named stay.
fn apart_in_conda(paths: &[PathBuf]) -> Vec<PathPattern> {
    let named = Vec::from_iter(paths.iter().map(|it| InputPath::of(it).0));
    let is_apart = |folder: &PathBuf| !named.iter().any(|it| it.starts_with(folder));
    let below =
        |folder: &Path| Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()));
    let bases = named.iter().filter(|it| it.join("conda-meta").is_dir());
    let stores = bases.flat_map(|base| ["envs", "pkgs"].map(|name| base.join(name)));
    let stores = stores.filter(|store| !named.contains(store) && !below(store).is_empty());
    let apart = stores.flat_map(|store| if is_apart(&store) { vec![store] } else { below(&store) });
    let pattern = |folder: PathBuf| {
        let name = globset::escape(folder.file_name()?.to_str()?);
        PathPattern::in_folder(&format!("./{name}"), folder.parent()?).ok()
    };
    apart.filter(is_apart).filter_map(pattern).collect()
}
