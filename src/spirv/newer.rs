//! SPV_QCOM_image_processing3, which is newer than the `spirv` crate and the tables.

pub(super) const IMAGE_GATHER_QCOM: u32 = 4545;
pub(super) const IMAGE_GATHER_LINEAR_QCOM: u32 = 4543;
pub(super) const IMAGE_GATHER_EXTENDED_MODES_QCOM: u32 = 4544;
