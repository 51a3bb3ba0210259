//! Finds a kernel's code: follows every path from its entry, and into the functions that it calls.
//!
//! The walk skims. It decodes an instruction in full only where that changes the flow of control or may be at fault,
//! and keeps only a [`Summary`]. If data is followed, the paths that it has found become a control-flow graph.

mod address;
mod call_targets;
mod calls;
mod function;
mod graphs;
mod reached;
mod root;
mod summary;
mod targets;

use amdgpu_isa::InstructionSet;

pub(super) use address::Addresses;
use calls::Functions;
use function::Text;
use graphs::Graphs;
pub(super) use graphs::NoGraph;
use reached::Buffers;
pub(super) use root::Root;
pub(super) use summary::{Event, Summary};

use crate::base::limits;
use crate::code_object::{CodeMap, Contents};

/// Walks the kernels of one object, in time that is linear in its size.
pub(super) struct Walker<'w> {
    pub(super) set: &'static InstructionSet,
    object: &'w [[u8; 4]],
    map: &'w CodeMap,
    buffers: Buffers,
    functions: Functions,
    /// The words that may still be walked. Kernels can share code in ways that `functions` does not catch.
    words_left: usize,
    /// `None` unless data is followed.
    graphs: Option<Graphs<'w>>,
    /// How often words may still be looked for among the instructions of all processors, which is slow.
    searches_left: usize,
}

impl<'w> Walker<'w> {
    /// `None` if we do not know the processor's instructions.
    pub(super) fn new(object: &'w [u8], contents: &Contents, map: &'w CodeMap) -> Option<Self> {
        let words = (object.len() / 4).saturating_mul(limits::OVERLAP_FACTOR);
        Some(Self {
            set: InstructionSet::of(contents.facts()?.name)?,
            object: map.words(object),
            map,
            buffers: Buffers::with_lengths(map.swap_zeros(Vec::new())),
            functions: Functions::default(),
            words_left: words,
            graphs: None,
            searches_left: 256 + object.len() / 256,
        })
    }

    /// Lets it build graphs. Call this before the first walk.
    pub(super) fn follow_data(&mut self) {
        self.graphs = Some(Graphs::with_budget(self.words_left));
    }

    fn text_at(&self, root: Root) -> Text<'w> {
        Text::new(self.object, self.map, self.set.decoder(root.wave_size), root.start)
    }

    /// Gives the summary of one function without its callees, and those callees.
    fn walk_alone(&mut self, root: Root) -> (Summary, Vec<root::Call>) {
        if self.words_left == 0 {
            let mut summary = Summary::default();
            summary.note(Event::OverBudget, root.start);
            return (summary, Vec::new());
        }
        let code = self.text_at(root).code;
        let mut found = self.survey(root);
        self.words_left = self.words_left.saturating_sub(found.cost());
        for at in found.undecodable {
            self.note_undecodable(&mut found.summary, code, at);
        }
        (found.summary, found.calls)
    }

    /// Each kind is noted apart, so that a harmless word on one path hides no error on another.
    #[cold]
    fn note_undecodable(&mut self, summary: &mut Summary, code: &[[u8; 4]], at: usize) {
        let Some(left) = self.searches_left.checked_sub(1) else {
            summary.note(Event::OverBudget, at);
            return summary.note(Event::Unknown, at);
        };
        self.searches_left = left;
        let event = match self.set.found_elsewhere(&code[at..]).first() {
            None => Event::Unknown,
            Some((mnemonic, _)) if mnemonic.starts_with("image_") => Event::UnsupportedImage,
            Some(_) => Event::Unsupported,
        };
        summary.note(event, at);
    }
}

impl Drop for Walker<'_> {
    fn drop(&mut self) {
        // A walk that was cut short has not cleared the buffer.
        if !std::thread::panicking() {
            self.map.swap_zeros(std::mem::take(&mut self.buffers).into_lengths());
        }
    }
}
