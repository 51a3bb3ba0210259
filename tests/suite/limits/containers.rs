use hsa_loader::{Report, Verifier};
use rmpv::Value;

use super::{assert_edge, verdict};
use crate::support::archive::*;
use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::command::Folder;
use crate::support::fixture;
use crate::support::metadata::{encode, list};
use crate::support::object::Object;

/// A compressed bundle of this many bytes that claims to expand to so many.
fn claiming(bytes: usize, claim: usize) -> Vec<u8> {
    let mut file = Object(compressed(b"x", 3, 1)).put(16, (0, 8), claim as u64).0;
    file.resize(bytes, 0);
    Object(file).put(8, (0, 8), bytes as u64).0
}

#[test]
fn entries_in_a_bundle() {
    assert_edge(4096, "the limit is 4096", |count| verdict(&bundle(&vec![HOST; count])));
}

#[test]
fn nesting() {
    let nest = |depth, wrap: fn(&[u8]) -> Vec<u8>| {
        verdict(&(0..depth).fold(Object::sample().0, |inner, _| wrap(&inner)))
    };
    assert_edge(12, "more than 12 deep", |depth| nest(depth, |inner| zipped(&[("inner", inner)])));
    assert_edge(6, "more than 12 deep", |depth| nest(depth, |inner| bundle(&[("gfx90a", inner)])));
}

#[test]
fn entries_that_share_their_bytes() {
    assert_edge(16, "16 times its size", |count| {
        let mut entries = vec![("gfx90a", &[][..]); count];
        let code = vec![1; 100_000];
        entries[count - 1].1 = &code;
        let sizes = (0..count).map(|index| 40 + index * (24 + "hipv4-amdgcn-amd-amdhsa--gfx90a".len()));
        verdict(&sizes.fold(Object(bundle(&entries)), |file, at| file.put(at, (0, 8), 100_000)).0)
    });
}

#[test]
fn damaged_parts_in_a_row() {
    assert_edge(31, "32 parts in a row", |count| verdict(&b"CCOB\x02\0\x09\0".repeat(count)));
}

#[test]
fn one_expanded_part() {
    assert_edge(8 << 30, "the limit is 8589934592", |claim| verdict(&claiming(20 << 20, claim)));
}

#[test]
fn all_that_is_taken_out() {
    assert_edge(500 * 1000 + (256 << 20) - 4096, "500 times the input's size", |claim| {
        verdict(&claiming(1000, claim))
    });
}

#[test]
fn members_however_small() {
    // Each takes 60 bytes of the archive.
    let padded = |count| {
        let mut file = compressed(&static_archive(&vec![("m", &[][..]); count]), 3, 1);
        file.resize(30_000, 0);
        file
    };
    let last = (500 * 30_000 + (256 << 20) - 4096 - 8) / (60 + 4096 + 2 * "bundle 0".len());
    assert_edge(last, "500 times the input's size", |count| verdict(&padded(count)));
}

/// The document with one more key, whose value brings it to this size.
fn padded(document: &[u8], size: usize) -> Vec<u8> {
    let padding = size - document.len() - 7;
    [&[document[0] + 1], &document[1..], b"\xa1x\xc6", &(padding as u32).to_be_bytes(), &vec![0; padding]]
        .concat()
}

#[test]
fn findings_of_many_objects() {
    let object =
        Object::sample().set("0/.name", "n".repeat(4000)).set("0/.args", list(vec![Value::Nil; 20_000]));
    let file = compressed(&bundle(&[("gfx90a", &object.0[..]); 4]), 3, 1);
    let reports = Verifier::new().check_all(&file);
    assert_eq!(reports.iter().map(Report::error_count).sum::<usize>(), 80_000);
    let kept = reports.iter().map(|report| report.findings().len()).sum::<usize>();
    assert!((256 << 20) / 5000 < kept && kept < (257 << 20) / 4000, "{kept}");
}

#[test]
fn the_table_of_a_kpack_archive() {
    let archive = Object(kpack("gfx90a", &[0], false));
    let (start, table) = archive.0.split_at(archive.get(8, (0, 8)) as usize);
    let with = |size| verdict(&[start, &padded(table, size)].concat());
    assert_edge(16 << 20, "table of contents is past the limit of 16777216 bytes", with);
}

#[test]
fn a_reference_to_kpack_archives() {
    let reference = |paths| {
        let entries =
            [("kernel_name", "libk.so".into()), ("kpack_search_paths", list(vec!["k.kpack"; paths]))];
        encode(&Value::Map(entries.map(|(key, value)| (key.into(), value)).into()))
    };
    let library = |reference: &[u8]| verdict(&host_binary(&[(".rocm_kpack_ref", reference)]).0);
    assert_edge(64, "limit of 64 search paths", |paths| library(&reference(paths)));
    assert_edge(65_536, "limit of 65536 bytes", |size| library(&padded(&reference(1), size)));
}

#[test]
fn the_strings_of_an_offload_binary() {
    let with_triple_at = |place: usize| {
        let sound = offload_binary("gfx90a", &Object::sample().0);
        let pairs = [sound[88..104].repeat(place - 1), sound[72..88].to_vec()].concat();
        let fields = [(8, sound.len() + pairs.len()), (40, sound.len()), (48, place)];
        let file = Object([sound, pairs].concat());
        verdict(&fields.into_iter().fold(file, |file, (at, value)| file.put(at, (0, 8), value as u64)).0)
    };
    assert_edge(64, "the limit is 64", with_triple_at);
}

#[test]
fn the_depth_of_side_files() {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    let count_as_one_folder = |depth: usize| {
        let [first, second] = [("gfx90a", "/x"), ("gfx1030", "/y")]
            .map(|(name, step)| name.to_string() + &step.repeat(depth - 1));
        let wheel = zipped(&[(&first, &cdna), (&second, &rdna)]);
        Folder::with(&[("file", &wheel)]).run_capped("verify file --target gfx1030", 100).code == 0
    };
    assert!(count_as_one_folder(16) && !count_as_one_folder(17));
}

#[test]
fn the_name_of_a_member_and_the_id_of_an_entry() {
    let object = fixture("local.hsaco");
    for extra in [0, 1] {
        let id = format!("{:x<1$}", "hip-amdgcn-amd-amdhsa--gfx90a-", 256 + extra);
        let file = zipped(&[(&"n".repeat(1024 + extra), &bundle(&[(&id, &object)]))]);
        let listed = Folder::with(&[("file", &file)]).run_capped("list file --format json", 100).json();
        assert_eq!(listed["objects"][0]["within"][0], "n".repeat(1024));
        assert_eq!(hsa_loader::scan(&file).next().unwrap().unwrap().label(), Some(&id[..256]));
    }
}
