use std::fmt;

use super::{Document, RootKey};
use crate::base::name::Name;
use crate::format::msgpack::{Reader, Value};

/// What a code object's metadata says apart from its kernels.
///
/// An object that was linked from several has a note from each. They are read as one.
///
/// ```
/// # let objects = hsa_loader::Verifier::new().verify_for(hsa_loader::scan_path("examples/saxpy.hsaco")?, "gfx942".parse()?)?;
/// # let object = &objects[0];
/// let metadata = object.metadata().unwrap();
/// assert_eq!(metadata.version(), Some([1, 2]));
/// assert_eq!(metadata.target().unwrap(), "amdgcn-amd-amdhsa--gfx942");
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Metadata<'a> {
    object: &'a [u8],
    document: &'a Document,
}

impl Document {
    pub(crate) fn view<'a>(&'a self, object: &'a [u8]) -> Metadata<'a> {
        Metadata { object, document: self }
    }
}

impl<'a> Metadata<'a> {
    /// `amdhsa.version`, major and minor.
    pub fn version(&self) -> Option<[u32; 2]> {
        self.document.notes.iter().find_map(|note| note.root.numbers(RootKey::Version, self.object))
    }

    /// `amdhsa.target`, as it is written.
    pub fn target(&self) -> Option<Name<'a>> {
        let span =
            self.document.notes.iter().find_map(|note| note.root.text(RootKey::Target, self.object))?;
        Some(span.name(self.object))
    }

    /// `amdhsa.printf`: an id, the argument sizes and the format of each call.
    pub fn printf_formats(&self) -> impl Iterator<Item = Name<'a>> + use<'a> {
        let object = self.object;
        let spans = self.document.notes.iter().flat_map(move |note| note.root.texts(RootKey::Printf, object));
        spans.map(move |span| span.name(object))
    }

    /// Each note as it is stored, or `None` for one that cannot be decoded.
    pub fn notes(&self) -> impl Iterator<Item = Option<Value>> + use<'a> {
        let object = self.object;
        self.document.notes.iter().map(move |note| Value::read(&mut Reader::new(object, note.body)).ok())
    }
}

impl fmt::Debug for Metadata<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Metadata");
        fields.field("version", &self.version()).field("target", &self.target()).finish_non_exhaustive()
    }
}
