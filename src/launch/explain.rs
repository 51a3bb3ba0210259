//! Turns a launch's faults into findings. Only a launch that fails gets here.

use super::checker::Subject;
use super::fault::{Fault, Faults};
use super::shape::Shape;
use super::{Launch, LaunchChecker, Service};
use crate::base::name::Name;
use crate::container::Place;
use crate::coverage::target_missing;
use crate::error::Error;
use crate::report::{Finding, Purpose, Report};
use crate::rule::sources::ARGUMENT;
use crate::rule::{Rule, rules};
use crate::target::override_variable;
use crate::verify::Verifier;

rules! {
    KERNEL_EMPTY {
        name: "kernel-empty",
        severity: Error,
        problem: "The kernel has no instructions, so the GPU would run whatever follows it. Compilers leave \
            such kernels for template instances that cannot be reached on a target.",
        help: "launch the instance that is meant for this GPU",
        reference: "LLVM AMDGPU guide, \"ELF Code Object: Symbols\"",
        evidence: "The function has the size 0 in the object's own symbol table, and the GPU starts at the \
            descriptor's entry whatever lies there (LLVM's guide).",
        example: Hip [
            "__global__ void other(float *x) { *x = 0; }",
            "__global__ void k() { __builtin_unreachable(); }",
            "k<<<1, 64>>>();",
        ],
        cases: [
            launch(0, 4, |size| {
                let moved = entry_moved(256).in_symbol("saxpy", ST_VALUE, of_symbol("reverse", ST_VALUE));
                check(moved.in_symbol("saxpy", ST_SIZE, size), "saxpy", one_block(64))
            }),
        ],
    }

    SERVICE_MISSING {
        name: "service-missing",
        severity: Error,
        problem: "The kernel takes a pointer to a service of the host (hostcall, printf, heap, grid sync or \
            device enqueue), and the launch supplies none. It faults or hangs when it uses the service.",
        help: "launch it through HIP, OpenCL or `Queue::dispatch`, or supply the pointer; supply 0 if this launch \
            never uses it",
        reference: ARGUMENT,
        evidence: "HIP fills these pointers and ROCr does not (read in the source of HIP 6.3; run on ROCr \
            5.2.3 to 7.2.4). The layer does not apply this rule.",
        example: Shell [
            "# The kernel calls printf, and plain HSA gives it no buffer.",
            "clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -c first.cl && ld.lld -shared first.o -o k.hsaco",
            r"hsa-loader check-launch k.hsaco --kernel first --target gfx90a --blocks 1 --block 64 \",
            "    --service none --capability external-symbols",
        ],
        cases: [
            ("hidden_printf_buffer", 72, Service::Printf),
            ("hidden_hostcall_buffer", 80, Service::Hostcall),
            ("hidden_multigrid_sync_arg", 88, Service::GridSync),
            ("hidden_heap_v1", 96, Service::Heap),
            ("hidden_default_queue", 104, Service::DefaultQueue),
            ("hidden_completion_action", 112, Service::CompletionAction),
        ]
        .map(|(kind, offset, service)| {
            launch(one_block(64), one_block(64).service(service, 0x1000), |launch| {
                check(sample().with_hidden(kind, offset), "saxpy", launch)
            })
        }),
    }

    HOSTCALL_UNSUPPORTED {
        name: "hostcall-unsupported",
        severity: Error,
        problem: "The kernel calls the host (for printf, assert or malloc), and the device has no atomics on \
            host memory. HIP reports that the operation cannot be performed in the present state.",
        help: "enable PCIe atomics, or build without those calls (-DNDEBUG, -mprintf-kind=buffered)",
        reference: ARGUMENT,
        evidence: "HIP 6.3 drops the launch of any kernel that declares the buffer on such a device (read in \
            its source).",
        example: Text [
            "__global__ void k(float *x) { assert(x); }",
            "k<<<1, 64>>>(x);  // in a virtual machine that passes no PCIe atomics through",
        ],
        cases: [
            // RCCL's kernels declared the hostcall buffer on a platform with no PCIe atomics.
            launch(false, true, |atomics| {
                let object = sample().with_hidden("hidden_hostcall_buffer", 80);
                let checker = checker_for(limits("gfx90a").with_host_atomics(atomics), object, "saxpy");
                refusal(checker.check(&one_block(64).service(Service::Hostcall, 0x1000)))
            }),
        ],
    }
}

/// `256×4×1`.
pub(super) fn by(sizes: [u64; 3]) -> String {
    sizes.map(number).join("×")
}

/// Sums and products stop at the top of their range.
pub(super) fn number(value: u64) -> String {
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
            let finding = target_missing(&subject, self.device.target, &target.to_string())
                .with_notes(self.device.override_advice(target));
            findings.list.push(self.device.blaming_override(finding).in_kernel(Name(&self.name)));
        }
        if faults.has(Fault::WrongArchitecture) {
            let (real, variable) = (
                self.device.real_processor(),
                override_variable(self.device.gfx_override.and_then(|it| it.node)),
            );
            let problem =
                format!("is launched on {}, which cannot run code of that architecture", self.device.name());
            let help = format!("unset {variable}, and use code that is built with --offload-arch={real}");
            findings.list.push(self.finding(Rule::TARGET_MISSING, problem).with_help(help));
        }
        findings.add(Fault::Empty, Rule::KERNEL_EMPTY, || "has no instructions of its own".into());
        let of_code = self.code_finding.iter().filter(|(fault, _)| faults.has(*fault));
        findings.list.extend(of_code.map(|(_, finding)| Finding::clone(finding)));
        self.explain_grid(&mut findings, &shape);
        self.explain_workgroup(&mut findings, &shape);
        self.explain_memory(&mut findings, &shape);
        match subject {
            Subject::Launch(launch, _) => self.explain_launch(&mut findings, launch),
            Subject::Packet(packet) => self.explain_packet(&mut findings, packet, &shape),
        }
        findings.list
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
                device.name(),
                device.lds_bytes
            )
        });
        findings.add(Fault::TooMuchScratch, Rule::SCRATCH_LIMIT_EXCEEDED, || {
            format!(
                "is launched with {} bytes of scratch for each work-item, but {} has {} in waves of {}",
                number(shape.scratch),
                device.name(),
                self.max_scratch.unwrap_or(u32::MAX),
                self.wave_size
            )
        });
    }

    fn explain_launch(&self, findings: &mut Findings, launch: &Launch) {
        findings.add(Fault::ArgumentBytes, Rule::ARGUMENT_SIZE_MISMATCH, || {
            self.packed_size_problem(launch.argument_bytes.unwrap_or_default())
        });
        for service in self.missing_services(launch) {
            let problem =
                format!("takes {}, but the launch does not supply the service `{service}`", service.kind());
            let finding = self.finding(Rule::SERVICE_MISSING, problem);
            findings.list.push(match service {
                Service::GridSync => finding.with_help(
                    "launch it cooperatively, with `Queue::dispatch_cooperative` or hipModuleLaunchCooperativeKernel; \
                     supply 0 if this launch never synchronises its grid",
                ),
                Service::DefaultQueue | Service::CompletionAction => finding.with_help(
                    "launch it through OpenCL, which alone has device enqueue; supply 0 if this launch never \
                     enqueues a kernel",
                ),
                _ => finding,
            });
        }
        findings.add(Fault::NoHostAtomics, Rule::HOSTCALL_UNSUPPORTED, || {
            format!(
                "takes {}, but this {} has no atomics on host memory",
                Service::Hostcall.kind(),
                self.device.name()
            )
        });
    }

    #[inline]
    pub(crate) fn lacks_services(&self, launch: &Launch) -> bool {
        self.services.needed & !launch.supplied != 0
    }

    /// Those that the kernel needs and the launch does not supply.
    #[inline]
    pub(crate) fn missing_services(&self, launch: &Launch) -> impl Iterator<Item = Service> + use<> {
        let missing = self.services.needed & !launch.supplied;
        Service::all().filter(move |service| missing & service.bit() != 0)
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
    pub(super) fn doubtful_services(&self, launch: &Launch) -> Option<&'static str> {
        (self.services.doubtful & !launch.supplied != 0)
            .then_some("grid sync and device enqueue: the compiler declares them, used or not")
    }

    fn unknowns(&self) -> impl Iterator<Item = &'static str> {
        [
            (
                self.registers.is_none(),
                "whether the workgroup fits the registers: their use is not fixed or not known",
            ),
            (self.max_workgroup_size.is_none(), "the kernel's own workgroup limits: it has no metadata"),
            (self.is_empty.is_none(), "whether the kernel is empty: its code cannot be found"),
            (
                self.every_path.gave_up,
                "whether the kernel always traps, or always uses LDS: its paths are too long",
            ),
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
        let arguments = launch.argument_bytes.is_none().then_some("the arguments: their size is not given");
        let unknowns = arguments.into_iter().chain(checker.doubtful_services(launch));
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
