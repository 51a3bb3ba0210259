//! Checks a launch of a kernel that is given by name, in whatever file holds it.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::{DeviceLimits, Launch};
use crate::base::text::{escaped, escaped_path};
use crate::code_object::{Kernel, TritonLaunch};
use crate::error::{Error, Result};
use crate::input::{Inputs, Object, Outcome, Selection};
use crate::namesakes::kernels_named;
use crate::report::{Finding, Purpose, Report};
use crate::rule::{Rule, Severity};
use crate::target::Target;
use crate::verify::Verifier;

const PLACES_SHOWN: usize = 8;

/// Which kernel of a file is launched, and on what.
#[derive(Clone, Debug)]
pub struct KernelQuery {
    pub(crate) name: String,
    pub(crate) device: Target,
    within: Option<String>,
    is_through_hip: bool,
}

/// What [`Verifier::check_launch_in`] found.
#[derive(Clone, Debug)]
pub struct LaunchOutcome {
    pub(crate) query: KernelQuery,
    /// The name of each kernel that was checked, as a finding has it.
    kernels: Vec<KernelName>,
    /// What Triton's JSON file beside the first of them says.
    pub(crate) triton: Option<TritonLaunch>,
    outcome: Outcome,
}

impl KernelQuery {
    /// `name` is the stored one, the demangled one, or that without parameters, template arguments or namespace.
    pub fn new(name: impl Into<String>, device: Target) -> Self {
        Self { name: name.into(), device, within: None, is_through_hip: true }
    }

    /// Where several kernels have the name, takes the one in this file, folder or bundle.
    #[must_use]
    pub fn within(self, place: impl Into<String>) -> Self {
        Self { within: Some(place.into()), ..self }
    }

    /// Whether HIP makes the launch, which is the default. HIP supplies the host services that a kernel needs, so one
    /// that the [`Launch`] lacks is then only a warning.
    #[must_use]
    pub fn through_hip(self, is_through_hip: bool) -> Self {
        Self { is_through_hip, ..self }
    }

    /// `bundle 1` does not mean `bundle 12`.
    fn is_within(&self, input: &Path, object: &Object) -> bool {
        let parts = |text: &str| -> Vec<String> {
            let parts = text.split(['/', '›']).map(str::trim);
            parts.filter(|part| !matches!(*part, "" | ".")).map(String::from).collect()
        };
        let wanted = parts(self.within.as_deref().unwrap_or_default());
        let way = || parts(&format!("{}/{}", escaped_path(input), steps_to(object)));
        wanted.is_empty() || way().windows(wanted.len()).any(|window| window == wanted)
    }
}

impl LaunchOutcome {
    /// The reports on the launch, on the kernel's object, and on parts of the input that could not be read.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// How many kernels of that name the launch was checked for. It is 0 where an error kept the kernel from being found.
    pub fn kernel_count(&self) -> usize {
        self.kernels.len()
    }

    /// Whether there are errors, and all are in kernels that are not launched.
    pub(crate) fn fails_only_for_other_kernels(&self) -> bool {
        let is_other = |name: &str| self.kernels.iter().all(|own| own.as_deref() != Some(name));
        let findings = self.outcome.reports().flat_map(|(_, report)| report.findings());
        let mut errors = findings.filter(|finding| finding.severity() == Severity::Error);
        !self.outcome.is_ok()
            && !self.kernels.is_empty()
            && errors.all(|error| error.kernel().is_some_and(is_other))
    }
}

/// Gives the launch, which may take parts from the JSON file beside a Triton kernel.
pub(crate) type LaunchOf<'l> = &'l dyn Fn(Option<&TritonLaunch>) -> Result<Launch>;
type KernelName = Option<Arc<str>>;
type Found<'k, 'a> = (&'k Object<'a>, Kernel<'k>);

impl Verifier {
    /// Picks the device's code from one input, verifies the kernel's object and checks the launch, as
    /// `hsa-loader check-launch` does. Kernels that share the name and are launched alike are all checked.
    ///
    /// ```
    /// use hsa_loader::{Inputs, KernelQuery, Launch, Verifier};
    ///
    /// let (input, kernel) = (Inputs::new().path("examples/saxpy.hsaco"), KernelQuery::new("saxpy", "gfx942".parse()?));
    /// let check = |block| Verifier::new().check_launch_in(&input, &kernel, &Launch::blocks([4], [block]));
    /// assert!(check(256)?.outcome().is_ok());
    /// assert!(!check(2048)?.outcome().is_ok());
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotFound`] if no kernel has the name and no error explains that, and [`Error::InvalidInput`] if it
    /// stands for kernels that are launched differently. So a launch that was not checked never passes.
    pub fn check_launch_in(
        &self,
        input: &Inputs,
        kernel: &KernelQuery,
        launch: &Launch,
    ) -> Result<LaunchOutcome> {
        self.check_launches_in(input, kernel, &|_| Ok(*launch))
    }

    pub(crate) fn check_launches_in(
        &self,
        input: &Inputs,
        kernel: &KernelQuery,
        launch: LaunchOf,
    ) -> Result<LaunchOutcome> {
        self.check_kernels_in(input, kernel, launch, |verifier, kernel, device, launch, _| {
            let mut report = verifier.check_launch(&verifier.launch_checker(kernel, device), launch);
            report.not_checked.push("memory accesses: a dry run needs the arguments' values".into());
            report
        })
    }

    /// `check` gives the report on the launch of one kernel.
    pub(crate) fn check_kernels_in(
        &self,
        input: &Inputs,
        kernel: &KernelQuery,
        launch_of: LaunchOf,
        mut check: impl FnMut(&Verifier, &Kernel, &DeviceLimits, &Launch, Option<&TritonLaunch>) -> Report,
    ) -> Result<LaunchOutcome> {
        input.with_only_scan(|name, scan| {
            let limits = DeviceLimits::of(kernel.device)?;
            let Selection { entries, problems } = Selection::new(scan, kernel.device);
            let objects = entries.into_iter().map(|entry| Object::new(name, entry));
            let objects = objects.filter(|object| kernel.is_within(name, object)).collect();
            let verifier = match kernel.is_through_hip {
                true => self.clone().by_default(Rule::SERVICE_MISSING, Some(Severity::Warning)),
                false => self.clone(),
            };
            let search = Search { verifier, query: kernel, objects, problems };
            let mut first_triton = None;
            let (reports, kernels) = search.check(|kernel, triton| {
                let launch = launch_of(triton.as_ref())?;
                let Some(triton) = triton else {
                    return Ok(check(&search.verifier, kernel, &limits, &launch, None));
                };
                // Triton launches through HIP, and its asynchronous loads make LLVM declare every service.
                let verifier = match search.query.is_through_hip {
                    true => self.clone().by_default(Rule::SERVICE_MISSING, None),
                    false => self.clone(),
                };
                let report = check(&verifier, kernel, &limits, &launch, Some(&triton));
                Ok(verifier.with_triton_mismatches(
                    kernel,
                    (&launch, first_triton.get_or_insert(triton)),
                    report,
                ))
            })?;
            Ok(LaunchOutcome {
                query: kernel.clone(),
                kernels,
                triton: first_triton,
                outcome: Outcome::of(name, reports),
            })
        })
    }
}

struct Search<'a> {
    verifier: Verifier,
    query: &'a KernelQuery,
    objects: Vec<Object<'a>>,
    /// Why the device does not get all of the input.
    problems: Vec<Report>,
}

impl<'a> Search<'a> {
    /// The reports, and the kernels that the launch was checked for.
    fn check(
        &self,
        mut check_launch: impl FnMut(&Kernel, Option<TritonLaunch>) -> Result<Report>,
    ) -> Result<(Vec<Report>, Vec<KernelName>)> {
        let readable = self.objects.iter().filter_map(|object| Some((object, object.code_object()?)));
        let kernels: Vec<_> =
            readable.flat_map(|(object, code)| code.kernels().map(move |kernel| (object, kernel))).collect();
        let found = match kernels_named(&self.query.name, &kernels) {
            Ok(found) => found,
            Err(message) => return Ok((self.why_missing(message)?, Vec::new())),
        };
        self.refuse_namesakes(&found)?;
        let (mut reports, mut seen, mut launches) = (Vec::new(), HashSet::new(), Vec::new());
        for (object, kernel) in
            found.iter().filter(|(object, kernel)| seen.insert((object.bytes(), kernel.index())))
        {
            let mut report = self.verifier.with_code_of(kernel, object.check(&self.verifier));
            let triton = object.triton_launch();
            let is_too_much_lds = |it: &Finding| it.rule() == Rule::LDS_LIMIT_EXCEEDED;
            let needs_too_much_lds = triton.is_some() && report.findings().iter().any(is_too_much_lds);
            let mut of_launch = check_launch(kernel, triton)?;
            of_launch.retain(|finding| !(needs_too_much_lds && is_too_much_lds(finding)));
            // What is wrong with the launch is said once.
            if !launches.contains(&of_launch) {
                launches.push(of_launch.clone());
                report = report.merge(of_launch);
            }
            reports.push(report);
        }
        reports.extend(self.problems_elsewhere(&found));
        Ok((reports, found.iter().map(|(_, kernel)| Finding::kept_name(kernel.name())).collect()))
    }

    /// Copies that are launched alike are all checked. Among others, only the user knows which is meant.
    fn refuse_namesakes(&self, found: &[&Found<'_, 'a>]) -> Result<()> {
        let of_triton = |object: &Object| object.triton_launch().map(|it| (it.dynamic_lds, it.block));
        let difference = |(index, (object, kernel)): (usize, &&Found<'_, 'a>)| {
            let by_triton = || {
                (of_triton(found[0].0) != of_triton(object)).then_some("LDS or block, as Triton states them")
            };
            Some((index, found[0].1.launch_difference(kernel).or_else(by_triton)?))
        };
        let Some((index, what)) = found.iter().enumerate().skip(1).find_map(difference) else {
            return Ok(());
        };
        let place = |index: usize| match steps_to(found[index].0) {
            steps if steps.is_empty() => format!("\n  {}", escaped_path(found[index].0.source())),
            steps => format!("\n  {steps}"),
        };
        let shown = [0, index].into_iter().chain((1..found.len()).filter(|other| *other != index));
        let (count, name, places) =
            (found.len(), escaped(&self.query.name), String::from_iter(shown.take(PLACES_SHOWN).map(place)));
        Err(Error::invalid_input(format!(
            "{count} kernels are named `{name}`, and differ in their {what}; choose one with --within, such as:{places}"
        )))
    }

    /// Once the kernel is found, a damaged part is no fault of the launch, though it may hold a namesake.
    /// Other bundles need not have the target.
    fn problems_elsewhere(&self, found: &[&Found<'_, 'a>]) -> Vec<Report> {
        let is_elsewhere = |object: &&Object<'a>| !found.iter().any(|(own, _)| std::ptr::eq(*own, *object));
        let damaged = self.objects.iter().filter(|object| object.may_hide_kernels()).filter(is_elsewhere);
        let damaged = damaged.map(|object| object.check(&Verifier::new()));
        let problems: Vec<_> = self.problems.iter().cloned().chain(damaged).collect();
        let errors = (problems.iter().flat_map(Report::findings))
            .filter(|it| it.severity() == Severity::Error && it.rule() != Rule::FILE_UNREADABLE);
        let lenient = errors
            .fold(self.verifier.clone().by_default(Rule::TARGET_MISSING, None), |verifier, error| {
                verifier.by_default(error.rule(), Some(Severity::Warning))
            });
        let reports = problems.iter().map(|problem| lenient.with_own_severities(problem, Purpose::Offline));
        reports.filter(|report| !report.findings().is_empty() || report.not_opened().is_some()).collect()
    }

    /// The kernel may well be in a part that is damaged, or built for other targets. Whatever the settings say, no
    /// launch passes unchecked: with no error to report, this fails.
    fn why_missing(&self, not_found: String) -> Result<Vec<Report>> {
        let damaged =
            self.objects.iter().map(|object| object.check(&self.verifier)).filter(|report| !report.is_ok());
        let problems = self.problems.iter().map(|it| self.verifier.with_own_severities(it, Purpose::Offline));
        let reports: Vec<_> = problems.chain(damaged).collect();
        if !reports.iter().all(Report::is_ok) {
            return Ok(reports);
        }
        let within = self.query.within.as_ref().map(|place| format!("within `{}`, ", escaped(place)));
        let doubt = self.problems.iter().flat_map(Report::findings).next().map(|finding| {
            format!("\nthe launch was not checked, and the cause may be that {}", finding.message())
        });
        Err(Error::NotFound { message: within.unwrap_or_default() + &not_found + &doubt.unwrap_or_default() })
    }
}

/// From the input to the object.
fn steps_to(object: &Object) -> String {
    object.entry.within().iter().map(|step| escaped(step)).collect::<Vec<_>>().join(" › ")
}
