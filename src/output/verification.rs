//! What `verify` prints.

use std::io::{self, Write};

use super::findings::Findings;
use super::json::OutcomeRecord;
use super::{Document, Options, write_json};
use crate::base::text::counted;
use crate::input::Outcome;

impl Document for Outcome {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let findings = Findings::of(self, options);
        findings.write_findings(output)?;
        findings.write_summary(output)?;
        if self.targets.is_empty() || !self.is_ok() {
            return Ok(());
        }
        let devices = self.targets.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        match self.parts_of_unknown_coverage() {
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

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        write_json(output, &OutcomeRecord::of(&Findings::of(self, options)))
    }
}
