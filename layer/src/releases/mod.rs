//! What differs between releases of ROCr, and the workarounds for their defects.
//!
//! | Releases | Difference | File |
//! | --- | --- | --- |
//! | Before 5.6 | Two entries are missing from the middle of the table of AMD's extensions | `layouts` |
//! | 5 | An intercept queue that overflows aborts or hangs | `overflow` |
//! | 5 | A tool that is named twice is started twice | `starts` |
//! | All | Destroying an intercept queue frees the shared cooperative queue inside it | `cooperative` |
//! | 7 | It crashes if it shuts down with a cooperative queue alive | `cooperative` |
//! | After 7.2 | Two more calls make queues, and the layer does not hook them | This one |

mod cooperative;
mod layouts;
mod overflow;
mod starts;

pub(crate) use cooperative::CooperativeQueues;
pub(crate) use layouts::{Layout, TableVersion};
pub(crate) use overflow::Pacer;
pub(crate) use starts::{Start, Starts};

const EXTENSION_TABLE_BYTES_IN_7_2: u32 = 624;

/// ROCr does not tell ROCm's number, so a release is known by the versions of its tables.
#[derive(Clone, Copy)]
pub(crate) struct Release {
    root: TableVersion,
    extension: TableVersion,
}

impl Release {
    pub(crate) fn of(root: TableVersion, extension: TableVersion) -> Self {
        Self { root, extension }
    }

    /// Whether it is ROCm 5, whose queues each need a [`Pacer`].
    pub(crate) fn overflows_queues(self) -> bool {
        self.root.major == 1
    }

    /// Whether it may make queues without `hsa_queue_create`.
    pub(crate) fn has_unhooked_queues(self) -> bool {
        self.extension.bytes > EXTENSION_TABLE_BYTES_IN_7_2
    }
}
