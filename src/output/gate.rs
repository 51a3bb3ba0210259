//! What a project's settings, its patterns and its baseline did to an outcome. `docs/ci.md` lists the keys.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::findings::Findings;
use crate::base::name::Name;
use crate::base::text::{counted, escaped, escaped_path, with_commas};
use crate::input::{LeftOut, Outcome};
use crate::report::{BaselineUse, Identity, Rewrite, StaleEntry};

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
            let closed = match left_out.unopened {
                0 => String::new(),
                count => format!(" ({} known by name, and not decompressed)", with_commas(count as u64)),
            };
            lines.push(format!(
                "not checked: {} that {devices} cannot run{closed}",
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

    fn baseline(&self, BaselineUse { file, known, stale, rewrite }: &BaselineUse) -> Vec<String> {
        let file = file.as_deref().map(escaped_path);
        let mut lines = vec![match (file, rewrite) {
            (Some(file), Some(_)) => format!("baseline: recorded {} in {file}", counted(*known, "finding")),
            (Some(file), None) => format!("baseline: {}, from {file}", counted(*known, "known finding")),
            (None, _) => format!("baseline: {}", counted(*known, "known finding")),
        }];
        let mut listed = Vec::new();
        if let Some(Rewrite { dropped, kept }) = rewrite {
            let how = match self.options.shows_all || dropped.len() + kept.len() == 0 {
                true => "",
                false => "; --show-all lists them",
            };
            let (gone, others) = (counted(dropped.len(), "line"), counted(kept.len(), "line"));
            lines.push(format!(
                "baseline: dropped {gone}, and kept {others} that this run did not look for{how}"
            ));
            listed
                .extend(dropped.iter().map(|it| ("dropped ", it)).chain(kept.iter().map(|it| ("kept ", it))));
        } else {
            listed.extend(stale.iter().map(|it| ("", &it.identity)));
        }
        if !stale.is_empty() {
            let how = if self.options.shows_all { "" } else { "--show-all lists them, and " };
            let cure = match stale.iter().any(|it| it.is_of_version_1) {
                true => "a write keeps those of version 1: delete them unless they are another input's",
                false => "--write-baseline drops them",
            };
            let stale = counted(stale.len(), "stale line");
            lines.push(format!("baseline: {stale}, with findings that are gone; {how}{cure}"));
        }
        let describe = |(fate, Identity { file, rule, target, kernel, .. }): &(&str, &Identity)| {
            let place = [file].into_iter().chain(target).chain(kernel).map(|step| escaped(step));
            format!("  {fate}{} in {}", escaped(rule), place.collect::<Vec<_>>().join(" › "))
        };
        lines.extend(listed.iter().take(self.options.shown(listed.len(), 0)).map(describe));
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
