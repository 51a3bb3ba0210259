use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

/// What was checked and found in one process. Findings that were not shown are included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The code objects that were verified.
    pub objects: u64,
    /// The loads that were refused, by the layer or by ROCr.
    pub refused: u64,
    /// The dispatches that were checked.
    pub dispatches: u64,
    /// Those of them that were kept from the GPU.
    pub withheld: u64,
    /// The findings that are errors.
    pub errors: u64,
    /// The findings that are warnings.
    pub warnings: u64,
    /// The findings of each rule, by its name.
    pub rules: BTreeMap<&'static str, RuleCount>,
    /// How often each thing was not checked.
    pub not_checked: BTreeMap<String, u64>,
}

/// The findings of one rule. JSON has only the number that were found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct RuleCount {
    /// All of them.
    pub found: u64,
    /// Those that were written out.
    #[serde(skip)]
    pub shown: u64,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: u64, noun: &str, ending| {
            format!("{count} {noun}{}", if count == 1 { "" } else { ending })
        };
        let stopped =
            |count: u64, how: &str| if count == 0 { String::new() } else { format!(" ({count} {how})") };
        write!(
            f,
            "checked {}{} and {}{}; {}, {}",
            counted(self.objects, "object", "s"),
            stopped(self.refused, "refused"),
            counted(self.dispatches, "dispatch", "es"),
            stopped(self.withheld, "withheld"),
            counted(self.errors, "error", "s"),
            counted(self.warnings, "warning", "s"),
        )?;
        for (rule, count) in self.rules.iter().filter(|(_, count)| count.found > count.shown) {
            write!(f, "\n  not shown: {} more of {rule}; --show-all prints them", count.found - count.shown)?;
        }
        for (what, count) in &self.not_checked {
            write!(f, "\n  not checked: {what} ({})", counted(*count, "time", "s"))?;
        }
        Ok(())
    }
}
