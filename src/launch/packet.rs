//! Turns a packet's faults into findings.
//!
//! A launch that we pack must keep every rule. A packet is another program's, which may work although it breaks
//! one, so what is not proved to fail is a warning here.

use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;

use super::LaunchChecker;
use super::checker::is_dispatch;
use super::explain::{Findings, by};
use super::fault::Fault;
use super::segments::{Need, Stated};
use super::shape::{Shape, any_axis, by_axis, volume};
use crate::report::Report;
use crate::rule::Rule;
use crate::verify::Verifier;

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
            Fault::DimensionCount => packet.setup & 3 == 0,
            Fault::TooLittleLds => shape.lds < self.lds.proved.into(),
            Fault::TooLittleScratch => shape.scratch < self.scratch.proved.into(),
            Fault::KernargAddress => {
                let address = packet.kernarg_address.addr();
                self.needs_arguments && (address == 0 || !address.is_multiple_of(LOAD_ALIGNMENT))
            }
            Fault::Zero => {
                let is_counted = |axis: usize| axis < usize::from(packet.setup & 3);
                let has_work = !any_axis(|axis| is_counted(axis) && shape.grid[axis] == 0);
                // ROCr divides by each size of the workgroup when it provides scratch.
                any_axis(|axis| {
                    shape.workgroup[axis] == 0 && (shape.scratch > 0 || has_work && is_counted(axis))
                })
            }
            // The GPU masks the missing work-items, and a kernel that checks its bounds does not notice.
            Fault::NotUniform => false,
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
            let (count, grid, workgroup) = (packet.setup & 3, by(shape.grid), by(shape.workgroup));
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
