//! Writes coerced values back into their notes.

use super::{Document, FaultKind};
use crate::base::name::Span;
use crate::format::msgpack::Reader;

impl Document {
    /// A copy of the object with every coerced value written in its proper type, or `None` if there is none.
    ///
    /// A number or boolean is never longer than the string that spells it, so each note is rewritten where it
    /// stands and nothing else moves. Zeros fill the rest of the note; decoders stop at the document's end.
    pub(crate) fn coerce(&self, object: &[u8]) -> Option<Vec<u8>> {
        let coercions = self.faults.iter().filter_map(|fault| match fault.kind {
            FaultKind::Coerced(value) => Some((fault.at, value)),
            _ => None,
        });
        let mut coercions = coercions.peekable();
        coercions.peek()?;
        let mut coerced = object.to_vec();
        for note in &self.notes {
            let range = note.body.range();
            let (mut body, mut copied) = (Vec::with_capacity(range.len()), range.start);
            while let Some((at, value)) =
                coercions.next_if(|(at, _)| (copied..range.end).contains(&(*at as usize)))
            {
                body.extend_from_slice(&object[copied..at as usize]);
                value.token().write(&mut body);
                let mut reader = Reader::new(object, Span::new(at as usize, range.end - at as usize));
                reader.token().ok()?;
                copied = reader.position() as usize;
            }
            body.extend_from_slice(&object[copied..range.end]);
            body.resize(range.len(), 0);
            coerced[range].copy_from_slice(&body);
        }
        Some(coerced)
    }
}
