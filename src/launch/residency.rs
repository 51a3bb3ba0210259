//! What one workgroup of a launch takes of a compute unit.

use super::checker::Subject;
use super::shape::volume;
use super::{Launch, LaunchChecker, Service};
use crate::error::Result;

impl LaunchChecker {
    /// Its work-items, and its fixed and dynamic LDS together. Fails if even one such workgroup cannot run.
    pub(crate) fn workgroup_and_lds(&self, launch: &Launch) -> Result<[u32; 2]> {
        let (shape, _) = self.examine(Subject::Launch(launch, self.lds.stated.larger().into()));
        let one = Launch::blocks([1; 3], shape.workgroup).dynamic_lds(launch.dynamic_lds);
        self.check(&Service::all().fold(one, |launch, service| launch.service(service, 0)))?;
        // The check has shown that both fit.
        Ok([volume(shape.workgroup) as u32, shape.lds as u32])
    }
}
