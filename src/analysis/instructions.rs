//! Does the processor have every instruction that the kernel reaches?

use super::Code;
use super::walk::Event;
use crate::format::metadata::ValueKind;
use crate::report::Finding;
use crate::rule::{Rule, rules};

const FORMATS: &str = "AMD's ISA guide for the processor, \"Microcode Formats\"";

rules! {
    INSTRUCTION_UNSUPPORTED {
        name: "instruction-unsupported",
        severity: Error,
        problem: "An instruction exists on other processors, but not on the one that the object is for, or not in \
            waves of the kernel's size. The wave traps, or does something else.",
        help: "replace the instruction, or build for a processor and wave size that have it",
        reference: FORMATS,
        evidence: "The GPU, under every runtime. LLVM 22 decodes the words for other processors or waves, and not \
            for this one. Not run on hardware.",
        example: Assembly [
            ".amdgcn_target \"amdgcn-amd-amdhsa--gfx90a\"",
            ".long 0x7e007080 ; v_mov_b64 v[0:1], 0, which came with gfx942",
            "s_endpgm",
        ],
        cases: [file(0x7e00_7080, clear_vgpr(0), |word| saxpy_of(&[word, S_ENDPGM])).says("`v_mov_b64`")],
    }

    INSTRUCTION_UNKNOWN {
        name: "instruction-unknown",
        severity: Warning,
        problem: "A kernel reaches words that are no instruction that we know. They may be data, or newer than our \
            tables. What follows them is not checked.",
        help: "branch around any data in the code; if the instruction is new, update hsa-loader",
        reference: FORMATS,
        example: Assembly [".long 0xffffffff ; data that nothing branches around", "s_endpgm"],
        cases: [file(u32::MAX, S_NOP, |word| saxpy_of(&[word, S_ENDPGM])).says("the word 0xffffffff")],
    }
}

pub(super) fn check(code: &Code) {
    let takes_image = || code.kernel.arguments().any(|argument| argument.kind() == ValueKind::IMAGE);
    for &(event, at) in &code.summary.events {
        match event {
            Event::Unknown => code.add(unknown(code, at)),
            // ROCr itself ships its image kernels for processors that have no images. Nobody can launch them there.
            Event::UnsupportedImage if takes_image() => {}
            Event::Unsupported | Event::UnsupportedImage => code.add(unsupported(code, at)),
            _ => {}
        }
    }
}

fn unknown(code: &Code, at: usize) -> Finding {
    let problem = format!("is no known instruction of {}", code.descriptor.facts.name);
    code.finding(Rule::INSTRUCTION_UNKNOWN, at, problem)
}

fn unsupported(code: &Code, at: usize) -> Finding {
    let set = code.instruction_set();
    let readings = set.found_elsewhere(code.words(at));
    let [(mnemonic, owners), alternatives @ ..] = &readings[..] else { return unknown(code, at) };
    let problem = if owners.contains(&set.processor) {
        format!("does not exist in waves of {}", code.descriptor.wavefront_size())
    } else {
        let alternative =
            |(name, owners): &(String, Vec<_>)| format!("; on {} its words are `{name}`", owners.join(", "));
        let alternatives: String = alternatives.iter().map(alternative).collect();
        format!(
            "does not exist on {}, only on {}{alternatives}",
            code.descriptor.facts.name,
            owners.join(", ")
        )
    };
    code.finding_on(&format!("`{mnemonic}`"), Rule::INSTRUCTION_UNSUPPORTED, at, problem)
}
