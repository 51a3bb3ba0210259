//! What changed between two builds, kernel by kernel.

mod compare;
mod files;
mod threshold;

use std::sync::Arc;

use compare::Comparison;
pub(crate) use compare::layout;
pub use threshold::{Threshold, Thresholds};

use super::kernel::{KernelInfo, Resource};
use super::survey::{Code, Survey};
use crate::error::Result;
use crate::input::{Inputs, Outcome};
use crate::target::Target;

/// The differences between two builds.
///
/// ```
/// use hsa_loader::Inputs;
///
/// let build = || Inputs::new().path("examples/saxpy.hsaco");
/// let diff = build().diff(&build())?;
/// assert!(diff.outcome().is_ok() && diff.differences().is_empty());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Diff {
    differences: Vec<Difference>,
    /// The pairs of kernels that were compared.
    pub(crate) matched: usize,
    /// Objects with no machine code, in both builds together.
    pub(crate) passed_over: usize,
    /// Whether nothing of one build could be read, so that nothing was compared.
    pub(crate) lacks_a_build: bool,
    pub(crate) outcome: Outcome,
    fails_on_regression: bool,
}

/// What sort of thing changed. They are printed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DifferenceKind {
    /// A file no longer has code for a target.
    TargetLost,
    /// A kernel is gone.
    KernelLost,
    /// The offset, size or kind of an explicit argument changed.
    Arguments,
    /// A kernel takes more or less of something.
    Resource(Resource),
    /// A file has code for a new target.
    TargetAdded,
    /// A kernel is new.
    KernelAdded,
}

/// One change to a kernel or to a whole target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// What changed.
    pub kind: DifferenceKind,
    /// The target of the code.
    pub target: Option<Target>,
    /// The kernel in the old build.
    pub old: Option<Arc<KernelInfo>>,
    /// The kernel in the new build.
    pub new: Option<Arc<KernelInfo>>,
    /// The file below the old build's root, unless the build is that one file.
    pub old_file: Option<String>,
    /// The same for the new build.
    pub new_file: Option<String>,
    /// The containers around the kernel, in the new build if it is there.
    pub within: Option<Vec<String>>,
    /// How many kernels it concerns: 1, unless it is to a whole target.
    pub kernels: usize,
    /// How many kernels of its name it was matched among, in the build that has more of them.
    pub namesakes: usize,
    /// Whether it is for the worse, but [within a threshold](Diff::thresholds).
    pub within_threshold: bool,
}

impl Inputs<'_> {
    /// Compares these inputs, as the old build, with the `new` one, as `hsa-loader diff` does.
    ///
    /// # Errors
    /// As for [`Verifier::check_inputs`](crate::Verifier::check_inputs).
    pub fn diff(&self, new: &Inputs) -> Result<Diff> {
        let read = |inputs: &Inputs| {
            Survey::of(inputs, |_, code| match code {
                Code::Machine(object, triton) => Some(
                    object
                        .kernels()
                        .map(|kernel| {
                            KernelInfo::of(&kernel, triton.as_ref().ok().and_then(Option::as_ref), None)
                                .into()
                        })
                        .collect(),
                ),
                Code::Intermediate { .. } => None,
            })
        };
        let (old, new) = (read(self)?, read(new)?);
        let lacks_a_build =
            [&old, &new].iter().any(|build| build.objects.is_empty() && !build.outcome.is_ok());
        let files = [&old, &new].map(|build| files::files_of(&build.objects));
        let counterparts = if lacks_a_build { Vec::new() } else { files::pair([&files[0], &files[1]]) };
        let Comparison { changes, matched } = Comparison::of(&counterparts);
        let differences = changes.iter().map(compare::Change::to_difference).collect();
        let (mut outcome, passed_over) = (old.outcome, old.passed_over + new.passed_over);
        outcome.files.extend(new.outcome.files);
        outcome.left_out.add(new.outcome.left_out);
        Ok(Diff { differences, matched, passed_over, lacks_a_build, outcome, fails_on_regression: false })
    }
}

impl Diff {
    /// Every change, file by file.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// The findings on what could not be read, in either build.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// Whether a regression counts against [`is_ok`](Self::is_ok), and so in the printed verdict.
    #[must_use]
    pub fn fail_on_regression(self, fails_on_regression: bool) -> Self {
        Self { fails_on_regression, ..self }
    }

    /// Lets resources get so much worse before that is a regression.
    #[must_use]
    pub fn thresholds(mut self, thresholds: &Thresholds) -> Self {
        for change in &mut self.differences {
            if let (DifferenceKind::Resource(resource), Some((old, new))) = (change.kind, change.amounts()) {
                change.within_threshold = change.is_worse() && thresholds.tolerate(resource, old, new);
            }
        }
        self
    }

    /// Whether both builds could be read, and no regression counts against them.
    pub fn is_ok(&self) -> bool {
        self.outcome.is_ok() && !(self.fails_on_regression && self.regressions() > 0)
    }

    pub(crate) fn regressions(&self) -> usize {
        self.differences.iter().filter(|difference| difference.is_regression()).count()
    }
}

impl Difference {
    /// Whether something was lost, an argument layout changed, or beyond any threshold a kernel takes more of a resource
    /// or its occupancy fell.
    pub fn is_regression(&self) -> bool {
        self.is_worse() && !self.within_threshold
    }

    pub(crate) fn is_worse(&self) -> bool {
        match self.kind {
            DifferenceKind::TargetLost | DifferenceKind::KernelLost | DifferenceKind::Arguments => true,
            DifferenceKind::Resource(Resource::Occupancy) => {
                self.amounts().is_some_and(|(old, new)| new < old)
            }
            DifferenceKind::Resource(_) => self.amounts().is_some_and(|(old, new)| new > old),
            DifferenceKind::TargetAdded | DifferenceKind::KernelAdded => false,
        }
    }

    pub(crate) fn kernel(&self) -> Option<&KernelInfo> {
        self.new.as_deref().or(self.old.as_deref())
    }

    /// The old and the new amount, for a change of a resource.
    pub(crate) fn amounts(&self) -> Option<(u32, u32)> {
        let DifferenceKind::Resource(resource) = self.kind else { return None };
        self.old.as_ref()?.get(resource).zip(self.new.as_ref()?.get(resource))
    }
}
