//! Accesses through a pointer to no live buffer.

use super::judge::Problem;
use super::verdict::{Evidence, Wording};
use super::words::described;
use crate::memory::{PAGE_BYTES, Place, Why};
use crate::rule::rules;

rules! {
    ACCESS_UNMAPPED {
        name: "access-unmapped",
        severity: Error,
        problem: "A dry run proves that the launch accesses a page that is not mapped for this GPU. The pointer is null, \
            freed, the host's or another GPU's, or an index takes it far from its buffer. ROCr then prints \"Memory \
            access fault by GPU\" and aborts the process. With no runtime to ask, as in `check-launch`, it is an \
            access to the null page, or beyond the blocks of 2 MiB that could hold the buffer.",
        help: "pass a live buffer that this GPU may use",
        reference: "HSA Platform System Architecture Specification, \"Shared virtual memory\"",
        evidence: "The driver sends a memory event for such an access (read). On that event ROCr 6.3.3 and 7.2.4 abort \
            the process (run, with an injected event). It was not tried on a GPU.",
        example: Shell [
            "# saxpy(float a, const float *x, float *y, unsigned count), with a count in bytes",
            r"hsa-loader check-launch kernel.hsaco --kernel saxpy --target gfx90a --blocks 16384 --block 256 \",
            "    --arg 2.0 --arg buffer:4MiB --arg buffer:4MiB --arg 4194304",
        ],
        cases: [
            dry(0, X, |x| saxpy_in(&two_buffers(4096), x, 1024)).says("through argument 1, which is null"),
            dry(1025, 1024, |count| saxpy_in(&two_buffers(4096), X, count))
                .says("work-item 1,024 writes 4 bytes just past argument 2, a buffer of 4 KiB"),
            dry(true, false, |is_freed| saxpy_in(&with_x_freed(8192, is_freed), X, 1024))
                .says("points into a buffer of 8 KiB that was freed"),
            dry(1, 0, |gpu| saxpy_in(&with_x_on_gpu(gpu), X, 1024)).says("on GPU 1"),
        ],
    }

    ACCESS_AFTER_FREE {
        name: "access-after-free",
        severity: Warning,
        problem: "A dry run proves that the launch accesses a buffer that was freed. It need not fault: ROCr keeps \
            the block that it carves small buffers from, and with XNACK or on an APU the host may have memory there. \
            But the next allocation may get the same bytes.",
        help: "free the buffer only after its last launch",
        reference: "HSA Runtime Programmer's Reference Manual, \"Memory\"",
        evidence: "ROCr 6.3.3 left a freed buffer of 1,000 bytes mapped, and gave its address to the next one (run).",
        example: Text ["hipMalloc(&x, 4000);", "hipFree(x);", "saxpy<<<4, 256>>>(2.0f, x, y, 1000);"],
        cases: [dry(true, false, |is_freed| saxpy_in(&with_x_freed(1000, is_freed), X, 250)).says("was freed")],
    }

    HOST_ADDRESS_USED {
        name: "host-address-used",
        severity: Warning,
        problem: "A dry run proves that the launch accesses registered host memory at the host's address, although the \
            GPU has it at another. That faults, unless the driver has mapped the host's address too.",
        help: "pass the address that `hipHostGetDevicePointer` or `hsa_amd_memory_lock` gives",
        reference: "HIP API, `hipHostRegister`",
        evidence: "On a driver with no SVM, ROCr 6.3.3 mapped only the GPU's address (run). With SVM, pages that were \
            once locked stay mapped at the host's (read).",
        example: Text ["x = (float *)malloc(4000);", "hipHostRegister(x, 4000, 0);", "saxpy<<<4, 256>>>(2.0f, x, y, 1000);"],
        cases: [dry(HOST_X, X, |x| saxpy_in(&with_x_locked(), x, 1024)).says("the GPU has it at 0x700000000000")],
    }
}

pub(super) fn wording(evidence: &Evidence) -> Wording {
    let why_of = |place| match place {
        Place::Unmapped(why) => Some(why),
        Place::Mapped { freed } => freed.map(Why::Freed),
        _ => None,
    };
    let at_address = match evidence.suspect.problem {
        Problem::Unmapped(why) => Some(why),
        Problem::HostAddress(buffer) => Some(Why::HostAddressOf(buffer)),
        Problem::Slack { freed } => freed.map(Why::Freed),
        _ => None,
    };
    let pointer = evidence.base.map_or(evidence.suspect.address, |base| base.pointer);
    let at_pointer = evidence.base.and_then(|base| why_of(base.place)).filter(|why| *why != Why::Nothing);
    let (what, help) = match at_pointer.or(at_address) {
        Some(Why::NullPage) if pointer == 0 => {
            ("is null".into(), "pass a buffer there, and check the status of the call that allocates it")
        }
        Some(Why::NullPage) if pointer < PAGE_BYTES => (
            "points into the null page".into(),
            "see whether an offset was added to a null pointer, or whether the arguments are in the wrong order",
        ),
        Some(Why::Freed(buffer)) => {
            (format!("points into {}", described(&buffer)), "free the buffer only after its last launch")
        }
        Some(Why::OtherGpu(buffer)) => (
            format!(
                "points into {} on GPU {}, to which this GPU has no access",
                described(&buffer),
                buffer.owner.unwrap_or_default()
            ),
            "allocate it after `hipSetDevice` for the GPU that runs the kernel, or call `hipDeviceEnablePeerAccess`",
        ),
        Some(Why::NotAllowed(buffer)) => (
            format!("points into {}, to which this GPU has no access", described(&buffer)),
            "grant access with `hsa_amd_agents_allow_access`, or for virtual memory with `hipMemSetAccess`",
        ),
        Some(Why::HostAddressOf(buffer)) => (
            format!(
                "is the host's address of {}; the GPU has it at {:#x}",
                described(&buffer),
                buffer.address
            ),
            "pass the address that `hipHostGetDevicePointer` or `hsa_amd_memory_lock` gives",
        ),
        Some(Why::HostMemory) => (
            "points into host memory that is not mapped for the GPU".into(),
            "allocate it with `hipMalloc` or `hipHostMalloc`, not with `malloc`, `new` or on the stack",
        ),
        Some(Why::Reserved) => {
            ("points to reserved addresses with no memory".into(), "map memory there first, with `hipMemMap`")
        }
        Some(Why::NullPage | Why::Nothing) => (
            "points to no memory that is mapped for the GPU".into(),
            "pass a live buffer from `hipMalloc` or `hipHostMalloc`: this pointer may be unset, long freed or from \
             `malloc`, or the arguments may be in the wrong order",
        ),
        None => (
            "points into no live buffer".into(),
            "see whether the pointer is stale, or was moved past its buffer",
        ),
    };
    Wording { place: format!("{} {what}", evidence.through_pointer()), help: Some(help.into()) }
}
