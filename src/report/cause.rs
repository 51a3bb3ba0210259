//! Puts together the findings that have one cause, however many kernels and objects share it.

use std::hash::Hash;

use super::{Finding, Report};
use crate::base::group::grouped;
use crate::base::name::Name;
use crate::rule::{Rule, Severity};

/// One finding, with the caller's name for the input that it is in.
#[derive(Clone, Copy)]
pub(crate) struct Occurrence<'r, S> {
    /// What the caller gave with the report.
    pub(crate) source: S,
    /// The report that holds the finding.
    pub(crate) report: &'r Report,
    /// The finding.
    pub(crate) finding: &'r Finding,
}

/// Findings that one change would mend.
pub(crate) struct Cause<'r, S> {
    /// The one that speaks for all.
    pub(crate) first: Occurrence<'r, S>,
    /// The rest, as far as the reports keep them.
    pub(crate) others: Vec<Occurrence<'r, S>>,
    /// All of them, kept or not.
    pub(crate) count: usize,
}

/// What the findings of one cause share.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Likeness<'r, S> {
    /// Each file with an error must be mended, and other numbers in it may need another cure.
    Error {
        rule: Rule,
        source: S,
        file: &'r [String],
        message: String,
    },
    Warning {
        rule: Rule,
        message: String,
    },
    Alone(usize),
}

impl<'r, S: Copy> Occurrence<'r, S> {
    fn likeness(&self) -> Likeness<'r, S> {
        let (rule, message) = (self.finding.rule(), self.finding.message());
        let mut message = match self.finding.kernel() {
            Some(kernel) => message.replace(&Name::from(kernel).quoted(), "``"),
            None => message.into(),
        };
        if self.finding.severity() == Severity::Error {
            return Likeness::Error {
                rule,
                source: self.source,
                file: self.report.subject.library(),
                message,
            };
        }
        let is_number =
            |word: &&str| word.trim_start_matches(['[', '(']).starts_with(|c: char| c.is_ascii_digit());
        message = message.split(' ').filter(|word| !is_number(word)).collect();
        Likeness::Warning { rule, message }
    }
}

/// The causes in the order of their first findings. Errors go together if they are in one file and differ only in
/// the kernel. Warnings may also differ in the file and in their numbers. Without `merges`, each stands alone.
pub(crate) fn causes<'r, S: Copy + Eq + Hash>(
    reports: impl IntoIterator<Item = (S, &'r Report)>,
    merges: bool,
) -> Vec<Cause<'r, S>> {
    let occurrences = reports.into_iter().flat_map(|(source, report)| {
        report.findings().iter().map(move |finding| Occurrence { source, report, finding })
    });
    let keyed = occurrences.enumerate().map(|(index, occurrence)| {
        (if merges { occurrence.likeness() } else { Likeness::Alone(index) }, occurrence)
    });
    let cause = |(_, mut others): (_, Vec<Occurrence<'r, S>>)| {
        let count = others.iter().map(|occurrence| 1 + occurrence.finding.unlisted).sum();
        Cause { first: others.remove(0), others, count }
    };
    grouped(keyed).into_iter().map(cause).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(rule: Rule, findings: &[(&str, u32)]) -> Report {
        let mut report = Report::default();
        for (kernel, bytes) in findings {
            report.push(
                Finding::new(rule, format!("`{kernel}` has {bytes} bytes")).in_kernel((*kernel).into()),
            );
        }
        report
    }

    fn counts(rule: Rule, merges: bool) -> Vec<usize> {
        let (one, other) = (report(rule, &[("a", 8), ("b", 8), ("c", 9)]), report(rule, &[("a", 8)]));
        causes([("one", &one), ("other", &other)], merges).iter().map(|cause| cause.count).collect()
    }

    #[test]
    fn errors_go_together_only_in_one_file_and_with_the_same_numbers() {
        assert_eq!(counts(Rule::LDS_LIMIT_EXCEEDED, true), [2, 1, 1]);
    }

    #[test]
    fn warnings_go_together_across_files_and_numbers_unless_all_are_wanted() {
        assert_eq!(counts(Rule::ARGUMENT_MISALIGNED, true), [4]);
        assert_eq!(counts(Rule::ARGUMENT_MISALIGNED, false), [1; 4]);
    }
}
