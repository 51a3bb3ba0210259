use std::fmt;

use super::builder::MetadataBuilder;
use super::change::Edited;
use super::draft::Draft;
use super::miss::{Miss, quoted_path};
use super::path::{Action, Spot};
use super::syntax::WHOLE;
use crate::base::name::Name;
use crate::container::{check_rewritable, is_inside_code_object, rewrite, scan};
use crate::error::{Error, Result};
use crate::format::msgpack::{Tree, Value};
use crate::report::Report;
use crate::rule::Rule;
use crate::target::Target;
use crate::verify::Verifier;

/// Changes the metadata of a code object, or of the objects in a bundle file. All that is not edited stays as it was.
///
/// A path is one that a [`Finding`](crate::Finding::path) gives, such as `amdhsa.kernels[0].args[2].size`. Between
/// brackets may also stand the name of an argument or a kernel (stored or demangled), `*` for every item, or nothing
/// for the end of a list. `.` is the whole document. A change is made in every object that has the path, and fails
/// if none has it. The editor writes no file: [`finish`](Self::finish) gives the new bytes.
///
/// ```
/// use hsa_loader::{Editor, Verifier};
///
/// let file = std::fs::read("examples/saxpy.hsaco")?;
/// let edited = Editor::new(&file)?
///     .set("amdhsa.kernels[saxpy].max_flat_workgroup_size", 256)?
///     .add("vendor.build", "nightly")?
///     .finish(&Verifier::new())?;
/// assert_eq!(edited.changes().len(), 2 * edited.reports().len());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Editor<'a> {
    file: &'a [u8],
    /// The members of the file, also those that have no draft because they have no metadata to edit.
    entries: usize,
    drafts: Vec<Draft<'a>>,
}

impl<'a> Editor<'a> {
    /// Opens a code object, or a file of offload bundles, plain or compressed. The metadata may be wrong or missing.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidInput`] for a host library or an archive, with what to do instead. [`Error::Rejected`] for a file
    /// with no device code, or a damaged bundle.
    pub fn new(file: &'a [u8]) -> Result<Self> {
        let mut found = scan(file).peekable();
        if found.peek().is_none() {
            return Err(Error::Rejected { reports: Verifier::new().check_all(file) });
        }
        check_rewritable(file)?;
        let mut editor = Self { file, entries: 0, drafts: Vec::new() };
        let mut scanned = 0;
        for entry in found {
            let number = scanned;
            scanned += usize::from(entry.is_ok());
            match entry {
                // An object's BRIG sections stay as they are, as part of it.
                _ if is_inside_code_object(&entry) => {}
                Ok(entry) => {
                    editor.drafts.extend(Draft::open(editor.entries, number, entry));
                    editor.entries += 1;
                }
                Err(damage) if damage.finding().rule() == Rule::BUNDLE_HEADER_TOO_LONG => {}
                // What cannot be read could not be written back.
                Err(damage) => {
                    return Err(Error::rejected(Verifier::new().deny_warnings().check_damage(&damage)));
                }
            }
        }
        Ok(editor)
    }

    /// Limits the changes that follow to the objects that one of these devices would run. With no device, they
    /// apply to all again.
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`] if no object with metadata runs on one of them. The selection then stays as it was.
    ///
    /// ```
    /// # use hsa_loader::{Editor, Verifier};
    /// # let file = std::fs::read("examples/saxpy.hsaco")?;
    /// let mut editor = Editor::new(&file)?;
    /// editor.select(&["gfx90a".parse()?, "gfx1100".parse()?])?.set("vendor.tuned", true)?;
    /// assert_eq!(editor.finish(&Verifier::new())?.changes().len(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn select(&mut self, devices: &[Target]) -> Result<&mut Self> {
        let targets: Vec<_> = self.drafts.iter().map(|draft| draft.entry.target()).collect();
        let runs = |code: &Option<Target>, device: &Target| code.is_some_and(|code| code.runs_on(*device));
        if let Some(device) = devices.iter().find(|device| !targets.iter().any(|code| runs(code, device))) {
            let present: std::collections::BTreeSet<_> =
                targets.iter().flatten().map(Target::to_string).collect();
            let present = Vec::from_iter(present).join(", ");
            let message =
                format!("no object with metadata runs on {device}; the file has them for: {present}");
            return Err(self.damage().unwrap_or(Error::NotFound { message }));
        }
        for (draft, code) in self.drafts.iter_mut().zip(&targets) {
            draft.is_selected = devices.is_empty() || devices.iter().any(|device| runs(code, device));
        }
        Ok(self)
    }

    /// Replaces a value, or adds its key. A new key that looks like a misspelling of a known one is refused.
    ///
    /// A kernel's `.group_segment_fixed_size`, `.private_segment_fixed_size` and `.kernarg_segment_size` are set
    /// in its descriptor too, but for a kernarg size that the descriptor leaves at 0.
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`] if the path leads nowhere, with the nearest that does. [`Error::InvalidInput`] if it is
    /// malformed or means several kernels, or if MessagePack cannot hold the value. [`Error::Rejected`] if the metadata
    /// cannot be decoded. Nothing has changed then.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) -> Result<&mut Self> {
        self.change(path, Action::Set, Some(Tree::of(&value.into())?))
    }

    /// Adds a key of any name that is not there yet, or puts an item into a list: before the one at the path, or with
    /// `[]` at the end.
    ///
    /// # Errors
    ///
    /// As [`set`](Self::set), and [`Error::InvalidInput`] if the key is there already.
    ///
    /// ```
    /// # use hsa_loader::{Editor, Verifier};
    /// # let file = std::fs::read("examples/saxpy.hsaco")?;
    /// let mut editor = Editor::new(&file)?;
    /// editor.add("vendor.tiles", [8, 16])?.add("vendor.tiles[]", 32)?.add("vendor.tiles[0]", 4)?;
    /// let edited = editor.finish(&Verifier::new())?;
    /// let paths: Vec<_> = edited.changes()[..3].iter().map(|change| change.path()).collect();
    /// assert_eq!(paths, ["vendor.tiles", "vendor.tiles[2]", "vendor.tiles[0]"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn add(&mut self, path: &str, value: impl Into<Value>) -> Result<&mut Self> {
        self.change(path, Action::Add, Some(Tree::of(&value.into())?))
    }

    /// Removes a key or an item.
    ///
    /// # Errors
    ///
    /// As [`set`](Self::set).
    pub fn erase(&mut self, path: &str) -> Result<&mut Self> {
        self.change(path, Action::Erase, None)
    }

    /// Makes this document the metadata, in the place of any that there was. A document names one target, so in a
    /// bundle [`select`](Self::select) its object first.
    ///
    /// # Errors
    ///
    /// As [`MetadataBuilder::to_msgpack`], and as [`set`](Self::set) if the file has no object to take it.
    pub fn attach(&mut self, metadata: &MetadataBuilder) -> Result<&mut Self> {
        self.change(WHOLE, Action::Set, Some(Tree::new(&metadata.to_msgpack()?)))
    }

    /// Gives each kernel that the metadata does not list an entry [from its
    /// descriptor](crate::KernelBuilder::from_descriptor_of). Its arguments remain to be set.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidInput`] if an object's version is one that no metadata can be built for.
    ///
    /// ```
    /// # use hsa_loader::{CodeObject, Editor, Verifier};
    /// let file = std::fs::read("examples/fill.hsaco")?;
    /// let edited = Editor::new(&file)?.add_missing_kernels()?.finish(&Verifier::new())?;
    /// assert!(CodeObject::parse(edited.bytes())?.kernel("fill")?.metadata().is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn add_missing_kernels(&mut self) -> Result<&mut Self> {
        self.selected().try_for_each(Draft::add_missing_kernels)?;
        Ok(self)
    }

    /// Turns strings into the numbers and booleans that they stand for, as non-strict mode does. With
    /// [`merge_notes`](Self::merge_notes), this is what `hsa-loader fix` does.
    pub fn coerce(&mut self) -> &mut Self {
        self.selected().for_each(Draft::coerce);
        self
    }

    /// Makes one note of an object's several. Of an unknown key with different values, the first is kept.
    ///
    /// # Errors
    ///
    /// [`Error::Rejected`] if they name different targets, or give one printf id to two formats. The objects before that
    /// one stay merged.
    pub fn merge_notes(&mut self) -> Result<&mut Self> {
        self.selected().try_for_each(Draft::merge_notes)?;
        Ok(self)
    }

    /// Puts the file together, and checks all of it under the verifier's settings, but always strictly. What
    /// breaks the schema is an error here even where no runtime minds, so that LLVM's tools take the result.
    ///
    /// # Errors
    ///
    /// [`Error::Rejected`] for any error in the result, old or new. [`Error::InvalidInput`] if the file cannot be
    /// written back, as a nested bundle cannot.
    ///
    /// ```
    /// # use hsa_loader::{Editor, Verifier};
    /// # let file = std::fs::read("examples/saxpy.hsaco")?;
    /// let mut editor = Editor::new(&file)?;
    /// editor.set("amdhsa.kernels[saxpy].group_segment_fixed_size", 1 << 20)?;
    /// let error = editor.finish(&Verifier::new()).unwrap_err();
    /// assert!(error.findings().any(|finding| finding.rule() == hsa_loader::Rule::LDS_LIMIT_EXCEEDED));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn finish(&self, verifier: &Verifier) -> Result<Edited> {
        let (mut replacements, mut changes) = (vec![None; self.entries], Vec::new());
        for draft in self.drafts.iter().filter(|draft| !draft.changes.is_empty()) {
            let unwritable = || {
                let otherwise =
                    Error::invalid_input("the object's notes or headers cannot be rewritten".into());
                self.rejection().unwrap_or(otherwise)
            };
            replacements[draft.index] = Some(draft.write().ok_or_else(unwritable)?);
            changes.extend(draft.changes.iter().map(|change| change.in_object(draft.number)));
        }
        let bytes = if changes.is_empty() { self.file.to_vec() } else { rewrite(self.file, &replacements)? };
        drop(replacements);
        let reports = verifier.clone().for_writing().check_all(&bytes);
        if reports.iter().all(Report::is_ok) {
            Ok(Edited { bytes, changes, reports })
        } else {
            Err(Error::Rejected { reports })
        }
    }

    fn selected(&mut self) -> impl Iterator<Item = &mut Draft<'a>> {
        self.drafts.iter_mut().filter(|draft| draft.is_selected)
    }

    fn change(&mut self, path: &str, action: Action, value: Option<Tree>) -> Result<&mut Self> {
        let path = path.trim().trim_matches('`');
        if self.drafts.is_empty() {
            let message =
                "the file has no code object of version 3 or later, and only those have MessagePack metadata";
            return Err(self.rejection().unwrap_or(Error::invalid_input(message.into())));
        }
        if path == WHOLE && action != Action::Add {
            self.selected().for_each(|draft| draft.replace(value.as_ref()));
            return Ok(self);
        }
        let (spots, misses): (Vec<_>, Vec<_>) = self.selected().map(|draft| draft.find(path, action)).unzip();
        if spots.iter().all(Vec::is_empty)
            && let Some(miss) = misses.into_iter().flatten().reduce(Miss::or)
        {
            return Err(self.damage().unwrap_or_else(|| miss.into_error(path)));
        }
        check_one_kernel_is_meant(path, spots.iter().flatten())?;
        self.selected().zip(spots).try_for_each(|(draft, spots)| draft.apply(&spots, value.as_ref()))?;
        Ok(self)
    }

    /// The errors in the file as it was given, if it has any.
    fn rejection(&self) -> Option<Error> {
        let reports = Verifier::new().check_all(self.file);
        (!reports.iter().all(Report::is_ok)).then_some(Error::Rejected { reports })
    }

    /// Where metadata cannot be read, that is why a path leads nowhere.
    fn damage(&self) -> Option<Error> {
        let is_damaged =
            self.drafts.is_empty() || self.drafts.iter().any(|draft| draft.is_selected && draft.is_damaged);
        is_damaged.then(|| self.rejection()).flatten()
    }
}

/// A number from a finding on one object may stand for another kernel in the next, and a C++ name for overloads.
fn check_one_kernel_is_meant<'s>(path: &str, spots: impl Iterator<Item = &'s Spot>) -> Result<()> {
    let mut names =
        spots.filter(|spot| spot.trail.means_one_kernel).filter_map(|spot| spot.trail.kernel.as_deref());
    let Some((first, other)) =
        names.next().and_then(|first| Some((first, names.find(|name| *name != first)?)))
    else {
        return Ok(());
    };
    Err(Error::invalid_input(format!(
        "{} leads to both {} and {}; put the kernel's stored name between the brackets",
        quoted_path(path),
        Name::from(first).quoted(),
        Name::from(other).quoted()
    )))
}

impl fmt::Debug for Editor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Editor").field("objects", &self.entries).finish_non_exhaustive()
    }
}
