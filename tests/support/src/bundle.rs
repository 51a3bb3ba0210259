//! Builds offload bundles from the specification.

use md5::{Digest, Md5};

pub const HOST: (&str, &[u8]) = ("host-x86_64-unknown-linux-gnu-", b"");

/// An id that is only a target gets HIP's usual prefix.
pub fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let full_id =
        |id: &str| if id.starts_with("gfx") { format!("hipv4-amdgcn-amd-amdhsa--{id}") } else { id.into() };
    let mut bytes = [b"__CLANG_OFFLOAD_BUNDLE__", &(entries.len() as u64).to_le_bytes()[..]].concat();
    let mut offset = bytes.len() + entries.iter().map(|(id, _)| 24 + full_id(id).len()).sum::<usize>();
    for (id, code) in entries {
        bytes.extend(
            [offset, code.len(), full_id(id).len()].map(|number| (number as u64).to_le_bytes()).concat(),
        );
        bytes.extend(full_id(id).bytes());
        offset += code.len();
    }
    bytes.extend(entries.iter().flat_map(|(_, code)| *code));
    bytes
}

/// Method 0 is zlib and 1 is zstd.
pub fn compressed(plain: &[u8], version: u16, method: u16) -> Vec<u8> {
    let payload = match method {
        0 => std::io::Read::bytes(std::io::BufReader::new(flate2::read::ZlibEncoder::new(
            plain,
            Default::default(),
        )))
        .map(Result::unwrap)
        .collect(),
        _ => zstd::bulk::compress(plain, 3).unwrap(),
    };
    let sizes = match version {
        1 => (plain.len() as u32).to_le_bytes().to_vec(),
        2 => [24 + payload.len() as u32, plain.len() as u32].map(u32::to_le_bytes).concat(),
        _ => [32 + payload.len() as u64, plain.len() as u64].map(u64::to_le_bytes).concat(),
    };
    [b"CCOB", &version.to_le_bytes()[..], &method.to_le_bytes(), &sizes, &Md5::digest(plain)[..8], &payload]
        .concat()
}

/// A small compressed bundle that expands to the sample and a lot of padding.
pub fn bundle_of_64_mib() -> Vec<u8> {
    let mut padded = bundle(&[("gfx90a", &super::object::Object::sample().0)]);
    padded.resize(64 << 20, 0);
    compressed(&padded, 3, 1)
}
