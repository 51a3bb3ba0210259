//! Seeded documents, edits and damage. `EDIT_SEEDS=N` sets how many of each.

use fastrand::Rng;
use hsa_loader::{
    ArgumentBuilder, Capability, CodeObject, Editor, MetadataBuilder, Value, ValueKind, Verifier,
};

use super::{bare_fill, edit, fill_kernel};
use crate::support::bundle::{HOST, bundle};
use crate::support::mutate::mutant;
use crate::support::object::*;
use crate::support::tools::build;
use crate::support::{fixture, metadata, project_file};

fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("EDIT_SEEDS").map_or(default, |count| count.parse().unwrap())
}

/// Made of what YAML, LLVM's coercion or the assembler could take for something else.
fn text(rng: &mut Rng) -> String {
    let pieces = "a|x_1|0|64|0x1f|0b1|.5|1e3|-|+|.|true|false|True|y|null|~|nan|inf| |\
        : |#|;|//|/*|\"|'|\\|\n|\t|\0|é|\u{2028}|😀|[|}|,|!|&|*|---|...";
    let pieces: Vec<_> = pieces.split('|').collect();
    let long = "z".repeat(if rng.u8(..20) == 0 { rng.choice([32, 256, 65536]).unwrap() } else { 0 });
    (0..rng.usize(..4)).map(|_| *rng.choice(&pieces).unwrap()).collect::<String>() + &long
}

/// One value as we hold it, and as rmpv does.
fn value(rng: &mut Rng, depth: u32) -> (Value, rmpv::Value) {
    fn both<T: Clone + Into<Value> + Into<rmpv::Value>>(value: T) -> (Value, rmpv::Value) {
        (value.clone().into(), value.into())
    }
    let length = rng.choice([0, 1, 2, 3, 17]).unwrap();
    match rng.u8(..if depth == 0 { 6 } else { 9 }) {
        0 => (Value::Nil, rmpv::Value::Nil),
        1 => both(rng.bool()),
        2 => both(rng.u64(..) >> rng.u32(..64)),
        3 => both(rng.i64(..0) >> rng.u32(..64)),
        4 => both(f32::from(rng.i16(..) | 1) / 8.0),
        5 => both(text(rng)),
        6 => {
            let (ours, theirs): (Vec<_>, Vec<_>) = (0..length).map(|_| value(rng, depth - 1)).unzip();
            (ours.into(), theirs.into())
        }
        // With its keys in LLVM's order, so that the assembler's note can be compared byte for byte.
        kind => {
            let entry = |index: u32| {
                let key =
                    if kind == 7 { both(index) } else { both(format!("k{index:02}{:.100}", text(rng))) };
                let value = value(rng, depth - 1);
                ((key.0, value.0), (key.1, value.1))
            };
            let (ours, theirs) = (0..length).map(entry).unzip();
            (Value::Map(ours), rmpv::Value::Map(theirs))
        }
    }
}

struct Case {
    /// `fill`, with a descriptor that suits any arguments.
    object: Object,
    version: u32,
    builder: MetadataBuilder,
    /// The size and alignment of each explicit argument.
    arguments: Vec<(u32, u32)>,
    hidden: Vec<ValueKind>,
    extra: rmpv::Value,
}

fn case(seed: u64) -> Case {
    let rng = &mut Rng::with_seed(seed);
    let version = rng.u32(3..=6);
    let object =
        bare_fill().in_descriptor("fill", KD_KERNARG, 0).header(EI_ABIVERSION, u64::from(version) - 2);
    let (mut kernel, mut arguments) = (fill_kernel(&object.0), vec![(8, 8), (4, 4)]);
    for _ in 0..rng.usize(..20) {
        let alignment = 1 << rng.u32(..8);
        let size = alignment * rng.u32(1..5);
        let (argument, shape) = match rng.u8(..4) {
            0 => (ArgumentBuilder::buffer(), (8, 8)),
            1 => (ArgumentBuilder::dynamic_lds(alignment), (4, 4)),
            _ => (ArgumentBuilder::new(ValueKind::BY_VALUE, size, alignment), (size, alignment)),
        };
        kernel = kernel.argument(argument.name(&text(rng)).entry(".vendor", value(rng, 1).0));
        arguments.push(shape);
    }
    let mut hidden = vec![
        ValueKind::HIDDEN_GLOBAL_OFFSET_Y,
        ValueKind::HIDDEN_HOSTCALL_BUFFER,
        ValueKind::HIDDEN_MULTIGRID_SYNC_ARG,
    ];
    hidden.retain(|_| rng.bool());
    kernel = hidden.iter().copied().fold(kernel, hsa_loader::KernelBuilder::hidden_argument);
    if rng.bool() {
        kernel = kernel.hidden_grid_arguments();
    }
    let (ours, extra) = value(rng, 3);
    let builder = MetadataBuilder::for_object(&CodeObject::parse(&object.0).unwrap()).unwrap();
    let builder = (1..rng.u32(1..4)).fold(builder, |builder, id| builder.printf(id, &[4], &text(rng)));
    Case {
        builder: builder.kernel(kernel).entry("vendor.extra", ours),
        object,
        version,
        arguments,
        hidden,
        extra,
    }
}

#[test]
fn what_is_built_encodes_parses_and_verifies() {
    for seed in seeds(300) {
        let Case { object, builder, arguments, hidden, extra, .. } = case(seed);
        let attached = edit(&object.0, |editor| editor.attach(&builder));
        let verified = Verifier::new()
            .deny_warnings()
            .verify(&attached.0)
            .unwrap_or_else(|error| panic!("{seed}: {error}"));
        assert_eq!(
            verified.metadata().unwrap().notes().collect::<Vec<_>>(),
            [builder.to_value().ok()],
            "{seed}"
        );
        assert_eq!(metadata::encode(&attached.metadata()), builder.to_msgpack().unwrap(), "{seed}");
        assert_eq!(*metadata::at(&mut attached.metadata(), "vendor.extra"), extra, "{seed}");

        let (kernel, mut end) = (verified.kernel("fill").unwrap(), 0);
        let (read_hidden, explicit): (Vec<_>, Vec<_>) =
            kernel.arguments().partition(|it| it.kind().is_hidden());
        assert_eq!(explicit.len(), arguments.len(), "{seed}");
        for (read, (size, alignment)) in explicit.iter().zip(arguments) {
            assert!(
                read.size() == size && read.offset() % alignment == 0 && read.offset() - end < alignment,
                "{seed}"
            );
            assert!(kernel.kernarg_alignment().unwrap() >= alignment, "{seed}");
            end = read.offset() + size;
        }
        assert!(hidden.iter().all(|kind| read_hidden.iter().any(|read| read.kind() == *kind)), "{seed}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn the_assembler_makes_the_same_note_of_the_yaml() {
    let code = std::fs::read_to_string(project_file("examples/fill.s")).unwrap();
    // LLVM 22 no longer writes version 3.
    for (seed, Case { builder, version, .. }) in
        seeds(100).map(|seed| (seed, case(seed))).filter(|(_, case)| case.version > 3)
    {
        let code = code.replace("code_object_version 4", &format!("code_object_version {version}"));
        let code = format!("{code}.amdgpu_metadata\n{}.end_amdgpu_metadata\n", builder.to_yaml().unwrap());
        let line = "llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj in.s -o out";
        let object = Object(
            build(&[("in.s", code.as_bytes())], &[line]).unwrap_or_else(|error| panic!("{seed}: {error}")),
        );
        assert!(
            object.0[object.contents(".note")] == builder.to_note().unwrap(),
            "{seed}\n{code}\n{}",
            object.metadata()
        );
    }
}

#[test]
fn a_run_of_edits_equals_the_same_edits_in_rmpv() {
    for seed in seeds(100) {
        let rng = &mut Rng::with_seed(seed);
        let (mut object, mut model) = (Object::sample(), Object::sample().metadata());
        for _ in 0..8 {
            let (kernel, name) = rng.choice([(0, "saxpy"), (1, "reverse")]).unwrap();
            let key = rng.choice([".p", ".p.q", ".zz"]).unwrap();
            let (path, in_model) = match rng.bool() {
                true => (format!("amdhsa.kernels[{name}][\"{key}\"]"), format!("{kernel}/{key}")),
                false => (
                    format!("amdhsa.kernels[{kernel}].args[0][\"{key}\"]"),
                    format!("{kernel}/.args/0/{key}"),
                ),
            };
            let (ours, theirs) = value(rng, 2);
            *metadata::at(&mut model, &in_model) = theirs;
            object = edit(&object.0, |editor| editor.set(&path, ours));
            if rng.u8(..3) == 0 {
                metadata::remove(&mut model, &in_model);
                object = edit(&object.0, |editor| editor.erase(&path));
            }
            assert!(object.note() == metadata::encode(&model), "{seed}");
        }
    }
}

#[test]
fn no_damage_and_no_path_makes_the_editor_panic() {
    let pieces = [
        "amdhsa.kernels",
        "amdhsa.version",
        ".args",
        ".size",
        "[0]",
        "[*]",
        "[]",
        "[saxpy]",
        "[",
        "]",
        "\"",
        ".",
        "é",
        "[-1]",
    ];
    let sound = [Object::sample(), Object::fixture("two-notes.hsaco"), Object(fixture("assembly.o"))];
    let lenient = Verifier::new().capability(Capability::Relocatable);
    let mut finished = [0, 0];
    for seed in seeds(3000) {
        let rng = &mut Rng::with_seed(seed);
        let mut file = mutant(rng.choice(&sound).unwrap(), seed);
        if rng.u8(..4) == 0 {
            file = bundle(&[HOST, ("gfx90a", &file)]);
            file[rng.usize(24..140)] = rng.u8(..);
        }
        let Ok(mut editor) = Editor::new(&file) else { continue };
        let path: String = (0..rng.usize(..6)).map(|_| *rng.choice(&pieces).unwrap()).collect();
        let _ = match rng.u8(..4) {
            0 => editor.set(&path, 1),
            1 => editor.add(&path, 1),
            2 => editor.erase(&path),
            _ => editor.coerce().merge_notes(),
        };
        let _ = editor.add_missing_kernels();
        let _ = editor.set("amdhsa.kernels[*].group_segment_fixed_size", 4096);
        let _ = editor.add("vendor.text", "x".repeat(rng.usize(..200)));
        finished[usize::from(editor.finish(&lenient).is_ok())] += 1;
    }
    assert!(finished.iter().all(|count| *count > 0), "{finished:?}");
}
