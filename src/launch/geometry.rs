//! A launch as a dry run takes it: sizes that a GPU can run, and the bytes of the arguments.

use std::ops::Range;

use hsa_sys::hsa_kernel_dispatch_packet_t;

use super::checker::Subject;
use super::extended::dimensions;
use super::layout::Hidden;
use super::pack::Packer;
use super::shape::{Shape, any_axis, volume};
use super::{ArgumentValue, Launch, LaunchChecker};
use crate::report::Report;
use crate::target::LARGEST_WORKGROUP;
use crate::verify::Verifier;

#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    /// In work-items.
    pub(crate) grid: [u32; 3],
    pub(crate) workgroup: [u32; 3],
    pub(crate) lds_bytes: u32,
    pub(crate) has_clusters: bool,
}

impl Geometry {
    /// `None` too if a dimension that the packet does not count has a size, since it is then not known what runs.
    pub(crate) fn of_packet(packet: &hsa_kernel_dispatch_packet_t) -> Option<Self> {
        let (shape, counted) = (Shape::of_packet(packet), usize::from(dimensions(packet)));
        let is_in_doubt = any_axis(|axis| axis >= counted && shape.grid[axis] | shape.workgroup[axis] != 1);
        Self::of(&shape).filter(|_| !is_in_doubt)
    }

    fn of(shape: &Shape) -> Option<Self> {
        let fits = (1..=LARGEST_WORKGROUP.into()).contains(&volume(shape.workgroup))
            && !any_axis(|axis| !(1..=u32::MAX.into()).contains(&shape.grid[axis]));
        let narrow = |sizes: [u64; 3]| sizes.map(|size| size as u32);
        let lds_bytes = shape.lds.try_into().ok().filter(|_| fits)?;
        let has_clusters = shape.cluster.is_some_and(|size| size != [1; 3]);
        Some(Self { grid: narrow(shape.grid), workgroup: narrow(shape.workgroup), lds_bytes, has_clusters })
    }
}

impl Verifier {
    /// As [`check_launch`](Self::check_launch), for a caller that has checked the arguments itself.
    pub(crate) fn check_sizes(&self, checker: &LaunchChecker, launch: &Launch) -> Report {
        let findings = checker.explain(Subject::Launch(launch, checker.lds.stated.larger().into()));
        self.launch_report(checker, findings, checker.doubtful_services(launch).into_iter())
    }

    /// As [`check_launch`](Self::check_launch), with the arguments. If that leaves a launch that can run, it writes as
    /// many of them as `kernarg` holds, which must be zeroed.
    pub(crate) fn lay_out(
        &self,
        checker: &LaunchChecker,
        launch: &Launch,
        arguments: &[ArgumentValue],
        kernarg: &mut [u8],
    ) -> (Report, Option<Geometry>) {
        let mut packer = Packer::new(checker, kernarg);
        packer.explicit(arguments);
        let (subject, arguments_fit) = (Subject::Launch(launch, packer.lds), packer.findings.is_empty());
        let findings = [checker.explain(subject), std::mem::take(&mut packer.findings)].concat();
        let report = self.launch_report(checker, findings, checker.doubtful_services(launch).into_iter());
        let shape = checker.examine(subject).0;
        let geometry = Geometry::of(&shape).filter(|_| arguments_fit && report.is_ok());
        if geometry.is_some() {
            packer.hidden(launch, &shape);
        }
        (report, geometry)
    }
}

impl LaunchChecker {
    /// The hidden arguments whose values do not follow from the launch.
    pub(crate) fn filled_by_the_runtime(&self) -> impl Iterator<Item = Range<u32>> {
        let is_runtimes = |source: &Hidden| matches!(source, Hidden::Service(_)) || source.comes_from_queue();
        let slots = self.layout.hidden.iter().filter(move |(_, source)| is_runtimes(source));
        slots.map(|(slot, _)| slot.offset..slot.offset.saturating_add(slot.size))
    }
}
