//! The registry of rules. `explain` and `docs/rules.md` come from it.

/// Declares rules as constants of [`Rule`], and lists them in `ALL`.
macro_rules! rules {
    (@evidence) => { None };
    (@evidence $evidence:expr) => { Some($evidence) };
    ($(
        $constant:ident = $name:literal, $weight:ident, $reference:expr, $problem:literal, $help:literal
        $(, evidence: $evidence:expr)?;
    )*) => {
        impl Rule {
            $(
                #[doc = concat!("`", $name, "`. ", $problem)]
                pub const $constant: Rule = Rule(&super::Definition {
                    name: $name,
                    weight: super::Weight::$weight,
                    problem: $problem,
                    help: $help,
                    reference: $reference,
                    evidence: rules!(@evidence $($evidence)?),
                });
            )*
        }

        pub(super) const ALL: &[Rule] = &[$(Rule::$constant),*];
    };
}

mod brig;
mod code;
mod container;
mod elf;
mod kernel;
mod launch;
mod metadata;
mod runtime;
mod spirv;

use std::fmt;
use std::str::FromStr;

use crate::base::parse::{ParseError, look_up};

/// How much a finding weighs.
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

#[derive(PartialEq, Eq, Hash)]
enum Weight {
    /// A departure from the specification that working, shipped code has and no runtime minds.
    Off,
    Warning,
    Error,
    /// An error for HIP and for whoever else reads the metadata. ROCr does not, so under plain HSA it is a warning.
    HipError,
    /// An error that stays one on the way to the runtime, whatever the settings.
    Binding,
    /// A warning that becomes an error on the way to the runtime, because some builds of ROCr abort on it.
    Hazard,
}

#[derive(PartialEq, Eq, Hash)]
struct Definition {
    name: &'static str,
    weight: Weight,
    problem: &'static str,
    help: &'static str,
    reference: &'static str,
    evidence: Option<&'static str>,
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
pub struct Rule(&'static Definition);

impl Rule {
    /// Every rule, grouped by topic.
    pub fn all() -> impl Iterator<Item = Self> {
        [
            container::ALL,
            elf::ALL,
            metadata::ALL,
            kernel::ALL,
            code::ALL,
            launch::ALL,
            runtime::ALL,
            brig::ALL,
            spirv::ALL,
        ]
        .into_iter()
        .flatten()
        .copied()
    }

    /// The name, such as `argument-overlap`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The severity that findings have unless a [`Verifier`](crate::Verifier) changes it. An error rule gives a
    /// warning in a case that no runtime fails on.
    pub fn severity(self) -> Severity {
        if matches!(self.0.weight, Weight::Off | Weight::Warning | Weight::Hazard) {
            Severity::Warning
        } else {
            Severity::Error
        }
    }

    /// Whether the rule is reported without being asked for by [`warn`](crate::Verifier::warn) or
    /// [`deny`](crate::Verifier::deny).
    pub fn is_on_by_default(self) -> bool {
        self.0.weight != Weight::Off
    }

    /// Whether the rule is an error on the way to the runtime, whatever the settings. These are the rules
    /// that keep ROCr's own parser from crashing, and those that leave nothing to load.
    pub fn is_binding(self) -> bool {
        matches!(self.0.weight, Weight::Binding | Weight::Hazard)
    }

    /// Whether a program that calls ROCr itself, and reads no metadata, works in spite of the defect.
    pub(crate) fn spares_plain_hsa(self) -> bool {
        self.0.weight == Weight::HipError
    }

    /// Whether the object loads, and nothing fails before the kernel with the defect is launched.
    pub(crate) fn fails_at_launch(self) -> bool {
        kernel::FAIL_AT_LAUNCH.contains(&self)
    }

    /// Which runtime fails on the defect, and how that is known. Every rule that can be an error by default has this.
    pub fn evidence(self) -> Option<&'static str> {
        self.0.evidence
    }

    /// What is wrong, and what happens because of it.
    pub fn problem(self) -> &'static str {
        self.0.problem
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

/// Takes any letter case, `_` for `-`, and a name pasted with its surroundings: `error[argument-overlap]:`.
impl FromStr for Rule {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let name = text.split(['[', ']']).nth(1).unwrap_or(text);
        look_up("rule", name, &Self::all().map(|rule| (rule.name(), rule)).collect::<Vec<_>>())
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
