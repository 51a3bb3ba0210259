//! The table with which `verify` ends, and its records.

use std::cmp::Reverse;
use std::io::{self, Write};

use anstyle::Style;
use serde::Serialize;

use super::Options;
use crate::base::text::{counted, escaped, shortened};
use crate::input::{Outcome, Package, PackageKind, Status};
use crate::target::{Processor, Target};

const ROWS_SHOWN: usize = 24;
const NAME_WIDTH: usize = 44;
const LINE_WIDTH: usize = 120;

pub(super) struct PackageTable<'o> {
    targets: &'o [Target],
    packages: Vec<Package>,
}

#[derive(Serialize)]
pub(super) struct PackageRecord<'a> {
    name: &'a str,
    kind: &'static str,
    path: &'a str,
    processors: Vec<&'a str>,
    targets: Vec<AnswerRecord>,
}

#[derive(Serialize)]
struct AnswerRecord {
    target: String,
    status: &'static str,
    gfx_override: Option<String>,
}

impl Status {
    fn name(self) -> &'static str {
        match self {
            Self::NotNeeded => "not-needed",
            Self::Runs => "runs",
            Self::Uncertain => "uncertain",
            Self::Unknown => "unknown",
            Self::Errors => "errors",
            Self::Partly => "partly",
            Self::Missing => "missing",
        }
    }

    fn cell(self) -> &'static str {
        match self {
            Self::NotNeeded => "-",
            Self::Uncertain => "runs?",
            _ => self.name(),
        }
    }

    fn lacks_code(self) -> bool {
        self >= Self::Partly
    }

    fn style(self, options: Options) -> Style {
        match self {
            Self::NotNeeded => Style::new(),
            Self::Runs => options.palette().good,
            Self::Uncertain | Self::Unknown | Self::Partly => options.palette().warning,
            Self::Errors | Self::Missing => options.palette().error,
        }
    }
}

impl<'o> PackageTable<'o> {
    pub(super) fn of(outcome: &'o Outcome) -> Self {
        Self { targets: &outcome.targets, packages: outcome.packages() }
    }

    pub(super) fn packages(&self) -> &[Package] {
        &self.packages
    }

    /// Whether it says more than the summary does.
    pub(super) fn is_worth_showing(&self) -> bool {
        self.packages.len() * self.targets.len().max(1) > 1
    }

    pub(super) fn records(&self) -> Vec<PackageRecord<'_>> {
        let stand_ins = self.stand_ins();
        let answer = |package: &Package, column: usize| AnswerRecord {
            target: self.targets[column].to_string(),
            status: package.answers[column].status.name(),
            gfx_override: stand_ins[column]
                .filter(|it| gains(package, column, *it))
                .and_then(|it| it.override_version()),
        };
        let mut records = Vec::new();
        for package in &self.packages {
            let kind = match package.kind {
                PackageKind::Archive => "archive",
                PackageKind::Distribution => "distribution",
                PackageKind::File => "file",
                PackageKind::Folder => "folder",
            };
            let processors = package.processors.iter().map(Processor::name).collect();
            let targets = (0..self.targets.len()).map(|column| answer(package, column)).collect();
            records.push(PackageRecord {
                name: &package.name,
                kind,
                path: &package.path,
                processors,
                targets,
            });
        }
        records
    }

    /// For each target, the override that serves the most packages, if it gains any. A process has only one.
    fn stand_ins(&self) -> Vec<Option<Processor>> {
        let best = |(column, device): (usize, &Target)| {
            let helps =
                |other: &Processor| self.packages.iter().any(|package| gains(package, column, *other));
            let serves = |other: &Processor| {
                self.packages.iter().filter(|package| package.answers[column].runs_as.contains(other)).count()
            };
            device.processor.stand_ins().filter(helps).min_by_key(|other| Reverse(serves(other)))
        };
        self.targets.iter().enumerate().map(best).collect()
    }

    pub(super) fn write(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        // Where not all fit, the worst stay.
        let worst = |package: &Package| {
            (package.answers.iter().map(|it| it.status).max(), package.has_errors, package.has_unopened_parts)
        };
        let mut order = Vec::from_iter(0..self.packages.len());
        order.sort_by_key(|index| Reverse(worst(&self.packages[*index])));
        let rest = order.split_off(options.shown(order.len(), ROWS_SHOWN));
        order.sort_unstable();
        let rows = Vec::from_iter(order.iter().map(|index| &self.packages[*index]).map(|package| {
            (
                if options.shows_all { escaped(&package.name) } else { shortened(&package.name, NAME_WIDTH) },
                package,
            )
        }));
        let width = rows.iter().map(|(name, _)| name.chars().count()).fold("package".len(), usize::max);
        let stand_ins = self.stand_ins();
        match self.targets {
            [] => write_processors(output, options, width, &rows)?,
            _ => self.write_answers(output, options, width, &rows, &stand_ins)?,
        }
        if !rest.is_empty() {
            let all_run = rest
                .iter()
                .all(|index| matches!(worst(&self.packages[*index]).0, Some(it) if it <= Status::Runs));
            let (count, state) =
                (counted(rest.len(), "more package"), if all_run { ", with nothing missing" } else { "" });
            writeln!(output, "and {count}{state}; --show-all lists each")?;
        }
        for (status, legend) in [
            (Status::NotNeeded, "- another build is taken instead"),
            (Status::Uncertain, "? has code, but see the warnings and what was not checked"),
        ] {
            if rows.iter().flat_map(|(_, package)| &package.answers).any(|it| it.status == status) {
                writeln!(output, "{legend}")?;
            }
        }
        for (column, other) in stand_ins.iter().enumerate().filter_map(|(column, it)| Some((column, (*it)?)))
        {
            let loses = |package: &&Package| {
                let answer = &package.answers[column];
                matches!(answer.status, Status::Runs | Status::Uncertain) && !answer.runs_as.contains(&other)
            };
            let but = match self.packages.iter().filter(loses).count() {
                0 => String::new(),
                count => format!(", which may take the code from {}", counted(count, "other package")),
            };
            let (device, version) = (self.targets[column], other.override_version().unwrap_or_default());
            writeln!(output, "* has code for {device} under HSA_OVERRIDE_GFX_VERSION={version}{but}")?;
        }
        Ok(())
    }

    /// As many tables as it takes to keep the lines short.
    fn write_answers(
        &self,
        output: &mut dyn Write,
        options: Options,
        width: usize,
        rows: &[(String, &Package)],
        stand_ins: &[Option<Processor>],
    ) -> io::Result<()> {
        let strong = options.palette().strong;
        let names = Vec::from_iter(self.targets.iter().map(Target::to_string));
        let cell = names.iter().map(String::len).fold("missing*".len(), usize::max) + 2;
        let columns = Vec::from_iter(0..names.len());
        for columns in columns.chunks((LINE_WIDTH.saturating_sub(width) / cell).max(1)) {
            // The last cell of a line is not padded.
            let padded = |column: &usize, text: &str| {
                if columns.last() == Some(column) { text.into() } else { format!("{text:cell$}") }
            };
            let header: String = columns.iter().map(|column| padded(column, &names[*column])).collect();
            writeln!(output, "\n{strong}{:width$}  {header}{strong:#}", "package")?;
            for (name, package) in rows {
                write!(output, "{name:width$}  ")?;
                for column in columns {
                    let status = package.answers[*column].status;
                    let word = status.cell();
                    let mark = if stand_ins[*column].is_some_and(|it| gains(package, *column, it)) {
                        "*"
                    } else {
                        ""
                    };
                    let style = status.style(options);
                    write!(output, "{style}{}{style:#}", padded(column, &[word, mark].concat()))?;
                }
                writeln!(output)?;
            }
        }
        Ok(())
    }
}

/// Whether the package lacks code for the column's target, and would not under the override.
fn gains(package: &Package, column: usize, stand_in: Processor) -> bool {
    let answer = &package.answers[column];
    answer.status.lacks_code() && answer.runs_as.contains(&stand_in)
}

/// Three or more whose last digits count up are written as `gfx1030-1036`.
fn in_ranges(processors: &[Processor]) -> Vec<String> {
    let number = |it: &Processor| it.name().strip_prefix("gfx")?.parse::<u32>().ok();
    let runs = processors.chunk_by(|a, b| number(a).is_some_and(|a| a % 10 < 9 && number(b) == Some(a + 1)));
    let names = |run: &[Processor]| match run {
        [first, _, .., last] => vec![format!("{first}-{}", last.name().trim_start_matches("gfx"))],
        _ => run.iter().map(ToString::to_string).collect(),
    };
    runs.flat_map(names).collect()
}

/// With no target there is no verdict, only what each package was built for.
fn write_processors(
    output: &mut dyn Write,
    options: Options,
    width: usize,
    rows: &[(String, &Package)],
) -> io::Result<()> {
    let strong = options.palette().strong;
    writeln!(output, "\n{strong}{:width$}  result  has some code for{strong:#}", "package")?;
    for (name, package) in rows {
        let (word, status) = match package {
            Package { has_errors: true, .. } => ("errors", Status::Errors),
            Package { has_unopened_parts: true, .. } => ("unread", Status::Unknown),
            _ => ("ok", Status::Runs),
        };
        let mut lines = vec![String::new()];
        for processor in in_ranges(&package.processors) {
            match lines
                .last_mut()
                .filter(|line| line.is_empty() || width + 11 + line.len() + processor.len() <= LINE_WIDTH)
            {
                Some(line) => line.extend([if line.is_empty() { "" } else { " " }, &processor]),
                None => lines.push(processor),
            }
        }
        let list = if package.processors.is_empty() {
            "-".into()
        } else {
            lines.join(&format!("\n{:1$}", "", width + 10))
        };
        let style = status.style(options);
        writeln!(output, "{name:width$}  {style}{word:6}{style:#}  {list}")?;
    }
    writeln!(output, "--target native says which of them run on this machine")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_has_no_processor_that_is_not_there() {
        let names = "gfx908 gfx909 gfx90a gfx1030 gfx1031 gfx1032 gfx1034 gfx1035 gfx1100 gfx11-generic";
        let processors = Vec::from_iter(names.split(' ').map(|name| Processor::from_name(name).unwrap()));
        assert_eq!(in_ranges(&processors).join(" "), names.replace("gfx1030 gfx1031 gfx", "gfx1030-"));
    }
}
