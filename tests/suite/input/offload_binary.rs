//! OffloadBinary 2 and 3, laid out as `llvm-offload-binary` of LLVM 23 and 24 writes them.

use hsa_loader::{Rule, Verifier};

use crate::support::archive::host_binary;
use crate::support::object::Object;
use crate::support::{findings, rules};

const AMD: &str = "amdgpu9.0a-amd-amdhsa";

/// Each entry has its flags, triple, processor and image. No terminator follows a value, since its length is stated.
fn binary(version: u64, entries: &[(u64, &str, &str, &[u8])]) -> Vec<u8> {
    let header_bytes = if version == 2 { 32 } else { 40 };
    let (strings, mut data) = (header_bytes + 40 * entries.len(), b"arch\0triple\0".to_vec());
    let (keys, mut table, mut pairs) = (strings + 48 * entries.len(), Vec::new(), Vec::new());
    for (index, (flags, triple, processor, image)) in entries.iter().enumerate() {
        let mut add = |bytes: &[u8]| {
            data.extend(bytes);
            [keys + data.len() - bytes.len(), bytes.len()]
        };
        pairs
            .extend([&[keys][..], &add(processor.as_bytes()), &[keys + 5], &add(triple.as_bytes())].concat());
        table.extend(
            [&[(flags << 32 | 0x4_0001) as usize, strings + 48 * index, 2][..], &add(image)].concat(),
        );
    }
    let header = [(version << 32 | 0xad10_ff10) as usize, keys + data.len(), header_bytes, entries.len(), 0];
    let numbers = [&header[..header_bytes / 8], &table, &pairs].concat();
    numbers.into_iter().flat_map(|number| (number as u64).to_le_bytes()).chain(data).collect()
}

fn mixed(version: u64) -> Vec<u8> {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    let entries = [
        (1, "", "", &[][..]),
        (0, AMD, "gfx90a", &cdna),
        (0, "nvptx64-nvidia-cuda", "sm_90", b"not ours"),
        (0, "amdgcn-amd-amdhsa", "gfx1030", &rdna),
    ];
    binary(version, &entries)
}

#[track_caller]
fn assert_holds_both_objects(binary: &[u8]) {
    let in_section = |name| host_binary(&[(name, binary)]).0;
    for file in [binary.to_vec(), in_section(".llvm.offloading"), in_section(".rodata")] {
        let reports = Verifier::new().check_all(&file);
        let targets: Vec<_> =
            reports.iter().filter_map(|report| Some(report.target()?.to_string())).collect();
        assert_eq!((targets.join(" "), findings(&reports)), ("gfx90a gfx1030".into(), vec![]));
    }
}

#[test]
fn each_image_for_an_amd_gpu_is_found() {
    assert_holds_both_objects(&mixed(2));
    assert_holds_both_objects(&mixed(3));
}

#[test]
fn a_compressed_binary_is_expanded() {
    let plain = mixed(3);
    let zlib = flate2::read::ZlibEncoder::new(&plain[40..], Default::default());
    let zlib = std::io::Read::bytes(std::io::BufReader::new(zlib)).map(Result::unwrap).collect();
    for payload in [zstd::bulk::compress(&plain[40..], 3).unwrap(), zlib] {
        let file = Object([&plain[..40], &payload].concat());
        assert_holds_both_objects(
            &file.put(8, (0, 8), 40 + payload.len() as u64).put(32, (0, 8), plain.len() as u64).0,
        );
    }
}

#[test]
fn what_cannot_be_read_is_reported() {
    let found = |file: &[u8]| rules(&findings(&Verifier::new().check_all(file)));
    let with = |at, value| Object(mixed(3)).put(at, (0, 4), value).0;
    assert!(found(&with(4, 4)).contains(&Rule::CONTAINER_UNSUPPORTED));
    // The count of entries, the size that it expands to, and the size of the last image.
    for at in [24, 32, 40 + 3 * 40 + 32] {
        assert_eq!(found(&with(at, 1 << 30)), [Rule::CONTAINER_DAMAGED], "{at}");
    }
    let foreign = |count| binary(3, &vec![(0, "nvptx64", "sm_90", &[][..]); count]);
    assert_eq!(
        [found(&foreign(4096)), found(&foreign(4097))],
        [[Rule::NO_DEVICE_CODE], [Rule::LIMIT_EXCEEDED]]
    );
}
