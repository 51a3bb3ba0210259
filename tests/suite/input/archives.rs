//! Archives and host files, with device code in them in every way that people ship it.

use std::fs::File;

use hsa_loader::{Verifier, scan_path};
use serde_json::json;

use super::containers::found;
use crate::support::archive::{kpack, zipped};
use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::command::{Folder, Ran, command};
use crate::support::object::*;
use crate::support::tools::{build, host_object};
use crate::support::{assert_mentions, findings, fixture, project_file};

fn kinds_and_targets(file: &[u8]) -> Vec<String> {
    let reports = Verifier::new().check_all(file);
    assert_eq!(findings(&reports), []);
    let mut found: Vec<_> = reports
        .iter()
        .map(|report| format!("{} {}", report.kind().unwrap(), report.target().unwrap()))
        .collect();
    found.sort();
    found
}

fn compile(flags: &str, then: &[&str]) -> Vec<u8> {
    host_object(&format!("--offload-arch=gfx1030 --offload-arch=gfx90a {flags}"), then)
}

#[test]
#[ignore = "needs clang"]
fn every_kind_of_clang_output_gives_both_targets() {
    let windows = "--target=x86_64-pc-windows-msvc";
    let link = "lld-link-22 /dll /noentry /force:unresolved in.obj /out:out.dll";
    let outputs = [
        ("code-object", compile("-o out", &[])),
        ("code-object", compile("--offload-compress -o out", &[])),
        ("code-object", compile("--offload-new-driver -o out", &[])),
        ("code-object", compile("-o in.o", &["llvm-ar-22 rc out in.o"])),
        ("code-object", compile(&format!("{windows} -o out"), &[])),
        ("code-object", compile(&format!("{windows} -o in.obj"), &[link, "mv out.dll out"])),
        ("bitcode", compile("-fgpu-rdc --no-offload-new-driver -o out", &[])),
        ("bitcode", compile("-fgpu-rdc --offload-new-driver -o out", &[])),
    ];
    for (index, (kind, file)) in outputs.into_iter().enumerate() {
        assert_eq!(
            kinds_and_targets(&file),
            [format!("{kind} gfx1030"), format!("{kind} gfx90a")],
            "{index}"
        );
    }
}

#[test]
#[ignore = "needs Python"]
fn a_deflated_wheel_gives_its_members_and_a_damaged_one_hides_no_neighbour() {
    let files = [("a.co", &Object::sample().0[..]), ("notes.txt", b"text"), ("b.co", &Object::rdna().0)];
    let mut wheel = build(&files, &["python3 -m zipfile -c out a.co notes.txt b.co"]).unwrap();
    assert_eq!(found(&wheel), ["a.co / gfx90a", "b.co / gfx1030"]);
    wheel[200..220].fill(0xff);
    let found = found(&wheel);
    assert_eq!([&found[0], found.last().unwrap()], ["a.co / container-damaged", "b.co / gfx1030"]);
}

#[test]
fn code_is_found_at_any_alignment_and_a_magic_number_alone_is_no_finding() {
    let plain = bundle(&[HOST, ("gfx90a", &Object::sample().0)]);
    let decoys: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__ CCOB \x10\xff\x10\xad \x7fELF\x02\x01\x01\x40 ";
    let mut host = fixture("libhost.so");
    let mut expected = found(&host);
    for (code, place) in
        [(Object::rdna().0, "gfx1030"), (compressed(&plain, 3, 1), "gfx90a"), (plain.clone(), "gfx90a")]
    {
        host.extend(decoys.repeat(3));
        expected.push(format!("at {:#x} / {place}", host.len()));
        host.extend(code);
    }
    host.extend(decoys);
    assert_eq!(found(&host), expected);
}

#[test]
fn a_kpack_archive_opens_with_or_without_compression() {
    for is_compressed in [false, true] {
        let archive = kpack("gfx90a", &[0, 1], is_compressed);
        assert_eq!(found(&archive), ["lib/libk.so#0 / gfx90a", "lib/libk.so#1 / gfx90a"]);
        assert_eq!(found(&archive[..archive.len() - 1]), ["container-damaged"]);
    }
}

#[test]
#[ignore = "needs clang"]
fn what_is_not_opened_is_named_and_never_passes_for_checked() {
    for (file, what) in [
        (compile("-flto -o out", &[]), "host bitcode"),
        (compile("-o in.o", &["llvm-ar-22 rc --thin out in.o"]), "a thin archive"),
    ] {
        let folder = Folder::with(&[("closed", &file), ("k.co", &Object::sample().0)]);
        for line in ["verify closed", "load closed"] {
            let alone = folder.run(line);
            assert_mentions(&alone.stdout, &[what, "error[no-device-code]"]);
        }
        assert_mentions(
            &folder.run("verify . --target gfx90a").stdout,
            &[what, "no errors", "nothing is known"],
        );
    }
}

#[test]
fn a_directory_and_standard_input_are_inputs() {
    let (sample, library) = (Object::sample().0, fixture("libhost.so"));
    let folder =
        Folder::with(&[("a/b/k.co", &sample), ("notes", b"text"), ("z.whl", &zipped(&[("l", &library)]))]);
    let summary = &folder.run("verify . --format json").json()["summary"];
    assert_eq!([&summary["files"], &summary["objects"], &summary["errors"]], [2, 5, 0]);
    assert_eq!(scan_path(folder.0.path()).unwrap().flatten().count(), 5);

    let library = File::open(project_file("tests/fixtures/libhost.so")).unwrap();
    let piped = Ran::of(command(["verify", "-", "--format", "json"]).stdin(library));
    assert_eq!(piped.json()["summary"]["objects"], json!(4));
}

#[test]
fn a_file_is_known_by_its_contents_and_not_its_name() {
    let file = compressed(&bundle(&[HOST, ("gfx90a", &Object::sample().0)]), 3, 1);
    let ran = Folder::with(&[("kernel.hsaco", &file)]).run("verify kernel.hsaco --target gfx90a");
    assert_mentions(&ran.stdout, &["ok: 1 object, 2 kernels"]);
}

#[test]
fn a_library_that_would_crash_the_dynamic_loader_is_an_error() {
    let library = || Object::fixture("libhost.so");
    let (table, last) = (library().segments(6)[0], *library().segments(1).last().unwrap());
    for (damaged, cause) in [
        (library().put(table, P_VADDR, 1 << 30), "lie in no loadable segment"),
        (library().put(last, P_OFFSET, library().get(last, P_OFFSET) + 1), "so it cannot be mapped"),
        (library().put(last, P_FILESZ, 1 << 30), "a loadable segment of the host file ends at"),
    ] {
        let reports = Verifier::new().check_all(&damaged.0);
        assert_mentions(findings(&reports)[0].message(), &[cause]);
        assert_eq!(reports.iter().filter(|report| report.kind().is_some()).count(), 4);
    }
}

#[test]
fn list_names_and_extract_writes_each_object_under_a_name_of_our_own() {
    let (sample, rdna) = (Object::sample().0, Object::rdna().0);
    let folder = Folder::with(&[("in.zip", &zipped(&[("../../escape", &sample), ("/b.co", &rdna)]))]);
    assert_mentions(
        &folder.run("list in.zip").stdout,
        &["gfx90a", "in.zip › ../../escape", "2 objects, 4 kernels"],
    );
    assert_eq!(folder.run("list in.zip --format json").json()["objects"][1]["bytes"], json!(rdna.len()));

    assert_eq!(folder.run("extract in.zip -o all").code, 0);
    assert_eq!([folder.read("all/0000-gfx90a.hsaco"), folder.read("all/0001-gfx1030.hsaco")], [sample, rdna]);
    folder.run("extract in.zip -o one --target gfx1030");
    assert_eq!(std::fs::read_dir(folder.0.path().join("one")).unwrap().count(), 1);
}
