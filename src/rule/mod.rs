//! The registry of rules. `explain` and `docs/rules.md` come from it.

/// Declares rules as constants of [`Rule`], and lists them in `ALL`.
macro_rules! rules {
    ($($constant:ident = $name:literal, $weight:ident, $reference:expr, $problem:literal, $mend:literal;)*) => {
        impl Rule {
            $(
                #[doc = concat!("`", $name, "`. ", $problem)]
                pub const $constant: Rule = Rule(&super::Definition {
                    name: $name,
                    weight: super::Weight::$weight,
                    problem: $problem,
                    mend: $mend,
                    reference: $reference,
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

use crate::error::Error;
use crate::name::Name;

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
    Warning,
    Error,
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
    mend: &'static str,
    reference: &'static str,
}

/// One kind of defect. Its name is permanent.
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

    /// The permanent name, such as `argument-overlap`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The severity that findings have unless a [`Verifier`](crate::Verifier) changes it.
    pub fn severity(self) -> Severity {
        if matches!(self.0.weight, Weight::Warning | Weight::Hazard) {
            Severity::Warning
        } else {
            Severity::Error
        }
    }

    /// Whether the rule is an error on the way to the runtime, whatever the settings. These are the rules
    /// that keep ROCr's own parser from crashing, and those that leave nothing to load.
    pub fn is_binding(self) -> bool {
        matches!(self.0.weight, Weight::Binding | Weight::Hazard)
    }

    /// What is wrong, and what happens because of it.
    pub fn problem(self) -> &'static str {
        self.0.problem
    }

    /// How to mend it.
    pub fn mend(self) -> &'static str {
        self.0.mend
    }

    /// The section of the specification, or the code, that the rule rests on.
    pub fn reference(self) -> &'static str {
        self.0.reference
    }
}

/// Finds `text` among `names`, in any letter case and with `_` for `-`. The error suggests the nearest.
pub(crate) fn look_up<T: Copy>(what: &str, text: &str, names: &[(&str, T)]) -> Result<T, Error> {
    let wanted = text.trim().to_lowercase().replace('_', "-");
    names.iter().find(|(name, _)| name.replace('_', "-") == wanted).map(|(_, item)| *item).ok_or_else(|| {
        let nearest = Name::from(wanted.as_str()).nearest(names.iter().map(|(name, _)| Name::from(*name)));
        Error::not_found(what, text.into(), nearest)
    })
}

/// Takes any letter case, `_` for `-`, and a name pasted with its surroundings: `error[argument-overlap]:`.
impl FromStr for Rule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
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
