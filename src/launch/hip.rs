//! A launch as a program asks HIP for it. This is what HIP refuses before it makes a packet, what only the call shows,
//! and what is sure to fail in the packet. The rest is left to the check of the packet.

use std::fmt;
use std::ops::Range;

use super::checker::Subject;
use super::explain::by;
use super::fault::{Fault, Faults};
use super::shape::{Shape, any_axis};
use super::{Launch, LaunchChecker, Service};
use crate::coverage::Rocm;
use crate::report::{Finding, Report};
use crate::rule::{Rule, Severity};
use crate::verify::Verifier;

/// MIOpen's buffers end in six words that it keeps for hidden arguments.
const SPARE_WORDS_BYTES: u64 = 48;
/// Tensile's may end in a word of padding that the kernel does not declare, or lack one that it does.
const PADDING_WORD_BYTES: u64 = 4;
/// Earlier releases hold the sum of the fixed and the dynamic LDS against the limit, and later ones each by itself.
const HIP_6: Rocm = Rocm::new(6, 0);
/// Earlier releases send the kernel, which works for as long as it makes no call.
const FIRST_TO_DEMAND_ATOMICS: Rocm = Rocm::new(5, 6);
/// Earlier releases send a partial workgroup, or are not known to refuse it.
const FIRST_TO_DEMAND_UNIFORM_GRIDS: Rocm = Rocm::new(6, 3);
/// Earlier releases copy every argument, so a whole buffer works whatever size is stated.
const FIRST_TO_READ_THE_BUFFER_SIZE: Rocm = Rocm::new(7, 0);

/// How a launch call gives the kernel its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HipArguments {
    /// As `kernelParams`, which has no count and no sizes, or in some other way that cannot be checked.
    Unsized,
    /// In an `extra` buffer of this stated size.
    Buffer(u64),
    /// Both `kernelParams` and `extra` are null.
    Missing,
}

/// What a call such as `hipLaunchKernel` asks for. `Display` gives its sizes in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HipLaunch {
    launch: Launch,
    arguments: HipArguments,
}

impl HipLaunch {
    /// Of the launch, only the grid, the workgroup and the dynamic LDS count. HIP provides the rest.
    #[inline]
    pub fn new(launch: Launch, arguments: HipArguments) -> Self {
        let launch = Launch { argument_bytes: None, services: [1; _], ..launch.stack(0) };
        Self {
            launch: Launch { supplied: Service::all().fold(0, |bits, it| bits | it.bit()), ..launch },
            arguments,
        }
    }

    /// How it gives the kernel its arguments.
    pub fn arguments(&self) -> HipArguments {
        self.arguments
    }

    /// Whether the launch does no work.
    pub fn has_empty_grid(&self) -> bool {
        self.launch.grid.contains(&0)
    }
}

impl fmt::Display for HipLaunch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Launch { grid, workgroup, counts_blocks, dynamic_lds, .. } = self.launch;
        let unit = if counts_blocks { "blocks" } else { "work-items in blocks" };
        write!(f, "{} {unit} of {} and {dynamic_lds} bytes of dynamic LDS", by(grid), by(workgroup))
    }
}

/// HIP shrinks a workgroup to the grid even if the kernel requires its size.
fn refuses_partial_block(shape: &Shape, release: Rocm) -> bool {
    release >= FIRST_TO_DEMAND_UNIFORM_GRIDS
        && any_axis(|axis| shape.grid[axis] > shape.workgroup[axis] && shape.remainder[axis] != 0)
}

impl LaunchChecker {
    /// HIP takes the fixed LDS from the metadata.
    #[inline]
    fn as_subject<'a>(&self, launch: &'a HipLaunch) -> Subject<'a> {
        Subject::Launch(&launch.launch, self.lds.stated.metadata.into())
    }

    /// Whether the launch breaks no rule at all. It allocates nothing.
    #[inline]
    pub(crate) fn accepts_hip_launch(&self, launch: &HipLaunch, release: Rocm) -> bool {
        let has_arguments = match launch.arguments {
            HipArguments::Unsized => true,
            HipArguments::Buffer(size) => self.takes_buffer(size),
            HipArguments::Missing => self.layout.explicit.is_empty(),
        };
        let (shape, faults) = self.examine(self.as_subject(launch));
        let is_sent_partial = || {
            faults == Faults::default().with(Fault::NotUniform, true)
                && !refuses_partial_block(&shape, release)
        };
        has_arguments && (faults.is_empty() || is_sent_partial())
    }

    pub(crate) fn fails_in_hip(&self, launch: &HipLaunch, release: Rocm) -> bool {
        let is_refused = |it: &Finding| {
            it.severity() == Severity::Error && self.is_refused_by_hip(launch, it.rule(), release)
        };
        self.explain_hip_launch(launch, release).iter().any(is_refused)
    }

    /// With any other error HIP would send the packet, or cut a number short.
    fn is_refused_by_hip(&self, launch: &HipLaunch, rule: Rule, release: Rocm) -> bool {
        let Launch { grid, workgroup, counts_blocks, dynamic_lds, .. } = launch.launch;
        match rule {
            Rule::GRID_TOO_LARGE => counts_blocks && grid[0].saturating_mul(workgroup[0]) > u32::MAX.into(),
            Rule::LDS_LIMIT_EXCEEDED => {
                let larger_part = dynamic_lds.max(self.lds.stated.metadata.into());
                let is_noticed = release < HIP_6 || larger_part > self.device.lds_bytes.into();
                is_noticed && dynamic_lds <= i32::MAX as u64
            }
            Rule::DIMENSION_ZERO
            | Rule::WORKGROUP_EXCEEDS_DEVICE
            | Rule::WORKGROUP_EXCEEDS_KERNEL
            | Rule::GRID_NOT_UNIFORM
            | Rule::HOSTCALL_UNSUPPORTED => true,
            _ => false,
        }
    }

    /// HIP copies each argument by the metadata's offset, so a caller may leave out padding at the end, and may add
    /// room for the hidden arguments.
    #[inline]
    fn takes_buffer(&self, size: u64) -> bool {
        let layout = &self.layout;
        let [end, padded] = layout.explicit_bytes;
        if size < end {
            let is_padding = size + PADDING_WORD_BYTES == end && !self.kernarg_use.loads.is_empty();
            return !layout.is_known
                || self.left_out(size).next().is_none()
                || !self.loads_beyond(size) && (is_padding || !self.kernarg_use.is_open);
        }
        size <= padded.max(u64::from(layout.bytes).next_multiple_of(8)) + PADDING_WORD_BYTES
            || size == end.next_multiple_of(8) + SPARE_WORDS_BYTES
            || !layout.is_known
    }

    /// The bytes of arguments that a buffer of this size lacks.
    fn left_out(&self, size: u64) -> impl Iterator<Item = Range<u64>> {
        let declared = self.layout.explicit.iter().filter(|it| !it.is_padding).map(|it| it.slot.bytes());
        declared.map(move |bytes| bytes.start.max(size)..bytes.end).filter(|bytes| !bytes.is_empty())
    }

    fn loads_beyond(&self, size: u64) -> bool {
        let loads = &self.kernarg_use.loads;
        self.left_out(size)
            .any(|bytes| loads.iter().any(|load| load.start < bytes.end && bytes.start < load.end))
    }

    fn explain_hip_arguments(&self, arguments: HipArguments, release: Rocm) -> Option<Finding> {
        match arguments {
            HipArguments::Buffer(size) if !self.takes_buffer(size) => {
                let finding = self.finding(Rule::ARGUMENT_SIZE_MISMATCH, self.packed_size_problem(size));
                // HIP drops a surplus, and the kernel may never have wanted what is missing.
                Some(finding.warning_if(!self.loads_beyond(size) || release < FIRST_TO_READ_THE_BUFFER_SIZE))
            }
            HipArguments::Missing if !self.layout.explicit.is_empty() => {
                let problem = format!("takes {} arguments, but is given none", self.layout.explicit.len());
                Some(self.finding(Rule::ARGUMENT_COUNT_MISMATCH, problem))
            }
            _ => None,
        }
    }

    fn explain_hip_launch(&self, launch: &HipLaunch, release: Rocm) -> Vec<Finding> {
        let mut findings = self.explain(self.as_subject(launch));
        let rules: Vec<_> = findings.iter().map(Finding::rule).collect();
        let has_any = |causes: &[Rule]| causes.iter().any(|cause| rules.contains(cause));
        let (shape, _) = self.examine(self.as_subject(launch));
        let too_wide = [Rule::DIMENSION_ZERO, Rule::WORKGROUP_EXCEEDS_DEVICE, Rule::WORKGROUP_EXCEEDS_KERNEL];
        findings.retain(|finding| match finding.rule() {
            Rule::WORKGROUP_EXCEEDS_KERNEL => !has_any(&too_wide[..2]),
            Rule::REQUIRED_WORKGROUP_MISMATCH => !has_any(&too_wide),
            Rule::WORKGROUP_EXCEEDS_REGISTERS => {
                !has_any(&too_wide) && !has_any(&[Rule::REQUIRED_WORKGROUP_MISMATCH])
            }
            Rule::GRID_NOT_UNIFORM => refuses_partial_block(&shape, release),
            Rule::SCRATCH_LIMIT_EXCEEDED => Some(self.scratch.stated.metadata) > self.max_scratch,
            _ => true,
        });
        // HIP keeps the number of work-items, and a kernel that only wants its place among them does not notice.
        let graded = |it: Finding| {
            let may_work = it.rule() == Rule::REQUIRED_WORKGROUP_MISMATCH
                || it.rule() == Rule::HOSTCALL_UNSUPPORTED && release < FIRST_TO_DEMAND_ATOMICS;
            it.warning_if(may_work)
        };
        findings
            .into_iter()
            .map(graded)
            .chain(self.explain_hip_arguments(launch.arguments, release))
            .collect()
    }
}

impl Verifier {
    pub(crate) fn check_hip_launch(
        &self,
        checker: &LaunchChecker,
        launch: &HipLaunch,
        release: Rocm,
    ) -> Report {
        self.launch_report(checker, checker.explain_hip_launch(launch, release), [].into_iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::cases::{Object, S_ENDPGM, checker, list, s_load_dword, sample, saxpy_of};
    use crate::rule::Severity::{Error, Warning};

    fn found(object: Object, launch: Launch, arguments: HipArguments) -> Vec<(Rule, Severity)> {
        let (checker, launch) = (checker(object, "saxpy"), HipLaunch::new(launch, arguments));
        let findings = checker.explain_hip_launch(&launch, Rocm::NEWEST_TESTED);
        assert!(findings.is_empty() || !checker.accepts_hip_launch(&launch, Rocm::NEWEST_TESTED));
        findings.iter().map(|finding| (finding.rule(), finding.severity())).collect()
    }

    /// `saxpy`'s explicit arguments end at byte 28, and its segment at 288.
    #[test]
    fn a_short_buffer_is_an_error_and_one_past_the_segment_a_warning() {
        let given = |size| found(sample(), Launch::blocks([1], [64]), HipArguments::Buffer(size));
        assert_eq!(given(27), [(Rule::ARGUMENT_SIZE_MISMATCH, Error)]);
        assert_eq!([28, 32, 80, 288, 292].map(given), [[]; 5]);
        assert_eq!(given(296), [(Rule::ARGUMENT_SIZE_MISMATCH, Warning)]);
    }

    /// rocBLAS 7.2.4 gives 96 bytes to kernels of 100 that load only those.
    #[test]
    fn arguments_that_the_kernel_is_not_seen_to_load_are_no_error() {
        let given = |last, size| {
            let object = saxpy_of(&[s_load_dword(0, 4), 8, last, S_ENDPGM]);
            found(object, Launch::blocks([1], [64]), HipArguments::Buffer(size))
        };
        // s_mov_b64 s[0:1], s[4:5], through which anything may be loaded.
        let copies_the_pointer = 0xbe80_0104;
        assert_eq!([given(S_ENDPGM, 16), given(copies_the_pointer, 24)], [[]; 2]);
        assert_eq!(given(copies_the_pointer, 16), [(Rule::ARGUMENT_SIZE_MISMATCH, Warning)]);
        assert_eq!(given(S_ENDPGM, 8), [(Rule::ARGUMENT_SIZE_MISMATCH, Error)]);
    }

    #[test]
    fn a_block_that_is_too_large_is_one_finding() {
        let required =
            || sample().set("0/.reqd_workgroup_size", list([64, 1, 1])).set("0/.max_flat_workgroup_size", 64);
        let given = |size| found(required(), Launch::blocks([1], [size]), HipArguments::Unsized);
        assert_eq!(given(2048), [(Rule::WORKGROUP_EXCEEDS_DEVICE, Error)]);
        assert_eq!(given(128), [(Rule::WORKGROUP_EXCEEDS_KERNEL, Error)]);
        assert_eq!(given(32), [(Rule::REQUIRED_WORKGROUP_MISMATCH, Warning)]);
    }

    #[test]
    fn a_partial_block_that_hip_sends_needs_no_report() {
        let launch = HipLaunch::new(Launch::work_items([100], [64]), HipArguments::Unsized);
        let accepts = |release| checker(sample(), "saxpy").accepts_hip_launch(&launch, release);
        assert_eq!([Rocm::new(6, 2), Rocm::new(6, 3)].map(accepts), [true, false]);
    }

    #[test]
    fn hip_supplies_every_service() {
        let object = sample().with_hidden("hidden_hostcall_buffer", 80);
        assert_eq!(found(object, Launch::blocks([1], [64]), HipArguments::Unsized), []);
    }
}
