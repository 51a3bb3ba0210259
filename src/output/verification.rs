//! What `verify` prints.

use std::io::{self, Write};

use serde::Serialize;

use super::findings::Findings;
use super::json::OutcomeRecord;
use super::missing_code::MissingCode;
use super::packages::{PackageRecord, PackageTable};
use super::text::Length;
use super::{Document, Options, write_json};
use crate::base::text::counted;
use crate::coverage::Support;
use crate::input::Outcome;
use crate::target::Target;

#[derive(Serialize)]
struct VerificationRecord<'a> {
    #[serde(flatten)]
    outcome: OutcomeRecord<'a>,
    packages: Vec<PackageRecord<'a>>,
}

impl Document for Outcome {
    fn is_inconclusive(&self) -> bool {
        self.left_out.objects > 0 && self.objects().next().is_none() && self.is_ok()
    }

    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let mut findings = Findings::of(self, options);
        let table = Some(PackageTable::of(self)).filter(PackageTable::is_worth_showing);
        let length = if table.is_some() { Length::BEFORE_A_TABLE } else { Length::USUAL };
        let missing = MissingCode::take(&mut findings, table.as_ref().map_or(&[], PackageTable::packages));
        findings.write_findings_at(output, length)?;
        missing.write(output, options)?;
        findings.write_summary_at(output, length)?;
        self.write_coverage(output)?;
        table.map_or(Ok(()), |table| table.write(output, options))
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let (findings, table) = (Findings::of(self, options), PackageTable::of(self));
        write_json(
            output,
            &VerificationRecord { outcome: OutcomeRecord::of(&findings), packages: table.records() },
        )
    }
}

impl Outcome {
    /// Whether the doubt is about how much of the code a library has, and not about whether it has any.
    fn has_some_code_everywhere(&self) -> bool {
        let has_code = |device: &Target| self.objects().any(|(_, report)| report.subject.runs_on(*device));
        self.served.iter().any(|(_, it)| !it.is_certain)
            && self.served.iter().all(|(_, it)| it.support != Support::Missing)
            && self.targets.iter().all(has_code)
    }

    fn write_coverage(&self, output: &mut dyn Write) -> io::Result<()> {
        if self.targets.is_empty() || !self.is_ok() {
            return Ok(());
        }
        let devices = self.targets.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        match self.parts_of_unknown_coverage() {
            None if self.has_some_code_everywhere() => {
                writeln!(
                    output,
                    "there is code for {devices}, but it is not certain that it is all that is needed"
                )
            }
            None => writeln!(output, "it is not certain that there is code for {devices}"),
            Some(0) => writeln!(output, "there is code for {devices} throughout"),
            Some(count) => {
                let parts = counted(count, "part");
                writeln!(
                    output,
                    "there is code for {devices} in what was checked; nothing is known of {parts}"
                )
            }
        }
    }
}
