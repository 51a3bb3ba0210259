//! Picks a file's code for one device as HIP does, bundle by bundle.

use crate::container::{Damage, Entry, scan};
use crate::report::{Finding, ObjectKind};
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
pub(crate) struct Choice<'a> {
    pub(crate) within: Vec<String>,
    pub(crate) best: Option<Entry<'a>>,
    fit: Option<Fit>,
    offered: Vec<String>,
}

pub(crate) struct Selection<'a> {
    pub(crate) choices: Vec<Choice<'a>>,
    /// Damage that may have cost the device its code.
    pub(crate) damage: Vec<Damage>,
}

impl<'a> Selection<'a> {
    pub(crate) fn new(file: &'a [u8], device: Target) -> Self {
        let mut selection = Self { choices: Vec::new(), damage: Vec::new() };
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

    pub(crate) fn is_complete(&self) -> bool {
        self.damage.is_empty() && self.choices.iter().all(|choice| choice.best.is_some())
    }

    /// One finding for all the bundles that have nothing for the device, placed at the first.
    pub(crate) fn missing(&self, device: Target) -> Option<(&[String], Finding)> {
        let lacking: Vec<_> = self.choices.iter().filter(|choice| choice.best.is_none()).collect();
        let first = lacking.first()?;
        let subject = match (lacking.len(), self.choices.len()) {
            (_, 1) => "the file has".into(),
            (lacking, all) => format!("{lacking} of {all} bundles have"),
        };
        Some((&first.within, target_missing(&subject, device, &first.offered.join(", "))))
    }
}

pub(crate) fn target_missing(subject: &str, device: Target, offered: &str) -> Finding {
    Finding::new(Rule::TARGET_MISSING, format!("{subject} no code for {device}, only {offered}"))
        .with_help(format!("rebuild with --offload-arch={}", device.processor))
}
