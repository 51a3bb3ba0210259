//! What a rule is. Each one is declared with [`rules!`] in the file of its check, and the registry lists them all.

mod declare;
pub(crate) mod sources;

use std::fmt;

pub(crate) use declare::{Declared, Topic, rules};

/// How serious a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// The object is suspect, and may well work.
    Warning,
    /// The object will not load, or will misbehave.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// What sets a rule apart from others of its severity.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attribute {
    /// Working, shipped code has the defect and no runtime minds, so it is reported only on request.
    OffByDefault,
    /// No setting lets such an object reach the runtime, even if the rule is only a warning in a file. This is for
    /// what can crash ROCr, and for what leaves nothing to load.
    AlwaysStopsLoading,
    /// ROCr reads no metadata, so the defect is only a warning for a program that calls ROCr itself.
    OnlyHipFails,
    /// The object loads and its other kernels work. The validation layer warns at the load, and gives the error when
    /// this kernel is launched.
    FailsAtLaunch,
    /// With `FailsAtLaunch`: the dispatch packet states the size that counts, and is checked by the same rule. So
    /// the error from the load is not repeated at the launch.
    RecheckedInPacket,
    /// No runtime minds the defect in a kernel that it only loads, and what matters of it shows in a packet or in the
    /// machine code. So the validation layer is silent at the load, unless the user asks for the rule.
    LeftToDispatch,
    /// In metadata that we write, the defect is an error even where no runtime would fail on it.
    StrictWhenWriting,
    /// A part of the input was not opened. The report says so even if the user allows the rule.
    HidesCode,
}

/// The fields of [`rules!`]. Equality is derived so that a rule's constant can be a pattern in a `match`.
#[derive(PartialEq, Eq)]
pub(crate) struct Definition {
    pub(crate) name: &'static str,
    pub(crate) severity: Severity,
    pub(crate) attributes: &'static [Attribute],
    pub(crate) problem: &'static str,
    pub(crate) help: &'static str,
    pub(crate) reference: &'static str,
    pub(crate) evidence: Option<&'static str>,
    pub(crate) example: &'static str,
}

/// One kind of defect.
///
/// ```
/// use hsa_loader::{Rule, Severity};
///
/// let rule: Rule = "argument-overlap".parse()?;
/// assert_eq!((rule, rule.severity()), (Rule::ARGUMENT_OVERLAP, Severity::Error));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rule(pub(crate) &'static Definition);

impl Rule {
    /// The name, such as `argument-overlap`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The severity that findings have unless a [`Verifier`](crate::Verifier) changes it. An error rule gives a
    /// warning in a case that no runtime fails on.
    pub fn severity(self) -> Severity {
        self.0.severity
    }

    /// Whether the rule is reported without being asked for by [`warn`](crate::Verifier::warn) or
    /// [`deny`](crate::Verifier::deny).
    pub fn is_on_by_default(self) -> bool {
        !self.has(Attribute::OffByDefault)
    }

    /// Whether the rule is an error on the way to the runtime, whatever the settings. These are the rules
    /// that keep ROCr's own parser from crashing, and those that leave nothing to load.
    pub fn is_binding(self) -> bool {
        self.has(Attribute::AlwaysStopsLoading)
    }

    pub(crate) fn has(self, attribute: Attribute) -> bool {
        self.0.attributes.contains(&attribute)
    }

    /// Which runtime fails on the defect, and how that is known. Every rule that can be an error by default has this.
    pub fn evidence(self) -> Option<&'static str> {
        self.0.evidence
    }

    /// What is wrong, and what happens because of it.
    pub fn problem(self) -> &'static str {
        self.0.problem
    }

    /// A few lines of source, or commands, that cause the defect.
    pub fn example(self) -> &'static str {
        self.0.example
    }

    /// How to mend it.
    pub fn help(self) -> &'static str {
        self.0.help
    }

    /// The section of the specification, or the code, that the rule rests on.
    pub fn reference(self) -> &'static str {
        self.0.reference
    }
}

impl std::hash::Hash for Rule {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
