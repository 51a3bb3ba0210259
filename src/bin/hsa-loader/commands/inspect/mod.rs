mod brig;
mod json;
mod metadata;
mod pattern;
mod text;

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hsa_loader::internal::*;
use hsa_loader::{Name, Target};

use self::pattern::Pattern;
use crate::failure::Failure;
use crate::options::{Format, FormatFlag, Threads};
use crate::outcome::Verdict;
use crate::output;
use crate::output::names::short_name;
use crate::profile::{Profile, Resource};
use crate::survey::{Code, Object, Survey, survey};
use crate::target_names::distinct_names;

const NAMES_SUGGESTED: usize = 8;

#[derive(Args)]
pub struct Inspect {
    /// A code object, or anything that holds some
    path: PathBuf,
    /// Only kernels with this in their stored or demangled name, in any letter case; `*` stands for anything
    #[arg(long, value_name = "PATTERN")]
    kernel: Option<Pattern>,
    /// Only code that this device would run
    #[arg(long, value_name = "T")]
    target: Option<Target>,
    /// Order the kernels, with the worst first for a resource [default: as in the file]
    #[arg(long, value_enum, value_name = "COLUMN", ignore_case = true)]
    sort: Option<Column>,
    /// Print the argument layouts, even where there are more than a few kernels
    #[arg(long)]
    arguments: bool,
    /// Print the instructions of BRIG kernels
    #[arg(long)]
    instructions: bool,
    /// Print the metadata as it is stored, instead of the table
    #[arg(long)]
    metadata: bool,
    /// Print every kernel, rather than the first 100
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
}

#[derive(Clone, Copy, ValueEnum)]
enum Column {
    #[value(alias = "kernel")]
    Name,
    Target,
    Vgprs,
    Agprs,
    Sgprs,
    #[value(alias = "lds_bytes")]
    Lds,
    #[value(alias = "scratch_bytes")]
    Scratch,
    Spills,
    Occupancy,
}

/// What the flags leave of one object.
#[derive(Default)]
struct Selected {
    kernels: Vec<Profile>,
    /// The notes as JSON text, which is far smaller than its tree.
    metadata: Option<String>,
    /// A few of the names that the pattern left out.
    others: Vec<String>,
}

type Row<'a> = (&'a Object<Selected>, &'a Profile);

impl Inspect {
    pub fn run(self) -> Result<Verdict, Failure> {
        self.threads.start()?;
        let mut survey = survey(&self.path, |code, target| self.select(code, target))?;
        survey.outcome.shows_all = self.show_all;
        let mut rows: Vec<Row> = (survey.objects.iter())
            .flat_map(|object| object.contents.kernels.iter().map(move |kernel| (object, kernel)))
            .collect();
        if let Some(column) = self.sort {
            sort(&mut rows, column);
        }
        let verdict = survey.outcome.verdict();
        match self.why_nothing_matches(&survey).filter(|_| rows.is_empty()) {
            Some(why) if verdict == Verdict::Passed => return Err(Failure(why)),
            // What was asked for may be in the damaged part, so the findings decide the exit code.
            Some(why) => drop(writeln!(anstream::stderr(), "{why}")),
            None => {}
        }
        output::print(|output| match self.format.format {
            Format::Json => json::write(output, &survey, &rows, self.metadata),
            Format::Text => text::write(output, &survey, &rows, &self),
        })?;
        survey.outcome.conclusion()
    }

    fn wants(&self, built_for: Option<Target>) -> bool {
        self.target.is_none_or(|device| built_for.is_some_and(|target| target.runs_on(device)))
    }

    fn select(&self, code: Code, target: Option<Target>) -> Option<Selected> {
        let mut selected = Selected::default();
        let is_portable = matches!(code, Code::Intermediate { is_portable: true, .. });
        if !is_portable && !self.wants(target) {
            return Some(selected);
        }
        match code {
            Code::Machine(object) => {
                let used = LazyCell::new(|| object.register_use());
                for (index, kernel) in object.kernels().enumerate() {
                    self.offer(&mut selected, kernel.name(), || Profile {
                        used: used[index],
                        ..Profile::of(&kernel)
                    });
                }
                if self.metadata && (self.kernel.is_none() || !selected.kernels.is_empty()) {
                    let only = self.kernel.as_ref().map(|_| &selected.kernels[..]);
                    selected.metadata = Some(metadata::notes(object, only).to_string());
                }
            }
            Code::Intermediate { bytes, kernel_names, .. } => {
                let module = hsa_loader::brig::Module::parse(bytes);
                let mut kernels = module.iter().flat_map(|module| module.kernels());
                for name in kernel_names? {
                    let kernel = kernels.next();
                    self.offer(&mut selected, name.as_str().into(), || match kernel {
                        Some(kernel) => brig::profile(name.clone(), &kernel, self.instructions),
                        None => Profile::named(name.clone()),
                    });
                }
            }
        }
        Some(selected)
    }

    fn offer(&self, selected: &mut Selected, name: Name, profile: impl FnOnce() -> Profile) {
        let matches = |pattern: &Pattern| {
            pattern.matches(&name.to_string_lossy()) || pattern.matches(&name.demangled())
        };
        if self.kernel.as_ref().is_none_or(matches) {
            selected.kernels.push(profile());
        } else if selected.others.len() < NAMES_SUGGESTED {
            selected.others.push(name.demangled());
        }
    }

    fn why_nothing_matches(&self, survey: &Survey<Selected>) -> Option<String> {
        let objects = Some(&survey.objects).filter(|objects| !objects.is_empty())?;
        if let Some(device) = self.target.filter(|_| {
            !objects.iter().any(|object| object.outline.is_portable() || self.wants(object.target))
        }) {
            let present = distinct_names(objects.iter().map(|object| object.target));
            return Some(format!(
                "no code object runs on {device}; there is code for {}",
                present.join(", ")
            ));
        }
        let pattern = self.kernel.as_ref()?;
        let names: BTreeSet<_> = objects.iter().flat_map(|object| &object.contents.others).collect();
        let list: String =
            names.iter().take(NAMES_SUGGESTED).map(|name| format!("\n  {}", short_name(name, 100))).collect();
        let lead = if names.is_empty() { "there are none" } else { "the kernels include:" };
        Some(format!("no kernel matches {pattern}; {lead}{list}"))
    }
}

/// Unknown values come last.
fn sort(rows: &mut [Row], column: Column) {
    let mut most_first = |resources: &[Resource]| {
        rows.sort_by_key(|(_, kernel)| {
            let values = resources.iter().filter_map(|resource| kernel.get(*resource));
            Reverse(values.reduce(u32::saturating_add))
        })
    };
    match column {
        Column::Vgprs => most_first(&[Resource::Vgprs]),
        Column::Agprs => most_first(&[Resource::Agprs]),
        Column::Sgprs => most_first(&[Resource::Sgprs]),
        Column::Lds => most_first(&[Resource::Lds]),
        Column::Scratch => most_first(&[Resource::Scratch]),
        Column::Spills => most_first(&[Resource::VgprSpills, Resource::SgprSpills]),
        Column::Occupancy => {
            rows.sort_by_key(|(_, kernel)| kernel.get(Resource::Occupancy).unwrap_or(u32::MAX))
        }
        Column::Name => rows.sort_by_cached_key(|(_, kernel)| kernel.demangled()),
        Column::Target => rows.sort_by_cached_key(|(object, _)| target_order(object.target)),
    }
}
