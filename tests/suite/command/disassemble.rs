//! `disassemble`. The instructions' text is the decoder's, which is compared with LLVM's where the tables are made.

use std::process::Stdio;

use serde_json::json;

use crate::support::assembly::kernel;
use crate::support::command::{Folder, Ran, command, run};
use crate::support::object::Object;
use crate::support::{assert_mentions, fixture, tools};

/// With single spaces.
fn squeezed(text: &str) -> String {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

#[test]
fn the_listing_has_the_entry_state_labels_source_lines_and_findings() {
    let ran = run("disassemble tests/fixtures/dwarf-5.hsaco");
    let text = squeezed(&ran.stdout);
    let label = text.split("s_cbranch_scc1 ").nth(1).unwrap().split(' ').next().unwrap();
    assert_mentions(
        &text,
        &[
            "faulty:\n; at entry: s[0:1] kernarg pointer, s2 workgroup x, v0 work-item x",
            "faulty.s:13\n; ^ error[register-not-allocated]: `v_mov_b32`",
            &format!("faulty.s:14\n{label}:\ns_endpgm ; 0x{}", &label[2..]),
            "failed: 1 object",
        ],
    );
    assert_eq!((ran.code, text.matches("error[").count()), (1, 1));
    assert_eq!(run("disassemble tests/fixtures/dwarf-5.hsaco --warn register-not-allocated").code, 0);
}

#[test]
fn an_object_that_is_not_linked_has_its_lines_too() {
    let document = run("disassemble tests/fixtures/dwarf-4.o --format json").json();
    let instructions = document["functions"][0]["instructions"].as_array().unwrap();
    let lines = instructions.iter().map(|it| json!([it["address"], it["line"]]));
    let expected = [[0, 8], [8, 9], [12, 10], [16, 11], [20, 12], [24, 13], [28, 14], [36, 16]];
    assert_eq!(json!(Vec::from_iter(lines)), json!(expected));
    assert_eq!(instructions[0]["file"], "tests/fixtures/src/faulty.s");
    let finding =
        document["findings"].as_array().unwrap().iter().find(|it| it["rule"] == "register-not-allocated");
    assert_eq!(finding.map(|it| json!([it["address"], it["line"]])), Some(json!([24, 13])));
}

#[test]
fn json_has_the_findings_of_verify() {
    let [listing, verified] = ["disassemble", "verify"]
        .map(|verb| run(&format!("{verb} tests/fixtures/dwarf-5.hsaco --format json")).json());
    let shared = verified.as_object().unwrap().iter().filter(|(key, _)| *key != "packages");
    shared.for_each(|(key, value)| assert_eq!(&listing[key], value, "{key}"));
    assert_eq!(
        listing["functions"][0]["entry_state"][0],
        json!({"registers": "s[0:1]", "content": "kernarg pointer"})
    );
}

#[test]
fn a_kernel_and_a_target_narrow_the_listing_and_its_verdict() {
    let faulty_saxpy = Object::sample().set("0/.args/2/.size", "eight");
    let folder =
        Folder::with(&[("in/a", &faulty_saxpy.0), ("in/b", &fixture("libhost.so")), ("in/c", b"notes")]);
    for (flags, code, expected) in [
        ("--kernel REVERSE", 0, json!([["in/a", "reverse"], ["in/b", "reverse"]])),
        ("--target gfx1030", 0, json!([["in/b", "saxpy"]])),
        (
            "--kernel sax* --target gfx90a:xnack-",
            1,
            json!([["in/a", "saxpy"], ["in/b", "saxpy"], ["in/b", "saxpy"]]),
        ),
    ] {
        let ran = folder.run(&format!("disassemble in --format json {flags}"));
        let functions = ran.json()["functions"].take();
        let names = functions.as_array().unwrap().iter().map(|it| json!([it["source"], it["name"]]));
        assert_eq!((ran.code, json!(Vec::from_iter(names))), (code, expected), "{flags}");
    }
    for (flags, hint) in
        [("--kernel scan", "saxpy"), ("--target gfx942", "gfx1030"), ("--kernel scan --format json", "saxpy")]
    {
        let ran = folder.run(&format!("disassemble in {flags}"));
        assert_eq!((ran.code, &*ran.stdout), (2, ""));
        assert_mentions(&ran.stderr, &[hint]);
    }
}

#[test]
fn every_kind_of_input_is_listed_or_named() {
    let object = fixture("gfx90a.hsaco");
    let folder = Folder::with(&[
        ("wheel", &crate::support::archive::zipped(&[("lib/k.co", &object)])),
        ("brig", &fixture("instructions.brig")),
        ("spirv", &crate::spirv::kernel()),
        ("old", &fixture("version-2.hsaco")),
        ("cut", &object[..100]),
        ("text", b"text"),
    ]);
    for (file, code, says) in [
        ("wheel", 0, "; wheel › lib/k.co › gfx90a\n"),
        ("brig", 0, "    ret"),
        ("spirv", 2, "spirv-dis"),
        ("old", 2, "code object version 2"),
        ("cut", 1, "elf-truncated"),
        ("text", 1, "no-device-code"),
        ("absent", 2, "No such file"),
    ] {
        let ran = folder.run(&format!("disassemble {file}"));
        assert_eq!(ran.code, code, "{file}: {}{}", ran.stdout, ran.stderr);
        assert_mentions(&(ran.stdout + &ran.stderr), &[says]);
    }
    let piped = Ran::of(
        command(["disassemble", "-"]).stdin(std::fs::File::open(folder.0.path().join("wheel")).unwrap()),
    );
    assert_mentions(&piped.stdout, &["reverse:\n"]);
}

#[test]
fn a_closed_pipe_keeps_the_verdict_and_a_full_disk_is_told() {
    let ((reader, writer), line) =
        (std::io::pipe().unwrap(), ["disassemble", "tests/fixtures/dwarf-5.hsaco"]);
    drop(reader);
    let ran = Ran::of(command(line).stdout(Stdio::from(writer)));
    assert_eq!((ran.code, &*ran.stderr), (1, ""));
    let ran = Ran::of(command(line).stdout(std::fs::File::create("/dev/full").unwrap()));
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.stderr, &["cannot write the output"]);
}

/// The listing's labels and instructions, which LLVM assembles again.
fn reassembled(object: &[u8], processor: &str) -> (String, Vec<u8>) {
    let listing = Folder::with(&[("k.co", object)])
        .run("disassemble k.co --no-code --capability missing-metadata")
        .stdout;
    let code = listing.rsplit_once("\n\n").unwrap().0.replace('›', ">");
    let again = Object(tools::assemble(&code, processor).unwrap());
    (listing, again.0[again.contents(".text")].to_vec())
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_listing_assembles_to_the_same_code() {
    let hip = "#include \"prelude.h\"
        __global__ void sum(float *p, int n) {
          for (int i = thread(); i < n; i += 64) if (p[i] > 0) p[0] += p[i] * p[i + 1];
        }";
    for processor in ["gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
        let object = Object(tools::hip(hip, processor, "-g"));
        let (listing, code) = reassembled(&object.0, processor);
        assert!(listing.contains("\n.L") && listing.contains("; sum(float*, int)\n"), "{listing}");
        assert!(code.len() > 100 && object.0[object.contents(".text")].starts_with(&code), "{listing}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn data_among_the_code_hides_no_label() {
    // The word before `on` would start an instruction of two.
    let code =
        "s_branch on; .long 0xffffffff, 0xd1010000; on:; s_cbranch_scc0 1; s_mov_b32 s0, 0x12345; s_endpgm";
    let object = Object(tools::assemble(&kernel("gfx900", "k", code, &[]), "gfx900").unwrap());
    let (listing, again) = reassembled(&object.0, "gfx900");
    assert_mentions(
        &squeezed(&listing),
        &["s_branch on ;", ".long 0xd1010000 ;", "\non:\ns_cbranch_scc0 1 ;", ", to 0x"],
    );
    assert_eq!(again, object.0[object.contents(".text")]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_listing_is_the_same_on_any_number_of_threads() {
    let kernels = (0..8)
        .map(|index| kernel("gfx900", &format!("k{index}"), ".fill 9000, 4, 0xbf800001; s_endpgm", &[]));
    let folder = Folder::with(&[("k.co", &tools::assemble(&String::from_iter(kernels), "gfx900").unwrap())]);
    let [one, many] =
        [1, 3].map(|threads| folder.run(&format!("disassemble k.co --no-code -j {threads}")).stdout);
    assert!(one == many && one.matches("s_nop 1 ").count() == 8 * 9000);
}
