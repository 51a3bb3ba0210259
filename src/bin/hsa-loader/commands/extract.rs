use std::path::{Path, PathBuf};

use clap::Args;
use hsa_loader::internal::*;
use hsa_loader::{Entry, ObjectKind, Report, Verifier};

use super::list::{Listed, listing_json};
use crate::escape::shown_path;
use crate::failure::Failure;
use crate::options::{Format, FormatFlag, Targets, Threads};
use crate::outcome::{Outcome, Verdict};
use crate::output::file::Spool;
use crate::output::{self, counted, json, text};
use crate::target_names::{built_for, serves};
use crate::walk::walk;

#[derive(Args)]
pub struct Extract {
    /// A file or a directory, or - for standard input
    path: PathBuf,
    /// Where to write the objects, each as INDEX-TARGET with the ending of its kind
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Write only the objects whose target runs on this device
    #[arg(long, value_name = "T")]
    target: Vec<Targets>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
}

impl Extract {
    pub fn run(self) -> Result<Verdict, Failure> {
        self.threads.start()?;
        let (devices, spool) = (Targets::all(&self.target), Spool::new());
        let visit = |source: &Path, entry: &Entry| {
            let is_wanted =
                devices.is_empty() || devices.iter().any(|device| serves(&entry.outline(), *device));
            is_wanted.then(|| (Listed::of(source, entry), spool.stage(&self.output, entry.bytes())))
        };
        let verifier = devices.iter().copied().fold(Verifier::new(), Verifier::target);
        let (objects, problems) =
            Outcome::separate(walk(std::slice::from_ref(&self.path), &verifier, visit)?);
        let mut written = Vec::new();
        for (index, (listed, staged)) in
            objects.into_iter().enumerate().filter_map(|(index, object)| Some((index, object?)))
        {
            let path = self.output.join(file_name(index, &listed.outline));
            staged?.keep_as(&path)?;
            let mut object = listed.json();
            object["file"] = path.to_string_lossy().into();
            written.push(object);
        }
        match self.format.format {
            Format::Json => json::print([listing_json(written, &problems)])?,
            Format::Text => output::print(|output| {
                text::findings(output, &problems)?;
                text::not_checked(output, &problems)?;
                writeln!(output, "wrote {} to {}", counted(written.len(), "object"), shown_path(&self.output))
            })?,
        }
        problems.conclusion()
    }
}

/// Nothing in it is text from the file: a target prints only as a processor and two features.
fn file_name(index: usize, outline: &Report) -> String {
    let target = built_for(outline).map_or("any".into(), |target| target.replace(':', "_"));
    let ending = match outline.kind() {
        Some(ObjectKind::Brig) => "brig",
        Some(ObjectKind::Spirv) => "spv",
        Some(ObjectKind::Bitcode) => "bc",
        _ => "hsaco",
    };
    format!("{index:04}-{target}.{ending}")
}
