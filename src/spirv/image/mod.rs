//! The checks of image types and instructions. Each instruction gives at most one finding.

/// Ends the check of an instruction with a finding, unless the condition holds.
macro_rules! demand {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::spirv::image::stop::Stop::Invalid(format!($($message)+)));
        }
    };
}

mod access;
mod declaration;
mod format;
mod marks;
mod operands;
mod parameters;
mod pointer;
mod qcom;
mod query;
mod sampled;
mod site;
mod stage;
mod stop;
mod traits;

use std::cell::OnceCell;
use std::sync::LazyLock;

use foldhash::HashMap;
use spirv::Op;

use self::marks::Marks;
use self::site::Site;
use self::stop::{Checked, Stop};
use self::traits::Access;

use super::SpirvEnvironment;
use super::grammar::Shape;
use super::module::Module;
use super::reader::Instruction;
use crate::report::Collector;
use crate::rule::{Rule, Topic};

impl Topic {
    pub(crate) const SPIRV_IMAGES: Self =
        Self(&[declaration::RULES, access::RULES, operands::RULES, site::RULES]);
}

type Check = fn(&Site) -> Checked;

fn check_of(instruction: Instruction) -> Option<Check> {
    static CHECKS: LazyLock<Vec<Option<Check>>> =
        LazyLock::new(|| (0..=Op::UntypedImageTexelPointerEXT as u32).map(check_for).collect());
    *CHECKS.get(instruction.opcode() as usize)?
}

/// `OpUntypedImageTexelPointerEXT` is the last of these opcodes.
fn check_for(opcode: u32) -> Option<Check> {
    if Access::of(opcode).is_some() {
        return Some(access::check);
    }
    Some(match Op::from_u32(opcode)? {
        Op::TypeImage => declaration::check_image,
        Op::TypeSampledImage => declaration::check_sampled_image,
        Op::SampledImage => sampled::check_combination,
        Op::Image => sampled::check_extraction,
        Op::ImageTexelPointer | Op::UntypedImageTexelPointerEXT => pointer::check,
        Op::ImageQueryFormat | Op::ImageQueryOrder => query::check_format_or_order,
        Op::ImageQuerySize | Op::ImageQuerySizeLod => query::check_size,
        Op::ImageQueryLod => query::check_lod,
        Op::ImageQueryLevels => query::check_levels,
        Op::ImageQuerySamples => query::check_samples,
        Op::ImageSparseTexelsResident => query::check_residency,
        Op::ColorAttachmentReadEXT | Op::DepthAttachmentReadEXT | Op::StencilAttachmentReadEXT => {
            access::check_attachment
        }
        Op::ImageSparseSampleProjImplicitLod
        | Op::ImageSparseSampleProjExplicitLod
        | Op::ImageSparseSampleProjDrefImplicitLod
        | Op::ImageSparseSampleProjDrefExplicitLod => {
            |_| Err(Stop::Invalid("the opcode is reserved, and no module may use it".into()))
        }
        op if qcom::is_processing(op) => qcom::check,
        _ => return None,
    })
}

pub(super) fn concerns(instruction: Instruction) -> bool {
    check_of(instruction).is_some() || instruction.is(Op::TypeSampler)
}

pub(super) fn check(module: &Module, environment: SpirvEnvironment, found: &mut Collector) {
    let (stages, marks) = (OnceCell::new(), Marks::read(module));
    let names: HashMap<_, _> =
        module.entry_points.iter().rev().filter_map(|it| Some((it.word(2), it.string(3)?))).collect();
    let (mut function, mut block) = (0, None);
    for (instruction, shape) in module.instructions() {
        if instruction.is(Op::Function) {
            (function, block) = (instruction.word(2), None);
        } else if instruction.is(Op::Label) {
            block = Some(instruction.start);
        }
        let site =
            Site { module, api: environment.api, stages: &stages, marks: &marks, function, instruction };
        let own =
            check_of(instruction).map_or(Ok(()), |check| check(&site).and_then(|()| qcom::check_use(&site)));
        let (rule, problem) = match own.and_then(|()| sampled::check_use(&site, shape, block)) {
            Ok(()) => continue,
            Err(Stop::Unknown) => {
                found.not_checked("SPIR-V image instructions whose operands are of unknown or invalid types");
                continue;
            }
            Err(Stop::Invalid(problem)) if instruction.op().is_some_and(Op::is_type) => {
                (Rule::SPIRV_IMAGE_TYPE_INVALID, problem)
            }
            Err(Stop::Invalid(problem)) => (Rule::SPIRV_IMAGE_INSTRUCTION_INVALID, problem),
            Err(Stop::InvalidOperand(problem)) => (Rule::SPIRV_IMAGE_OPERAND_INVALID, problem),
            Err(Stop::LacksCapability(problem)) => (Rule::SPIRV_CAPABILITY_MISSING, problem),
        };
        let finding = instruction.finding(rule, format!("{}: {problem}", subject(instruction, shape)));
        found.add(finding.in_kernel(names.get(&function).copied().unwrap_or_default()));
    }
}

/// As `spirv-dis --raw-id` starts its line.
fn subject(instruction: Instruction, shape: Shape) -> String {
    shape.result(instruction).map_or(instruction.to_string(), |id| format!("%{id} = {instruction}"))
}
