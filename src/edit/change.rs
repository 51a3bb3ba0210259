//! What an editor did.

use std::fmt;
use std::sync::Arc;

use crate::base::limits;
use crate::base::name::Name;
use crate::format::msgpack::Value;
use crate::report::Report;

/// What a [`Change`] did.
///
/// ```
/// assert_eq!(hsa_loader::ChangeKind::SetInDescriptor.to_string(), "set-in-descriptor");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChangeKind {
    /// A key or item is new.
    Added,
    /// A value was replaced.
    Set,
    /// A size in the kernel's descriptor was made equal to the one at the path.
    SetInDescriptor,
    /// A key or item was removed.
    Erased,
    /// A string became the number or boolean that it spelled.
    Coerced,
    /// Several notes became one. The old and the new value are the numbers of notes.
    Merged,
}

/// `added`, `set`, `set-in-descriptor`, `erased`, `coerced` or `merged`.
impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Added => "added",
            Self::Set => "set",
            Self::SetInDescriptor => "set-in-descriptor",
            Self::Erased => "erased",
            Self::Coerced => "coerced",
            Self::Merged => "merged",
        })
    }
}

/// One change that an [`Editor`](crate::Editor) made to one object.
///
/// ```
/// use hsa_loader::{ChangeKind, Editor, Value, Verifier};
///
/// let file = std::fs::read("examples/saxpy.hsaco")?;
/// let path = "amdhsa.kernels[saxpy].max_flat_workgroup_size";
/// let edited = Editor::new(&file)?.set(path, 256)?.finish(&Verifier::new())?;
/// let change = &edited.changes()[0];
/// assert_eq!((change.kind(), change.kernel()), (ChangeKind::Set, Some("saxpy")));
/// assert_eq!(change.path(), "amdhsa.kernels[0].max_flat_workgroup_size");
/// assert_eq!(change.old_value(), Some(&Value::from(1024)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    object: usize,
    kind: ChangeKind,
    path: String,
    kernel: Option<Arc<str>>,
    old: Option<Value>,
    new: Option<Value>,
}

/// A long name is kept once for all the changes in its kernel.
pub(super) fn kernel_label(name: &[u8]) -> Arc<str> {
    Name(name).prefix(limits::NAME_BYTES).to_string_lossy().into()
}

impl Change {
    pub(super) fn new(kind: ChangeKind, path: &str, old: Option<Value>, new: Option<Value>) -> Self {
        Self { object: 0, kind, path: path.into(), kernel: None, old, new }
    }

    pub(super) fn in_kernel(self, kernel: Option<Arc<str>>) -> Self {
        Self { kernel, ..self }
    }

    pub(super) fn in_object(&self, object: usize) -> Self {
        Self { object, ..self.clone() }
    }

    /// Which object of the file it was, counted from 0 among the entries that [`scan`](crate::scan) yields.
    pub fn object(&self) -> usize {
        self.object
    }

    /// What was done.
    pub fn kind(&self) -> ChangeKind {
        self.kind
    }

    /// Where, with kernels and arguments by their number at the time. Not escaped.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The name of the kernel that the path leads to. Not escaped.
    pub fn kernel(&self) -> Option<&str> {
        self.kernel.as_deref()
    }

    /// The value before, if there was one.
    pub fn old_value(&self) -> Option<&Value> {
        self.old.as_ref()
    }

    /// The value after, if there is one.
    pub fn new_value(&self) -> Option<&Value> {
        self.new.as_ref()
    }
}

/// An edited file that passed verification, from [`Editor::finish`](crate::Editor::finish).
///
/// ```
/// use hsa_loader::{Editor, Verifier};
///
/// let file = std::fs::read("examples/saxpy.hsaco")?;
/// let fixed = Editor::new(&file)?.coerce().merge_notes()?.finish(&Verifier::new())?;
/// assert!(fixed.changes().is_empty(), "there was nothing to mend");
/// assert_eq!(fixed.bytes(), file);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use = "the editor writes no file"]
pub struct Edited {
    pub(super) bytes: Vec<u8>,
    pub(super) changes: Vec<Change>,
    pub(super) reports: Vec<Report>,
}

impl Edited {
    /// The whole file, in the form that it had. With no changes it is the input, byte for byte.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// As [`bytes`](Self::bytes), to keep.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The changes, object by object, each object's in the order in which they were made.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The reports on the result: its warnings, and what was not checked.
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }
}

impl fmt::Debug for Edited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Edited").field("changes", &self.changes).finish_non_exhaustive()
    }
}
