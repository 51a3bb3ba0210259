//! Headers, lengths, ids, entry points and models, and input that is damaged or newer than we are.

use hsa_loader::{Rule, Verifier};
use spirv::Op;

use super::assembler::{bytes, instruction, words};
use super::{HIP_LABEL, check, oracle, recipe};
use crate::support::bundle::bundle;
use crate::support::spirv::{changed, kernel, with_header, with_word};
use crate::support::{assert_mentions, findings, rules};

fn sound_modules() -> [Vec<u8>; 3] {
    let library = changed(Op::MemoryModel, |model| [instruction(Op::Capability, &[5]), model].concat());
    [bytes(&kernel()), with_header(3, 0x3f_ffff), library]
}

#[test]
fn sound_modules_pass_in_either_byte_order() {
    let swapped = |module: &[u8]| bytes(&words(module).iter().map(|it| it.swap_bytes()).collect::<Vec<_>>());
    for module in sound_modules().into_iter().flat_map(|module| [swapped(&module), module]) {
        assert_eq!(check(&module, "spv1.6").findings(), []);
        assert_eq!(hsa_loader::scan(&module).next().unwrap().unwrap().kernel_names().unwrap(), ["main"]);
    }
}

#[test]
#[ignore = "needs spirv-val"]
fn spirv_val_agrees_on_the_sound_modules_and_on_the_versions_of_each_environment() {
    assert_eq!(oracle::refusals(&sound_modules(), "spv1.6"), [None, None, None]);
    let names = "spv1.0 spv1.3 spv1.5 opencl1.2 opencl2.0 opencl2.1embedded opencl2.2 vulkan1.0 vulkan1.1 \
        vulkan1.1spv1.4 vulkan1.2 vulkan1.3 vulkan1.4 opengl4.0 opengl4.5";
    for name in names.split(' ') {
        let flavour = if name.starts_with("opencl") { "opencl" } else { "vulkan" };
        let modules: Vec<_> =
            (0..8).map(|minor| recipe::module(&format!("{flavour} TypeImage version={minor}"))).collect();
        for (module, refusal) in modules.iter().zip(oracle::refusals(&modules, name)) {
            assert_eq!(check(module, name).is_ok(), refusal.is_none(), "{name}: {refusal:?}");
        }
    }
}

#[test]
fn a_hip_entry_needs_the_models_of_rocm() {
    let found = |module: &[u8]| {
        let verifier = Verifier::new().spirv_environment("opencl1.2".parse().unwrap());
        rules(&findings(&verifier.check_all(&bundle(&[(HIP_LABEL, module)]))))
    };
    assert_eq!(found(&bytes(&kernel())), []);
    assert_eq!(found(b"not SPIR-V, though long enough"), [Rule::SPIRV_HEADER_INVALID]);
    for (op, index, value) in [(Op::MemoryModel, 1, 1), (Op::MemoryModel, 2, 1), (Op::EntryPoint, 1, 5)] {
        let module = with_word(op, index, value);
        assert_eq!(
            (found(&module), check(&module, "spv1.6").is_ok()),
            (vec![Rule::SPIRV_MODEL_INVALID], true)
        );
    }
}

#[test]
fn what_is_unknown_is_no_error_and_is_named() {
    let newer = [instruction(Op::Capability, &[60_000]), instruction(Op::Extension, &[0x57_45_4e])].concat();
    let capability = changed(Op::Capability, |first| [first, newer.clone()].concat());
    // The unknown instruction defines an image that known ones use.
    let opcode = changed(Op::Load, |load| instruction(50_000u32, &load[1..]));
    for (module, named) in [(capability, "capabilities: 60000"), (opcode, "opcodes: 50000")] {
        let report = check(&module, "spv1.6");
        assert_eq!(report.findings(), []);
        assert_mentions(&report.not_checked().join("\n"), &[named, "control flow"]);
    }
}

#[test]
fn every_truncation_is_an_error() {
    let module = bytes(&kernel());
    for length in 0..module.len() {
        assert!(!check(&module[..length], "spv1.6").is_ok(), "{length}");
    }
}

#[test]
fn no_changed_word_panics_and_findings_lie_within_the_module() {
    for recipe in [
        "vulkan ImageSparseDrefGather split ConstOffsets in=callee",
        "vulkan ImageRead dim=SubpassData coordinate=0,0 NonPrivateTexel MakeTexelVisible",
        "shader ImageBlockMatchWindowSADQCOM split",
        "shader ImageTexelPointer",
    ] {
        let sound = words(&recipe::module(recipe));
        for index in 1..sound.len() {
            let lengths = [sound[index].wrapping_add(1 << 16), sound[index].wrapping_sub(1 << 16)];
            for value in (0..sound[3]).chain([u32::MAX, 1 << 31]).chain(lengths) {
                let module = bytes(&[&sound[..index], &[value], &sound[index + 1..]].concat());
                let report = check(&module, recipe::environment(recipe));
                assert!(report.findings().iter().all(|finding| finding.offset() < Some(module.len() as u64)));
            }
        }
    }
}

#[test]
fn a_finding_names_the_instruction_its_kernel_and_both_types() {
    let module = recipe::module("kernel ImageRead dim=3D coordinate=u32x2");
    let report = check(&module, "spv1.6");
    let [finding] = report.findings() else { panic!("{report}") };
    assert_mentions(finding.message(), &["= OpImageRead", "a 2-vector of 32-bit integers", "3 or more"]);
    assert_eq!((finding.kernel(), module[finding.offset().unwrap() as usize]), (Some("main"), 98));
}
