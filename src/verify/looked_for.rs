//! Whether a finding's absence means that its fault is gone, or only that it was not looked for.

use super::{Capability, Verifier};
use crate::rule::{Rule, Topic};
use crate::target::Target;

/// Only a demanded device gets these.
const ON_DEMAND: [Rule; 4] = [
    Rule::TARGET_MISSING,
    Rule::TARGET_INCOMPLETE,
    Rule::SIDE_FILES_ONLY_GENERIC,
    Rule::KPACK_FALLBACK_NEEDED,
];

impl Capability {
    fn excuses(self) -> Rule {
        match self {
            Self::Relocatable => Rule::OBJECT_NOT_LINKED,
            Self::MissingMetadata => Rule::METADATA_MISSING,
            Self::ExternalSymbols => Rule::SYMBOL_UNDEFINED,
            Self::UnknownProcessors => Rule::PROCESSOR_UNKNOWN,
        }
    }
}

impl Verifier {
    /// Whether it would report such a finding, `per-path` aside. `target` is the device that it is about, or else its code's.
    pub(crate) fn looks_for(&self, rule: Rule, target: Option<Target>, is_warning: bool) -> bool {
        self.reports(rule) && self.runs_the_check_of(rule) && self.asks_about(rule, target, is_warning)
    }

    fn reports(&self, rule: Rule) -> bool {
        let is_on = self.severities.of_rule.get(&rule).map_or(rule.is_on_by_default(), Option::is_some);
        is_on && !self.capabilities.iter().any(|capability| capability.excuses() == rule)
    }

    fn runs_the_check_of(&self, rule: Rule) -> bool {
        let needs_code = is_in(&Topic::MACHINE_CODE, rule) || rule == Rule::BUNDLE_HASH_MISMATCH;
        let needs_release = is_in(&Topic::RELEASES, rule) || rule == Rule::ROCM_LIBRARY_MISMATCH;
        let of_the_other_mode = if self.strict { Rule::METADATA_COERCED } else { Rule::METADATA_WRONG_TYPE };
        (self.checks_code || !needs_code)
            && (self.follows_data || !is_in(&Topic::DATA_FLOW, rule))
            && (self.rocm.is_some() || !needs_release)
            && rule != of_the_other_mode
    }

    fn asks_about(&self, rule: Rule, target: Option<Target>, is_warning: bool) -> bool {
        let is_among = |devices: &[Target]| target.is_some_and(|it| devices.contains(&it));
        let runs = |code: Target| self.only.iter().chain(&self.targets).any(|device| code.runs_on(*device));
        let is_looked_at = self.only.is_empty() || target.is_none_or(runs);
        let is_tensiles = [Rule::TENSILE_FILE_MISSING, Rule::TENSILE_KERNEL_MISSING].contains(&rule);
        match target {
            // With no device demanded, each index is followed, and gives warnings.
            _ if is_tensiles && is_warning => self.targets.is_empty() && is_looked_at,
            _ if is_tensiles || ON_DEMAND.contains(&rule) => is_among(&self.targets),
            Some(_) if is_in(&Topic::RELEASES, rule) => is_among(&self.targets) || is_among(&self.only),
            None if is_in(&Topic::RELEASES, rule) => self.targets.is_empty() && self.only.is_empty(),
            _ => is_looked_at,
        }
    }
}

fn is_in(topic: &Topic, rule: Rule) -> bool {
    topic.rules().any(|it| it == rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_flag_turns_off_is_not_looked_for() {
        let all = || Verifier::new().rocm("7.2".parse().unwrap());
        for (rule, narrower) in [
            (Rule::WAIT_STATES_MISSING, all().machine_code(false)),
            (Rule::WAIT_STATES_MISSING, all().data_flow(false)),
            (Rule::BUNDLE_HASH_MISMATCH, all().machine_code(false)),
            (Rule::METADATA_WRONG_TYPE, all().strict(false)),
            (Rule::METADATA_MISSING, all().capability(Capability::MissingMetadata)),
            (Rule::RUNTIME_TOO_OLD, Verifier::new()),
            (Rule::RUNTIME_TOO_OLD, all().only("gfx90a".parse().unwrap())),
            (Rule::ROCM_LIBRARY_MISMATCH, Verifier::new()),
        ] {
            assert!(all().looks_for(rule, None, false) && !narrower.looks_for(rule, None, false), "{rule}");
            assert!(narrower.looks_for(Rule::LDS_LIMIT_EXCEEDED, None, false));
        }
    }
}
