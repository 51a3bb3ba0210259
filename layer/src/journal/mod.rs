//! Counts what the layer sees in this process, caps repeats, and writes the rest out.

mod counts;
mod output;
mod run;

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::{mem, process};

use hsa_loader::validation::events::{Action, Event, FindingEvent, HipCall, Message, Summary};
use hsa_loader::{Finding, Report, Rule, Severity, Unavailable};

pub(crate) use self::counts::{NoDryRun, QueueCounts, UncheckedDispatch};
pub(crate) use self::output::Output;
pub(crate) use self::run::Run;
use crate::call::{CallSite, this_thread};
use crate::panics::lock;
use crate::process::calling_function;

const SHOWN_PER_RULE: u64 = 10;

pub(crate) struct Journal {
    output: Output,
    /// The process that ROCr loaded the layer in. A child of `fork` must not sum its parent up.
    process: AtomicU32,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    summary: Summary,
    last_written: Option<Summary>,
    /// The rule, the kernel and the message of each finding that was shown.
    shown: HashSet<(Rule, Option<String>, String)>,
    queues: Vec<Arc<QueueCounts>>,
    log_has_failed: bool,
    /// Telling fails while the process has no descriptor to spare, so it is tried until it has worked.
    has_told_of_error: bool,
    coverage: QueueCoverage,
}

/// Whether every dispatch may be passing the layer by. `run` hears of each change, since a process can end abruptly.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum QueueCoverage {
    #[default]
    EveryQueue,
    /// The runtime can make queues that the layer does not see.
    SomeQueues,
    /// And code has been loaded, with no queue seen.
    NoQueueYet,
    /// The program makes its queues in a way that the layer knows.
    QueueSeen,
}

impl Record {
    fn write(&mut self, output: &Output, event: &Event) {
        output::say(event);
        self.log_has_failed = self.log_has_failed || !output.log(event);
    }

    /// It is written out the first time.
    fn unchecked(&mut self, output: &Output, what: &str, count: u64) {
        if !self.summary.not_checked.contains_key(what) {
            self.write(output, &Event::NotChecked { what });
        }
        *self.summary.not_checked.entry(what.into()).or_default() += count;
    }

    fn tell_of_errors(&mut self, output: &Output) {
        if self.summary.errors > 0 && !self.has_told_of_error {
            self.has_told_of_error = output.tell_runs(&Message::Error);
        }
    }

    /// Counts a finding, and says whether it is to be shown.
    fn count(&mut self, finding: &Finding, show_all: bool) -> bool {
        let summary = &mut self.summary;
        *if finding.severity() == Severity::Error { &mut summary.errors } else { &mut summary.warnings } += 1;
        let count = summary.rules.entry(finding.rule().name()).or_default();
        let key = || (finding.rule(), finding.kernel().map(String::from), finding.message().into());
        let is_shown = show_all || (count.shown < SHOWN_PER_RULE && self.shown.insert(key()));
        count.found += 1;
        count.shown += u64::from(is_shown);
        is_shown
    }
}

impl Journal {
    pub(crate) fn new(output: Output) -> Self {
        Self { output, process: AtomicU32::new(0), record: Mutex::default() }
    }

    /// Starts anew, unless it has begun in this process already.
    pub(crate) fn begin(&self) {
        if self.process.swap(process::id(), Ordering::Relaxed) != process::id() {
            let mut record = lock(&self.record);
            *record = Record::default();
            self.output.tell_runs(&Message::Began);
            for what in &self.output.ignored_settings {
                record.write(&self.output, &Event::SettingIgnored { what });
            }
        }
    }

    /// Writes the summary. A process may outlive a GPU's failure, and then gets another if that has more to say.
    pub(crate) fn end(&self) {
        if self.has_begun() {
            let record = &mut *lock(&self.record);
            let mut summary = record.summary.clone();
            record.queues.iter().for_each(|counts| counts.add_to(&mut summary));
            let accounted = summary.dry_run.dispatches + summary.dry_run.skipped.values().sum::<u64>();
            if let others @ 1.. = summary.dispatches.saturating_sub(accounted) {
                summary.dry_run.skipped.insert(NoDryRun::OTHER_ERROR, others);
            }
            if record.last_written.as_ref() != Some(&summary) {
                record.write(&self.output, &Event::Summary(&summary));
            }
            record.tell_of_errors(&self.output);
            if record.last_written.replace(summary).is_none() {
                self.output.tell_runs(&Message::Ended);
            }
        }
    }

    /// Writes out the findings on one load or dispatch, and counts what became of it. What was said of a call into HIP
    /// is not said again of the load or the packet that it leads to.
    pub(crate) fn findings(&self, reports: &[Report], source: &dyn Display, action: Action) {
        self.findings_at(this_thread().call(), reports, source, action);
    }

    /// The same for a call that may have returned since.
    pub(crate) fn findings_at(
        &self,
        site: Option<CallSite>,
        reports: &[Report],
        source: &dyn Display,
        action: Action,
    ) {
        let all = reports.iter().flat_map(|report| report.findings().iter().map(move |it| (report, it)));
        let mut new = all.filter(|(_, finding)| !this_thread().has_named(finding)).peekable();
        if new.peek().is_none() {
            return;
        }
        let caller = LazyCell::new(|| calling_function(site?.return_address));
        for (report, finding) in new {
            if finding.severity() == Severity::Error {
                this_thread().note_error();
            }
            let mut record = lock(&self.record);
            let is_shown = record.count(finding, self.output.show_all);
            record.tell_of_errors(&self.output);
            if is_shown {
                let call = site.map(|site| HipCall { name: site.name, caller: caller.as_deref() });
                let source = source.to_string();
                let event = FindingEvent::new(report, finding, &source, action, call);
                record.write(&self.output, &Event::Finding(&event));
            }
        }
        match action {
            Action::Refused => lock(&self.record).summary.refused += 1,
            Action::Withheld => lock(&self.record).summary.withheld += 1,
            _ => {}
        }
    }

    /// Counts a launch that got no packet, as a dispatch. `is_counted` is for one whose findings have counted it as withheld.
    pub(crate) fn refused_launch(&self, is_counted: bool) {
        let summary = &mut lock(&self.record).summary;
        summary.dispatches += 1;
        summary.withheld += u64::from(!is_counted);
    }

    /// Leaves findings with `run`, which prints them if the process ends before it has taken them back.
    pub(crate) fn leave_unsettled(&self, text: Vec<String>, has_error: bool) {
        self.output.tell_runs(&Message::Unsettled { text, has_error });
    }

    pub(crate) fn is_under_run(&self) -> bool {
        !self.output.runs.is_empty()
    }

    /// Whether ROCr has loaded the layer in this very process, and not in the parent of a `fork`.
    pub(crate) fn has_begun(&self) -> bool {
        self.process.load(Ordering::Relaxed) == process::id()
    }

    /// Counts a code object that was verified.
    pub(crate) fn object(&self, report: &Report) {
        self.count_unchecked(report);
        let mut record = lock(&self.record);
        record.summary.objects += 1;
        if record.coverage == QueueCoverage::SomeQueues {
            record.coverage = QueueCoverage::NoQueueYet;
            self.output.tell_runs(&Message::NoQueueSeen);
        }
    }

    /// Keeps for the summary what the report says was not checked.
    pub(crate) fn count_unchecked(&self, report: &Report) {
        let summary = &mut lock(&self.record).summary;
        for what in report.not_checked() {
            *summary.not_checked.entry(what.clone()).or_default() += 1;
        }
    }

    /// Says at once that something is not checked, and leaves it to be counted otherwise.
    pub(crate) fn announce_unchecked(&self, what: &str) {
        lock(&self.record).unchecked(&self.output, what, 0);
    }

    /// Says at once that something is not checked, and counts it for the summary.
    pub(crate) fn unchecked(&self, what: &str) {
        lock(&self.record).unchecked(&self.output, what, 1);
    }

    /// HIP has found no GPU, perhaps because ROCr has not started. A program may well go on without one.
    pub(crate) fn no_gpu(&self, why: Option<Unavailable>) {
        let cause = why.as_ref().map(|why| format!(", since {why}; {}", why.help()));
        let cause = cause.unwrap_or_else(|| "; run `hsa-loader doctor PROGRAM`".into());
        let (what, record) = ("code and launches: HIP has no GPU", &mut *lock(&self.record));
        record.write(&self.output, &Event::NotChecked { what: &format!("{what}{cause}") });
        *record.summary.not_checked.entry(what.into()).or_default() += 1;
        if why.is_some() {
            self.output.tell_runs(&Message::NoGpuExplained);
        }
    }

    /// The same for all of a runtime's loads or of a queue's dispatches, so that `hsa-loader run` does not pass.
    pub(crate) fn all_unchecked(&self, what: &str) {
        self.unchecked(what);
        self.output.tell_runs(&Message::Unchecked);
    }

    /// The same for queues that the program may never make. `run` does not pass if code is loaded and no queue is seen.
    pub(crate) fn may_miss_queues(&self, what: &str) {
        let mut record = lock(&self.record);
        record.unchecked(&self.output, what, 1);
        if record.coverage == QueueCoverage::EveryQueue {
            record.coverage = QueueCoverage::SomeQueues;
        }
    }

    pub(crate) fn unchecked_dispatch(&self, counts: &QueueCounts, what: UncheckedDispatch) {
        if counts.unchecked(what) {
            self.announce_unchecked(what.text());
        }
    }

    /// The counts of a queue are added to the summary once it is gone, or at the end.
    pub(crate) fn new_queue(&self) -> Arc<QueueCounts> {
        let (counts, record) = (Arc::<QueueCounts>::default(), &mut *lock(&self.record));
        let destroyed = record.queues.extract_if(.., |counts| Arc::get_mut(counts).is_some());
        destroyed.for_each(|counts| counts.add_to(&mut record.summary));
        record.queues.push(counts.clone());
        counts
    }

    /// The layer gets the packets of a new queue.
    pub(crate) fn queue_seen(&self) {
        let mut record = lock(&self.record);
        if mem::replace(&mut record.coverage, QueueCoverage::QueueSeen) == QueueCoverage::NoQueueYet {
            self.output.tell_runs(&Message::QueueSeen);
        }
    }
}

#[cfg(test)]
mod tests {
    use hsa_loader::Verifier;
    use hsa_loader::validation::{InvalidKernelObject, Validator};

    use super::*;

    #[test]
    fn a_repeat_is_only_counted_and_so_is_all_past_ten_of_a_rule() {
        let validator = Validator::new(Verifier::new());
        let shown_of_30 = |show_all| {
            let mut record = Record::default();
            let reports =
                (0..30).map(|at| validator.explain_kernel_object(at / 2, InvalidKernelObject::Misaligned));
            let shown: Vec<_> = reports.map(|report| record.count(&report.findings()[0], show_all)).collect();
            assert_eq!(
                (record.summary.errors, record.summary.rules["kernel-object-invalid"].found),
                (30, 30)
            );
            (0..30).filter(|at| shown[*at]).collect::<Vec<_>>()
        };
        assert_eq!(shown_of_30(false), [0, 2, 4, 6, 8, 10, 12, 14, 16, 18]);
        assert_eq!(shown_of_30(true).len(), 30);
    }

    #[test]
    fn the_dispatches_of_a_destroyed_queue_stay_counted() {
        let journal = Journal::new(Output::default());
        let (destroyed, live) = (journal.new_queue(), journal.new_queue());
        [&destroyed, &destroyed, &live].into_iter().for_each(|counts| counts.checked());
        drop(destroyed);
        journal.new_queue();
        let record = lock(&journal.record);
        assert_eq!((record.summary.dispatches, record.queues.len()), (2, 2));
    }
}
