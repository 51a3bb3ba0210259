//! The finding on a queue that has stopped. ROCr reuses statuses whose own texts are about something else.

use hsa_sys::*;

use super::FaultScene;
use super::candidates::describe_words;
use crate::base::name::Name;
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    QUEUE_ERROR {
        name: "queue-error",
        severity: Error,
        problem: "A GPU has stopped a queue, because it rejected a packet or a kernel raised an exception. None of \
            the queue's later packets run. This finding comes afterwards, and stops nothing.",
        help: "look at `dmesg` for what the driver saw",
        reference: "HSA Runtime Programmer's Reference Manual, `hsa_queue_create`",
        evidence: "It is reported only when ROCr calls a queue's error callback. With none, ROCr 5.2.3, 6.3.3 and \
            7.2.4 abort (run, with an error from the simulated driver).",
        example: Text [
            "__global__ void k(const int *count) { assert(*count > 0); }",
            "k<<<1, 1>>>(zero);",
        ],
        #[ignore = "needs the layer, ROCr and gcc"]
        cases: explained_by_the_layer("illegal", "sound"),
    }
}

/// No GPU has a page from here on. Those with five levels of page tables come closest.
const BEYOND_ANY_MEMORY: u64 = 1 << 57;

/// What the status means, and the advice. The causes are those of `AqlQueue::ExceptionHandler` in ROCr.
fn meaning(status: hsa_status_t) -> (&'static str, &'static str) {
    match status {
        HSA_STATUS_ERROR_INVALID_ISA | HSA_STATUS_ERROR_OUT_OF_REGISTERS => (
            "the workgroup needs more registers than the GPU has",
            "launch smaller workgroups, or give the compiler their size with `__launch_bounds__`",
        ),
        HSA_STATUS_ERROR_INVALID_ALLOCATION => {
            ("the workgroup needs more LDS than the GPU has", "use less shared memory")
        }
        HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS => (
            "the grid's dimensions are not valid",
            "give the grid one to three dimensions, and none of size 0",
        ),
        HSA_STATUS_ERROR_INVALID_ARGUMENT => ("the workgroup is too large", "launch smaller workgroups"),
        HSA_STATUS_ERROR_INVALID_CODE_OBJECT => {
            ("the packet points to no kernel", "keep the code loaded until its kernels have finished")
        }
        HSA_STATUS_ERROR_INVALID_PACKET_FORMAT => (
            "the packet's type or header is not valid",
            "write a packet's header last, and send only packets that this GPU knows",
        ),
        HSA_STATUS_ERROR_OUT_OF_RESOURCES => (
            "there is not enough memory for the kernel's scratch",
            "leave more of the GPU's memory free, or make the kernel's stack and private arrays smaller",
        ),
        HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION => (
            "the kernel used an address beyond any memory",
            "look for a pointer that was never set or was overwritten, and for a wild index",
        ),
        HSA_STATUS_ERROR_MEMORY_FAULT => {
            ("the kernel used memory that is not mapped for it", "check the kernel's pointers and indices")
        }
        HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION => (
            "the kernel ran an instruction that this GPU does not have",
            "build for this GPU, unset HSA_OVERRIDE_GFX_VERSION, and check the kernel's function pointers",
        ),
        HSA_STATUS_ERROR_EXCEPTION => (
            "the kernel trapped, as a failed assert or an abort does",
            "look for the assert's message above, and check the kernel's inputs, such as indices out of range",
        ),
        _ => ("the GPU gave no cause", Rule::QUEUE_ERROR.help()),
    }
}

impl FaultScene<'_> {
    /// `kernel` is the one that the queue stopped at, where that is known.
    pub(crate) fn queue_error(
        &self,
        status: hsa_status_t,
        status_name: &str,
        kernel: Option<Name>,
    ) -> Finding {
        let (meaning, help) = meaning(status);
        let place = kernel.map(|name| format!(" at {}", name.quoted())).unwrap_or_default();
        let mut wild =
            if status == HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION { self.words() } else { Vec::new() };
        wild.retain(|word| word.is_pointer && word.value >= BEYOND_ANY_MEMORY);
        Finding::new(
            Rule::QUEUE_ERROR,
            format!("the queue stopped{place}: {meaning} (ROCr says {status_name})"),
        )
        .with_help(help)
        .with_notes(describe_words(&wild, |word| format!("is {:#x}, which is no address", word.value)))
        .with_notes(if kernel.is_none() { self.latest_dispatches(None) } else { Vec::new() })
    }
}
