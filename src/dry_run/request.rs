//! A launch as `check-launch` takes it: with parts left out, and with or without the arguments' values.

use std::borrow::Cow;

use super::offline::DryRunOutcome;
use super::values::DryRunArgument;
use crate::code_object::{Kernel, TritonLaunch};
use crate::error::{Error, Result};
use crate::input::{Inputs, Outcome};
use crate::launch::{KernelQuery, Launch, LaunchOutcome, Service};
use crate::verify::Verifier;

/// What the flags of `check-launch` say of a launch. Each field is named for its flag.
///
/// ```
/// use hsa_loader::{Inputs, KernelQuery, LaunchRequest, Verifier};
///
/// let (input, kernel) = (Inputs::new().path("examples/saxpy.hsaco"), KernelQuery::new("saxpy", "gfx942".parse()?));
/// let mut request = LaunchRequest::default();
/// (request.blocks, request.block) = (Some([4, 1, 1]), Some([256, 1, 1]));
/// assert!(Verifier::new().check_request(&input, &kernel, &request)?.outcome().is_ok());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LaunchRequest {
    /// The grid, as [`Launch::blocks`] counts it. Either this or `grid` must be given.
    pub blocks: Option<[u64; 3]>,
    /// The grid, as [`Launch::work_items`] counts it.
    pub grid: Option<[u64; 3]>,
    /// The work-items in a block. It may be left out for a kernel that has Triton's JSON file beside it.
    pub block: Option<[u64; 3]>,
    /// As [`Launch::dynamic_lds`]. The default is what Triton's JSON file says, or else 0.
    pub dynamic_lds: Option<u64>,
    /// With them, the launch gets a [dry run](Verifier::dry_run). Those that Triton's launcher adds may be left out.
    pub arguments: Option<Vec<DryRunArgument>>,
    /// As [`Launch::argument_bytes`].
    pub arg_bytes: Option<u64>,
    /// As [`Launch::stack`].
    pub stack: Option<u64>,
    /// All the services that the launch supplies. To give a list is to say that it is not
    /// [through HIP](KernelQuery::through_hip).
    pub services: Option<Vec<Service>>,
}

/// What [`Verifier::check_request`] found.
#[derive(Clone, Debug)]
pub enum RequestOutcome {
    /// The request had no arguments.
    Checked(LaunchOutcome),
    /// It had them.
    DryRun(DryRunOutcome),
}

impl RequestOutcome {
    /// The reports on the launch, on the kernel's object, and on parts of the input that could not be read.
    pub fn outcome(&self) -> &Outcome {
        match self {
            Self::Checked(checked) => checked.outcome(),
            Self::DryRun(run) => run.outcome(),
        }
    }
}

impl LaunchRequest {
    fn launch(&self, triton: Option<&TritonLaunch>) -> Result<Launch> {
        let block = self.block.or(triton.map(|triton| [triton.block.into(), 1, 1])).ok_or_else(|| {
            let message =
                "give the block's size: only a kernel with Triton's JSON file beside it has one of its own";
            Error::invalid_input(message.into())
        })?;
        let launch = match self.blocks {
            Some(blocks) => Launch::blocks(blocks, block),
            None => Launch::work_items(self.grid.unwrap_or_default(), block),
        };
        let dynamic_lds = self.dynamic_lds.or(triton.map(|triton| triton.dynamic_lds.into()));
        let launch = dynamic_lds.into_iter().fold(launch, Launch::dynamic_lds);
        let launch = self.arg_bytes.into_iter().fold(launch, Launch::argument_bytes);
        let launch = self.stack.into_iter().fold(launch, Launch::stack);
        // Only whether a pointer is null is checked.
        Ok(self.services.iter().flatten().fold(launch, |launch, service| launch.service(*service, 1)))
    }
}

/// Triton's launcher passes null for a scratch buffer that the kernel does not need.
pub(super) fn with_triton_scratch<'a>(
    arguments: &'a [DryRunArgument],
    kernel: &Kernel,
    triton: Option<&TritonLaunch>,
) -> Cow<'a, [DryRunArgument]> {
    let sizes = triton.map_or(&[][..], |triton| &triton.scratch_buffers);
    if sizes.is_empty() || arguments.len() + sizes.len() != kernel.explicit_arguments().count() {
        return arguments.into();
    }
    let pointer = |size: &u64| if *size == 0 { DryRunArgument::null() } else { DryRunArgument::unknown() };
    arguments.iter().cloned().chain(sizes.iter().map(pointer)).collect()
}

impl Verifier {
    /// Checks a launch as `hsa-loader check-launch` does: with [`dry_run_in`](Self::dry_run_in) if the request has
    /// arguments, and else with [`check_launch_in`](Self::check_launch_in).
    ///
    /// # Errors
    /// Those of `check_launch_in`, and [`Error::InvalidInput`] if the grid or the block is not known.
    pub fn check_request(
        &self,
        input: &Inputs,
        kernel: &KernelQuery,
        request: &LaunchRequest,
    ) -> Result<RequestOutcome> {
        if request.blocks.is_some() == request.grid.is_some() {
            return Err(Error::invalid_input("give either `blocks` or `grid`".into()));
        }
        let kernel = request.services.iter().fold(kernel.clone(), |kernel, _| kernel.through_hip(false));
        let launch = |triton: Option<&TritonLaunch>| request.launch(triton);
        Ok(match &request.arguments {
            None => RequestOutcome::Checked(self.check_launches_in(input, &kernel, &launch)?),
            Some(arguments) => RequestOutcome::DryRun(self.dry_runs_in(input, &kernel, &launch, arguments)?),
        })
    }
}
