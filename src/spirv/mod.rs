//! Reads SPIR-V modules, and checks their structure, their capabilities and their image instructions.

mod capability;
mod environment;
mod grammar;
mod image;
mod module;
mod newer;
mod reader;
mod structure;
mod types;

pub use environment::SpirvEnvironment;
use spirv::Op;

use self::module::Module;
use self::reader::Words;
use crate::report::Collector;
use crate::rule::Topic;

impl Topic {
    pub(crate) const SPIRV: Self = Self(&[reader::RULES, structure::RULES, capability::RULES]);
}

/// Who will compile the module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consumer {
    /// It is a bundle's `amdgcnspirv` entry.
    Hip,
    Other,
}

pub(crate) fn check(bytes: &[u8], environment: SpirvEnvironment, consumer: Consumer, found: &mut Collector) {
    let words = match Words::read(bytes) {
        Ok(words) => words,
        Err(finding) => {
            found.add(finding);
            return found.not_checked("everything: the SPIR-V header cannot be used");
        }
    };

    structure::check_header(&words, environment, consumer, found);
    let mut has_images = false;
    let Some(module) = Module::read(&words, found, |it| has_images = has_images || image::concerns(it))
    else {
        return found.not_checked("SPIR-V ids and images: the instructions cannot be read");
    };
    found.report.subject.kernels = module.entry_points.len();
    structure::check(&module, consumer, found);
    // Compilers for HIP write what ROCm takes, whatever the environment.
    if consumer != Consumer::Hip {
        capability::check(&module, environment, found);
    }
    if has_images {
        image::check(&module, environment, found);
    }
    found.not_checked(
        "SPIR-V beyond its structure and images: other types and instructions, their capabilities, layout, \
         control flow and decorations",
    );
}

/// The entry points' names, or `None` if the module cannot be read.
pub(crate) fn kernel_names(bytes: &[u8]) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for instruction in Words::read(bytes).ok().filter(|words| words.stray_bytes == 0)?.instructions() {
        let instruction = instruction.ok()?;
        if instruction.is(Op::EntryPoint) {
            names.push(instruction.string(3)?.to_string_lossy().into());
        }
    }
    Some(names)
}
