//! Nothing that we pass crashes ROCr, and what crashes or fools it is reported.

use std::ptr;

use hsa_loader::internal::*;
use hsa_loader::sys::*;
use hsa_loader::{Capability, Device, Loader, Rule, Verifier};

use crate::rules::files::cases;
use crate::support::gpu::*;
use crate::support::mutate::mutant;
use crate::support::object::*;
use crate::support::rules;

/// What ROCr does on its own with a damaged object.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Bare {
    Accepts,
    Refuses,
    Crashes,
    /// The outcome depends on the release, or on what lies out of bounds.
    Undefined,
}

fn damaged_objects() -> Vec<(Object, Rule, Bare)> {
    use Bare::*;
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

/// Hands ROCr the bytes unchecked.
fn load_bare(device: &Device, bytes: &[u8]) -> bool {
    // SAFETY: none, where the bytes are damaged; that is what this process is for.
    unsafe {
        let api = Api::open("libhsa-runtime64.so.1").unwrap();
        let (mut reader, mut executable) = Default::default();
        api.hsa_code_object_reader_create_from_memory(bytes.as_ptr().cast(), bytes.len(), &raw mut reader);
        api.hsa_executable_create_alt(
            HSA_PROFILE_FULL,
            HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
            ptr::null(),
            &raw mut executable,
        );
        api.hsa_executable_load_agent_code_object(
            executable,
            device.raw_agent(),
            reader,
            ptr::null(),
            ptr::null_mut(),
        ) == HSA_STATUS_SUCCESS
    }
}

#[test]
#[ignore = "needs ROCr"]
fn bare_rocr_accepts_refuses_or_crashes_as_the_table_says() {
    let objects = damaged_objects();
    if let Some(index) = setup_of_this_child() {
        std::process::exit(if load_bare(&device(), &objects[index.parse::<usize>().unwrap()].0.0) {
            10
        } else {
            11
        });
    }
    for (index, (_, rule, expected)) in
        objects.iter().enumerate().filter(|(_, object)| object.2 != Bare::Undefined)
    {
        assert!(*expected != Bare::Crashes || rule.is_binding());
        for rocr in BOTH {
            let found = match rocr
                .simulate(&mut this_test_again(&index.to_string()), "gfx90a")
                .output()
                .unwrap()
                .status
                .code()
            {
                Some(10) => Bare::Accepts,
                Some(11) => Bare::Refuses,
                None => Bare::Crashes,
                Some(code) => panic!("exit code {code}"),
            };
            assert_eq!(found, *expected, "object {index} ({rule}) on {rocr:?}");
        }
    }
}

#[test]
#[ignore = "needs ROCr"]
fn every_damaged_object_is_refused_by_name() {
    on_simulated("gfx90a", |_| {
        let device = device();
        for (object, rule, _) in damaged_objects() {
            let error = device.load_bytes(&object.0).unwrap_err();
            assert!(rules(error.findings()).contains(&rule), "{rule}: {error}");
        }
    });
}

/// Lets through whatever the settings can let through.
fn most_lenient(device: &Device) -> Loader {
    let verifier = Capability::all()
        .fold(Rule::all().fold(Verifier::new().strict(false), Verifier::allow), Verifier::capability);
    Loader::new().device(device).verifier(verifier).define("scale", [0; 4])
}

#[test]
#[ignore = "needs ROCr"]
fn the_passing_case_of_each_rule_loads_and_the_failing_one_does_no_harm() {
    on_simulated("gfx90a,gfx1030", |_| {
        let loader = Loader::new();
        for case in cases() {
            let refusal = loader.load_bytes(&case.passing).err();
            assert!(
                refusal
                    .iter()
                    .flat_map(|error| error.findings())
                    .all(|found| found.rule() == Rule::TARGET_MISSING),
                "{refusal:?}"
            );
            let lenient = most_lenient(&loader.device_for(&hsa_loader::scan(&case.failing)).unwrap())
                .load_bytes(&case.failing);
            assert!(lenient.is_err() || !case.rule.is_binding(), "{}", case.rule);
        }
    });
}

/// `MUTANTS` sets how many of each object are tried.
#[test]
#[ignore = "needs ROCr"]
fn no_mutant_that_we_pass_crashes_rocr() {
    let count = std::env::var("MUTANTS").map_or(1000, |count| count.parse().unwrap());
    let objects =
        [("gfx90a", "gfx90a.hsaco"), ("gfx90a", "external.hsaco"), ("gfx900:xnack+", "version-2.hsaco")];
    let Some(file) = setup_of_this_child() else {
        for (rocr, (gpu, file)) in BOTH.into_iter().flat_map(|rocr| objects.map(|object| (rocr, object))) {
            let mut child = this_test_again(file);
            child.env("HSA_XNACK", if gpu.ends_with('+') { "1" } else { "0" });
            child.env("LOADER_USE_DYNSYM", if file == "external.hsaco" { "1" } else { "0" });
            expect_pass(rocr.simulate(&mut child, gpu));
        }
        return;
    };
    let (sound, loader, mut loaded) = (Object::fixture(&file), most_lenient(&device()), 0);
    for seed in 0..count {
        let bytes = Object(mutant(&sound, seed));
        // ROCr would fill all that memory.
        if sound.segments(1).iter().any(|at| {
            [P_VADDR, P_MEMSZ].iter().any(|field| (1 << 24..1 << 34).contains(&bytes.get(*at, *field)))
        }) {
            continue;
        }
        eprintln!("{file}, seed {seed}");
        let Ok(module) = loader.load_bytes(&bytes.0).and_then(|loaded| loaded.into_module()) else {
            continue;
        };
        for variable in module.objects().flat_map(|object| object.variables()) {
            drop(module.global(&variable.name().to_string_lossy()).map(|global| global.read().unwrap()));
        }
        loaded += 1;
    }
    println!("{loaded} of {count} mutants were loaded");
    assert!(loaded > count / 4);
}
