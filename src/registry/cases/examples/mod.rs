//! Builds or runs each rule's example, and demands that the rule is then reported.

mod assembly;
mod hip;
mod metadata;
mod packet;
mod shell;
mod spirv;

use test_support::tools::build;

pub(super) use self::assembly::assembled;
use crate::{Rule, Verifier};

/// What an example is written in, which decides how it is tested.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExampleKind {
    /// Instructions, `.amdhsa_` directives and metadata keys. They replace their like in a sound kernel `k`, which
    /// is for gfx90a unless `.amdgcn_target` names another processor.
    Assembly,
    /// Metadata that the assembler would refuse. Each key is set in the sample's `saxpy`, to a value in JSON.
    Metadata,
    /// A kernel `k`, which is compiled for gfx90a, and on the last line its launch.
    Hip,
    /// Lines of C, each of which sets a field of a sound packet to a number.
    Packet,
    /// Commands. `shell.rs` lists the files that they find.
    Shell,
    /// HSAIL, assembled with no validation. It may leave out the `module` line.
    Hsail,
    /// SPIR-V instructions, each of which goes to its place in a sound kernel.
    Spirv,
    /// Anything else. No test runs it, so take another kind if one fits.
    Text,
}

fn verified(file: &[u8], rule: Rule) -> String {
    let verifier = Verifier::new().strict(rule != Rule::METADATA_COERCED);
    let verifier = if rule.is_on_by_default() { verifier } else { verifier.warn(rule) };
    verifier.check_all(file).iter().map(ToString::to_string).collect()
}

/// `run` gives what hsa-loader says of a text. Of the `sound` one it must say nothing, so that no finding comes from
/// what the test puts around an example.
fn assert_reported(kind: ExampleKind, sound: &str, run: impl Fn(&str, Rule) -> Result<String, String>) {
    let said = run(sound, Rule::NO_DEVICE_CODE).unwrap();
    assert!(!said.contains("error[") && !said.contains("warning["), "{said}");
    let mut wrong = String::new();
    for declared in crate::registry::declared().filter(|declared| declared.example == kind) {
        let rule = declared.rule;
        match run(rule.example(), rule) {
            Ok(said) if said.contains(&format!("[{rule}]")) => {}
            Ok(said) | Err(said) => wrong += &format!("the example of {rule} gives:\n{said}\n"),
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
#[ignore = "needs llvm-mc"]
fn each_example_in_assembly_causes_its_rule() {
    assert_reported(ExampleKind::Assembly, "", |text, rule| Ok(verified(&assembled(text)?, rule)));
}

#[test]
fn each_example_of_metadata_causes_its_rule() {
    assert_reported(ExampleKind::Metadata, "", |text, rule| Ok(verified(&metadata::sample_with(text), rule)));
}

#[test]
#[ignore = "needs clang"]
fn each_example_in_hip_causes_its_rule() {
    assert_reported(ExampleKind::Hip, "__global__ void k() {}\nk<<<1, 64>>>();", |text, _| {
        hip::launched(text)
    });
}

#[test]
fn each_example_of_a_packet_causes_its_rule() {
    assert_reported(ExampleKind::Packet, "", |text, _| Ok(packet::checked(text)));
}

#[test]
#[ignore = "needs the command, ROCr, LLVM, HSAILasm and spirv-as"]
fn each_example_of_commands_causes_its_rule() {
    let files = shell::files();
    assert_reported(ExampleKind::Shell, "hsa-loader verify kernel.hsaco", |text, _| {
        Ok(shell::run(text, &files))
    });
}

#[test]
#[ignore = "needs HSAILasm"]
fn each_example_in_hsail_causes_its_rule() {
    assert_reported(ExampleKind::Hsail, "kernel &k() { ret; };", |text, rule| {
        let head = if text.starts_with("module") { "" } else { "module &m:1:0:$full:$large:$default;" };
        let source = format!("{head}\n{text}\n");
        let module =
            build(&[("in.hsail", source.as_bytes())], &["HSAILasm -disable-validator in.hsail -o out"])?;
        Ok(verified(&module, rule))
    });
}

#[test]
#[ignore = "needs spirv-as"]
fn each_example_in_spirv_causes_its_rule() {
    assert_reported(ExampleKind::Spirv, "", |text, rule| Ok(verified(&spirv::assembled(text)?, rule)));
}
