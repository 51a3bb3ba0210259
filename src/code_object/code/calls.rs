//! Adds up the traces of the functions that a kernel can reach. Each function is walked and added up once, however
//! many kernels share it.

use super::Walker;
use super::function::Walk;
use super::root::{Callee, Root};
use super::trace::{Event, Trace};

/// A kernel or function that has been walked.
pub(super) struct Function {
    trace: Trace,
    /// Whether the trace includes all that the function can reach.
    is_total: bool,
}

/// A function on the path of the search. Numbers are indices into the walker's functions.
struct Frame {
    index: usize,
    calls: Vec<Callee>,
    /// The first function still open that it can reach, which is itself unless it is part of a recursion.
    earliest: usize,
}

impl Walker<'_> {
    /// Tarjan's search for strongly connected components: the functions of one recursion all reach the same code.
    pub(super) fn trace_with_callees(&mut self, entry: Root) -> &Trace {
        let first = *self.indices.entry(entry).or_insert(self.functions.len());
        let (mut path, mut open) = (Vec::new(), Vec::new());
        if first == self.functions.len() {
            path.push(self.walk_alone(entry));
        }
        while let Some(mut frame) = path.pop() {
            let Some(callee) = frame.calls.pop().map(|callee| entry.calling(callee)) else {
                self.close(&frame, &mut open);
                if let Some(caller) = path.last_mut() {
                    self.add_callee(caller, frame.index, frame.earliest);
                }
                continue;
            };
            let index = *self.indices.entry(callee).or_insert(self.functions.len());
            if index < self.functions.len() {
                self.add_callee(&mut frame, index, index);
                path.push(frame);
            } else {
                path.extend([frame, self.walk_alone(callee)]);
            }
        }
        &self.functions[first].trace
    }

    fn walk_alone(&mut self, root: Root) -> Frame {
        let (mut trace, mut calls) = (Trace::default(), Vec::new());
        if self.budget == 0 {
            trace.note(Event::OverBudget, root.start);
        } else {
            let walk =
                Walk::through(root, self.object, self.map, self.set, &mut self.scratch, &mut self.searches);
            self.budget = self.budget.saturating_sub(1 + walk.work + walk.calls.len());
            (trace, calls) = (walk.trace, walk.calls);
        }
        let index = self.functions.len();
        self.functions.push(Function { trace, is_total: false });
        Frame { index, calls, earliest: index }
    }

    fn add_callee(&mut self, caller: &mut Frame, index: usize, earliest: usize) {
        // They are the same where a function calls itself.
        let Ok([own, callee]) = self.functions.get_disjoint_mut([caller.index, index]) else { return };
        own.trace.add(&callee.trace);
        if !callee.is_total {
            caller.earliest = caller.earliest.min(earliest);
        }
    }

    /// `open` has the functions that wait for the first one of their recursion.
    fn close(&mut self, frame: &Frame, open: &mut Vec<usize>) {
        if frame.earliest < frame.index {
            return open.push(frame.index);
        }
        self.functions[frame.index].is_total = true;
        while let Some(member) = open.pop_if(|member| *member > frame.index) {
            self.functions[member] =
                Function { trace: self.functions[frame.index].trace.clone(), is_total: true };
        }
    }
}
