//! Picks a file's code for one device as HIP does, bundle by bundle.

use crate::container::{Damage, Entry, no_device_code, scan};
use crate::report::{Finding, ObjectKind, Report};
use crate::rule::Rule;
use crate::target::Target;

/// How well an entry suits a device. Later is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    GenericFamily,
    OwnProcessor,
}

fn fit(code: Option<Target>, device: Target) -> Option<Fit> {
    match code {
        // The checks, or else the runtime, will say what is wrong with an object that names no processor.
        None => Some(Fit::OwnProcessor),
        Some(code) if !code.runs_on(device) => None,
        Some(code) if code.processor == device.processor => Some(Fit::OwnProcessor),
        Some(_) => Some(Fit::GenericFamily),
    }
}

/// One bundle, or one object that stands alone.
#[derive(Debug)]
struct Choice<'a> {
    within: Vec<String>,
    best: Option<Entry<'a>>,
    fit: Option<Fit>,
    offered: Vec<String>,
}

/// The code in a file that one device would run: of each bundle, the entry for its own processor, or else for its
/// generic family, and among equals the first.
#[derive(Debug)]
pub struct Selection<'a> {
    file: &'a [u8],
    device: Target,
    choices: Vec<Choice<'a>>,
    /// Damage that may have cost the device its code.
    damage: Vec<Damage>,
}

impl<'a> Selection<'a> {
    /// Scans the file. Nothing is verified.
    pub fn new(file: &'a [u8], device: Target) -> Self {
        let mut selection = Self { file, device, choices: Vec::new(), damage: Vec::new() };
        for found in scan(file) {
            match found {
                Ok(entry) => selection.consider(entry, device),
                Err(damage) => selection.damage.extend(damage.concerns(device).then_some(damage)),
            }
        }
        selection
    }

    fn consider(&mut self, entry: Entry<'a>, device: Target) {
        if entry.label().is_none() || self.choices.last().is_none_or(|last| last.within != entry.within()) {
            self.choices.push(Choice {
                within: entry.within().into(),
                best: None,
                fit: None,
                offered: Vec::new(),
            });
        }
        let Some(choice) = self.choices.last_mut() else { return };
        let target = entry.target();
        let is_code_object = entry.kind() == ObjectKind::CodeObject;
        choice.offered.push(match target {
            Some(target) if is_code_object => target.to_string(),
            Some(target) => format!("{} for {target}", entry.kind()),
            None => entry.kind().to_string(),
        });
        let fit = fit(target, device).filter(|_| is_code_object);
        if fit > choice.fit {
            (choice.best, choice.fit) = (Some(entry), fit);
        }
    }

    /// The code objects that were picked, in the order of the file.
    pub fn entries(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.choices.iter().filter_map(|choice| choice.best.as_ref())
    }

    /// Why the device does not get everything: damaged containers, bundles with nothing for it, or a file with no
    /// device code. Empty if it does.
    pub fn problems(&self) -> Vec<Report> {
        let lacking: Vec<_> = self.choices.iter().filter(|choice| choice.best.is_none()).collect();
        let subject = match (lacking.len(), self.choices.len()) {
            (_, 1) => "the file has".into(),
            (lacking, all) => format!("{lacking} of {all} bundles have"),
        };
        let problem = match lacking.first() {
            _ if !self.damage.is_empty() => return self.damage.iter().map(Damage::report).collect(),
            Some(first) => Report::of_container(
                first.within.clone(),
                target_missing(&subject, self.device, &first.offered.join(", ")),
            ),
            None if self.choices.is_empty() => Report::of_container(Vec::new(), no_device_code(self.file)),
            None => return Vec::new(),
        };
        vec![problem]
    }
}

pub(crate) fn target_missing(subject: &str, device: Target, offered: &str) -> Finding {
    Finding::new(Rule::TARGET_MISSING, format!("{subject} no code for {device}, only {offered}"))
        .with_help(format!("rebuild with --offload-arch={}", device.processor))
}
