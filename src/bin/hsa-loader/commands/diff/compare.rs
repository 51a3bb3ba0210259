//! Matches the kernels of two builds by target and name.

use std::collections::{BTreeMap, HashMap, HashSet};

use hsa_loader::Target;
use hsa_loader::internal::*;

use crate::profile::{Profile, Resource};
use crate::survey::Object;

/// In the order that they are printed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    TargetLost,
    KernelLost,
    Arguments,
    Resource(Resource),
    TargetAdded,
    KernelAdded,
}

pub struct Change<'a> {
    pub kind: Kind,
    pub target: Option<Target>,
    pub old: Option<&'a Profile>,
    pub new: Option<&'a Profile>,
    /// How many kernels it concerns: 1, unless it is to a whole target.
    pub kernels: usize,
}

impl Change<'_> {
    pub fn kernel(&self) -> Option<&Profile> {
        self.new.or(self.old)
    }

    /// The old and the new amount, for a change of a resource.
    pub fn amounts(&self) -> Option<(u32, u32)> {
        let Kind::Resource(resource) = self.kind else { return None };
        self.old?.get(resource).zip(self.new?.get(resource))
    }

    pub fn is_regression(&self) -> bool {
        match self.kind {
            Kind::TargetLost | Kind::KernelLost | Kind::Arguments => true,
            Kind::Resource(Resource::Occupancy) => self.amounts().is_some_and(|(old, new)| new < old),
            Kind::Resource(_) => self.amounts().is_some_and(|(old, new)| new > old),
            Kind::TargetAdded | Kind::KernelAdded => false,
        }
    }
}

#[derive(Default)]
pub struct Comparison<'a> {
    pub changes: Vec<Change<'a>>,
    /// The pairs of kernels that were compared.
    pub matched: usize,
}

/// One target in both builds. Each pair holds the old build's part, then the new one's.
#[derive(Default)]
struct Both<'a> {
    present: [bool; 2],
    copies: BTreeMap<&'a str, [Vec<&'a Profile>; 2]>,
}

impl<'a> Comparison<'a> {
    pub fn of(old: &'a [Object<Vec<Profile>>], new: &'a [Object<Vec<Profile>>]) -> Self {
        let mut targets = HashMap::<_, Both>::new();
        for (side, objects) in [old, new].into_iter().enumerate() {
            for object in objects {
                let both = targets.entry(object.target).or_default();
                both.present[side] = true;
                for kernel in &object.contents {
                    both.copies.entry(&kernel.name).or_default()[side].push(kernel);
                }
            }
        }
        let mut targets = Vec::from_iter(targets);
        targets.sort_by_cached_key(|(target, _)| target_order(*target));
        let mut comparison = Self::default();
        for (target, Both { present, copies }) in targets {
            if present == [true, true] {
                copies.values().for_each(|[old, new]| comparison.match_copies(target, old, new));
            } else {
                let kind = if present[0] { Kind::TargetLost } else { Kind::TargetAdded };
                let kernels = copies.values().flatten().map(Vec::len).sum();
                comparison.changes.push(Change { kind, target, old: None, new: None, kernels });
            }
        }
        comparison
    }

    pub fn regressions(&self) -> usize {
        self.changes.iter().filter(|change| change.is_regression()).count()
    }

    /// A name recurs where several source files make the same kernel. Equal copies cancel out whatever their
    /// order, and the rest are paired in order. One left over counts only if it is unlike all of those.
    fn match_copies(&mut self, target: Option<Target>, old: &[&'a Profile], new: &[&'a Profile]) {
        let (old_only, new_only) = (without(old, new), without(new, old));
        let paired = old_only.len().min(new_only.len());
        self.matched += old.len().min(new.len());
        old_only.iter().zip(&new_only).for_each(|(old, new)| self.compare(target, old, new));
        for (kind, only, other) in [(Kind::KernelLost, old_only, new), (Kind::KernelAdded, new_only, old)] {
            let (paired, spare) = only.split_at(paired);
            if spare.is_empty() {
                continue;
            }
            let mut seen: HashSet<_> = other.iter().chain(paired).map(|kernel| traits(kernel)).collect();
            for kernel in spare.iter().copied().filter(|kernel| seen.insert(traits(kernel))) {
                let (old, new) =
                    if kind == Kind::KernelLost { (Some(kernel), None) } else { (None, Some(kernel)) };
                self.changes.push(Change { kind, target, old, new, kernels: 1 });
            }
        }
    }

    /// What only one of the builds states is no change.
    fn compare(&mut self, target: Option<Target>, old: &'a Profile, new: &'a Profile) {
        fn differ<T: PartialEq>(old: Option<T>, new: Option<T>) -> bool {
            old.zip(new).is_some_and(|(old, new)| old != new)
        }
        let arguments = differ(layout(old), layout(new)).then_some(Kind::Arguments);
        let resources =
            Resource::ALL.into_iter().filter(|resource| differ(old.get(*resource), new.get(*resource)));
        let kinds = arguments.into_iter().chain(resources.map(Kind::Resource));
        self.changes.extend(kinds.map(|kind| Change {
            kind,
            target,
            old: Some(old),
            new: Some(new),
            kernels: 1,
        }));
    }
}

/// The offset, size and kind of each explicit argument.
pub type Layout = Vec<(u32, u32, &'static str)>;

pub fn layout(kernel: &Profile) -> Option<Layout> {
    let slots =
        kernel.explicit_arguments().map(|argument| (argument.offset, argument.size, argument.kind.name()));
    kernel.arguments.as_ref().map(|_| slots.collect())
}

/// All that is compared of a kernel.
fn traits(kernel: &Profile) -> (&[Option<u32>], Option<Layout>) {
    (&kernel.resources, layout(kernel))
}

/// `these`, less one equal copy for each of `those`.
fn without<'a>(these: &[&'a Profile], those: &[&'a Profile]) -> Vec<&'a Profile> {
    let mut unused = HashMap::<_, usize>::new();
    those.iter().for_each(|kernel| *unused.entry(traits(kernel)).or_default() += 1);
    let mut cancel =
        |kernel| unused.get_mut(&traits(kernel)).filter(|count| **count > 0).map(|count| *count -= 1);
    these.iter().copied().filter(|kernel| cancel(*kernel).is_none()).collect()
}
