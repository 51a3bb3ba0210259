//! The instructions that move texels: sample, fetch, gather, read and write, with their sparse forms.

use spirv::{Capability, Dim, ImageFormat, Op};

use super::parameters::{Image, Usage};
use super::site::Site;
use super::stage::Need;
use super::stop::{Checked, Stop, numbers};
use super::traits::{Access, Action};
use super::{operands, qcom};
use crate::rule::rules;
use crate::rule::sources::SPIRV_VAL;
use crate::spirv::environment::Api;
use crate::spirv::types::{FLOAT_32, FLOATS, INT_32, INTEGERS, NUMBERS, Numbers, Type, Wanted};

rules! {
    SPIRV_IMAGE_INSTRUCTION_INVALID {
        name: "spirv-image-instruction-invalid",
        severity: Error,
        problem: "An image instruction does not suit its image, its arguments, its result type or its shader \
            stage. The driver may refuse the module, or compile it to anything.",
        help: "change the image access in the source, or report the fault to the makers of the compiler",
        reference: "SPIR-V, \"Image Instructions\"",
        evidence: SPIRV_VAL,
        example: Spirv ["%texel = OpImageRead %float4 %image_2d %x  ; one coordinate for two dimensions"],
        cases: spv::recipes(&[
            "shader SampledImage | other=arrayed | other=depth",
            "shader SampledImage | parts=images |",
            "shader SampledImage | via=select | via=copy",
            "shader SampledImage | via=note |",
            "shader ImageSampleImplicitLod split | via=branch |",
            "shader ImageRead select=image | | +BindlessTextureNV",
            "kernel ImageRead | select=image | phi=image",
            "shader ImageRead | phi=image | copy=image",
            "shader SampledImage phi=sampler | | +BindlessTextureNV",
            "kernel ImageSampleExplicitLod phi=image | | split",
            "shader ImageRead | coordinate=u32x%spec | coordinate=u32x%2",
            "shader ImageRead dim=1D | coordinate=u32x%spec | result=f32x%spec",
            "shader ImageFetch | result=f32x%spec | result=f32x%4",
            "shader ImageRead dim=SubpassData | coordinate=~u32x2 | coordinate=u32x2",
            "shader Image | other=depth |",
            "shader ImageSampleImplicitLod | result=f32x3 |",
            "shader ImageSampleImplicitLod result=u32x4 | texel=f32 | texel=void",
            "shader ImageSampleImplicitLod | subject=image |",
            "shader ImageSampleImplicitLod arrayed=1 | coordinate=f32x2 | coordinate=f32x4",
            "shader ImageSampleImplicitLod model=Vertex | in=callee | in=unused",
            "shader ImageSampleImplicitLod model=GLCompute | | quads",
            "kernel ImageSampleExplicitLod | coordinate=u64x2 | coordinate=u32x2",
            "shader ImageSampleProjExplicitLod | dim=Cube | dim=3D",
            "shader ImageSampleProjDrefImplicitLod | arrayed=1 |",
            "shader ImageSampleDrefExplicitLod | extra=f64 |",
            "vulkan ImageSampleDrefExplicitLod | dim=3D | dim=Cube",
            "shader ImageFetch | dim=Cube | dim=Buffer",
            "shader ImageFetch | sampled=2 | ms=1",
            "shader ImageGather | dim=3D | dim=Rect",
            "vulkan ImageGather | extra=~u32 | extra=spec",
            "shader ImageDrefGather | texel=void |",
            "shader ImageRead | sampled=1 | sampled=0",
            "shader ImageRead dim=SubpassData | model=Vertex |",
            "vulkan ImageRead dim=SubpassData | coordinate=0,1 | coordinate=0,0",
            "vulkan ImageRead dim=SubpassData | coordinate=0,0,0 | coordinate=u32x2",
            "vulkan ImageRead | result=f32x2 |",
            "opencl ImageRead depth=1 | result=f32x4 | result=f32",
            "shader ImageWrite | result=u32x4 | result=f32",
            "shader ImageWrite | dim=SubpassData |",
            "shader ImageSparseFetch | code=f32 | code=i32",
            "shader ImageSparseRead | code=none |",
            "shader ImageSparseTexelsResident | result=u32 |",
            "shader ImageTexelPointer | extra=1 | extra=1 ms=1",
            "shader ImageTexelPointer | coordinate=u32x3 | dim=Cube arrayed=1",
            "shader ImageTexelPointer | result=ptr:Private:f32 |",
            "vulkan ImageTexelPointer | format=Rgba8 |",
            "shader UntypedImageTexelPointerEXT | typed |",
            "kernel ImageQueryOrder | result=f32 |",
            "shader ImageQuerySize sampled=1 | | dim=Buffer",
            "shader ImageQuerySizeLod dim=Cube | result=u32x3 | result=u32x2",
            "vulkan ImageQueryLevels | sampled=2 |",
            "shader ImageQuerySamples | ms=0 |",
            "shader ImageQueryLod | model=Vertex |",
            "shader ColorAttachmentReadEXT | dim=2D |",
            "shader StencilAttachmentReadEXT | extra=f32 | extra=1",
            "shader ImageGatherQCOM | mode=4 | mode=3",
            "shader ImageSampleWeightedQCOM grouped | bare=image |",
            "shader ImageFetch mark=WeightTextureQCOM | grouped | bare=image",
            "shader ImageBlockMatchSADQCOM split | copy=image | copy=sampler",
            "shader ImageBlockMatchWindowSSDQCOM split | bare=sampler |",
            "shader ImageBlockMatchGatherSADQCOM | reuse |",
        ]),
    }
}

pub(super) fn check(site: &Site) -> Checked {
    let access = Access::of(site.instruction.opcode()).ok_or(Stop::Unknown)?;
    access.capability().map_or(Ok(()), |capability| site.instruction_needs(capability))?;
    let index = if access.action == Action::Write { 1 } else { 3 };
    let image = if access.has_sampler() { site.sampled_image(index)? } else { site.image(index)? };
    check_image(site, access, &image)?;
    let texel = check_texel(site, access, &image)?;
    site.operand(index + 1, "the coordinate", coordinate(access, &image).of_32_bits())?;
    if access.compares {
        site.operand(5, "the depth reference", FLOAT_32)?;
    } else if access.gathers() {
        site.operand(5, "the component", INT_32)?;
        // Vulkan 04664.
        demand!(site.api != Api::Vulkan || site.is_constant(5)?, "Vulkan needs a constant as the component");
    }
    match access.action {
        Action::GatherByMode => qcom::check_gather_mode(site)?,
        Action::ImplicitSample => site.stage_allows("an implicit level of detail", Need::Derivatives)?,
        Action::Read if image.dim == Dim::DimSubpassData => check_subpass_read(site)?,
        _ => {}
    }
    operands::check(site, access, &image, texel)
}

fn check_image(site: &Site, access: Access, image: &Image) -> Checked {
    if access.has_sampler() {
        image.has_one_sample("a sampler")?;
    }
    if access.projects {
        image.has_dim("projection", &[Dim::Dim1D, Dim::Dim2D, Dim::Dim3D, Dim::DimRect])?;
        demand!(!image.is_arrayed, "projection cannot take an arrayed image");
    }
    // Vulkan 04777.
    if access.compares && site.api == Api::Vulkan {
        image.lacks_dim("a depth comparison in Vulkan", &[Dim::Dim3D])?;
    }
    match access.action {
        Action::ImplicitSample | Action::ExplicitSample => Ok(()),
        Action::Gather | Action::GatherByMode => {
            image.has_dim("a gather", &[Dim::Dim2D, Dim::DimCube, Dim::DimRect])
        }
        Action::Fetch => {
            image.lacks_dim("a fetch", &[Dim::DimCube])?;
            image.has_usage("a fetch", &[Usage::Sampled])
        }
        Action::Read | Action::Write => check_storage(site, access, image),
    }
}

fn check_storage(site: &Site, access: Access, image: &Image) -> Checked {
    let (what, without_format) = match access.action {
        Action::Write => ("a write", Capability::StorageImageWriteWithoutFormat),
        _ if access.is_sparse => ("a sparse read", Capability::StorageImageReadWithoutFormat),
        _ => ("a read", Capability::StorageImageReadWithoutFormat),
    };
    image.has_usage(what, &[Usage::Unstated, Usage::Storage])?;
    image.lacks_dim(what, &[Dim::DimTileImageDataEXT])?;
    if access.action == Action::Write || access.is_sparse {
        image.lacks_dim(what, &[Dim::DimSubpassData])?;
    }
    let needs = [
        (image.dim == Dim::Dim1D, "a 1D", Capability::Image1D),
        (image.dim == Dim::DimRect, "a Rect", Capability::ImageRect),
        (image.dim == Dim::DimBuffer, "a Buffer", Capability::ImageBuffer),
        (image.dim == Dim::DimCube && image.is_arrayed, "an arrayed Cube", Capability::ImageCubeArray),
        (image.is_multisampled && image.is_arrayed, "an arrayed multisampled", Capability::ImageMSArray),
    ];
    for (_, kind, capability) in needs.into_iter().filter(|need| need.0 && image.usage == Usage::Storage) {
        site.needs(format_args!("{what} of {kind} storage image"), capability)?;
    }
    if site.api == Api::Vulkan && image.format == ImageFormat::Unknown && image.dim != Dim::DimSubpassData {
        site.needs(format_args!("in Vulkan, {what} of an image without a format"), without_format)?;
    }
    Ok(())
}

fn check_texel(site: &Site, access: Access, image: &Image) -> Checked<Numbers> {
    let (what, found) = match access.action {
        Action::Write => ("the texel", site.type_at(3)?),
        _ if access.is_sparse => ("the result's texel", sparse_texel(site)?),
        _ => ("the result", site.result_type()?),
    };
    let wanted = match (access.action, site.api) {
        (Action::Read, Api::OpenCl) if image.depth != 0 => FLOATS.scalar(),
        (Action::Read, Api::Any) | (Action::Write, _) => NUMBERS,
        _ if access.compares && !access.gathers() => NUMBERS.scalar(),
        _ => NUMBERS.exactly(4),
    };
    let texel = numbers(what, found, wanted)?;
    if access.compares || !image.is_untyped() {
        image.holds(what, texel)?;
    }
    Ok(texel)
}

fn sparse_texel<'a>(site: &Site<'_, 'a>) -> Checked<Type<'a>> {
    let result = site.result_type()?;
    demand!(
        result.is(Op::TypeStruct) && result.declaration.len() == 4,
        "the result is {result}, but must be a structure of two members, a residency code and a texel"
    );
    numbers("the result's residency code", site.type_named(result.declaration.word(2))?, INTEGERS.scalar())?;
    site.type_named(result.declaration.word(3))
}

fn coordinate(access: Access, image: &Image) -> Wanted {
    let count = image.axes() + u32::from(image.is_arrayed) + u32::from(access.projects);
    match access.action {
        Action::Read | Action::Write => NUMBERS.at_least(image.texel_coordinates()),
        Action::Fetch => INTEGERS.at_least(count),
        Action::ExplicitSample if !access.compares && !access.projects => NUMBERS.at_least(count),
        _ => FLOATS.at_least(count),
    }
}

fn check_subpass_read(site: &Site) -> Checked {
    // Vulkan 04660, which spirv-val demands in every environment.
    let coordinate = site.module.definition(site.instruction.word(4)).ok_or(Stop::Unknown)?;
    let is_zero = |index| site.module.integer(coordinate.word(index)) == Some(0);
    demand!(
        coordinate.is(Op::ConstantNull)
            || (coordinate.is(Op::ConstantComposite) && coordinate.len() == 5 && (3..5).all(is_zero)),
        "the coordinate in a SubpassData image must be the constant (0, 0)"
    );
    site.stage_allows("a read of SubpassData", Need::Fragment)
}

/// SPV_EXT_shader_tile_image.
pub(super) fn check_attachment(site: &Site) -> Checked {
    let (capability, result, sample_index) = match site.instruction.op() {
        Some(Op::ColorAttachmentReadEXT) => (Capability::TileImageColorReadAccessEXT, NUMBERS, 4),
        Some(Op::DepthAttachmentReadEXT) => (Capability::TileImageDepthReadAccessEXT, FLOAT_32, 3),
        _ => (Capability::TileImageStencilReadAccessEXT, INT_32, 3),
    };
    site.instruction_needs(capability)?;
    let texel = site.result(result)?;
    if site.instruction.is(Op::ColorAttachmentReadEXT) {
        let image = site.image(3)?;
        image.has_dim("the read", &[Dim::DimTileImageDataEXT])?;
        image.holds("the result", texel)?;
    }
    if sample_index < site.instruction.len() {
        site.operand(sample_index, "the sample", INT_32)?;
    }
    site.stage_allows("a read of an attachment", Need::Fragment)
}
