//! Turns a packet's faults into findings.
//!
//! A launch that we pack must keep every rule. A packet is another program's, which may work although it breaks
//! one, so what is not proved to fail is a warning here.

use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;

use super::LaunchChecker;
use super::checker::is_dispatch;
use super::explain::{Findings, by};
use super::extended::dimensions;
use super::fault::Fault;
use super::segments::{Need, Stated};
use super::shape::{Shape, any_axis, by_axis, volume};
use crate::report::Report;
use crate::rule::sources::PACKET;
use crate::rule::{Rule, rules};
use crate::verify::Verifier;

rules! {
    PACKET_HEADER_INVALID {
        name: "packet-header-invalid",
        severity: Error,
        problem: "The packet is not a kernel dispatch. If its type is not defined, the queue aborts with \
            INVALID_PACKET_FORMAT. A fence scope that does not exist is a warning.",
        help: "set the type to HSA_PACKET_TYPE_KERNEL_DISPATCH, and each fence scope to none, agent or \
            system",
        reference: PACKET,
        evidence: "hsa.h defines the types. A packet of another type runs no kernel, and ROCr 7.0 turns the \
            GPU's complaint about an unknown one into this status (read in its source).",
        example: Packet ["packet.header = 3;  // the type of a barrier; a kernel dispatch is 2"],
        cases: [
            packet(3, 1, |header| Packet { header, ..sound_packet() }),
            packet(0, 2, |header| Packet { header, setup: 3, ..sound_packet() }),
            packet(3, 2, |scope| Packet { header: 2 | scope << 11, ..sound_packet() }).only_warns(),
        ],
    }

    DIMENSION_COUNT_INVALID {
        name: "dimension-count-invalid",
        severity: Error,
        problem: "The packet counts no dimensions. The queue aborts with INCOMPATIBLE_ARGUMENTS. A size \
            above 1 in a dimension that it does not count is a warning.",
        help: "set `setup` to 1, 2 or 3, and the sizes of the other dimensions to 1",
        reference: PACKET,
        evidence: "hsa.h allows 1 to 3, and ROCr 7.0 turns the GPU's complaint about the dimensions into \
            this status (read in its source).",
        example: Packet ["packet.setup = 0;  // as memset left it"],
        cases: [
            packet(0, 1, |setup| Packet { setup, ..sound_packet() }),
            packet(2, 3, |setup| Packet { setup, grid_size_z: 2, ..sound_packet() }).only_warns(),
        ],
    }

    PACKET_SEGMENT_TOO_SMALL {
        name: "packet-segment-too-small",
        severity: Error,
        problem: "The packet gives the kernel less LDS, scratch or arguments than it asks for. It runs, with \
            wrong results or a fault. It is a warning where that may still be enough: the descriptor and the \
            metadata disagree, or the rest is the compiler's guess at a stack, or the allocation is rounded \
            up.",
        help: "take group_segment_size and private_segment_size from the kernel, and add what is dynamic",
        reference: PACKET,
        evidence: "hsa.h demands the kernel's sizes, and ROCr sends less without a word (run on 5.2.3 to \
            7.2.4). HIP 6.3.3 cuts a dynamic stack to 16,384 bytes, whatever the kernel needs (run).",
        example: Packet ["packet.group_segment_size = 0;  // the kernel has 256 bytes of fixed LDS"],
        cases: [
            packet(0, 256, |group_segment_size| Packet { group_segment_size, ..sound_packet() }),
            packet(32, 48, |private_segment_size| Packet { private_segment_size, ..sound_packet() }),
            // gfx90a hands out LDS in units of 512 bytes, and ROCr a work-item's scratch in units of 16.
            packet(1, 256, |group_segment_size| Packet { group_segment_size, ..sound_packet() }).only_warns(),
            packet(33, 48, |private_segment_size| Packet { private_segment_size, ..sound_packet() })
                .only_warns(),
        ],
    }

    KERNARG_ADDRESS_INVALID {
        name: "kernarg-address-invalid",
        severity: Error,
        problem: "The packet's kernarg address is null or not aligned. The GPU faults, or reads other bytes. \
            It is a warning if the kernel may read no argument, or the address is a multiple of 4.",
        help: "allocate the arguments from the kernarg pool, aligned to 16 bytes and to \
            .kernarg_segment_align",
        reference: PACKET,
        evidence: "The kernel loads its arguments from that address (LLVM's guide, on the initial state), \
            and ROCr sends the packet without a word (run on 5.2.3 to 7.2.4).",
        example: Packet ["packet.kernarg_address = 0;  // the kernel takes a pointer"],
        cases: [
            packet(0, 16, with_kernarg_address),
            packet(18, 32, with_kernarg_address),
            packet(24, 32, with_kernarg_address).only_warns(),
        ],
    }
}

/// Scalar loads ignore the two low bits of an address.
const LOAD_ALIGNMENT: usize = 4;
const HIPS_LARGEST_STACK: u64 = 16384;

const CUT_BY_HIP: &str = "HIP 5.6 to 6.3 give a kernel with calls at most 16384 bytes: move large local arrays to \
    global memory, have its calls inlined, or use HIP 6.4 or later";
const MAKE_THEM_AGREE: &str = "make the size in the descriptor and in the metadata what the kernel uses; `hsa-loader edit --set` changes both";

impl LaunchChecker {
    /// Whether a packet with this fault is sure to fail.
    pub(super) fn is_proved(&self, fault: Fault, packet: &Packet, shape: &Shape) -> bool {
        match fault {
            Fault::Header => !is_dispatch(packet),
            Fault::DimensionCount => dimensions(packet) == 0,
            Fault::TooLittleLds => shape.lds < self.lds.proved.into(),
            Fault::TooLittleScratch => shape.scratch < self.scratch.proved.into(),
            Fault::KernargAddress => {
                let address = packet.kernarg_address.addr();
                self.needs_arguments && (address == 0 || !address.is_multiple_of(LOAD_ALIGNMENT))
            }
            Fault::Zero => {
                let is_counted = |axis: usize| axis < usize::from(dimensions(packet));
                // An extended packet's grid is a multiple of its workgroup, and is empty with it.
                let has_work =
                    shape.cluster.is_some() || !any_axis(|axis| is_counted(axis) && shape.grid[axis] == 0);
                // ROCr divides by each size of the workgroup when it provides scratch.
                any_axis(|axis| {
                    shape.workgroup[axis] == 0 && (shape.scratch > 0 || has_work && is_counted(axis))
                })
            }
            // The GPU masks the missing work-items, and a kernel that checks its bounds does not notice.
            Fault::NotUniform => false,
            // Only an extended packet can have these, and no GPU that takes one was run.
            Fault::GridTooLarge | Fault::WrongCluster => false,
            // The metadata must state a maximum, and only a compiler is known to build on it.
            Fault::ExceedsKernel => {
                let running = volume(by_axis(|axis| shape.workgroup[axis].min(shape.grid[axis])));
                self.is_compiled && self.max_workgroup_size.is_some_and(|most| running > most.into())
            }
            _ => true,
        }
    }

    pub(super) fn explain_packet(&self, findings: &mut Findings, packet: &Packet, shape: &Shape) {
        findings.add(Fault::Header, Rule::PACKET_HEADER_INVALID, || {
            format!(
                "has a packet with the header {:#06x}, but the type must be 2 and each fence scope below 3",
                packet.header
            )
        });
        findings.add(Fault::DimensionCount, Rule::DIMENSION_COUNT_INVALID, || {
            let (count, grid, workgroup) = (dimensions(packet), by(shape.grid), by(shape.workgroup));
            format!("has a packet that counts {count} dimensions, with {grid} work-items in workgroups of {workgroup}")
        });
        for (fault, field, given, need) in [
            (Fault::TooLittleLds, "group_segment_size", shape.lds, &self.lds),
            (Fault::TooLittleScratch, "private_segment_size", shape.scratch, &self.scratch),
        ] {
            let help = match fault {
                Fault::TooLittleScratch if self.dynamic_stack && given == HIPS_LARGEST_STACK => {
                    Some(CUT_BY_HIP)
                }
                _ => need.stated.disagrees().then_some(MAKE_THEM_AGREE),
            };
            findings.add_with_help(fault, Rule::PACKET_SEGMENT_TOO_SMALL, help, || {
                format!("has a packet whose {field} is {given}, but {}", asked_for(need))
            });
        }
        findings.add(Fault::KernargAddress, Rule::KERNARG_ADDRESS_INVALID, || {
            let (address, layout) = (packet.kernarg_address.addr(), &self.layout);
            format!(
                "has its arguments at {address:#x}, but asks for {} bytes at a multiple of {} that is not null",
                layout.bytes, layout.alignment
            )
        });
    }
}

fn asked_for(&Need { stated, guessed, proved, .. }: &Need) -> String {
    let Stated { descriptor, metadata } = stated;
    let sizes = if stated.disagrees() {
        format!(
            "its descriptor, which ROCr reports, asks for {descriptor} and its metadata, which HIP reads, for {metadata}"
        )
    } else {
        format!("it asks for {descriptor}")
    };
    match guessed {
        0 if proved > stated.smaller() => format!("{sizes}, and its code uses LDS"),
        0 => sizes,
        _ => format!("{sizes}, of which at most {guessed} are the compiler's guess at its stack"),
    }
}

impl Verifier {
    /// What holds for every packet of this kernel, and what no check of one covers. A packet does not state the size
    /// of its arguments, but HIP always gives the metadata's.
    pub(crate) fn check_kernarg_size(&self, checker: &LaunchChecker, is_from_hip: bool) -> Report {
        let Stated { descriptor, metadata } = checker.kernarg;
        let starts = checker.kernarg_use.loads.iter().map(|load| load.start);
        let beyond = starts
            .filter(|start| *start >= metadata.into())
            .min()
            .filter(|_| is_from_hip && metadata < descriptor);
        let finding = beyond.map(|offset| {
            let problem = format!(
                "loads from byte {offset} of its arguments, but HIP gives it the {metadata} bytes of its metadata, not the {descriptor} of its descriptor"
            );
            // Hand-written kernels load arguments that they never use.
            checker.finding(Rule::PACKET_SEGMENT_TOO_SMALL, problem).with_help(MAKE_THEM_AGREE).warning_if(!checker.is_compiled)
        });
        let may_be_short = if is_from_hip {
            metadata < descriptor && finding.is_none()
        } else {
            checker.kernarg.disagrees()
        };
        let unknown = "whether a kernel gets all of its arguments: its descriptor and its metadata disagree on their size";
        self.launch_report(
            checker,
            finding.into_iter().collect(),
            may_be_short.then_some(unknown).into_iter(),
        )
    }
}
