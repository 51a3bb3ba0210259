//! Decompression bombs, and the limits of what is read as a stream.

use super::{REFUSED, assert_edge, verdict};
use crate::support::archive::zipped;
use crate::support::assert_mentions;
use crate::support::bundle::bundle_of_64_mib;
use crate::support::object::Object;
use crate::support::package::*;

#[track_caller]
fn assert_over_the_budget(file: &[u8]) {
    assert_mentions(&verdict(file), &[REFUSED, "500 times the input's size"]);
}

#[test]
fn a_file_of_gigabytes() {
    for compress in [zstd_compressed, bzipped] {
        let zeros = compress(&vec![0; 8 << 20]).repeat(200);
        assert_over_the_budget(&[compress(&Object::sample().0), zeros].concat());
    }
}

#[test]
fn a_stated_size_is_refused_before_anything_is_decompressed() {
    assert_over_the_budget(&gzipped(&tar_header("k.co", 1 << 40)));
    assert_over_the_budget(&Object(aks2(&[])).put(4, (0, 4), u32::MAX.into()).0);
}

#[test]
fn a_million_empty_members() {
    let members = zstd_compressed(&tar_header("m", 0).repeat(10_000)).repeat(100);
    assert_over_the_budget(&members);
}

#[test]
fn members_that_each_stay_within_a_files_budget() {
    let bundle = bundle_of_64_mib();
    let tar = zstd_compressed(&tarred(&[("k", &bundle[..]); 500]));
    let inner = zstd_compressed(&tarred(&[("zeros", &vec![0; 64 << 20])]));
    let names: Vec<_> = (0..20).map(|number| number.to_string()).collect();
    assert_over_the_budget(&tar);
    assert_over_the_budget(&zipped(&Vec::from_iter(names.iter().map(|name| (&name[..], &inner[..])))));
}

#[test]
fn an_image_that_uses_one_layer_without_end() {
    let layer = tarred(&[("zeros", &vec![0; 1 << 20])]);
    assert_over_the_budget(&zstd_compressed(&docker_images(&[layer], &[("k", &[0; 20_000])])));
}

#[test]
fn hard_links_to_one_large_file() {
    let mut object = Object::sample().0;
    object.resize(16 << 20, 0);
    let links = Vec::from_iter((0..5000).map(|number| format!("{number}.co => k.co")));
    let links = links.iter().map(|link| (&link[..], &[][..]));
    let files = Vec::from_iter([("k.co", &object[..])].into_iter().chain(links));
    assert_over_the_budget(&zstd_compressed(&tarred(&files)));
}

#[test]
fn symbolic_links_to_one_large_file_or_through_each_other() {
    let mut object = Object::sample().0;
    object.resize(16 << 20, 0);
    let links = Vec::from_iter((0..5000).map(|number| format!("{number}/l.co -> ../k.co")));
    let files = Vec::from_iter(links.iter().map(|link| (&link[..], &[][..])).chain([("k.co", &object[..])]));
    assert_over_the_budget(&zipped(&files));
    let circle = format!("k.co -> {}k.co", "1/../".repeat(200));
    assert_over_the_budget(&zstd_compressed(&tarred(&[&files[..5000], &[(&circle, &[][..])]].concat())));
}

#[test]
fn a_sparse_member_costs_its_holes_only_if_it_may_be_code() {
    let sparse = |data: &[u8]| {
        let map = format!("GNU.sparse.map=0,{}", data.len());
        pax_member(&["GNU.sparse.size=1000000000000", &map], data)
    };
    assert_over_the_budget(&sparse(&Object::sample().0));
    assert_mentions(
        &verdict(&[sparse(b"log"), tarred(&[("l", &Object::sample().0)])].concat()),
        &["ok: 1 object"],
    );
}

#[test]
fn the_manifest_of_an_image() {
    let (layer, name) = (tarred(&[("k.co", &Object::sample().0)]), "1".repeat(64));
    let with_manifest_of = |size: usize| {
        let mut manifest = format!(r#"[{{"Layers": ["{name}"]}}]"#).into_bytes();
        manifest.resize(size, b' ');
        verdict(&tarred(&[(&name, &layer), ("manifest.json", &manifest)]))
    };
    assert_edge(4 << 20, "manifest is past the limit of 4194304 bytes", with_manifest_of);
}

#[test]
fn nesting() {
    let nest =
        |depth, wrap: Compressor| verdict(&(0..depth).fold(Object::sample().0, |inner, _| wrap(&inner)));
    assert_edge(12, "more than 12 deep", |depth| nest(depth, gzipped));
    assert_edge(12, "more than 12 deep", |depth| nest(depth, |inner| gzipped(&tarred(&[("k", inner)]))));
}

#[test]
fn the_header_of_a_member() {
    // A block that announces the name, the name with a zero after it, and the member's own block.
    let with_name_of = |size: usize| verdict(&tarred(&[(&"n".repeat(size), b"")]));
    assert_edge((1 << 20) - 1024 - 1, "header is past the limit of 1048576 bytes", with_name_of);
    let with_name_of = |size: usize| verdict(&rpm(&cpio(&[(&"n".repeat(size), b"")])));
    assert_edge((1 << 20) - 1, "header is past the limit of 1048576 bytes", with_name_of);
}
