//! What the user named, and how it is read.

use std::fmt;
use std::io::{self, Read};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::iter::Either;

use super::companions;
use super::exclusion::{Exclusion, LeftOut, nothing_left};
use super::object::Object;
use super::outcome::Outcome;
use super::walk::{Reads, walk_with_companions};
use crate::base::path_pattern::PathPattern;
use crate::base::threads::Threads;
use crate::container::{Scan, scan, scan_path, unreadable};
use crate::coverage::{Companion, Served};
use crate::error::{Error, Result};
use crate::report::{Finding, HasSubject, Purpose, Report, Subject};
use crate::rule::Rule;
use crate::target::Target;
use crate::verify::Verifier;

/// Files, directories, buffers and streams, as the command takes them. [`Verifier::check_inputs`], [`list`](Self::list),
/// [`inspect`](Self::inspect) and the rest walk them on all cores, and give the same result for any number of threads.
///
/// ```
/// use hsa_loader::{Inputs, Verifier};
///
/// let inputs = Inputs::new().path("examples/saxpy.hsaco").path("examples/scale.brig");
/// let outcome = Verifier::new().check_inputs(&inputs)?;
/// assert!(outcome.is_ok());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Default)]
pub struct Inputs<'a> {
    list: Vec<Input<'a>>,
    pub(crate) threads: Option<NonZero<usize>>,
    maps_files: bool,
    excluded: Vec<PathPattern>,
    progress: Option<Box<Progress<'a>>>,
}

type Progress<'a> = dyn Fn(&Path) + Send + Sync + 'a;

struct Input<'a> {
    name: PathBuf,
    source: Source<'a>,
}

enum Source<'a> {
    Path,
    Bytes(&'a [u8]),
    ReadFromPath(&'a [u8]),
    Stream(Mutex<Option<Box<dyn Read + Send + 'a>>>),
}

/// What a walk made of one input.
pub(crate) struct Walked<'i, T> {
    pub(crate) name: &'i Path,
    /// Each file in which anything was found.
    pub(crate) files: Vec<PathBuf>,
    /// What was made of each object, or a report on a container or on the input as a whole.
    pub(crate) found: Vec<Result<T, Report>>,
    pub(crate) companions: Vec<Companion>,
    left_out: LeftOut,
    served: Vec<Served>,
}

impl<'a> Inputs<'a> {
    /// No input yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file or a directory. A library is followed to its kpack archives.
    #[must_use]
    pub fn path(self, path: impl Into<PathBuf>) -> Self {
        self.with(path.into(), Source::Path)
    }

    /// Adds a file that is in memory. Findings call it `name`.
    #[must_use]
    pub fn bytes(self, name: impl Into<PathBuf>, file: &'a [u8]) -> Self {
        self.with(name.into(), Source::Bytes(file))
    }

    /// Adds a file that was read from `path`. Unlike for [`bytes`](Self::bytes), its kpack archives and Triton's JSON file
    /// are looked for there.
    #[must_use]
    pub fn read_from(self, path: impl Into<PathBuf>, file: &'a [u8]) -> Self {
        self.with(path.into(), Source::ReadFromPath(file))
    }

    /// Adds a file that arrives as a stream, such as standard input. The first call that walks the inputs uses it up,
    /// and a later one cannot read it.
    #[must_use]
    pub fn reader(self, name: impl Into<PathBuf>, stream: impl Read + Send + 'a) -> Self {
        self.with(name.into(), Source::Stream(Mutex::new(Some(Box::new(stream)))))
    }

    fn with(mut self, name: PathBuf, source: Source<'a>) -> Self {
        self.list.push(Input { name, source });
        self
    }

    /// Leaves the files and folders that match unread, also inside archives. That holds for [`Verifier::check_inputs`],
    /// [`list`](Self::list), [`inspect`](Self::inspect) and [`diff`](Self::diff), and never for loading.
    #[must_use]
    pub fn exclude(mut self, pattern: PathPattern) -> Self {
        self.excluded.push(pattern);
        self
    }

    /// Limits the threads. With 1 all work is done on the calling thread, and 0 stands for the default of one for each
    /// core. They start only for a large input or for several, and end with the call.
    #[must_use]
    pub fn threads(self, count: usize) -> Self {
        Self { threads: NonZero::new(count), ..self }
    }

    /// Maps large files into memory rather than reading them, as the command does. That is faster, and a library of
    /// several gigabytes then takes little memory. A file that changes meanwhile is reported as unreadable.
    ///
    /// # Safety
    /// On Unix this installs a handler for `SIGBUS`, for the life of the process, which passes on the signals that are
    /// not its own. The program must not replace that handler, nor unload this library.
    #[must_use]
    #[allow(unsafe_code, reason = "the caller must keep a promise")]
    pub unsafe fn map_files(self) -> Self {
        Self { maps_files: true, ..self }
    }

    /// Calls `progress` with the file's name as each object is reached, from any thread.
    #[must_use]
    pub fn on_object(self, progress: impl Fn(&Path) + Send + Sync + 'a) -> Self {
        Self { progress: Some(Box::new(progress)), ..self }
    }

    /// Runs `work` on the name and the scan of the only input.
    pub(crate) fn with_only_scan<T>(&self, work: impl FnOnce(&Path, Scan) -> Result<T>) -> Result<T> {
        let [input] = &self.list[..] else {
            return Err(Error::invalid_input(format!("this takes one input, not {}", self.list.len())));
        };
        self.with_scan(input, |scan| work(&input.name, scan.threads(self.threads.map_or(0, NonZero::get))))?
    }

    fn with_scan<T>(&self, Input { name, source }: &Input, work: impl FnOnce(Scan) -> T) -> Result<T> {
        match source {
            Source::Bytes(file) => Ok(work(scan(file))),
            Source::ReadFromPath(file) => Ok(work(scan(file).located_at(name))),
            Source::Stream(stream) => {
                let stream = stream.lock().unwrap_or_else(PoisonError::into_inner).take();
                let used_up = || Error::io(name, io::Error::other("an earlier call has used the stream up"));
                Ok(work(Scan::of_stream(name, stream.ok_or_else(used_up)?)?))
            }
            Source::Path if self.maps_files => Scan::with_mapped(name, work),
            Source::Path => Ok(work(scan_path(name)?)),
        }
    }

    /// Visits every object, and adds the verifier's verdict on each input. One that cannot be read is an error if it is
    /// alone, and a finding if there are others to report on.
    pub(crate) fn walk<T: HasSubject + Send>(
        &self,
        verifier: &Verifier,
        visit: impl Fn(&Object) -> T + Sync,
    ) -> Result<Vec<Walked<'_, T>>> {
        if self.list.is_empty() {
            return Err(Error::invalid_input("no input was given".into()));
        }
        let threads = Threads::new(self.threads);
        let visit = |object: &Object| {
            self.progress.iter().for_each(|progress| progress(object.source()));
            visit(object)
        };
        let walk_input = |index: usize| {
            let input = &self.list[index];
            let (verifier, exclusion) =
                (verifier.for_input(&input.name), Exclusion::new(&self.excluded, &input.name));
            let walk =
                |scan: Scan| verifier.walk(&input.name, scan.filtered(exclusion.filter()), &threads, visit);
            let walked =
                if exclusion.excludes(&[]) { Ok(Default::default()) } else { self.with_scan(input, walk) };
            let (mut found, mut companions) = match walked {
                Ok(found) => found,
                Err(error) if self.list.len() == 1 => return Err(error),
                Err(error) => {
                    let report =
                        verifier.report_on(Subject::default(), Purpose::Offline, [unreadable(&error)]);
                    (vec![Err(report)], Vec::new())
                }
            };
            let left_out = exclusion.finish(&mut found);
            let excluded = left_out.paths.iter().filter_map(|path| path.strip_prefix(&input.name).ok());
            companions.extend(excluded.map(Companion::excluded));
            Ok(Walked { left_out, ..Walked::new(&input.name, found, companions, &verifier) })
        };
        let mut all: Vec<_> = match self.list.len() {
            1 => vec![walk_input(0)?],
            count => threads.map((0..count).collect(), walk_input).into_iter().collect::<Result<_>>()?,
        };
        let passes_unseen = |input: &Walked<T>| {
            input.files.is_empty() && input.found.iter().all(|it| it.as_ref().is_err_and(Report::is_ok))
        };
        if all.iter().all(passes_unseen) {
            all[0].found.push(Err(verifier.report_on(
                Subject::default(),
                Purpose::Offline,
                [nothing_left()],
            )));
        }
        Ok(all)
    }
}

impl Verifier {
    /// What `visit` makes of each object of a scan, and a report on each container that cannot be opened. If there is
    /// neither, one report says why. The companions come second.
    pub(super) fn walk<T: Send>(
        &self,
        input: &Path,
        scan: Scan,
        threads: &Threads,
        visit: impl Fn(&Object) -> T + Sync,
    ) -> (Vec<Result<T, Report>>, Vec<Companion>) {
        if let Some(text) = self.takes_text.then(|| scan.as_metadata_text(input)).flatten() {
            let found = match self.targets.first() {
                None => Ok(visit(&Object::new(input, text))),
                Some(device) => {
                    Err(self.report_on(Subject::default(), Purpose::Offline, [text_for(*device)]))
                }
            };
            return (vec![found], Vec::new());
        }
        let emptiness = scan.emptiness();
        // Without the machine code, the hashes would guard only bytes that are not looked at.
        let scan = scan.skip_hashes(!self.checks_code);
        // The verdict for a target counts its kernels against those of the others.
        let scan = if self.reads_companions && self.targets.is_empty() {
            scan.only_for(&self.devices_looked_at())
        } else {
            scan
        };
        let code = |found| {
            Some(Either::Left(match found {
                Ok(entry) => Ok(visit(&Object::new(input, entry))),
                Err(damage) => Err(self.check_damage(&damage)),
            }))
        };
        let all = walk_with_companions(scan, threads, Reads::Everything, code, |file| {
            companions::read(file, input, self).map(Either::Right)
        });
        let (mut found, mut companions) = (Vec::new(), Vec::new());
        all.into_iter().for_each(|it| it.either(|code| found.push(code), |file| companions.push(file)));
        if found.is_empty() {
            found.push(Err(self.report_on(Subject::default(), Purpose::Offline, [emptiness])));
        }
        (found, companions)
    }
}

fn text_for(device: Target) -> Finding {
    let message =
        format!("the file is text, but --target, or `target` in the settings, demands code for {device}");
    let help = format!(
        "assemble it and name the result, or check the text itself with --only {device} and no --target"
    );
    Finding::new(Rule::NO_DEVICE_CODE, message).with_help(help)
}

impl<'i, T: HasSubject> Walked<'i, T> {
    fn new(
        name: &'i Path,
        mut found: Vec<Result<T, Report>>,
        companions: Vec<Companion>,
        verifier: &Verifier,
    ) -> Self {
        let mut files: Vec<_> = found.iter().map(|it| it.subject().source(name)).collect();
        files.dedup();
        let files = files.into_iter().map(PathBuf::from).collect();
        let served = verifier.add_verdict(&mut found, &companions);
        Self { name, files, found, companions, served, left_out: LeftOut::default() }
    }
}

impl<T> Walked<'_, T> {
    /// Adds the reports to `outcome`, with any that `report_of` gives for an object.
    pub(crate) fn add_to(self, outcome: &mut Outcome, mut report_of: impl FnMut(T) -> Option<Report>) {
        let reports = self.found.into_iter().filter_map(|found| found.map_or_else(Some, &mut report_of));
        outcome.add_input(self.name, self.files, reports);
        outcome.left_out.add(self.left_out);
        outcome.companions.push((self.name.into(), self.companions));
        outcome.served.extend(self.served.into_iter().map(|served| (self.name.into(), served)));
    }
}

impl fmt::Debug for Inputs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.list.iter().map(|input| &input.name)).finish()
    }
}
