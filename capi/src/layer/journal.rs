//! Counts what the layer sees in this process, caps repeats, and writes the rest out.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use hsa_loader::internal::*;
use hsa_loader::{Name, Report, Rule, Severity};
use serde_json::json;

use super::event::{Action, Event, Problem, Summary};
use super::settings::SETTINGS;
use crate::panics::lock;

const SHOWN_PER_RULE: u64 = 10;
const FORMAT_VERSION: u32 = 1;

pub static JOURNAL: Journal = Journal { process: AtomicU32::new(0), pages: LazyLock::new(Mutex::default) };

pub struct Journal {
    /// The process that ROCr loaded the layer in. A child of `fork` must not sum its parent up.
    process: AtomicU32,
    pages: LazyLock<Mutex<Pages>>,
}

#[derive(Default)]
struct Pages {
    summary: Summary,
    shown: HashSet<(Rule, Option<String>, String)>,
    queues: Vec<Arc<QueueCounts>>,
    log_has_failed: bool,
    /// Telling fails while the process has no descriptor to spare, so it is tried until it has worked.
    has_told_of_error: bool,
    sight: Sight,
}

/// Whether every dispatch may be passing the layer by. `run` hears of each change, since a process can end abruptly.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Sight {
    #[default]
    EveryQueue,
    /// The runtime can make queues that the layer does not see.
    SomeQueues,
    /// And code has been loaded, with no queue in sight.
    NoQueueYet,
    /// The program makes its queues in a way that the layer knows.
    Watching,
}

/// Why all or part of a dispatch goes unchecked.
#[derive(Clone, Copy)]
pub enum DispatchGap {
    ForeignKernel,
    VendorPacket,
    Kernarg,
}

const DISPATCH_GAPS: [&str; 3] = [
    "dispatches of kernels that came from no object that the layer could read",
    "vendor-specific packets of an unknown format",
    "hidden arguments outside ROCr's pools of host memory; under HIP, set HIP_FORCE_DEV_KERNARG=0",
];

/// What a queue counts with no lock. Only the thread that holds the queue writes it, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
pub struct QueueCounts {
    checked: AtomicU64,
    gaps: [AtomicU64; DISPATCH_GAPS.len()],
}

#[inline(always)]
fn bump(counter: &AtomicU64) -> u64 {
    let before = counter.load(Ordering::Relaxed);
    counter.store(before + 1, Ordering::Relaxed);
    before
}

impl QueueCounts {
    #[inline(always)]
    pub fn checked(&self) {
        bump(&self.checked);
    }

    pub fn gap(&self, gap: DispatchGap) {
        if bump(&self.gaps[gap as usize]) == 0 {
            lock(&JOURNAL.pages).gap(DISPATCH_GAPS[gap as usize], 0);
        }
    }

    fn add_to(&self, summary: &mut Summary) {
        summary.dispatches += self.checked.load(Ordering::Relaxed);
        for (what, count) in DISPATCH_GAPS.into_iter().zip(&self.gaps) {
            summary.gaps.entry(what.into()).and_modify(|sum| *sum += count.load(Ordering::Relaxed));
        }
    }
}

/// Opened for each line, because programs close descriptors that they do not know, and processes share the file.
fn append(path: &Path, line: &str) -> io::Result<()> {
    File::options().append(true).create(true).open(path)?.write_all(format!("{line}\n").as_bytes())
}

fn say(text: &str) {
    // There is nowhere left to report a failure to write this.
    let _ = io::stderr().write_all(format!("hsa-loader: {text}\n").as_bytes());
}

/// Whether every `hsa-loader run` around this process was reached. The process may well outlive them.
fn tell_commands(word: &str) -> bool {
    SETTINGS.commands.iter().filter(|command| command.tell(word).is_err()).count() == 0
}

impl Pages {
    fn write(&mut self, Event { text, name, mut members }: Event) {
        say(&text);
        let Some(path) = SETTINGS.log_file.as_deref().filter(|_| !self.log_has_failed) else { return };
        let mut line = json!({"format_version": FORMAT_VERSION, "event": name, "pid": process::id()});
        if let Some((line, members)) = line.as_object_mut().zip(members.as_object_mut()) {
            line.append(members);
        }
        // The command has the log open, and writes for a process whose user may not.
        let line = line.to_string();
        let pass_on =
            || SETTINGS.commands.iter().any(|it| it.has_log && it.tell(&format!("log {line}")).is_ok());
        if let Err(error) = append(path, &line)
            && !pass_on()
        {
            say(&format!("warning: cannot write {}: {error}", Name::from(&*path.to_string_lossy())));
            self.log_has_failed = true;
        }
    }

    fn gap(&mut self, what: &str, count: u64) {
        if !self.summary.gaps.contains_key(what) {
            self.write(Event::gap(what));
        }
        *self.summary.gaps.entry(what.into()).or_default() += count;
    }

    fn tell_of_errors(&mut self) {
        if self.summary.errors > 0 && !self.has_told_of_error {
            self.has_told_of_error = tell_commands("error");
        }
    }

    fn problem(&mut self, problem: &Problem, action: Action) {
        let is_error = problem.severity == Severity::Error;
        *if is_error { &mut self.summary.errors } else { &mut self.summary.warnings } += 1;
        self.tell_of_errors();
        let count = self.summary.rules.entry(problem.rule.name()).or_default();
        count.found += 1;
        let key = || (problem.rule, problem.kernel().map(String::from), problem.message.into());
        if SETTINGS.show_all || (count.shown < SHOWN_PER_RULE && self.shown.insert(key())) {
            count.shown += 1;
            self.write(problem.event(action));
        }
    }

    fn count(&mut self, action: Action) {
        self.summary.refused += u64::from(action == Action::Refused);
        self.summary.withheld += u64::from(action == Action::Withheld);
    }
}

impl Action {
    /// `self` is what an error leads to.
    fn taken(self, has_error: bool) -> Self {
        if has_error && !SETTINGS.warn_only { self } else { Self::Passed }
    }
}

impl Journal {
    pub fn begin(&self) {
        if self.process.swap(process::id(), Ordering::Relaxed) != process::id() {
            let mut pages = lock(&self.pages);
            *pages = Pages::default();
            tell_commands("began");
            SETTINGS.complaints.iter().for_each(|what| pages.write(Event::complaint(what)));
        }
    }

    pub fn end(&self) {
        if self.process.load(Ordering::Relaxed) == process::id() {
            let pages = &mut *lock(&self.pages);
            pages.queues.drain(..).for_each(|counts| counts.add_to(&mut pages.summary));
            pages.write(pages.summary.event());
            pages.tell_of_errors();
            tell_commands("ended");
        }
    }

    /// Something that defeats the layer. It is said at once, and counted in the summary.
    pub fn gap(&self, what: &str) {
        lock(&self.pages).gap(what, 1);
    }

    /// A gap that leaves a whole runtime's loads or dispatches unchecked, so that `hsa-loader run` does not pass.
    pub fn blind(&self, what: &str) {
        self.gap(what);
        tell_commands("blind");
    }

    /// A gap of queues that the program may never make. It counts as blind once code is loaded, until a queue is seen.
    pub fn may_miss_queues(&self, what: &str) {
        let mut pages = lock(&self.pages);
        pages.gap(what, 1);
        if pages.sight == Sight::EveryQueue {
            pages.sight = Sight::SomeQueues;
        }
    }

    pub fn watches_queue(&self) {
        let mut pages = lock(&self.pages);
        if std::mem::replace(&mut pages.sight, Sight::Watching) == Sight::NoQueueYet {
            tell_commands("watched");
        }
    }

    pub fn object(&self, reports: &[Report]) {
        self.not_checked(reports);
        let mut pages = lock(&self.pages);
        pages.summary.objects += 1;
        if pages.sight == Sight::SomeQueues {
            pages.sight = Sight::NoQueueYet;
            tell_commands("unwatched");
        }
    }

    /// Keeps for the summary what these say was not checked.
    pub fn not_checked(&self, reports: &[Report]) {
        let summary = &mut lock(&self.pages).summary;
        for what in reports.iter().flat_map(Report::not_checked) {
            *summary.gaps.entry(what.clone()).or_default() += 1;
        }
    }

    /// Reports the findings on one load or dispatch, and says whether it may go on.
    pub fn judge(&self, reports: &[Report], source: &dyn Display, on_error: Action) -> bool {
        let action = on_error.taken(!reports.iter().all(Report::is_ok));
        for report in reports {
            for finding in report.findings() {
                let (rule, severity, message) = (finding.rule(), finding.severity(), finding.message());
                let problem = Problem { rule, severity, message, found: Some((report, finding)), source };
                lock(&self.pages).problem(&problem, action);
            }
        }
        if action != Action::Passed {
            lock(&self.pages).count(action);
        }
        action == Action::Passed
    }

    /// As [`judge`](Self::judge), for a dispatch with a fault that the library cannot see.
    pub fn judge_dispatch(&self, rule: Rule, message: &str, source: &dyn Display) -> bool {
        let Some(severity) = SETTINGS.verifier.severity(rule) else { return true };
        let action = Action::Withheld.taken(severity == Severity::Error);
        self.record(&Problem { rule, severity, message, found: None, source }, action);
        action == Action::Passed
    }

    /// Explains a load that ROCr itself has refused.
    pub fn refused_by_runtime(&self, rule: Rule, message: &str, source: &dyn Display) {
        if let Some(severity) = SETTINGS.verifier.severity(rule) {
            self.record(&Problem { rule, severity, message, found: None, source }, Action::Refused);
        }
    }

    fn record(&self, problem: &Problem, action: Action) {
        let mut pages = lock(&self.pages);
        pages.problem(problem, action);
        pages.count(action);
    }

    pub fn new_queue(&self) -> Arc<QueueCounts> {
        let (counts, pages) = (Arc::<QueueCounts>::default(), &mut *lock(&self.pages));
        let destroyed = pages.queues.extract_if(.., |counts| Arc::get_mut(counts).is_some());
        destroyed.for_each(|counts| counts.add_to(&mut pages.summary));
        pages.queues.push(counts.clone());
        counts
    }
}
