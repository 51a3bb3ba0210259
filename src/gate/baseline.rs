//! The file of the findings that a project knows of. `docs/ci.md` has the format.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::entries::{Entries, Extent, Key, Unread, View};
use super::place::Place;
use super::{check_size, line_at, quoting, read_start, refusal, text_of, too_new};
use crate::base::limits;
use crate::base::text::escaped_path;
use crate::error::{Error, Result};
use crate::report::Identity;
use crate::rule::Rule;
use crate::target::Target;

const FORMAT: &str = "hsa-loader baseline";
const VERSION: u64 = 3;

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
    /// The folder from which the file's paths start.
    pub(super) home: Place,
    /// The inputs that it was written for. Version 1 does not have them.
    pub(super) inputs: BTreeSet<Place>,
    pub(super) entries: Entries,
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
    #[serde(default)]
    written_for: Vec<String>,
    findings: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(rename = "in", default, skip_serializing_if = "Option::is_none")]
    folder: Option<String>,
    #[serde(flatten)]
    identity: Identity,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    python: Option<String>,
    count: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lacking: Option<BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "Unread::is_empty")]
    unread: Unread,
}

impl Baseline {
    pub(super) fn empty(file: Option<&Path>) -> Self {
        let home = Place::of(file.and_then(Path::parent).unwrap_or(Path::new(".")));
        Self { file: file.map(Into::into), home, inputs: BTreeSet::new(), entries: Entries::new() }
    }

    /// With the whole path, from the baseline's folder.
    pub(super) fn shown(&self, key: &Key) -> Identity {
        let file = key.place().map_or_else(|| key.identity.file.clone(), |it| it.seen_from(&self.home));
        Identity { file, ..key.identity.clone() }
    }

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

    /// The same for its bytes. Messages call it `file`, and its paths start from that file's folder.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] with the line, if it is no baseline, is damaged, or has a newer format.
    pub fn parse(file: impl AsRef<Path>, bytes: &[u8]) -> Result<Self> {
        let file = file.as_ref();
        check_size(file, bytes.len(), "baseline", limits::BASELINE_BYTES)?;
        let text = text_of(file, bytes)?;
        let damaged = |error: serde_json::Error| {
            let (problem, cure) = match text.lines().any(|line| line.starts_with("<<<<<<<")) {
                true => ("it has a merge conflict".into(), "resolve it (the lines of both sides may stay)"),
                false => {
                    let message = error.to_string();
                    let message = message.split(" at line ").next().unwrap_or_default();
                    (quoting(message, text, error.line()), "mend or restore it")
                }
            };
            let problem = format!(
                "this cannot be read as a baseline: {problem}; {cure}, or delete the file and start anew with --write-baseline"
            );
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
        let Body { written_for, findings } = serde_json::from_str(text).map_err(damaged)?;
        let mut baseline = Self::empty(Some(file));
        baseline.inputs = written_for.iter().map(|input| baseline.home.resolve(input)).collect();
        for Entry { folder, mut identity, python, count, lacking, unread } in findings {
            // As a person may have typed them. A name that this release does not know stays.
            identity.rule = identity.rule.parse().map_or(identity.rule, |rule: Rule| rule.name().into());
            identity.target =
                identity.target.map(|text| text.parse().map_or(text, |it: Target| it.to_string()));
            let folder = folder.map(|it| baseline.home.resolve(&it));
            let key = Key { folder, identity, view: View { python, unread } };
            // A merge may leave an entry twice.
            Extent { count, lacking }.add_to(&mut baseline.entries, key);
        }
        Ok(baseline)
    }

    /// The file's text: sorted, with one entry a line. The same inputs and findings always give the same bytes.
    pub fn to_json(&self) -> String {
        let stored = |place: &Place| place.seen_from(&self.home);
        let entries = self.entries.iter().map(|(key, extent)| {
            let (Extent { count, lacking }, View { python, unread }) = (extent.clone(), key.view.clone());
            Entry {
                folder: key.folder.as_ref().map(stored),
                identity: key.identity.clone(),
                python,
                count,
                lacking,
                unread,
            }
        });
        // The order of places depends on the name of the checkout's folder.
        let mut entries = Vec::from_iter(entries);
        entries.sort_by(|a, b| a.folder.cmp(&b.folder));
        let lines =
            Vec::from_iter(entries.iter().map(|it| format!("\n    {}", serde_json::json!(it)))).join(",");
        let inputs = serde_json::json!(BTreeSet::from_iter(self.inputs.iter().map(stored)));
        format!(
            "{{\n  \"format\": \"{FORMAT}\",\n  \"format_version\": {VERSION},\n  \"written_for\": {inputs},\n  \"findings\": [{lines}\n  ]\n}}\n"
        )
    }

    /// Whether a baseline may be written to `file`. `--write-baseline` is easily taken for a flag with no value, and
    /// given an input.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the file holds something else, or a baseline that is damaged or of a newer format,
    /// whose entries would be lost.
    pub fn check_replaceable(file: impl AsRef<Path>) -> Result<()> {
        Self::to_replace(file.as_ref()).map(drop)
    }

    /// The baseline that is in `file` now, or an empty one.
    pub(super) fn to_replace(file: &Path) -> Result<Self> {
        // An input may have gigabytes.
        let start = if file.is_file() { read_start(file, 4096)? } else { Vec::new() };
        let text = String::from_utf8_lossy(&start);
        let text = text.trim_start_matches('\u{feff}').trim();
        // A tool that sorts the keys puts the format last.
        if [FORMAT, "\"findings\""].iter().any(|it| text.contains(it)) && text.starts_with(['{', '<']) {
            return Self::read(file);
        }
        match text.is_empty() && start.len() <= 4096 && !file.is_dir() {
            true => Ok(Self::empty(Some(file))),
            false => Err(Error::invalid_input(format!(
                "{} is no baseline, so it is not replaced; give --write-baseline the name of a file to write",
                escaped_path(file)
            ))),
        }
    }
}
