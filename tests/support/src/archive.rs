//! Builds archives, offload binaries, and the libraries that refer to kpack archives.

use std::io::{Cursor, Write};

use rmpv::Value;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::command::Folder;
use super::metadata::{encode, list};
use super::object::*;

/// The name `a -> b` makes a symbolic link.
pub fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        if let Some((link, target)) = name.split_once(" -> ") {
            writer.add_symlink(link, target, SimpleFileOptions::default()).unwrap();
            continue;
        }
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn map<K: Into<Value>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

/// An archive that has the sample object for each of these bundles of `lib/libk.so`.
pub fn kpack(target: &str, bundles: &[u32], is_compressed: bool) -> Vec<u8> {
    let code = Object::sample().0;
    let about = || map([("ordinal", 0.into()), ("original_size", code.len().into())]);
    let toc = map(bundles.iter().map(|index| (format!("lib/libk.so#{index}"), map([(target, about())]))));
    let (payload, scheme, blobs) = if is_compressed {
        let frame = zstd::bulk::compress(&code, 3).unwrap();
        let sizes = [1, frame.len() as u32].map(u32::to_le_bytes).concat();
        ([sizes, frame].concat(), "zstd-per-kernel", ("zstd_offset", 16.into()))
    } else {
        let blob = map([("offset", 16.into()), ("size", code.len().into())]);
        (code.clone(), "none", ("blobs", list([blob])))
    };
    let table = encode(&map([("compression_scheme", scheme.into()), blobs, ("toc", toc)]));
    [b"KPAK\x01\0\0\0", &(16 + payload.len() as u64).to_le_bytes()[..], &payload, &table].concat()
}

/// The host library, with its two bundles moved out to `../.kpack/k_TARGET.kpack`.
pub fn library_with_kpack_reference() -> Vec<u8> {
    let mut library = Object::fixture("libhost.so");
    let (wrappers, fat_binary) = (library.contents(".hipFatBinSegment"), library.contents(".hip_fatbin"));
    for (wrapper, index) in wrappers.step_by(24).zip(0..) {
        library = library.put(wrapper, (0, 4), 0x4b50_4948).put(wrapper, (16, 8), index);
    }
    library.0[fat_binary].fill(0);
    let reference = map([
        ("kpack_search_paths", list(["../.kpack/k_@GFXARCH@.kpack"])),
        ("kernel_name", "lib/libk.so".into()),
    ]);
    let mut library = library.with_contents(".hip_fatbin", &encode(&reference));
    let names = library.contents(".shstrtab");
    let name = names.start + memchr::memmem::find(&library.0[names], b".hip_fatbin").unwrap();
    library.0[name..][..9].copy_from_slice(b".kpackrf\0");
    library.0
}

pub fn static_archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (name, bytes) in files {
        archive.extend(format!("{:<48}{:<10}`\n", format!("{name}/"), bytes.len()).bytes());
        archive.extend(*bytes);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

/// A header, an entry, two pairs of strings, their text, and the image.
pub fn offload_binary(processor: &str, image: &[u8]) -> Vec<u8> {
    let text = format!("triple\0amdgcn-amd-amdhsa\0arch\0{processor}\0");
    let start = 104 + text.len();
    let numbers = [start + image.len(), 32, 40, 0, 72, 2, start, image.len(), 104, 111, 129, 134];
    let numbers = numbers.map(|number| (number as u64).to_le_bytes()).concat();
    [b"\x10\xff\x10\xad\x01\0\0\0", &numbers[..], text.as_bytes(), image].concat()
}

/// An x86-64 object with only these sections.
pub fn host_binary(sections: &[(&str, &[u8])]) -> Object {
    let names = sections.iter().fold("\0.shstrtab\0".to_string(), |names, (name, _)| names + name + "\0");
    let (mut file, mut table, mut name_at) = (Object(vec![0; 64]), Object(vec![0; 64]), 1);
    file.0[..24].copy_from_slice(b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x01\0\x3e\0\x01\0\0\0");
    for (name, contents) in [(".shstrtab", names.as_bytes())].iter().chain(sections) {
        let kind = if name_at == 1 { 3 } else { 1 };
        let fields =
            [(SH_NAME, name_at), (SH_TYPE, kind), (SH_OFFSET, file.0.len()), (SH_SIZE, contents.len())];
        table.0.extend(
            fields
                .into_iter()
                .fold(Object(vec![0; 64]), |it, (field, value)| it.put(0, field, value as u64))
                .0,
        );
        file.0.extend(*contents);
        name_at += name.len() + 1;
    }
    file.header(E_SHENTSIZE, 64).header(E_SHSTRNDX, 1).with_section_table(&table.0)
}

/// A library of two bundles, and an archive for each target with some of them.
pub fn split_library(archives: &[(&str, &[u32])]) -> Folder {
    let archives = archives.iter().zip([true, false]).map(|((target, bundles), is_compressed)| {
        (format!(".kpack/k_{target}.kpack"), kpack(target, bundles, is_compressed))
    });
    let files: Vec<_> = archives.chain([("lib/libk.so".into(), library_with_kpack_reference())]).collect();
    Folder::with(&files.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])).collect::<Vec<_>>())
}
