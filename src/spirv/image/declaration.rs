//! `OpTypeImage` and `OpTypeSampledImage`.

use spirv::{Capability, Dim, ImageFormat};

use super::format;
use super::parameters::{Image, Usage, dim_name};
use super::site::Site;
use super::stop::{Checked, Stop, numbers};
use crate::rule::rules;
use crate::rule::sources::SPIRV_VAL;
use crate::spirv::environment::Api;
use crate::spirv::types::{Class, NUMBERS};

rules! {
    SPIRV_IMAGE_TYPE_INVALID {
        name: "spirv-image-type-invalid",
        severity: Error,
        problem: "An image or sampled-image type has parameters that contradict each other or the \
            environment.",
        help: "change the image's declaration, or name the right environment with --spirv-env",
        reference: "SPIR-V, OpTypeImage and OpTypeSampledImage",
        evidence: SPIRV_VAL,
        example: Spirv [
            "%bool = OpTypeBool",
            "%image = OpTypeImage %bool 2D 0 0 0 0 Unknown ReadOnly  ; texels must be numbers or void",
        ],
        cases: spv::recipes(&[
            "shader TypeImage | texel=bool | texel=void",
            "shader TypeImage | depth=3 | depth=2",
            "shader TypeImage | dim=9 | dim=3D",
            "shader TypeImage dim=SubpassData | sampled=1 | sampled=2",
            "shader TypeImage dim=SubpassData | format=Rgba8 | arrayed=1",
            "shader TypeImage dim=TileImageDataEXT | depth=1 | ms=1",
            "shader TypeSampledImage | sampled=2 | sampled=0",
            "shader TypeSampledImage dim=Buffer | version=6 | version=5",
            "opencl TypeImage | texel=f32 | texel=void",
            "opencl TypeImage | access=none | access=1",
            "opencl TypeImage arrayed=1 | dim=3D | dim=1D",
            "opencl TypeImage | ms=1 | depth=1",
            "vulkan TypeImage | texel=f16 | texel=u64",
            "vulkan TypeImage | sampled=0 | sampled=2",
            "vulkan TypeImage format=R32ui | texel=f32 | texel=u32",
            "vulkan TypeImage format=R64ui | texel=u32 | texel=u64",
        ]),
    }
}

pub(super) fn check_image(site: &Site) -> Checked {
    let image = Image::read(site.module, site.instruction)?;
    if !image.is_untyped() {
        numbers("a sampled type that is not void", image.component, NUMBERS.scalar())?;
    }
    check_attachment(&image)?;
    match site.api {
        Api::OpenCl => check_for_opencl(&image)?,
        Api::Vulkan => check_for_vulkan(&image)?,
        Api::Any => {}
    }
    check_capabilities(site, &image)
}

fn is_attachment(image: &Image) -> bool {
    matches!(image.dim, Dim::DimSubpassData | Dim::DimTileImageDataEXT)
}

fn check_attachment(image: &Image) -> Checked {
    if is_attachment(image) {
        let (dim, format) = (dim_name(image.dim), image.format);
        image.has_usage(&dim, &[Usage::Storage])?;
        demand!(
            format == ImageFormat::Unknown,
            "a {dim} image has no format, but this one states {format:?}"
        );
    }
    if image.dim == Dim::DimTileImageDataEXT {
        demand!(!image.is_untyped(), "a tile image needs a sampled type other than void");
        demand!(image.depth == 0, "a tile image has Depth 0, not {}", image.depth);
        demand!(!image.is_arrayed, "a tile image cannot be arrayed");
    }
    Ok(())
}

fn check_capabilities(site: &Site, image: &Image) -> Checked {
    let for_dim = match image.dim {
        Dim::Dim2D | Dim::Dim3D => None,
        Dim::Dim1D => Some(Capability::Sampled1D),
        Dim::DimCube => Some(Capability::Shader),
        Dim::DimRect => Some(Capability::SampledRect),
        Dim::DimBuffer => Some(Capability::SampledBuffer),
        Dim::DimSubpassData => Some(Capability::InputAttachment),
        Dim::DimTileImageDataEXT => Some(Capability::TileImageColorReadAccessEXT),
    };
    if let Some(capability) = for_dim {
        site.needs(format_args!("a {} image", dim_name(image.dim)), capability)?;
    }
    if let Some(capability) = format::capability(image.format) {
        site.needs(format_args!("the format {:?}", image.format), capability)?;
    }
    if image.access.is_some() {
        site.needs("an access qualifier", Capability::Kernel)?;
    }
    if image.is_multisampled && image.usage == Usage::Storage && !is_attachment(image) {
        site.needs("a multisampled storage image", Capability::StorageImageMultisample)?;
    }
    Ok(())
}

/// The OpenCL SPIR-V Environment Specification, "Common Validation Rules".
fn check_for_opencl(image: &Image) -> Checked {
    demand!(image.is_untyped(), "OpenCL needs void as the sampled type, not {}", image.component);
    if image.is_arrayed {
        image.has_dim("an image array in OpenCL", &[Dim::Dim1D, Dim::Dim2D])?;
    }
    image.has_one_sample("OpenCL")?;
    image.has_usage("OpenCL", &[Usage::Unstated])?;
    demand!(image.access.is_some(), "OpenCL needs an access qualifier on each image type");
    Ok(())
}

/// Vulkan, "Standalone SPIR-V Validation": 04656, 04657, 04965, 06214 and 09638.
fn check_for_vulkan(image: &Image) -> Checked {
    let held = image.component;
    let component = held.numbers.filter(|it| it.bits == 32 || (it.bits == 64 && it.class != Class::Float));
    let Some(component) = component else {
        return Err(Stop::Invalid(format!(
            "the sampled type is {held}, but Vulkan has only images of 32-bit numbers and 64-bit integers"
        )));
    };
    image.has_usage("Vulkan", &[Usage::Sampled, Usage::Storage])?;
    image.lacks_dim("Vulkan", &[Dim::DimRect])?;
    if image.is_arrayed {
        image.lacks_dim("an image array in Vulkan", &[Dim::DimSubpassData])?;
    }
    if let Some((class, bits)) = format::component(image.format) {
        let (format, is_float) = (image.format, class == Class::Float);
        demand!(
            is_float == (component.class == Class::Float) && bits == component.bits,
            "the sampled type is {held}, but Vulkan reads the format {format:?} as {bits}-bit {}",
            if is_float { "floats" } else { "integers" }
        );
    }
    Ok(())
}

pub(super) fn check_sampled_image(site: &Site) -> Checked {
    let image = site.image_type("the image type", site.type_named(site.instruction.word(2))?)?;
    image.has_usage("a sampled image", &[Usage::Unstated, Usage::Sampled])?;
    if site.module.is_at_least(6) {
        image.lacks_dim("since SPIR-V 1.6, a sampled image", &[Dim::DimBuffer])?;
    }
    Ok(())
}
