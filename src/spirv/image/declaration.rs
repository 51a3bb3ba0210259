//! `OpTypeImage` and `OpTypeSampledImage`.

use spirv::{AccessQualifier, Capability, Dim, ImageFormat, Op};

use super::format;
use super::site::{Checked, Site, Stop, numbers};
use crate::spirv::environment::Api;
use crate::spirv::module::Module;
use crate::spirv::reader::Instruction;
use crate::spirv::types::{Class, NUMBERS, Numbers, Type};

/// The dimensionalities that have levels of detail.
pub(super) const MIPMAPPED: [Dim; 4] = [Dim::Dim1D, Dim::Dim2D, Dim::Dim3D, Dim::DimCube];

/// The `Sampled` parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    Unstated,
    Sampled,
    Storage,
}

#[derive(Clone, Copy)]
pub(super) struct Image<'a> {
    pub(super) id: u32,
    pub(super) component: Type<'a>,
    pub(super) dim: Dim,
    pub(super) depth: u32,
    pub(super) is_arrayed: bool,
    pub(super) is_multisampled: bool,
    pub(super) usage: Usage,
    pub(super) format: ImageFormat,
    pub(super) access: Option<AccessQualifier>,
}

impl<'a> Image<'a> {
    #[inline(always)]
    pub(super) fn read(module: &Module<'a>, declaration: Instruction) -> Checked<Self> {
        let up_to = |index, name: &str, most| {
            let value = declaration.word(index);
            demand!(value <= most, "{name} is {value}, but goes up to {most}");
            Ok(value)
        };
        let unknown = |index, name: &str| match module.has_unknown_capabilities() {
            true => Stop::Unknown,
            false => Stop::Invalid(format!("{} is no {name}", declaration.word(index))),
        };
        let access = |number| AccessQualifier::from_u32(number).ok_or_else(|| unknown(9, "access qualifier"));
        Ok(Self {
            id: declaration.word(1),
            component: module.type_named(declaration.word(2)).ok_or(Stop::Unknown)?,
            dim: Dim::from_u32(declaration.word(3)).ok_or_else(|| unknown(3, "dimensionality"))?,
            depth: up_to(4, "Depth", 2)?,
            is_arrayed: up_to(5, "Arrayed", 1)? == 1,
            is_multisampled: up_to(6, "MS", 1)? == 1,
            usage: [Usage::Unstated, Usage::Sampled, Usage::Storage][up_to(7, "Sampled", 2)? as usize],
            format: ImageFormat::from_u32(declaration.word(8)).ok_or_else(|| unknown(8, "image format"))?,
            access: declaration.get(9).map(access).transpose()?,
        })
    }

    /// The coordinates that find a texel within one layer. A cube takes a direction.
    pub(super) fn axes(&self) -> u32 {
        match self.dim {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D | Dim::DimCube => 3,
            _ => 2,
        }
    }

    /// With the layer, for an access without a sampler. A cube's face and layer share one coordinate.
    pub(super) fn texel_coordinates(&self) -> u32 {
        self.axes() + u32::from(self.is_arrayed && self.dim != Dim::DimCube)
    }

    pub(super) fn has_dim(&self, what: &str, allowed: &[Dim]) -> Checked {
        let names = || allowed.iter().map(|dim| dim_name(*dim)).collect::<Vec<_>>().join(" or ");
        demand!(allowed.contains(&self.dim), "{what} needs a {} image, not {}", names(), dim_name(self.dim));
        Ok(())
    }

    pub(super) fn lacks_dim(&self, what: &str, refused: &[Dim]) -> Checked {
        demand!(!refused.contains(&self.dim), "{what} cannot take a {} image", dim_name(self.dim));
        Ok(())
    }

    pub(super) fn has_one_sample(&self, what: &str) -> Checked {
        demand!(!self.is_multisampled, "{what} cannot take a multisampled image");
        Ok(())
    }

    pub(super) fn has_usage(&self, what: &str, allowed: &[Usage]) -> Checked {
        let numbers =
            || allowed.iter().map(|usage| (*usage as u8).to_string()).collect::<Vec<_>>().join(" or ");
        let found = self.usage as u8;
        demand!(
            allowed.contains(&self.usage),
            "{what} needs an image with Sampled {}, not {found}",
            numbers()
        );
        Ok(())
    }

    pub(super) fn is_untyped(&self) -> bool {
        self.component.is(Op::TypeVoid)
    }

    pub(super) fn holds(&self, what: &str, texel: Numbers) -> Checked {
        let (held, id) = (self.component, self.component.id());
        demand!(
            texel.scalar == id,
            "{what} is made of %{}, but the image's sampled type is %{id}, {held}",
            texel.scalar
        );
        Ok(())
    }
}

fn dim_name(dim: Dim) -> String {
    format!("{dim:?}").replacen("Dim", "", 1)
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
