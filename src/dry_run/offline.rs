//! A dry run with no GPU and no real buffers.

use super::buffers::Buffers;
use super::request::with_triton_scratch;
use super::result::{DryRun, Extent, Gap};
use super::values::{DryRunArgument, Encoded, Encoder, Mismatch};
use crate::base::limits;
use crate::code_object::{Kernel, Parameters};
use crate::error::Result;
use crate::input::{Inputs, Outcome};
use crate::launch::{DeviceLimits, KernelQuery, Launch, LaunchOf, LaunchOutcome};
use crate::report::{Finding, Purpose, Report, Subject};
use crate::rule::Topic;
use crate::verify::Verifier;

/// What [`Verifier::dry_run_in`] found, and how far it got.
#[derive(Clone, Debug)]
pub struct DryRunOutcome {
    pub(crate) launch: LaunchOutcome,
    extent: Extent,
}

impl DryRunOutcome {
    /// The reports on the launch and its dry run, on the kernel's object, and on parts of the input that could not be
    /// read. They list what was not checked.
    pub fn outcome(&self) -> &Outcome {
        self.launch.outcome()
    }

    /// As [`DryRun::is_inconclusive`].
    pub fn is_inconclusive(&self) -> bool {
        self.extent.is_inconclusive()
    }

    /// As [`DryRun::proved_accesses`], for all kernels of that name together.
    pub fn proved_accesses(&self) -> u32 {
        self.extent.proved_accesses
    }

    /// As [`DryRun::waves`].
    pub fn waves(&self) -> u32 {
        self.extent.waves
    }

    /// As [`DryRun::finished_waves`].
    pub fn finished_waves(&self) -> u32 {
        self.extent.finished_waves
    }
}

impl DryRun {
    /// A kernel may well leave a null pointer alone, but the size of a buffer that was not touched is not checked.
    fn note_unused(&mut self, pointers: &[(u32, bool)], parameters: &Parameters) {
        let has_dry_run_finding =
            self.report().findings().iter().any(|it| Topic::DRY_RUN.rules().any(|rule| rule == it.rule()));
        if has_dry_run_finding || self.proved_accesses() == 0 {
            return;
        }
        let used = Vec::from_iter(self.base_pointers());
        for (offset, is_null) in pointers.iter().filter(|(offset, _)| !used.contains(offset)) {
            let pointer = parameters.pointer_at(*offset);
            let what = if *is_null {
                format!("whether {pointer} may be null")
            } else {
                format!("the size of {pointer}")
            };
            let report = self.report.get_or_insert_default();
            report.not_checked.push(format!("{what}: no access through it was proved"));
            self.extent.has_unused_buffer |= !is_null;
        }
    }
}

impl Verifier {
    /// Checks a launch and its arguments, and makes a dry run of it with no GPU. Its buffers have only their sizes, and
    /// are judged as [`Buffers::all`] says. On an APU or with `xnack+`, only the null page is an error.
    ///
    /// ```
    /// # let target = "gfx942".parse()?;
    /// # let objects = Verifier::new().verify_for(hsa_loader::scan_path("examples/saxpy.hsaco")?, target)?;
    /// use hsa_loader::{DeviceLimits, DryRunArgument, Launch, Rule, Verifier};
    ///
    /// let (kernel, device) = (objects[0].kernel("saxpy")?, DeviceLimits::of(target)?);
    /// let floats = DryRunArgument::buffer(4000);
    /// let arguments = [DryRunArgument::float(2.0), floats.clone(), floats, DryRunArgument::integer(1001)];
    /// let run = Verifier::new().dry_run(&kernel, &device, &Launch::blocks([4], [256]), &arguments);
    /// assert_eq!(run.report().findings()[0].rule(), Rule::WRITE_OUTSIDE_BUFFER);
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    pub fn dry_run(
        &self,
        kernel: &Kernel,
        device: &DeviceLimits,
        launch: &Launch,
        arguments: &[DryRunArgument],
    ) -> DryRun {
        let (checker, mut encoder) = (self.launch_checker(kernel, device), Encoder::default());
        let parameters = kernel.parameters();
        let encoded = match encoder.all(&parameters, arguments) {
            Ok(encoded) => encoded,
            Err(mismatches) => {
                let report = self.check_sizes(&checker, launch).merge(self.report_of(kernel, mismatches));
                return DryRun { report: Some(report.into()), ..DryRun::not_made(Gap::BadLaunch) };
            }
        };
        let buffers = Buffers::all(encoder.buffers);
        let buffers = if device.may_reach_host_memory() { buffers.with_host_memory() } else { buffers };
        let values = Vec::from_iter(encoded.iter().map(Encoded::as_argument));
        let runner = self.dry_runner(kernel, device).steps(limits::OFFLINE_DRY_RUN_STEPS);
        let mut run = runner.run_partly_known(kernel, &checker, launch, &values, encoder.unknown, &buffers);
        run.note_unused(&encoder.pointers, &parameters);
        run
    }

    /// As [`check_launch_in`](Self::check_launch_in), with a [dry run](Self::dry_run). This is `check-launch --arg`.
    ///
    /// # Errors
    /// Those of `check_launch_in`. Arguments that do not suit the kernel are findings.
    pub fn dry_run_in(
        &self,
        input: &Inputs,
        kernel: &KernelQuery,
        launch: &Launch,
        arguments: &[DryRunArgument],
    ) -> Result<DryRunOutcome> {
        self.dry_runs_in(input, kernel, &|_| Ok(*launch), arguments)
    }

    pub(super) fn dry_runs_in(
        &self,
        input: &Inputs,
        kernel: &KernelQuery,
        launch: LaunchOf,
        arguments: &[DryRunArgument],
    ) -> Result<DryRunOutcome> {
        let mut extent = Extent::default();
        let launch =
            self.check_kernels_in(input, kernel, launch, |verifier, kernel, device, launch, triton| {
                let run =
                    verifier.dry_run(kernel, device, launch, &with_triton_scratch(arguments, kernel, triton));
                extent.add(run.extent);
                run.into_full_report()
            })?;
        Ok(DryRunOutcome { launch, extent })
    }

    fn report_of(&self, kernel: &Kernel, mismatches: Vec<Mismatch>) -> Report {
        let name = kernel.name();
        let finding = |Mismatch { rule, problem, help }| {
            Finding::new(rule, format!("{} {problem}", name.quoted())).in_kernel(name).with_help(help)
        };
        self.report_on(Subject::default(), Purpose::Offline, mismatches.into_iter().map(finding))
    }
}
