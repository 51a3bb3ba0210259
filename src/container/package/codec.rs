//! The formats of compressed files.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::extent::Extent;

pub(super) type Decoder<'a> = Box<dyn Read + Send + Sync + 'a>;

/// The largest window that `zstd --long` takes, as a power of two. Only as much of it is touched as comes out.
const ZSTD_WINDOW_LOG: u32 = if usize::BITS > 32 { 31 } else { 30 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::container) enum Codec {
    Gzip,
    Zstd,
    Xz,
    Lzma,
    Bzip2,
}

impl Codec {
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            // A frame, or one to skip, which `pzstd` writes first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            // It has no magic number, so these are the usual settings, a window and a size.
            [0x5d, 0, 0, _, 0..=4, _, _, _, _, 0 | 0xff, 0 | 0xff, 0 | 0xff, 0 | 0xff, 0, ..] => Self::Lzma,
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, ..] => Self::Bzip2,
            _ => return None,
        })
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip file",
            Self::Zstd => "zstd file",
            Self::Xz => "xz file",
            Self::Lzma => "LZMA file",
            Self::Bzip2 => "bzip2 file",
        }
    }

    /// How much it may decode before it gives its first byte.
    pub(super) fn block_bytes(self) -> u64 {
        match self {
            Self::Bzip2 => 900_000,
            Self::Zstd => 128 << 10,
            Self::Gzip | Self::Xz | Self::Lzma => 0,
        }
    }

    /// As each format's own tool does, it reads on where several files were joined.
    pub(super) fn decoder<'a>(self, stored: Extent<'a>) -> io::Result<Decoder<'a>> {
        let capacity = stored.size().min(32 << 10) as usize;
        let stored = BufReader::with_capacity(capacity, stored);
        Ok(match self {
            Self::Gzip => Box::new(Gzip(Some(GzDecoder::new(stored)))),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(stored)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Xz => Box::new(lzma_rust2::XzReader::new(stored, true)),
            Self::Lzma => Box::new(lzma_rust2::LzmaReader::new_mem_limit(stored, u32::MAX, None)?),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(stored)),
        })
    }
}

/// Unlike `MultiGzDecoder`, it ignores the padding or the signature that may follow the last member.
struct Gzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(into)?;
            if count > 0 || into.is_empty() {
                return Ok(count);
            }
            let has_next = matches!(member.get_mut().fill_buf()?, [0x1f] | [0x1f, 0x8b, ..]);
            self.0 = self.0.take().filter(|_| has_next).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}
