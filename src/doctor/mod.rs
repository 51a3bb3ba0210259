//! Why ROCm does not work on this machine, and whether some programs and packages will run on it.

mod checkup;
mod child;
mod packages;
mod selection;
mod tensile;
mod trial;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

pub use checkup::Checkup;
use selection::Selection;
use trial::Trial;

use crate::base::limits;
use crate::base::path_pattern::PathPattern;
use crate::error::{Error, Result};
use crate::input::{Inputs, Outcome};
use crate::machine::{Area, Installation, Machine, Notes, VisibleGpu, examine_paths};
use crate::report::{Purpose, Subject};
use crate::rule::Topic;
use crate::verify::Verifier;

impl Topic {
    pub(crate) const DOCTOR: Self = Self(&[trial::RULES, packages::RULES]);
}

/// Examines the driver, the GPUs, the variables and the ROCm libraries, as `hsa-loader doctor` does. It changes
/// nothing, and loads no part of ROCm into this process.
///
/// ```
/// let checkup = hsa_loader::Doctor::new().path("examples/saxpy.hsaco").examine()?;
/// for finding in checkup.findings() {
///     println!("{finding}; {}", finding.help());
/// }
/// println!("HIP will see {} GPUs", checkup.gpus().len());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Doctor {
    paths: Vec<PathBuf>,
    excluded: Vec<PathPattern>,
    verifier: Verifier,
    command: Vec<OsString>,
    patience: Duration,
}

impl Default for Doctor {
    fn default() -> Self {
        Self::new()
    }
}

impl Doctor {
    /// For this machine, and the active Python environment if there is one.
    pub fn new() -> Self {
        Self {
            paths: Vec::new(),
            excluded: Vec::new(),
            verifier: Verifier::new(),
            command: Vec::new(),
            patience: limits::RUNTIME_START,
        }
    }

    /// Adds a program, a library, a package, a Python environment or a ROCm tree, in place of the active environment.
    #[must_use]
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    /// As [`Inputs::exclude`].
    #[must_use]
    pub fn exclude(mut self, pattern: PathPattern) -> Self {
        self.excluded.push(pattern);
        self
    }

    /// Takes the rules' severities from this verifier, and checks the paths with it, but for their machine code.
    #[must_use]
    pub fn verifier(self, verifier: Verifier) -> Self {
        Self { verifier, ..self }
    }

    /// Has the machine's runtime started once, in a process of its own. These words run the `hsa-loader` command.
    /// Without them, whether it starts is listed as not checked.
    #[must_use]
    pub fn start_runtime_with(self, command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), ..self }
    }

    /// How long the runtime may take to start, and a device file to open, before it counts as hung. The default is 20 seconds.
    #[must_use]
    pub fn wait(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Looks at everything. What is wrong with the machine is a finding.
    ///
    /// # Errors
    /// [`Error::Io`] if a path that was named cannot be read.
    pub fn examine(&self) -> Result<Checkup> {
        self.examine_with(Inputs::new())
    }

    /// As [`examine`](Self::examine). The paths are added to `inputs`, which may set the threads or follow the progress.
    pub fn examine_with(&self, inputs: Inputs) -> Result<Checkup> {
        self.paths
            .iter()
            .try_for_each(|path| fs::metadata(path).map(drop).map_err(|why| Error::io(path, why)))?;
        let (machine, own, mut notes) =
            (Machine::read_within(self.patience), Installation::of_this_process(), Notes::default());
        let selection = Selection::of(&self.paths, &self.excluded, &mut notes);
        let wanted = machine.wanted_targets(own.rocr.as_ref());
        let wanted_gpus = machine.wanted_gpus(own.rocr.as_ref());
        let of_paths =
            examine_paths(&selection.paths, &|file| selection.excludes(file), &wanted_gpus, &mut notes);

        let is_own =
            |it: &Installation| it.rocr.as_ref().map(|it| &it.path) == own.rocr.as_ref().map(|it| &it.path);
        let runtimes = Vec::from_iter(of_paths.iter().filter(|it| it.rocr.is_some()));
        let needs_own = runtimes.is_empty() || runtimes.iter().any(|it| is_own(it));
        let used =
            runtimes.iter().copied().max_by_key(|it| it.rocr.as_ref().map(|it| it.release)).unwrap_or(&own);
        let (rocr, hip) = (used.rocr.as_ref(), used.hip.as_ref());
        machine.check(rocr, &mut notes);

        let mut on_own = Notes::default();
        own.examine(&wanted_gpus, &mut on_own);
        let trial = match machine.is_hung {
            true => Trial::NotMade("the driver hangs".into()),
            false => Trial::run(&own, &self.command, self.patience),
        };
        let of_rocr = trial.correct(machine.rocr_gpus(rocr), is_own(used), &mut notes);
        let (is_known, of_rocr) = (of_rocr.is_some(), of_rocr.unwrap_or_default());
        let order = machine.check_view(&of_rocr, rocr, hip, &mut notes);
        let gpus = Vec::from_iter(order.into_iter().map(|index| of_rocr[index].clone()));
        let is_expected = !own.loads || machine.rocr_gpus(own.rocr.as_ref()).is_none_or(|it| it.is_empty());
        trial.report(
            &machine,
            is_expected && (notes.has_error() || on_own.has_error()),
            !needs_own,
            &mut on_own,
        );
        notes.append(if needs_own {
            on_own
        } else {
            on_own.into_warnings("the paths bring a runtime of their own")
        });

        let scope = packages::Scope {
            paths: &selection.paths,
            installations: &of_paths,
            release: used.release(),
            wanted: &wanted,
        };
        let inputs = selection.excluded.iter().cloned().fold(inputs, Inputs::exclude);
        let outcome = scope.check(&self.verifier, inputs, &of_rocr, &gpus, &mut notes)?;
        Ok(self.conclude(machine, is_known.then_some(gpus), notes, outcome))
    }

    fn conclude(
        &self,
        machine: Machine,
        gpus: Option<Vec<VisibleGpu>>,
        mut notes: Notes,
        mut outcome: Outcome,
    ) -> Checkup {
        if !notes.mentions(Area::Variables) && gpus.as_ref().is_some_and(|it| !it.is_empty()) {
            notes.fine(Area::Variables, "none hides a GPU, or makes it pose as another");
        }
        let Notes { fine, unknown, findings, blocked, .. } = notes.in_order();
        outcome.blocked = blocked;
        let findings = findings.into_iter().map(|(_, finding)| finding);
        outcome.on_the_machine =
            Some(self.verifier.report_on(Subject::default(), Purpose::Offline, findings));
        Checkup {
            fine,
            not_checked: unknown,
            gpus,
            outcome,
            host: machine.host,
            variables: machine.variables.0,
        }
    }
}
