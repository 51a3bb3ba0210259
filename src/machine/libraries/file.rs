//! A host's program or library on disk. Each is read once, and only as far as it is asked about.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use indexmap::IndexSet;

use super::rocm_library::RocmLibrary;
use crate::container::with_mapped_file;
use crate::coverage::rocm_stem;
use crate::format::host_elf::HostElf;
use crate::format::host_symbols::{Symbols, Versions};

/// How the names of ROCm's C functions start.
const ROCM_SYMBOLS: &[&str] = &["hsa_", "hsaKmt", "hip", "__hip", "amd_comgr_", "roc", "miopen"];

#[derive(Debug)]
pub(super) struct HostFile {
    /// With no link in it.
    pub(super) real: PathBuf,
    /// Hard links share it, and are one library to the loader.
    pub(super) id: usize,
    pub(super) elf: HostElf,
    /// Which of ROCm's libraries it is, such as `amdhip64`.
    pub(super) stem: Option<&'static str>,
    versions: OnceLock<Versions>,
    symbols: OnceLock<Option<Symbols>>,
    rocm: OnceLock<Option<RocmLibrary>>,
}

impl HostFile {
    pub(super) fn name(&self) -> &str {
        file_name(&self.real)
    }

    pub(super) fn versions(&self) -> &Versions {
        self.versions.get_or_init(|| with_mapped_file(&self.real, false, Versions::read).unwrap_or_default())
    }

    /// Only those that are named like ROCm's. `None` if they cannot be read.
    pub(super) fn symbols(&self) -> Option<&Symbols> {
        let read = || with_mapped_file(&self.real, false, |file| Symbols::read(file, ROCM_SYMBOLS)).ok()?;
        self.symbols.get_or_init(read).as_ref()
    }

    pub(super) fn rocm(&self) -> Option<&RocmLibrary> {
        self.rocm.get_or_init(|| self.stem.and_then(|_| RocmLibrary::at(&self.real))).as_ref()
    }

    /// Whether it is one of ROCm's libraries, or needs one.
    pub(super) fn is_of_rocm(&self) -> bool {
        self.stem.is_some() || self.elf.needed.iter().any(|name| rocm_stem(name).is_some())
    }
}

/// What the dynamic loader meets at a path.
#[derive(Clone, Debug)]
pub(super) enum Probe {
    Absent,
    /// The search goes on past it, and past the next.
    Unreadable(String),
    /// An ELF file of another class or machine.
    Foreign,
    /// The search ends here with an error.
    Unusable(String),
    File(Arc<HostFile>),
}

#[derive(Debug, Default)]
pub(super) struct Files(Mutex<Known>);

#[derive(Debug, Default)]
struct Known {
    by_path: HashMap<PathBuf, Probe>,
    identities: IndexSet<Identity>,
}

pub(super) const CUT_SHORT: &str = "it is cut short";

#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = PathBuf;

fn identity(path: &Path) -> io::Result<Identity> {
    #[cfg(unix)]
    return path.metadata().map(|about| {
        use std::os::unix::fs::MetadataExt;
        (about.dev(), about.ino())
    });
    #[cfg(not(unix))]
    path.canonicalize()
}

/// The `e_machine` of this program.
const MACHINE: u16 = match std::env::consts::ARCH.as_bytes() {
    b"aarch64" => goblin::elf::header::EM_AARCH64,
    b"powerpc64" => goblin::elf::header::EM_PPC64,
    b"riscv64" => goblin::elf::header::EM_RISCV,
    b"loongarch64" => goblin::elf::header::EM_LOONGARCH,
    _ => goblin::elf::header::EM_X86_64,
};

impl Files {
    pub(super) fn probe(&self, path: &Path) -> Probe {
        let Known { by_path, identities } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = by_path.get(path) {
            return known.clone();
        }
        let probe = match identity(path) {
            Ok(identity) => {
                let real = path.canonicalize().unwrap_or_else(|_| path.into());
                let id = identities.insert_full(identity).0;
                by_path.entry(real).or_insert_with_key(|real| read(real, id)).clone()
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Probe::Absent
            }
            Err(error) => Probe::Unreadable(error.to_string()),
        };
        by_path.insert(path.into(), probe.clone());
        probe
    }

    pub(super) fn get(&self, path: &Path) -> Option<Arc<HostFile>> {
        if let Probe::File(file) = self.probe(path) { Some(file) } else { None }
    }
}

fn read(real: &Path, id: usize) -> Probe {
    let probe = |file: &[u8]| {
        let Some(header) = file.first_chunk::<64>().filter(|header| header.starts_with(b"\x7fELF")) else {
            return Probe::Unusable("it is not an ELF file".into());
        };
        if header[4] != 2 || header[18..20] != MACHINE.to_le_bytes() {
            return Probe::Foreign;
        }
        let Some(elf) = HostElf::read(file) else {
            return Probe::Unusable("it is damaged, or not dynamically linked".into());
        };
        if elf.is_cut_short {
            return Probe::Unusable(CUT_SHORT.into());
        }
        let stem = elf.soname.as_deref().and_then(rocm_stem).or_else(|| rocm_stem(file_name(real)));
        let (versions, symbols, rocm) = Default::default();
        Probe::File(Arc::new(HostFile { real: real.into(), id, elf, stem, versions, symbols, rocm }))
    };
    with_mapped_file(real, false, probe).unwrap_or_else(|error| match real.is_file() {
        true => Probe::Unreadable(error.to_string()),
        false => Probe::Unusable("it is not a regular file".into()),
    })
}

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// In order, and none if the folder cannot be read.
pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths =
        Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    paths.sort_unstable();
    paths
}
