//! What the user leaves out of a walk. It is recorded, since no verdict may seem to cover it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;

use crate::base::path_pattern::{InputPath, PathPattern};
use crate::container::Filter;
use crate::report::{ContainerKind, Finding, HasSubject, Report};
use crate::rule::Rule;
use crate::target::Target;

#[derive(Clone, Debug, Default)]
pub(crate) struct LeftOut {
    /// The outermost files and folders that were excluded. They go on through archives.
    pub(crate) paths: BTreeSet<PathBuf>,
    /// Each of those paths, with each pattern that matched it.
    pub(crate) causes: BTreeSet<(PathBuf, String)>,
    /// Each of the user's path patterns, and whether it had any effect.
    pub(crate) patterns: IndexMap<String, bool>,
    /// The devices whose code alone was looked at, if not all.
    pub(crate) only: Vec<Target>,
    /// The objects that are for other devices.
    pub(crate) objects: usize,
    /// Those among them that were not decompressed, since a name or a table says whose they are.
    pub(crate) unopened: usize,
}

impl LeftOut {
    pub(crate) fn add(&mut self, other: Self) {
        self.paths.extend(other.paths);
        self.causes.extend(other.causes);
        other.patterns.into_iter().for_each(|(pattern, has_effect)| self.note(pattern, has_effect));
    }

    pub(crate) fn note(&mut self, pattern: String, has_effect: bool) {
        *self.patterns.entry(pattern).or_default() |= has_effect;
    }

    pub(crate) fn idle_patterns(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().filter(|(_, has_effect)| !**has_effect).map(|(pattern, _)| pattern.as_str())
    }
}

/// The patterns at work on one input.
pub(super) struct Exclusion {
    patterns: Vec<PathPattern>,
    name: PathBuf,
    input: InputPath,
    left_out: Mutex<LeftOut>,
}

impl Exclusion {
    pub(super) fn new(patterns: &[PathPattern], name: &Path) -> Arc<Self> {
        let idle = patterns.iter().map(|pattern| (pattern.to_string(), false)).collect();
        Arc::new(Self {
            patterns: patterns.into(),
            name: name.into(),
            input: if patterns.is_empty() { InputPath::default() } else { InputPath::of(name) },
            left_out: Mutex::new(LeftOut { patterns: idle, ..LeftOut::default() }),
        })
    }

    /// `steps` lead from the input to a file or a folder. With none, it is the input itself.
    pub(super) fn excludes(&self, steps: &[&str]) -> bool {
        let matching: Vec<_> = self.patterns.iter().filter(|it| it.matches(&self.input, steps)).collect();
        if matching.is_empty() {
            return false;
        }
        let mut path = self.name.clone();
        path.extend(steps.iter().map(|step| step.trim_start_matches('/')));
        let mut left_out = self.left_out.lock().unwrap_or_else(PoisonError::into_inner);
        left_out.causes.extend(matching.iter().map(|pattern| (path.clone(), pattern.to_string())));
        left_out.paths.insert(path);
        matching.into_iter().for_each(|pattern| left_out.note(pattern.to_string(), true));
        true
    }

    pub(super) fn filter(self: &Arc<Self>) -> Filter {
        let exclusion = self.clone();
        match self.patterns.is_empty() {
            true => Filter::default(),
            false => Filter::excluding(move |path| exclusion.excludes(&[path])),
        }
    }

    /// Takes out what the scan's filter cannot: the code that a kpack archive holds for an excluded library, and the
    /// claim that the input has no device code.
    pub(super) fn finish<T: HasSubject>(&self, found: &mut Vec<Result<T, Report>>) -> LeftOut {
        found.retain(|it| {
            it.subject().origin.container != ContainerKind::Kpack
                || !self.excludes(&it.subject().file_steps())
        });
        let left_out = std::mem::take(&mut *self.left_out.lock().unwrap_or_else(PoisonError::into_inner));
        let says_empty = |report: &Report| {
            report.not_opened().is_none()
                && report.findings().iter().all(|it| it.rule() == Rule::NO_DEVICE_CODE)
        };
        if !left_out.paths.is_empty() && found.iter().all(|it| it.as_ref().is_err_and(says_empty)) {
            found.clear();
        }
        left_out
    }
}

/// A gate that has checked nothing must not pass.
pub(super) fn nothing_left() -> Finding {
    Finding::new(Rule::NO_DEVICE_CODE, "there is no AMDGPU code outside the paths that are excluded")
        .with_help("narrow --exclude, or `exclude` in the settings; --no-config ignores the settings")
}
