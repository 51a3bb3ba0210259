use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use hsa_loader::internal::*;
use hsa_loader::{Entry, Report, Verifier};
use serde_json::{Value, json};

use crate::escape::{shown, shown_path};
use crate::failure::Failure;
use crate::options::{Format, FormatFlag, Threads};
use crate::outcome::{Outcome, Verdict};
use crate::output::style::STRONG;
use crate::output::{self, counted, json, text, with_commas};
use crate::target_names::built_for;
use crate::walk::walk;

#[derive(Args)]
pub struct List {
    /// Files or directories, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
}

pub struct Listed {
    source: PathBuf,
    pub outline: Report,
    label: Option<String>,
    kernels: usize,
    bytes: usize,
}

impl Listed {
    pub fn of(source: &Path, entry: &Entry) -> Self {
        Self {
            source: source.into(),
            outline: entry.outline(),
            label: entry.label().map(String::from),
            kernels: entry.kernel_count(),
            bytes: entry.bytes().len(),
        }
    }

    pub fn json(&self) -> Value {
        let mut object = json::object(&self.source.to_string_lossy(), &self.outline);
        (object["kernels"], object["bytes"], object["label"]) =
            (json!(self.kernels), json!(self.bytes), json!(self.label));
        object["not_checked"] = json!(["everything: the object was only listed"]);
        object
    }
}

impl List {
    pub fn run(self) -> Result<Verdict, Failure> {
        self.threads.start()?;
        let (objects, problems) = Outcome::separate(walk(&self.paths, &Verifier::new(), Listed::of)?);
        match self.format.format {
            Format::Json => {
                json::print([listing_json(objects.iter().map(Listed::json).collect(), &problems)])?
            }
            Format::Text => output::print(|output| {
                write_table(output, &objects, problems.files.len())?;
                text::findings(output, &problems)
            })?,
        }
        problems.conclusion()
    }
}

/// The shape that `verify` prints, with these objects in it.
pub fn listing_json(objects: Vec<Value>, problems: &Outcome) -> Value {
    let mut document = json::outcome(problems);
    document["summary"]["objects"] = objects.len().into();
    document["summary"]["kernels"] =
        objects.iter().filter_map(|object| object["kernels"].as_u64()).sum::<u64>().into();
    document["objects"] = objects.into();
    document
}

fn write_table(output: &mut dyn Write, objects: &[Listed], files: usize) -> io::Result<()> {
    if objects.is_empty() {
        return Ok(());
    }
    let target = |object: &Listed| built_for(&object.outline).unwrap_or("-".into());
    let width = objects.iter().map(|object| target(object).len()).fold("TARGET".len(), usize::max);
    writeln!(
        output,
        "{STRONG}{:width$}  {:11}  VERSION  KERNELS  {:>11}  WHERE{STRONG:#}",
        "TARGET", "KIND", "BYTES"
    )?;
    for object in objects {
        let (outline, kernels, bytes) = (&object.outline, object.kernels, with_commas(object.bytes as u64));
        let kind = outline.kind().map(|kind| kind.to_string()).unwrap_or_default();
        let version = outline.code_object_version().map_or("-".into(), |version| version.to_string());
        let place: Vec<_> = [shown_path(&object.source)]
            .into_iter()
            .chain(outline.within().iter().map(|step| shown(step)))
            .collect();
        writeln!(
            output,
            "{:width$}  {kind:11}  {version:>7}  {kernels:>7}  {bytes:>11}  {}",
            target(object),
            place.join(" › ")
        )?;
    }
    let total = |count: fn(&Listed) -> usize| objects.iter().map(count).sum::<usize>();
    let (kernels, bytes) =
        (counted(total(|object| object.kernels), "kernel"), counted(total(|object| object.bytes), "byte"));
    writeln!(output, "{}, {kernels}, {bytes} in {}", counted(objects.len(), "object"), counted(files, "file"))
}
