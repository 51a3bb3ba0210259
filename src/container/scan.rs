//! Walks the containers of an input, depth first.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blob::Blob;
use super::directory::files_below;
use super::entry::{Damage, Entry};
use super::expand::Expansion;
use super::format::no_device_code;
use super::member::{Content, Member};
use super::open::{Closed, Node};
use super::place::{Place, allowance_for};
use crate::error::Result;
use crate::file::read_file;
use crate::report::Finding;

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

/// As [`scan`], for a file or a whole directory. Files are read into memory one at a time, as the scan gets there.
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
    if !path.is_dir() {
        return Ok(Scan::from(read_file(path)?).located_at(path));
    }
    let node = |(file, obstacle): (PathBuf, Option<Damage>)| {
        let name = file.strip_prefix(path).unwrap_or(&file).to_string_lossy().into_owned();
        let content =
            obstacle.map_or(Content::File(file), |damage| Content::Damaged(damage.finding().clone()));
        let (content, place) = Place::default().enter(0, Member::file(name, content));
        Node::Closed(Box::new(Closed { container: Blob::Borrowed(&[]), content, place }))
    };
    Ok(Scan {
        pending: files_below(path)?.into_iter().map(node).collect(),
        file: None,
        location: None,
        expansion: Expansion::default(),
    })
}

/// The iterator that [`scan`] returns. It decompresses one container at a time, as it gets there.
#[derive(Clone)]
pub struct Scan<'a> {
    pending: VecDeque<Node<'a>>,
    /// The whole input, unless that is a directory.
    file: Option<Blob<'a>>,
    location: Option<Arc<Path>>,
    expansion: Expansion,
}

impl<'a> Scan<'a> {
    fn of_file(file: Blob<'a>) -> Self {
        let place = Place { allowance: allowance_for(file.len()), ..Place::default() };
        let whole = Closed { container: file.clone(), content: Content::Stored(0..file.len()), place };
        Self {
            pending: [Node::Closed(Box::new(whole))].into(),
            file: Some(file),
            location: None,
            expansion: Expansion::default(),
        }
    }

    /// Says where the file lies, so that the scan can read the kpack archives that a library refers to.
    #[must_use]
    pub(crate) fn located_at(self, path: &Path) -> Self {
        Self { location: Some(path.into()), ..self }
    }

    /// For a file that the user did not name, so that it is not passed over if it is named like device code.
    #[must_use]
    pub(crate) fn found_in_directory(mut self, path: &Path) -> Self {
        if let Some(Node::Closed(whole)) = self.pending.front_mut() {
            whole.place.file_name = path.file_name().map(|name| name.to_string_lossy().into());
        }
        self
    }

    /// Leaves out the hashes of compressed bundles, which take longer than all else but the machine code.
    pub(crate) fn skip_hashes(self, skips_hashes: bool) -> Self {
        Self { expansion: Expansion { skips_hashes, ..self.expansion }, ..self }
    }

    /// Breaks the scan into parts that threads can take, which together yield the same in the same order.
    /// A single part comes back only when at most one entry is left.
    pub(crate) fn split(mut self) -> Vec<Self> {
        while self.pending.len() == 1 && self.open_first() {}
        if self.pending.len() <= 1 {
            return vec![self];
        }
        let pending = std::mem::take(&mut self.pending);
        pending.into_iter().map(|node| Self { pending: [node].into(), ..self.clone() }).collect()
    }

    /// The memory that the next step takes to decompress, for a caller that runs several parts at once.
    pub(crate) fn next_expansion(&self) -> u64 {
        match self.pending.front() {
            Some(Node::Closed(closed))
                if matches!(
                    closed.content,
                    Content::Compressed(_) | Content::CompressedOffloadBinary(..)
                ) =>
            {
                closed.content.size()
            }
            _ => 0,
        }
    }

    /// What to say if the scan yields nothing.
    pub(crate) fn emptiness(&self) -> Finding {
        no_device_code(self.file.as_deref())
    }

    /// Replaces the first node by what it holds, if it is a container.
    fn open_first(&mut self) -> bool {
        let Some(Node::Closed(closed)) = self.pending.pop_front_if(|node| matches!(node, Node::Closed(_)))
        else {
            return false;
        };
        closed
            .open(self.location.as_deref(), &self.expansion)
            .into_iter()
            .rev()
            .for_each(|node| self.pending.push_front(node));
        true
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

impl<'a> Iterator for Scan<'a> {
    type Item = Result<Entry<'a>, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.open_first() {}
        match self.pending.pop_front()? {
            Node::Entry(entry) => Some(Ok(*entry)),
            Node::Damage(damage) => Some(Err(damage)),
            Node::Closed(_) => None,
        }
    }
}

impl std::fmt::Debug for Scan<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scan").finish_non_exhaustive()
    }
}
