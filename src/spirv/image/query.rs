//! The instructions that ask about an image, or about the outcome of a sparse access.

use spirv::{Capability, Dim, Op};

use super::parameters::{Image, MIPMAPPED, Usage};
use super::site::Site;
use super::stage::Need;
use super::stop::{Checked, of_type};
use crate::spirv::environment::Api;
use crate::spirv::types::{FLOATS, INT_32, INTEGERS, NUMBERS};

/// Kernels may ask without declaring it.
fn queried<'a>(site: &Site<'_, 'a>) -> Checked<Image<'a>> {
    if !site.module.has(Capability::Kernel) {
        site.instruction_needs(Capability::ImageQuery)?;
    }
    site.image(3)
}

fn has_levels(site: &Site, image: &Image) -> Checked {
    image.has_dim("the query", &MIPMAPPED)?;
    // Vulkan 04659.
    if site.api == Api::Vulkan { image.has_usage("in Vulkan, the query", &[Usage::Sampled]) } else { Ok(()) }
}

pub(super) fn check_format_or_order(site: &Site) -> Checked {
    site.instruction_needs(Capability::Kernel)?;
    site.result(INTEGERS.scalar())?;
    site.image(3)?.lacks_dim("the query", &[Dim::DimTileImageDataEXT])
}

pub(super) fn check_size(site: &Site) -> Checked {
    let image = queried(site)?;
    if site.instruction.is(Op::ImageQuerySizeLod) {
        has_levels(site, &image)?;
        image.has_one_sample("the query")?;
        site.operand(4, "the level of detail", INT_32)?;
    } else {
        image.lacks_dim("the query", &[Dim::DimSubpassData, Dim::DimTileImageDataEXT])?;
        demand!(
            !MIPMAPPED.contains(&image.dim) || image.is_multisampled || image.usage != Usage::Sampled,
            "the image has levels of detail, so its size takes OpImageQuerySizeLod"
        );
    }
    let extents = if image.dim == Dim::DimCube { 2 } else { image.axes() };
    site.result(INTEGERS.exactly(extents + u32::from(image.is_arrayed))).map(drop)
}

pub(super) fn check_lod(site: &Site) -> Checked {
    site.instruction_needs(Capability::ImageQuery)?;
    site.result(FLOATS.exactly(2))?;
    let image = site.sampled_image(3)?;
    image.has_dim("the query", &MIPMAPPED)?;
    let coordinate = if site.module.has(Capability::Kernel) { NUMBERS } else { FLOATS };
    site.operand(4, "the coordinate", coordinate.of_32_bits().at_least(image.axes()))?;
    site.stage_allows("the query", Need::Derivatives)
}

pub(super) fn check_levels(site: &Site) -> Checked {
    site.result(INTEGERS.scalar())?;
    has_levels(site, &queried(site)?)
}

pub(super) fn check_samples(site: &Site) -> Checked {
    site.result(INTEGERS.scalar())?;
    let image = queried(site)?;
    demand!(image.is_multisampled, "the query is only for a multisampled image");
    image.has_dim("the query", &[Dim::Dim2D])
}

pub(super) fn check_residency(site: &Site) -> Checked {
    site.instruction_needs(Capability::SparseResidency)?;
    of_type("the result", site.result_type()?, Op::TypeBool)?;
    site.operand(3, "the residency code", INTEGERS.scalar()).map(drop)
}
