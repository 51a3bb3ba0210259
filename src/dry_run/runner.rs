//! Dry runs of one kernel on one kind of device.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use amdgpu_isa::wave::{Dispatch, Program};
use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;

use super::judge::Judge;
use super::result::{DryRun, Extent, Gap};
use super::verdict::{Verdict, Warned};
use super::waves::{Waves, with_interpreter};
use super::{atomics, lds};
use crate::base::limits;
use crate::code_object::Kernel;
use crate::launch::{ArgumentValue, DeviceLimits, Geometry, Launch, LaunchChecker};
use crate::memory::AddressSpace;
use crate::report::{Finding, Purpose, Subject};
use crate::rule::{Severity, Topic};
use crate::verify::Verifier;

/// Finds memory faults of one kernel on one kind of device before the dispatch. It needs no GPU.
///
/// It runs the address arithmetic of the first and last waves of the corner workgroups, with loaded data unknown, and
/// judges each access that this proves. It never judges a pointer by its value, and its silence proves nothing.
///
/// ```
/// # let target = "gfx942".parse()?;
/// # let objects = Verifier::new().verify_for(hsa_loader::scan_path("examples/saxpy.hsaco")?, target)?;
/// use hsa_loader::memory::{Allocation, AllocationKind};
/// use hsa_loader::{Buffers, DeviceLimits, Launch, Pointer, Rule, Verifier, arguments};
///
/// let (kernel, device) = (objects[0].kernel("saxpy")?, DeviceLimits::of(target)?);
/// let (checker, runner) = (kernel.launch_checker(&device), Verifier::new().dry_runner(&kernel, &device));
/// let x = Allocation::new(0x7000_0000_0000, 4000, AllocationKind::Device);
///
/// let mut kernarg = vec![0; checker.kernarg_bytes()];
/// let (to_x, null) = (Pointer(x.address), Pointer(0));
/// let arguments = arguments![2.0_f32, to_x, null, 1000_u32];
/// let packet = checker.pack(&Launch::blocks([4], [256]), &arguments, &mut kernarg)?;
/// let run = runner.run(&kernel, &packet, &kernarg, &Buffers::some([x]));
/// assert_eq!(run.report().findings()[0].rule(), Rule::ACCESS_UNMAPPED);
/// # Ok::<(), hsa_loader::Error>(())
/// ```
pub struct DryRunner {
    /// It is decoded as it is run. Most kernels of a library never are.
    program: OnceLock<Option<Mutex<Program>>>,
    pub(super) device: DeviceLimits,
    pub(super) verifier: Arc<Verifier>,
    warned: Mutex<Warned>,
    /// Apart from those, since the same access is an error on a queue that leaves no doubt.
    doubted: Mutex<Warned>,
    is_on: bool,
    steps: u32,
    /// Unoptimised code takes about ten times the steps. It has scratch, so such a kernel gets them in its first runs.
    long_runs_left: AtomicU32,
    kernarg_bytes: usize,
    wave_size: u32,
    lds: lds::Bounds,
    drops_float_atomics: bool,
}

impl Verifier {
    /// A dry runner under these settings. [`DryRunner::new`] shares them among many kernels.
    pub fn dry_runner(&self, kernel: &Kernel, device: &DeviceLimits) -> DryRunner {
        DryRunner::new(kernel, device, self.clone())
    }
}

impl DryRunner {
    /// The verifier gives the findings their severities. Nothing is decoded until the first run.
    pub fn new(kernel: &Kernel, device: &DeviceLimits, verifier: impl Into<Arc<Verifier>>) -> Self {
        let (verifier, facts) = (verifier.into(), device.real_processor().facts());
        let in_descriptor = kernel.descriptor().and_then(|descriptor| descriptor.kernarg_bytes());
        let kernarg_bytes = kernel.kernarg_bytes().or(in_descriptor).unwrap_or(0) as usize;
        Self {
            program: OnceLock::new(),
            warned: Mutex::default(),
            doubted: Mutex::default(),
            device: *device,
            is_on: verifier.checks_code
                && Topic::DRY_RUN.rules().any(|rule| verifier.severity_of(rule).is_some()),
            verifier,
            steps: limits::DRY_RUN_STEPS,
            long_runs_left: AtomicU32::new(if kernel.scratch_bytes() > Some(0) {
                limits::LONG_DRY_RUNS
            } else {
                0
            }),
            kernarg_bytes: kernarg_bytes.min(limits::DRY_RUN_KERNARG_BYTES),
            wave_size: kernel.wavefront_size().unwrap_or(64),
            lds: lds::Bounds::of(kernel, facts),
            drops_float_atomics: facts.is_some_and(atomics::are_dropped_on),
        }
    }

    /// The instructions after which a wave is left. The default suits a check beside each dispatch: 2,000, and ten times
    /// that in the first 8 runs of a kernel with scratch, which may be unoptimised.
    #[must_use]
    pub fn steps(self, steps: u32) -> Self {
        Self { steps, long_runs_left: 0.into(), ..self }
    }

    /// The bytes of the arguments that a run can use, hidden ones included.
    #[inline]
    pub fn kernarg_bytes(&self) -> usize {
        self.kernarg_bytes
    }

    /// False if the settings leave out the machine code or allow all of the dry run's rules, or if a run has shown that
    /// the kernel's code cannot be run.
    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.is_on && self.program.get().is_none_or(Option::is_some)
    }

    /// Makes a dry run of a packet, which may also be AMD's extended one. Check the packet first: one with impossible
    /// sizes gets no run. `kernel` must be the runner's own.
    ///
    /// `kernarg` has the bytes at the packet's kernarg address, which is never read. Any past its end are unknown.
    /// Once the kernel's path is decoded, a run whose accesses all lie in their buffers allocates nothing.
    pub fn run(&self, kernel: &Kernel, packet: &Packet, kernarg: &[u8], memory: &dyn AddressSpace) -> DryRun {
        self.run_in(kernel, Geometry::of_packet(packet), (kernarg, &[]), memory, None)
    }

    /// As [`run`](Self::run), but a warning that this method has given before, with the same rule and instruction, is
    /// not worded again. Such a run is not [clean](DryRun::is_clean), though its report is empty. Errors are always given.
    pub fn run_folded(
        &self,
        kernel: &Kernel,
        packet: &Packet,
        kernarg: &[u8],
        memory: &dyn AddressSpace,
    ) -> DryRun {
        self.run_in(kernel, Geometry::of_packet(packet), (kernarg, &[]), memory, Some(&self.warned))
    }

    /// For a [folded run](Self::run_folded) of a launch whose arguments or memory may still change before it starts.
    /// Its errors become warnings with `why` as their note, unless the user has denied them.
    pub fn doubt(&self, run: DryRun, why: &str) -> DryRun {
        let lowered = run.report().findings().iter().cloned().map(|finding| match finding.severity() {
            Severity::Error => finding.into_warning().with_notes([why.into()]),
            _ => finding,
        });
        let subject = Subject { target: run.report().target(), ..Subject::default() };
        let mut report = self.verifier.report_on(subject, Purpose::Offline, lowered);
        let mut doubted = self.doubted.lock().unwrap_or_else(PoisonError::into_inner);
        let key = |finding: &Finding| (finding.rule().name(), finding.offset().unwrap_or(0) as usize);
        report.retain(|finding| finding.severity() == Severity::Error || !doubted.contains(&key(finding)));
        doubted.extend(report.findings().iter().map(key));
        DryRun { report: Some(report.into()), has_folded: true, ..run }
    }

    /// Checks a launch and its arguments, and makes a dry run of it if they have no error. The report has the findings
    /// of both. `kernel` and `checker` must be those of the runner's own kernel.
    pub fn run_launch(
        &self,
        kernel: &Kernel,
        checker: &LaunchChecker,
        launch: &Launch,
        arguments: &[ArgumentValue],
        memory: &dyn AddressSpace,
    ) -> DryRun {
        self.run_partly_known(kernel, checker, launch, arguments, Vec::new(), memory)
    }

    pub(super) fn run_partly_known(
        &self,
        kernel: &Kernel,
        checker: &LaunchChecker,
        launch: &Launch,
        arguments: &[ArgumentValue],
        mut unknown: Vec<Range<u32>>,
        memory: &dyn AddressSpace,
    ) -> DryRun {
        let mut kernarg = vec![0; checker.kernarg_bytes().min(limits::DRY_RUN_KERNARG_BYTES)];
        let (of_launch, geometry) = self.verifier.lay_out(checker, launch, arguments, &mut kernarg);
        unknown.extend(checker.filled_by_the_runtime());
        let mut run = self.run_in(kernel, geometry, (&kernarg, &unknown), memory, None);
        run.report = Some(of_launch.merge(run.report.map(|report| *report).unwrap_or_default()).into());
        run
    }

    fn run_in(
        &self,
        kernel: &Kernel,
        geometry: Option<Geometry>,
        (kernarg, unknown_kernarg): (&[u8], &[Range<u32>]),
        memory: &dyn AddressSpace,
        warned: Option<&Mutex<Warned>>,
    ) -> DryRun {
        if !self.is_on {
            return DryRun::not_made(Gap::Off);
        }
        let Some(Geometry { grid, workgroup, lds_bytes, has_clusters }) = geometry else {
            return DryRun::not_made(Gap::BadLaunch);
        };
        let decode = || kernel.program().filter(|_| kernel.cluster_size().is_none_or(|size| size == [1; 3]));
        let Some(program) =
            self.program.get_or_init(|| decode().map(Mutex::new)).as_ref().filter(|_| !has_clusters)
        else {
            return DryRun::not_made(Gap::NoProgram);
        };
        let program = &mut *program.lock().unwrap_or_else(PoisonError::into_inner);
        let is_long = self.long_runs_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        let steps = if is_long { 10 * self.steps } else { self.steps };
        let dispatch = &Dispatch { grid, workgroup, lds_bytes, kernarg, unknown_kernarg, steps };
        with_interpreter(|interpreter| {
            let (code, wave_size) = (kernel.program_code(), self.wave_size);
            let mut waves = Waves { interpreter, program, code, dispatch, wave_size };
            let mut judge =
                Judge::new(memory, kernarg, self.lds.forbidden(lds_bytes), self.drops_float_atomics);
            let mut extent = Extent::default();
            waves.run(|wave, access| judge.visit(wave, access), |stop| extent.count_wave(stop));
            extent.add(judge.extent);
            let mut run = DryRun { extent, base_pointers: judge.base_pointers, ..DryRun::default() };
            if let Some(suspects) = judge.suspects {
                let mut warned = warned.map(|warned| warned.lock().unwrap_or_else(PoisonError::into_inner));
                let warned = warned.as_deref_mut();
                let mut verdict = Verdict {
                    runner: self,
                    kernel,
                    memory,
                    waves,
                    warned,
                    has_folded: false,
                    has_doubts: false,
                };
                let findings = verdict.on(suspects.into_values().collect());
                run.has_folded = verdict.has_folded;
                if verdict.has_doubts {
                    run.extent.note(Gap::Unconfirmed);
                }
                let subject = Subject { target: kernel.contents.target(kernel.object), ..Subject::default() };
                run.report = Some(self.verifier.report_on(subject, Purpose::Offline, findings).into());
            }
            run
        })
    }
}

impl fmt::Debug for DryRunner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DryRunner")
            .field("device", &self.device)
            .field("steps", &self.steps)
            .finish_non_exhaustive()
    }
}
