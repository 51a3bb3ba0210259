//! Non-strict mode. `llvm.rs` checks the same behaviour against LLVM itself.

use hsa_loader::{CodeObject, Rule, Verifier};

use crate::support::metadata::{at, encode, list};
use crate::support::object::Object;
use crate::support::rules;

fn non_strict() -> Verifier {
    Verifier::new().strict(false)
}

#[test]
fn strings_are_coerced_as_llvm_does() {
    for (text, number) in
        [("64", 64), ("0x40", 64), ("0b11", 3), ("0o10", 8), ("010", 8), ("-0", 0), ("4294967295", u32::MAX)]
    {
        let object = Object::sample().set("0/.sgpr_spill_count", text);
        assert_eq!(rules(Verifier::new().check(&object.0).findings()), [Rule::METADATA_WRONG_TYPE]);
        let verified = non_strict().verify(&object.0).unwrap();
        assert_eq!(rules(verified.report().findings()), [Rule::METADATA_COERCED]);
        assert_eq!(verified.kernel("saxpy").unwrap().sgpr_spills(), Some(number));
    }
}

#[test]
fn other_strings_and_types_are_not() {
    let integers =
        ["1.0", "+64", " 64", "", "0x", "08", "true"].map(|text| ("0/.sgpr_spill_count", text.into()));
    let booleans = ["yes", "True", "1"].map(|text| ("0/.uses_dynamic_stack", text.into()));
    let others = [
        ("0/.sgpr_spill_count", rmpv::Value::from(1.0)),
        ("0/.sgpr_spill_count", false.into()),
        ("0/.name", 64.into()),
    ];
    for (path, value) in integers.into_iter().chain(booleans).chain(others) {
        let report = non_strict().check(&Object::sample().set(path, value.clone()).0);
        assert_eq!(rules(report.findings()), [Rule::METADATA_WRONG_TYPE], "{value}");
    }
    let negative = non_strict().check(&Object::sample().set("0/.sgpr_spill_count", "-1").0);
    assert_eq!(rules(negative.findings()), [Rule::METADATA_OUT_OF_RANGE]);
}

#[test]
fn the_verified_bytes_are_the_coerced_ones_and_only_the_note_differs() {
    let typed = Object::sample().set("1/.reqd_workgroup_size", list([64, 1, 1])).set("0/.args/0/.name", "64");
    let untyped =
        (typed.clone().set("0/.kernarg_segment_size", "0x120").set("0/.uses_dynamic_stack", "false"))
            .set("1/.reqd_workgroup_size/0", "64")
            .set("amdhsa.version/1", "2");
    let verified = non_strict().verify(&untyped.0).unwrap();
    assert_eq!(verified.report().warning_count(), 4);
    assert_eq!(Object(verified.bytes().into()).metadata(), typed.metadata());
    assert_eq!(Verifier::new().check(verified.bytes()).findings(), []);
    let note = untyped.contents(".note");
    assert_eq!(
        (&verified.bytes()[..note.start], verified.bytes().len()),
        (&untyped.0[..note.start], untyped.0.len())
    );
    assert_eq!(CodeObject::parse(&typed.0).unwrap().coerced(), None);
}

#[test]
fn each_of_several_notes_is_coerced() {
    let notes = [0, 1].map(|kernel| {
        let mut document =
            Object::sample().set("0/.wavefront_size", "64").set("1/.vgpr_count", "6").metadata();
        *at(&mut document, "amdhsa.kernels") = list([at(&mut document, &kernel.to_string()).clone()]);
        encode(&document)
    });
    let verified = non_strict().verify(&Object::sample().with_notes(&[&notes[0], &notes[1]]).0).unwrap();
    let paths: Vec<_> = verified.report().findings().iter().filter_map(|finding| finding.path()).collect();
    assert_eq!(paths, ["amdhsa.kernels[0].wavefront_size", "amdhsa.kernels[1].vgpr_count"]);
    assert_eq!(Verifier::new().check(verified.bytes()).findings(), []);
}

#[test]
fn a_coerced_value_is_still_checked() {
    let report = non_strict().check(&Object::sample().set("1/.group_segment_fixed_size", "512").0);
    assert_eq!(rules(report.findings()), [Rule::LDS_SIZE_MISMATCH, Rule::METADATA_COERCED]);
}
