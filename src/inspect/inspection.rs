//! The kernels that a query finds, in order.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::num::NonZero;

use super::kernel::{KernelInfo, Resource};
use super::query::{Column, Query, Selected, no_code_for, no_kernel_matches};
use super::survey::{ObjectInfo, Survey};
use crate::error::{Error, Result};
use crate::input::{Inputs, Outcome};
use crate::target::target_order;

/// The kernels that a [`Query`] found.
#[derive(Clone, Debug)]
pub struct Inspection {
    pub(crate) query: Query,
    pub(crate) survey: Survey<Selected>,
    /// The index of each kernel's object, and its own there.
    order: Vec<(usize, usize)>,
    pub(crate) threads: Option<NonZero<usize>>,
}

impl Inputs<'_> {
    /// Reads the kernels, as `hsa-loader inspect` does.
    ///
    /// # Errors
    /// [`Error::NotFound`], with what there is instead, if the query matches nothing and no damage could be the cause.
    /// Otherwise as for [`Verifier::check_inputs`](crate::Verifier::check_inputs).
    pub fn inspect(&self, query: &Query) -> Result<Inspection> {
        let survey = Survey::of(self, |object, code| query.select(object, code))?;
        let counts = survey.objects.iter().map(|(_, selected)| selected.kernels.len()).enumerate();
        let order =
            counts.flat_map(|(object, count)| (0..count).map(move |kernel| (object, kernel))).collect();
        let mut inspection = Inspection { query: query.clone(), survey, order, threads: self.threads };
        if let Some(column) = query.sort {
            inspection.sort(column);
        }
        match inspection.why_nothing_matches() {
            Some(message) if inspection.outcome().is_ok() => Err(Error::NotFound { message }),
            _ => Ok(inspection),
        }
    }
}

impl Inspection {
    /// Each kernel with its object.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = (&ObjectInfo, &KernelInfo)> {
        self.order.iter().map(|at| self.kernel_at(*at))
    }

    fn kernel_at(&self, (object, kernel): (usize, usize)) -> (&ObjectInfo, &KernelInfo) {
        let (object, selected) = &self.survey.objects[object];
        (object, &selected.kernels[kernel])
    }

    /// The findings on what could not be read. With an error among them, kernels may be missing.
    pub fn outcome(&self) -> &Outcome {
        &self.survey.outcome
    }

    /// What the figures leave out and why, a phrase each.
    pub fn not_checked(&self) -> Vec<&str> {
        let gaps = self.survey.objects.iter().filter_map(|(_, selected)| selected.not_checked.as_deref());
        BTreeSet::from_iter(gaps).into_iter().collect()
    }

    /// Where the query left no kernel, a sentence that says what the readable objects have instead.
    pub fn why_nothing_matches(&self) -> Option<String> {
        let objects = Some(&self.survey.objects).filter(|all| !all.is_empty() && self.order.is_empty())?;
        if let Some(device) = self.query.target
            && !objects.iter().any(|(object, _)| object.subject.runs_on(device))
        {
            return Some(no_code_for(device, objects.iter().map(|(object, _)| object.target())));
        }
        let pattern = self.query.kernel.as_ref()?;
        let names: BTreeSet<_> = objects.iter().flat_map(|(_, selected)| &selected.others).collect();
        Some(no_kernel_matches(pattern, names.into_iter()))
    }

    fn sort(&mut self, column: Column) {
        let mut order = std::mem::take(&mut self.order);
        let kernel = |at: &(usize, usize)| self.kernel_at(*at).1;
        let mut most_first = |resources: &[Resource]| {
            order.sort_by_key(|at| {
                let values = resources.iter().filter_map(|resource| kernel(at).get(*resource));
                Reverse(values.reduce(u32::saturating_add))
            })
        };
        match column {
            Column::Vgprs => most_first(&[Resource::Vgprs]),
            Column::Agprs => most_first(&[Resource::Agprs]),
            Column::Sgprs => most_first(&[Resource::Sgprs]),
            Column::Lds => most_first(&[Resource::LdsBytes]),
            Column::Scratch => most_first(&[Resource::ScratchBytes]),
            Column::Spills => most_first(&[Resource::VgprSpills, Resource::SgprSpills]),
            Column::Occupancy => order.sort_by_key(|at| kernel(at).occupancy.unwrap_or(u32::MAX)),
            Column::Name => order.sort_by_cached_key(|at| kernel(at).demangled()),
            Column::Target => order.sort_by_cached_key(|at| target_order(self.kernel_at(*at).0.target())),
        }
        self.order = order;
    }
}
