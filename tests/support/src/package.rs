//! Builds compressed files, packages and container images.

use std::io::{Read, Write};

use serde_json::json;
use tar::EntryType;

use super::archive::static_archive;

/// A member is a path and its data. The path `a/` makes a folder, `a -> b` a symbolic link, and `a => b` a hard link.
pub type Files<'a> = [(&'a str, &'a [u8])];

pub type Compressor = fn(&[u8]) -> Vec<u8>;

pub const COMPRESSORS: [Compressor; 4] = [gzipped, zstd_compressed, xz_compressed, bzipped];

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd_compressed(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 3).unwrap()
}

pub fn xz_compressed(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn bzipped(bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    bzip2::read::BzEncoder::new(bytes, Default::default()).read_to_end(&mut compressed).unwrap();
    compressed
}

/// The header of a file, without its data.
pub fn tar_header(path: &str, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_path(path).unwrap();
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().into()
}

pub fn tarred(files: &Files) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, data) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(data.len() as u64);
        header.set_mode(0o755);
        let (kind, link) = match (path.split_once(" -> "), path.split_once(" => ")) {
            (Some(link), _) => (EntryType::Symlink, Some(link)),
            (_, Some(link)) => (EntryType::Link, Some(link)),
            _ if path.ends_with('/') => (EntryType::Directory, None),
            _ => (EntryType::Regular, None),
        };
        header.set_entry_type(kind);
        match link {
            Some((path, target)) => builder.append_link(&mut header, path, target).unwrap(),
            None => builder.append_data(&mut header, path, *data).unwrap(),
        }
    }
    builder.into_inner().unwrap()
}

/// `a => b` is another name of the file `b`, and must come before it.
pub fn cpio(files: &Files) -> Vec<u8> {
    let mut archive = Vec::new();
    for (path, data) in files.iter().chain(&[("TRAILER!!!", &[][..])]) {
        let (name, file) = path.split_once(" => ").unwrap_or((path, path));
        let inode = files.iter().position(|(path, _)| *path == file).unwrap_or(0);
        let names = 1 + files.iter().filter(|(path, _)| path.ends_with(&format!(" => {file}"))).count();
        let (name, mode, data) = match name.split_once(" -> ") {
            Some((name, target)) => (name, 0o120_777, target.as_bytes()),
            None => (name, 0o100_644, *data),
        };
        let fields = [inode, mode, 0, 0, names, 0, data.len(), 0, 0, 0, 0, name.len() + 1, 0];
        let fields = fields.map(|field| format!("{field:08X}")).concat();
        for part in [format!("070701{fields}{name}\0").as_bytes(), data] {
            archive.extend(part);
            archive.resize(archive.len().next_multiple_of(4), 0);
        }
    }
    archive
}

/// `data` is a tar file, compressed or not.
pub fn deb(data: &[u8]) -> Vec<u8> {
    static_archive(&[("debian-binary", b"2.0\n"), ("control.tar", b"odd"), ("data.tar", data)])
}

/// `payload` is a cpio archive, compressed or not. Each header has one entry and 5 bytes of data.
pub fn rpm(payload: &[u8]) -> Vec<u8> {
    let header = [&b"\x8e\xad\xe8\x01\0\0\0\0\0\0\0\x01\0\0\0\x05"[..], &[0; 21]].concat();
    [&b"\xed\xab\xee\xdb"[..], &[0; 92], &header, &[0; 3], &header, payload].concat()
}

/// As RPM 6 writes it: the payload has only each file's number in the header's lists. The files are as for [`cpio`].
pub fn rpm_6(files: &Files) -> Vec<u8> {
    let (mut names, mut modes, mut inodes, mut sizes, mut payload) = (vec![], vec![], vec![], vec![], vec![]);
    for (number, (path, data)) in files.iter().enumerate() {
        let (name, file) = path.split_once(" => ").unwrap_or((path, path));
        let inode = files.iter().position(|(path, _)| *path == file).unwrap();
        let (name, mode, data, size) = match name.split_once(" -> ") {
            Some((name, target)) => (name, 0o120_777_u16, target.as_bytes(), target.len()),
            None => (name, 0o100_644, *data, files[inode].1.len()),
        };
        names.extend(name.bytes().chain([0]));
        modes.extend(mode.to_be_bytes());
        inodes.extend((inode as u32).to_be_bytes());
        sizes.extend((size as u64).to_be_bytes());
        payload.extend([format!("07070X{number:08x}\0\0").as_bytes(), data].concat());
        payload.resize(payload.len().next_multiple_of(4), 0);
    }
    let (zeros, mut index, mut data) = (vec![0; 4 * files.len()], Vec::new(), Vec::<u8>::new());
    let lists =
        [(5008, 5, &sizes), (1096, 4, &inodes), (1037, 4, &zeros), (1116, 4, &zeros), (1030, 3, &modes)];
    for (tag, kind, values) in lists.into_iter().chain([(1117, 8, &names), (1118, 8, &b"/\0".to_vec())]) {
        let count = if tag == 1118 { 1 } else { files.len() };
        index.extend([tag, kind, data.len(), count].map(|field| (field as u32).to_be_bytes()).concat());
        data.extend(values);
    }
    let intro =
        [0x8ead_e801, 0, index.len() / 16, data.len()].map(|field| (field as u32).to_be_bytes()).concat();
    [&rpm(&[])[..136], &intro, &index, &data, &payload, &cpio(&[])].concat()
}

/// A member of a tar file with these pax records, each `key=value`.
pub fn pax_member(records: &[&str], data: &[u8]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    let records = records.iter().map(|record| record.split_once('=').unwrap());
    builder.append_pax_extensions(records.map(|(key, value)| (key, value.as_bytes()))).unwrap();
    let mut member = [builder.get_ref(), &tar_header("k", data.len() as u64)[..], data].concat();
    member.resize(member.len().next_multiple_of(512), 0);
    member
}

pub fn aks2(objects: &Files) -> Vec<u8> {
    let (mut directory, mut code) = (Vec::new(), Vec::<u8>::new());
    for (name, object) in objects {
        let fields = [0, 64, code.len(), object.len(), name.len() + 1];
        directory.extend(fields.map(|field| (field as u32).to_le_bytes()).concat());
        directory.extend(name.bytes().chain([0]));
        code.extend(*object);
    }
    let header = [directory.len() + code.len(), objects.len(), directory.len()];
    let header = header.map(|field| (field as u32).to_le_bytes()).concat();
    [b"AKS2", &header[..], &xz_compressed(&[directory, code].concat())].concat()
}

fn with_blobs(blobs: &[Vec<u8>], name: impl Fn(usize) -> String, last: (&str, serde_json::Value)) -> Vec<u8> {
    let (names, text): (Vec<_>, _) = ((0..blobs.len()).map(name).collect(), last.1.to_string());
    let files = names.iter().zip(blobs).map(|(name, blob)| (&name[..], &blob[..]));
    tarred(&files.chain([(last.0, text.as_bytes())]).collect::<Vec<_>>())
}

/// As `docker save` writes them. Each image is a tag and its layers' numbers, from the bottom up.
pub fn docker_images(layers: &[Vec<u8>], images: &[(&str, &[usize])]) -> Vec<u8> {
    let name = |layer: usize| format!("{layer:064x}/layer.tar");
    let image = |(tag, layers): &(&str, &[usize])| json!({"RepoTags": [tag], "Layers": Vec::from_iter(layers.iter().copied().map(name))});
    with_blobs(layers, name, ("manifest.json", images.iter().map(image).collect()))
}

/// An image of these layers, from the bottom up. Its index also names an attestation, and a platform that is absent.
pub fn oci_image(layers: &[Vec<u8>]) -> Vec<u8> {
    let blob =
        |kind: &str, number: usize| json!({"mediaType": kind, "digest": format!("sha256:{number:064x}")});
    let (count, layer) = (layers.len(), |number| blob("application/vnd.oci.image.layer.v1.tar", number));
    let documents = [
        json!({"layers": Vec::from_iter((0..count).map(layer))}),
        json!({"layers": [blob("application/vnd.in-toto+json", count)]}),
        json!({"manifests": [blob("", 999), blob("", count), blob("", count + 1)]}),
    ];
    let blobs = [layers, &documents.map(|document| document.to_string().into_bytes())].concat();
    let index = json!({"schemaVersion": 2, "manifests": [blob("", count + 2)]});
    with_blobs(&blobs, |number| format!("blobs/sha256/{number:064x}"), ("index.json", index))
}
