use std::ffi::{CString, c_char};

use hsa_loader::{Error, Finding, Report, Severity};

use super::call::*;

/// The findings of one call, and what it did not check.
pub struct hsa_loader_report_t {
    findings: Vec<hsa_loader_finding_t>,
    not_checked: Vec<CString>,
    errors: usize,
    warnings: usize,
    text: CString,
}

/// One defect. It belongs to its report.
pub struct hsa_loader_finding_t {
    rule: CString,
    is_error: bool,
    message: CString,
    help: CString,
    kernel: Option<CString>,
    location: CString,
}

impl hsa_loader_finding_t {
    fn new(report: &Report, finding: &Finding) -> Self {
        Self {
            rule: c_text(finding.rule().name()),
            is_error: finding.severity() == Severity::Error,
            message: c_text(finding.message()),
            help: c_text(finding.help()),
            kernel: finding.kernel().map(c_text),
            location: c_text(report.locate(finding)),
        }
    }
}

fn findings(reports: &[Report]) -> impl Iterator<Item = (&Report, &Finding)> {
    reports.iter().flat_map(|report| report.findings().iter().map(move |finding| (report, finding)))
}

impl hsa_loader_report_t {
    fn new(reports: &[Report]) -> Self {
        let mut not_checked: Vec<_> = reports.iter().flat_map(Report::not_checked).collect();
        not_checked.sort();
        not_checked.dedup();
        // Objects repeat what was not checked, so that comes once, at the end.
        let found = findings(reports).map(|(report, finding)| format!("{}\n", report.diagnostic(finding)));
        let text = found.chain(not_checked.iter().map(|what| format!("not checked: {what}\n")));
        Self {
            findings: findings(reports)
                .map(|(report, finding)| hsa_loader_finding_t::new(report, finding))
                .collect(),
            errors: reports.iter().map(Report::error_count).sum(),
            warnings: reports.iter().map(Report::warning_count).sum(),
            text: c_text(text.collect::<String>()),
            not_checked: not_checked.into_iter().map(|what| c_text(what.as_str())).collect(),
        }
    }
}

/// Where the caller wants a report, if it does.
pub type Wanted<'a> = Option<&'a mut Option<Box<hsa_loader_report_t>>>;

/// Gives the caller its report, and fails if there is an error.
pub fn conclude(reports: &[Report], wanted: Wanted) -> Result<(), Failure> {
    if let Some(place) = wanted {
        *place = Some(Box::new(hsa_loader_report_t::new(reports)));
    }
    let first = findings(reports).find(|(_, finding)| finding.severity() == Severity::Error);
    first.map_or(Ok(()), |(_, error)| {
        Err(Failure(hsa_loader_status_t::HSA_LOADER_REJECTED, error.to_string()))
    })
}

/// As [`conclude`], for a call that has failed.
pub fn failure(error: Error, wanted: Wanted) -> Failure {
    conclude(error.reports(), wanted.filter(|_| !error.reports().is_empty()))
        .err()
        .unwrap_or_else(|| error.into())
}

/// Also ends its findings and strings.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_report_destroy(report: Option<Box<hsa_loader_report_t>>) {
    drop(report);
}

/// The number of errors.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_report_error_count(report: Option<&hsa_loader_report_t>) -> usize {
    report.map_or(0, |report| report.errors)
}

/// The number of warnings.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_report_warning_count(report: Option<&hsa_loader_report_t>) -> usize {
    report.map_or(0, |report| report.warnings)
}

/// The whole report as a compiler would print it, escaped for a terminal.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_report_text(report: Option<&hsa_loader_report_t>) -> *const c_char {
    text_or_null(report.map(|report| &report.text))
}

/// The finding at this index, or null past the last.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_report_finding(
    report: Option<&hsa_loader_report_t>,
    index: usize,
) -> Option<&hsa_loader_finding_t> {
    report?.findings.get(index)
}

/// One thing that was not checked and why, or null past the last.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_report_not_checked(
    report: Option<&hsa_loader_report_t>,
    index: usize,
) -> *const c_char {
    text_or_null(report.and_then(|report| report.not_checked.get(index)))
}

/// The name of the rule, such as "argument-overlap".
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_finding_rule(finding: Option<&hsa_loader_finding_t>) -> *const c_char {
    text_or_null(finding.map(|finding| &finding.rule))
}

/// False for a warning.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_finding_is_error(finding: Option<&hsa_loader_finding_t>) -> bool {
    finding.is_some_and(|finding| finding.is_error)
}

/// What was found and what was expected. Names in it are escaped. The wording may change.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_finding_message(finding: Option<&hsa_loader_finding_t>) -> *const c_char {
    text_or_null(finding.map(|finding| &finding.message))
}

/// How to mend it.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_finding_help(finding: Option<&hsa_loader_finding_t>) -> *const c_char {
    text_or_null(finding.map(|finding| &finding.help))
}

/// The kernel's name as the file has it, not escaped, or null if the finding is about no kernel.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_finding_kernel(finding: Option<&hsa_loader_finding_t>) -> *const c_char {
    text_or_null(finding.and_then(|finding| finding.kernel.as_ref()))
}

/// The way to it: containers, target, metadata path and byte offset, as far as they apply. It may be "".
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_finding_location(finding: Option<&hsa_loader_finding_t>) -> *const c_char {
    text_or_null(finding.map(|finding| &finding.location))
}
