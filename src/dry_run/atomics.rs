//! Hardware float atomics that a processor drops.

use super::verdict::{Evidence, Wording};
use super::words::described;
use crate::launch::DeviceLimits;
use crate::memory::Allocation;
use crate::rule::rules;
use crate::target::{Facts, Generation};

rules! {
    FLOAT_ATOMIC_DROPPED {
        name: "float-atomic-dropped",
        severity: Warning,
        problem: "A dry run proves that a hardware float atomic goes to fine-grained memory, where gfx908, gfx90a, gfx10 \
            and gfx11 drop it. The memory stays as it was, and nothing faults. `hipHostMalloc` and `hipMallocManaged` \
            give such memory by default.",
        help: "use coarse-grained memory, from `hipMalloc` or with `hipMemAdviseSetCoarseGrain`. Or have the compiler \
            use a loop: `safeAtomicAdd` for `unsafeAtomicAdd`, no -munsafe-fp-atomics, and with clang 22 \
            -fatomic-fine-grained-memory",
        reference: "ROCm documentation, \"Hardware atomics operation support\"",
        evidence: "AMD's tables list it as a NOP on these processors, in device and host memory and at either scope \
            (read). It was not tried on a GPU.",
        example: Text [
            "// hipcc --offload-arch=gfx90a -munsafe-fp-atomics",
            "__global__ void add(float *sum) { atomicAdd(sum, 1.0f); }",
            "hipHostMalloc(&sum, sizeof *sum);",
            "add<<<1, 64>>>(sum);",
        ],
        cases: [
            // global_atomic_add_f32 v0, v0, s[0:1], and global_atomic_add
            dry(true, false, |is_fine| atomic_on(0xdd34_8000, is_fine)).says("gfx90a drops"),
            dry(0xdd34_8000, 0xdd08_8000, |atomic| atomic_on(atomic, true)),
        ],
    }
}

/// Only the L2 cache of these has float atomics, and fine-grained memory bypasses it, wherever it lies and whatever the
/// scope. gfx94x and gfx12 do them in the fabric. Over PCIe those narrow the scope to the device, but drop nothing.
pub(super) fn are_dropped_on(processor: &Facts) -> bool {
    use Generation::*;
    matches!(processor.generation, Gfx908 | Gfx90a | Gfx101 | Gfx103 | Gfx11)
}

pub(super) fn wording(evidence: &Evidence, buffer: &Allocation, device: &DeviceLimits) -> Wording {
    let (through, buffer, device) = (evidence.through_pointer(), described(buffer), device.name());
    let place = format!(
        "{through} points into {buffer}; that is fine-grained, and {device} drops a float atomic there"
    );
    Wording { place, help: None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Target;

    /// The columns of AMD's tables: MI100, MI200, MI300, MI350, gfx10, gfx11 as a card and as an APU, and gfx12.
    #[test]
    fn the_processors_are_those_with_a_nop_in_amds_tables() {
        let names = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"];
        let drops =
            names.map(|name| are_dropped_on(name.parse::<Target>().unwrap().processor.facts().unwrap()));
        assert_eq!(drops, [true, true, false, false, true, true, true, false]);
    }
}
