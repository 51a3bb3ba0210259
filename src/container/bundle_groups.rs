//! Compressed bundles that are expanded together, because a few [hashes at once](super::md5) take little longer than one.

use super::blob::Blob;
use super::buffer::Spare;
use super::expand::{Checksum, Compressed};
use super::md5::{self, LANES};
use super::member::Content;
use super::open::{Closed, Node, Opener};
use crate::base::room::ROOM_BYTES;
use crate::base::threads::Threads;

/// What one thread takes on at a time.
pub(crate) enum Part<'a> {
    Node(Node<'a>),
    /// Neighbours, which fit one room together.
    Bundles(Vec<Closed<'a>>),
}

impl Part<'_> {
    /// As [`Node::expansion`].
    pub(crate) fn expansion(&self) -> u64 {
        match self {
            Self::Node(node) => node.expansion(),
            Self::Bundles(bundles) => expansion(bundles),
        }
    }
}

fn expansion(bundles: &[Closed]) -> u64 {
    bundles.iter().map(|bundle| bundle.content.size()).fold(0, u64::saturating_add)
}

impl Closed<'_> {
    fn as_compressed_bundle(&self) -> Option<&Compressed> {
        match &self.content {
            Content::Compressed(compressed @ Compressed { checksum: Checksum::Bundle { .. }, .. }) => {
                Some(compressed)
            }
            _ => None,
        }
    }
}

/// Opens the bundles of one container. The further buffers that this takes are freed with it.
pub(crate) struct BundleGroups<'o> {
    opener: &'o Opener,
    spares: [Spare; LANES],
}

impl<'o> BundleGroups<'o> {
    pub(crate) fn new(opener: &'o Opener) -> Self {
        let spare = |lane| if lane == 0 { opener.expansion.spare.clone() } else { Spare::default() };
        Self { opener, spares: std::array::from_fn(spare) }
    }

    /// The nodes, in their order.
    pub(crate) fn divide<'a>(&self, nodes: Vec<Node<'a>>) -> Vec<Part<'a>> {
        let mut parts = Vec::with_capacity(nodes.len());
        for node in nodes {
            let has_room = |group: &[Closed]| {
                group.len() < LANES && expansion(group).saturating_add(node.expansion()) <= ROOM_BYTES
            };
            let joins_last = matches!(parts.last(), Some(Part::Bundles(group)) if has_room(group));
            match (node, parts.last_mut()) {
                (Node::Closed(closed), last) if self.is_hashed(&closed) => match last {
                    Some(Part::Bundles(group)) if joins_last => group.push(*closed),
                    _ => parts.push(Part::Bundles(vec![*closed])),
                },
                (node, _) => parts.push(Part::Node(node)),
            }
        }
        parts
    }

    fn is_hashed(&self, closed: &Closed) -> bool {
        let Opener { expansion, filter, only_for, .. } = self.opener;
        !expansion.skips_hashes
            && closed.as_compressed_bundle().is_some()
            && !filter.excludes(&closed.place)
            && closed.unless_for(only_for).is_none()
    }

    /// Gives what [`Opener::visit`] would for each. `None` if one cannot be expanded, which may be for want of the memory
    /// that the others take. Then they are to be opened one by one.
    pub(crate) fn visit<'a, T: Send>(
        &self,
        bundles: &[Closed<'a>],
        threads: &Threads,
        visit: impl Fn(Vec<Node<'a>>) -> Vec<T> + Sync,
    ) -> Option<Vec<T>> {
        let bytes = expansion(bundles);
        let expanded = threads.map_if_large(bundles.iter().zip(&self.spares).collect(), bytes, Expanded::new);
        let Some(expanded) = expanded.into_iter().collect::<Option<Vec<_>>>() else {
            self.spares.iter().for_each(Spare::free);
            return None;
        };
        let hash = || md5::digests(&Vec::from_iter(expanded.iter().map(|bundle| &bundle.bytes[..])));
        let open = |Expanded { closed, compressed, bytes }: &Expanded<'_, 'a>| {
            let visited =
                visit(self.opener.filtered(closed.place.open_expanded(compressed, bytes.clone(), false)));
            closed.container.went_through(closed.content.stored_size());
            visited
        };
        let (digests, visited) = threads
            .join_if_large(bytes, hash, || threads.map_if_large(expanded.iter().collect(), bytes, open));
        let with_mismatch = |((bundle, digest), visited): ((&Expanded, _), Vec<T>)| {
            let mismatch = bundle.compressed.checksum.mismatch_with_md5(digest);
            visit(Vec::from_iter(mismatch.map(|finding| bundle.closed.place.damage(finding))))
                .into_iter()
                .chain(visited)
        };
        Some(expanded.iter().zip(digests).zip(visited).flat_map(with_mismatch).collect())
    }
}

struct Expanded<'b, 'a> {
    closed: &'b Closed<'a>,
    compressed: &'b Compressed,
    bytes: Blob<'a>,
}

impl<'b, 'a> Expanded<'b, 'a> {
    fn new((closed, spare): (&'b Closed<'a>, &Spare)) -> Option<Self> {
        let compressed = closed.as_compressed_bundle()?;
        Some(Self { closed, compressed, bytes: compressed.expand(&closed.container, spare).ok()? })
    }
}
