//! What a kernel needs against what its target has.

use crate::code_object::Kernel;
use crate::format::descriptor::{Field, fields};
use crate::format::metadata::KernelKey;
use crate::report::Finding;
use crate::rule::sources::KERNEL;
use crate::rule::{Rule, rules};
use crate::target::Facts;
use crate::verify::Check;

const PROCESSORS: &str = "LLVM AMDGPU guide, \"Processors\" and \"Memory Spaces\"";

rules! {
    LDS_LIMIT_EXCEEDED {
        name: "lds-limit-exceeded",
        severity: Error,
        attributes: [FailsAtLaunch, RecheckedInPacket],
        problem: "A workgroup needs more LDS than the GPU has. The queue aborts with INVALID_ALLOCATION.",
        help: "use less shared memory, or keep the data in global memory",
        reference: PROCESSORS,
        evidence: "ROCr loads the kernel (run), and turns the GPU's refusal into that status (read). The \
            limits are those at which clang 22 refuses.",
        example: Hip [
            "__global__ void k(float *x) { extern __shared__ float tile[]; *x = tile[0]; }",
            "k<<<1, 256, 98304>>>(x);  // gfx90a has 65,536 bytes",
        ],
        cases: [
            file(65537, 65536, |size| {
                sample().in_descriptor("reverse", KD_LDS, size).set("1/.group_segment_fixed_size", size)
            }),
            launch(65536 - 255, 65536 - 256, |bytes| check(sample(), "reverse", one_block(64).dynamic_lds(bytes))),
            launch(u64::MAX - 255, 0, |bytes| check(sample(), "reverse", one_block(64).dynamic_lds(bytes))),
            launch(65536 - 16 - 11, 65536 - 16 - 12, |bytes| pack_local_pointer(&DynamicLds(bytes))),
            // An assembly sample aborted now and then with INVALID_ALLOCATION, over a field that it never set.
            packet(65537, 65536, |group_segment_size| Packet { group_segment_size, ..sound_packet() }),
        ],
    }

    SCRATCH_LIMIT_EXCEEDED {
        name: "scratch-limit-exceeded",
        severity: Error,
        attributes: [FailsAtLaunch, RecheckedInPacket],
        problem: "A wave needs more scratch than the GPU can give one. The queue aborts with \
            OUT_OF_RESOURCES.",
        help: "move large local arrays to global memory, or spill less",
        reference: PROCESSORS,
        evidence: "ROCr loads the kernel (run), and fails when the GPU asks it for the scratch (read). The \
            limits are those at which clang 22 refuses.",
        example: Assembly [
            ".amdhsa_private_segment_fixed_size 262144  ; for each of 64 work-items",
            ".private_segment_fixed_size: 262144",
        ],
        cases: [
            file(131_057, 131_056, |size| {
                sample().in_descriptor("reverse", KD_SCRATCH, size).set("1/.private_segment_fixed_size", size)
            }),
            launch(131_057, 131_056, |bytes| {
                check(Object::fixture("launches.hsaco"), "recursive", one_block(64).stack(bytes))
            }),
            // An autotuning run died at 163,856 bytes a work-item on gfx1151. That is too much in waves of 64 only.
            launch(0, 1, |wave32| {
                let object = generic().in_descriptor("reverse", KD_SCRATCH, 163_856);
                let object = object.descriptor_bits("reverse", KD_PROPERTIES, 10, 1, wave32);
                check_on("gfx1151", object, "reverse", one_block(64))
            }),
            launch(262_137, 262_136, |bytes| {
                let object = generic().in_descriptor("reverse", KD_SCRATCH, bytes);
                check_on("gfx1151", object, "reverse", one_block(64))
            }),
        ],
    }

    REQUIRED_WORKGROUP_INVALID {
        name: "required-workgroup-invalid",
        severity: Error,
        attributes: [OnlyHipFails, FailsAtLaunch],
        problem: "`.reqd_workgroup_size` is larger than `.max_flat_workgroup_size`, or only partly zero, so \
            no launch can satisfy it.",
        help: "require a workgroup of at least 1 in each dimension and within the kernel's maximum",
        reference: KERNEL,
        evidence: "HIP 6.3.3 and 7.2.4 dispatch the required size in place of the caller's, and divide by a \
            zero in it (run). ROCr reads no metadata.",
        example: Assembly [
            ".reqd_workgroup_size: [32, 16, 1]",
            ".max_flat_workgroup_size: 256",
        ],
        cases: [
            file([13, 5, 1], [4, 4, 4], |size| sample().set("1/.reqd_workgroup_size", list(size))),
            file([64, 0, 0], [0, 0, 0], |size| sample().set("1/.reqd_workgroup_size", list(size))),
        ],
    }

    MAX_WORKGROUP_EXCEEDS_REGISTERS {
        name: "max-workgroup-exceeds-registers",
        severity: Warning,
        attributes: [LeftToDispatch],
        problem: "A workgroup of the kernel's own maximum size does not fit the register files. Smaller \
            launches work; one of that size aborts the queue.",
        help: "lower .max_flat_workgroup_size (__launch_bounds__), or use fewer registers",
        reference: KERNEL,
        example: Assembly [
            ".amdhsa_next_free_vgpr 256  ; on gfx90a, 512 such work-items fit",
            ".max_flat_workgroup_size: 1024",
        ],
        cases: [
            // 1,024 work-items are 4 waves on each SIMD, which has 512 registers.
            file(128 / 8, 128 / 8 - 1, |blocks| saxpy_bits(KD_RSRC1, 0, 6, blocks)),
        ],
    }
}

pub(super) fn check(check: &mut Check, kernel: &Kernel) {
    let Some(facts) = check.contents.facts() else { return };
    check_memory(check, kernel, facts);
    check_required_workgroup(check, kernel);
    check_workgroup_fits_registers(check, kernel, facts);
}

/// A size that both the metadata and the descriptor state. The larger counts, since one runtime will use it.
struct Size {
    bytes: u32,
    key: KernelKey,
    field: Field,
}

impl Size {
    fn of(kernel: &Kernel, key: KernelKey, field: Field) -> Self {
        let in_descriptor = kernel.descriptor().map(|descriptor| descriptor.get(field));
        Self { bytes: kernel.number(key).max(in_descriptor).unwrap_or(0), key, field }
    }

    fn finding(&self, kernel: &Kernel, rule: Rule, message: String) -> Finding {
        if kernel.number(self.key) == Some(self.bytes) {
            kernel.finding_at_key(rule, self.key, message)
        } else {
            kernel.finding_at_field(rule, self.field, message)
        }
    }
}

fn check_memory(check: &mut Check, kernel: &Kernel, facts: &Facts) {
    let lds = Size::of(kernel, KernelKey::LdsSize, fields::LDS_SIZE);
    if lds.bytes > facts.lds_bytes() {
        let message = format!(
            "{} needs {} bytes of LDS, but {} has {}",
            kernel.quoted_name(),
            lds.bytes,
            facts.name,
            facts.lds_bytes()
        );
        check.add(lds.finding(kernel, Rule::LDS_LIMIT_EXCEEDED, message));
    }
    let scratch = Size::of(kernel, KernelKey::ScratchSize, fields::SCRATCH_SIZE);
    let wave_size = kernel.wavefront_size().unwrap_or(32);
    let limit = facts.scratch_bytes_per_wave() / wave_size;
    if scratch.bytes > limit {
        let message = format!(
            "{} needs {} bytes of scratch for each work-item, but {} has {limit} in waves of {wave_size}",
            kernel.quoted_name(),
            scratch.bytes,
            facts.name
        );
        check.add(scratch.finding(kernel, Rule::SCRATCH_LIMIT_EXCEEDED, message));
    }
}

fn check_required_workgroup(check: &mut Check, kernel: &Kernel) {
    let Some(required) = kernel.required_workgroup_size() else { return };
    let work_items: u128 = required.into_iter().map(u128::from).product();
    let problem = match kernel.max_workgroup_size() {
        _ if work_items == 0 => "which is empty".into(),
        Some(most) if work_items > most.into() => {
            format!("which is {work_items} work-items, but its maximum is {most}")
        }
        _ => return,
    };
    let message = format!("{} requires a workgroup of {required:?}, {problem}", kernel.quoted_name());
    check.add(kernel.finding_at_key(Rule::REQUIRED_WORKGROUP_INVALID, KernelKey::RequiredWorkgroup, message));
}

fn check_workgroup_fits_registers(check: &mut Check, kernel: &Kernel, facts: &Facts) {
    let Some((descriptor, most)) = kernel.descriptor().zip(kernel.max_workgroup_size()) else { return };
    let required = kernel.required_workgroup_size().map(|size| size.into_iter().fold(1, u32::saturating_mul));
    let largest = required.map_or(most, |required| required.min(most));
    if let Some(fit) = descriptor.work_items_that_fit(facts).filter(|fit| *fit < largest) {
        let (label, vgprs) = (kernel.quoted_name(), descriptor.allocated_vgprs());
        let message = format!(
            "{label} allows {largest} work-items, but at {vgprs} VGPRs each only {fit} fit on {}",
            facts.name
        );
        check.add(kernel.finding_at_key(
            Rule::MAX_WORKGROUP_EXCEEDS_REGISTERS,
            KernelKey::MaxWorkgroupSize,
            message,
        ));
    }
}
