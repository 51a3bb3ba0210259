//! The header, the use of ids, the memory model and the entry points.

use std::fmt::Debug;

use spirv::{AddressingModel, Capability, ExecutionModel, MemoryModel, Op};

use super::module::Module;
use super::reader::{Instruction, Words};
use super::{Consumer, SpirvEnvironment};
use crate::report::{Collector, Finding};
use crate::rule::sources::SPIRV_VAL;
use crate::rule::{Rule, rules};

const VALIDATION: &str = "SPIR-V, \"Universal Validation Rules\"";

rules! {
    SPIRV_ID_INVALID {
        name: "spirv-id-invalid",
        severity: Error,
        problem: "A SPIR-V id is zero or not below the module's bound, is defined twice, or is used and \
            never defined.",
        help: "build the module again; a tool that adds instructions must give them new ids and raise the \
            bound",
        reference: VALIDATION,
        evidence: SPIRV_VAL,
        example: Spirv ["%sum = OpIAdd %int %never_defined %never_defined"],
        cases: [
            spv::with_header(3, spv::bound() - 2),
            spv::with_word(Op::Label, 1, 0),
            spv::changed(Op::Load, |load| load.repeat(2)),
            spv::with_word(Op::Load, 3, spv::bound()),
            spv::changed(Op::Load, |_| vec![]),
        ],
    }

    SPIRV_ENTRY_POINT_INVALID {
        name: "spirv-entry-point-invalid",
        severity: Error,
        problem: "A SPIR-V entry point names no function or no execution model, or a module that is no \
            library has no entry point.",
        help: "name an OpFunction in each OpEntryPoint, or declare Linkage in a module without kernels",
        reference: VALIDATION,
        evidence: SPIRV_VAL,
        example: Spirv [r#"OpEntryPoint Kernel %int "main"  ; a type, not a function"#],
        cases: [
            spv::with_word(Op::EntryPoint, 2, 1),
            spv::changed(Op::EntryPoint, |_| vec![]),
            spv::with_word(Op::EntryPoint, 1, 99),
        ],
    }

    SPIRV_MODEL_INVALID {
        name: "spirv-model-invalid",
        severity: Error,
        problem: "A SPIR-V module does not state exactly one valid memory model, or a HIP entry is not made \
            of kernels with Physical64 addressing and the OpenCL memory model, which ROCm's compiler needs.",
        help: "build the module again; for HIP, with --offload-arch=amdgcnspirv",
        reference: "LLVM, User Guide for SPIR-V Target, \"Target Triples\"",
        evidence: "spirv-val 2026.4 refuses a module without one valid memory model, which was run. The \
            demands on a HIP entry are those of its triple, spirv64-amd-amdhsa, as clang 22 writes it; \
            ROCm's compiler was not run.",
        example: Spirv [
            "; Two modules were joined by pasting their text together.",
            "OpMemoryModel Physical64 OpenCL",
            "OpMemoryModel Physical64 OpenCL",
        ],
        cases: [
            spv::with_word(Op::MemoryModel, 1, 99),
            spv::changed(Op::MemoryModel, |_| vec![]),
            spv::changed(Op::MemoryModel, |model| model.repeat(2)),
        ],
    }
}

/// SPIR-V, "Universal Limits".
const PORTABLE_BOUND: u32 = 4_194_303;

pub(super) fn check_header(
    words: &Words,
    asked: SpirvEnvironment,
    consumer: Consumer,
    found: &mut Collector,
) {
    let invalid = |offset, message: String| Finding::new(Rule::SPIRV_HEADER_INVALID, message).at(offset);
    // A HIP entry goes to ROCm's compiler, whatever the other modules of the input are for.
    let environment = if consumer == Consumer::Hip { SpirvEnvironment::default() } else { asked };
    let (newest, bound) = (environment.newest_minor, words.bound());
    match words.version().to_be_bytes() {
        [0, 1, minor, 0] if minor <= newest => {}
        [0, 1, minor, 0] => found.add(invalid(
            4,
            format!("the module is SPIR-V 1.{minor}, but the environment {environment} ends at 1.{newest}"),
        )),
        _ => found.add(invalid(4, format!("{:#010x} is no version of SPIR-V", words.version()))),
    }
    if bound > PORTABLE_BOUND && consumer != Consumer::Hip {
        let message =
            format!("the id bound is {bound}, but a driver need take no more than {PORTABLE_BOUND}");
        found.add(invalid(12, message).with_help("renumber the ids, as spirv-opt --compact-ids does"));
    }
    if words.stray_bytes != 0 {
        let message = format!("the module ends within a word, after {} of its 4 bytes", words.stray_bytes);
        found.add(Finding::new(Rule::SPIRV_INSTRUCTION_MALFORMED, message).at(words.len() * 4));
    }
}

pub(super) fn check(module: &Module, consumer: Consumer, found: &mut Collector) {
    check_references(module, found);
    check_memory_model(module, consumer, found);
    for entry_point in &module.entry_points {
        check_entry_point(module, *entry_point, consumer, found);
    }
    // A graph's entry point is an instruction of its own.
    let needs_none = module.has(Capability::Linkage) || module.has(Capability::GraphARM);
    if module.entry_points.is_empty() && !needs_none && !module.has_unknown_opcodes() {
        let message = "the module has no entry point, and does not declare the capability Linkage";
        found.add(Finding::new(Rule::SPIRV_ENTRY_POINT_INVALID, message));
    }
}

fn check_references(module: &Module, found: &mut Collector) {
    let (mut open_function, mut first_undefined, mut undefined) = (None, None, 0);
    for (instruction, shape) in module.instructions() {
        if instruction.is(Op::Function) || instruction.is(Op::FunctionEnd) {
            let opened = instruction.is(Op::Function).then_some(instruction);
            if let Some(function) = std::mem::replace(&mut open_function, opened).filter(|_| opened.is_some())
            {
                found.add(unended(function));
            }
        }
        // An entry point's function has a check of its own, and its interface follows its name.
        let after_name = || instruction.string(3).map(|name| 4 + name.as_bytes().len() / 4);
        let interface = instruction.is(Op::EntryPoint).then(|| after_name().unwrap_or(usize::MAX));
        let mut check = |id| match module.start_of(id) {
            Some(_) => {}
            None => match module.out_of_bound(instruction, "uses", id) {
                Some(finding) => found.add(finding),
                None => {
                    first_undefined.get_or_insert((instruction, id));
                    undefined += 1;
                }
            },
        };
        match interface {
            Some(first) => (first..instruction.len()).for_each(|index| check(instruction.word(index))),
            None => shape.references(instruction).for_each(check),
        }
    }
    if let Some(function) = open_function {
        found.add(unended(function));
    }
    // One finding, since a module that is cut short lacks many ids.
    if let Some((instruction, id)) = first_undefined.filter(|_| !module.has_unknown_opcodes()) {
        let more =
            if undefined > 1 { format!(" (the first of {undefined} such uses)") } else { String::new() };
        let message = format!("{instruction} uses %{id}, which nothing defines{more}");
        found.add(instruction.finding(Rule::SPIRV_ID_INVALID, message));
    }
}

fn unended(function: Instruction) -> Finding {
    let message = format!("the function %{} has no OpFunctionEnd", function.word(2));
    function.finding(Rule::SPIRV_INSTRUCTION_MALFORMED, message)
}

fn check_memory_model(module: &Module, consumer: Consumer, found: &mut Collector) {
    let model = match module.memory_models[..] {
        [] => return found.add(Finding::new(Rule::SPIRV_MODEL_INVALID, "the module has no OpMemoryModel")),
        [model] => model,
        [_, second, ..] => {
            let message = "the module has a second OpMemoryModel".into();
            return found.add(second.finding(Rule::SPIRV_MODEL_INVALID, message));
        }
    };
    let (addressing, memory) = (model.word(1), model.word(2));
    let is_known = AddressingModel::from_u32(addressing).is_some() && MemoryModel::from_u32(memory).is_some();
    if !is_known && !module.has_unknown_capabilities() {
        let message = format!("{addressing} and {memory} are not an addressing model and a memory model");
        return found.add(model.finding(Rule::SPIRV_MODEL_INVALID, message));
    }
    let suits_rocm = addressing == AddressingModel::Physical64 as u32 && memory == MemoryModel::OpenCL as u32;
    if consumer == Consumer::Hip && !suits_rocm {
        let message = format!(
            "the HIP entry has the addressing model {} and the memory model {}, but ROCm needs Physical64 and OpenCL",
            enumerant(addressing, AddressingModel::from_u32),
            enumerant(memory, MemoryModel::from_u32)
        );
        found.add(model.finding(Rule::SPIRV_MODEL_INVALID, message));
    }
}

fn check_entry_point(module: &Module, entry_point: Instruction, consumer: Consumer, found: &mut Collector) {
    let Some(name) = entry_point.string(3) else {
        let message = "the name in OpEntryPoint has no terminator".into();
        return found.add(entry_point.finding(Rule::SPIRV_INSTRUCTION_MALFORMED, message));
    };
    let mut add = |rule, problem: String| {
        let message = format!("the entry point {} {problem}", name.quoted());
        found.add(entry_point.finding(rule, message).in_kernel(name));
    };
    let (model, id) = (entry_point.word(1), entry_point.word(2));
    match module.definition(id) {
        Some(function) if function.is(Op::Function) => {}
        Some(other) => add(Rule::SPIRV_ENTRY_POINT_INVALID, format!("is %{id}, an {other} and no function")),
        None => add(Rule::SPIRV_ENTRY_POINT_INVALID, format!("is %{id}, but there is no such function")),
    }
    if consumer == Consumer::Hip && model != ExecutionModel::Kernel as u32 {
        let model = enumerant(model, ExecutionModel::from_u32);
        add(Rule::SPIRV_MODEL_INVALID, format!("has the execution model {model}, but ROCm needs Kernel"));
    } else if ExecutionModel::from_u32(model).is_none() && !module.has_unknown_capabilities() {
        add(
            Rule::SPIRV_ENTRY_POINT_INVALID,
            format!("has {model} as its execution model, which stands for none"),
        );
    }
}

/// Its name, or else its number.
fn enumerant<T: Debug>(number: u32, known: fn(u32) -> Option<T>) -> String {
    known(number).map_or(number.to_string(), |name| format!("{name:?}"))
}
