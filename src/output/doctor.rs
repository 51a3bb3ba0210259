//! What `doctor` prints.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::anonymous::PrivateNames;
use super::findings::Findings;
use super::json::Problems;
use super::missing_code::MissingCode;
use super::packages::{PackageRecord, PackageTable};
use super::text::Length;
use super::{Document, Options, write_json};
use crate::base::text::{as_text, counted};
use crate::doctor::Checkup;
use crate::machine::{Area, VisibleGpu};
use crate::target::{PciAddress, Processor, Target};

#[derive(Serialize)]
struct CheckupRecord<'a> {
    summary: Summary,
    system: SystemRecord<'a>,
    variables: &'a BTreeMap<String, String>,
    gpus: Option<Vec<GpuRecord>>,
    fine: Vec<LineRecord<'a>>,
    not_checked: Vec<LineRecord<'a>>,
    packages: Vec<PackageRecord<'a>>,
    #[serde(flatten)]
    problems: Problems<'a>,
}

#[derive(Serialize)]
struct Summary {
    errors: usize,
    warnings: usize,
}

#[derive(Serialize)]
struct SystemRecord<'a> {
    hsa_loader: &'static str,
    kernel: Option<&'a str>,
    container: Option<&'static str>,
    wsl: bool,
}

#[derive(Serialize)]
struct GpuRecord {
    #[serde(serialize_with = "as_text")]
    target: Target,
    #[serde(serialize_with = "as_text")]
    processor: Processor,
    #[serde(serialize_with = "as_text")]
    pci_address: PciAddress,
    integrated: bool,
}

#[derive(Serialize)]
struct LineRecord<'a> {
    #[serde(serialize_with = "as_text")]
    area: Area,
    text: &'a str,
}

impl GpuRecord {
    fn of(gpu: &VisibleGpu) -> Self {
        Self {
            target: gpu.target,
            processor: gpu.real,
            pci_address: gpu.address,
            integrated: gpu.is_integrated(),
        }
    }
}

impl Checkup {
    fn write_lines(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let palette = options.palette();
        let fine = self.fine().map(|(area, text)| (area, palette.good, "ok", text.into()));
        let unknown = self
            .not_checked()
            .map(|(area, text)| (area, palette.warning, "?", format!("not checked: {text}")));
        let mut lines = Vec::from_iter(fine.chain(unknown));
        lines.sort_by_key(|line| line.0);
        for (area, style, mark, text) in &lines {
            writeln!(output, "{style}{mark:2}{style:#}  {area:9}  {text}")?;
        }
        if lines.is_empty() { Ok(()) } else { writeln!(output) }
    }

    /// A run of equal GPUs is one line.
    fn write_gpus(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let is_like = |a: &VisibleGpu, b: &VisibleGpu| (a.target, a.real) == (b.target, b.real);
        let (strong, mut first) = (options.palette().strong, 0);
        for alike in self.gpus().chunk_by(|a, b| is_like(a, b) && !options.shows_all && self.gpus().len() > 4)
        {
            let (gpu, last) = (&alike[0], first + alike.len() - 1);
            let numbers =
                if last == first { format!("GPU {first}") } else { format!("GPUs {first} to {last}") };
            let really = (gpu.real != gpu.target.processor).then(|| format!(", really a {}", gpu.real));
            let place = (last == first).then(|| format!(" at {}", gpu.address));
            let kind = if gpu.is_integrated() { ", integrated" } else { "" };
            let (target, place, really) = (gpu.target, place.unwrap_or_default(), really.unwrap_or_default());
            writeln!(output, "HIP's {numbers}: {strong}{target}{strong:#}{place}{really}{kind}")?;
            first = last + 1;
        }
        Ok(())
    }
}

impl Document for Checkup {
    fn is_inconclusive(&self) -> bool {
        self.gpus.is_none() && self.is_ok()
    }

    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let (mut findings, table) = (Findings::of(self.outcome(), options), PackageTable::of(self.outcome()));
        let missing = MissingCode::take(&mut findings, table.packages());
        self.write_lines(output, options)?;
        findings.write_findings_at(output, Length::BEFORE_A_TABLE)?;
        missing.write(output, options)?;
        findings.write_not_opened(output, Length::BEFORE_A_TABLE)?;
        self.write_gpus(output, options)?;
        if !table.packages().is_empty() {
            table.write(output, options)?;
            writeln!(output)?;
        }
        let seen = match &self.gpus {
            Some(gpus) => format!("a HIP program will see {}", counted(gpus.len(), "GPU")),
            None if self.is_inconclusive() => {
                return findings
                    .write_inconclusive(output, "it is not known which GPUs a HIP program will see");
            }
            None => "no GPU is known".into(),
        };
        match self.not_checked().count() {
            count @ 1.. if self.is_ok() => {
                findings.write_verdict(output, &format!("{seen}; {} not checked", counted(count, "thing")))
            }
            _ => findings.write_verdict(output, &seen),
        }
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let (findings, table) = (Findings::of(self.outcome(), options), PackageTable::of(self.outcome()));
        let line = |(area, text)| LineRecord { area, text };
        let record = CheckupRecord {
            summary: Summary { errors: findings.errors, warnings: findings.warnings },
            system: SystemRecord {
                hsa_loader: env!("CARGO_PKG_VERSION"),
                kernel: self.host.kernel.as_deref(),
                container: self.host.container.map(|it| it.name()),
                wsl: self.host.is_wsl,
            },
            variables: &self.variables,
            gpus: self.gpus.as_ref().map(|gpus| gpus.iter().map(GpuRecord::of).collect()),
            fine: self.fine().map(line).collect(),
            not_checked: self.not_checked().map(line).collect(),
            packages: table.records(),
            problems: Problems::of(&findings),
        };
        let mut document = serde_json::to_value(&record)?;
        PrivateNames::of_this_process().hide_in(&mut document);
        write_json(output, &document)
    }
}
