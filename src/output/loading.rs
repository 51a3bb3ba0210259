//! What `load` prints.

use std::io::{self, Write};

use serde::Serialize;

use super::findings::Findings;
use super::json::{OutcomeRecord, UnavailableRecord};
use super::{Document, Options, write_json};
use crate::base::text::counted;
use crate::runtime::LoadAttempt;

#[derive(Serialize)]
struct LoadRecord<'a> {
    mode: &'static str,
    device: Option<String>,
    #[serde(flatten)]
    unavailable: UnavailableRecord<'a>,
    #[serde(flatten)]
    outcome: OutcomeRecord<'a>,
}

impl Document for LoadAttempt {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let findings = Findings::of(self.outcome(), options);
        findings.write_findings(output)?;
        findings.write_summary(output)?;
        match self.device() {
            _ if !self.outcome().is_ok() => Ok(()),
            Ok(device) => {
                let kernels = counted(self.outcome().kernel_count(), "kernel");
                writeln!(output, "loaded {kernels} on {} ({})", device.target(), device.name())
            }
            Err(why) => {
                writeln!(output, "not loaded, software checks only: {why}\n  to load it: {}", why.help())
            }
        }
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let record = LoadRecord {
            mode: if self.device().is_ok() { "device" } else { "software" },
            device: self.device().ok().map(|device| device.target().to_string()),
            unavailable: UnavailableRecord::of(self.device().err()),
            outcome: OutcomeRecord::of(&Findings::of(self.outcome(), options)),
        };
        write_json(output, &record)
    }
}
