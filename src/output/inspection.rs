//! What `inspect` prints. `docs/inspecting.md` lists the keys.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::value::RawValue;

use super::findings::Findings;
use super::json::{Lazily, Location, Problems, write_json_lines};
use super::{Document, Options, inspection_text};
use crate::base::threads::Threads;
use crate::inspect::{Inspection, KernelInfo, ObjectInfo};

/// Demangling takes longer than all the rest, so so many kernels at a time are shared among the threads.
const KERNELS_PER_BATCH: usize = 4096;

#[derive(Serialize)]
struct InspectionRecord<'a, K> {
    kernels: K,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Vec<NotesRecord<'a>>>,
    passed_over: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_checked: Vec<&'a str>,
    #[serde(flatten)]
    problems: Problems<'a>,
}

#[derive(Serialize)]
struct KernelRecord<'a> {
    #[serde(flatten)]
    location: Location<'a>,
    demangled: String,
    #[serde(flatten)]
    kernel: &'a KernelInfo,
}

#[derive(Serialize)]
struct NotesRecord<'a> {
    #[serde(flatten)]
    location: Location<'a>,
    notes: &'a RawValue,
}

fn location(object: &ObjectInfo) -> Location<'_> {
    Location::of(&object.source, &object.subject)
}

fn kernel_record<'a>(&(object, kernel): &(&'a ObjectInfo, &'a KernelInfo)) -> KernelRecord<'a> {
    KernelRecord { location: location(object), demangled: kernel.demangled(), kernel }
}

impl Document for Inspection {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        inspection_text::write(output, self, options)
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let (rows, threads) = (Vec::from_iter(self.kernels()), Threads::new(self.threads));
        let kernels = Lazily(|| {
            rows.chunks(KERNELS_PER_BATCH).flat_map(|batch| match batch.len() {
                KERNELS_PER_BATCH => threads.map(batch.iter().collect(), kernel_record),
                _ => batch.iter().map(kernel_record).collect(),
            })
        });
        let notes = self.survey.objects.iter().filter_map(|(object, selected)| {
            Some(NotesRecord { location: location(object), notes: selected.notes.as_deref()? })
        });
        let record = InspectionRecord {
            kernels,
            metadata: self.query.keeps_metadata.then(|| notes.collect()),
            passed_over: self.survey.passed_over,
            not_checked: self.not_checked(),
            problems: Problems::of(&Findings::of(self.outcome(), options)),
        };
        write_json_lines(output, &record)
    }
}
