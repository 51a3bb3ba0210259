//! A new file has no name until it is whole, and has the old one's owner, mode and extended attributes.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, CWD, FallocateFlags, XattrFlags, fallocate, fremovexattr, fsetxattr, getxattr, linkat, listxattr,
};
use rustix::io::Errno;

use super::by_renaming;

/// The kernel's limit for a list of names, and for a value.
const ATTRIBUTE_BYTES: usize = 64 << 10;
/// The kernel's own hashes of the old contents.
const STALE_ATTRIBUTES: [&[u8]; 2] = [b"security.ima", b"security.evm"];
const CAPABILITIES: &[u8] = b"security.capability";
const SET_USER_OR_GROUP: u32 = 0o6000;

type Attributes = BTreeMap<Vec<u8>, Vec<u8>>;

pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_new(path, 0o666, |mut file| file.write_all(bytes))
}

/// Gives the number of other names that the old file keeps. They may be a package cache's or a backup's.
pub fn replace(path: &Path, old: &Metadata, bytes: &[u8]) -> io::Result<usize> {
    let attributes = attributes_of(path)?;
    // Writing clears the set-user-ID bit and the capabilities, and so does a change of owner.
    let renamed = write_new(path, 0o600, |mut file| {
        file.write_all(bytes)?;
        make_like(file, old, &attributes)?;
        file.sync_all()
    });
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, ResourceBusy, Unsupported};
    match renamed {
        // The file or its folder is another user's, or the file is a mount of its own.
        Err(error)
            if matches!(
                error.kind(),
                PermissionDenied | InvalidInput | ReadOnlyFilesystem | ResourceBusy | Unsupported
            ) =>
        {
            let obstacle = if old.mode() & SET_USER_OR_GROUP != 0 || attributes.contains_key(CAPABILITIES) {
                "writing into it would clear its privileges"
            } else if old.nlink() > 1 {
                "writing into it would change its other hard links too"
            } else {
                let file =
                    File::options().read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
                return overwrite(&file, bytes).map(|()| 0);
            };
            Err(io::Error::other(format!(
                "it cannot be replaced by a file with the same owner and attributes ({error}), and {obstacle}; run \
                 this as its owner, or write to another path"
            )))
        }
        other => other.map(|()| old.nlink().saturating_sub(1) as usize),
    }
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn write_new(path: &Path, mode: u32, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let (folder, mut options) = (path.parent().unwrap_or(path), File::options());
    options.write(true).mode(mode);
    // NFS has no files without a name.
    let nameless = options.clone().custom_flags(libc::O_TMPFILE).open(folder);
    let Some(file) = nameless.ok().filter(|file| path_of(file).exists()) else {
        return by_renaming(path, &options, fill);
    };
    fill(&file)?;
    let link = |name: &Path| Ok(linkat(CWD, path_of(&file), CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    link(path).or_else(|_| {
        let _held = HeldSignals::new();
        tempfile::Builder::new().make_in(folder, link)?.persist(path).map_err(|error| error.error)
    })
}

fn attributes_of(path: &Path) -> io::Result<Attributes> {
    let (mut names, mut value) = (vec![0; ATTRIBUTE_BYTES], vec![0; ATTRIBUTE_BYTES]);
    let size = match listxattr(path, &mut names[..]) {
        Err(Errno::NOTSUP) => 0,
        size => size?,
    };
    let names = names[..size].split(|byte| *byte == 0);
    let read = |name: &[u8]| {
        let size = getxattr(path, name, &mut value[..])?;
        Ok((name.into(), value[..size].into()))
    };
    names.filter(|name| !name.is_empty() && !STALE_ATTRIBUTES.contains(name)).map(read).collect()
}

fn make_like(file: &File, old: &Metadata, attributes: &Attributes) -> io::Result<()> {
    let new = file.metadata()?;
    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        fchown(file, Some(old.uid()), Some(old.gid()))?;
    }
    // A new file has its folder's default access list. Without /proc, that cannot be seen.
    let inherited = attributes_of(&path_of(file)).unwrap_or_default();
    for name in
        inherited.keys().filter(|name| name.starts_with(b"system.") && !attributes.contains_key(*name))
    {
        fremovexattr(file, &name[..])?;
    }
    // `user.` comes before `system.`, whose access list may take away the right to set it.
    for (name, value) in attributes.iter().rev().filter(|(name, value)| inherited.get(*name) != Some(value)) {
        fsetxattr(file, &name[..], value, XattrFlags::empty())?;
    }
    file.set_permissions(old.permissions())?;
    // The set-group-ID bit is dropped in silence for a user outside the group.
    if file.metadata()?.mode() == old.mode() { Ok(()) } else { Err(ErrorKind::PermissionDenied.into()) }
}

/// The part that needs new room goes first, and a failure puts the old bytes back.
fn overwrite(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let (head, tail) = bytes.split_at(old.len().min(bytes.len()));
    let _held = HeldSignals::new();
    let write = || {
        file.write_all_at(tail, head.len() as u64)?;
        file.write_all_at(head, 0)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_all()
    };
    write().inspect_err(|_| _ = (file.set_len(old.len() as u64), file.write_all_at(&old, 0)))
}

/// Gives a range's room back, where the file system can.
pub fn release(file: &File, range: Range<u64>) {
    let _ = fallocate(
        file,
        FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
        range.start,
        range.end - range.start,
    );
}

/// While it lives, this thread takes no signal, so that Ctrl-C comes before a step or after it.
struct HeldSignals(libc::sigset_t);

#[allow(unsafe_code)]
impl HeldSignals {
    fn new() -> Self {
        let (mut all, mut old) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
        // SAFETY: the first call initialises one set, and the other is valid as zeros.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), old.as_mut_ptr());
            Self(old.assume_init())
        }
    }
}

#[allow(unsafe_code)]
impl Drop for HeldSignals {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}
