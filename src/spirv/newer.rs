//! What is newer than the `spirv` crate and the tables.

/// The grammar has it imply Shader, and spirv-val 2026.4 no longer does.
pub(super) const IMPLIES_NOTHING: u32 = spirv::Capability::Int64ImageEXT as u32;

// SPV_QCOM_image_processing3.
pub(super) const IMAGE_GATHER_QCOM: u32 = 4545;
pub(super) const IMAGE_GATHER_LINEAR_QCOM: u32 = 4543;
pub(super) const IMAGE_GATHER_EXTENDED_MODES_QCOM: u32 = 4544;
