//! Decompression into a buffer of the declared size, which the caller has checked against the limits.

use std::io::{self, Read};
use std::ops::Range;

use flate2::{Decompress, FlushDecompress, Status};

use super::blob::Blob;
use super::buffer::Spare;
use super::md5;
use super::package::Extent;
use super::spool::spooled;
use crate::base::limits;
use crate::report::Finding;
use crate::rule::sources::UNCHECKED;
use crate::rule::{Rule, rules};

rules! {
    BUNDLE_HASH_MISMATCH {
        name: "bundle-hash-mismatch",
        severity: Warning,
        problem: "A compressed bundle expands to other bytes than its hash was made from. Either it is \
            corrupt, or a tool rewrote it and kept the hash. HIP does not check the hash. It runs whatever \
            comes out, or what comgr has cached under that hash.",
        help: "fetch or build the file again, and check any step that copies, strips or patches it",
        reference: "Clang Offload Bundler, \"Compression and Decompression\"",
        example: Shell [
            "# Bytes 24 to 31 of this compressed bundle are its hash.",
            "printf 'damaged!' | dd of=compressed.hipfb bs=1 seek=24 conv=notrunc",
            "hsa-loader verify compressed.hipfb",
        ],
        cases: [
            file(1, 0, |change| {
                let file = Object(compressed(&labelled("gfx90a").0, 3, 1));
                let hash = file.get(24, (0, 8));
                file.put(24, (0, 8), hash ^ change)
            }),
        ],
    }

    OUT_OF_MEMORY {
        name: "out-of-memory",
        severity: Error,
        attributes: [AlwaysStopsLoading, HidesCode],
        problem: "There is not enough memory, or room for a temporary file, to decompress a part of the input. \
            It may well be sound, but it is not checked.",
        help: "allow the process more memory, or use fewer threads",
        reference: "hsa-loader, docs/formats.md",
        evidence: UNCHECKED,
        example: Shell [
            "ulimit -d 40000  # 40 MB, and the bundle expands to 64 MB",
            "hsa-loader verify --jobs 1 large.hipfb",
        ],
        #[ignore = "needs the command"]
        cases: [
            command(40, 200, |megabytes| {
                Folder::with(&[("file", &bundle_of_64_mib())]).run_capped("verify file --format json", megabytes)
            }),
        ],
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    Stored,
    Deflate,
    Zlib,
    Zstd,
}

impl Method {
    pub(super) fn decoder<'a>(self, payload: impl io::BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Stored => Box::new(payload),
            Self::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(payload)),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(payload)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(payload)?),
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Checksum {
    /// That of a compressed bundle: the first 8 bytes of the output's MD5.
    Bundle {
        md5_prefix: u64,
        version: u8,
    },
    Crc32(u32),
    None,
}

#[derive(Clone, Debug)]
pub(super) struct Compressed {
    pub(super) payload: Range<usize>,
    pub(super) method: Method,
    pub(super) expanded_size: u64,
    pub(super) checksum: Checksum,
}

/// How one scan decompresses.
#[derive(Clone, Default)]
pub(super) struct Expansion {
    pub(super) spare: Spare,
    pub(super) skips_hashes: bool,
}

impl Compressed {
    pub(super) fn expand<'a>(&self, container: &Blob<'a>, spare: &Spare) -> Result<Blob<'a>, Finding> {
        if let Method::Stored = self.method {
            return Ok(container.slice(self.payload.clone()));
        }
        if matches!(self.checksum, Checksum::Crc32(_))
            && self.expanded_size > limits::ZIP_MEMBER_IN_MEMORY_BYTES
        {
            return self.expand_into_file(container);
        }
        let (payload, size) = (&container[self.payload.clone()], self.expanded_size);
        let Some(mut buffer) = usize::try_from(size).ok().and_then(|size| spare.take(size).ok()) else {
            let message =
                format!("the data claims to expand to {size} bytes, and there is not that much memory");
            return Err(Finding::new(Rule::OUT_OF_MEMORY, message));
        };
        let output = &mut buffer.bytes;
        let outcome = match self.method {
            Method::Zstd => zstd::zstd_safe::decompress(output, payload)
                .map(drop)
                .map_err(|code| zstd::zstd_safe::get_error_name(code).to_lowercase()),
            method => inflate(Decompress::new(matches!(method, Method::Zlib)), payload, output),
        };
        match outcome {
            Err(cause) => {
                Err(damaged(&format!("does not expand to the {size} bytes that it claims: {cause}")))
            }
            Ok(()) if output.len() as u64 != size => {
                Err(damaged(&format!("expands to {} bytes, but claims {size}", output.len())))
            }
            Ok(()) => Ok(buffer.into()),
        }
    }

    /// For a library of gigabytes in a wheel.
    fn expand_into_file<'a>(&self, container: &Blob<'a>) -> Result<Blob<'a>, Finding> {
        let (payload, size) = (Extent::from(container.slice(self.payload.clone())), self.expanded_size);
        let decoder = self.method.decoder(io::BufReader::with_capacity(128 << 10, payload));
        match decoder.and_then(|decoder| spooled(Vec::new(), decoder.take(size + 1), Some(size))) {
            Ok(expanded) if expanded.len() as u64 == size => Ok(expanded),
            Ok(_) => Err(damaged(&format!("does not expand to the {size} bytes that it claims"))),
            Err(error) if matches!(error.kind(), io::ErrorKind::OutOfMemory | io::ErrorKind::StorageFull) => {
                Err(Finding::new(Rule::OUT_OF_MEMORY, format!("the data cannot be expanded: {error}")))
            }
            Err(error) => {
                Err(damaged(&format!("does not expand to the {size} bytes that it claims: {error}")))
            }
        }
    }
}

fn damaged(problem: &str) -> Finding {
    Finding::new(Rule::CONTAINER_DAMAGED, format!("the data {problem}"))
}

fn inflate(mut decoder: Decompress, payload: &[u8], output: &mut Vec<u8>) -> Result<(), String> {
    loop {
        let before = (decoder.total_in(), decoder.total_out());
        match decoder.decompress_vec(&payload[before.0 as usize..], output, FlushDecompress::None) {
            Ok(Status::StreamEnd) => return Ok(()),
            Ok(_) if (decoder.total_in(), decoder.total_out()) != before => {}
            Ok(_) => return Err("the stream does not end there".into()),
            Err(error) => return Err(error.to_string()),
        }
    }
}

impl Checksum {
    /// What to say if the output is not what was compressed.
    pub(super) fn mismatch(self, output: &Blob) -> Option<Finding> {
        match self {
            Self::Bundle { .. } => self.mismatch_with_md5(md5::digests(&[output])[0]),
            Self::Crc32(stated) => {
                let mut crc = flate2::Crc::new();
                for chunk in output.chunks(1 << 20) {
                    crc.update(chunk);
                    output.went_through(chunk.len() as u64);
                }
                // An installer refuses such a zip member, whereas HIP does not look at a bundle's hash.
                unless_equal(Rule::CONTAINER_DAMAGED, stated.into(), crc.sum().into())
            }
            Self::None => None,
        }
    }

    /// The same for a bundle whose output has been hashed.
    pub(super) fn mismatch_with_md5(self, digest: [u8; 16]) -> Option<Finding> {
        let Self::Bundle { md5_prefix, .. } = self else { return None };
        unless_equal(Rule::BUNDLE_HASH_MISMATCH, md5_prefix, u128::from_le_bytes(digest) as u64)
    }
}

fn unless_equal(rule: Rule, stated: u64, found: u64) -> Option<Finding> {
    let message =
        || format!("the data expands to bytes with the checksum {found:#x}, but claims {stated:#x}");
    (stated != found).then(|| Finding::new(rule, message()))
}
