//! What the layer asks HIP: its release, and which of ROCr's GPUs it shows the program.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;
use std::{mem, ptr};

use hsa_loader::{Device, PciAddress, Rocm, Target, Unavailable};

use super::status::{SUCCESS, Status};
use crate::call::this_thread;
use crate::policy::{Policy, Tracker};

/// The functions of HIP that the layer calls. Every release from 4.2 on has them.
pub(crate) struct Queries {
    device_count: unsafe extern "C" fn(*mut c_int) -> Status,
    device: unsafe extern "C" fn(*mut c_int) -> Status,
    stream_device: unsafe extern "C" fn(usize) -> c_int,
    capture_status: Option<unsafe extern "C" fn(usize, *mut c_int) -> Status>,
    bus_id: unsafe extern "C" fn(*mut c_char, c_int, c_int) -> Status,
    version: unsafe extern "C" fn(*mut c_int) -> Status,
    status_name: unsafe extern "C" fn(Status) -> *const c_char,
    pub(super) kernel_name: Option<unsafe extern "C" fn(*mut *const c_char, usize) -> Status>,
    /// 5 stands for any before it too, and 7 for any after it. Asking for the version would start HIP.
    pub(super) major: u8,
}

/// The layer has a tracker only once ROCr has started and loaded it.
#[derive(Clone, Copy)]
pub(crate) struct LayerAccess {
    pub(crate) tracker: fn() -> Option<Arc<Tracker>>,
    pub(crate) policy: fn() -> &'static Policy,
}

pub(crate) struct Gpus {
    pub(super) tracker: Arc<Tracker>,
    pub(super) release: Rocm,
    /// In HIP's order.
    pub(super) devices: Vec<Device>,
    /// Then what holds for the first holds for all, and no launch need ask which it is for.
    are_alike: bool,
}

impl Queries {
    /// A profiler may wrap any other function, but calls this one itself. Its address tells one copy of HIP from another.
    pub(crate) const IDENTITY: &CStr = c"hipGetStreamDeviceId";

    /// `None` if the library is not AMD's HIP.
    ///
    /// # Safety
    /// `find` must give the address of HIP's function of that name.
    #[allow(clippy::missing_transmute_annotations, reason = "the fields have the types")]
    pub(crate) unsafe fn find(find: impl Fn(&CStr) -> Option<*mut c_void>) -> Option<Self> {
        // SAFETY: these are the types in hip_runtime_api.h.
        unsafe {
            Some(Self {
                device_count: mem::transmute(find(c"hipGetDeviceCount")?),
                device: mem::transmute(find(c"hipGetDevice")?),
                stream_device: mem::transmute(find(Self::IDENTITY)?),
                capture_status: find(c"hipStreamIsCapturing").map(|it| mem::transmute(it)),
                bus_id: mem::transmute(find(c"hipDeviceGetPCIBusId")?),
                version: mem::transmute(find(c"hipRuntimeGetVersion")?),
                status_name: mem::transmute(find(c"hipGetErrorName")?),
                kernel_name: find(c"hipKernelGetName").map(|it| mem::transmute(it)),
                major: 5 + [c"hipGetDevicePropertiesR0600", c"hipLaunchKernelExC"]
                    .into_iter()
                    .filter_map(&find)
                    .count() as u8,
            })
        }
    }

    pub(crate) fn identity(&self) -> usize {
        self.stream_device as usize
    }

    /// The null stream and `hipStreamLegacy` never do, and to ask about them during a capture is an error.
    pub(super) fn may_be_capturing(&self, stream: usize) -> bool {
        const LEGACY_STREAM: usize = 1;
        let mut capture = 0;
        // SAFETY: the program is passing the same stream to HIP.
        let mut is_idle = |query: unsafe extern "C" fn(_, _) -> Status| unsafe {
            query(stream, &raw mut capture) == SUCCESS && capture == 0
        };
        stream > LEGACY_STREAM && !self.capture_status.is_some_and(&mut is_idle)
    }

    pub(super) fn status_name(&self, status: Status) -> String {
        // SAFETY: HIP gives a static string for any number.
        unsafe { CStr::from_ptr((self.status_name)(status)) }.to_string_lossy().into()
    }

    /// Makes `hipErrorInvalidValue` this thread's last error, and does nothing else.
    pub(super) fn leave_invalid_value(&self) {
        // SAFETY: HIP checks for null.
        unsafe { (self.device)(ptr::null_mut()) };
    }

    /// Unlike HIP's other functions, `hipGetStreamDeviceId` does not set a new thread up before it takes locks that need
    /// that.
    fn device_of_stream(&self, stream: usize) -> c_int {
        if !this_thread().is_known_to_hip.replace(true) {
            Self::number(self.device);
        }
        // SAFETY: HIP checks that it is a stream.
        unsafe { (self.stream_device)(stream) }
    }

    fn number(query: unsafe extern "C" fn(*mut c_int) -> Status) -> Option<c_int> {
        let mut number = 0;
        // SAFETY: each of these writes one `int`.
        (unsafe { query(&raw mut number) } == SUCCESS).then_some(number)
    }

    /// Starts HIP, and with it ROCr and the layer.
    pub(super) fn gpus(&self, layer: LayerAccess) -> Option<Gpus> {
        let count = Self::number(self.device_count).unwrap_or(0);
        if count == 0 {
            (layer.policy)().journal.no_gpu(Unavailable::diagnose());
            return None;
        }
        let tracker = (layer.tracker)()?;
        let devices: Option<Vec<_>> = (0..count).map(|index| self.device_at(index, &tracker)).collect();
        // Such as 60342134.
        let release = Self::number(self.version).and_then(|version| version.to_string().parse().ok());
        let Some((devices, release)) = devices.zip(release) else {
            let what = "calls into HIP: the layer does not know its version, or one of its GPUs";
            tracker.policy.journal.unchecked(what);
            return None;
        };
        let are_alike = devices.iter().all(|device| device.limits() == devices[0].limits());
        Some(Gpus { tracker, release, devices, are_alike })
    }

    /// Some releases print the function as 0. The partitions of one GPU differ only in that, and are alike.
    fn device_at(&self, index: c_int, tracker: &Tracker) -> Option<Device> {
        let mut text = [0_u8; 64];
        // SAFETY: HIP writes no more than it is told.
        unsafe { (self.bus_id)(text.as_mut_ptr().cast(), text.len() as c_int - 1, index) };
        let slot = |it: PciAddress| (it.domain, it.bus, it.device);
        let wanted = slot(CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?.parse().ok()?);
        tracker.runtime.devices().iter().find(|it| slot(it.pci_address()) == wanted).cloned()
    }
}

impl Gpus {
    #[inline(always)]
    pub(super) fn policy(&self) -> &'static Policy {
        self.tracker.policy
    }

    pub(super) fn targets(&self) -> Vec<Target> {
        self.devices.iter().map(Device::target).collect()
    }

    /// The indexes that [`of_stream`](Self::of_stream) gives.
    pub(super) fn distinct(&self) -> std::ops::Range<usize> {
        0..if self.are_alike { 1 } else { self.devices.len() }
    }

    /// The index of a GPU that stands for the one of this stream. A null stream is the current device's.
    #[inline(always)]
    pub(super) fn of_stream(&self, queries: &Queries, stream: usize) -> Option<usize> {
        /// `hipStreamLegacy` and `hipStreamPerThread`, which some releases take for addresses here.
        const LAST_DEFAULT_STREAM: usize = 2;
        if self.are_alike {
            return Some(0);
        }
        let index = match stream {
            0..=LAST_DEFAULT_STREAM => Queries::number(queries.device)?,
            _ => queries.device_of_stream(stream),
        };
        usize::try_from(index).ok().filter(|index| *index < self.devices.len())
    }
}
