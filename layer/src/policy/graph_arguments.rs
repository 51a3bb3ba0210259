//! The arguments of a HIP graph's dispatches, as an earlier launch of the graph had them.
//!
//! With a large BAR, HIP keeps them in device memory, and to fetch each node's at each launch would undo what a graph
//! gains. Like those of a call, these serve to know a repeated launch, and no finding ever rests on them.

use std::mem;

use foldhash::HashMap;

use crate::call::{GraphLaunch, this_thread};

/// Past this, a queue forgets all graphs. It is about 100,000 nodes.
const MOST_BYTES: usize = 16 << 20;

/// The address of a dispatch's arguments, and the number of its kernel.
pub(super) type NodeId = (usize, u64);

/// A graph's dispatches on one queue, in their order.
type Nodes = Vec<(NodeId, Box<[u8]>)>;

#[derive(Default)]
pub(super) struct GraphArguments {
    /// The latest, with its graph's nodes and the number of its dispatches so far.
    launch: GraphLaunch,
    nodes: Nodes,
    seen: usize,
    others: HashMap<usize, Nodes>,
    bytes: usize,
}

impl GraphArguments {
    /// Moves on to the next dispatch, and says whether this thread is launching a graph.
    #[inline(always)]
    pub(super) fn next(&mut self) -> bool {
        this_thread().graph_launch().map(|launch| self.next_of(launch)).is_some()
    }

    #[inline(always)]
    fn next_of(&mut self, launch: GraphLaunch) {
        if launch.number != self.launch.number {
            self.begin(launch);
        }
        self.seen += 1;
    }

    #[cold]
    fn begin(&mut self, launch: GraphLaunch) {
        if launch.changes != self.launch.changes || self.bytes > MOST_BYTES {
            *self = Self::default();
        }
        if !self.nodes.is_empty() {
            self.others.insert(self.launch.graph, mem::take(&mut self.nodes));
        }
        (self.launch, self.nodes, self.seen) =
            (launch, self.others.remove(&launch.graph).unwrap_or_default(), 0);
    }

    /// Those that were kept for the dispatch that [`next`](Self::next) has moved to.
    #[inline(always)]
    pub(super) fn get(&self, node: NodeId) -> Option<&[u8]> {
        self.nodes.get(self.seen - 1).filter(|(id, _)| *id == node).map(|(_, arguments)| &**arguments)
    }

    #[inline(never)]
    pub(super) fn keep(&mut self, node: NodeId, arguments: &[u8]) {
        const NODE_BYTES: usize = size_of::<(NodeId, Box<[u8]>)>();
        if self.nodes.len() < self.seen {
            self.bytes += (self.seen - self.nodes.len()) * NODE_BYTES;
            self.nodes.resize(self.seen, Default::default());
        }
        let (_, replaced) = mem::replace(&mut self.nodes[self.seen - 1], (node, arguments.into()));
        self.bytes = self.bytes + arguments.len() - replaced.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_known_by_its_graph_its_place_and_its_address_until_a_graph_changes() {
        let (mut known, mut number) = (GraphArguments::default(), 0);
        let mut launch = |graph: usize, changes, addresses: [usize; 2]| {
            number += 1;
            addresses.map(|address| {
                known.next_of(GraphLaunch { graph, changes, number });
                let kept = known.get((address, 7)).map(|arguments| arguments[0]);
                assert_eq!(known.get((address, 8)), None);
                known.keep((address, 7), &[number as u8]);
                kept
            })
        };
        assert_eq!([launch(1, 0, [10, 20]), launch(2, 0, [10, 20])], [[None; 2]; 2]);
        assert_eq!([launch(1, 0, [10, 20]), launch(2, 0, [10, 30])], [[Some(1); 2], [Some(2), None]]);
        assert_eq!([launch(1, 0, [20, 10]), launch(2, 1, [10, 30])], [[None; 2]; 2]);
    }
}
