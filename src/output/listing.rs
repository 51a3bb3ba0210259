//! What `list` and `extract` print.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::findings::Findings;
use super::json::{ObjectRecord, OutcomeRecord};
use super::{Document, Options, write_json};
use crate::base::group::grouped;
use crate::base::text::{counted, escaped_path, escaped_place, with_commas};
use crate::input::{Listed, Listing};
use crate::target::target_order;

/// A listing whose objects were written to a folder, each under its [`file_name`](Listed::file_name).
#[derive(Clone, Copy, Debug)]
pub struct Extraction<'a> {
    listing: &'a Listing,
    folder: &'a Path,
}

#[derive(Serialize)]
struct ListedRecord<'a> {
    #[serde(flatten)]
    object: ObjectRecord<'a>,
    bytes: usize,
    stored_bytes: usize,
    label: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
}

/// What the objects of one target add up to.
#[derive(Serialize)]
struct Total {
    target: Option<String>,
    objects: usize,
    kernels: usize,
    bytes: usize,
    stored_bytes: usize,
}

#[derive(Serialize)]
struct ListingRecord<'a> {
    #[serde(flatten)]
    outcome: OutcomeRecord<'a, ListedRecord<'a>>,
    targets: Vec<Total>,
}

impl Listing {
    /// What to print once the objects are written to `folder`.
    pub fn extracted_to<'a>(&'a self, folder: &'a Path) -> Extraction<'a> {
        Extraction { listing: self, folder }
    }

    fn total(&self, count: fn(&Listed) -> usize) -> usize {
        self.objects().iter().map(count).sum()
    }

    fn totals(&self) -> Vec<Total> {
        let mut groups = grouped(self.objects().iter().map(|object| (object.subject.offload_arch(), object)));
        groups.sort_by_cached_key(|(name, objects)| (name.is_none(), target_order(objects[0].target())));
        let total = |(target, objects): (_, Vec<&Listed>)| {
            let sum = |count: fn(&Listed) -> usize| objects.iter().copied().map(count).sum();
            let (bytes, stored_bytes) = (sum(|object| object.bytes), sum(|object| object.stored_bytes));
            Total { target, objects: objects.len(), kernels: sum(Listed::kernel_count), bytes, stored_bytes }
        };
        groups.into_iter().map(total).collect()
    }

    fn write_totals(&self, output: &mut dyn Write, options: Options, width: usize) -> io::Result<()> {
        let row = |target: &str, [objects, kernels, bytes, stored]: [&str; 4]| {
            format!("{target:width$}  {objects:>7}  {kernels:>9}  {bytes:>14}  {stored:>14}")
        };
        let strong = options.palette().strong;
        writeln!(output, "\n{strong}{}{strong:#}", row("TARGET", ["OBJECTS", "KERNELS", "BYTES", "STORED"]))?;
        for Total { target, objects, kernels, bytes, stored_bytes } in self.totals() {
            let counts = [objects, kernels, bytes, stored_bytes].map(|count| with_commas(count as u64));
            writeln!(
                output,
                "{}",
                row(target.as_deref().unwrap_or("-"), counts.each_ref().map(String::as_str))
            )?;
        }
        Ok(())
    }

    fn write_json_for(
        &self,
        output: &mut dyn Write,
        options: Options,
        folder: Option<&Path>,
    ) -> io::Result<()> {
        let not_checked = ["everything: the object was only listed".into()];
        let objects = self.objects().iter().map(|listed| ListedRecord {
            object: ObjectRecord::of(&listed.source, &listed.subject, &not_checked),
            bytes: listed.bytes,
            stored_bytes: listed.stored_bytes,
            label: listed.label.as_deref(),
            file: folder.map(|folder| folder.join(listed.file_name()).to_string_lossy().into()),
        });
        let (findings, kernels) = (Findings::of(self.outcome(), options), self.total(Listed::kernel_count));
        let outcome = OutcomeRecord::with_objects(&findings, objects.collect(), kernels);
        write_json(output, &ListingRecord { outcome, targets: self.totals() })
    }

    fn write_table(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let target = |object: &Listed| object.subject.offload_arch().unwrap_or("-".into());
        let width = self.objects().iter().map(|object| target(object).len()).fold("TARGET".len(), usize::max);
        let strong = options.palette().strong;
        writeln!(
            output,
            "{strong}{:width$}  {:11}  VERSION  KERNELS  {:>11}  WHERE{strong:#}",
            "TARGET", "KIND", "BYTES"
        )?;
        for object @ Listed { source, subject, bytes, .. } in self.objects() {
            let kind = subject.kind.map(|kind| kind.to_string()).unwrap_or_default();
            let version = subject.version.map_or("-".into(), |version| version.to_string());
            let (target, kernels, bytes) = (target(object), subject.kernels, with_commas(*bytes as u64));
            let place = escaped_place(source, &subject.within);
            writeln!(output, "{target:width$}  {kind:11}  {version:>7}  {kernels:>7}  {bytes:>11}  {place}")?;
        }
        if self.objects().len() > 1 {
            self.write_totals(output, options, width)?;
        }
        let objects = counted(self.objects().len(), "object");
        let kernels = counted(self.total(Listed::kernel_count), "kernel");
        let bytes = counted(self.total(|object| object.bytes), "byte");
        writeln!(output, "{objects}, {kernels}, {bytes} in {}", counted(self.outcome().file_count(), "file"))
    }
}

impl Document for Listing {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        if !self.objects().is_empty() {
            self.write_table(output, options)?;
        }
        let findings = Findings::of(self.outcome(), options);
        findings.write_findings(output)?;
        findings.write_gate(output)
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        self.write_json_for(output, options, None)
    }
}

impl Document for Extraction<'_> {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let findings = Findings::of(self.listing.outcome(), options);
        findings.write_findings(output)?;
        findings.write_not_checked(output)?;
        writeln!(
            output,
            "wrote {} to {}",
            counted(self.listing.objects().len(), "object"),
            escaped_path(self.folder)
        )
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        self.listing.write_json_for(output, options, Some(self.folder))
    }
}
