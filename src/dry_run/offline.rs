//! A dry run with no GPU and no real buffers.

use super::buffers::Buffers;
use super::result::{DryRun, Extent, Gap};
use super::values::{DryRunArgument, Encoded, Encoder, Mismatch};
use crate::base::limits;
use crate::code_object::Kernel;
use crate::error::Result;
use crate::input::{Inputs, Outcome};
use crate::launch::{DeviceLimits, KernelQuery, Launch, LaunchOutcome};
use crate::report::{Finding, Purpose, Report, Subject};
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
        let encoded = match encoder.all(&kernel.parameters(), arguments) {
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
        runner.run_partly_known(kernel, &checker, launch, &values, encoder.unknown, &buffers)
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
        let mut extent = Extent::default();
        let launch = self.check_kernels_in(input, kernel, |verifier, kernel, device| {
            let run = verifier.dry_run(kernel, device, launch, arguments);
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
