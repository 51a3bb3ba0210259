use super::Target;

/// What a device allows a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceLimits {
    pub(crate) target: Target,
    pub(crate) max_workgroup_size: u32,
    pub(crate) max_workgroup: [u32; 3],
    pub(crate) max_grid: [u32; 3],
    pub(crate) lds_bytes: u32,
}

impl DeviceLimits {
    /// The device's processor and features.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The most work-items in a workgroup.
    pub fn max_workgroup_size(&self) -> u32 {
        self.max_workgroup_size
    }

    /// The most work-items in each dimension of a workgroup.
    pub fn max_workgroup(&self) -> [u32; 3] {
        self.max_workgroup
    }

    /// The most work-items in each dimension of a grid.
    pub fn max_grid(&self) -> [u32; 3] {
        self.max_grid
    }

    /// The most LDS that a workgroup can have, fixed and dynamic together.
    pub fn lds_bytes(&self) -> u32 {
        self.lds_bytes
    }
}
