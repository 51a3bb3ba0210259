//! Containers whose members are known only one after another, and are never all held at once.

use std::panic::AssertUnwindSafe;

use super::filter::Filter;
use super::open::Node;

/// A reader of such a container. Each node owns its bytes, so that it can outlive the reader's step to the next.
pub(super) trait Source: Iterator<Item = Node<'static>> + Send + Sync {
    /// A reader of the same container, at its start.
    fn restarted<'s>(&self) -> Box<dyn Source + 's>
    where
        Self: 's;

    /// Lets it pass over what the scan leaves out, without reading it.
    fn leave_out(&mut self, filter: &Filter);
}

pub(crate) struct Stream<'a> {
    source: AssertUnwindSafe<Box<dyn Source + 'a>>,
    taken: usize,
    /// Nodes that a clone has yet to pass, to get to where its original was.
    behind: usize,
}

impl<'a> Stream<'a> {
    pub(super) fn new(source: impl Source + 'a) -> Self {
        Self { source: AssertUnwindSafe(Box::new(source)), taken: 0, behind: 0 }
    }

    pub(super) fn leave_out(&mut self, filter: &Filter) {
        self.source.leave_out(filter);
    }
}

impl Clone for Stream<'_> {
    fn clone(&self) -> Self {
        Self { source: AssertUnwindSafe(self.source.restarted()), taken: self.taken, behind: self.taken }
    }
}

impl<'a> Iterator for Stream<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        self.taken += 1;
        self.source.nth(std::mem::take(&mut self.behind))
    }
}
