//! What a project's settings, its patterns and its baseline did to an outcome. `docs/ci.md` lists the keys.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::findings::Findings;
use crate::base::name::Name;
use crate::base::text::{counted, escaped, escaped_path};
use crate::input::{LeftOut, Outcome};
use crate::report::{BaselineUse, Identity, StaleEntry};

const PATHS_SHOWN: usize = 5;

impl Findings<'_> {
    pub(super) fn write_gate(&self, output: &mut dyn Write) -> io::Result<()> {
        self.gate_lines().iter().try_for_each(|line| writeln!(output, "{line}"))
    }

    /// Escaped. There are none unless the user has set something.
    pub(super) fn gate_lines(&self) -> Vec<String> {
        let Outcome { left_out, settings_file, baseline, .. } = self.outcome;
        let mut lines = Vec::from_iter(self.excluded(left_out));
        if left_out.objects > 0 {
            let devices = left_out.only.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
            lines.push(format!(
                "not checked: {} that {devices} cannot run",
                counted(left_out.objects, "object")
            ));
        }
        let idle: Vec<_> = left_out.idle_patterns().map(|pattern| Name::from(pattern).quoted()).collect();
        lines.extend((!idle.is_empty()).then(|| format!("patterns with no effect: {}", idle.join(", "))));
        lines.extend(settings_file.iter().map(|file| format!("settings: {}", escaped_path(file))));
        lines.extend(baseline.iter().flat_map(|baseline| self.baseline(baseline)));
        lines
    }

    fn excluded(&self, LeftOut { paths, .. }: &LeftOut) -> Option<String> {
        let shown = self.options.shown(paths.len(), PATHS_SHOWN);
        let mut names: Vec<_> = paths.iter().take(shown).map(|path| escaped_path(path)).collect();
        names.extend((shown < paths.len()).then(|| format!("and {}", counted(paths.len() - shown, "other"))));
        (shown > 0).then(|| format!("excluded: {}", names.join(", ")))
    }

    fn baseline(
        &self,
        BaselineUse { file, is_new, known, stale, out_of_scope }: &BaselineUse,
    ) -> Vec<String> {
        let file = file.as_deref().map(escaped_path);
        let mut lines = vec![match (file, is_new) {
            (Some(file), true) => format!("baseline: recorded {} in {file}", counted(*known, "finding")),
            (Some(file), false) => format!("baseline: {}, from {file}", counted(*known, "known finding")),
            (None, _) => format!("baseline: {}", counted(*known, "known finding")),
        }];
        if !stale.is_empty() {
            let how = if self.options.shows_all { "" } else { "--show-all lists them, and " };
            let stale = counted(stale.len(), "stale line");
            lines.push(format!(
                "baseline: {stale}, with findings that are gone; {how}--write-baseline drops them"
            ));
        }
        if *is_new && *out_of_scope > 0 {
            let kept = counted(*out_of_scope, "line");
            lines.push(format!("baseline: kept {kept} that these paths and flags do not look for; to start anew, delete the file"));
        }
        let describe = |StaleEntry { identity, .. }: &StaleEntry| {
            let Identity { file, rule, target, kernel, .. } = identity;
            let place = [file].into_iter().chain(target).chain(kernel).map(|step| escaped(step));
            format!("  {} in {}", escaped(rule), place.collect::<Vec<_>>().join(" › "))
        };
        lines.extend(stale.iter().take(self.options.shown(stale.len(), 0)).map(describe));
        lines
    }
}

/// A document has each key only if the user has set what it is about.
#[derive(Serialize)]
pub(super) struct GateRecord<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    settings: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    left_out: Option<LeftOutRecord<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<BaselineRecord<'a>>,
}

#[derive(Serialize)]
struct LeftOutRecord<'a> {
    paths: Vec<Cow<'a, str>>,
    objects: usize,
    idle_patterns: Vec<&'a str>,
}

#[derive(Serialize)]
struct BaselineRecord<'a> {
    file: Option<Cow<'a, str>>,
    known: usize,
    stale: &'a [StaleEntry],
}

impl<'a> GateRecord<'a> {
    pub(super) fn of(Outcome { left_out, settings_file, baseline, .. }: &'a Outcome) -> Self {
        Self {
            settings: settings_file.as_deref().map(Path::to_string_lossy),
            left_out: (!left_out.patterns.is_empty() || !left_out.only.is_empty()).then(|| LeftOutRecord {
                paths: left_out.paths.iter().map(|path| path.to_string_lossy()).collect(),
                objects: left_out.objects,
                idle_patterns: left_out.idle_patterns().collect(),
            }),
            baseline: baseline.as_ref().map(|BaselineUse { file, known, stale, .. }| BaselineRecord {
                file: file.as_deref().map(Path::to_string_lossy),
                known: *known,
                stale,
            }),
        }
    }
}
