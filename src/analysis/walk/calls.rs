//! Adds up the summaries of the functions that a kernel can reach. Each function is walked and added up once, however
//! many kernels share it.

use std::ops::Index;

use foldhash::HashMap;

use super::root::Call;
use super::{Root, Summary, Walker};

/// A kernel or function that has been walked. They are numbered in the order in which they were met.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::analysis) struct FunctionId(usize);

#[derive(Default)]
pub(super) struct Functions {
    all: Vec<Function>,
    ids: HashMap<Root, FunctionId>,
}

struct Function {
    summary: Summary,
    /// Whether the summary includes all that the function can reach.
    is_total: bool,
}

/// A function on the path of the search.
struct Frame {
    id: FunctionId,
    /// Those that are yet to be followed.
    calls: Vec<Call>,
    /// The first function still open that it can reach, which is itself unless it is part of a recursion.
    earliest: FunctionId,
}

impl Walker<'_> {
    /// Walks a kernel and all that it calls, and gives the index of their summary.
    ///
    /// This is Tarjan's search for strongly connected components: the functions of one recursion all reach the same
    /// code.
    pub(in crate::analysis) fn walk(&mut self, kernel: Root) -> FunctionId {
        let (first, frame) = self.meet(kernel);
        let (mut path, mut open) = (Vec::from_iter(frame), Vec::new());
        while let Some(mut frame) = path.pop() {
            let Some(call) = frame.calls.pop() else {
                self.functions.close(&frame, &mut open);
                if let Some(caller) = path.last_mut() {
                    self.functions.add_callee(caller, frame.id, frame.earliest);
                }
                continue;
            };
            match self.meet(kernel.calling(call)) {
                (_, Some(callee)) => path.extend([frame, callee]),
                (known, None) => {
                    self.functions.add_callee(&mut frame, known, known);
                    path.push(frame);
                }
            }
        }
        first
    }

    /// A function that is new is walked, and gets a frame.
    fn meet(&mut self, root: Root) -> (FunctionId, Option<Frame>) {
        let new = FunctionId(self.functions.all.len());
        let id = *self.functions.ids.entry(root).or_insert(new);
        if id != new {
            return (id, None);
        }
        let (summary, calls) = self.walk_alone(root);
        self.functions.all.push(Function { summary, is_total: false });
        (id, Some(Frame { id, calls, earliest: id }))
    }
}

impl Index<FunctionId> for Walker<'_> {
    type Output = Summary;

    fn index(&self, id: FunctionId) -> &Summary {
        &self.functions.all[id.0].summary
    }
}

impl Functions {
    fn add_callee(&mut self, caller: &mut Frame, callee: FunctionId, earliest: FunctionId) {
        // They are the same where a function calls itself.
        let Ok([own, callee]) = self.all.get_disjoint_mut([caller.id.0, callee.0]) else { return };
        own.summary.add(&callee.summary);
        if !callee.is_total {
            caller.earliest = caller.earliest.min(earliest);
        }
    }

    /// `open` has the functions that wait for the first one of their recursion.
    fn close(&mut self, frame: &Frame, open: &mut Vec<FunctionId>) {
        if frame.earliest < frame.id {
            return open.push(frame.id);
        }
        self.all[frame.id.0].is_total = true;
        while let Some(member) = open.pop_if(|member| *member > frame.id) {
            self.all[member.0] = Function { summary: self.all[frame.id.0].summary.clone(), is_total: true };
        }
    }
}
