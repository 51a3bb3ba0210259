//! The schema and the processor table against LLVM 22 itself.

use std::collections::HashSet;
use std::fs;

use fastrand::Rng;
use hsa_loader::{CodeObject, Processor, Report, Rule, Target, Verifier};
use rmpv::Value;

use super::targets::is_after_llvm_22;
use crate::support::metadata::{at, encode, list};
use crate::support::object::*;
use crate::support::rules;
use crate::support::tools::{llvm_oracle, opencl, run, try_hip};

/// A document with every key that LLVM checks, and none that only we check.
fn full_document() -> Value {
    let mut document = Object::sample()
        .remove("amdhsa.target")
        .remove("0/.agpr_count")
        .remove("amdhsa.kernels/1")
        .metadata();
    let arguments = at(&mut document, "0/.args");
    *arguments = list(arguments.as_array().unwrap()[..2].to_vec());
    let flags = [".is_const", ".is_restrict", ".is_volatile", ".is_pipe"].map(|key| (key, true.into()));
    let words = [
        (".name", "x"),
        (".type_name", "float*"),
        (".access", "read_only"),
        (".actual_access", "write_only"),
    ];
    for (key, value) in words
        .map(|(key, word)| (key, word.into()))
        .into_iter()
        .chain(flags)
        .chain([(".pointee_align", 4.into())])
    {
        *at(&mut document, &format!("0/.args/1/{key}")) = value;
    }
    for (path, value) in [
        ("amdhsa.printf", list(["1:0:a", "2:0:b"])),
        (
            "custom",
            Value::Map(vec![
                (1.into(), list([1, 2])),
                ("k".into(), Value::Map(vec![("v".into(), Value::Nil)])),
            ]),
        ),
        ("0/.language", "HIP".into()),
        ("0/.language_version", list([2, 0])),
        ("0/.reqd_workgroup_size", list([4, 2, 1])),
        ("0/.workgroup_size_hint", list([4, 2, 1])),
        ("0/.vec_type_hint", "int".into()),
        ("0/.device_enqueue_symbol", "counter".into()),
        ("0/.workgroup_processor_mode", 0.into()),
    ] {
        *at(&mut document, path) = value;
    }
    document
}

fn replacements() -> Vec<Value> {
    let texts = "64|0x40|0X40|0b11|0B11|0o10|0O10|010|08|0|00|-0|-1|-0x10|--1|+64| 64|64 |1_0|0x|0x+1|0b2|1.0|1e3||-|\
        18446744073709551615|18446744073709551616|-9223372036854775808|-9223372036854775809|true|false|True|TRUE|\
        yes|no|on|off|y|n|null|~|OpenCL C|OpenCL C++|HCC|HIP|OpenMP|Assembler|hip|private|global|constant|local|generic|\
        region|read_only|write_only|read_write|by_value|global_buffer|dynamic_shared_pointer|sampler|image|pipe|queue";
    let hidden = "none printf_buffer hostcall_buffer heap_v1 default_queue completion_action multigrid_sync_arg \
        dynamic_lds_size private_base shared_base queue_ptr grid_dims heap_v2";
    let by_axis = ["block_count", "group_size", "remainder", "global_offset"]
        .into_iter()
        .flat_map(|stem| ["x", "y", "z", "w"].map(|axis| format!("{stem}_{axis}")));
    let hidden =
        hidden.split(' ').map(String::from).chain(by_axis).map(|kind| format!("hidden_{kind}").into());
    let others = [
        Value::Nil,
        true.into(),
        0.into(),
        1.into(),
        (-1).into(),
        u64::MAX.into(),
        1.0.into(),
        Value::F32(2.0),
    ];
    let composites = [
        Value::Binary(vec![1]),
        Value::Ext(1, vec![0]),
        Value::Map(vec![]),
        list::<u8>([]),
        list([1, 2]),
        list(["1", "2", "3"]),
    ];
    texts.split('|').map(Value::from).chain(hidden).chain(others).chain(composites).collect()
}

/// Calls `visit` on the value with this index in a walk of the whole document.
fn visit_nth(value: &mut Value, index: &mut usize, visit: &mut dyn FnMut(&mut Value)) {
    *index = index.wrapping_sub(1);
    match value {
        _ if *index == usize::MAX => visit(value),
        Value::Array(items) => items.iter_mut().for_each(|item| visit_nth(item, index, visit)),
        Value::Map(entries) => entries.iter_mut().for_each(|(_, item)| visit_nth(item, index, visit)),
        _ => {}
    }
}

/// Every value replaced by every replacement, every entry dropped and repeated, and seeded damage to the bytes.
fn variants() -> Vec<Vec<u8>> {
    let (document, replacements, mut variants) = (full_document(), replacements(), Vec::new());
    let mut vary = |mut index: usize, visit: &mut dyn FnMut(&mut Value)| {
        let mut variant = document.clone();
        visit_nth(&mut variant, &mut index, visit);
        variants.extend((variant != document).then(|| encode(&variant)));
    };
    for index in 0..100 {
        replacements.iter().for_each(|replacement| vary(index, &mut |value| *value = replacement.clone()));
        for entry in 0..30 {
            let mut change = |change: fn(&mut Vec<(Value, Value)>, usize)| {
                vary(index, &mut |value| match value {
                    Value::Map(entries) if entry < entries.len() => change(entries, entry),
                    _ => {}
                });
            };
            change(|entries, entry| drop(entries.remove(entry)));
            change(|entries, entry| entries.push(entries[entry].clone()));
        }
    }
    let (bytes, mut rng) = (encode(&document), Rng::with_seed(22));
    variants.extend((0..bytes.len()).map(|length| bytes[..length].to_vec()));
    variants.extend(
        (0..3000).map(|_| Object(bytes.clone()).put(rng.usize(..bytes.len()), (0, 1), rng.u64(..256)).0),
    );
    // A list or map as a key is undefined behaviour in LLVM.
    variants.retain(|variant| {
        !check(variant, true).findings().iter().any(|finding| finding.message().contains("map as a key"))
    });
    variants
}

fn check(note: &[u8], strict: bool) -> Report {
    Verifier::new().strict(strict).check(&Object::sample().with_notes(&[note]).0)
}

/// Our verdict by the rules that LLVM has too. It checks no range, so there only the type counts.
fn passes_llvms_rules(note: &[u8], strict: bool) -> bool {
    let shared = [
        Rule::METADATA_MALFORMED,
        Rule::METADATA_DUPLICATE_KEY,
        Rule::METADATA_MISSING_KEY,
        Rule::METADATA_WRONG_TYPE,
        Rule::METADATA_UNKNOWN_VALUE,
    ];
    !check(note, strict).findings().iter().any(|finding| {
        let untyped = strict
            && finding.rule() == Rule::METADATA_OUT_OF_RANGE
            && finding.message().contains("the string");
        shared.contains(&finding.rule()) || untyped
    })
}

/// LLVM writes maps in its own order.
fn sorted(value: Value) -> String {
    match value {
        Value::Array(items) => format!("{:?}", items.into_iter().map(sorted).collect::<Vec<_>>()),
        Value::Map(entries) => {
            format!(
                "{:?}",
                entries
                    .into_iter()
                    .map(|(key, item)| (sorted(key), sorted(item)))
                    .collect::<std::collections::BTreeSet<_>>()
            )
        }
        Value::F32(number) => sorted(Value::F64(number.into())),
        scalar => format!("{scalar:?}"),
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn verdicts_and_coercions_equal_those_of_llvms_verifier() {
    let (folder, variants) = (tempfile::tempdir().unwrap(), variants());
    variants
        .iter()
        .enumerate()
        .for_each(|(index, note)| fs::write(folder.path().join(index.to_string()), note).unwrap());
    let verdicts = run(llvm_oracle().arg("verify").arg(folder.path()).arg(variants.len().to_string()));
    let (mut accepted, mut coerced) = (0, 0);
    for (index, (note, verdict)) in variants.iter().zip(verdicts.lines()).enumerate() {
        let ours = [true, false].map(|strict| u8::from(passes_llvms_rules(note, strict)));
        assert_eq!(
            format!("{} {}", ours[0], ours[1]),
            verdict,
            "{:?}\n{}",
            rmpv::decode::read_value(&mut &note[..]),
            check(note, false)
        );
        accepted += usize::from(verdict == "1 1");
        if verdict == "0 1" && !rules(check(note, false).findings()).contains(&Rule::METADATA_OUT_OF_RANGE) {
            let ours = CodeObject::parse(&Object::sample().with_notes(&[note]).0).unwrap().coerced().unwrap();
            let theirs = fs::read(folder.path().join(format!("{index}.coerced"))).unwrap();
            assert_eq!(
                sorted(Object(ours).metadata()),
                sorted(rmpv::decode::read_value(&mut &theirs[..]).unwrap())
            );
            coerced += 1;
        }
    }
    println!("{} documents: {accepted} accepted, {coerced} coerced", variants.len());
    assert!(verdicts.lines().count() == variants.len() && accepted > 1000 && coerced > 100);
}

/// A kernel passes with `limit` in both the descriptor's field and the metadata's key, and fails with one more.
fn assert_is_the_limit(limit: u64, (field, key): (Field, &str), target: &str, flags: &str) {
    let object = Object(opencl(22, "kernel void k(void) {}", target, flags));
    let fits = |size| {
        let sized = object.clone().in_descriptor("k", field, size).set(&format!("0/{key}"), size);
        Verifier::new().check(&sized.0).is_ok()
    };
    assert!(fits(limit) && !fits(limit + 1), "{target} {flags}: {key} of {limit}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn processors_have_llvms_features_and_lds() {
    let listing = run(llvm_oracle().arg("processors"));
    for line in listing.lines() {
        let words: Vec<_> = line.split(' ').collect();
        assert!(words[0].parse::<Target>().unwrap().processor().is_known(), "{}", words[0]);
        for feature in ["xnack", "sramecc"] {
            let supported = words.contains(&format!("{feature}-support").as_str());
            assert_eq!(format!("{}:{feature}+", words[0]).parse::<Target>().is_ok(), supported, "{line}");
        }
        let lds: u64 = words
            .iter()
            .find_map(|word| word.strip_prefix("addressablelocalmemorysize"))
            .unwrap()
            .parse()
            .unwrap();
        let size = (KD_LDS, ".group_segment_fixed_size");
        assert_is_the_limit(lds, size, words[0], "-mcode-object-version=6");
    }
    let listed: Vec<_> = listing.lines().filter_map(|line| line.split(' ').next()).collect();
    for processor in Processor::known().filter(|processor| !listed.contains(&processor.name())) {
        assert!(
            matches!(processor.name(), "gfx940" | "gfx941") || is_after_llvm_22(processor),
            "{processor}"
        );
    }
}

#[test]
#[ignore = "needs clang 22"]
fn the_scratch_limit_is_the_compilers() {
    let code = "__attribute__((global)) void k(int i) { volatile char big[1 << 24]; big[i] = 1; }";
    for (target, flags) in [
        ("gfx906", ""),
        ("gfx942", ""),
        ("gfx1030", ""),
        ("gfx1100", ""),
        ("gfx1100", "-mwavefrontsize64"),
        ("gfx1201", ""),
        ("gfx1250", ""),
    ] {
        let refusal = try_hip(22, code, target, flags).unwrap_err();
        let limit: u64 =
            refusal.split_once("exceeds limit (").unwrap().1.split(')').next().unwrap().parse().unwrap();
        assert_is_the_limit(limit, (KD_SCRATCH, ".private_segment_fixed_size"), target, flags);
    }
}

/// Code for a processor that lacks a feature does not use it, but code for one that lacks a fault does not avoid it.
#[test]
#[ignore = "needs LLVM 22"]
fn a_stand_in_has_no_instruction_more_and_no_workaround_less() {
    let listing = run(llvm_oracle().arg("processors"));
    let features = listing.lines().filter(|line| !line.contains("-generic ")).map(|line| {
        let (name, features) = line.split_once(' ').unwrap();
        (name.parse::<Target>().unwrap().processor(), features.split(' ').collect::<HashSet<_>>())
    });
    // ROCm's libraries have had no code for what came before gfx9 since ROCm 4.
    let all: Vec<_> = features.filter(|(_, features)| features.contains("gfx9-insts")).collect();
    let is_fault = |name: &&str| name.ends_with("-bug") || *name == "point-sample-accel";
    let is_instruction = |name: &&str| name.starts_with("dot") || *name == "gfx10_a-encoding";
    for (gpu, own) in &all {
        let is_sound = |(other, theirs): &&(Processor, HashSet<&str>)| {
            other != gpu && own.difference(theirs).all(is_instruction) && theirs.difference(own).all(is_fault)
        };
        let expected: HashSet<_> = all.iter().filter(is_sound).map(|(other, _)| *other).collect();
        let ours: HashSet<_> = gpu.stand_ins().filter(|other| !is_after_llvm_22(*other)).collect();
        assert_eq!(ours, expected, "{gpu}");
    }
    assert!(all.len() > 30);
}
