//! Matches the kernels of two builds by file, target and name.

use std::collections::{BTreeMap, HashMap, HashSet};

use std::sync::Arc;

use super::files::Counterparts;
use super::{Difference, DifferenceKind as Kind};
use crate::inspect::kernel::{KernelInfo, Resource};
use crate::target::{Target, target_order};

/// A kernel where it lies in one build.
#[derive(Clone, Copy)]
struct Placed<'a> {
    kernel: &'a Arc<KernelInfo>,
    file: &'a str,
    within: &'a [String],
}

pub(super) struct Change<'a> {
    kind: Kind,
    target: Option<Target>,
    /// The file in the old build and in the new, where there is one.
    files: [Option<&'a str>; 2],
    old: Option<Placed<'a>>,
    new: Option<Placed<'a>>,
    kernels: usize,
    namesakes: usize,
}

impl Change<'_> {
    pub(super) fn to_difference(&self) -> Difference {
        let Self { kind, target, kernels, namesakes, .. } = *self;
        let [old, new] = [self.old, self.new].map(|placed| placed.map(|placed| placed.kernel.clone()));
        let [old_file, new_file] =
            self.files.map(|name| name.filter(|name| !name.is_empty()).map(String::from));
        let within = self.new.or(self.old).map(|placed| placed.within.to_vec());
        Difference {
            kind,
            target,
            old,
            new,
            old_file,
            new_file,
            within,
            kernels,
            namesakes,
            within_threshold: false,
        }
    }
}

#[derive(Default)]
pub(super) struct Comparison<'a> {
    pub(super) changes: Vec<Change<'a>>,
    /// The pairs of kernels that were compared.
    pub(super) matched: usize,
}

/// One target in counterpart files. Each pair holds the old build's part, then the new one's.
#[derive(Default)]
struct Both<'a> {
    /// The files that have the target, and their numbers of kernels for it.
    files: [BTreeMap<&'a str, usize>; 2],
    namesakes: BTreeMap<&'a str, [Vec<Placed<'a>>; 2]>,
}

/// Compares one set of counterparts.
struct Matcher<'a, 'c> {
    comparison: &'c mut Comparison<'a>,
    /// The file of each build, if each has just one.
    pair: Option<[&'a str; 2]>,
    /// For each name, the most kernels that one target has in the new build.
    most_namesakes: HashMap<&'a str, usize>,
}

impl<'a> Comparison<'a> {
    pub(super) fn of(counterparts: &[Counterparts<'a>]) -> Self {
        let mut comparison = Self::default();
        counterparts.iter().for_each(|files| comparison.add(files));
        comparison
    }

    fn add(&mut self, counterparts: &Counterparts<'a>) {
        let mut targets = HashMap::<_, Both>::new();
        for (side, files) in counterparts.iter().enumerate() {
            for (file, (object, kernels)) in
                files.iter().flat_map(|file| file.objects.iter().map(|it| (&*file.name, *it)))
            {
                let both = targets.entry(object.target()).or_default();
                *both.files[side].entry(file).or_default() += kernels.len();
                for kernel in kernels {
                    let placed = Placed { kernel, file, within: object.within() };
                    both.namesakes.entry(&kernel.name).or_default()[side].push(placed);
                }
            }
        }
        let mut targets = Vec::from_iter(targets);
        targets.sort_by_cached_key(|(target, _)| target_order(*target));
        let mut most_namesakes = HashMap::<_, usize>::new();
        for (name, [_, new]) in targets.iter().flat_map(|(_, both)| &both.namesakes) {
            most_namesakes.entry(*name).and_modify(|most| *most = new.len().max(*most)).or_insert(new.len());
        }
        let pair = match counterparts.each_ref().map(Vec::as_slice) {
            [[old], [new]] => Some([&*old.name, &*new.name]),
            _ => None,
        };
        let mut matcher = Matcher { comparison: self, pair, most_namesakes };
        targets.iter().for_each(|(target, both)| matcher.match_target(*target, both));
    }
}

impl<'a> Matcher<'a, '_> {
    fn change(&self, kind: Kind, target: Option<Target>, [old, new]: [Option<Placed<'a>>; 2]) -> Change<'a> {
        let files = self.pair.map_or([old, new].map(|it| Some(it?.file)), |pair| pair.map(Some));
        Change { kind, target, files, old, new, kernels: 1, namesakes: 1 }
    }

    fn match_target(&mut self, target: Option<Target>, both: &Both<'a>) {
        let first = self.comparison.changes.len();
        let mut matched_files: [HashSet<&str>; 2] = Default::default();
        for (name, sides) in &both.namesakes {
            for [old, new] in self.match_namesakes(target, name, sides) {
                matched_files[0].insert(old.file);
                matched_files[1].insert(new.file);
            }
        }
        // A file none of whose kernels has a counterpart is one change. Two files that are paired keep the target.
        let is_on_both_sides = both.files.iter().all(|files| !files.is_empty());
        let is_whole = |side: usize, file: &str| match is_on_both_sides {
            true => self.pair.is_none() && both.files[side][file] > 0 && !matched_files[side].contains(file),
            false => true,
        };
        let mut changes = self.comparison.changes.split_off(first);
        changes.retain(|change| match (change.old, change.new) {
            (Some(old), None) => !is_whole(0, old.file),
            (None, Some(new)) => !is_whole(1, new.file),
            _ => true,
        });
        for (side, kind) in [Kind::TargetLost, Kind::TargetAdded].into_iter().enumerate() {
            for (file, kernels) in both.files[side].iter().filter(|(file, _)| is_whole(side, file)) {
                let mut change = Change { kernels: *kernels, ..self.change(kind, target, [None; 2]) };
                change.files[side] = Some(file);
                changes.push(change);
            }
        }
        self.comparison.changes.extend(changes);
    }

    /// A name recurs where several source files make the same kernel. Equal copies are paired whatever their order,
    /// and the rest in order. One that is left over is no change if its own file has an equal one, unless it is a
    /// copy that other targets have kept.
    fn match_namesakes(
        &mut self,
        target: Option<Target>,
        name: &str,
        [old, new]: &[Vec<Placed<'a>>; 2],
    ) -> Vec<[Placed<'a>; 2]> {
        let first = self.comparison.changes.len();
        let ([old_only, new_only], mut pairs) = pair_equals(old, new);
        for (old, new) in old_only.iter().zip(&new_only) {
            self.compare(target, *old, *new);
            pairs.push([*old, *new]);
        }
        self.comparison.matched += pairs.len();
        let paired = old_only.len().min(new_only.len());
        let (side, kind, spare) = match old_only.len() > paired {
            true => (0, Kind::KernelLost, &old_only[paired..]),
            false => (1, Kind::KernelAdded, &new_only[paired..]),
        };
        if !spare.is_empty() {
            let is_kept_elsewhere = side == 0 && self.most_namesakes[name] > new.len();
            let key = |placed: Placed<'a>| (placed.file, traits(placed.kernel));
            let mut seen: HashSet<_> =
                pairs.iter().filter(|_| !is_kept_elsewhere).map(|pair| key(pair[side])).collect();
            for placed in spare.iter().copied().filter(|placed| seen.insert(key(*placed))) {
                let change = self.change(kind, target, [0, 1].map(|index| (index == side).then_some(placed)));
                self.comparison.changes.push(change);
            }
        }
        self.comparison.changes[first..]
            .iter_mut()
            .for_each(|change| change.namesakes = old.len().max(new.len()));
        pairs
    }

    /// What only one of the builds states is no change.
    fn compare(&mut self, target: Option<Target>, old: Placed<'a>, new: Placed<'a>) {
        fn differ<T: PartialEq>(old: Option<T>, new: Option<T>) -> bool {
            old.zip(new).is_some_and(|(old, new)| old != new)
        }
        let arguments = differ(layout(old.kernel), layout(new.kernel)).then_some(Kind::Arguments);
        let resources =
            Resource::ALL.into_iter().filter(|it| differ(old.kernel.get(*it), new.kernel.get(*it)));
        for kind in arguments.into_iter().chain(resources.map(Kind::Resource)) {
            let change = self.change(kind, target, [Some(old), Some(new)]);
            self.comparison.changes.push(change);
        }
    }
}

/// The offset, size and kind of each explicit argument.
pub(crate) type Layout = Vec<(u32, u32, &'static str)>;

pub(crate) fn layout(kernel: &KernelInfo) -> Option<Layout> {
    let slots =
        kernel.explicit_arguments().map(|argument| (argument.offset, argument.size, argument.kind.name()));
    kernel.arguments.as_ref().map(|_| slots.collect())
}

/// All that is compared of a kernel.
fn traits(kernel: &KernelInfo) -> ([Option<u32>; Resource::ALL.len()], Option<Layout>) {
    (Resource::ALL.map(|resource| kernel.get(resource)), layout(kernel))
}

/// What is left of each side, and the pairs of equal kernels. Those at the same place in their files go first, so that
/// the one that is left is the one that has changed.
fn pair_equals<'a>(old: &[Placed<'a>], new: &[Placed<'a>]) -> ([Vec<Placed<'a>>; 2], Vec<[Placed<'a>; 2]>) {
    let (mut old, mut new, mut pairs) = (old.to_vec(), new.to_vec(), Vec::new());
    for by_place in [true, false] {
        let key = |placed: &Placed<'a>| (placed.within.last().filter(|_| by_place), traits(placed.kernel));
        let mut unused = HashMap::<_, Vec<_>>::new();
        new.iter().enumerate().rev().for_each(|(index, it)| unused.entry(key(it)).or_default().push(index));
        let mut others: Vec<_> = new.into_iter().map(Some).collect();
        old.retain(|placed| {
            let equal =
                unused.get_mut(&key(placed)).and_then(Vec::pop).and_then(|index| others[index].take());
            pairs.extend(equal.map(|equal| [*placed, equal]));
            equal.is_none()
        });
        new = others.into_iter().flatten().collect();
    }
    ([old, new], pairs)
}
