//! The optional image operands: a mask, and then the ids of each set bit, from the lowest.

use spirv::{Capability, Dim, ImageOperands as Mask, Op, Scope};

use super::format;
use super::parameters::{Image, MIPMAPPED};
use super::site::Site;
use super::stage::Need;
use super::stop::{Checked, Stop, numbers};
use super::traits::{Access, Action};
use crate::rule::rules;
use crate::rule::sources::SPIRV_VAL;
use crate::spirv::environment::Api;
use crate::spirv::types::{Class, FLOAT_32, FLOATS, INT_32, INTEGERS, Numbers};

rules! {
    SPIRV_IMAGE_OPERAND_INVALID {
        name: "spirv-image-operand-invalid",
        severity: Error,
        problem: "An optional image operand, such as Lod or Offset, is missing, has the wrong type, or does \
            not suit its instruction or image.",
        help: "change the image access in the source, or report the fault to the makers of the compiler",
        reference: "SPIR-V, \"Image Operands\"",
        evidence: SPIRV_VAL,
        example: Spirv [
            "%texel = OpImageRead %float4 %image_2d %xy Sample %x  ; the image is not multisampled",
        ],
        cases: spv::recipes(&[
            "shader ImageSampleImplicitLod | Lod | Bias",
            "shader ImageSampleImplicitLod Bias | dim=Rect | dim=Cube",
            "shader ImageSampleImplicitLod | Reserved | Nontemporal",
            "shader ImageSampleImplicitLod Nontemporal | version=5 |",
            "shader ImageSampleExplicitLod Grad | Lod | MinLod",
            "shader ImageSampleExplicitLod Lod | MinLod |",
            "shader ImageSampleExplicitLod Grad | dy=f32x3 | dim=3D",
            "shader ImageFetch | Lod=f32 | Lod=u32",
            "shader ImageFetch | ConstOffset=~u32x2 | Offset=~u32x2",
            "shader ImageFetch ConstOffset | Offset |",
            "shader ImageFetch | Sample | Sample ms=1",
            "shader ImageFetch ms=1 | Sample=none |",
            "shader ImageFetch | SignExtend | SignExtend texel=u32",
            "shader ImageGather | ConstOffsets=array:3:u32x2 | ConstOffsets",
            "shader ImageGather Offset | dim=Cube |",
            "shader ImageGather Bias | | +ImageGatherBiasLodAMD",
            "shader ImageWrite Lod | | +ImageReadWriteLodAMD",
            "shader ImageWrite MakeTexelAvailable | | NonPrivateTexel",
            "shader ImageRead NonPrivateTexel | MakeTexelAvailable | MakeTexelVisible",
            "shader ImageRead NonPrivateTexel | MakeTexelVisible=9 | MakeTexelVisible=2",
            "vulkan ImageRead NonPrivateTexel MakeTexelVisible=2 | | model=GLCompute",
            "vulkan ImageRead format=R32i texel=u32 | | SignExtend",
            "vulkan ImageFetch | Offset | ConstOffset",
            "opencl ImageSampleExplicitLod | ConstOffset |",
            "opencl ImageWrite | mask |",
        ]),
    }
}

/// Each operand's bit and name, the number of its ids, and the capability that it needs.
static OPERANDS: [(Mask, &str, usize, Option<Capability>); 16] = [
    (Mask::BIAS, "Bias", 1, Some(Capability::Shader)),
    (Mask::LOD, "Lod", 1, None),
    (Mask::GRAD, "Grad", 2, None),
    (Mask::CONST_OFFSET, "ConstOffset", 1, None),
    (Mask::OFFSET, "Offset", 1, Some(Capability::ImageGatherExtended)),
    (Mask::CONST_OFFSETS, "ConstOffsets", 1, Some(Capability::ImageGatherExtended)),
    (Mask::SAMPLE, "Sample", 1, None),
    (Mask::MIN_LOD, "MinLod", 1, Some(Capability::MinLod)),
    (Mask::MAKE_TEXEL_AVAILABLE, "MakeTexelAvailable", 1, Some(Capability::VulkanMemoryModel)),
    (Mask::MAKE_TEXEL_VISIBLE, "MakeTexelVisible", 1, Some(Capability::VulkanMemoryModel)),
    (Mask::NON_PRIVATE_TEXEL, "NonPrivateTexel", 0, Some(Capability::VulkanMemoryModel)),
    (Mask::VOLATILE_TEXEL, "VolatileTexel", 0, Some(Capability::VulkanMemoryModel)),
    (Mask::SIGN_EXTEND, "SignExtend", 0, None),
    (Mask::ZERO_EXTEND, "ZeroExtend", 0, None),
    (Mask::NONTEMPORAL, "Nontemporal", 0, None),
    (Mask::OFFSETS, "Offsets", 1, None),
];

struct Operands<'s, 'a> {
    site: &'s Site<'s, 'a>,
    access: Access,
    image: &'s Image<'a>,
    texel: Numbers,
    mask: Mask,
}

pub(super) fn check<'a>(site: &Site<'_, 'a>, access: Access, image: &Image<'a>, texel: Numbers) -> Checked {
    let mask = Mask::from_bits_retain(site.instruction.word(access.mask_index()));
    Operands { site, access, image, texel, mask }.check().map_err(|stop| match stop {
        Stop::Invalid(problem) => Stop::InvalidOperand(problem),
        other => other,
    })
}

impl Operands<'_, '_> {
    fn check(&self) -> Checked {
        let Self { site, mask, .. } = *self;
        let unknown = mask.difference(Mask::all()).bits();
        if unknown != 0 && site.module.has_unknown_capabilities() {
            return Err(Stop::Unknown);
        }
        demand!(unknown == 0, "the bits {unknown:#x} stand for no image operand");
        let present = OPERANDS
            .iter()
            .take_while(|operand| operand.0.bits() <= mask.bits())
            .filter(|operand| mask.contains(operand.0));
        let mut index = self.access.mask_index() + 1;
        let (wanted, given) = (
            present.clone().map(|operand| operand.2).sum::<usize>(),
            site.instruction.len().saturating_sub(index),
        );
        demand!(wanted == given, "the mask {:#x} calls for {wanted} ids after it, not {given}", mask.bits());
        self.check_together()?;
        for &(bit, name, ids, capability) in present {
            self.check_one(bit, name, index)?;
            capability.map_or(Ok(()), |capability| site.needs(name, capability))?;
            index += ids;
        }
        self.check_signedness()
    }

    fn check_together(&self) -> Checked {
        let Self { site, access, image, mask, .. } = *self;
        demand!(
            mask.contains(Mask::SAMPLE) || !image.is_multisampled,
            "the image is multisampled, but there is no Sample operand"
        );
        demand!(!mask.contains(Mask::LOD | Mask::GRAD), "Lod and Grad exclude each other");
        let offsets = mask & (Mask::OFFSET | Mask::CONST_OFFSET | Mask::OFFSETS | Mask::CONST_OFFSETS);
        demand!(offsets.bits().count_ones() < 2, "there is more than one kind of offset");
        if site.api == Api::OpenCl {
            let has_mask = access.mask_index() < site.instruction.len();
            demand!(access.action != Action::Write || !has_mask, "a write in OpenCL takes no image operands");
            let refuses_offset = matches!(access.action, Action::Read | Action::ExplicitSample);
            demand!(!refuses_offset || !mask.contains(Mask::CONST_OFFSET), "OpenCL has no ConstOffset");
        }
        Ok(())
    }

    /// `index` is that of the operand's first id.
    fn check_one(&self, bit: Mask, name: &str, index: usize) -> Checked {
        let Self { site, access, image, mask, .. } = *self;
        match bit {
            Mask::BIAS | Mask::LOD | Mask::MIN_LOD => self.check_level(bit, name, index)?,
            Mask::GRAD => {
                demand!(access.action == Action::ExplicitSample, "Grad is only for explicit-level sampling");
                let derivative = FLOATS.of_32_bits().exactly(image.axes());
                site.operand(index, "Grad's dx", derivative)?;
                site.operand(index + 1, "Grad's dy", derivative)?;
            }
            Mask::CONST_OFFSET | Mask::OFFSET | Mask::CONST_OFFSETS => self.check_offset(bit, name, index)?,
            Mask::SAMPLE => {
                demand!(!access.has_sampler(), "Sample is only for a fetch, a read or a write");
                demand!(image.is_multisampled, "Sample is only for a multisampled image");
                site.operand(index, name, INT_32)?;
            }
            Mask::MAKE_TEXEL_AVAILABLE | Mask::MAKE_TEXEL_VISIBLE => {
                let (action, what) = if bit == Mask::MAKE_TEXEL_VISIBLE {
                    (Action::Read, "read")
                } else {
                    (Action::Write, "write")
                };
                demand!(access.action == action, "{name} is only for a {what}");
                demand!(mask.contains(Mask::NON_PRIVATE_TEXEL), "{name} needs NonPrivateTexel beside it");
                check_scope(site, index)?;
            }
            Mask::SIGN_EXTEND | Mask::ZERO_EXTEND => {
                demand!(site.module.is_at_least(4), "{name} needs SPIR-V 1.4");
            }
            Mask::NONTEMPORAL => {
                demand!(site.module.is_at_least(6), "{name} needs SPIR-V 1.6");
            }
            _ => {}
        }
        Ok(())
    }

    fn check_level(&self, bit: Mask, name: &str, index: usize) -> Checked {
        let Self { site, access, image, mask, .. } = *self;
        let is_implicit = access.action == Action::ImplicitSample;
        let is_amd_gather = access.action == Action::Gather
            && !access.compares
            && site.module.has(Capability::ImageGatherBiasLodAMD);
        let (is_allowed, places) = match bit {
            Mask::BIAS => {
                (is_implicit || is_amd_gather, "implicit-level sampling, or ImageGatherBiasLodAMD's gathers")
            }
            Mask::MIN_LOD => {
                (is_implicit || mask.contains(Mask::GRAD), "implicit-level sampling, or use with Grad")
            }
            _ => (
                match access.action {
                    Action::ExplicitSample | Action::Fetch => true,
                    Action::Read | Action::Write => site.module.has(Capability::ImageReadWriteLodAMD),
                    _ => is_amd_gather,
                },
                "explicit-level sampling, a fetch, ImageGatherBiasLodAMD's gathers, or ImageReadWriteLodAMD's \
                 reads and writes",
            ),
        };
        demand!(is_allowed, "{name} is only for {places}");
        site.operand(index, name, if access.has_sampler() { FLOAT_32 } else { INT_32 })?;
        image.has_dim(name, &MIPMAPPED)?;
        image.has_one_sample(name)
    }

    fn check_offset(&self, bit: Mask, name: &str, index: usize) -> Checked {
        let Self { site, access, image, .. } = *self;
        image.lacks_dim(name, &[Dim::DimCube])?;
        if bit == Mask::CONST_OFFSETS {
            demand!(access.gathers(), "{name} is only for a gather");
            let array = site.type_at(index)?;
            demand!(
                array.is(Op::TypeArray) && site.module.integer(array.declaration.word(3)) == Some(4),
                "{name} must be an array with the constant length 4"
            );
            let element = site.type_named(array.declaration.word(2))?;
            numbers("each of the ConstOffsets", element, INTEGERS.of_32_bits().exactly(2))?;
        } else {
            site.operand(index, name, INTEGERS.of_32_bits().exactly(image.axes()))?;
        }
        if bit == Mask::OFFSET {
            // Vulkan 10213.
            demand!(
                site.api != Api::Vulkan || access.gathers(),
                "Vulkan without the feature maintenance8 has Offset only in a gather"
            );
        } else {
            demand!(site.is_constant(index)?, "{name} must be a constant");
        }
        Ok(())
    }

    fn check_signedness(&self) -> Checked {
        let Self { site, access, image, texel, mask } = *self;
        let extension = match mask {
            _ if mask.contains(Mask::SIGN_EXTEND) => Some(("SignExtend", Class::Signed)),
            _ if mask.contains(Mask::ZERO_EXTEND) => Some(("ZeroExtend", Class::Unsigned)),
            _ => None,
        };
        if access.action != Action::Write && !access.is_sparse {
            if let Some((name, _)) = extension {
                demand!(
                    texel.class != Class::Float,
                    "{name} is only for integers, but the result has floats"
                );
            }
            demand!(
                !mask.contains(Mask::ZERO_EXTEND) || texel.class != Class::Signed,
                "ZeroExtend cannot give a signed result"
            );
        }
        // Vulkan 04965.
        if let (Api::Vulkan, Some((stored @ (Class::Signed | Class::Unsigned), _))) =
            (site.api, format::component(image.format))
        {
            let (cause, accessed) = extension.unwrap_or(("the sampled type", texel.class));
            let (format, sign) = (image.format, if stored == Class::Signed { "signed" } else { "unsigned" });
            demand!(accessed == stored, "the format {format:?} is {sign}, and in Vulkan {cause} must agree");
        }
        Ok(())
    }
}

/// SPIR-V, "Scope <id>", and Vulkan 04638, 04640, 07321 and 07951.
fn check_scope(site: &Site, index: usize) -> Checked {
    site.operand(index, "the scope", INT_32)?;
    let Some(number) = site.integer(index) else {
        let may_specialize = site.module.has(Capability::CooperativeMatrixNV) && site.is_constant(index)?;
        demand!(
            may_specialize || !site.module.has(Capability::Shader),
            "a shader's scope must be an OpConstant"
        );
        return Ok(());
    };
    let scope =
        Scope::from_u32(number as u32).ok_or_else(|| Stop::Invalid(format!("{number} is no scope")))?;
    match (scope, site.api) {
        (Scope::Device, _) => site.needs("the scope Device", Capability::VulkanMemoryModelDeviceScope),
        (Scope::CrossDevice, Api::Vulkan) => Err(Stop::Invalid("Vulkan has no scope CrossDevice".into())),
        (Scope::Workgroup, Api::Vulkan) => site.stage_allows("the scope Workgroup", Need::Workgroup),
        (Scope::ShaderCallKHR, Api::Vulkan) => site.stage_allows("the scope ShaderCallKHR", Need::RayTracing),
        _ => Ok(()),
    }
}
