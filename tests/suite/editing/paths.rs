//! Adding, setting and erasing by path. The expected documents are made with rmpv.

use hsa_loader::{ChangeKind, CodeObject, Error, Rule, Value, Verifier};

use super::{edit, try_edit};
use crate::support::metadata::{append, encode, list};
use crate::support::object::*;
use crate::support::{assert_mentions, rules};

#[test]
fn every_way_to_name_a_value_gives_the_same_object() {
    let sample = Object::sample().set("1/.args/0/.name", "data");
    let expected = sample.clone().set("1/.args/0/.is_const", true).metadata();
    for path in [
        "amdhsa.kernels[1].args[0].is_const",
        "amdhsa.kernels[reverse].args[data].is_const",
        "amdhsa.kernels[reverse.kd].args[0x0].is_const",
        "amdhsa.kernels[ \"reverse\" ].args['data'][\".is_const\"]",
        " `amdhsa.kernels[*].args[data].is_const`\r\n",
    ] {
        assert_eq!(edit(&sample.0, |editor| editor.set(path, true)).metadata(), expected, "{path}");
    }
}

#[test]
fn a_kernel_answers_to_its_demangled_name_unless_an_overload_does_too() {
    // By c++filt: `void ns::scale<float>(float*, int)`, and the same with `unsigned int`.
    let (signed, unsigned) = ("_ZN2ns5scaleIfEEvPT_i", "_ZN2ns5scaleIfEEvPT_j");
    let one = Object::sample().set("1/.name", unsigned);
    let two = one.clone().set("0/.name", signed);
    let path = |name| format!("amdhsa.kernels[{name}].x");
    for (object, name) in [
        (&one, "ns::scale<float>"),
        (&two, "ns::scale<float>(float*, unsigned int)"),
        (&two, "void ns::scale<float>(float *,unsigned int)"),
    ] {
        let edited = edit(&object.0, |editor| editor.set(&path(name), 1));
        assert_eq!(edited.metadata(), object.clone().set("1/.x", 1).metadata(), "{name}");
    }
    let error = try_edit(&two.0, |editor| editor.set(&path("ns::scale<float>"), 1)).unwrap_err();
    assert_mentions(&error.to_string(), &[signed, unsigned]);
}

#[test]
fn the_path_of_a_finding_mends_it() {
    let sound = Object::sample().set("0/.reqd_workgroup_size", list([64, 1, 1]));
    for (broken, value) in [
        (sound.clone().set("0/.args/2/.size", -8), Value::from(8)),
        (sound.clone().set("0/.reqd_workgroup_size/1", "one"), 1.into()),
        (sound.clone().set("1/.symbol", "reverse"), "reverse.kd".into()),
        (sound.clone().set("amdhsa.target", "amdgcn-amd-amdhsa--gfx900"), "amdgcn-amd-amdhsa--gfx90a".into()),
    ] {
        let report = Verifier::new().check(&broken.0);
        let path = report.findings()[0].path().unwrap();
        assert_eq!(edit(&broken.0, |editor| editor.set(path, value)).metadata(), sound.metadata(), "{path}");
    }
}

#[test]
fn lists_and_maps_of_ones_own_are_edited_at_any_depth() {
    let edited = edit(&Object::sample().0, |editor| {
        editor
            .set("custom.config", Value::map([("tiles", Value::map([(1, [4, 8])]))]))?
            .add("custom.config.tiles[1][0]", 2)?
            .add("custom.config.tiles[1][]", 16)?
            .erase("custom.config.tiles[1][1]")?
            .set("custom.config.tiles[-2]", Value::Nil)?
            .set("custom.config.name", "x")?
            .set("[\"odd[key]\"]", 0.1)?
            .add("amdhsa.printf[]", "1:0:a")?
            .add("amdhsa.printf[]", "2:0:b")?
            .erase("amdhsa.kernels[*].args[*].address_space")?
            .erase("amdhsa.kernels[reverse].args[*]")
    });
    let tiles = rmpv::Value::Map(vec![(1.into(), list([2, 8, 16])), ((-2).into(), rmpv::Value::Nil)]);
    let expected = Object::sample()
        .set("custom.config", rmpv::Value::Map(vec![("tiles".into(), tiles), ("name".into(), "x".into())]))
        .set("odd[key]", 0.1)
        .set("amdhsa.printf", list(["1:0:a", "2:0:b"]))
        .remove("0/.args/1/.address_space")
        .remove("0/.args/2/.address_space")
        .set("1/.args", list([0; 0]));
    assert_eq!(edited.metadata(), expected.metadata());
}

#[test]
fn what_is_not_edited_keeps_its_bytes() {
    // A string that is not UTF-8, a 32-bit float, a small number in 8 bytes, binary data and a wide list head.
    let odd = b"\xdc\x00\x04\xa2\xff\xfe\xca\x3f\xc0\0\0\xcf\0\0\0\0\0\0\0\x01\xc4\x01\x07";
    let with_odd_value = |object: Object| {
        let mut body = encode(&object.set("0/.odd", "here").metadata());
        let at = body.windows(5).position(|bytes| bytes == b"\xa4here").unwrap();
        body.splice(at..at + 5, *odd);
        Object::sample().with_notes(&[&body])
    };
    let edited = edit(&with_odd_value(Object::sample()).0, |it| {
        it.set("amdhsa.kernels[0].max_flat_workgroup_size", 64)
    });
    assert_eq!(edited.note(), with_odd_value(Object::sample().set("0/.max_flat_workgroup_size", 64)).note());
}

#[test]
fn setting_what_is_there_changes_nothing() {
    let sample = Object::sample().0;
    let edited = try_edit(&sample, |editor| editor.set("amdhsa.kernels[*].wavefront_size", 64)).unwrap();
    assert!(edited.changes().is_empty() && edited.bytes() == sample);
}

#[test]
fn sizes_change_in_the_descriptor_too() {
    let with_scratch = Object::sample().descriptor_bits("saxpy", KD_RSRC2, 0, 1, 1);
    for (key, field) in [
        ("group_segment_fixed_size", KD_LDS),
        ("private_segment_fixed_size", KD_SCRATCH),
        ("kernarg_segment_size", KD_KERNARG),
    ] {
        let path = format!("amdhsa.kernels[saxpy].{key}");
        let edited = try_edit(&with_scratch.0, |editor| editor.set(&path, 512)).unwrap();
        let kinds: Vec<_> = edited.changes().iter().map(|change| change.kind()).collect();
        assert_eq!(kinds, [ChangeKind::Set, ChangeKind::SetInDescriptor]);
        let (edited, expected) =
            (Object(edited.into_bytes()), with_scratch.clone().in_descriptor("saxpy", field, 512));
        assert_eq!(edited.0[edited.contents(".rodata")], expected.0[expected.contents(".rodata")]);

        // The metadata is right already, and only the descriptor is to follow.
        let stale = with_scratch.clone().set(&format!("0/.{key}"), 512);
        let mended = edit(&stale.0, |editor| editor.set(&path, 512));
        assert_eq!((mended.note(), mended.get(mended.bytes_of("saxpy.kd"), field)), (stale.note(), 512));
    }
    let unstated = Object::sample().in_descriptor("saxpy", KD_KERNARG, 0);
    let edited = edit(&unstated.0, |editor| editor.set("amdhsa.kernels[0].kernarg_segment_size", 512));
    assert_eq!(
        CodeObject::parse(&edited.0).unwrap().kernel("saxpy").unwrap().descriptor().unwrap().kernarg_bytes(),
        None
    );
}

#[test]
fn an_error_in_the_result_is_refused_even_by_a_lenient_verifier() {
    let sample = Object::sample().0;
    let mut editor = hsa_loader::Editor::new(&sample).unwrap();
    let error =
        editor.set("amdhsa.kernels[0].vgpr_count", "4").unwrap().finish(&Verifier::new().strict(false));
    assert_eq!(rules(error.unwrap_err().findings()), [Rule::METADATA_WRONG_TYPE]);
    let error = try_edit(&sample, |editor| editor.set("amdhsa.kernels[0].group_segment_fixed_size", 1 << 20));
    assert_eq!(rules(error.unwrap_err().findings()), [Rule::LDS_LIMIT_EXCEEDED]);
}

#[test]
fn erasing_a_repeated_key_removes_the_later() {
    let twice = Object::sample().edit(|document| append(document, "0", ".vgpr_count", 1));
    assert_eq!(
        edit(&twice.0, |editor| editor.erase("amdhsa.kernels[0].vgpr_count")).note(),
        Object::sample().note()
    );
}

#[test]
fn a_wrong_path_names_the_nearest_right_one() {
    let sample = Object::sample().0;
    for (wrong, right) in [
        ("amdhsa.kernels[0].vgpr_cont", "amdhsa.kernels[0].vgpr_count"),
        ("amdhsa.kernels[0].max_workgroup_size", "amdhsa.kernels[0].max_flat_workgroup_size"),
        ("amdhsa.kernels[0].vgprs", "amdhsa.kernels[0].vgpr_count"),
        ("amdhsa.kernels[0].SGPRs", "amdhsa.kernels[0].sgpr_count"),
        ("amdhsa.kernels[0].lds_bytes", "amdhsa.kernels[0].group_segment_fixed_size"),
        ("amdhsa.kernels[0].arguments[1].size", "amdhsa.kernels[0].args[1].size"),
        ("saxpy.scratch_bytes", "amdhsa.kernels[saxpy].private_segment_fixed_size"),
        ("amdhsa.kernels[0].args[1].SIZE", "amdhsa.kernels[0].args[1].size"),
        ("amdhsa.kernels[0].arg[1].size", "amdhsa.kernels[0].args[1].size"),
        ("amdhsa.kernel[0].name", "amdhsa.kernels[0].name"),
        ("kernels[0].name", "amdhsa.kernels[0].name"),
        ("amdhas.version", "amdhsa.version"),
        ("amdhsa.kernels[saxpi].name", "amdhsa.kernels[saxpy].name"),
        ("amdhsa.kernels[2].name", "amdhsa.kernels[1].name"),
        ("amdhsa.kernels.1.name", "amdhsa.kernels[1].name"),
        ("amdhsa.kernels.name", "amdhsa.kernels[0].name"),
        ("saxpy.vgpr_count", "amdhsa.kernels[saxpy].vgpr_count"),
        ("saxpy.args[0].size", "amdhsa.kernels[saxpy].args[0].size"),
        (".vgpr_count", "amdhsa.kernels[*].vgpr_count"),
    ] {
        for result in [
            try_edit(&sample, |editor| editor.set(wrong, 1)),
            try_edit(&sample, |editor| editor.erase(wrong)),
        ] {
            assert_mentions(&result.unwrap_err().to_string(), &[&format!("`{right}`")]);
        }
    }
}

#[test]
fn add_takes_any_new_key_and_no_old_one() {
    let sample = Object::sample();
    let edited = edit(&sample.0, |editor| editor.add("amdhsa.kernels[0].vgpr_counts", 1));
    assert_eq!(edited.metadata(), sample.clone().set("0/.vgpr_counts", 1).metadata());
    let again = try_edit(&sample.0, |editor| editor.add("amdhsa.kernels[0].vgpr_count", 1));
    assert!(matches!(again, Err(Error::InvalidInput { .. })), "{again:?}");
}

#[test]
fn a_note_that_cannot_be_decoded_can_only_be_replaced() {
    let sample = Object::sample();
    let cut = sample.clone().with_notes(&[&sample.note()[..100]]);
    let error = try_edit(&cut.0, |editor| editor.set("amdhsa.kernels[0].vgpr_count", 1)).unwrap_err();
    assert_eq!(rules(error.findings()), [Rule::METADATA_MALFORMED]);
    let document = CodeObject::parse(&sample.0).unwrap().metadata().unwrap().notes().next().unwrap().unwrap();
    assert_eq!(edit(&cut.0, |editor| editor.set(".", document)).note(), sample.note());
}
