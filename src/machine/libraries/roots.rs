//! The files of a named path that a user starts or opens, and that lead to ROCm.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use goblin::elf::header::{EM_386, EM_AARCH64, EM_ARM, EM_LOONGARCH, EM_PPC64, EM_RISCV, EM_X86_64};
use walkdir::{DirEntry, WalkDir};

use super::file::{CUT_SHORT, Files, HostFile, Probe, file_name};
use super::python::package_of;
use crate::base::text::{escaped, escaped_path};
use crate::machine::notes::{Area, Notes};

pub(super) type Member = (PathBuf, Arc<HostFile>);

/// `None` if it is not for this module to judge, or cannot be read.
pub(super) fn members(
    path: &Path,
    is_excluded: &dyn Fn(&Path) -> bool,
    files: &Files,
    notes: &mut Notes,
) -> Option<Vec<Member>> {
    let mut unread = Vec::new();
    let members = if path.is_dir() {
        Some(in_folder(path, is_excluded, files, &mut unread))
    } else {
        named(path, files, &mut unread)
    };
    if let Some((first, why)) = unread.first() {
        let more =
            if unread.len() > 1 { format!(", and of {} more", unread.len() - 1) } else { String::new() };
        notes.unknown(
            Area::Paths,
            format!("the libraries of {}{more}: {}", escaped_path(first), escaped(why)),
        );
    }
    members
}

fn named(path: &Path, files: &Files, unread: &mut Vec<(PathBuf, String)>) -> Option<Vec<Member>> {
    let why = match files.probe(path) {
        Probe::File(file) => return Some(vec![(path.into(), file)]),
        Probe::Foreign => {
            // The others are device code.
            const CPUS: [u16; 7] = [EM_386, EM_X86_64, EM_ARM, EM_AARCH64, EM_PPC64, EM_RISCV, EM_LOONGARCH];
            let [.., low, high] = start_of::<20>(path)?;
            CPUS.contains(&u16::from_le_bytes([low, high])).then(|| "it is for another kind of CPU".into())?
        }
        Probe::Absent => "there is no such file".into(),
        Probe::Unreadable(why) => why,
        Probe::Unusable(why) => match &start_of::<4>(path)? {
            b"\x7fELF" => why,
            [b'#', b'!', ..] => "it is a script; name the program that it starts".into(),
            _ => return None,
        },
    };
    unread.push((path.into(), why));
    None
}

fn start_of<const BYTES: usize>(path: &Path) -> Option<[u8; BYTES]> {
    let mut start = [0; BYTES];
    // Opening a pipe would wait for its writer.
    path.is_file().then(|| std::fs::File::open(path))?.ok()?.read_exact(&mut start).ok()?;
    Some(start)
}

fn in_folder(
    folder: &Path,
    is_excluded: &dyn Fn(&Path) -> bool,
    files: &Files,
    unread: &mut Vec<(PathBuf, String)>,
) -> Vec<Member> {
    let mut excluded = Vec::new();
    let mut is_wanted = |entry: &DirEntry| {
        let is_left_out = is_excluded(entry.path());
        if is_left_out && (entry.file_type().is_dir() || may_be_binary(entry.path())) {
            excluded.push(entry.path().to_owned());
        }
        !is_left_out
    };
    let (mut files_met, mut links) = (Vec::new(), Vec::new());
    let (mut pending, mut walked) = (vec![folder.to_owned()], Vec::from_iter(folder.canonicalize()));
    while let Some(start) = pending.pop() {
        for entry in WalkDir::new(&start).sort_by_file_name().into_iter().filter_entry(&mut is_wanted) {
            match entry {
                Err(error) => {
                    let why = error.io_error().map(ToString::to_string).unwrap_or_default();
                    unread.push((error.path().unwrap_or(folder).into(), why));
                }
                Ok(entry) if entry.file_type().is_file() => files_met.push(entry.into_path()),
                Ok(entry) if entry.file_type().is_dir() || entry.depth() == 0 => {}
                Ok(entry) if !entry.path().is_dir() => links.push(entry.into_path()),
                Ok(entry) => {
                    // /opt/rocm/lib is one, and so is a package of a Nix or Spack environment.
                    let link = entry.into_path();
                    let holds_libraries =
                        matches!(file_name(&link), "lib" | "lib64") || package_of(&link) == Some(&link);
                    let is_new = |real: &PathBuf| {
                        !walked.iter().any(|it| real.starts_with(it) || it.starts_with(real))
                    };
                    if let Some(real) =
                        link.canonicalize().ok().filter(|real| holds_libraries && is_new(real))
                    {
                        walked.push(real);
                        pending.push(link);
                    }
                }
            }
        }
    }
    unread.extend(excluded.into_iter().map(|path| (path, "it is left out".into())));
    let (mut members, mut seen) = (Vec::new(), HashSet::default());
    for path in files_met.into_iter().chain(links).filter(|path| may_be_binary(path)) {
        match files.probe(&path) {
            Probe::File(file) if seen.insert(file.id) => members.push((path, file)),
            Probe::Unreadable(why) => unread.push((path, why)),
            Probe::Unusable(why) if why == CUT_SHORT => unread.push((path, why)),
            _ => {}
        }
    }
    members
}

/// Most of an environment is sources and headers, which need not be opened.
fn may_be_binary(path: &Path) -> bool {
    #[cfg(unix)]
    let is_executable =
        || path.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o111 != 0);
    #[cfg(not(unix))]
    let is_executable = || false;
    let name = file_name(path);
    !name.ends_with(".py") && !name.ends_with(".pyc") && (name.contains(".so") || is_executable())
}

fn names(file: &HostFile) -> impl Iterator<Item = &str> {
    [file.name()].into_iter().chain(file.elf.soname.as_deref())
}

/// Those that lead to one of ROCm's libraries. The ones that no other needs come first: a library's search depends on
/// who has asked for it, so it is opened by itself only if nothing else has loaded it.
pub(super) fn leading_to_rocm(members: &[Member]) -> Vec<&Member> {
    let mut needers = HashMap::<&str, Vec<usize>>::default();
    for (index, (_, file)) in members.iter().enumerate() {
        file.elf.needed.iter().for_each(|name| needers.entry(name).or_default().push(index));
    }
    let is_needed =
        Vec::from_iter(members.iter().map(|(_, file)| names(file).any(|name| needers.contains_key(name))));
    let mut leads = Vec::from_iter(members.iter().map(|(_, file)| file.is_of_rocm()));
    let mut order = Vec::from_iter((0..members.len()).filter(|index| leads[*index]));
    let mut done = 0;
    while let Some(&index) = order.get(done) {
        let users = names(&members[index].1).flat_map(|name| needers.remove(name).unwrap_or_default());
        order.extend(users.filter(|user| !std::mem::replace(&mut leads[*user], true)));
        done += 1;
    }
    order.sort_by_key(|index| (is_needed[*index], members[*index].1.stem.is_some(), *index));
    order.into_iter().map(|index| &members[index]).collect()
}
