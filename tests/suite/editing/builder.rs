//! What the builder works out, against what clang does.

use hsa_loader::{ArgumentBuilder, CodeObject, KernelBuilder, MetadataBuilder, Rule, Value, ValueKind};

use super::{bare_fill, edit, fill_kernel, fill_metadata, try_edit};
use crate::support::metadata::at;
use crate::support::object::*;
use crate::support::tools::opencl;
use crate::support::{assert_mentions, fixture, rules};

fn document(version: u32, kernel: KernelBuilder) -> MetadataBuilder {
    MetadataBuilder::new("gfx90a".parse().unwrap(), version).kernel(kernel)
}

fn kernel() -> KernelBuilder {
    KernelBuilder::new("k").sgprs(8).vgprs(4)
}

fn decoded(builder: &MetadataBuilder) -> rmpv::Value {
    rmpv::decode::read_value(&mut &builder.to_msgpack().unwrap()[..]).unwrap()
}

/// The segment's size and alignment, and each argument's kind, offset and size.
fn layout(mut document: rmpv::Value) -> Vec<String> {
    let count = at(&mut document, "0/.args").as_array().unwrap().len();
    let of_arguments = (0..count)
        .flat_map(|index| [".value_kind", ".offset", ".size"].map(|key| format!("0/.args/{index}/{key}")));
    let paths =
        ["0/.kernarg_segment_size".into(), "0/.kernarg_segment_align".into(), "amdhsa.version".into()];
    paths.into_iter().chain(of_arguments).map(|path| format!("{path} {}", at(&mut document, &path))).collect()
}

#[test]
fn the_layout_of_saxpy_is_the_compilers() {
    let saxpy = kernel()
        .argument(ArgumentBuilder::of::<f32>())
        .argument(ArgumentBuilder::buffer())
        .argument(ArgumentBuilder::buffer())
        .argument(ArgumentBuilder::of::<u32>())
        .hidden_grid_arguments();
    assert_eq!(layout(decoded(&document(5, saxpy))), layout(Object::sample().metadata()));
}

#[test]
#[ignore = "needs clang"]
fn layouts_and_printf_formats_are_clangs() {
    let parameters = "char a, float4 b, short c, local double *d, global int *e, char f";
    let explicit = kernel()
        .argument(ArgumentBuilder::of::<i8>())
        .argument(ArgumentBuilder::new(ValueKind::BY_VALUE, 16, 16))
        .argument(ArgumentBuilder::of::<i16>())
        .argument(ArgumentBuilder::dynamic_lds(8))
        .argument(ArgumentBuilder::buffer())
        .argument(ArgumentBuilder::of::<i8>());
    let print = r#"printf("a:%d\n\t\a\b\f\r\v \\ %ld", *e, 7L);"#;
    for (version, body, level) in
        [4, 5, 6].into_iter().flat_map(|it| [(it, "", "-O2"), (it, print, "-O2"), (it, print, "-O0")])
    {
        let code = format!("kernel void k({parameters}) {{ {body} }}");
        let theirs = Object(opencl(22, &code, "gfx90a", &format!("{level} -mcode-object-version={version}")));
        let parsed = CodeObject::parse(&theirs.0).unwrap();
        let kinds = parsed.kernel("k").unwrap().arguments().map(|argument| argument.kind());
        let hidden: Vec<_> =
            kinds.filter(|kind| kind.is_hidden() && *kind != ValueKind::HIDDEN_NONE).collect();
        let ours = document(
            version,
            hidden.into_iter().rev().fold(explicit.clone(), KernelBuilder::hidden_argument),
        );
        // Before version 5 clang may list unused slots after the last that is used.
        let used = layout(decoded(&ours));
        let all = layout(theirs.metadata());
        assert_eq!(used[1..], all[1..used.len()], "{version} {level} {body}");
        assert!(
            used[0] == all[0]
                || all[used.len()..].iter().step_by(3).all(|kind| kind.contains("hidden_none"))
                    && version == 4
        );
        if !body.is_empty() {
            let ours = ours.printf(1, &[4, 8], "a:%d\n\t\x07\x08\x0c\r\x0b \\ %ld");
            assert_eq!(at(&mut decoded(&ours), "amdhsa.printf"), at(&mut theirs.metadata(), "amdhsa.printf"));
        }
    }
}

#[test]
fn a_stated_offset_or_size_wins() {
    let placed =
        kernel().argument(ArgumentBuilder::of::<u32>().offset(32)).argument(ArgumentBuilder::buffer());
    let mut built = decoded(&document(5, placed.clone()));
    assert_eq!(
        ["0/.args/1/.offset", "0/.kernarg_segment_size"].map(|path| at(&mut built, path).as_u64()),
        [Some(40), Some(48)]
    );
    assert_eq!(
        at(&mut decoded(&document(5, placed.kernarg_bytes(64))), "0/.kernarg_segment_size").as_u64(),
        Some(64)
    );
}

#[test]
fn a_known_key_gets_the_dot_that_it_lacks() {
    let built = |dot: &str| {
        let argument = ArgumentBuilder::buffer().entry(format!("{dot}is_const"), true);
        decoded(&document(
            5,
            kernel().argument(argument).entry(format!("{dot}vgpr_count"), 9).entry("own", 1),
        ))
    };
    assert_eq!(built(""), built("."));
    assert_eq!(at(&mut built(""), "0/own").as_u64(), Some(1));
}

#[test]
fn a_document_that_breaks_the_schema_is_refused_with_its_path() {
    let huge = ArgumentBuilder::new(ValueKind::BY_VALUE, u32::MAX, 4);
    for (kernel, rule, path) in [
        (KernelBuilder::new("k").sgprs(1), Rule::METADATA_MISSING_KEY, "vgpr_count"),
        (kernel().max_workgroup_size(4096), Rule::METADATA_OUT_OF_RANGE, "max_flat_workgroup_size"),
        (kernel().argument(huge), Rule::METADATA_OUT_OF_RANGE, "kernarg_segment_size"),
        (kernel().entry(".language", "Cobol"), Rule::METADATA_UNKNOWN_VALUE, "language"),
        (kernel().entry(".sgpr_count", "8"), Rule::METADATA_WRONG_TYPE, "sgpr_count"),
    ] {
        let error = document(5, kernel).to_note().unwrap_err();
        let found: Vec<_> =
            error.findings().map(|finding| (finding.rule(), finding.path().unwrap())).collect();
        assert_eq!(found, [(rule, &*format!("amdhsa.kernels[0].{path}"))]);
    }
}

#[test]
fn what_cannot_be_built_says_why() {
    let both = kernel()
        .hidden_argument(ValueKind::HIDDEN_PRINTF_BUFFER)
        .hidden_argument(ValueKind::HIDDEN_HOSTCALL_BUFFER);
    let deep = (0..100).fold(Value::Nil, |inner, _| [inner].into());
    for (builder, why) in [
        (document(2, kernel()), "versions 3 to 6"),
        (document(4, both), "share one place"),
        (document(4, kernel().hidden_argument(ValueKind::HIDDEN_GRID_DIMS)), "no place"),
        (document(5, kernel().argument(ArgumentBuilder::new(ValueKind::BY_VALUE, 4, 0))), "power of two"),
        (document(5, kernel()).entry("x", Value::Integer(1 << 64)), "64 bits"),
        (document(5, kernel()).entry("x", deep), "nested"),
        (document(5, kernel()).entry("x", Value::Binary(vec![1])), "binary"),
        (document(5, kernel()).entry("12", 1), "as a key"),
    ] {
        assert_mentions(&builder.to_yaml().unwrap_err().to_string(), &[why]);
    }
}

#[test]
fn descriptors_alone_give_sound_metadata() {
    for name in ["gfx90a.hsaco", "gfx1030.hsaco", "gfx11-generic.hsaco", "version-3.hsaco", "launches.hsaco"]
    {
        let file = fixture(name);
        let edited = try_edit(&file, |editor| editor.erase(".")?.add_missing_kernels()).unwrap();
        assert_eq!(edited.reports()[0].findings(), [], "{name}");
        let [old, new] = [&file[..], edited.bytes()].map(|bytes| CodeObject::parse(bytes).unwrap());
        for old in old.kernels() {
            let new = new.kernel(&old.name().to_string_lossy()).unwrap();
            assert!(new.vgprs() >= old.vgprs() && new.sgprs() >= old.sgprs() && new.arguments().count() == 0);
        }
    }
    let partial = Object::sample().remove("amdhsa.kernels/1");
    let mut mended = edit(&partial.0, |editor| editor.add_missing_kernels()).metadata();
    assert_eq!(at(&mut mended, "1/.name").as_str(), Some("reverse"));
    assert_eq!(at(&mut mended, "0"), at(&mut partial.metadata(), "0"));
}

#[test]
fn arguments_that_outgrow_the_descriptor_get_a_warning() {
    let bare = bare_fill().0;
    let longer = document(4, fill_kernel(&bare).argument(ArgumentBuilder::buffer()));
    let edited = try_edit(&bare, |editor| editor.attach(&longer)).unwrap();
    assert_eq!(rules(edited.reports()[0].findings()), [Rule::KERNARG_SIZE_MISMATCH]);
    let roomy = bare_fill().in_descriptor("fill", KD_KERNARG, 64).0;
    assert_eq!(at(&mut decoded(&fill_metadata(&roomy)), "0/.kernarg_segment_size").as_u64(), Some(64));
}
