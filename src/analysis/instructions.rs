//! Does the processor have every instruction that the kernel reaches?

use super::Code;
use super::walk::Event;
use crate::format::metadata::ValueKind;
use crate::report::Finding;
use crate::rule::Rule;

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
