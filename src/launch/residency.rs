//! How many of a launch's workgroups are on the GPU at once, which matters where they wait for each other.

use super::checker::Subject;
use super::shape::{Shape, volume};
use super::{Launch, LaunchChecker, Service};
use crate::code_object::Kernel;
use crate::error::{Error, Result};

impl LaunchChecker {
    fn shape_of(&self, launch: &Launch) -> Shape {
        self.examine(Subject::Launch(launch, self.lds.stated.larger().into())).0
    }

    pub(crate) fn workgroups(&self, launch: &Launch) -> u64 {
        volume(self.shape_of(launch).workgroups())
    }

    /// On so many compute units. `kernel` is the checker's own.
    pub(crate) fn resident_workgroups(&self, kernel: &Kernel, launch: &Launch, units: u32) -> Result<u64> {
        let one = Launch::blocks([1; 3], self.shape_of(launch).workgroup).dynamic_lds(launch.dynamic_lds);
        let one = Service::all().fold(one, |launch, service| launch.service(service, 0));
        // After this, the sizes fit 32 bits.
        self.check(&one)?;
        let Shape { workgroup, lds, .. } = self.shape_of(&one);
        (self.device.real_processor().facts())
            .and_then(|device| {
                kernel.resident_workgroups(device, volume(workgroup) as u32, lds as u32, units)
            })
            .ok_or_else(|| {
                let name = kernel.quoted_name();
                Error::invalid_input(format!(
                    "{name} has no known number of registers, so its occupancy is not known"
                ))
            })
    }
}
