//! SPV_QCOM_image_processing, and its second and third parts.

use spirv::{Capability, Decoration, Op};

use super::marks::DECORATIONS;
use super::site::Site;
use super::stop::{Checked, Stop};
use crate::spirv::newer::{IMAGE_GATHER_EXTENDED_MODES_QCOM, IMAGE_GATHER_LINEAR_QCOM};
use crate::spirv::reader::Instruction;
use crate::spirv::types::INT_32;

pub(super) fn is_processing(op: Op) -> bool {
    demands(op).is_some()
}

/// The capability, the words that hold marked sampled images, and their decorations.
fn demands(op: Op) -> Option<(Capability, &'static [usize], &'static [Decoration])> {
    Some(match op {
        Op::ImageBoxFilterQCOM => (Capability::TextureBoxFilterQCOM, &[], &[]),
        Op::ImageSampleWeightedQCOM => (Capability::TextureSampleWeightedQCOM, &[5], &DECORATIONS[..1]),
        Op::ImageBlockMatchSADQCOM | Op::ImageBlockMatchSSDQCOM => {
            (Capability::TextureBlockMatchQCOM, &[3, 5], &DECORATIONS[1..2])
        }
        Op::ImageBlockMatchGatherSADQCOM | Op::ImageBlockMatchGatherSSDQCOM => {
            (Capability::TextureBlockMatch2QCOM, &[3, 5], &DECORATIONS[1..2])
        }
        Op::ImageBlockMatchWindowSADQCOM | Op::ImageBlockMatchWindowSSDQCOM => {
            (Capability::TextureBlockMatch2QCOM, &[3, 5], &DECORATIONS[1..])
        }
        _ => return None,
    })
}

/// What gives the part of a sampled image that a decoration is for: its image, its sampler, or the whole.
fn source<'a>(site: &Site<'_, 'a>, id: u32, decoration: Decoration) -> Option<Instruction<'a>> {
    let whole = site.module.definition(id)?;
    let part = if decoration == Decoration::BlockMatchSamplerQCOM { 4 } else { 3 };
    if whole.is(Op::SampledImage) { site.module.definition(whole.word(part)) } else { Some(whole) }
}

pub(super) fn check(site: &Site) -> Checked {
    let (capability, indices, decorations) = site.instruction.op().and_then(demands).ok_or(Stop::Unknown)?;
    site.instruction_needs(capability)?;
    for id in indices.iter().map(|index| site.instruction.word(*index)) {
        for &decoration in decorations {
            let load = source(site, id, decoration).ok_or(Stop::Unknown)?;
            demand!(
                load.is(Op::Load),
                "%{id} must be loaded straight from a variable, but comes from {load}"
            );
            let variable = load.word(3);
            demand!(
                site.marks.0.contains(&(variable, decoration)),
                "%{id} is loaded from %{variable}, which lacks the decoration {decoration:?}"
            );
        }
    }
    Ok(())
}

/// Other image instructions must leave the marked variables alone.
pub(super) fn check_use(site: &Site) -> Checked {
    let is_exempt = |op: Op| {
        op.is_type() || matches!(op, Op::SampledImage | Op::ColorAttachmentReadEXT) || is_processing(op)
    };
    if site.marks.0.is_empty() || site.instruction.op().is_some_and(is_exempt) {
        return Ok(());
    }
    let id = site.instruction.word(if site.instruction.is(Op::ImageWrite) { 1 } else { 3 });
    let load = source(site, id, Decoration::BlockMatchTextureQCOM).filter(|it| it.is(Op::Load));
    for decoration in DECORATIONS {
        demand!(
            load.is_none_or(|load| !site.marks.0.contains(&(load.word(3), decoration))),
            "%{id} comes from a variable with {decoration:?}, which only QCOM's image processing may use"
        );
    }
    Ok(())
}

pub(super) fn check_gather_mode(site: &Site) -> Checked {
    const LINEAR: (u32, &str) = (IMAGE_GATHER_LINEAR_QCOM, "ImageGatherLinearQCOM");
    const EXTENDED: (u32, &str) = (IMAGE_GATHER_EXTENDED_MODES_QCOM, "ImageGatherExtendedModesQCOM");
    site.operand(6, "the mode", INT_32)?;
    let any_of: &[_] = match site.integer(6) {
        None => &[LINEAR, EXTENDED],
        Some(0) => &[LINEAR],
        Some(1..=3) => &[EXTENDED],
        Some(mode) => return Err(Stop::Invalid(format!("the mode is {mode}, but goes up to 3"))),
    };
    match any_of.iter().any(|(capability, _)| site.module.has_numbered(*capability)) {
        true => Ok(()),
        false => Err(Stop::LacksCapability(format!("the mode needs the capability {}", any_of[0].1))),
    }
}
