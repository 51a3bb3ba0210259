//! What a call found. It is printed only when Python asks for it.

use std::collections::HashSet;
use std::io;

use hsa_loader::inspect::{Disassembler, Inspection};
use hsa_loader::output::{Document, Options, write_sarif};
use hsa_loader::{Checkup, Outcome, RequestOutcome};
use pyo3::prelude::*;

use crate::call::call;
use crate::source::Sources;

#[allow(clippy::large_enum_variant, reason = "it lies in a Python object")]
pub(crate) enum Contents {
    Verification(Outcome),
    Inspection(Inspection),
    Launch(RequestOutcome),
    Checkup(Checkup),
    Disassembly { outcome: Outcome, text: Vec<u8>, json: ListingJson },
}

/// A listing is written as the input is walked, so its JSON takes a second walk.
#[allow(clippy::large_enum_variant, reason = "it lies in a Python object")]
pub(crate) enum ListingJson {
    Written(String),
    /// The sources are in memory.
    Later(Disassembler, Sources),
}

pub(crate) fn listing_json(
    py: Python,
    disassembler: &Disassembler,
    sources: &Sources,
    options: Options,
) -> PyResult<String> {
    let mut json = Vec::new();
    call(py, || disassembler.write_json(&sources.inputs(), &mut json, options))?;
    Ok(String::from_utf8(json)?)
}

#[pyclass(frozen, module = "hsa_loader._native")]
pub(crate) struct Report {
    contents: Contents,
    options: Options,
}

impl Report {
    pub(crate) fn new(contents: Contents, options: Options) -> Self {
        Self { contents, options }
    }

    /// The outcome, and the document that has its findings.
    fn parts(&self) -> (&Outcome, &dyn Document) {
        match &self.contents {
            Contents::Verification(outcome) | Contents::Disassembly { outcome, .. } => (outcome, outcome),
            Contents::Inspection(inspection) => (inspection.outcome(), inspection),
            Contents::Launch(checked) => (checked.outcome(), checked),
            Contents::Checkup(checkup) => (checkup.outcome(), checkup),
        }
    }
}

fn printed(py: Python, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()> + Send) -> PyResult<String> {
    let mut text = Vec::new();
    call(py, || Ok(write(&mut text)))??;
    Ok(String::from_utf8(text)?)
}

#[pymethods]
impl Report {
    fn ok(&self) -> bool {
        self.parts().0.is_ok()
    }

    fn inconclusive(&self) -> bool {
        self.parts().1.is_inconclusive()
    }

    fn has_findings(&self) -> bool {
        self.parts().0.reports().any(|(_, report)| !report.findings().is_empty())
    }

    fn not_checked(&self) -> Vec<&str> {
        let mut gaps = Vec::new();
        match &self.contents {
            Contents::Checkup(checkup) => gaps.extend(checkup.not_checked().map(|(_, text)| text)),
            Contents::Inspection(inspection) => gaps.extend(inspection.not_checked()),
            _ => {}
        }
        gaps.extend(
            self.parts().0.reports().flat_map(|(_, report)| report.not_checked()).map(String::as_str),
        );
        let mut seen = HashSet::new();
        gaps.retain(|gap| seen.insert(*gap));
        gaps
    }

    fn text(&self, py: Python) -> PyResult<String> {
        match &self.contents {
            Contents::Disassembly { text, .. } => Ok(String::from_utf8_lossy(text).into()),
            _ => printed(py, |output| self.parts().1.write_text(output, self.options)),
        }
    }

    /// Without a disassembly's functions.
    fn json(&self, py: Python) -> PyResult<String> {
        printed(py, |output| self.parts().1.write_json(output, self.options))
    }

    fn whole_json(&self, py: Python) -> PyResult<String> {
        match &self.contents {
            Contents::Disassembly { json: ListingJson::Written(json), .. } => Ok(json.clone()),
            Contents::Disassembly { json: ListingJson::Later(disassembler, sources), .. } => {
                listing_json(py, disassembler, sources, self.options)
            }
            _ => self.json(py),
        }
    }

    fn sarif(&self, py: Python) -> PyResult<String> {
        printed(py, |output| write_sarif(output, self.parts().0, self.options))
    }
}
