//! The check of each launch or packet, in a fast form and in one that explains.

use std::ops::Range;
use std::sync::Arc;

use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;

use super::validator::Caller;
use crate::launch::{Launch, LaunchChecker};
use crate::report::{Purpose, Report};
use crate::rule::{Rule, Severity};
use crate::verify::Verifier;

/// Checks the launches and packets that another program makes for one kernel on one kind of device.
///
/// Ask an `accepts_` method first: it takes nanoseconds, no lock and no memory. If it says no, the `check_` method
/// gives the findings under the user's severities. They may all be warnings, or be allowed.
#[derive(Clone, Debug)]
pub struct DispatchChecker {
    checker: LaunchChecker,
    kernarg_range: Range<usize>,
    kernarg_words: Box<[Range<usize>]>,
    verifier: Arc<Verifier>,
}

impl DispatchChecker {
    /// The verifier gives the findings their severities. Pass it in an `Arc` to share it among many kernels.
    pub fn new(checker: LaunchChecker, verifier: impl Into<Arc<Verifier>>) -> Self {
        let (kernarg_range, kernarg_words) = (checker.checked_kernarg(), checker.checked_words().into());
        Self { kernarg_range, kernarg_words, checker, verifier: verifier.into() }
    }

    /// The checker that it was made from.
    pub fn launch_checker(&self) -> &LaunchChecker {
        &self.checker
    }

    /// Whether the launch breaks no rule at all.
    #[inline]
    pub fn accepts_launch(&self, launch: &Launch) -> bool {
        self.checker.accepts_launch(launch)
    }

    /// The findings on a launch, and what was not checked.
    pub fn check_launch(&self, launch: &Launch) -> Report {
        self.verifier.check_launch(&self.checker, launch)
    }

    /// Whether the packet breaks no rule at all. Its header may still be `HSA_PACKET_TYPE_INVALID`. It may also be
    /// AMD's extended dispatch packet, with its header written.
    ///
    /// `kernarg` has the bytes at the packet's kernarg address, which is never read. The hidden arguments among them
    /// must agree with the packet: the workgroup counts, sizes and remainders, the dimension count and the size of the
    /// dynamic LDS. Those past the end of `kernarg` are left out, so it may be empty.
    #[inline]
    pub fn accepts_packet(&self, packet: &Packet, kernarg: &[u8]) -> bool {
        self.checker.accepts(packet, kernarg)
    }

    /// The findings on a packet, and what was not checked. What is not proved to fail is a warning.
    pub fn check_packet(&self, packet: &Packet, kernarg: &[u8]) -> Report {
        self.verifier.check_dispatch(&self.checker, packet, kernarg)
    }

    /// For the report on a packet whose arguments may still change before it starts. An error in the hidden arguments
    /// becomes a warning with `why` as its note, unless the user has denied it.
    pub fn doubt(&self, report: &Report, why: &str) -> Report {
        let lowered =
            report.findings().iter().cloned().map(|finding| match (finding.rule(), finding.severity()) {
                (Rule::HIDDEN_ARGUMENT_MISMATCH, Severity::Error) => {
                    finding.into_warning().with_notes([why.into()])
                }
                _ => finding,
            });
        let mut doubted = self.verifier.report_on(report.subject.clone(), Purpose::Offline, lowered);
        doubted.not_checked.clone_from(&report.not_checked);
        doubted
    }

    /// The bytes of `kernarg` that the packet checks read. The others need not be fetched, and may have any value.
    #[inline]
    pub fn kernarg_range(&self) -> Range<usize> {
        self.kernarg_range.clone()
    }

    /// The same without its gaps, for memory that is slow to read: runs of 8-byte words, in rising order.
    #[inline]
    pub fn kernarg_words(&self) -> &[Range<usize>] {
        &self.kernarg_words
    }

    /// Checks that this caller gives the kernel as many bytes of arguments as it reads, which no packet shows. The
    /// answer holds for all of the kernel's packets, and so does the report's list of what is not checked.
    pub fn check_kernarg_size(&self, caller: Caller) -> Report {
        self.verifier.check_kernarg_size(&self.checker, caller == Caller::Hip)
    }
}
