//! Objects that are damaged by hand: what ROCr does with each on its own, and that we refuse it by name.

use std::slice;

use hsa_loader::{Capability, Loader, Rocm, Rule, Severity, Verifier};

use super::bare::{Bare, watched, with_heap_checks};
use super::{most_lenient, sound};
use crate::support::command::Folder;
use crate::support::gpu::*;
use crate::support::object::*;
use crate::support::tools::{hip, source};
use crate::support::{findings, rules};

/// What ROCr does on its own with a damaged object.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Accepts,
    Refuses,
    Crashes,
    /// The outcome depends on the release, or on what lies out of bounds.
    Undefined,
}

fn damaged_objects() -> Vec<(Object, Rule, Outcome)> {
    use Outcome::*;
    let sample = Object::sample;
    let far = 1 << 39;
    let moved_entry = |by| sample().change_descriptor("saxpy", KD_ENTRY, |offset| offset + by);
    let descriptor_at = sample().get(sample().symbol(".symtab", "saxpy.kd"), ST_VALUE);
    vec![
        (sample().with_notes(&[]), Rule::METADATA_MISSING, Accepts),
        (sample().in_first(".note", N_TYPE, 7), Rule::METADATA_MISSING, Accepts),
        (sample().in_first(".note", N_DESCSZ, 1 << 20), Rule::NOTE_INVALID, Accepts),
        (sample().with_notes(&[&[0xc1; 64]]), Rule::METADATA_MALFORMED, Accepts),
        (sample().in_descriptor("saxpy", KD_KERNARG, 4), Rule::KERNARG_SIZE_MISMATCH, Accepts),
        (moved_entry(1 << 20), Rule::ENTRY_OUTSIDE_CODE, Accepts),
        (moved_entry(4), Rule::ENTRY_MISALIGNED, Accepts),
        (sample().in_symbol("saxpy.kd", ST_VALUE, descriptor_at + 4), Rule::DESCRIPTOR_MISPLACED, Accepts),
        (sample().in_descriptor("saxpy", KD_RSRC1, u64::MAX), Rule::DESCRIPTOR_FIELD_INVALID, Accepts),
        (sample().header(E_TYPE, 1), Rule::OBJECT_NOT_LINKED, Accepts),
        (sample().in_descriptor("saxpy", KD_LDS, 1 << 20), Rule::LDS_LIMIT_EXCEEDED, Accepts),
        (sample().in_descriptor("saxpy", KD_SCRATCH, u64::MAX), Rule::SCRATCH_LIMIT_EXCEEDED, Accepts),
        (sample().cut(3000), Rule::ELF_TRUNCATED, Undefined),
        (sample().in_segment(1, P_OFFSET, far), Rule::ELF_TRUNCATED, Crashes),
        (sample().header(E_SHOFF, far), Rule::ELF_TRUNCATED, Crashes),
        (sample().in_first(".rela.dyn", R_OFFSET, far), Rule::RELOCATION_INVALID, Crashes),
        (sample().in_first(".rela.dyn", R_SYM, 1 << 30), Rule::RELOCATION_INVALID, Crashes),
        (sample().in_segment(3, P_FILESZ, 1 << 30), Rule::SEGMENT_INVALID, Crashes),
        (sample().in_symbol("saxpy.kd", ST_VALUE, far), Rule::SYMBOL_INVALID, Undefined),
        (sample().in_symbol("saxpy.kd", ST_NAME, 1 << 20), Rule::SYMBOL_INVALID, Undefined),
        (sample().in_symbol("counter", ST_SHNDX, 0), Rule::SYMBOL_INVALID, Crashes),
        (sample().in_symbol("counter", ST_SHNDX, 0xfff1), Rule::SYMBOL_INVALID, Undefined),
        (sample().in_section(".comment", SH_TYPE, 0), Rule::SECTION_INVALID, Crashes),
        (sample().in_section(".comment", SH_NAME, 1 << 20), Rule::SECTION_INVALID, Undefined),
        (sample().in_section(".rodata", SH_TYPE, 8), Rule::SYMBOL_INVALID, Crashes),
        (sample().in_section(".note", SH_TYPE, 1), Rule::SECTION_INVALID, Undefined),
        (sample().in_section(".symtab", SH_TYPE, 1), Rule::SECTION_INVALID, Undefined),
        (overlapping_sections(400), Rule::LIMIT_EXCEEDED, Crashes),
        (with_processor_note(3, b"AMD\0AMDGPU\0\0"), Rule::NOTE_INVALID, Crashes),
        (sample().in_first(".rela.dyn", R_OFFSET, descriptor_at), Rule::DESCRIPTOR_MISPLACED, Accepts),
        (Object::rdna(), Rule::TARGET_MISSING, Refuses),
        (sample().header(E_FLAGS, 0x73f), Rule::TARGET_MISSING, Refuses),
        (sample().header(E_FLAGS, 0x93f), Rule::TARGET_MISSING, Refuses),
        (sample().header((1, 1), 0), Rule::NO_DEVICE_CODE, Refuses),
        (sample().header(E_MACHINE, 62), Rule::ELF_HEADER_INVALID, Refuses),
        (sample().header(E_FLAGS, 0xf0), Rule::TARGET_MISSING, Refuses),
        (sample().in_first(".rela.dyn", R_TYPE, 99), Rule::RELOCATION_UNSUPPORTED, Refuses),
        (sample().header(E_SHNUM, 0), Rule::SECTION_INVALID, Refuses),
        (Object::fixture("external.hsaco"), Rule::SYMBOL_UNDEFINED, Refuses),
    ]
}

/// Gives the object to ROCr in a child of the calling test, which must start with [`be_the_child`].
fn outcome(rocr: Rocr, gpu: &str, object: &[u8]) -> Outcome {
    let folder = Folder::with(&[("object", object)]);
    let mut child = this_test_again(folder.0.path().join("object").to_str().unwrap());
    match with_heap_checks(rocr, &mut child, gpu).output().unwrap().status.code() {
        Some(10) => Outcome::Accepts,
        Some(11) => Outcome::Refuses,
        None => Outcome::Crashes,
        Some(code) => panic!("exit code {code}"),
    }
}

fn be_the_child() {
    let Some(path) = setup_of_this_child() else { return };
    let (device, object) = (device(), std::fs::read(path).unwrap());
    let is_loaded = watched(|| Bare::new(slice::from_ref(&device)).load(&device, &object, false));
    std::process::exit(if is_loaded { 10 } else { 11 });
}

#[test]
#[ignore = "needs ROCr"]
fn bare_rocr_accepts_refuses_or_crashes_as_the_table_says() {
    be_the_child();
    for (index, (object, rule, expected)) in damaged_objects().into_iter().enumerate() {
        assert!(expected != Outcome::Crashes || rule.is_binding());
        for rocr in RUNTIMES.into_iter().filter(|_| expected != Outcome::Undefined) {
            assert_eq!(outcome(rocr, "gfx90a", &object.0), expected, "object {index} ({rule}) on {rocr:?}");
        }
    }
}

#[test]
#[ignore = "needs ROCr and clang"]
fn a_runtime_that_we_call_too_old_refuses_the_object_and_a_later_one_loads_it() {
    be_the_child();
    let version_6 = |target| hip(&source("sample.hip"), target, "-mcode-object-version=6");
    for (object, gpu, first) in [
        (version_6("gfx90a"), "gfx90a", Rocr::V6_3_3),
        (version_6("gfx10-3-generic"), "gfx1030", Rocr::V7_2_4),
        (sound::with_linker_relocations(), "gfx90a", Rocr::V6_3_3),
    ] {
        for rocr in RUNTIMES {
            let expected = if rocr < first { Outcome::Refuses } else { Outcome::Accepts };
            assert_eq!(outcome(rocr, gpu, &object), expected, "{rocr:?}");
        }
    }
}

#[test]
#[ignore = "needs ROCr"]
fn every_damaged_object_is_refused_by_name() {
    on_simulated("gfx90a,gfx900", |_| {
        let (loader, wary) = (Loader::new(), Loader::new().verifier(Verifier::new().deny_warnings()));
        for (object, rule, outcome) in damaged_objects() {
            let is_harmless = outcome == Outcome::Accepts && rule.severity() == Severity::Warning;
            let loader = if is_harmless { &wary } else { &loader };
            let error = loader.load_bytes(&object.0).unwrap_err();
            assert!(rules(error.findings()).contains(&rule), "{rule}: {error}");
        }
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn the_linkers_relocations_are_kept_from_a_runtime_that_would_apply_them() {
    on_simulated("gfx90a", |rocr| {
        let object = sound::with_linker_relocations();
        let (release, expected) = match rocr {
            Rocr::V5_2_3 => (Rocm::new(6, 1), vec![Rule::RUNTIME_TOO_OLD]),
            Rocr::V6_3_3 | Rocr::V7_2_4 => (Rocm::new(6, 2), vec![]),
        };
        let refusal = Loader::new().verifier(most_lenient()).load_bytes(&object).err();
        assert_eq!(rules(refusal.iter().flat_map(|error| error.findings())), expected);
        assert_eq!(rules(&findings(&Verifier::new().rocm(release).check_all(&object))), expected);
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn an_object_whose_note_section_was_removed_loads() {
    on_simulated("gfx90a", |_| {
        let loader = Loader::new().verifier(Verifier::new().capability(Capability::MissingMetadata));
        let module = loader.load_bytes(&sound::without_metadata()).unwrap().into_module().unwrap();
        assert_eq!(module.kernel("reverse").unwrap().info().lds_bytes(), Some(256));
    });
}

#[test]
#[ignore = "needs ROCr"]
fn an_object_from_the_finalizer_loads_whichever_profile_it_names() {
    on_simulated("gfx900", |_| {
        for profile in [0, 1] {
            let object = sound::version_2();
            let note =
                [4, 12, 2, u32::from_le_bytes(*b"AMD\0"), 1, 0, profile].map(u32::to_le_bytes).concat();
            let notes = [&note, &object.0[object.contents(".note")]].concat();
            // With such a note, the first bit of the flags is xnack.
            device().load_bytes(&object.with_contents(".note", &notes).header(E_FLAGS, 0).0).unwrap();
        }
    });
}
