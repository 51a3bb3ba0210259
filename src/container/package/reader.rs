//! Reads a package from front to back, and charges all that it passes to the budget.

use std::io::{self, Read};

use super::codec::{Codec, Decoder};
use super::extent::Extent;
use crate::container::blob::Blob;
use crate::container::budget::{SharedBudget, exceeded};
use crate::container::spool::spooled;

pub(super) struct Reader<'a> {
    bytes: Bytes<'a>,
    pub(super) budget: SharedBudget,
}

enum Bytes<'a> {
    Stored(Extent<'a>),
    Decoded(Decoder<'a>),
}

impl<'a> Reader<'a> {
    pub(super) fn new(stored: Extent<'a>, codec: Option<Codec>, budget: SharedBudget) -> io::Result<Self> {
        let bytes = match codec {
            Some(codec) => Bytes::Decoded(codec.decoder(stored)?),
            None => Bytes::Stored(stored),
        };
        Ok(Self { bytes, budget })
    }

    /// The next bytes where they lie, if they are not compressed. They are not passed.
    pub(super) fn ahead(&self, count: u64) -> Option<Extent<'a>> {
        let Bytes::Stored(rest) = &self.bytes else { return None };
        rest.clone().split_off(count).ok()
    }

    /// Refuses a size that a header states, before anything is decompressed to find out.
    pub(super) fn expect(&self, count: u64) -> io::Result<()> {
        match &self.bytes {
            Bytes::Stored(rest) if count > rest.size() => Err(io::ErrorKind::UnexpectedEof.into()),
            _ if count > self.budget.left() => Err(exceeded()),
            _ => Ok(()),
        }
    }

    /// The caller bounds `count`.
    pub(super) fn exactly(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count as usize];
        self.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn skip(&mut self, count: u64) -> io::Result<()> {
        if let Bytes::Stored(rest) = &mut self.bytes {
            return rest.split_off(count).and_then(|_| self.budget.spend(count));
        }
        let skipped = io::copy(&mut self.take(count), &mut io::sink())?;
        if skipped < count { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    /// `start`, which has been read, and what follows it up to `size`.
    pub(super) fn completed(&mut self, start: Vec<u8>, size: u64) -> io::Result<Blob<'static>> {
        let rest = size - start.len() as u64;
        let bytes = spooled(start, self.take(rest), Some(size))?;
        if (bytes.len() as u64) < size { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(bytes) }
    }

    /// A decoder compares the checksum only at the end.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        match self.bytes {
            Bytes::Stored(_) => Ok(()),
            Bytes::Decoded(_) => io::copy(self, &mut io::sink()).map(drop),
        }
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.bytes {
            _ if into.is_empty() => 0,
            Bytes::Stored(rest) => rest.read(into)?,
            Bytes::Decoded(decoder) => decoder.read(into)?,
        };
        self.budget.spend(count as u64)?;
        Ok(count)
    }
}
