//! The file of the findings that a project knows of. `docs/ci.md` has the format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{check_size, line_at, quoting, read_start, refusal, text_of, too_new};
use crate::base::limits;
use crate::base::text::escaped_path;
use crate::error::{Error, Result};
use crate::report::Identity;
use crate::rule::Rule;
use crate::target::Target;

const FORMAT: &str = "hsa-loader baseline";
const VERSION: u64 = 2;

/// How many findings there were of each rule, in each file, target and kernel.
///
/// ```
/// use hsa_loader::{Baseline, Inputs, Verifier};
///
/// let check = || Verifier::new().check_inputs(&Inputs::new().path("examples/fill.hsaco"));
/// let stored = Baseline::of(&check()?).to_json();
///
/// let mut outcome = check()?;
/// assert!(!outcome.is_ok());
/// outcome.apply_baseline(&Baseline::parse("baseline.json", stored.as_bytes())?);
/// assert!(outcome.is_ok());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Baseline {
    pub(super) file: Option<PathBuf>,
    /// The stable names of the inputs that its entries are from, in order. Version 1 does not have them.
    pub(super) inputs: Option<Vec<String>>,
    pub(super) entries: BTreeMap<Identity, Extent>,
}

/// How much there is of one finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub(super) count: usize,
    /// The bundles, files or kernels that are lacking. `None` stands for any.
    pub(super) lacking: Option<BTreeSet<String>>,
}

impl Extent {
    /// Makes it cover `other` too.
    pub(super) fn widen(&mut self, other: &Self) {
        self.count = self.count.max(other.count);
        match (&mut self.lacking, &other.lacking) {
            (Some(own), Some(others)) => own.extend(others.iter().cloned()),
            (own, _) => *own = None,
        }
    }

    pub(super) fn add_to(&self, entries: &mut BTreeMap<Identity, Self>, identity: Identity) {
        entries.entry(identity).and_modify(|known| known.widen(self)).or_insert_with(|| self.clone());
    }
}

/// What every version starts with.
#[derive(Deserialize)]
struct Head {
    #[serde(default)]
    format: String,
    format_version: Option<u64>,
}

#[derive(Deserialize)]
struct Body {
    inputs: Option<Vec<String>>,
    findings: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(flatten)]
    identity: Identity,
    count: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lacking: Option<BTreeSet<String>>,
}

impl Baseline {
    /// Reads a file that any release has written.
    ///
    /// # Errors
    /// [`Error::Io`], or as for [`parse`](Self::parse).
    pub fn read(file: impl AsRef<Path>) -> Result<Self> {
        match read_start(file.as_ref(), limits::BASELINE_BYTES) {
            Err(Error::Io { source, .. }) if source.kind() == std::io::ErrorKind::NotFound => {
                let file = escaped_path(file.as_ref());
                Err(Error::invalid_input(format!("there is no baseline {file}; --write-baseline makes one")))
            }
            bytes => Self::parse(file, &bytes?),
        }
    }

    /// The same for its bytes. Messages call it `file`.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] with the line, if it is no baseline, is damaged, or has a newer format.
    pub fn parse(file: impl AsRef<Path>, bytes: &[u8]) -> Result<Self> {
        let file = file.as_ref();
        check_size(file, bytes.len(), "baseline", limits::BASELINE_BYTES)?;
        let text = text_of(file, bytes)?;
        let damaged = |error: serde_json::Error| {
            let problem = match text.contains("\n<<<<<<<") {
                true => "it has a merge conflict".into(),
                false => quoting(
                    error.to_string().split(" at line ").next().unwrap_or_default(),
                    text,
                    error.line(),
                ),
            };
            let problem = format!("this cannot be read as a baseline: {problem}; --write-baseline makes one");
            refusal(file, error.line().max(1), problem)
        };
        let head: Head = serde_json::from_str(text).map_err(damaged)?;
        let line = line_at(text.as_bytes(), text.find("\"format_version\"").unwrap_or_default());
        match head.format_version.filter(|_| head.format == FORMAT) {
            Some(1..=VERSION) => {}
            Some(version) if version > VERSION => {
                return Err(refusal(file, line, too_new("baseline", version, VERSION)));
            }
            _ => {
                return Err(refusal(
                    file,
                    1,
                    format!(
                        "this is no baseline, which has the `format` \"{FORMAT}\" and a `format_version`; --write-baseline makes one"
                    ),
                ));
            }
        }
        let Body { inputs, findings } = serde_json::from_str(text).map_err(damaged)?;
        let mut entries = BTreeMap::new();
        for Entry { mut identity, count, lacking } in findings {
            // As a person may have typed them. A name that this release does not know stays.
            identity.rule = identity.rule.parse().map_or(identity.rule, |rule: Rule| rule.name().into());
            identity.target =
                identity.target.map(|text| text.parse().map_or(text, |it: Target| it.to_string()));
            // A merge may leave an entry twice.
            Extent { count, lacking }.add_to(&mut entries, identity);
        }
        Ok(Self { file: Some(file.into()), inputs, entries })
    }

    /// The file's text: sorted, with one entry a line. The same inputs and findings always give the same bytes.
    pub fn to_json(&self) -> String {
        let line = |(identity, Extent { count, lacking }): (&Identity, &Extent)| {
            let entry = Entry { identity: identity.clone(), count: *count, lacking: lacking.clone() };
            format!("\n    {}", serde_json::json!(entry))
        };
        let lines = self.entries.iter().map(line).collect::<Vec<_>>().join(",");
        let inputs =
            self.inputs.as_ref().map(|names| format!("\n  \"inputs\": {},", serde_json::json!(names)));
        format!(
            "{{\n  \"format\": \"{FORMAT}\",\n  \"format_version\": {VERSION},{}\n  \"findings\": [{lines}\n  ]\n}}\n",
            inputs.unwrap_or_default()
        )
    }

    /// Whether a baseline may be written to `file`. `--write-baseline` is easily taken for a flag with no value, and
    /// given an input.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the file holds something else, or a baseline of a newer format.
    pub fn check_replaceable(file: impl AsRef<Path>) -> Result<()> {
        let file = file.as_ref();
        // An input may have gigabytes.
        let start = if file.is_file() { read_start(file, 4096)? } else { Vec::new() };
        let start = String::from_utf8_lossy(&start);
        let is_json = start.trim_start_matches('\u{feff}').trim_start().starts_with('{');
        let bytes = if is_json { read_start(file, limits::BASELINE_BYTES)? } else { Vec::new() };
        check_size(file, bytes.len(), "baseline", limits::BASELINE_BYTES)?;
        match text_of(file, &bytes).ok().and_then(|text| serde_json::from_str::<Head>(text).ok()) {
            Some(Head { format, format_version: Some(version) }) if format == FORMAT && version > VERSION => {
                Err(refusal(file, 1, too_new("baseline", version, VERSION)))
            }
            Some(head) if head.format == FORMAT => Ok(()),
            // One that is damaged, as by a merge, is what users write anew.
            None if is_json && start.contains(&format!("\"{FORMAT}\"")) => Ok(()),
            None if start.trim().is_empty() && !file.is_dir() => Ok(()),
            _ => Err(Error::invalid_input(format!(
                "{} is no baseline, so it is not replaced; give --write-baseline the name of a file to write",
                escaped_path(file)
            ))),
        }
    }
}
