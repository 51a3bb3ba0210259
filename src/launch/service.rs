use std::fmt;
use std::str::FromStr;

use crate::base::parse::{ParseError, look_up};
use crate::code_object::Kernel;
use crate::format::metadata::ValueKind;

/// Something that the host must provide for a kernel, through a hidden pointer.
///
/// [`Queue::dispatch`](crate::Queue::dispatch) provides hostcall, printf and the heap by itself, and
/// [`Queue::dispatch_cooperative`](crate::Queue::dispatch_cooperative) grid sync too. A pointer that the launch has is
/// used instead. A [`LaunchChecker`](crate::LaunchChecker) alone provides nothing.
///
/// ```
/// use hsa_loader::{Launch, Service};
///
/// // The kernel has an `assert`, which this launch does not reach.
/// let launch = Launch::blocks([1], [64]).service(Service::Hostcall, 0);
/// assert_eq!("grid-sync".parse(), Ok(Service::GridSync));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Service {
    /// Calls to the host, behind HIP's `printf`, `assert` and `malloc`.
    Hostcall,
    /// The buffer of OpenCL's `printf`, and of HIP's with `-mprintf-kind=buffered`.
    Printf,
    /// The heap of `malloc` on the device.
    Heap,
    /// The state of a cooperative launch.
    GridSync,
    /// The default queue of OpenCL's device enqueue.
    DefaultQueue,
    /// The parent's record in OpenCL's device enqueue.
    CompletionAction,
}

pub(super) const SERVICES: [(&str, Service, ValueKind); 6] = [
    ("hostcall", Service::Hostcall, ValueKind::HIDDEN_HOSTCALL_BUFFER),
    ("printf", Service::Printf, ValueKind::HIDDEN_PRINTF_BUFFER),
    ("heap", Service::Heap, ValueKind::HIDDEN_HEAP_V1),
    ("grid-sync", Service::GridSync, ValueKind::HIDDEN_MULTIGRID_SYNC_ARG),
    ("default-queue", Service::DefaultQueue, ValueKind::HIDDEN_DEFAULT_QUEUE),
    ("completion-action", Service::CompletionAction, ValueKind::HIDDEN_COMPLETION_ACTION),
];

impl Service {
    /// Every service.
    #[inline]
    pub fn all() -> impl Iterator<Item = Self> {
        SERVICES.into_iter().map(|(_, service, _)| service)
    }

    /// The name, such as `grid-sync`.
    pub fn name(self) -> &'static str {
        SERVICES[self as usize].0
    }

    pub(super) fn kind(self) -> ValueKind {
        SERVICES[self as usize].2
    }

    pub(super) const fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// The services that a kernel declares, as bits.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Declared {
    pub(super) needed: u8,
    /// Declared in a way that does not show whether they are used. HIP leaves these null in an ordinary launch.
    pub(super) doubtful: u8,
}

impl Declared {
    pub(super) fn by(kernel: &Kernel) -> Self {
        const ENQUEUE: u8 = Service::DefaultQueue.bit() | Service::CompletionAction.bit();
        const GRID_SYNC: u8 = Service::GridSync.bit();
        let is_declared =
            |service: &Service| kernel.arguments().any(|argument| argument.kind() == service.kind());
        let declared = Service::all().filter(is_declared).fold(0, |bits, service| bits | service.bit());
        let doubtful = match declared {
            // No language has both. A compiler declares them all when it cannot see what a kernel calls.
            _ if declared & GRID_SYNC != 0 && declared & ENQUEUE != 0 => GRID_SYNC | ENQUEUE,
            // Compilers of the older versions declare it for every kernel.
            _ if kernel.contents.identity.version < Some(5) => GRID_SYNC,
            _ => 0,
        };
        Self { needed: declared & !doubtful, doubtful: declared & doubtful }
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Takes any letter case, and `_` for `-`.
impl FromStr for Service {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        look_up("service", text, &SERVICES.map(|(name, service, _)| (name, service)))
    }
}
