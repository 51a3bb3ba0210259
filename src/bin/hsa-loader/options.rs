//! Flags that several commands share.

use std::num::{IntErrorKind, NonZero};
use std::str::FromStr;
use std::time::Duration;

use clap::{Args, ValueEnum};
use hsa_loader::{Capability, Denial, Rule, RuleSettings, Settings, Target, Verifier};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Args)]
pub struct FormatFlag {
    /// How to print the result
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    pub format: Format,
}

#[derive(Args)]
pub struct Threads {
    /// Threads to use; the output is the same for any number [default: all cores]
    #[arg(short = 'j', long, value_name = "N")]
    pub jobs: Option<NonZero<usize>>,
}

/// A number too large for 64 bits is too large for the GPU as well, so it is kept for the check to report.
pub fn number(text: &str) -> Result<u64, String> {
    let clean = text.trim().to_lowercase().replace('_', "");
    match clean.strip_prefix("0x").map_or_else(|| clean.parse(), |digits| u64::from_str_radix(digits, 16)) {
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(u64::MAX),
        parsed => parsed.map_err(|_| "it must be a whole number from 0 up, in decimal or with 0x".into()),
    }
}

/// One or more targets, as people paste them from CMake, a shell or `rocminfo`.
#[derive(Clone)]
pub struct Targets(Vec<Target>);

impl Targets {
    pub fn all(flags: &[Self]) -> Vec<Target> {
        flags.iter().flat_map(|flag| flag.0.iter().copied()).collect()
    }
}

impl FromStr for Targets {
    type Err = hsa_loader::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Target::parse_list(text).map(Self)
    }
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let number =
        text.trim().trim_end_matches('s').trim().parse().ok().filter(|seconds: &f64| *seconds >= 0.0);
    let number = number.ok_or("it must be a number of seconds from 0 up, or `inf`")?;
    Ok(Duration::try_from_secs_f64(number).unwrap_or(Duration::MAX))
}

#[derive(Args)]
pub struct Severities {
    /// Drop a rule's findings
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    allow: Vec<Rule>,
    /// Make a rule's findings warnings; wins over --allow
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    warn: Vec<Rule>,
    /// Make a rule's findings errors, or with `warnings` all warnings; wins over --allow and --warn
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    deny: Vec<Denial>,
}

impl Severities {
    fn rules(&self) -> RuleSettings {
        let mut rules = RuleSettings::default();
        (rules.allow, rules.warn, rules.deny) = (self.allow.clone(), self.warn.clone(), self.deny.clone());
        rules
    }

    pub fn verifier(&self) -> Verifier {
        Verifier::new().rule_settings(&self.rules())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Checks")]
pub struct Checks {
    /// Read metadata strings that spell numbers or booleans as those, as LLVM does
    #[arg(long)]
    pub non_strict: bool,
    /// Skip the walk through the machine code
    #[arg(long)]
    pub no_code: bool,
    /// Walk the machine code, but skip the data-flow analyses, such as those of waits and unset registers
    #[arg(long)]
    pub no_flow: bool,
    #[command(flatten)]
    severities: Severities,
    /// Opt in to a relaxation: relocatable, missing-metadata, external-symbols or unknown-processors
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    capability: Vec<Capability>,
}

impl Checks {
    /// The lists as the validation layer takes them from its environment.
    #[cfg(unix)]
    pub fn layer_lists(&self) -> [(&'static str, Vec<&'static str>); 4] {
        [
            ("HSA_LOADER_ALLOW", self.severities.allow.iter().map(|rule| rule.name()).collect()),
            ("HSA_LOADER_WARN", self.severities.warn.iter().map(|rule| rule.name()).collect()),
            ("HSA_LOADER_DENY", self.severities.deny.iter().map(|denial| denial.name()).collect()),
            ("HSA_LOADER_CAPABILITY", self.capability.iter().map(|capability| capability.name()).collect()),
        ]
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        (settings.non_strict, settings.no_code, settings.no_flow) =
            (self.non_strict, self.no_code, self.no_flow);
        (settings.capability, settings.rules) = (self.capability.clone(), vec![self.severities.rules()]);
        settings
    }

    pub fn verifier(&self) -> Verifier {
        self.settings().verifier()
    }
}
