//! Walks the containers of an input, depth first.

use std::collections::VecDeque;
use std::io::Read;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use super::blob::Blob;
use super::directory::Directory;
use super::entry::{Damage, Entry};
use super::file::{Opened, read_stream_or_package};
use super::filter::Filter;
use super::format::{Format, no_device_code};
use super::kpack_reference::NamedArchives;
use super::mapping::Mapping;
use super::member::Content;
use super::open::{Closed, Node, Opener};
use super::place::Place;
use super::stream::Stream;
use super::unopened::is_text;
use crate::base::limits;
use crate::error::{Error, Result};
use crate::format::metadata;
use crate::report::{Finding, ObjectKind};
use crate::target::Target;

/// Finds every piece of device code in a file, whatever holds it.
///
/// ```
/// let file = std::fs::read("examples/saxpy.hsaco")?;
/// for entry in hsa_loader::scan(&file) {
///     let report = hsa_loader::Verifier::new().check_entry(&entry?);
///     assert!(report.is_ok(), "{report}");
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn scan(file: &[u8]) -> Scan<'_> {
    Scan::of_file(Blob::Borrowed(file))
}

/// As [`scan`], for a file or a whole directory. Files are read into memory one at a time, as the scan gets there, and
/// so are those of a tar file, a Debian or RPM package, or a container image.
///
/// ```
/// let modules = hsa_loader::scan_path("examples")?.flatten().filter(|entry| entry.within()[0] == "scale.brig");
/// assert_eq!(modules.count(), 1);
/// # Ok::<(), hsa_loader::Error>(())
/// ```
///
/// # Errors
/// [`Error::Io`](crate::Error::Io) if the file, or the directory's own listing, cannot be read.
pub fn scan_path(path: impl AsRef<Path>) -> Result<Scan<'static>> {
    let path = path.as_ref();
    let scan = if path.is_dir() {
        Scan::of(Node::Stream(Stream::new(Directory::open(path)?)), None)
    } else if !path.is_file() {
        Scan::of_stream(path, std::fs::File::open(path).map_err(|error| Error::io(path, error))?)?
    } else {
        match Opened::file(path, true)? {
            Opened::Bytes(file) => file.into(),
            Opened::Package { packing, start, stored } => {
                Scan { file: Some(start.into()), ..Scan::of_content(Content::Package(packing, stored)) }
            }
        }
    };
    Ok(scan.located_at(path))
}

/// The iterator that [`scan`] returns. It decompresses one container at a time, as it gets there.
#[derive(Clone)]
pub struct Scan<'a> {
    pending: VecDeque<Node<'a>>,
    /// The whole input, or the start of a package. `None` for a directory.
    file: Option<Blob<'a>>,
    opener: Opener,
    pub(crate) threads: Option<NonZero<usize>>,
}

impl<'a> Scan<'a> {
    fn of(whole: Node<'a>, file: Option<Blob<'a>>) -> Self {
        Self {
            pending: [whole].into(),
            file,
            opener: Opener::default(),
            threads: Some(NonZero::<usize>::MIN),
        }
    }

    fn of_file(file: Blob<'a>) -> Self {
        let place = Place::default();
        let whole = Closed { container: file.clone(), content: Content::Stored(0..file.len()), place };
        Self::of(Node::Closed(Box::new(whole)), Some(file))
    }

    /// Of something that lies in no container.
    pub(super) fn of_content(content: Content) -> Self {
        let place = Place::default().of_file(0);
        Self::of(Node::Closed(Box::new(Closed { container: Blob::Borrowed(&[]), content, place })), None)
    }

    /// Reads the stream to its end. An error calls it `name`.
    pub(crate) fn of_stream(name: &Path, stream: impl Read) -> Result<Self> {
        read_stream_or_package(stream).map(Self::of_file).map_err(|error| Error::io(name, error))
    }

    /// Runs `work` on the scan of a path whose large files are mapped. It fails if such a file changes meanwhile.
    pub(crate) fn with_mapped<T>(path: &Path, work: impl FnOnce(Scan) -> T) -> Result<T> {
        match Mapping::of_large_file(path).transpose()?.map(Arc::new) {
            Some(mapping) => {
                mapping.unless_changed(|| work(Scan::of_file(mapping.clone().into()).located_at(path)))
            }
            None => Ok(work(scan_path(path)?.map_files(true))),
        }
    }

    /// Lets whichever call is given this scan share a large input among so many threads, or with 0 among all cores. By
    /// default all work is done on the calling thread, and iterating the scan yourself never starts another.
    #[must_use]
    pub fn threads(self, count: usize) -> Self {
        Self { threads: NonZero::new(count), ..self }
    }

    /// Says where the file lies, so that the scan can read the kpack archives that a library refers to, and the
    /// JSON file beside a Triton kernel.
    pub(crate) fn located_at(mut self, path: &Path) -> Self {
        self.opener.location = Some(path.into());
        if let Some(Node::Closed(whole)) = self.pending.front_mut() {
            whole.place.on_disk.clone_from(&self.opener.location);
        }
        self.opener.named_archives = NamedArchives::from_environment();
        self
    }

    /// Has [`Opener::visit`] map a directory's large files, rather than read them.
    pub(crate) fn map_files(mut self, maps_files: bool) -> Self {
        self.opener.maps_files = maps_files;
        self
    }

    pub(crate) fn filtered(mut self, filter: Filter) -> Self {
        self.opener.filter = filter;
        self.opener.filter_streams(self.pending.make_contiguous());
        self
    }

    /// Has [`Opener::visit`] give an entry with no bytes for compressed code that is plainly for other devices.
    pub(crate) fn only_for(mut self, devices: &[Target]) -> Self {
        self.opener.only_for = devices.into();
        self
    }

    /// Leaves out the hashes of compressed bundles, which take longer than all else but the machine code.
    pub(crate) fn skip_hashes(mut self, skips_hashes: bool) -> Self {
        self.opener.expansion.skips_hashes = skips_hashes;
        self
    }

    /// For an input that is expanded once, so that no buffer is worth keeping.
    pub(super) fn of_one_bundle(mut self) -> Self {
        self.opener.expansion.spare.is_for_one_bundle = true;
        self
    }

    /// What to say if the scan yields nothing.
    pub(crate) fn emptiness(&self) -> Finding {
        no_device_code(self.file.as_deref())
    }

    /// The whole input as an entry, if it is a text with metadata in it.
    pub(crate) fn as_metadata_text(&self, name: &Path) -> Option<Entry<'a>> {
        let file = self.file.as_ref().filter(|file| Format::of(file) == Format::Other && is_text(file))?;
        if file.len() > limits::METADATA_TEXT_BYTES {
            return None;
        }
        let has_metadata = !metadata::text::blocks(&String::from_utf8_lossy(file)).is_empty();
        let mut place = Place::default();
        place.origin.is_preprocessed = name.extension().is_some_and(|ending| ending == "S");
        has_metadata.then(|| Entry::new(file.clone(), ObjectKind::MetadataText, Default::default(), place))
    }

    /// What is left of the scan, for a caller that opens its parts on several threads.
    pub(crate) fn take_nodes(&mut self) -> (Vec<Node<'a>>, &Opener) {
        (std::mem::take(&mut self.pending).into(), &self.opener)
    }
}

/// As [`scan`], for bytes that the caller gives up. A bare code object among them is then loaded with no copy.
///
/// ```
/// let output = std::fs::read("tests/fixtures/gfx90a.hsaco")?;
/// let address = output.as_ptr();
/// let objects = hsa_loader::Verifier::new().verify_for(output.into(), "gfx90a".parse()?)?;
/// assert_eq!(objects[0].bytes().as_ptr(), address);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl From<Vec<u8>> for Scan<'static> {
    fn from(file: Vec<u8>) -> Self {
        Self::of_file(file.into())
    }
}

/// As [`scan`], for bytes that last as long as the program. What is not compressed is then loaded with no copy.
///
/// ```
/// let object = include_bytes!("../../tests/fixtures/gfx90a.hsaco");
/// let objects = hsa_loader::Verifier::new().verify_for(object.into(), "gfx90a".parse()?)?;
/// assert_eq!(objects[0].bytes().as_ptr(), object.as_ptr());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl From<&'static [u8]> for Scan<'static> {
    fn from(file: &'static [u8]) -> Self {
        Self::of_file(Blob::Static(file))
    }
}

/// The same for what `include_bytes!` gives.
impl<const N: usize> From<&'static [u8; N]> for Scan<'static> {
    fn from(file: &'static [u8; N]) -> Self {
        file.as_slice().into()
    }
}

impl<'a> Iterator for Scan<'a> {
    type Item = Result<Entry<'a>, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let parts = match self.pending.pop_front()? {
                Node::Entry(entry) => return Some(Ok(*entry)),
                Node::Damage(damage) | Node::Replaces(_, damage) => return Some(Err(damage)),
                Node::Companion(_) => continue,
                Node::Closed(closed) => self.opener.open(*closed),
                Node::Stream(mut rest) => {
                    rest.next().map_or(Vec::new(), |next| vec![next, Node::Stream(rest)])
                }
            };
            parts.into_iter().rev().for_each(|node| self.pending.push_front(node));
        }
    }
}

impl std::fmt::Debug for Scan<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scan").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use test_support::command::Folder;
    use test_support::fixture;

    use super::*;

    #[test]
    fn a_clone_of_a_directorys_scan_goes_on_from_the_same_file() {
        let object = fixture("gfx90a.hsaco");
        let folder = Folder::with(&[("a", &object), ("b/c", &object), ("b/notes", b"text"), ("d", &object)]);
        let names = |scan: Scan| scan.map(|entry| entry.unwrap().within()[0].clone()).collect::<Vec<_>>();
        let mut scan = scan_path(&folder.0).unwrap();
        for expected in [&["a", "b/c", "d"][..], &["b/c", "d"], &["d"], &[]] {
            assert_eq!(names(scan.clone().clone()), expected);
            scan.next();
        }
    }

    #[test]
    fn a_scan_can_be_given_a_shorter_life() {
        fn shortened<'a>(scan: Scan<'static>, _: &'a ()) -> Scan<'a> {
            scan
        }
        assert_eq!(shortened(scan(b""), &()).count(), 0);
    }
}
