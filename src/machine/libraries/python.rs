//! What Python's packages do before the dynamic loader is asked: they load ROCm's libraries by their paths.

use std::env;
use std::path::{Path, PathBuf};

use super::file::{Files, HostFile, entries, file_name, folder_of};
use super::process::Offer;
use crate::container::read_file;

/// The virtual environment, or else the conda environment, that the shell has activated.
pub(crate) fn active_python_environment() -> Option<PathBuf> {
    ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(env::var_os)
        .find(|it| !it.is_empty())
        .map(PathBuf::from)
}

/// The environment of `venv/bin/python`.
pub(super) fn environment_of_interpreter(path: &Path) -> Option<&Path> {
    let prefix = path.ancestors().nth(2).filter(|_| file_name(path).starts_with("python"))?;
    ["pyvenv.cfg", "conda-meta"].iter().any(|sign| prefix.join(sign).exists()).then_some(prefix)
}

/// The folder or the module, directly in `site-packages`, that a file belongs to.
pub(super) fn package_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|it| matches!(file_name(folder_of(it)), "site-packages" | "dist-packages"))
}

/// Each library by its soname. The first of a name wins.
pub(super) fn offer<'p>(paths: impl IntoIterator<Item = &'p PathBuf>, files: &Files) -> Offer {
    let mut offer = foldhash::HashMap::default();
    for path in paths {
        let Some(file) = files.get(path).filter(|it| it.elf.is_library) else { continue };
        offer.entry(file.elf.soname.as_deref().unwrap_or(file.name()).into()).or_insert_with(|| path.clone());
    }
    offer.into()
}

/// A `site-packages` folder.
pub(super) struct Site {
    pub(super) interpreter: Option<PathBuf>,
    /// The libraries of TheRock's `rocm` wheels, which `rocm_sdk` loads.
    sdk: Offer,
    /// All that `import torch` leaves loaded.
    torch: Offer,
    /// Those of both, for a file whose package may import either.
    pub(super) libraries: Vec<PathBuf>,
}

impl Site {
    pub(super) fn at(site: &Path, files: &Files) -> Self {
        let libraries_in =
            |folder: PathBuf| entries(&folder).into_iter().filter(|it| file_name(it).contains(".so"));
        let wheels = entries(site).into_iter().filter(|it| is_of_sdk(it) && !file_name(it).contains("devel"));
        let folders = wheels
            .flat_map(|wheel| ["lib", "lib/rocm_sysdeps/lib", "lib/host-math/lib"].map(|it| wheel.join(it)));
        let sdk = Vec::from_iter(folders.flat_map(libraries_in));
        let torch = Vec::from_iter(libraries_in(site.join("torch/lib")));
        let with_torch = sdk.iter().filter(|_| calls_sdk(&site.join("torch")));
        let interpreter = site.ancestors().nth(3).and_then(|prefix| {
            let names = [file_name(folder_of(site)), "python3"];
            names.into_iter().map(|name| prefix.join("bin").join(name)).find(|path| files.get(path).is_some())
        });
        Self {
            interpreter,
            sdk: offer(&sdk, files),
            torch: offer(with_torch.chain(&torch), files),
            libraries: [sdk, torch].concat(),
        }
    }

    /// What is loaded by the time that this file of the package is.
    pub(super) fn preloaded(&self, package: &Path, file: &HostFile) -> Offer {
        let is_linked =
            file.elf.needed.iter().any(|name| name.starts_with("libtorch") || name.starts_with("libc10"));
        if calls_sdk(package) || is_of_sdk(package) {
            self.sdk.clone()
        } else if file_name(package) != "torch" && (is_linked || imports_torch(package)) {
            self.torch.clone()
        } else {
            Offer::default()
        }
    }

    /// PyTorch's own HIP, or that of the `rocm` wheels which it loads.
    pub(super) fn hip_of_torch(&self) -> Option<&PathBuf> {
        self.torch.iter().filter(|(soname, _)| soname.starts_with("libamdhip64")).max().map(|(_, path)| path)
    }
}

pub(super) fn is_of_sdk(package: &Path) -> bool {
    file_name(package).starts_with("_rocm_sdk_")
}

/// TheRock's docs, "Python Packaging", have each framework put the call into this file.
fn calls_sdk(package: &Path) -> bool {
    package.join("_rocm_init.py").is_file()
}

fn imports_torch(package: &Path) -> bool {
    let source =
        Some(package.join("__init__.py")).filter(|path| path.is_file()).and_then(|path| read_file(path).ok());
    let source = source.unwrap_or_default();
    String::from_utf8_lossy(&source).lines().any(|line| {
        let module = line.strip_prefix("import ").or(line.strip_prefix("from "));
        module.and_then(|rest| rest.split([' ', '.', ',']).next()) == Some("torch")
    })
}
