//! The typed view. Expected values are those that `llvm-readelf-22` and `llvm-objdump-22` print for the fixtures.

use hsa_loader::{CodeObject, Value, ValueKind, Verifier};

use crate::support::metadata::{append, at, list};
use crate::support::object::*;
use crate::support::{assert_mentions, fixture};

fn kernel_names(object: &CodeObject) -> Vec<String> {
    object.kernels().map(|kernel| kernel.name().to_string()).collect()
}

#[test]
fn versions_2_to_6_give_their_target_and_kernels_with_no_finding() {
    for (file, version, target) in [
        ("version-2.hsaco", 2, "gfx900:xnack+"),
        ("version-3.hsaco", 3, "gfx906:sramecc+:xnack+"),
        ("gfx1030.hsaco", 4, "gfx1030"),
        ("gfx90a.hsaco", 5, "gfx90a"),
        ("gfx11-generic.hsaco", 6, "gfx11-generic"),
    ] {
        let bytes = fixture(file);
        let object = CodeObject::parse(&bytes).unwrap();
        assert_eq!((object.version(), object.target().unwrap().to_string()), (Some(version), target.into()));
        assert_eq!(kernel_names(&object), ["saxpy", "reverse"]);
        let report = Verifier::new().check(&bytes);
        assert_eq!((report.findings(), report.kernel_count()), (&[][..], 2));
        assert_eq!(report.not_checked().iter().any(|what| what.contains("version 2")), version == 2);
    }
}

#[test]
fn a_kernel_gives_its_language_and_address_spaces() {
    let object = Object::fixture("local.hsaco").set("0/.args/0/.access", "write_only");
    let object = CodeObject::parse(&object.0).unwrap();
    let kernel = object.kernel("local_pointers").unwrap();
    assert_eq!(kernel.language().unwrap(), "OpenCL C");
    let words =
        kernel.arguments().map(|it| [it.address_space(), it.access()].map(|word| word.unwrap_or("-".into())));
    assert_eq!(Vec::from_iter(words), [["global", "write_only"], ["local", "-"], ["local", "-"], ["-", "-"]]);
}

#[test]
fn a_kernel_gives_its_resources_arguments_and_descriptor() {
    let bytes = fixture("gfx90a.hsaco");
    let object = CodeObject::parse(&bytes).unwrap();
    let reverse = object.kernel("reverse.kd").unwrap();
    assert_eq!(
        [reverse.lds_bytes(), reverse.scratch_bytes(), reverse.kernarg_bytes()],
        [256, 48, 8].map(Some)
    );
    assert_eq!(
        [reverse.vgprs(), reverse.agprs(), reverse.sgprs(), reverse.max_workgroup_size()],
        [6, 0, 18, 64].map(Some)
    );
    assert!(reverse.needs_uniform_workgroups() && !reverse.uses_dynamic_stack());

    let descriptor = reverse.descriptor().unwrap();
    assert_eq!(
        (descriptor.entry_offset(), descriptor.allocated_vgprs(), descriptor.accum_offset()),
        (0x1c00 - 0xac0, 8, Some(8))
    );
    assert_eq!(descriptor.to_bytes(), bytes[0xac0..0xb00]);
    assert!(descriptor.fields().any(|field| field == ("enable_private_segment", 1)));

    let layout: Vec<_> =
        object.kernel("saxpy").unwrap().arguments().map(|it| (it.offset(), it.size(), it.kind())).collect();
    let (value, buffer) = (ValueKind::BY_VALUE, ValueKind::GLOBAL_BUFFER);
    assert_eq!(
        layout[..5],
        [
            (0, 4, value),
            (8, 8, buffer),
            (16, 8, buffer),
            (24, 4, value),
            (32, 4, ValueKind::HIDDEN_BLOCK_COUNT_X)
        ]
    );
}

#[test]
fn variables_and_undefined_symbols_are_listed() {
    let bytes = fixture("external.hsaco");
    let object = CodeObject::parse(&bytes).unwrap();
    let variables: Vec<_> =
        object.variables().map(|variable| (variable.name().to_string(), variable.size())).collect();
    assert_eq!(variables, [("scale_address".into(), 8)]);
    assert_eq!(object.undefined_symbols().collect::<Vec<_>>(), ["scale"]);
}

#[test]
fn the_notes_of_linked_objects_are_merged() {
    let bytes = fixture("two-notes.hsaco");
    let object = CodeObject::parse(&bytes).unwrap();
    assert_eq!(kernel_names(&object), ["scaled", "store"]);
    assert_eq!(object.metadata().unwrap().notes().flatten().count(), 2);
    assert_eq!(object.kernel("store").unwrap().arguments().last().unwrap().name().unwrap(), "value");
    assert_eq!(Verifier::new().check(&bytes).findings(), []);
}

#[test]
fn unknown_keys_are_kept_and_need_not_be_strings() {
    let bytes = Object::sample().set("amdhsa.printf", list(["1:1:4:%d"])).edit(|root| {
        append(root, "0", "custom.config", rmpv::Value::Map(vec![(7.into(), true.into())]));
    });
    let object = CodeObject::parse(&bytes.0).unwrap();
    let expected = Value::Map(vec![(Value::Integer(7), Value::Bool(true))]);
    assert_eq!(object.kernel("saxpy").unwrap().metadata().unwrap().get("custom.config"), Some(&expected));
    assert_eq!(object.metadata().unwrap().printf_formats().collect::<Vec<_>>(), ["1:1:4:%d"]);
    assert_eq!(Verifier::new().check(&bytes.0).findings(), []);
}

#[test]
fn a_newer_processor_or_version_keeps_its_kernels_and_elf_checks() {
    let strange = || Object::sample().set("0/.args/0/.value_kind", "hidden_novelty");
    let processor = strange().header(E_FLAGS, 0xf0).set("amdhsa.target", "amdgcn-amd-amdhsa--gfx1400");
    for (object, target, why) in [
        (processor, "gfx1400", "unknown processor"),
        (strange().header(EI_ABIVERSION, 5), "gfx90a", "version 7"),
    ] {
        let report = Verifier::new().check(&object.0);
        assert_eq!((report.error_count(), report.warning_count(), report.kernel_count()), (0, 1, 2));
        assert_eq!(report.target().unwrap().to_string(), target);
        assert_mentions(&report.not_checked().concat(), &[why]);
        assert!(!Verifier::new().check(&object.in_first(".rela.dyn", R_OFFSET, 1 << 30).0).is_ok());
    }
}

#[test]
fn a_wrong_kernel_name_gets_the_nearest() {
    let bytes = Object::sample().set("1/.name", "_Z7reversePj").0;
    let object = CodeObject::parse(&bytes).unwrap();
    assert_mentions(&object.kernel("sapxy").unwrap_err().to_string(), &["`sapxy`", "`saxpy`"]);
    assert_mentions(&object.kernel("reverse").unwrap_err().to_string(), &["`_Z7reversePj`"]);
}

#[test]
fn every_finding_is_given_with_its_kernel_path_and_offset() {
    let object = Object::sample()
        .set("0/.args/3/.offset", 30000)
        .set("1/.args/0/.size", "eight")
        .remove("1/.sgpr_count")
        .descriptor_bits("reverse", KD_RSRC1, 20, 1, 1);
    let report = Verifier::new().check(&object.0);
    let places: Vec<_> =
        report.findings().iter().map(|it| (it.rule().name(), it.kernel().unwrap(), it.path())).collect();
    assert_eq!(
        places,
        [
            ("metadata-wrong-type", "reverse", Some("amdhsa.kernels[1].args[0].size")),
            ("metadata-missing-key", "reverse", Some("amdhsa.kernels[1].sgpr_count")),
            ("argument-outside-segment", "saxpy", Some("amdhsa.kernels[0].args[3].offset")),
            ("descriptor-field-invalid", "reverse", None),
        ]
    );
    let offset = |index: usize| report.findings()[index].offset().unwrap() as usize;
    assert!(
        object.0[offset(0)..].starts_with(b"\xa5eight") && object.0[offset(2)..].starts_with(b"\xcd\x75\x30")
    );
    assert_eq!(offset(3), object.bytes_of("reverse.kd") + 48 + 20 / 8);
    assert_mentions(report.findings()[2].message(), &["30004", "288"]);
}

#[test]
fn kernels_with_the_same_arguments_each_get_findings_at_their_own_bytes() {
    // The first is a fault of the layout, and the second one of the schema.
    for (size, encoded) in [(rmpv::Value::from(7), &b".size\x07"[..]), (true.into(), b".size\xc3")] {
        let object = Object::sample().edit(|document| {
            let entries = [(".offset", 0.into()), (".size", size), (".value_kind", "global_buffer".into())];
            let arguments = list([rmpv::Value::Map(entries.map(|(key, value)| (key.into(), value)).into())]);
            *at(document, "0/.args") = arguments.clone();
            *at(document, "1/.args") = arguments;
        });
        let planted: Vec<_> = memchr::memmem::find_iter(&object.0, encoded)
            .map(|key| Some((key + ".size".len()) as u64))
            .collect();
        let report = Verifier::new().check(&object.0);
        let about_size =
            report.findings().iter().filter(|found| found.path().is_some_and(|path| path.ends_with(".size")));
        assert_eq!(planted.len(), 2);
        assert_eq!(about_size.map(|found| found.offset()).collect::<Vec<_>>(), planted);
    }
}
