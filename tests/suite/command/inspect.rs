//! `hsa-loader inspect`. Expected values are those of the fixtures' sources and of `llvm-readelf --notes`.

use serde_json::{Value, json};

use crate::support::bundle::bundle;
use crate::support::command::{Folder, run};
use crate::support::object::{KD_LDS, Object};
use crate::support::{assert_mentions, fixture};

fn column(document: &Value, key: &str) -> Value {
    document["kernels"].as_array().unwrap().iter().map(|kernel| kernel[key].clone()).collect()
}

fn with_first_kernel_named(name: &str) -> Folder {
    Folder::with(&[("in", &Object::sample().set("0/.name", name).0)])
}

#[test]
fn json_has_every_key() {
    let document = run("inspect tests/fixtures/gfx90a.hsaco --kernel reverse --format json").json();
    let expected = json!({
        "source": "tests/fixtures/gfx90a.hsaco", "within": [], "kind": "code-object", "target": "gfx90a",
        "name": "reverse", "demangled": "reverse", "wavefront_size": 64,
        "vgprs": 6, "agprs": 0, "sgprs": 18, "lds_bytes": 256, "scratch_bytes": 48,
        "dynamic_lds_bytes": null, "block": null, "triton_file": null,
        "vgpr_spills": 0, "sgpr_spills": 0, "occupancy": 8, "occupancy_limiter": "hardware",
        "vgprs_used": 6, "vgprs_allocated": 8, "agprs_used": 0, "agprs_allocated": 0,
        "sgprs_used": 12, "sgprs_allocated": 32, "used_is_complete": true,
        "arguments": [{"offset": 0, "size": 8, "kind": "global_buffer", "name": null, "type": null}],
    });
    assert_eq!(
        document,
        json!({"format_version": 1, "kernels": [expected], "passed_over": 0, "findings": [], "not_opened": []})
    );
}

#[test]
fn what_is_unknown_is_null() {
    let document = run("inspect tests/fixtures/version-2.hsaco --format json").json();
    for key in ["vgprs", "occupancy", "occupancy_limiter", "arguments"] {
        assert_eq!(document["kernels"][0].get(key), Some(&Value::Null), "{key}");
    }
}

#[test]
fn table_says_what_limits_occupancy() {
    let folder = Folder::with(&[("in", &Object::sample().in_descriptor("reverse", KD_LDS, 8192).0)]);
    let ran = folder.run("inspect in --sort occupancy");
    let first: Vec<_> = ran.stdout.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(first[..11], ["reverse", "gfx90a", "64", "6", "0", "18", "8,192", "48", "0/0", "2", "lds"]);
    assert_eq!(ran.code, 0);
}

#[test]
fn sorts_with_the_worst_first() {
    let sorted = |by| {
        column(
            &run(&format!("inspect tests/fixtures/launches.hsaco --sort {by} --format json")).json(),
            "name",
        )
    };
    assert_eq!(sorted("VGPRs"), json!(["recursive", "every_hidden", "eight"]));
    assert_eq!(sorted("lds"), json!(["every_hidden", "eight", "recursive"]));
}

#[test]
fn patterns_match_either_form_of_a_name() {
    let folder = with_first_kernel_named("_ZN4blas4axpyIfEEvPT_");
    for pattern in ["BLAS::axpy<float>", "4blas4", "blas*float", "*axpy*"] {
        let document = folder.run(&format!("inspect in --kernel {pattern} --format json")).json();
        assert_eq!(column(&document, "demangled"), json!(["blas::axpy<float>(float*)"]), "{pattern}");
    }
    let ran = folder.run("inspect in --kernel float*blas");
    assert_mentions(&ran.stderr, &["no kernel matches `float*blas`", "blas::axpy<float>", "reverse"]);
    assert_eq!(ran.code, 2);
}

#[test]
fn a_target_keeps_what_it_would_run() {
    let targets =
        |line: &str| column(&run(&format!("inspect tests/fixtures/{line} --format json")).json(), "target");
    assert_eq!(targets("libhost.so --target GFX90A:xnack-"), json!(["gfx90a:xnack-", "gfx90a", "gfx90a"]));
    assert_eq!(targets("gfx11-generic.hsaco --target gfx1100"), json!(["gfx11-generic", "gfx11-generic"]));
    let ran = run("inspect tests/fixtures/libhost.so --target gfx1100");
    assert_mentions(&ran.stderr, &["gfx1100", "gfx90a:xnack+", "gfx1030"]);
    assert_eq!(ran.code, 2);
}

#[test]
fn arguments_are_printed_for_a_few_kernels_or_on_request() {
    for (flags, printed) in [("", false), ("--kernel local", true), ("--arguments", true)] {
        let text = run(&format!("inspect tests/fixtures/local.hsaco {flags}")).stdout;
        let row = ["12", "4", "dynamic_shared_pointer", "quads", "float4*"];
        assert_eq!(text.lines().any(|line| line.split_whitespace().eq(row)), printed, "{text}");
    }
}

#[test]
fn metadata_is_as_stored() {
    let folder = Folder::with(&[("in", &Object::sample().set("1/.own", "7").0)]);
    let text = folder.run("inspect in --metadata").stdout;
    assert_mentions(&text, &["amdhsa.kernels:\n  - .agpr_count: 0\n", "    .own: \"7\"\n", "\"saxpy.kd\""]);
    let document = folder.run("inspect in --metadata --kernel reverse --format json").json();
    let kernels = document["metadata"][0]["notes"][0]["amdhsa.kernels"].as_array().unwrap();
    assert_eq!((kernels.len(), &kernels[0][".own"]), (1, &json!("7")));
}

#[test]
fn names_are_escaped_and_shortened() {
    let folder = with_first_kernel_named(&format!("\u{1b}[2J\u{9b}{}end", "x".repeat(500)));
    for flags in ["", "--arguments", "--metadata"] {
        assert_mentions(&folder.run(&format!("inspect in {flags}")).stdout, &["\\u{1b}[2J\\u{9b}x"]);
    }
    let table = folder.run("inspect in").stdout;
    assert!(table.contains("xend ") && table.lines().all(|line| line.len() < 180), "{table}");
}

#[test]
fn a_long_name_keeps_its_template_arguments() {
    let folder = with_first_kernel_named("_Z5solveILj128ELj64EdEvPKT1_PKyPKtPKjPKhPKx");
    assert_mentions(&folder.run("inspect in").stdout, &["\nsolve<128, 64, double> "]);
}

#[test]
fn a_long_table_is_capped() {
    let folder = Folder::with(&[("in", &bundle(&[("gfx90a", &fixture("gfx90a.hsaco")[..]); 60]))]);
    let rows = |line| folder.run(line).stdout.matches("gfx90a").count();
    assert_eq!((rows("inspect in"), rows("inspect in --show-all")), (100, 120));
    assert_mentions(&folder.run("inspect in").stdout, &["the first 100 of 120 kernels"]);
}

#[test]
fn what_cannot_be_read_is_a_finding() {
    let ran = run("inspect Cargo.toml --kernel saxpy --format json");
    assert_eq!((ran.code, &ran.json()["findings"][0]["rule"]), (1, &json!("no-device-code")));
    let damaged =
        bundle(&[("gfx90a", &fixture("gfx90a.hsaco")), ("gfx1030", &fixture("gfx1030.hsaco")[..20])]);
    let ran = Folder::with(&[("in", &damaged)]).run("inspect in");
    assert_mentions(&ran.stdout, &["error[", "reverse"]);
    assert_eq!(ran.code, 1);
}
