//! Compressed offload bundles: Clang Offload Bundler, "Compression and Decompression".

use std::io::{self, Write};

use flate2::write::ZlibEncoder;
use flate2::{Decompress, FlushDecompress, Status};
use md5::{Digest, Md5};
use zstd::zstd_safe::CParameter;

use super::expand::{Checksum, Compressed, Method};
use super::member::Content;
use super::members::Members;
use crate::base::bytes::{number, part};

pub(super) const MAGIC: &[u8] = b"CCOB";

/// Reads the header at `start`, and gives the bundle with the place where it ends.
pub(super) fn read(bytes: &[u8], start: usize, members: &mut Members) -> Option<(Content, usize)> {
    let bundle = &bytes[start..];
    let refuse = |problem: String| {
        let message = format!("the compressed bundle {problem}");
        let is_newer = matches!(number::<2>(bundle, 4), Some(4..16));
        Some((
            if is_newer { Content::unsupported(message) } else { Content::damaged(message, 0) },
            start + MAGIC.len(),
        ))
    };
    let Header { size, total_size, method, expanded_size, hash } = match Header::read(bundle) {
        Ok(header) => header,
        Err(problem) => return refuse(problem),
    };
    // The payload may hold the magic number by chance, so only a size can tell where it ends.
    let total_size = match total_size {
        Some(stated) => stated,
        None => match stream_size(method, &bundle[size..], expanded_size, members)? {
            Some(stream) => (size + stream) as u64,
            None => return refuse("has a payload that is corrupt or cut short".into()),
        },
    };
    let Some(whole) = part(bundle, 0, total_size).filter(|whole| whole.end >= size) else {
        return refuse(format!("claims {total_size} bytes, but has {}", bundle.len()));
    };
    let (payload, checksum) =
        (start + size..start + whole.end, Checksum::Bundle { md5_prefix: hash, version: bundle[4] });
    Some((Content::Compressed(Compressed { payload, method, expanded_size, checksum }), start + whole.end))
}

/// The most bytes that the bundle with this header can have.
pub(super) fn largest_size(head: &[u8]) -> Option<u64> {
    // Both methods store what they cannot compress, in blocks with a header of a few bytes.
    const GROWTH: u64 = 64;
    let Header { size, total_size, expanded_size, .. } = Header::read(head).ok()?;
    Some(
        total_size
            .unwrap_or_else(|| expanded_size + expanded_size / GROWTH + GROWTH + size as u64)
            .max(size as u64),
    )
}

/// Whether a known header is followed by the start of its kind of stream.
pub(super) fn has_payload(bundle: &[u8]) -> bool {
    let payload = |version| bundle.get([20, 24, 32][usize::from(version) - 1]..).unwrap_or_default();
    match *bundle {
        [_, _, _, _, version @ 1..=3, 0, 0, 0, ..] => {
            matches!(payload(version), [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..])
        }
        [_, _, _, _, version @ 1..=3, 0, 1, 0, ..] => payload(version).starts_with(b"\x28\xb5\x2f\xfd"),
        _ => false,
    }
}

struct Header {
    size: usize,
    /// Version 1 does not state it.
    total_size: Option<u64>,
    method: Method,
    expanded_size: u64,
    hash: u64,
}

impl Header {
    fn read(bundle: &[u8]) -> Result<Self, String> {
        let cut_short = || format!("ends at byte {}, inside its header", bundle.len());
        let (version, method) = number::<2>(bundle, 4).zip(number::<2>(bundle, 6)).ok_or_else(cut_short)?;
        let (total_size, expanded_size, hash_at) = match version {
            1 => (None, number::<4>(bundle, 8), 12),
            2 => (number::<4>(bundle, 8), number::<4>(bundle, 12), 16),
            3 => (number::<8>(bundle, 8), number::<8>(bundle, 16), 24),
            _ => return Err(format!("has version {version}, and the known ones are 1 to 3")),
        };
        let method = match method {
            0 => Method::Zlib,
            1 => Method::Zstd,
            _ => return Err(format!("has method {method}, which is neither zlib (0) nor zstd (1)")),
        };
        let (expanded_size, hash) = expanded_size.zip(number::<8>(bundle, hash_at)).ok_or_else(cut_short)?;
        Ok(Self { size: hash_at + 8, total_size, method, expanded_size, hash })
    }
}

/// Compresses a plain bundle with the version and method of `old`, which whatever read that can read too.
pub(super) fn write(old: &[u8], method: Method, plain: &[u8]) -> Option<Vec<u8>> {
    let payload = compress(method, plain).ok()?;
    let narrow = |size: usize| Some(u32::try_from(size).ok()?.to_le_bytes());
    let sizes = match number::<2>(old, 4)? {
        1 => narrow(plain.len())?.to_vec(),
        2 => [narrow(24 + payload.len())?, narrow(plain.len())?].concat(),
        _ => [32 + payload.len(), plain.len()].map(|size| (size as u64).to_le_bytes()).concat(),
    };
    Some([&old[..8], &sizes, &Md5::digest(plain)[..8], &payload].concat())
}

fn compress(method: Method, plain: &[u8]) -> io::Result<Vec<u8>> {
    if let Method::Zstd = method {
        let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
        // The entries are nearly alike, and far apart.
        compressor.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
        return compressor.compress(plain);
    }
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(plain)?;
    encoder.finish()
}

/// The length of the compressed stream at the start of `bytes`, unless it is corrupt. The outer `None` is that
/// of `members`, which pays for the search.
fn stream_size(
    method: Method,
    bytes: &[u8],
    expanded_size: u64,
    members: &mut Members,
) -> Option<Option<usize>> {
    if let Method::Zstd = method {
        let size = zstd::zstd_safe::find_frame_compressed_size(bytes).ok();
        return members.spend(size.unwrap_or(bytes.len()) as u64).map(|()| size);
    }
    // Only decoding finds the end of a zlib stream.
    let (mut decoder, mut discarded) = (Decompress::new(true), vec![0; 1 << 16]);
    while decoder.total_out() <= expanded_size {
        let (read, written) = (decoder.total_in(), decoder.total_out());
        let status = decoder.decompress(&bytes[read as usize..], &mut discarded, FlushDecompress::None);
        let progress = (decoder.total_in() - read).max(decoder.total_out() - written);
        members.spend(progress)?;
        match status {
            Ok(Status::StreamEnd) => return Some(Some(decoder.total_in() as usize)),
            Ok(_) if progress > 0 => {}
            _ => break,
        }
    }
    Some(None)
}
