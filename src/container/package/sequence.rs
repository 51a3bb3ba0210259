//! The members of a tar or cpio archive, one after another.

use std::io::{self, Read};

use super::codec::Codec;
use super::cpio::{self, Cpio};
use super::extent::Extent;
use super::header::Header;
use super::reader::Reader;
use super::rpm::Tags;
use super::sparse::Sparse;
use super::tar;
use crate::base::limits;
use crate::container::blob::Blob;
use crate::container::budget::SharedBudget;
use crate::container::format::{START_BYTES, needs_more_than};
use crate::container::spool::spooled;

/// Where such an archive lies. It can be read any number of times.
#[derive(Clone)]
pub(super) struct Volume<'a> {
    pub(super) stored: Extent<'a>,
    pub(super) codec: Option<Codec>,
    pub(super) layout: Layout<'a>,
}

#[derive(Clone)]
pub(super) enum Layout<'a> {
    Tar,
    /// With the header of the RPM package that it is in.
    Cpio(Option<Tags<'a>>),
}

impl<'a> Volume<'a> {
    /// Compressed or not, as its start shows.
    pub(super) fn new(stored: Extent<'a>, layout: Layout<'a>) -> io::Result<Self> {
        Ok(Self { codec: Codec::of(&stored.first(16)?), stored, layout })
    }

    pub(super) fn members(&self, budget: &SharedBudget) -> io::Result<Sequence<'a>> {
        let reader = Reader::new(self.stored.clone(), self.codec, budget.clone())?;
        let cpio = match &self.layout {
            Layout::Tar => None,
            Layout::Cpio(rpm_header) => Some(Cpio::new(rpm_header.clone())),
        };
        Ok(Sequence { reader, cpio, unread: 0, padding: 0, sparse: None })
    }
}

pub(super) struct Sequence<'a> {
    reader: Reader<'a>,
    cpio: Option<Cpio<'a>>,
    /// Of the latest member's data.
    unread: u64,
    padding: u64,
    sparse: Option<Sparse>,
}

impl<'a> Sequence<'a> {
    /// `None` at the end, once the checksum has been compared.
    pub(super) fn next_header(&mut self) -> io::Result<Option<Header>> {
        self.reader.skip(std::mem::take(&mut self.unread))?;
        // Some tools that write an image's layers stop right after the last member's data.
        let padding = std::mem::take(&mut self.padding);
        let padded = self.reader.skip(padding.min(1));
        if padded.is_ok() {
            self.reader.skip(padding.saturating_sub(1))?;
        }
        let (header, alignment) = match (padded, &mut self.cpio) {
            (Err(error), None) if error.kind() == io::ErrorKind::UnexpectedEof => (None, 1),
            (Err(error), _) => return Err(error),
            (Ok(()), Some(cpio)) => (cpio.header(&mut self.reader)?, cpio::ALIGNMENT),
            (Ok(()), None) => (tar::header(&mut self.reader)?, tar::BLOCK_BYTES),
        };
        let Some(mut header) = header else { return self.reader.finish().map(|()| None) };
        self.reader.budget.spend(limits::MEMBER_COST)?;
        self.reader.expect(header.size)?;
        (self.unread, self.padding) = (header.size, header.size.wrapping_neg() % alignment);
        self.sparse = header.sparse.take();
        Ok(Some(header))
    }

    /// Where the latest member's data lies, if the archive is not compressed.
    pub(super) fn extent(&self) -> Option<Extent<'a>> {
        self.reader.ahead(self.unread).filter(|_| self.sparse.is_none())
    }

    /// The latest member's data, or only its start if that shows that the rest is of no use to us.
    pub(super) fn data(&mut self, path: &str) -> io::Result<Blob<'static>> {
        if let Some(sparse) = self.sparse.take() {
            return self.data_with_holes(sparse, path);
        }
        let (size, in_place) = (self.unread, self.extent().and_then(|extent| extent.shared()));
        let start = self.reader.exactly(size.min(START_BYTES))?;
        self.unread -= start.len() as u64;
        if self.unread == 0 || !needs_more_than(&start, path) {
            return Ok(start.into());
        }
        in_place.map_or_else(
            || {
                self.unread = 0;
                self.reader.completed(start, size)
            },
            Ok,
        )
    }

    fn data_with_holes(&mut self, mut file: Sparse, path: &str) -> io::Result<Blob<'static>> {
        let (size, budget, mut start) = (file.size, self.reader.budget.clone(), Vec::new());
        let mut stored = self.reader.by_ref().take(self.unread);
        file.filled(&mut stored).take(START_BYTES).read_to_end(&mut start)?;
        let bytes = if needs_more_than(&start, path) {
            budget.spend(size - self.unread)?;
            spooled(start, file.filled(&mut stored), Some(size))?
        } else {
            start.into()
        };
        self.unread = stored.limit();
        Ok(bytes)
    }
}
