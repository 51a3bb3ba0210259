//! Turns a launch's faults into findings. Only a launch that fails gets here.

use super::checker::Subject;
use super::fault::{Fault, Faults};
use super::shape::{Shape, volume};
use super::{Launch, LaunchChecker, Service};
use crate::base::name::Name;
use crate::container::Place;
use crate::coverage::target_missing;
use crate::error::Error;
use crate::report::{Finding, Purpose, Report};
use crate::rule::Rule;
use crate::verify::Verifier;

/// `256×4×1`.
pub(super) fn by(sizes: [u64; 3]) -> String {
    sizes.map(number).join("×")
}

/// `any×8×any`.
fn at_most(limits: [u64; 3]) -> String {
    limits.map(|most| if most == u64::MAX { "any".into() } else { most.to_string() }).join("×")
}

/// Sums and products stop at the top of their range.
fn number(value: u64) -> String {
    if value == u64::MAX { "2^64 or more".into() } else { value.to_string() }
}

/// A list of findings about one kernel.
pub(super) struct Findings<'a> {
    checker: &'a LaunchChecker,
    subject: Subject<'a>,
    shape: Shape,
    faults: Faults,
    list: Vec<Finding>,
}

impl Findings<'_> {
    /// `problem` is the end of a sentence about the kernel.
    pub(super) fn add(&mut self, fault: Fault, rule: Rule, problem: impl FnOnce() -> String) {
        self.add_with_help(fault, rule, None, problem);
    }

    pub(super) fn add_with_help(
        &mut self,
        fault: Fault,
        rule: Rule,
        help: Option<&'static str>,
        problem: impl FnOnce() -> String,
    ) {
        if !self.faults.has(fault) {
            return;
        }
        let may_work = matches!(self.subject, Subject::Packet(packet) if !self.checker.is_proved(fault, packet, &self.shape));
        let finding = self.checker.finding(rule, problem()).warning_if(may_work);
        self.list.push(finding.with_help(help.unwrap_or(rule.help())));
    }
}

impl LaunchChecker {
    /// `problem` is the end of a sentence about the kernel.
    pub(super) fn finding(&self, rule: Rule, problem: String) -> Finding {
        Finding::new(rule, format!("{} {problem}", Name(&self.name).quoted())).in_kernel(Name(&self.name))
    }

    #[cold]
    pub(super) fn rejection(&self, findings: Vec<Finding>) -> Error {
        let mut report = Report::default();
        report.subject.target = self.target;
        findings.into_iter().for_each(|finding| report.push(finding));
        Error::rejected(report)
    }

    #[cold]
    pub(super) fn explain(&self, subject: Subject) -> Vec<Finding> {
        let (shape, faults) = self.examine(subject);
        let mut findings = Findings { checker: self, subject, shape, faults, list: Vec::new() };
        if let Some(target) = self.target.filter(|_| faults.has(Fault::WrongTarget)) {
            let subject = format!("{} has", Name(&self.name).quoted());
            findings.list.push(
                target_missing(&subject, self.device.target, &target.to_string()).in_kernel(Name(&self.name)),
            );
        }
        findings.add(Fault::Empty, Rule::KERNEL_EMPTY, || "has no instructions of its own".into());
        self.explain_grid(&mut findings, &shape);
        self.explain_workgroup(&mut findings, &shape);
        self.explain_memory(&mut findings, &shape);
        match subject {
            Subject::Launch(launch, _) => self.explain_launch(&mut findings, launch),
            Subject::Packet(packet) => self.explain_packet(&mut findings, packet, &shape),
        }
        findings.list
    }

    fn explain_grid(&self, findings: &mut Findings, shape: &Shape) {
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
            let (processor, most) = (self.device.target.processor, at_most(self.numbered_workgroups));
            format!("is launched with {workgroups} workgroups, but {processor} can number at most {most}")
        });
        findings.add(Fault::PartialCluster, Rule::CLUSTER_INCOMPLETE, || {
            format!(
                "is launched with {workgroups} workgroups, but runs in clusters of {}",
                by(self.cluster.unwrap_or_default())
            )
        });
    }

    fn explain_workgroup(&self, findings: &mut Findings, shape: &Shape) {
        let (requested, device) = (shape.requested_workgroup, &self.device);
        let launched =
            format!("is launched with workgroups of {} = {}", by(requested), number(volume(requested)));
        findings.add(Fault::ExceedsDevice, Rule::WORKGROUP_EXCEEDS_DEVICE, || {
            let within = by(device.max_workgroup.map(u64::from));
            format!(
                "{launched}, but {} allows {}, within {within}",
                device.target.processor, device.max_workgroup_size
            )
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
            format!(
                "{launched}, but at {vgprs} VGPRs each only {fit} work-items fit on {}",
                device.target.processor
            )
        });
    }

    fn explain_memory(&self, findings: &mut Findings, shape: &Shape) {
        let (fixed, device) = (self.lds.stated, &self.device);
        findings.add(Fault::TooMuchLds, Rule::LDS_LIMIT_EXCEEDED, || {
            let (total, dynamic) = (number(shape.lds), shape.lds.saturating_sub(fixed.larger().into()));
            let parts = if shape.lds == u64::MAX {
                String::new()
            } else if fixed.disagrees() {
                format!(
                    " (its descriptor has {} fixed and its metadata {})",
                    fixed.descriptor, fixed.metadata
                )
            } else {
                format!(" ({} fixed and {dynamic} dynamic)", fixed.larger())
            };
            format!(
                "is launched with {total} bytes of LDS{parts}, but {} has {}",
                device.target.processor, device.lds_bytes
            )
        });
        findings.add(Fault::TooMuchScratch, Rule::SCRATCH_LIMIT_EXCEEDED, || {
            format!(
                "is launched with {} bytes of scratch for each work-item, but {} has {} in waves of {}",
                number(shape.scratch),
                device.target.processor,
                self.max_scratch.unwrap_or(u32::MAX),
                self.wave_size
            )
        });
    }

    fn explain_launch(&self, findings: &mut Findings, launch: &Launch) {
        findings.add(Fault::ArgumentBytes, Rule::ARGUMENT_SIZE_MISMATCH, || {
            self.packed_size_problem(launch.argument_bytes.unwrap_or_default())
        });
        for service in
            Service::all().filter(|service| self.services.needed & !launch.supplied & service.bit() != 0)
        {
            findings.add(Fault::ServiceMissing, Rule::SERVICE_MISSING, || {
                format!("takes {}, but the launch does not supply the service `{service}`", service.kind())
            });
        }
        findings.add(Fault::NoHostAtomics, Rule::HOSTCALL_UNSUPPORTED, || {
            format!(
                "takes {}, but this {} has no atomics on host memory",
                Service::Hostcall.kind(),
                self.device.target.processor
            )
        });
    }

    pub(super) fn packed_size_problem(&self, given: u64) -> String {
        let expected = match self.layout.explicit_bytes {
            _ if !self.layout.is_known => format!("its kernarg segment has {}", self.layout.bytes),
            [end, padded] if end == padded => {
                format!("its {} explicit arguments take {end}", self.layout.explicit.len())
            }
            [end, padded] => format!(
                "its {} explicit arguments take {end} (up to {padded} with a struct's padding)",
                self.layout.explicit.len()
            ),
        };
        format!("is given {} bytes of arguments, but {expected}", number(given))
    }

    /// What the kernel's object does not tell.
    fn unknowns(&self) -> impl Iterator<Item = &'static str> {
        [
            (
                self.registers.is_none(),
                "whether the workgroup fits the registers: their use is not fixed or not known",
            ),
            (self.max_workgroup_size.is_none(), "the kernel's own workgroup limits: it has no metadata"),
            (self.is_empty.is_none(), "whether the kernel is empty: its code cannot be found"),
            (self.dynamic_stack, "whether the stack is deep enough: the kernel's is dynamic"),
        ]
        .into_iter()
        .filter_map(|(applies, what)| applies.then_some(what))
    }
}

impl Verifier {
    /// As [`LaunchChecker::check`], under this verifier's severities, and with what was not checked.
    ///
    /// ```
    /// # let objects = hsa_loader::Verifier::new().verify_for(hsa_loader::scan_path("examples/saxpy.hsaco")?, "gfx942".parse()?)?;
    /// # let object = &objects[0];
    /// use hsa_loader::{DeviceLimits, Launch, Rule, Verifier};
    ///
    /// let checker = object.kernel("saxpy")?.launch_checker(&DeviceLimits::of("gfx942".parse()?)?);
    /// let report = Verifier::new().check_launch(&checker, &Launch::blocks([1], [64]).dynamic_lds(1 << 20));
    /// assert_eq!(report.findings()[0].rule(), Rule::LDS_LIMIT_EXCEEDED);
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    pub fn check_launch(&self, checker: &LaunchChecker, launch: &Launch) -> Report {
        let unknowns = [
            (launch.argument_bytes.is_none(), "the arguments: their size is not given"),
            (
                checker.services.doubtful & !launch.supplied != 0,
                "grid sync and device enqueue: the compiler declares them, used or not",
            ),
        ];
        let unknowns = unknowns.into_iter().filter_map(|(applies, what)| applies.then_some(what));
        self.launch_report(
            checker,
            checker.explain(Subject::Launch(launch, checker.lds.stated.larger().into())),
            unknowns,
        )
    }

    pub(super) fn launch_report(
        &self,
        checker: &LaunchChecker,
        findings: Vec<Finding>,
        unknowns: impl Iterator<Item = &'static str>,
    ) -> Report {
        let mut collector = self.collector(Purpose::Offline, &Place::default());
        collector.report.subject.target = checker.target;
        findings.into_iter().for_each(|finding| collector.add(finding));
        checker.unknowns().chain(unknowns).for_each(|what| collector.not_checked(what));
        collector.report
    }
}
