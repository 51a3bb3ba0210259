//! What `check-launch` prints.

use std::io::{self, Write};

use serde::Serialize;

use super::findings::Findings;
use super::json::OutcomeRecord;
use super::{Document, Options, write_json};
use crate::base::text::{counted, escaped, escaped_path, with_commas};
use crate::dry_run::{DryRunOutcome, RequestOutcome};
use crate::launch::LaunchOutcome;

impl LaunchOutcome {
    fn write_triton(&self, output: &mut dyn Write) -> io::Result<()> {
        let Some(triton) = &self.triton else { return Ok(()) };
        let (file, block, lds) =
            (escaped_path(&triton.file), triton.block, with_commas(triton.dynamic_lds.into()));
        writeln!(
            output,
            "Triton launches it with blocks of {block} and {lds} bytes of dynamic LDS, as {file} says"
        )
    }

    /// What the verdict is on.
    fn subject(&self) -> String {
        let each = match self.kernel_count() {
            count @ 2.. => format!(", for each of {count} kernels of that name"),
            _ => String::new(),
        };
        let (name, device) = (escaped(&self.query.name), self.query.device);
        match self.fails_only_for_other_kernels() {
            true => {
                format!("another kernel in the object of `{name}`, whose own launch on {device} has no error")
            }
            false => format!("the launch of `{name}` on {device}{each}"),
        }
    }
}

impl Document for LaunchOutcome {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let findings = Findings::of(self.outcome(), options);
        findings.write_findings(output)?;
        findings.write_not_checked(output)?;
        self.write_triton(output)?;
        findings.write_verdict(output, &self.subject())
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        self.outcome().write_json(output, options)
    }
}

impl RequestOutcome {
    fn document(&self) -> &dyn Document {
        match self {
            Self::Checked(checked) => checked,
            Self::DryRun(run) => run,
        }
    }
}

impl Document for RequestOutcome {
    fn is_inconclusive(&self) -> bool {
        self.document().is_inconclusive()
    }

    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        self.document().write_text(output, options)
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        self.document().write_json(output, options)
    }
}

#[derive(Serialize)]
struct DryRunRecord {
    waves: u32,
    finished_waves: u32,
    proved_accesses: u32,
    inconclusive: bool,
}

impl Document for DryRunOutcome {
    fn is_inconclusive(&self) -> bool {
        DryRunOutcome::is_inconclusive(self) && self.outcome().is_ok()
    }

    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let findings = Findings::of(self.outcome(), options);
        findings.write_findings(output)?;
        findings.write_not_checked(output)?;
        self.launch.write_triton(output)?;
        if self.waves() > 0 {
            let accesses = match self.proved_accesses() {
                0 => "no memory access was".into(),
                1 => "1 memory access was".into(),
                count => format!("{} memory accesses were", with_commas(count.into())),
            };
            let (waves, finished) = (counted(self.waves() as usize, "corner wave"), self.finished_waves());
            writeln!(output, "dry run: {accesses} proved in {waves}, of which {finished} ran to the end")?;
        }
        match Document::is_inconclusive(self) {
            true => findings.write_inconclusive(output, &self.launch.subject()),
            false => findings.write_verdict(output, &self.launch.subject()),
        }
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        #[derive(Serialize)]
        struct Record<'a> {
            #[serde(flatten)]
            outcome: OutcomeRecord<'a>,
            dry_run: DryRunRecord,
        }
        let dry_run = DryRunRecord {
            waves: self.waves(),
            finished_waves: self.finished_waves(),
            proved_accesses: self.proved_accesses(),
            inconclusive: self.is_inconclusive(),
        };
        write_json(
            output,
            &Record { outcome: OutcomeRecord::of(&Findings::of(self.outcome(), options)), dry_run },
        )
    }
}
