//! What differs between releases of ROCr, and the workarounds for their defects.
//!
//! | Releases | Difference | File |
//! | --- | --- | --- |
//! | Before 5.6 | Two entries are missing from the middle of the table of AMD's extensions | `layouts` |
//! | 5 | An intercept queue that overflows aborts or hangs | `overflow` |
//! | 5 | A tool that is named twice is started twice | `starts` |
//! | All | Destroying an intercept queue frees the shared cooperative queue inside it | `cooperative` |
//! | 7 | It crashes if it shuts down with a cooperative queue alive | `cooperative` |
//! | 7 | A whole ring of packets in one piece overruns the GPU's ring | `full_ring` |
//! | After 7.2 | Two more calls make queues. A table that is longer still may have others | This one |

mod cooperative;
mod full_ring;
mod layouts;
mod overflow;
mod starts;

pub(crate) use cooperative::CooperativeQueues;
pub(crate) use full_ring::write_what_fits;
pub(crate) use layouts::{Layout, TableVersion};
pub(crate) use overflow::Pacer;
pub(crate) use starts::{Start, Starts};

const EXTENSION_TABLE_BYTES_IN_6_3: u32 = 584;
/// The longest table of AMD's extensions whose every entry was looked at: it ends with `hsa_amd_signal_create_v2`.
const KNOWN_EXTENSION_TABLE_BYTES: u32 = 760;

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

    /// Whether it is later than ROCm 6.3, and may need [`write_what_fits`].
    pub(crate) fn overruns_full_rings(self) -> bool {
        self.extension.bytes > EXTENSION_TABLE_BYTES_IN_6_3
    }

    /// Whether it has calls that the layer does not know, which may make queues.
    pub(crate) fn has_unhooked_queues(self) -> bool {
        self.extension.bytes > KNOWN_EXTENSION_TABLE_BYTES
    }
}
