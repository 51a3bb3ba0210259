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
    /// What the dry run covered.
    pub dry_run: DryRunCounts,
}

/// How many of a process's dispatches were dry-run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DryRunCounts {
    /// Those that were, repeats included.
    pub dispatches: u64,
    /// Those of them that took the verdict of an earlier, equal launch.
    pub repeats: u64,
    /// Those of them in which the address of some access was worked out and judged.
    pub with_proved_access: u64,
    /// Those of them with a finding, even if an earlier launch has reported it.
    pub with_finding: u64,
    /// The other dispatches, by the reason that they had none.
    pub skipped: BTreeMap<&'static str, u64>,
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
        let DryRunCounts { dispatches, repeats, with_proved_access, with_finding, skipped } = &self.dry_run;
        if *dispatches > 0 {
            let (all, repeats) = (counted(*dispatches, "dispatch", "es"), stopped(*repeats, "repeated"));
            write!(f, "\n  dry run: {all}{repeats}, {with_proved_access} with a proved access")?;
        }
        if *with_finding > 0 {
            write!(f, ", {with_finding} with a finding")?;
        }
        for (why, count) in skipped {
            write!(f, "\n  no dry run: {why} ({})", counted(*count, "dispatch", "es"))?;
        }
        for (rule, count) in self.rules.iter().filter(|(_, count)| count.found > count.shown) {
            write!(f, "\n  not shown: {} more of {rule}; --show-all prints them", count.found - count.shown)?;
        }
        for (what, count) in &self.not_checked {
            write!(f, "\n  not checked: {what} ({})", counted(*count, "time", "s"))?;
        }
        Ok(())
    }
}
