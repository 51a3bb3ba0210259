//! What Python's packages do before the dynamic loader is asked: they load ROCm's libraries by their paths.

use std::env;
use std::path::{Path, PathBuf};

use super::file::{Files, HostFile, entries, file_name, folder_of};
use super::process::BySoname;
use crate::base::text::escaped_path;
use crate::container::read_file;

/// The virtual environment, or else the conda environment, that the shell has activated.
pub(crate) fn active_python_environment() -> Option<PathBuf> {
    ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(env::var_os)
        .find(|it| !it.is_empty())
        .map(PathBuf::from)
}

fn is_interpreter(path: &Path) -> bool {
    let is_version =
        |rest: &str| rest.trim_end_matches(['t', 'd']).chars().all(|it| it == '.' || it.is_ascii_digit());
    file_name(path).strip_prefix("python").is_some_and(is_version) && path.is_file()
}

pub(super) fn is_environment(folder: &Path) -> bool {
    ["pyvenv.cfg", "conda-meta"].iter().any(|sign| folder.join(sign).exists())
}

/// The environment of `venv/bin/python`, as short as the user has written it if that can be.
pub(crate) fn environment_of_interpreter(path: &Path) -> Option<PathBuf> {
    let folder = Path::new(".").join(path.parent().filter(|_| is_interpreter(path))?).canonicalize().ok()?;
    let prefix = folder.parent().filter(|it| is_environment(it))?;
    let as_written = path.ancestors().nth(2).filter(|it| it.canonicalize().is_ok_and(|it| it == prefix));
    Some(as_written.unwrap_or(prefix).into())
}

/// Those of an environment. Any other folder may be one itself, as that of `pip install --target` is.
pub(super) fn sites_of(folder: &Path) -> Vec<PathBuf> {
    let versions = entries(&folder.join("lib")).into_iter().filter(|it| file_name(it).starts_with("python"));
    let sites = versions.flat_map(|it| ["site-packages", "dist-packages"].map(|name| it.join(name)));
    sites.chain([folder.into()]).filter(|it| it.is_dir()).collect()
}

/// What Python would load for this path that cannot be followed from it, each with the reason.
pub(super) fn out_of_sight(path: &Path) -> Vec<String> {
    const NAME_THEM: &str = "name the folders that `python -m site` lists";
    let shown = escaped_path(path);
    if is_interpreter(path) {
        return vec![format!("the packages of {shown}: it is in no environment; {NAME_THEM}")];
    }
    let shares_packages =
        text_of(&path.join("pyvenv.cfg")).lines().filter_map(|it| it.split_once('=')).any(|(key, value)| {
            key.trim().eq_ignore_ascii_case("include-system-site-packages")
                && value.trim().eq_ignore_ascii_case("true")
        });
    let has_triton = sites_of(path).iter().any(|site| site.join("triton/backends/amd").is_dir());
    let system =
        shares_packages.then(|| format!("the system's packages, which {shown} uses too; {NAME_THEM}"));
    let triton =
        has_triton.then(|| format!("which HIP the Triton in {shown} gets: it looks for one as it runs"));
    system.into_iter().chain(triton).collect()
}

pub(super) fn is_of_torch(soname: &str) -> bool {
    ["libtorch.", "libtorch_", "libc10.", "libc10_"].iter().any(|start| soname.starts_with(start))
}

/// The folder or the module, directly in `site-packages`, that a file belongs to.
pub(super) fn package_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|it| matches!(file_name(folder_of(it)), "site-packages" | "dist-packages"))
}

/// Each library by its soname. The first of a name wins.
pub(super) fn by_soname<'p>(paths: impl IntoIterator<Item = &'p PathBuf>, files: &Files) -> BySoname {
    let mut libraries = foldhash::HashMap::default();
    for path in paths {
        let Some(file) = files.get(path).filter(|it| it.elf.is_library) else { continue };
        libraries
            .entry(file.elf.soname.as_deref().unwrap_or(file.name()).into())
            .or_insert_with(|| path.clone());
    }
    libraries.into()
}

/// A `site-packages` folder.
pub(super) struct Site {
    pub(super) interpreter: Option<PathBuf>,
    /// The libraries of TheRock's `rocm` wheels, which `rocm_sdk` loads.
    sdk: BySoname,
    /// All that `import torch` leaves loaded.
    torch: BySoname,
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
        let interpreter =
            site.ancestors().nth(3).filter(|_| file_name(site).ends_with("-packages")).and_then(|prefix| {
                let names = [file_name(folder_of(site)), "python3"];
                names
                    .into_iter()
                    .map(|name| prefix.join("bin").join(name))
                    .find(|path| files.get(path).is_some())
            });
        Self {
            interpreter,
            sdk: by_soname(&sdk, files),
            torch: by_soname(with_torch.chain(&torch), files),
            libraries: [sdk, torch].concat(),
        }
    }

    /// What is loaded by the time that this file of the package is.
    pub(super) fn preloaded(&self, package: &Path, file: &HostFile) -> BySoname {
        let is_linked = file.elf.needed.iter().any(|name| is_of_torch(name));
        if calls_sdk(package) || is_of_sdk(package) {
            self.sdk.clone()
        } else if file_name(package) != "torch" && (is_linked || imports_torch(package)) {
            self.torch.clone()
        } else {
            BySoname::default()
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

/// Empty if there is no such file.
fn text_of(path: &Path) -> String {
    let bytes = path.is_file().then(|| read_file(path).ok()).flatten();
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into()
}

fn imports_torch(package: &Path) -> bool {
    text_of(&package.join("__init__.py")).lines().any(|line| {
        let module = line.strip_prefix("import ").or(line.strip_prefix("from "));
        module.and_then(|rest| rest.split([' ', '.', ',']).next()) == Some("torch")
    })
}
