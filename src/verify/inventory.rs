//! Sorts the objects of one input into units, each of which must have code for a device.

use std::path::{Component, Path};

use crate::base::group::grouped;
use crate::base::limits;
use crate::report::{Holder, ObjectKind, Report};
use crate::target::Target;

/// One object: the index of its file, and a report that says where it lies and what it is for.
#[derive(Clone, Copy)]
pub(super) struct Offer<'r> {
    /// Its index among all that were given.
    pub(super) index: usize,
    pub(super) file: usize,
    pub(super) report: &'r Report,
}

/// How well an offer suits a device. Later is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Portable,
    GenericFamily,
    /// With the count of features that it states, where those decide.
    OwnProcessor(usize),
}

impl<'r> Offer<'r> {
    /// What it is picked for, which a bundle's label decides.
    pub(super) fn target(&self) -> Option<Target> {
        self.report.origin.picked_as.or(self.report.target)
    }

    /// The file that it is in, also inside an archive or in a directory's scan.
    pub(super) fn library(&self) -> (usize, &'r [String]) {
        (self.file, self.report.file_steps())
    }

    /// Embedded code of version 1, which no finding speaks of.
    fn is_obsolete(&self) -> bool {
        let Report { origin, version, .. } = self.report;
        origin.holder == Holder::Embedded && !origin.is_labelled && version.is_none()
    }

    pub(super) fn fit(&self, device: Target) -> Option<Fit> {
        let origin = &self.report.origin;
        match self.target() {
            _ if self.is_obsolete() => None,
            _ if origin.is_portable => self.report.is_portable().then_some(Fit::Portable),
            // An unknown processor is no known device's. Of an object that cannot be read, the checks say more.
            None => (self.report.version.is_none() || !device.processor.is_known())
                .then_some(Fit::OwnProcessor(0)),
            Some(code) if !code.runs_on(device) => None,
            Some(code) if code.processor != device.processor => Some(Fit::GenericFamily),
            Some(code) if origin.holder == Holder::Kpack => {
                Some(Fit::OwnProcessor(code.xnack.iter().chain(&code.sramecc).count()))
            }
            Some(_) => Some(Fit::OwnProcessor(0)),
        }
    }

    pub(super) fn describe(&self) -> String {
        match (self.target(), self.report.kind) {
            (None, _) if self.report.is_portable() => "amdgcnspirv".into(),
            (Some(target), _) if self.is_obsolete() => format!("obsolete code for {target}"),
            (Some(target), Some(ObjectKind::CodeObject)) => target.to_string(),
            (Some(target), Some(kind)) => format!("{kind} for {target}"),
            (None, Some(ObjectKind::CodeObject)) => "an unknown processor".into(),
            (_, kind) => kind.map(|kind| kind.to_string()).unwrap_or_default(),
        }
    }
}

/// One bundle, or one bare object: alternatives, of which a device takes one.
pub(super) struct Bundle<'r>(pub(super) Vec<Offer<'r>>);

impl<'r> Bundle<'r> {
    /// HIP's choice: the best fit, and among equals the first.
    pub(super) fn best(&self, device: Target) -> Option<Offer<'r>> {
        self.0
            .iter()
            .rev()
            .filter_map(|offer| Some((offer.fit(device)?, *offer)))
            .max_by_key(|(fit, _)| *fit)
            .map(|(_, offer)| offer)
    }

    fn has_one_processor(&self) -> bool {
        let processor = |offer: &Offer| offer.target().map(|target| target.processor);
        self.0.iter().all(|offer| processor(offer).is_some() && processor(offer) == processor(&self.0[0]))
    }
}

/// A bundle that must serve every device itself, or per-target side files that must do so between them.
pub(super) struct Unit<'r> {
    /// The folder or host binary that holds the side files.
    pub(super) folder: Option<String>,
    pub(super) bundles: Vec<Bundle<'r>>,
}

impl<'r> Unit<'r> {
    pub(super) fn offers(&self) -> impl Iterator<Item = &Offer<'r>> {
        self.bundles.iter().flat_map(|bundle| &bundle.0)
    }

    pub(super) fn first(&self) -> Offer<'r> {
        self.bundles[0].0[0]
    }

    pub(super) fn chosen(&self, device: Target) -> impl Iterator<Item = Offer<'r>> {
        self.bundles.iter().filter_map(move |bundle| bundle.best(device))
    }
}

/// `paths` has each file's path below the input. The units come in the order of the input.
pub(super) fn units<'r>(paths: &[&Path], offers: impl Iterator<Item = Offer<'r>>) -> Vec<Unit<'r>> {
    let is_for_a_target =
        |offer: &Offer| offer.report.kind == Some(ObjectKind::CodeObject) || offer.report.origin.is_labelled;
    let bundles = grouped_or_alone(offers.filter(is_for_a_target), |offer| {
        let (within, origin) = (&offer.report.within[..], &offer.report.origin);
        match origin.holder {
            // A library's bundle is spread over an archive for each processor.
            Holder::Kpack => Some((usize::MAX, &within[within.len().saturating_sub(1)..])),
            _ => origin.is_labelled.then_some((offer.file, within)),
        }
    });
    let units = grouped_or_alone(bundles.map(|(_, offers)| Bundle(offers)), |bundle| {
        let Offer { file, report, .. } = bundle.0[0];
        let steps = report.within[..report.origin.file_steps].iter().map(Path::new);
        let parts: Vec<_> = [paths[file]]
            .into_iter()
            .chain(steps)
            .flat_map(Path::components)
            .filter(|part| *part != Component::CurDir)
            .collect();
        let parts: Vec<_> = parts.iter().map(|part| part.as_os_str().to_string_lossy()).collect();
        // Side files are named for their target, or lie in a folder that is.
        let first = parts.len().saturating_sub(limits::SIDE_FILE_DEPTH);
        let named = (first..parts.len()).find(|index| names_target(&parts[*index], bundle.0[0].target()));
        let named = named.unwrap_or(parts.len().saturating_sub(1));
        match report.origin.holder {
            Holder::File if !parts.is_empty() => Some(parts[..named].join("/")),
            Holder::Embedded => Some(parts.join("/")),
            _ => None,
        }
        .filter(|_| bundle.has_one_processor())
    });
    units.map(|(folder, bundles)| Unit { folder, bundles }).collect()
}

/// Whether a name has a processor in it, or is that of a product that the code runs on.
fn names_target(name: &str, code: Option<Target>) -> bool {
    name.to_ascii_lowercase().split("gfx").skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        || name.parse().ok().zip(code).is_some_and(|(device, code)| code.runs_on(device))
}

/// Items with the same key go together, and one without a key stays alone.
fn grouped_or_alone<T, K: Clone + Eq + std::hash::Hash>(
    items: impl Iterator<Item = T>,
    key: impl Fn(&T) -> Option<K>,
) -> impl Iterator<Item = (Option<K>, Vec<T>)> {
    let groups = grouped(items.enumerate().map(|(index, item)| (key(&item).ok_or(index), item)));
    groups.into_iter().map(|(key, items)| (key.ok(), items))
}
