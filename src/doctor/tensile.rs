//! The folder of kernels that goes with a rocBLAS which is checked as a file by itself.

use std::env;
use std::path::{Path, PathBuf};

use crate::coverage::{Support, tensile_host};
use crate::input::Outcome;

fn name(library: &Path) -> &str {
    library.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// rocBLAS and PyTorch link hipBLASLt and hipSPARSELt, and call them only on the GPUs that those serve.
pub(super) fn may_never_be_called(library: &Path) -> Option<&'static str> {
    tensile_host(name(library)).filter(|host| host.stem != "rocblas").map(|host| host.title)
}

/// Debian puts a version into its path.
pub(super) fn folder_of(library: &Path) -> Option<PathBuf> {
    let host = tensile_host(name(library))?;
    let own = library.canonicalize().ok()?.with_file_name(host.stem);
    let versioned = own.read_dir().into_iter().flatten().flatten().map(|entry| entry.path().join("library"));
    let beside = [own.join("library")].into_iter().chain(versioned).find(|folder| folder.is_dir());
    env::var_os(host.variable).map(PathBuf::from).or(beside).filter(|folder| folder.is_dir())
}

/// Takes back the doubt on a library whose folder was an input too.
pub(super) fn count_as_checked(library: &Path, outcome: &mut Outcome) {
    let Some(kernels) = tensile_host(name(library)).map(|host| host.kernels()) else { return };
    for report in
        outcome.files.iter_mut().filter(|(file, _)| file == library).flat_map(|(_, reports)| reports)
    {
        report.not_checked.retain(|what| !what.contains(&kernels));
    }
    for (_, served) in
        outcome.served.iter_mut().filter(|(input, it)| input == library && it.support == Support::Runs)
    {
        served.is_certain = true;
    }
}
