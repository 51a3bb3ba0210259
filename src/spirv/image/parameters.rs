//! What an `OpTypeImage` says of its image.

use spirv::{AccessQualifier, Dim, ImageFormat, Op};

use super::stop::{Checked, Stop};
use crate::spirv::module::Module;
use crate::spirv::reader::Instruction;
use crate::spirv::types::{Numbers, Type};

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

pub(super) fn dim_name(dim: Dim) -> String {
    format!("{dim:?}").replacen("Dim", "", 1)
}
