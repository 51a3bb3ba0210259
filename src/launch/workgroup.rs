//! The findings on the size of a launch's workgroups.

use super::LaunchChecker;
use super::explain::{Findings, by, number};
use super::fault::Fault;
use super::shape::{Shape, volume};
use crate::rule::sources::{DESCRIPTOR, KERNEL, PACKET};
use crate::rule::{Rule, rules};

rules! {
    WORKGROUP_EXCEEDS_DEVICE {
        name: "workgroup-exceeds-device",
        severity: Error,
        problem: "The workgroup is larger than the device allows. The queue aborts with INVALID_ARGUMENT.",
        help: "use a smaller workgroup",
        reference: PACKET,
        evidence: "HIP 5.2.3 to 7.2.4 refuse the launch (run), and ROCr 7.0 turns the GPU's complaint into \
            this status (read in its source).",
        example: Hip [
            "__global__ void k(float *x) { *x = 0; }",
            "k<<<1, 2048>>>(x);",
        ],
        cases: [
            launch(1025, 1024, |size| saxpy(one_block(size))),
            launch(1 << 32, 4, |size| saxpy(Launch::work_items([1; 3], [size; 3]))),
        ],
    }

    WORKGROUP_EXCEEDS_KERNEL {
        name: "workgroup-exceeds-kernel",
        severity: Error,
        problem: "The workgroup is larger than the kernel was compiled for. HIP refuses it; plain HSA runs \
            it, and the results may be wrong.",
        help: "use a smaller workgroup, or raise __launch_bounds__ (.max_flat_workgroup_size)",
        reference: KERNEL,
        evidence: "HIP 5.2.3 to 7.2.4 refuse the launch (run). ROCr sends it (run), and LLVM's guide leaves \
            the outcome undefined. In a packet for a hand-written kernel it is only a warning.",
        example: Hip [
            "__global__ void __launch_bounds__(256) k(float *x) { *x = 0; }",
            "k<<<1, 512>>>(x);",
        ],
        cases: [
            // An OpenMP kernel that was limited to 193 work-items ran with 256.
            launch(194, 193, |size| saxpy_with(".max_flat_workgroup_size", 193, one_block(size))),
            packet(65, 64, packet_of_one_block),
            launch(65, 64, |size| {
                let hand_written = sample().remove("1/.vgpr_spill_count");
                check_packet(checker(hand_written, "reverse"), packet_of_one_block(size), &[])
            })
            .only_warns(),
        ],
    }

    REQUIRED_WORKGROUP_MISMATCH {
        name: "required-workgroup-mismatch",
        severity: Error,
        problem: "The kernel was compiled for one workgroup size, and is launched with another. Plain HSA \
            runs it, with wrong results, and HIP changes the workgroup without a word.",
        help: "launch it with its .reqd_workgroup_size",
        reference: KERNEL,
        evidence: "By LLVM's guide the dispatch must have that size, which the compiler builds into the \
            code. HIP 5.2.3 to 7.2.4 send it in place of the one asked for, with no error (run).",
        example: Shell [
            "echo '__attribute__((reqd_work_group_size(16, 16, 1))) kernel void k() {}' >k.cl",
            "clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a k.cl -o k.hsaco",
            "hsa-loader check-launch k.hsaco --kernel k --target gfx90a --blocks 1 --block 256",
        ],
        cases: [
            launch([4, 16], [16, 4], |size| {
                saxpy_with(".reqd_workgroup_size", list([16, 4, 1]), Launch::blocks([1, 1], size))
            }),
        ],
    }

    WORKGROUP_EXCEEDS_REGISTERS {
        name: "workgroup-exceeds-registers",
        severity: Error,
        problem: "The workgroup's waves do not fit the vector register files together. The queue aborts with \
            INVALID_ISA or OUT_OF_REGISTERS.",
        help: "use a smaller workgroup, or compile with __launch_bounds__ of this size",
        reference: DESCRIPTOR,
        evidence: "ROCr 7.0 turns the GPU's complaint about registers into these statuses (read in its \
            source). The sizes of the register files are LLVM's.",
        example: Hip [
            r#"__global__ void k() { asm volatile("v_mov_b32 v255, 0" ::: "v255"); }"#,
            "k<<<1, 1024>>>();  // at 256 VGPRs each, 512 work-items fit on gfx90a",
        ],
        cases: [
            // A queue aborted with INVALID_ISA. At 256 of 512 registers, each of 4 SIMDs holds 2 waves of 64.
            launch(513, 512, |size| check(with_vgprs(sample(), 256), "saxpy", one_block(size))),
            // 200 registers take 208 of 1,024: 4 waves of 32 on each of 4 SIMDs, or of 2 in CU mode.
            launch(513, 512, |size| check(with_vgprs(Object::rdna(), 200), "saxpy", one_block(size))),
            launch(257, 256, |size| {
                let in_cu_mode = with_vgprs(Object::rdna(), 200).descriptor_bits("saxpy", KD_RSRC1, 29, 1, 0);
                check(in_cu_mode, "saxpy", one_block(size))
            }),
            // The same generic code: 256 registers take 264 of gfx1100's 1,536, and 256 of gfx1102's 1,024.
            launch(641, 640, |size| check_on("gfx1100", with_vgprs(generic(), 256), "saxpy", one_block(size))),
            launch(513, 512, |size| check_on("gfx1102", with_vgprs(generic(), 256), "saxpy", one_block(size))),
        ],
    }
}

impl LaunchChecker {
    pub(super) fn explain_workgroup(&self, findings: &mut Findings, shape: &Shape) {
        let (requested, device) = (shape.requested_workgroup, &self.device);
        let launched =
            format!("is launched with workgroups of {} = {}", by(requested), number(volume(requested)));
        findings.add(Fault::ExceedsDevice, Rule::WORKGROUP_EXCEEDS_DEVICE, || {
            let within = by(device.max_workgroup.map(u64::from));
            format!("{launched}, but {} allows {}, within {within}", device.name(), device.max_workgroup_size)
        });
        findings.add(Fault::ExceedsKernel, Rule::WORKGROUP_EXCEEDS_KERNEL, || {
            format!(
                "{launched}, but was compiled for at most {}",
                self.max_workgroup_size.unwrap_or_default()
            )
        });
        findings.add(Fault::NotRequiredSize, Rule::REQUIRED_WORKGROUP_MISMATCH, || {
            format!("{launched}, but requires {}", by(self.required_workgroup.unwrap_or_default()))
        });
        findings.add(Fault::ExceedsRegisters, Rule::WORKGROUP_EXCEEDS_REGISTERS, || {
            let (vgprs, fit) = self.registers.unwrap_or_default();
            format!("{launched}, but at {vgprs} VGPRs each only {fit} work-items fit on {}", device.name())
        });
    }
}
