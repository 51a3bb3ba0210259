//! Visits what a scan yields on all threads, and gives the results in the order of the input.

use foldhash::HashSet;

use crate::base::room::ROOM_BYTES;
use crate::base::threads::{SHARED_FROM, Threads};
use crate::container::{BundleGroups, CompanionFile, Damage, Entry, Node, Opener, Part, Scan};

/// A directory's files that are read into memory at the same time stay below this between them.
const READ_AT_ONCE: u64 = 400 << 20;

/// What a visit does with an entry, which decides whether threads would pay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reads {
    Header,
    Everything,
}

/// An entry's bytes are dropped as soon as it has been visited, unless `visit` keeps them.
pub(super) fn walk<'a, T: Send>(
    scan: Scan<'a>,
    threads: &Threads,
    reads: Reads,
    visit: impl Fn(Result<Entry<'a>, Damage>) -> T + Sync,
) -> Vec<T> {
    walk_with_companions(scan, threads, reads, |found| Some(visit(found)), |_| None)
}

/// The same, and each companion is visited too.
pub(super) fn walk_with_companions<'a, T: Send>(
    mut scan: Scan<'a>,
    threads: &Threads,
    reads: Reads,
    visit: impl Fn(Result<Entry<'a>, Damage>) -> Option<T> + Sync,
    visit_companion: impl Fn(&CompanionFile) -> Option<T> + Sync,
) -> Vec<T> {
    let (nodes, opener) = scan.take_nodes();
    Walk { opener, threads, reads, visit: &visit, visit_companion: &visit_companion }.nodes(nodes)
}

struct Walk<'w, 'a, T> {
    opener: &'w Opener,
    threads: &'w Threads,
    reads: Reads,
    visit: &'w (dyn Fn(Result<Entry<'a>, Damage>) -> Option<T> + Sync),
    visit_companion: &'w (dyn Fn(&CompanionFile) -> Option<T> + Sync),
}

impl<'a, T: Send> Walk<'_, 'a, T> {
    fn node(&self, node: Node<'a>) -> Vec<T> {
        let rooms = &self.threads.rooms;
        match node {
            Node::Entry(entry) => {
                let bytes = if self.reads == Reads::Everything { entry.bytes().len() as u64 } else { 0 };
                rooms.for_object(bytes).during(|| Vec::from_iter((self.visit)(Ok(*entry))))
            }
            Node::Damage(damage) => Vec::from_iter((self.visit)(Err(damage))),
            Node::Companion(file) => Vec::from_iter((self.visit_companion)(&file)),
            Node::Closed(closed) => rooms
                .for_contents(closed.memory_to_open())
                .during(|| self.opener.visit(*closed, |nodes| self.nodes(nodes))),
            Node::Stream(nodes) => self.stream(nodes),
            Node::Replaces(..) => Vec::new(),
        }
    }

    fn stream(&self, nodes: impl Iterator<Item = Node<'a>> + Send) -> Vec<T> {
        let mut replaced = HashSet::default();
        let mut rest = nodes.inspect(|node| {
            if let Node::Replaces(earlier, _) = node {
                replaced.insert(*earlier);
            }
        });
        let (mut first, mut bytes) = (Vec::new(), 0_u64);
        while bytes < SHARED_FROM {
            let Some(node) = rest.next() else {
                return self.nodes(Vec::from_iter(without(first, &replaced)));
            };
            bytes = bytes.saturating_add(node.size());
            first.push(node);
        }
        let mut nodes = first.into_iter().chain(rest);
        let held = |node: &Option<Node>| node.as_ref().map_or(0, Node::memory_held);
        let nodes = std::iter::from_fn(|| {
            let (node, room) = self.threads.rooms.for_next(|| nodes.next(), held);
            Some((node?, room))
        });
        // A file that is too large for one thread's share waits. All threads then work on its parts.
        let share = READ_AT_ONCE / self.threads.start_for(u64::MAX) as u64;
        let visited = self.threads.map_stream(nodes, |(node, room)| match self.opener.bytes_to_read(&node) {
            bytes if bytes > share => Err(node),
            _ => Ok(room.during(|| self.node(node))),
        });
        without(visited, &replaced)
            .flat_map(|visited| visited.unwrap_or_else(|large| self.node(large)))
            .collect()
    }

    fn nodes(&self, nodes: Vec<Node<'a>>) -> Vec<T> {
        let work = nodes.iter().map(if self.reads == Reads::Header { Node::expansion } else { Node::size });
        let bytes = work.fold(0, u64::saturating_add);
        if nodes.len() < 2 {
            return nodes.into_iter().flat_map(|node| self.node(node)).collect();
        }
        let (is_shared, groups) = (Threads::pay_off(nodes.len(), bytes), BundleGroups::new(self.opener));
        let (parts, visit) = (groups.divide(nodes), |part| self.part(part, &groups));
        if !is_shared {
            return parts.into_iter().flat_map(visit).collect();
        }
        let batches = batches(parts, Part::expansion, self.threads.start_for(bytes));
        batches.into_iter().flat_map(|batch| self.threads.map(batch, visit)).flatten().collect()
    }

    fn part(&self, part: Part<'a>, groups: &BundleGroups) -> Vec<T> {
        let bytes = part.expansion();
        let bundles = match part {
            Part::Node(node) => return self.node(node),
            Part::Bundles(bundles) => bundles,
        };
        let together = || groups.visit(&bundles, self.threads, |nodes| self.nodes(nodes));
        self.threads.rooms.for_contents(bytes).during(together).unwrap_or_else(|| {
            bundles.into_iter().flat_map(|bundle| self.node(Node::Closed(Box::new(bundle)))).collect()
        })
    }
}

fn without<P>(parts: Vec<P>, numbers: &HashSet<usize>) -> impl Iterator<Item = P> {
    parts.into_iter().enumerate().filter(|(number, _)| !numbers.contains(number)).map(|(_, part)| part)
}

/// A batch ends where the threads, each on one of its largest parts, could overfill the room. They then share the work
/// inside those parts, rather than wait for room.
fn batches<P>(parts: Vec<P>, expansion: impl Fn(&P) -> u64, threads: usize) -> Vec<Vec<P>> {
    let (mut batches, mut batch, mut largest) = (Vec::new(), Vec::new(), Vec::new());
    for part in parts {
        largest.push(expansion(&part));
        largest.sort_unstable_by(|a, b| b.cmp(a));
        largest.truncate(threads);
        if largest.iter().sum::<u64>() > ROOM_BYTES && !batch.is_empty() {
            largest = vec![expansion(&part)];
            batches.push(std::mem::take(&mut batch));
        }
        batch.push(part);
    }
    batches.push(batch);
    batches
}

#[cfg(test)]
mod tests {
    use std::num::NonZero;
    use std::thread;

    use test_support::bundle::{bundle, compressed};
    use test_support::command::Folder;
    use test_support::fixture;

    use super::*;
    use crate::container::{scan, scan_path};

    #[test]
    fn parts_that_are_too_large_together_go_into_different_batches() {
        let megabytes = |threads| batches(vec![300, 64, 160, 64, 128, 1], |part| part << 20, threads);
        assert_eq!(megabytes(2), [&[300][..], &[64, 160, 64], &[128, 1]]);
        assert_eq!(megabytes(3), [&[300][..], &[64, 160], &[64, 128, 1]]);
    }

    #[test]
    fn a_walk_yields_what_the_iterator_does_on_any_number_of_threads() {
        let mut padded = fixture("gfx90a.hsaco");
        padded.resize(1 << 20, 0);
        let large = bundle(&[("gfx90a", &padded), ("gfx908", &padded)]);
        let packed = compressed(&large, 3, 1);
        let folder =
            Folder::with(&[("a", &large), ("b/cut", &large[..100]), ("b/z", &packed), ("c.co", b"")]);
        let described = |found: Result<Entry, Damage>| format!("{found:?}");
        let expected: Vec<_> = scan_path(&folder.0).unwrap().map(described).collect();
        assert_eq!(expected.len(), 7, "{expected:#?}");
        for (count, maps_files) in [(1, false), (3, false), (3, true)] {
            let scan = scan_path(&folder.0).unwrap().map_files(maps_files);
            assert_eq!(
                walk(scan, &Threads::new(NonZero::new(count)), Reads::Everything, described),
                expected
            );
        }
    }

    #[test]
    fn bundles_that_are_hashed_together_give_what_each_gives_alone() {
        let mut padded = fixture("gfx90a.hsaco");
        padded.resize(400 << 10, 0);
        // Of seven bundles, three have a wrong hash, and one does not expand to its size.
        let packed = |index: usize| {
            let mut packed = compressed(&bundle(&[("gfx90a", &padded[..padded.len() - 100 * index])]), 3, 1);
            packed[24] ^= u8::from([1, 3, 6].contains(&index));
            packed[16] ^= u8::from(index == 4);
            packed
        };
        let file = Vec::from_iter((0..7).flat_map(packed));
        let described = |found: Result<Entry, Damage>| format!("{found:?}");
        let expected: Vec<_> = scan(&file).map(described).collect();
        assert_eq!(expected.iter().filter(|found| found.contains("with the checksum")).count(), 3);
        for count in [1, 3] {
            assert_eq!(
                walk(scan(&file), &Threads::new(NonZero::new(count)), Reads::Everything, described),
                expected
            );
        }
    }

    #[test]
    fn large_files_are_read_one_at_a_time_unless_they_are_mapped() {
        let (small, mut large) = (fixture("gfx90a.hsaco"), fixture("gfx90a.hsaco"));
        large.resize(READ_AT_ONCE as usize / 80, 0);
        let folder = Folder::with(&[("a", &large), ("b", &small), ("c", &large)]);
        let caller = thread::current().id();
        let is_on_the_caller = |maps_files| {
            let scan = scan_path(&folder.0).unwrap().map_files(maps_files);
            walk(scan, &Threads::new(NonZero::new(100)), Reads::Everything, |_| {
                thread::current().id() == caller
            })
        };
        assert_eq!(is_on_the_caller(false), [true, false, true]);
        assert_eq!(is_on_the_caller(true), [false; 3]);
    }

    #[test]
    fn a_small_input_starts_no_thread() {
        let (file, caller) = (fixture("libhost.so"), thread::current().id());
        let visitors = walk(scan(&file), &Threads::default(), Reads::Everything, |_| thread::current().id());
        assert_eq!(visitors, [caller; 4]);
        let folder = Folder::with(&[("a", &file), ("b", &file)]);
        let (scan, threads) = (scan_path(&folder.0).unwrap(), Threads::new(NonZero::new(3)));
        assert_eq!(walk(scan, &threads, Reads::Everything, |_| thread::current().id()), [caller; 8]);
    }
}
