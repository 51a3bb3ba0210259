use std::collections::HashSet;
use std::num::IntErrorKind;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use hsa_loader::internal::*;
use hsa_loader::{
    CodeObject, DeviceLimits, Entry, Kernel, Launch, Report, Rule, Scan, Selection, Service, Severity,
    Target, Verifier,
};

use crate::escape::{shown, shown_path};
use crate::failure::Failure;
use crate::input::with_scan;
use crate::kernel_names;
use crate::options::{Checks, Format, FormatFlag};
use crate::outcome::{Outcome, Verdict};
use crate::output::{self, json, text};

const PLACES_SHOWN: usize = 8;

#[derive(Args)]
#[command(group(ArgGroup::new("size").required(true).args(["blocks", "grid"])))]
pub struct CheckLaunch {
    /// A code object, or anything that holds some
    file: PathBuf,
    /// The kernel's name: as it is stored, demangled, or without its parameters
    #[arg(long, value_name = "K")]
    kernel: String,
    /// Where several kernels have the name, take the one in this file, folder or bundle
    #[arg(long, value_name = "PLACE")]
    within: Option<String>,
    /// The device, such as gfx942 or gfx90a:xnack-
    #[arg(long, value_name = "T")]
    target: Target,
    /// The number of blocks, as in HIP: X[,Y[,Z]]
    #[arg(long, value_name = "N", value_parser = sizes)]
    blocks: Option<[u64; 3]>,
    /// The number of work-items, as in HSA and OpenCL: X[,Y[,Z]]
    #[arg(long, value_name = "N", value_parser = sizes)]
    grid: Option<[u64; 3]>,
    /// The work-items in a block: X[,Y[,Z]]
    #[arg(long, value_name = "N", value_parser = sizes)]
    block: [u64; 3],
    /// LDS on top of the kernel's fixed LDS
    #[arg(long, value_name = "BYTES", value_parser = number, default_value = "0")]
    dynamic_lds: u64,
    /// The size of the explicit arguments
    #[arg(long, value_name = "BYTES", value_parser = number)]
    arg_bytes: Option<u64>,
    /// Scratch for each work-item of a kernel whose stack is dynamic [default: 1024]
    #[arg(long, value_name = "BYTES", value_parser = number)]
    stack: Option<u64>,
    /// The host services that the launch supplies, or `none`. Without this flag, one that the kernel needs is only a
    /// warning, since HIP supplies it
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = service)]
    service: Vec<Supplied>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    checks: Checks,
}

#[derive(Clone, Copy)]
struct Supplied(Option<Service>);

fn service(text: &str) -> hsa_loader::Result<Supplied> {
    Ok(Supplied(if text.trim().eq_ignore_ascii_case("none") { None } else { Some(text.parse()?) }))
}

/// A number too large for 64 bits is too large for the GPU as well, so it is kept for the check to report.
fn number(text: &str) -> Result<u64, String> {
    let clean = text.trim().to_lowercase().replace('_', "");
    match clean.strip_prefix("0x").map_or_else(|| clean.parse(), |digits| u64::from_str_radix(digits, 16)) {
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(u64::MAX),
        parsed => parsed.map_err(|_| "it must be a whole number from 0 up, in decimal or with 0x".into()),
    }
}

fn sizes(text: &str) -> Result<[u64; 3], String> {
    let parts: Vec<_> = text.trim().trim_matches(['(', ')', '[', ']', '{', '}']).split(',').collect();
    let mut sizes = [1; 3];
    let places = sizes.get_mut(..parts.len()).ok_or("it must be X, X,Y or X,Y,Z")?;
    for (size, part) in places.iter_mut().zip(parts) {
        if part.starts_with('0') && part.len() == 3 && !part.starts_with("0x") {
            return Err("commas separate dimensions, not thousands".into());
        }
        *size = number(part).map_err(|problem| format!("{problem}; separate dimensions with commas"))?;
    }
    Ok(sizes)
}

impl CheckLaunch {
    pub fn run(self) -> Result<Verdict, Failure> {
        let (reports, kernels) = with_scan(&self.file, |scan| self.check(scan))??;
        let outcome = Outcome::of_scan(&self.file, reports);
        match self.format.format {
            Format::Json => json::print([json::outcome(&outcome)])?,
            Format::Text => output::print(|output| {
                text::findings(output, &outcome)?;
                text::not_checked(output, &outcome)?;
                let each = if kernels > 1 {
                    format!(", for each of {kernels} kernels of that name")
                } else {
                    String::new()
                };
                let subject = format!("the launch of `{}` on {}{each}", shown(&self.kernel), self.target);
                text::verdict(output, &outcome, &subject)
            })?,
        }
        outcome.conclusion()
    }

    /// The reports, and the number of kernels that the launch was checked for.
    fn check(&self, scan: Scan) -> Result<(Vec<Report>, usize), Failure> {
        let limits = DeviceLimits::of(self.target)?;
        let verifier = self.checks.verifier_from(|verifier| match self.service.is_empty() {
            true => verifier.warn(Rule::SERVICE_MISSING),
            false => verifier,
        });
        let selection = Selection::new(scan, self.target);
        let objects: Vec<_> = selection
            .entries()
            .filter(|entry| self.is_within(entry))
            .filter_map(|entry| Some((entry, CodeObject::parse(entry.bytes()).ok()?)))
            .collect();
        let kernels: Vec<(_, Kernel)> = objects
            .iter()
            .flat_map(|(entry, object)| object.kernels().map(move |kernel| (*entry, kernel)))
            .collect();
        let found = match kernel_names::find(&self.kernel, &kernels) {
            Ok(found) => found,
            Err(not_found) => return Ok((self.why_missing(not_found, &selection, &verifier)?, 0)),
        };
        self.refuse_namesakes(&found)?;
        let (mut reports, mut seen) = (Vec::<Report>::new(), HashSet::new());
        let mut launches = Vec::new();
        for (entry, kernel) in
            found.iter().filter(|(entry, kernel)| seen.insert((entry.bytes(), kernel.index())))
        {
            let launch = verifier.check_launch(&kernel.launch_checker(&limits), &self.launch());
            // What is wrong with the launch is said once.
            let is_new = !launches.contains(&launch);
            launches.extend(is_new.then(|| launch.clone()));
            reports.push(verifier.with_code_of(kernel, verifier.check_entry(entry)).merge(if is_new {
                launch
            } else {
                Report::default()
            }));
        }
        let is_elsewhere = |entry: &&Entry| !found.iter().any(|(own, _)| std::ptr::eq(*own, *entry));
        let whole: HashSet<_> = (objects.iter().filter(|(_, object)| !object.may_hide_kernels()))
            .map(|(entry, _)| std::ptr::from_ref(*entry))
            .collect();
        let may_hide_kernels = |entry: &&Entry| !whole.contains(&std::ptr::from_ref(*entry));
        let damaged = selection
            .entries()
            .filter(|entry| self.is_within(entry))
            .filter(is_elsewhere)
            .filter(may_hide_kernels);
        let problems = selection
            .problems()
            .iter()
            .cloned()
            .chain(damaged.map(|entry| Verifier::new().check_entry(entry)));
        reports.extend(self.problems_elsewhere(&problems.collect::<Vec<_>>()));
        Ok((reports, found.len()))
    }

    fn place(&self, entry: &Entry) -> String {
        let steps: Vec<_> = entry.within().iter().map(|step| shown(step)).collect();
        if steps.is_empty() { shown_path(&self.file) } else { steps.join(" › ") }
    }

    /// `bundle 1` does not mean `bundle 12`.
    fn is_within(&self, entry: &Entry) -> bool {
        let parts = |text: &str| -> Vec<String> {
            text.split(['/', '›'])
                .map(str::trim)
                .filter(|part| !matches!(*part, "" | "."))
                .map(String::from)
                .collect()
        };
        let wanted = parts(self.within.as_deref().unwrap_or_default());
        let steps: Vec<_> = entry.within().iter().map(|step| shown(step)).collect();
        let way = [shown_path(&self.file), steps.join("/")].join("/");
        wanted.is_empty() || parts(&way).windows(wanted.len()).any(|window| window == wanted)
    }

    /// Copies that are launched alike are all checked. Among others, only the user knows which is meant.
    fn refuse_namesakes(&self, found: &[&(&Entry, Kernel)]) -> Result<(), Failure> {
        let mut differences = found
            .iter()
            .enumerate()
            .filter_map(|(index, (_, kernel))| Some((index, found[0].1.launch_difference(kernel)?)));
        let Some((index, what)) = differences.next() else { return Ok(()) };
        let shown_ones = [0, index].into_iter().chain((1..found.len()).filter(|other| *other != index));
        let places: String = shown_ones
            .take(PLACES_SHOWN)
            .map(|index| format!("\n  {}", self.place(found[index].0)))
            .collect();
        Err(Failure(format!(
            "{} kernels are named `{}`, and differ in their {what}; choose one with --within, such as:{places}",
            found.len(),
            shown(&self.kernel)
        )))
    }

    /// Once the kernel is found, a damaged part is no fault of the launch, though it may hold a namesake.
    /// Other bundles need not have the target.
    fn problems_elsewhere(&self, problems: &[Report]) -> Vec<Report> {
        let errors = problems
            .iter()
            .flat_map(Report::findings)
            .filter(|it| it.severity() == Severity::Error && it.rule() != Rule::FILE_UNREADABLE);
        let lenient = self.checks.verifier_from(|verifier| {
            errors
                .fold(verifier, |verifier, finding| verifier.warn(finding.rule()))
                .allow(Rule::TARGET_MISSING)
        });
        let reports = problems.iter().map(|problem| lenient.reweigh(problem));
        reports.filter(|report| !report.findings().is_empty() || report.not_opened().is_some()).collect()
    }

    /// The kernel may well be in a part that is damaged, or built for other targets. Whatever the flags say, no launch
    /// passes unchecked: with no error to report, this is a failure.
    fn why_missing(
        &self,
        not_found: Failure,
        selection: &Selection,
        verifier: &Verifier,
    ) -> Result<Vec<Report>, Failure> {
        let entries = selection.entries().filter(|entry| self.is_within(entry));
        let damaged = entries.map(|entry| verifier.check_entry(entry)).filter(|report| !report.is_ok());
        let problems: Vec<_> =
            selection.problems().iter().map(|it| verifier.reweigh(it)).chain(damaged).collect();
        if !problems.iter().all(Report::is_ok) {
            return Ok(problems);
        }
        let within =
            self.within.as_ref().map(|place| format!("within `{}`, ", shown(place))).unwrap_or_default();
        let unreached = selection.problems().iter().flat_map(Report::findings).next();
        let doubt = unreached.map(|finding| {
            format!("\nthe launch was not checked, and the cause may be that {}", finding.message())
        });
        Err(Failure(within + &not_found.0 + &doubt.unwrap_or_default()))
    }

    fn launch(&self) -> Launch {
        let launch = match self.blocks {
            Some(blocks) => Launch::blocks(blocks, self.block),
            None => Launch::work_items(self.grid.unwrap_or_default(), self.block),
        };
        let launch =
            self.arg_bytes.into_iter().fold(launch.dynamic_lds(self.dynamic_lds), Launch::argument_bytes);
        let launch = self.stack.into_iter().fold(launch, Launch::stack);
        // Only whether a pointer is null is checked.
        self.service
            .iter()
            .filter_map(|supplied| supplied.0)
            .fold(launch, |launch, service| launch.service(service, 1))
    }
}
