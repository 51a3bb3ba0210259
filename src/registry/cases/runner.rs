//! What a case is, and what it must show.

use test_support::object::Object;

use crate::rule::Declared;
use crate::{Error, Finding, Report, Rule, Severity, Verifier};

pub(crate) struct Case {
    pub(super) failing: Input,
    pub(super) passing: Input,
    verifier: Verifier,
    /// What `spirv-val` is told.
    pub(super) spirv_environment: &'static str,
    /// That of the worst finding on the failing input, if it matters.
    severity: Option<fn(Rule) -> Severity>,
    says: &'static str,
    is_alone: bool,
}

pub(super) enum Input {
    File(Vec<u8>),
    Checked(Vec<Finding>),
    /// It runs only in the test of its own rule.
    Process(Box<dyn Fn() -> Vec<Finding>>),
}

/// Two files that differ in one value. The runner verifies both.
pub(crate) fn file<T>(failing: T, passing: T, make: impl Fn(T) -> Object) -> Case {
    files(make(failing), make(passing))
}

pub(crate) fn files(failing: Object, passing: Object) -> Case {
    Case::new(Input::File(failing.0), Input::File(passing.0))
}

/// For a rule that takes more than a file to break. `check` calls the library, and gives what that found.
pub(crate) fn findings<T>(failing: T, passing: T, check: impl Fn(T) -> Vec<Finding>) -> Case {
    Case::new(Input::Checked(check(failing)), Input::Checked(check(passing)))
}

/// The findings for which a call failed.
pub(crate) fn refusal<T>(result: crate::Result<T>) -> Vec<Finding> {
    let findings: Vec<_> = result.as_ref().err().into_iter().flat_map(Error::findings).cloned().collect();
    assert_eq!(result.is_ok(), findings.is_empty());
    findings
}

impl Case {
    pub(super) fn new(failing: Input, passing: Input) -> Self {
        let verifier = Verifier::new();
        Self {
            failing,
            passing,
            verifier,
            spirv_environment: "spv1.6",
            severity: None,
            says: "",
            is_alone: false,
        }
    }

    /// Demands that the failing input breaks no other rule.
    pub(crate) fn alone(self) -> Self {
        Self { is_alone: true, ..self }
    }

    /// For files that need other settings than the default ones.
    pub(crate) fn checked_by(self, verifier: Verifier) -> Self {
        Self { verifier, ..self }
    }

    /// Demands that the failing input gets no error, although the rule can give one.
    pub(crate) fn only_warns(self) -> Self {
        Self { severity: Some(|_| Severity::Warning), ..self }
    }

    pub(super) fn with_the_rules_severity(self) -> Self {
        Self { severity: Some(Rule::severity), ..self }
    }

    /// Demands that a message of the rule has this text in it.
    pub(crate) fn says(self, says: &'static str) -> Self {
        Self { says, ..self }
    }

    fn findings(&self, input: &Input, rule: Rule) -> Vec<Finding> {
        let verifier = self.verifier.clone();
        let verifier = if rule.is_on_by_default() { verifier } else { verifier.warn(rule) };
        match input {
            Input::Checked(findings) => findings.clone(),
            Input::Process(run) => run(),
            Input::File(file) => {
                verifier.check_all(file).iter().flat_map(Report::findings).cloned().collect()
            }
        }
    }

    fn run(&self, rule: Rule) -> Result<(), String> {
        let [failing, passing] = [&self.failing, &self.passing].map(|input| self.findings(input, rule));
        let mut of_rule = failing.iter().filter(|finding| finding.rule() == rule).peekable();
        let worst = failing.iter().map(Finding::severity).max();
        let problem = if of_rule.peek().is_none() {
            "the failing input is not reported under the rule".into()
        } else if !of_rule.any(|finding| finding.message().contains(self.says)) {
            format!("no message says {:?}", self.says)
        } else if self.is_alone && failing.iter().any(|finding| finding.rule() != rule) {
            "the failing input breaks another rule too".into()
        } else if self.severity.is_some_and(|expected| worst != Some(expected(rule))) {
            "the failing input has another severity".into()
        } else if failing.iter().any(|finding| finding.message().is_empty() || finding.help().is_empty()) {
            "a finding has no message or no help".into()
        } else if !passing.is_empty() {
            "the passing input has findings".into()
        } else {
            return Ok(());
        };
        let [failing, passing] =
            [failing, passing].map(|findings| Vec::from_iter(findings.iter().map(Finding::to_string)));
        Err(format!("{problem}\nfailing: {failing:#?}\npassing: {passing:#?}"))
    }
}

fn run(rule: Rule, cases: Vec<Case>) -> Result<(), String> {
    if cases.is_empty() {
        return Err(format!("{rule} has no case"));
    }
    (cases.iter().enumerate())
        .try_for_each(|(index, case)| case.run(rule).map_err(|why| format!("case {index} of {rule}: {why}")))
}

/// The body of the test that `rules!` writes for each rule.
pub(crate) fn test(of_file: &[Declared], rule: Rule) {
    assert!(Rule::all().any(|listed| listed == rule), "no `Topic` in the registry lists the file of {rule}");
    let declared = of_file.iter().find(|declared| declared.rule == rule).unwrap();
    run(rule, (declared.cases)()).unwrap_or_else(|why| panic!("{why}"));
}

#[cfg(test)]
mod tests {
    use test_support::assert_mentions;

    use super::*;

    /// The first argument overlaps the second from a size of 9 on.
    fn sizes(failing: u32, passing: u32) -> Case {
        file(failing, passing, |size| Object::sample().set("0/.args/0/.size", size))
    }

    #[track_caller]
    fn assert_refused(rule: Rule, cases: Vec<Case>, why: &str) {
        assert_mentions(&run(rule, cases).unwrap_err(), &[why]);
    }

    #[test]
    fn a_case_at_the_limit_passes() {
        assert_eq!(run(Rule::ARGUMENT_OVERLAP, vec![sizes(9, 8).says("bytes 8..16")]), Ok(()));
    }

    #[test]
    fn a_rule_with_no_case_fails() {
        assert_refused(Rule::ARGUMENT_OVERLAP, vec![], "has no case");
    }

    #[test]
    fn a_case_that_does_not_trigger_its_rule_fails() {
        assert_refused(Rule::ARGUMENT_OVERLAP, vec![sizes(9, 8), sizes(8, 8)], "case 1 of argument-overlap");
        assert_refused(Rule::ARGUMENT_MISALIGNED, vec![sizes(9, 8)], "not reported under the rule");
        let allowing = Verifier::new().allow(Rule::ARGUMENT_OVERLAP);
        assert_refused(Rule::ARGUMENT_OVERLAP, vec![sizes(9, 8).checked_by(allowing)], "not reported");
    }

    #[test]
    fn a_case_whose_neighbour_has_a_finding_fails() {
        assert_refused(Rule::ARGUMENT_OVERLAP, vec![sizes(10, 9)], "the passing input has findings");
    }

    #[test]
    fn a_case_that_must_stand_alone_fails_beside_another_rule() {
        assert_eq!(run(Rule::ARGUMENT_OVERLAP, vec![sizes(400, 8)]), Ok(()));
        assert_refused(Rule::ARGUMENT_OVERLAP, vec![sizes(400, 8).alone()], "another rule too");
    }

    #[test]
    fn a_case_with_another_message_or_severity_fails() {
        assert_refused(Rule::ARGUMENT_OVERLAP, vec![sizes(9, 8).says("bytes 9..16")], "no message says");
        assert_refused(Rule::ARGUMENT_OVERLAP, vec![sizes(9, 8).only_warns()], "another severity");
    }
}
