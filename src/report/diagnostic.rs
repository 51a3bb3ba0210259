//! The one way in which a finding is printed, by the library, the command, the C API and the layer.

use std::borrow::Cow;
use std::fmt;

use anstyle::{AnsiColor, Style};

use super::excerpt::Excerpt;
use super::{Finding, Report, Sources};
use crate::base::name::Name;
use crate::rule::Severity;

/// The styles of text for a terminal. The default has none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Palette {
    pub(crate) error: Style,
    pub(crate) warning: Style,
    pub(crate) good: Style,
    pub(crate) guide: Style,
    pub(crate) strong: Style,
}

impl Palette {
    pub(crate) const COLORED: Self = Self {
        error: AnsiColor::Red.on_default().bold(),
        warning: AnsiColor::Yellow.on_default().bold(),
        good: AnsiColor::Green.on_default().bold(),
        guide: AnsiColor::Blue.on_default().bold(),
        strong: Style::new().bold(),
    };

    pub(crate) fn of(self, severity: Severity) -> Style {
        if severity == Severity::Error { self.error } else { self.warning }
    }
}

/// A finding with its place. It prints as a compiler's message does, and serializes with the keys that a finding has in
/// the command's JSON.
///
/// ```
/// let report = hsa_loader::Verifier::new().check(&std::fs::read("examples/fill.hsaco")?);
/// let text = report.diagnostic(&report.findings()[0]).in_file("fill.hsaco").to_string();
/// assert!(text.starts_with("error[metadata-missing]: ") && text.contains("\n  --> fill.hsaco › gfx"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Diagnostic<'r> {
    pub(crate) report: &'r Report,
    pub(crate) finding: &'r Finding,
    pub(crate) file: Option<Cow<'r, str>>,
    pub(crate) message: Cow<'r, str>,
    /// Where else the same cause was found.
    pub(crate) also: Option<String>,
    pub(crate) palette: Palette,
    notes: Vec<Cow<'r, str>>,
}

impl Report {
    /// One of this report's findings, ready to print.
    pub fn diagnostic<'r>(&'r self, finding: &'r Finding) -> Diagnostic<'r> {
        let (message, palette) = (finding.message().into(), Palette::default());
        Diagnostic { report: self, finding, file: None, message, also: None, palette, notes: Vec::new() }
    }
}

impl<'r> Diagnostic<'r> {
    /// Names the file, or whatever else the report's bytes came from. The name is escaped when it is printed.
    #[must_use]
    pub fn in_file(self, name: impl Into<Cow<'r, str>>) -> Self {
        Self { file: Some(name.into()), ..self }
    }

    /// Adds a last line, such as what was done about the finding.
    #[must_use]
    pub fn note(mut self, note: impl Into<Cow<'r, str>>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Has the message name the kernel as its C++ source does. A message that does not name the kernel gains it.
    #[must_use]
    pub fn demangled(self) -> Self {
        let Some(kernel) = self.finding.kernel().map(Name::from) else { return self };
        let (stored, demangled) = (kernel.to_string(), kernel.demangled());
        let (message, demangled) = (self.finding.message(), Name::from(demangled.as_str()));
        // A long name is cut short in the message.
        let is_name =
            |part: &&str| *part == stored || part.strip_suffix('…').is_some_and(|it| stored.starts_with(it));
        let message = match message.split('`').find(is_name) {
            Some(name) => message.replace(&format!("`{name}`"), &format!("`{demangled}`")),
            None => format!("in `{demangled}`, {message}"),
        };
        Self { message: message.into(), ..self }
    }
}

impl Diagnostic<'_> {
    /// As its `Display`, for a printer of many findings, which reads each source file once.
    pub(crate) fn quoting(&self, sources: &Sources) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(f, sources))
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, sources: &Sources) -> fmt::Result {
        let (severity, rule, message) = (self.finding.severity(), self.finding.rule(), &self.message);
        let (color, Palette { guide, strong, .. }) = (self.palette.of(severity), self.palette);
        write!(f, "{color}{severity}[{rule}]{color:#}{strong}: {message}{strong:#}")?;
        let line = |f: &mut fmt::Formatter<'_>, label: &str, text: &str| match text {
            "" => Ok(()),
            _ => write!(f, "\n  {guide}{label}{guide:#} {text}"),
        };
        let (sites, input) = (self.finding.sites(), self.file.as_deref().unwrap_or_default());
        let in_source = sites.first().and_then(|site| site.source_place(input, sources));
        let is_in_input = in_source.is_some() && sites[0].file().is_none();
        let file = (!is_in_input).then(|| Name::from(input).to_string());
        let steps = file.into_iter().chain([self.report.locate(self.finding)]);
        let place = steps.filter(|step| !step.is_empty()).collect::<Vec<_>>().join(" › ");
        line(f, "-->", in_source.as_ref().unwrap_or(&place))?;
        write!(f, "{}", Excerpt { sites, sources, color, guide })?;
        line(f, "in:", if in_source.is_some() { &place } else { "" })?;
        line(f, "also:", self.also.as_deref().unwrap_or_default())?;
        self.finding.notes().iter().try_for_each(|note| line(f, "note:", note))?;
        line(f, "help:", self.finding.help())?;
        self.notes.iter().try_for_each(|note| line(f, "note:", note))
    }
}

/// Several lines, with no line break after the last. To quote a source file that debug information names, it reads it.
impl fmt::Display for Diagnostic<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, &Sources::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::Rule;

    fn printed(message: &str, kernel: &str) -> String {
        let finding =
            Finding::new(Rule::LIMIT_EXCEEDED, message).in_kernel(kernel.into()).with_help("mend it");
        Report::default().diagnostic(&finding).demangled().in_file("a\x1b.co").note("refused").to_string()
    }

    #[test]
    fn the_lines_come_in_a_compilers_order_and_the_file_is_escaped() {
        let expected =
            "error[limit-exceeded]: `f(int)` is large\n  --> a\\u{1b}.co\n  help: mend it\n  note: refused";
        assert_eq!(printed("`_Z1fi` is large", "_Z1fi"), expected);
    }

    #[test]
    fn a_name_that_is_cut_short_or_left_out_is_demangled_too() {
        assert!(printed("`_Z1…` is large", "_Z1fi").contains(": `f(int)` is large\n"));
        assert!(printed("it is large", "_Z1fi").contains(": in `f(int)`, it is large\n"));
    }
}
