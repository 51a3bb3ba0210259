//! The findings on a launch's grid.

use super::LaunchChecker;
use super::explain::{Findings, by};
use super::fault::Fault;
use super::shape::Shape;
use crate::rule::sources::{KERNEL, PACKET};
use crate::rule::{Rule, rules};

rules! {
    DIMENSION_ZERO {
        name: "dimension-zero",
        severity: Error,
        problem: "The grid or the workgroup is empty in some dimension. In a packet, an empty grid is a \
            warning.",
        help: "use 1 for a dimension that is not needed, and skip the launch when there is no work",
        reference: PACKET,
        evidence: "HIP 5.2.3 to 7.2.4 send no such launch (run). hsa.h forbids an empty workgroup, and ROCr \
            7.0 divides by its sizes when it provides scratch (read in its source).",
        example: Hip [
            "__global__ void k(float *x) { *x = 0; }",
            "k<<<0, 256>>>(x);  // as count / 256 gives for a count below 256",
        ],
        cases: [
            launch(0, 1, |blocks| saxpy(Launch::blocks([4, 1, blocks], [64, 1, 1]))),
            launch(0, 1, |size| saxpy(Launch::work_items([64, 1], [64, size]))),
            packet(0, 1, |workgroup_size_y| Packet { workgroup_size_y, ..sound_packet() }),
            packet(0, 64, |workgroup_size_x| Packet { workgroup_size_x, ..sound_packet() }),
            packet(0, 1, |count| extended_packet([4, 3, count], [2, 1, 1])).only_warns(),
            packet(0, 64, |workgroup_size_x| Packet { workgroup_size_x, ..extended_packet([1; 3], [1; 3]) }),
            packet(0, 1, |grid_size_y| Packet { grid_size_y, ..sound_packet() }).only_warns(),
            packet(0, 64, |grid_size_x| Packet { grid_size_x, ..sound_packet() }).only_warns(),
        ],
    }

    GRID_TOO_LARGE {
        name: "grid-too-large",
        severity: Error,
        problem: "The grid has more work-items in one dimension than 32 bits hold, or from gfx12 on more \
            workgroups in Y or Z than 16 bits can number. The count wraps, and only part of the grid runs, \
            with no error.",
        help: "spread the grid over more dimensions or launches, or let each work-item loop",
        reference: PACKET,
        evidence: "A packet has 32 bits for each dimension (hsa.h). For gfx12, clang 22's code takes the \
            workgroup's number in Y and Z from 16 bits of ttmp7 (seen in its output).",
        example: Hip [
            "__global__ void k(float *x) { *x = 0; }",
            "k<<<16777216, 256>>>(x);  // 2^32 work-items",
        ],
        cases: [
            // Only part of a large grid ran, because blocks × block size wrapped at 32 bits.
            launch(1 << 24, (1 << 24) - 1, |blocks| saxpy(Launch::blocks([blocks], [256]))),
            launch(1 << 32, (1 << 32) - 1, |items| saxpy(Launch::work_items([1, items], [1, 1]))),
            packet(1 << 24, (1 << 24) - 1, |count| extended_packet([count, 1, 1], [4, 1, 1])).only_warns(),
            launch(1 << 56, 1, |blocks| saxpy(Launch::blocks([blocks], [256]))),
        ],
    }

    GRID_NOT_UNIFORM {
        name: "grid-not-uniform",
        severity: Error,
        problem: "The kernel assumes that every workgroup is whole, and the grid is not a multiple of the \
            workgroup.",
        help: "round the grid up to a multiple of the workgroup",
        reference: KERNEL,
        evidence: "HIP 6.3.3 and 7.2.4 refuse the launch (run). ROCr sends it (run), and many kernels do not \
            mind, so in a packet it is only a warning.",
        example: Shell [
            "# HIP compiles saxpy for whole workgroups.",
            "hsa-loader check-launch kernel.hsaco --kernel saxpy --target gfx90a --grid 1000 --block 256",
        ],
        cases: [
            launch(1001, 1000, |items| saxpy(Launch::work_items([items], [100]))),
            launch(1, 0, |uniform| saxpy_with(".uniform_work_group_size", uniform, Launch::work_items([65], [64]))),
            packet(63, 64, |grid_size_x| Packet { grid_size_x, ..sound_packet() }).only_warns(),
        ],
    }

    TOO_MANY_WORKGROUPS {
        name: "too-many-workgroups",
        severity: Error,
        problem: "The launch has more workgroups than the kernel was compiled for.",
        help: "launch fewer, or raise amdgpu_max_num_work_groups",
        reference: KERNEL,
        evidence: "clang 22 builds the limit into the code: a count of at most 1 becomes the constant 1 \
            (seen in its output). HIP 6.3 does not check it (read in its source).",
        example: Hip [
            "__global__ __attribute__((amdgpu_max_num_work_groups(8))) void k(float *x) { *x = 0; }",
            "k<<<16, 256>>>(x);",
        ],
        cases: [
            launch(9, 8, |blocks| saxpy_with(".max_num_workgroups_y", 8, Launch::blocks([99, blocks], [64, 1]))),
            launch(129, 128, |items| {
                let object = sample().remove("0/.uniform_work_group_size").set("0/.max_num_work_groups_x", 2);
                check(object, "saxpy", Launch::work_items([items], [64]))
            }),
        ],
    }

    CLUSTER_INCOMPLETE {
        name: "cluster-incomplete",
        severity: Error,
        problem: "The kernel's workgroups run in clusters, and their count is not a multiple of the cluster.",
        help: "round the number of workgroups up to a multiple of .cluster_dims",
        reference: "LLVM AMDGPU guide, \"Code Object V6 Metadata\"",
        evidence: "AMD's extended dispatch packet counts whole clusters, so it cannot express the launch \
            (read in upstream's source). No runtime that has clusters was run.",
        example: Shell [
            "hsa-loader edit kernel.hsaco --set 'amdhsa.kernels[saxpy].cluster_dims=[2,1,1]' -o kernel.hsaco",
            "hsa-loader check-launch kernel.hsaco --kernel saxpy --target gfx90a --blocks 5 --block 256",
        ],
        cases: [
            launch(5, 6, |blocks| {
                saxpy_with(".cluster_dims", list([2, 3, 1]), Launch::blocks([4, blocks], [64, 1]))
            }),
            launch(3, 4, |count| {
                let checker = checker(sample().set("1/.cluster_dims", list([1, 2, 1])), "reverse");
                let mut found = check_packet(checker, extended_packet([1, count, 1], [1; 3]), &[]);
                found.retain(|finding| finding.rule() != Rule::CLUSTER_SIZE_MISMATCH);
                found
            }),
        ],
    }

    CLUSTER_SIZE_MISMATCH {
        name: "cluster-size-mismatch",
        severity: Warning,
        problem: "The kernel was compiled for clusters of one size, and an extended dispatch packet states \
            another. A compiler may build the size into the workgroup's number.",
        help: "launch it with the size in .cluster_dims, or compile it without a fixed size",
        reference: "LLVM AMDGPU guide, \"Code Object V6 Metadata\"",
        example: Text ["packet.cluster_size_x = 1;  // the kernel has .cluster_dims: [2, 1, 1]"],
        cases: [
            launch(1, 2, |size| {
                let checker = checker(sample().set("1/.cluster_dims", list([2, 1, 1])), "reverse");
                check_packet(checker, extended_packet([2, 1, 1], [size, 1, 1]), &[])
            }),
        ],
    }
}

/// `any×8×any`.
fn at_most(limits: [u64; 3]) -> String {
    limits.map(|most| if most == u64::MAX { "any".into() } else { most.to_string() }).join("×")
}

impl LaunchChecker {
    pub(super) fn explain_grid(&self, findings: &mut Findings, shape: &Shape) {
        let (grid, workgroup, workgroups) =
            (by(shape.grid), by(shape.requested_workgroup), by(shape.workgroups()));
        findings.add(Fault::Zero, Rule::DIMENSION_ZERO, || {
            format!("is launched with {grid} work-items in workgroups of {workgroup}, but each size must be at least 1")
        });
        findings.add(Fault::GridTooLarge, Rule::GRID_TOO_LARGE, || {
            format!("is launched with {grid} work-items, but a dimension holds at most {}", u32::MAX)
        });
        findings.add(Fault::NotUniform, Rule::GRID_NOT_UNIFORM, || {
            format!(
                "needs whole workgroups, but {grid} work-items in workgroups of {workgroup} leave {} over",
                by(shape.remainder)
            )
        });
        findings.add(Fault::TooManyWorkgroups, Rule::TOO_MANY_WORKGROUPS, || {
            format!(
                "is launched with {workgroups} workgroups, but allows at most {}",
                at_most(self.max_workgroups)
            )
        });
        findings.add(Fault::NumbersWrap, Rule::GRID_TOO_LARGE, || {
            let (processor, most) = (self.device.name(), at_most(self.numbered_workgroups));
            format!("is launched with {workgroups} workgroups, but {processor} can number at most {most}")
        });
        findings.add(Fault::PartialCluster, Rule::CLUSTER_INCOMPLETE, || {
            format!(
                "is launched with {workgroups} workgroups, but runs in clusters of {}",
                by(self.cluster.unwrap_or_default())
            )
        });
        findings.add(Fault::WrongCluster, Rule::CLUSTER_SIZE_MISMATCH, || {
            let [given, own] = [shape.cluster, self.cluster].map(|size| by(size.unwrap_or_default()));
            format!("is launched in clusters of {given} workgroups, but was compiled for {own}")
        });
    }
}
