//! What an image format's texels are read as (Vulkan, "Image Format and Type Matching").

use spirv::{Capability, ImageFormat as Format};

use crate::spirv::types::Class;

/// The class and width of a component, unless the format is `Unknown`.
pub(super) fn component(format: Format) -> Option<(Class, u32)> {
    const SIGNED: [u32; 2] = [Format::Rgba32i as u32, Format::R8i as u32];
    const UNSIGNED: [u32; 2] = [Format::Rgba32ui as u32, Format::R8ui as u32];
    let is_within = |[first, last]: [u32; 2]| (first..=last).contains(&(format as u32));
    Some(match format {
        Format::Unknown => return None,
        Format::R64i => (Class::Signed, 64),
        Format::R64ui => (Class::Unsigned, 64),
        _ if is_within(SIGNED) => (Class::Signed, 32),
        _ if is_within(UNSIGNED) => (Class::Unsigned, 32),
        _ => (Class::Float, 32),
    })
}

pub(super) fn capability(format: Format) -> Option<Capability> {
    use Format::*;
    Some(match format {
        Unknown => return None,
        R64i | R64ui => Capability::Int64ImageEXT,
        Rgba32f | Rgba16f | R32f | Rgba8 | Rgba8Snorm | Rgba32i | Rgba16i | Rgba8i | R32i | Rgba32ui
        | Rgba16ui | Rgba8ui | R32ui => Capability::Shader,
        _ => Capability::StorageImageExtendedFormats,
    })
}
