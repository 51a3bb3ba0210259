//! Turns the decoder's schema faults into findings.

use super::Check;
use super::hip_metadata::hip_copes_with;
use crate::base::limits;
use crate::base::name::{Name, Span};
use crate::code_object::Kernel;
use crate::format::metadata::{Document, Fault, FaultKind, KernelKey, Key, Shape};
use crate::format::msgpack::{Defect, Reader, Token};
use crate::report::{Caller, Finding, Report};
use crate::rule::Rule;

pub(super) fn check(check: &mut Check) {
    let (object, contents) = (check.tables.elf.bytes, check.contents);
    for fault in &contents.metadata.faults {
        let entry = fault.place.kernel.and_then(|index| contents.kernels.get(index as usize));
        // A kernel that the decoder gave up in has no entry, and the index then belongs to a bare symbol.
        let kernel =
            entry.filter(|entry| entry.record.is_some()).map(|entry| Kernel::new(object, contents, entry));
        let token = Reader::at(object, fault.at).token().unwrap_or(Token::Nil);
        if kernel.is_some_and(|kernel| is_alignment_of_nothing(fault, token, &kernel)) {
            continue;
        }
        let is_harmless = match fault.kind {
            FaultKind::Coerced(_) if check.collector.caller() != Caller::Hip => false,
            _ => hip_copes_with(fault, token, kernel.as_ref()),
        };
        let name = kernel.map(|kernel| kernel.name()).unwrap_or_default();
        let finding = describe(fault, object, name, check.verifier.strict);
        check.add(with_command(finding, fault).at(fault.at).warning_if(is_harmless));
        if matches!(fault.kind, FaultKind::Malformed(_) | FaultKind::TooMany) {
            check.not_checked("the metadata after the point where it cannot be read");
        }
    }
}

/// GCC 12 gives a kernel with no arguments the alignment 0.
fn is_alignment_of_nothing(fault: &Fault, value: Token, kernel: &Kernel) -> bool {
    fault.place.key == KernelKey::KernargAlign.name()
        && matches!((fault.kind, value), (FaultKind::OutOfRange(_), Token::Unsigned(0) | Token::Signed(0)))
        && kernel.kernarg_bytes().unwrap_or(0) == 0
}

/// Holds a document that is in no object yet against the schema.
pub(crate) fn check_document(bytes: &[u8]) -> Report {
    let document = Document::decode(bytes, [Span::new(0, bytes.len())].into_iter());
    let mut report = Report::default();
    for fault in &document.faults {
        let record = fault.place.kernel.and_then(|index| document.kernels.get(index as usize));
        let name = record.and_then(|record| record.fields.text(KernelKey::Name, bytes)).unwrap_or_default();
        report.push(describe(fault, bytes, name.name(bytes), true));
    }
    report
}

/// The end of a help text: how to make the change where the source is not at hand.
pub(super) fn by_editing(path: &str, value: &str) -> String {
    format!("; in a built file, `hsa-loader edit --set '{path}={value}'`")
}

/// Adds the command that mends the fault to the help.
fn with_command(finding: Finding, fault: &Fault) -> Finding {
    let command = match fault.kind {
        FaultKind::Malformed(_) | FaultKind::TooMany | FaultKind::DuplicateKey => return finding,
        FaultKind::Coerced(_) => "; in a built file, `hsa-loader fix`".into(),
        _ => by_editing(finding.path().unwrap_or("."), "VALUE"),
    };
    let help = match finding.help().strip_suffix('?') {
        Some(_) => format!("{} Correct it{command}", finding.help()),
        None => format!("{}{command}", finding.help()),
    };
    finding.with_help(help)
}

/// The value, or the map, that a fault is about.
fn subject(fault: &Fault, kernel: Name, with_key: bool) -> String {
    let place = fault.place;
    let kernel = place
        .kernel
        .map(|index| if kernel.0.is_empty() { format!("kernel {index}") } else { kernel.quoted() });
    let element = place.element.filter(|_| with_key).map(|index| format!("element {index}"));
    let key = (with_key && !place.key.is_empty()).then(|| format!("`{}`", place.key));
    let parts = [element, key, place.argument.map(|index| format!("argument {index}")), kernel];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "the metadata".into() } else { parts.join(" of ") }
}

fn describe(fault: &Fault, object: &[u8], kernel: Name, strict: bool) -> Finding {
    let token = Reader::at(object, fault.at).token().unwrap_or(Token::Nil);
    let (subject, owner, found) =
        (subject(fault, kernel, true), subject(fault, kernel, false), token.describe());
    let mismatch = |rule, shape: Shape| {
        Finding::new(rule, format!("{subject} is {found}, but must be {}", shape.describe()))
    };
    let finding = match fault.kind {
        FaultKind::Malformed(defect) => malformed(defect, &subject),
        FaultKind::TooMany => Finding::new(
            Rule::LIMIT_EXCEEDED,
            format!(
                "the metadata has more than {} faults, and the rest was not read",
                limits::METADATA_FAULTS
            ),
        ),
        FaultKind::DuplicateKey => {
            Finding::new(Rule::METADATA_DUPLICATE_KEY, format!("{owner} has {found} as a key twice"))
        }
        FaultKind::MissingKey(shape) => {
            Finding::new(Rule::METADATA_MISSING_KEY, format!("{owner} has no `{}`", fault.place.key))
                .with_help(format!("add `{}` with {}", fault.place.key, shape.describe()))
        }
        FaultKind::WrongType(shape) => mismatch(Rule::METADATA_WRONG_TYPE, shape),
        FaultKind::OutOfRange(shape) => mismatch(Rule::METADATA_OUT_OF_RANGE, shape),
        FaultKind::UnknownWord(shape) => {
            let words = if let Shape::Word(vocabulary) = shape { vocabulary.words } else { &[] };
            let text = if let Token::Text(text) = token { text } else { &[] };
            let help = match Name(text).nearest(words.iter().map(|word| Name::from(*word))) {
                Some(nearest) => format!("did you mean {}?", nearest.quoted()),
                None => format!("use one of: {}", words.join(", ")),
            };
            let message = format!("{subject} is {found}, which is none of its {} known words", words.len());
            Finding::new(Rule::METADATA_UNKNOWN_VALUE, message).with_help(help)
        }
        FaultKind::Coerced(value) if strict => {
            let message = format!("{subject} is {found}, but must be {}", value.token().describe());
            Finding::new(Rule::METADATA_WRONG_TYPE, message)
                .with_help("write the value without quotes, or let non-strict mode (--non-strict) coerce it")
        }
        FaultKind::Coerced(value) => Finding::new(
            Rule::METADATA_COERCED,
            format!("{subject} is {found}, and was read as {}", value.token().describe()),
        ),
    };
    finding.in_kernel(kernel).with_path(fault.place.path())
}

fn malformed(defect: Defect, subject: &str) -> Finding {
    let finding = |problem| Finding::new(Rule::METADATA_MALFORMED, format!("{subject} {problem}"));
    match defect {
        Defect::Truncated => finding("is cut short: the note ends in the middle of it"),
        Defect::UnsupportedType => {
            finding("has a MessagePack extension or reserved type, which LLVM does not read")
        }
        Defect::CompositeKey => finding("has a list or map as a key"),
        Defect::TooDeep => Finding::new(
            Rule::LIMIT_EXCEEDED,
            format!("{subject} has a value that is nested more than {} deep", limits::METADATA_DEPTH),
        ),
    }
}
