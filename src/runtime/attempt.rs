//! A load whose refusal is a result to print, and not an error.

use super::diagnosis::device_required;
use super::{Device, Loader};
use crate::error::{Error, Result, Unavailable};
use crate::input::{Inputs, Outcome};

/// What came of loading an input, as `hsa-loader load` reports it. Nothing stays loaded.
#[derive(Clone, Debug)]
pub struct LoadAttempt {
    device: Result<Device, Unavailable>,
    outcome: Outcome,
}

impl Loader {
    /// Tries whether one input loads, and runs none of its code. With `requires_device`, the lack of a GPU is an error finding.
    ///
    /// ```
    /// use hsa_loader::{Inputs, Loader};
    ///
    /// let inputs = Inputs::new().path("examples/saxpy.hsaco");
    /// assert!(Loader::new().software_only().attempt(&inputs, false)?.outcome().is_ok());
    /// assert!(!Loader::new().software_only().attempt(&inputs, true)?.outcome().is_ok());
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`load`](Self::load), but for [`Error::Rejected`], whose reports are in the outcome.
    pub fn attempt(&self, input: &Inputs, requires_device: bool) -> Result<LoadAttempt> {
        input.with_only_scan(|name, scan| {
            let (loader, device) = match self.device_for(&scan) {
                Ok(device) => (self.clone().device(&device), Ok(device)),
                Err(Error::Unavailable(why)) => (self.clone(), Err(why)),
                Err(error) => return Err(error),
            };
            let mut reports = match loader.init_and_fini(false).load(scan) {
                Ok(loaded) => loaded.reports().to_vec(),
                Err(Error::Rejected { reports }) => reports,
                Err(error) => return Err(error),
            };
            reports.extend(device.as_ref().err().filter(|_| requires_device).map(device_required));
            Ok(LoadAttempt { device, outcome: Outcome::of(name, reports) })
        })
    }
}

impl LoadAttempt {
    /// The GPU that it was tried on, or why only the software checks were done.
    pub fn device(&self) -> Result<&Device, &Unavailable> {
        self.device.as_ref()
    }

    /// The reports. If they have no error and there is a device, the input loaded.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }
}
