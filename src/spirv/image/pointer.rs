//! Pointers to texels, for atomic instructions.

use spirv::{Capability, Dim, ImageFormat as Format, Op, StorageClass};

use super::parameters::Image;
use super::site::Site;
use super::stop::{Checked, numbers, of_type};
use crate::spirv::environment::Api;
use crate::spirv::types::{Class, INTEGERS, NUMBERS, Numbers};

pub(super) fn check(site: &Site) -> Checked {
    let is_typed = site.instruction.is(Op::ImageTexelPointer);
    let (image, coordinate_index) = if is_typed {
        let pointer = site.type_at(3)?;
        of_type("the image's pointer", pointer, Op::TypePointer)?;
        (
            site.image_type(
                "what the image's pointer points to",
                site.type_named(pointer.declaration.word(3))?,
            )?,
            4,
        )
    } else {
        site.instruction_needs(Capability::DescriptorHeapEXT)?;
        of_type("the image's pointer", site.type_at(4)?, Op::TypeUntypedPointerKHR)?;
        (site.image_type("the image type", site.type_named(site.instruction.word(3))?)?, 5)
    };
    image.lacks_dim("a texel pointer", &[Dim::DimSubpassData, Dim::DimTileImageDataEXT])?;
    if image.is_arrayed && is_typed {
        image.has_dim("a texel pointer into an array", &[Dim::Dim1D, Dim::Dim2D, Dim::DimCube])?;
    }
    let is_packed = check_result(site, &image)?;
    let coordinate = match is_typed {
        true => INTEGERS.exactly(image.texel_coordinates()),
        false => INTEGERS.at_least(image.axes() + u32::from(image.is_arrayed)),
    };
    site.operand(coordinate_index, "the coordinate", coordinate.of_32_bits())?;
    site.operand(coordinate_index + 1, "the sample", INTEGERS.scalar())?;
    demand!(
        image.is_multisampled || site.integer(coordinate_index + 1) == Some(0),
        "the image is not multisampled, so the sample must be the constant 0"
    );
    // Vulkan 04658.
    let format = image.format;
    demand!(
        site.api != Api::Vulkan
            || is_packed
            || matches!(format, Format::R32f | Format::R32i | Format::R32ui | Format::R64i | Format::R64ui),
        "Vulkan has texel pointers only for formats of one 32-bit or 64-bit component, not {format:?}"
    );
    Ok(())
}

/// Tells whether it points to a whole texel of 16-bit floats, as SPV_NV_shader_atomic_fp16_vector allows.
fn check_result(site: &Site, image: &Image) -> Checked<bool> {
    let result = site.result_type()?;
    let is_untyped = result.is(Op::TypeUntypedPointerKHR);
    if !is_untyped {
        of_type("the result", result, Op::TypePointer)?;
    }
    demand!(
        result.declaration.word(2) == StorageClass::Image as u32,
        "the result's storage class must be Image"
    );
    if is_untyped {
        return Ok(false);
    }
    let (what, pointee) = ("what the result points to", site.type_named(result.declaration.word(3))?);
    let is_packed = site.module.has(Capability::AtomicFloat16VectorNV)
        && image.component.numbers.is_some_and(|component| component.class == Class::Float)
        && matches!(
            (pointee.numbers, image.format),
            (Some(Numbers { class: Class::Float, bits: 16, count: 2, .. }), Format::Rg16f)
                | (Some(Numbers { class: Class::Float, bits: 16, count: 4, .. }), Format::Rgba16f)
        );
    if !(is_packed || pointee.is(Op::TypeVoid) && image.is_untyped()) {
        image.holds(what, numbers(what, pointee, NUMBERS.scalar())?)?;
    }
    Ok(is_packed)
}
