//! Joining an image to a sampler, taking it out again, and where the pair may go in between.

use spirv::{Capability, Op};

use super::parameters::Image;
use super::qcom;
use super::site::Site;
use super::stop::{Checked, of_type};
use super::traits::Access;
use crate::spirv::grammar::Shape;
use crate::spirv::reader::Instruction;

pub(super) fn check_combination(site: &Site) -> Checked {
    let (promised, given) = (site.image_within("the result", site.result_type()?)?, site.image(3)?);
    let all_but_depth = |it: Image| {
        (it.component.id(), it.dim, it.is_arrayed, it.is_multisampled, it.usage, it.format, it.access)
    };
    demand!(
        all_but_depth(promised) == all_but_depth(given),
        "the image's type %{} and the result's image type %{} differ in more than Depth",
        given.id,
        promised.id
    );
    of_type("the sampler", site.type_at(4)?, Op::TypeSampler)
}

pub(super) fn check_extraction(site: &Site) -> Checked {
    let (promised, given) =
        (site.image_type("the result", site.result_type()?)?.id, site.sampled_image(3)?.id);
    demand!(promised == given, "the result's type is %{promised}, but the sampled image holds a %{given}");
    Ok(())
}

/// For any instruction. `block` is where its block starts.
pub(super) fn check_use(site: &Site, shape: Shape, block: Option<usize>) -> Checked {
    let Some(block) = block else { return Ok(()) };
    check_choice(site)?;
    let ids = shape.references(site.instruction).chain(extended_operands(site));
    let definitions = ids.filter_map(|id| site.module.definition(id));
    for pair in definitions.filter(|definition| definition.is(Op::SampledImage)) {
        let id = pair.word(2);
        demand!(takes_sampled_image(site), "%{id} comes from OpSampledImage, and cannot be an operand here");
        demand!(pair.start > block, "%{id} comes from an OpSampledImage in another block");
    }
    Ok(())
}

/// Images and samplers cannot be chosen as the code runs, but for a kernel's by `OpPhi`.
fn check_choice(site: &Site) -> Checked {
    let is_select = site.instruction.is(Op::Select);
    if !(is_select || site.instruction.is(Op::Phi)) {
        return Ok(());
    }
    let Some(chosen) = site.module.definition(site.instruction.word(1)) else { return Ok(()) };
    let is_part = chosen.is(Op::TypeImage) || chosen.is(Op::TypeSampler);
    if chosen.is(Op::TypeSampledImage) || (is_part && (is_select || site.module.has(Capability::Shader))) {
        let is_bindless = site.module.has(Capability::BindlessTextureNV);
        demand!(is_bindless, "the result is an {chosen}, which needs the capability BindlessTextureNV here");
    }
    Ok(())
}

/// The operands of an `OpExtInst`, where its set is one that has no literals.
fn extended_operands(site: &Site) -> impl Iterator<Item = u32> {
    let instruction = site.instruction;
    let has_no_literals =
        |set: Instruction| set.has_text_at(2, b"GLSL.std.450\0") || set.has_text_at(2, b"NonSemantic.");
    let are_ids = instruction.is(Op::ExtInst)
        && site.module.definition(instruction.word(3)).is_some_and(has_no_literals);
    (5..if are_ids { instruction.len() } else { 0 }).map(move |index| instruction.word(index))
}

fn takes_sampled_image(site: &Site) -> bool {
    Access::of(site.instruction.opcode()).is_some_and(Access::has_sampler)
        || site.instruction.op().is_some_and(|op| match op {
            Op::Image | Op::ImageQueryLod | Op::ImageSampleFootprintNV | Op::CopyObject => true,
            Op::Store => site.module.has(Capability::BindlessTextureNV),
            _ => qcom::is_processing(op),
        })
}
