//! Tensile's folders, in the layouts that rocBLAS and hipBLASLt have had.

use std::io::Write;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::archive::zipped;
use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::command::{Folder, Ran};
use crate::support::side_files::*;
use crate::support::{assert_mentions, fixture};

const TUNED: &str = "TensileLibrary_Type_SS_gfx90a";

fn both() -> Files {
    tensile(&["gfx90a", "gfx1030"])
}

fn with(mut files: Files, name: &str, bytes: Vec<u8>) -> Files {
    files.retain(|(other, _)| other != name);
    files.push((name.into(), bytes));
    files
}

fn verify(files: &Files, flags: &str) -> Ran {
    folder(files).run(&format!("verify . {flags}"))
}

#[track_caller]
fn assert_whole(ran: Ran) {
    assert_mentions(&ran.stdout, &["no errors, no warnings", "throughout"]);
}

#[track_caller]
fn assert_fails(ran: Ran, texts: &[&str]) {
    assert_mentions(&ran.stdout, texts);
    assert_eq!(ran.code, 1, "{}", ran.stdout);
}

#[test]
fn each_file_that_a_device_needs_is_missed_and_no_other() {
    for (name, _) in both() {
        let files = inside("a/rocblas/library/", without(both(), &name));
        for folder in [folder(&files), Folder::with(&[("a.whl", &zipped(&borrowed(&files)))])] {
            let ran = folder.run("verify . --target gfx90a");
            match name.contains("gfx1030") {
                true => assert_whole(ran),
                false => assert_fails(ran, &[&format!("`{name}`"), "a/rocblas/library\n", "1 error"]),
            }
        }
    }
}

#[test]
fn helper_kernels_alone_serve_nothing() {
    let files = with(tensile(&["gfx90a"]), "Kernels.so-000-gfx1030.hsaco", kernels("gfx1030", ["a", "b"]));
    assert_fails(verify(&files, "--target gfx1030"), &["no index for gfx1030, only for gfx90a", "1 error"]);
    assert_fails(verify(&without(files, ".dat"), "--target gfx90a"), &["no index for gfx90a\n"]);
}

#[test]
fn a_file_that_is_there_must_be_of_use() {
    let pointer = b"version https://git-lfs.github.com/spec/v1\n".to_vec();
    for (ending, bytes, why) in [
        ("co", kernels("gfx1030", ["tuned_0", "tuned_1"]), "has no code for gfx90a, only gfx1030"),
        ("co", Vec::new(), "holds no code"),
        ("co", pointer.clone(), "holds no code"),
        ("co", kernels("gfx90a", ["tuned_0", "other"]), "lacks 1 kernel: that of solution 1"),
        ("dat", Vec::new(), "is empty or cut short"),
        ("dat", pointer, "is not a Tensile library"),
    ] {
        let name = format!("{TUNED}.{ending}");
        assert_fails(verify(&with(both(), &name, bytes), "--target gfx90a"), &[&format!("`{name}` {why}")]);
    }
}

#[test]
fn without_a_target_a_broken_index_warns_and_only_verify_reads_it() {
    let folder = folder(&without(both(), "SS_gfx90a.co"));
    assert_mentions(
        &folder.run("verify .").stdout,
        &["warning[tensile-file-missing]", "no errors, 1 warning"],
    );
    for line in ["list .", "inspect . --target gfx90a", "extract . --target gfx90a -o out"] {
        let ran = folder.run(line);
        assert!(ran.code == 0 && !(ran.stdout + &ran.stderr).contains("tensile-"), "{line}");
    }
}

#[test]
fn a_device_needs_the_files_of_its_own_xnack_setting() {
    let name = |sign| format!("{TUNED}-xnack{sign}.co");
    let built_for = |signs: &str| {
        let code = kernels("gfx90a", ["tuned_0", "tuned_1"]);
        let helpers = kernels("gfx90a", ["scale", "convert"]);
        let labelled = |sign, code: &[u8]| bundle(&[HOST, (&format!("gfx90a:xnack{sign}"), code)]);
        let mut files = without(without(both(), "SS_gfx90a.co"), "000-gfx90a.hsaco");
        files.extend(
            ['-', '+'].map(|it| (format!("Kernels.so-000-gfx90a-xnack{it}.hsaco"), labelled(it, &helpers))),
        );
        files.extend(signs.chars().map(|sign| (name(sign), labelled(sign, &code))));
        files
    };
    assert_whole(verify(&built_for("-+"), "--target gfx90a"));
    assert_whole(verify(&built_for("+"), "--target gfx90a:xnack+"));
    assert_fails(verify(&built_for("+"), "--target gfx90a"), &["for gfx90a:xnack-", &name('-')]);
    assert_fails(verify(&built_for("-"), "--target gfx90a:xnack+"), &[&name('+')]);
    assert_mentions(
        &verify(&built_for("-"), "--target gfx90a").stdout,
        &[&name('+'), "no errors, 1 warning"],
    );
    assert!(!verify(&built_for("-+"), "--only gfx90a:xnack+").stdout.contains("Tensile"));
    let excluded = verify(&built_for("-+"), &format!("--target gfx90a --exclude {}", name('+')));
    assert_mentions(&excluded.stdout, &["not checked: 1 file that Tensile loads for gfx90a:xnack+"]);
}

#[test]
fn each_processor_may_have_a_subfolder_and_compressed_files() {
    let squeezed = |processor: &str| -> Files {
        let file = |(name, bytes): (String, Vec<u8>)| match name.ends_with(".dat") {
            true => {
                let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(&bytes).unwrap();
                (name + ".zlib", encoder.finish().unwrap())
            }
            false => (name, compressed(&bundle(&[HOST, (processor, &bytes)]), 3, 1)),
        };
        inside(&format!("library/{processor}/"), tensile(&[processor]).into_iter().map(file).collect())
    };
    let files = [squeezed("gfx90a"), squeezed("gfx1030")].concat();
    assert_whole(verify(&files, "--target gfx90a"));
    assert_fails(verify(&files, "--target gfx942"), &["only for gfx90a, gfx1030", "1 error"]);
    let files = without(files, "gfx90a/TensileLibrary_Type_SS_fallback.dat.zlib");
    assert_whole(verify(&files, "--target gfx1030"));
    assert_fails(verify(&files, "--target gfx90a"), &["fallback.dat.zlib` is missing"]);
}

#[test]
fn one_index_may_hold_the_solutions_of_all_processors() {
    let all = [solutions(Some("gfx90a")), solutions(Some("gfx1030")), solutions(None)].concat();
    let index = json!({"solutions": all, "library": {"type": "Single", "index": 0}});
    // JSON is YAML too.
    for (name, bytes) in
        [("TensileLibrary.dat", packed(&index)), ("TensileLibrary.yaml", index.to_string().into())]
    {
        let files = vec![
            (name.into(), bytes),
            ("TensileLibrary_gfx90a.co".into(), kernels("gfx90a", ["tuned_0", "tuned_1"])),
            ("Kernels.so-000-gfx90a.hsaco".into(), kernels("gfx90a", ["source_0", "source_1"])),
        ];
        assert_whole(verify(&files, "--target gfx90a"));
        assert_fails(verify(&files, "--target gfx1030"), &["no code for gfx1030, only gfx90a"]);
        assert_fails(verify(&without(files, ".co"), "--target gfx90a"), &["2 of 4 kernels", "`*gfx90a*co`"]);
    }
}

#[test]
fn the_rows_of_an_old_index_tell_whose_a_solution_is() {
    let solution = |(index, name): (usize, &str)| json!({"name": name, "index": index, "hardwarePredicate": predicate(None), "sizeMapping": {"sourceKernel": false}});
    let all: Vec<_> = ["rdna", "cdna", "unused"].into_iter().enumerate().map(solution).collect();
    let table = json!({
        "type": "Matching",
        "properties": [{"type": "FreeSizeA", "index": 0}],
        "table": [{"key": [64], "value": {"type": "Single", "index": 1}}],
    });
    let rows = json!([
        {"predicate": predicate(Some("gfx1030")), "library": {"type": "Single", "index": 0}},
        {"predicate": predicate(Some("gfx90a")), "library": table},
    ]);
    let index = packed(&json!({"solutions": all, "library": {"type": "Hardware", "rows": rows}}));
    let files = with(Vec::new(), "TensileLibrary.dat", index);
    let with_kernel = |name| with(files.clone(), "TensileLibrary_gfx90a.co", kernels("gfx90a", [name, "b"]));
    assert_whole(verify(&with_kernel("cdna"), "--target gfx90a"));
    assert_fails(verify(&with_kernel("rdna"), "--target gfx90a"), &["1 of 1 kernel", "solution 1"]);
}

#[test]
fn an_index_that_was_only_renamed_serves_nothing() {
    let files = with(
        both(),
        "TensileLibrary_lazy_gfx90a.dat",
        index(&[(Some("gfx1030"), "TensileLibrary_Type_SS_gfx1030")]),
    );
    assert_fails(verify(&files, "--target gfx90a"), &["names no kernel for gfx90a"]);
}

#[test]
fn the_extension_operations_of_hipblaslt_need_their_code() {
    let softmax = |processor| json!({"Softmax": {"S": [{"func_name": "softmax", "co_path": format!("extop_{processor}.co")}]}});
    let list = packed(&json!({"gfx90a": softmax("gfx90a"), "gfx1030": softmax("gfx1030")}));
    let files = with(both(), "hipblasltExtOpLibrary.dat", list);
    let with_kernel = |name| with(files.clone(), "extop_gfx90a.co", kernels("gfx90a", [name, "b"]));
    assert_whole(verify(&with_kernel("softmax"), "--target gfx90a"));
    assert_fails(verify(&with_kernel("a"), "--target gfx90a"), &["lacks 1 kernel: `softmax`"]);
    assert_fails(verify(&files, "--target gfx90a"), &["`extop_gfx90a.co` is missing"]);
}

#[test]
fn experimental_parts_may_be_left_out() {
    let stem = "TensileLibrary_Type_SS_ExperimentalGrid_gfx90a";
    let files = with(both(), "TensileLibrary_lazy_gfx90a.dat", index(&[(None, TUNED), (None, stem)]));
    let part = packed(&json!({"solutions": solutions(Some("gfx90a"))}));
    for (ending, files) in [("dat", files.clone()), ("co", with(files, &format!("{stem}.dat"), part))] {
        let ran = verify(&files, "--target gfx90a");
        assert_mentions(&ran.stdout, &[&format!("`{stem}.{ending}` is missing"), "no errors, 1 warning"]);
    }
}

#[test]
fn a_generic_index_serves_with_a_warning() {
    let files = tensile(&["gfx11-generic"]);
    assert_mentions(
        &verify(&files, "--target gfx1152").stdout,
        &["side-files-only-generic", "no errors, 1 warning"],
    );
    assert_fails(verify(&without(files, ".co"), "--target gfx1152"), &["SS_gfx11-generic.co` is missing"]);
}

#[test]
fn a_form_that_we_do_not_know_is_neither_refused_nor_passed() {
    let ran = verify(&with(both(), &format!("{TUNED}.dat"), packed(&json!({"blob": 1}))), "--target gfx90a");
    assert_mentions(&ran.stdout, &["not checked: 1 file that Tensile loads for gfx90a", "no errors"]);
    assert!(!ran.stdout.contains("throughout"));
}

#[test]
fn a_code_file_that_a_program_took_for_itself_needs_no_index() {
    let files = vec![(format!("{TUNED}.co"), kernels("gfx90a", ["a", "b"]))];
    assert_whole(verify(&inside("kernels/", files.clone()), "--target gfx90a"));
    assert_fails(verify(&inside("rocblas/library/", files), "--target gfx90a"), &["no index"]);
}

#[test]
fn links_are_followed_to_files_and_in_circles() {
    let name = format!("{TUNED}.co");
    for (target, code) in [("../store/code", 0), ("../store/none", 1), (&name, 1)] {
        let mut files = inside("library/", without(tensile(&["gfx90a"]), &name));
        files.push(("store/code".into(), kernels("gfx90a", ["tuned_0", "tuned_1"])));
        let folder = folder(&files);
        symlink(target, folder.0.path().join("library").join(&name)).unwrap();
        let ran = folder.run("verify . --target gfx90a");
        if code == 0 { assert_whole(ran) } else { assert_fails(ran, &["tensile-file-missing"]) }
    }
}

#[test]
fn a_library_needs_its_own_folder_where_it_looks() {
    for (library, place, is_found) in [
        ("lib/librocblas.so.5", "lib/rocblas/library/", true),
        ("lib/librocblas.so.5", "lib/rocblas/5/library/", true),
        ("lib/asan/librocblas.so.5", "lib/rocblas/library/", true),
        ("bin/libhipblaslt.dll", "lib/hipblaslt/library/", true),
        ("a.libs/librocblas-1a2b3c4d.so.5", "torch/lib/rocblas/library/", false),
        ("lib/libhipblaslt.so.1", "lib/rocblas/library/", false),
    ] {
        let ran = verify(&with(inside(place, both()), library, fixture("libhost.so")), "--target gfx90a");
        match is_found {
            true => assert_whole(ran),
            false => {
                assert_mentions(&ran.stdout, &["warning[tensile-folder-missing]", library, "not certain"])
            }
        }
    }
}

#[test]
fn a_library_is_served_by_the_folder_beside_a_link_to_it() {
    let files =
        with(inside("lib/rocblas/library/", both()), "store/librocblas.so.5.2", fixture("libhost.so"));
    let folder = folder(&files);
    symlink("../store/librocblas.so.5.2", folder.0.path().join("lib/librocblas.so.5")).unwrap();
    assert_whole(folder.run("verify . --target gfx90a"));
}

#[test]
fn a_library_that_is_named_alone_does_not_pass_for_its_folder() {
    let ran = Folder::with(&[("librocblas.so", &fixture("libhost.so"))])
        .run("verify librocblas.so --target gfx90a");
    assert_mentions(&ran.stdout, &["not checked: rocBLAS's matrix kernels", "no errors, no warnings"]);
    assert!(!ran.stdout.contains("throughout"));
}

#[test]
fn links_to_one_large_part_do_not_multiply_the_work_without_end() {
    let stems: Vec<_> = (0..300).map(|number| format!("TensileLibrary_{number}")).collect();
    let rows: Vec<_> = stems.iter().map(|stem| (None, stem.as_str())).collect();
    let part = packed(&json!({"solutions": vec![json!({"name": "k"}); 100_000]}));
    let files = with(both(), "TensileLibrary_lazy_gfx90a.dat", index(&rows));
    let folder = folder(&with(files, "TensileLibrary_large.dat", part));
    for stem in stems {
        symlink("TensileLibrary_large.dat", folder.0.path().join(stem + ".dat")).unwrap();
    }
    assert_mentions(&folder.run_capped("verify . --target gfx90a", 200).stdout, &["not checked: 10"]);
}

#[test]
fn what_the_user_leaves_out_is_not_missed() {
    let folder = folder(&inside("library/", without(both(), "SS_gfx1030.co")));
    for pattern in ["*SS_gfx90a.co", "*.dat"] {
        let ran = folder.run(&format!("verify . --target gfx90a --exclude {pattern}"));
        assert!(
            ran.stdout.contains("no errors, no warnings") && !ran.stdout.contains("throughout"),
            "{}",
            ran.stdout
        );
    }
    assert_mentions(&folder.run("verify . --only gfx90a").stdout, &["no warnings"]);
    let without_a_part = folder.run("verify . --only gfx90a --exclude *SS_gfx90a.co");
    assert_mentions(
        &without_a_part.stdout,
        &["no warnings", "not checked: 1 file that Tensile loads for gfx90a"],
    );
    assert_mentions(&folder.run("verify . --only gfx1030").stdout, &["warning[tensile-file-missing]"]);
}

#[test]
fn an_index_does_not_let_a_gate_pass_that_has_checked_no_code() {
    for flags in ["", "--only gfx90a", "--target gfx90a"] {
        let ran = verify(&both(), &format!("{flags} --exclude *.co --exclude *.hsaco"));
        assert_fails(ran, &["error[no-device-code]"]);
    }
}

#[test]
fn a_part_may_be_a_link_in_a_zip_file_or_into_another_package() {
    let part = format!("{TUNED}.dat");
    let bytes = both().into_iter().find(|(name, _)| *name == part).unwrap().1;
    let (rest, link) =
        (inside("rocblas/library/", without(both(), &part)), format!("rocblas/library/{part}"));
    let verify = |files: Files| {
        let mut writer = zip::ZipWriter::new_append(std::io::Cursor::new(zipped(&borrowed(&files)))).unwrap();
        let options = zip::write::SimpleFileOptions::default();
        writer.add_symlink(&link, format!("../../common/{part}"), options).unwrap();
        Folder::with(&[("a.zip", writer.finish().unwrap().get_ref())]).run("verify a.zip --target gfx90a")
    };
    let whole = verify(with(rest.clone(), &format!("common/{part}"), bytes));
    assert_whole(whole);
    let dangling = verify(rest);
    assert!(dangling.code == 0 && !dangling.stdout.contains("throughout"), "{}", dangling.stdout);
}
