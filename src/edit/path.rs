//! Follows a path through an object's notes, to every spot that it names.

use std::sync::Arc;

use super::change::kernel_label;
use super::miss::{Miss, Why, quoted_path};
use super::names::{kernel_key_at_root, name_of, named, nearest_key};
use super::syntax::{KeyStep, Selector, split_key, split_selector, written};
use crate::format::metadata::{ArgumentKey, KernelKey, Key, RootKey};
use crate::format::msgpack::{DOCUMENT_DEPTH, Tree, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Add,
    Set,
    Erase,
}

/// Which part of the schema a map or list is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Level {
    #[default]
    Root,
    Kernels,
    Kernel,
    Arguments,
    Argument,
    Other,
}

impl Level {
    fn known_keys(self) -> &'static [&'static str] {
        match self {
            Self::Root => RootKey::names().words,
            Self::Kernel => KernelKey::names().words,
            Self::Argument => ArgumentKey::names().words,
            _ => &[],
        }
    }

    /// `step` is empty for an item of a list.
    fn below(self, step: &str) -> Self {
        match self {
            Self::Root if step == RootKey::KernelList.name() => Self::Kernels,
            Self::Kernels => Self::Kernel,
            Self::Kernel if step == KernelKey::ArgumentList.name() => Self::Arguments,
            Self::Arguments => Self::Argument,
            _ => Self::Other,
        }
    }
}

/// The way to a map or list.
#[derive(Clone, Debug, Default)]
pub(super) struct Trail {
    pub(super) note: usize,
    /// The position of the member that each step takes.
    pub(super) route: Vec<usize>,
    pub(super) path: String,
    pub(super) level: Level,
    /// The name of the kernel that the way leads through.
    pub(super) kernel: Option<Arc<str>>,
    /// Whether that kernel was picked by a number or a name, and not as one of all.
    pub(super) means_one_kernel: bool,
}

impl Trail {
    fn then(&self, index: usize, step: &str, level: Level) -> Self {
        let route = [&self.route[..], &[index]].concat();
        Self { route, path: format!("{}{step}", self.path), level, kernel: self.kernel.clone(), ..*self }
    }
}

#[derive(Clone, Debug)]
pub(super) enum End {
    /// The member at this position, with its key if it has one.
    Existing(usize, Option<Value>),
    NewKey(Value),
    /// A new key, for a list of one.
    NewList(Value),
    NewItem(usize),
}

/// A member of the map or list that `trail` leads to. `path` is the member's own.
#[derive(Clone, Debug)]
pub(super) struct Spot {
    pub(super) trail: Trail,
    pub(super) path: String,
    pub(super) end: End,
}

struct Search<'p, 'k> {
    action: Action,
    kernel_names: &'k [Vec<u8>],
    /// Kernels are numbered across notes.
    kernels_before: usize,
    spots: Vec<Spot>,
    miss: Option<Miss<'p>>,
}

/// The spots in the order of the document, and why the path failed wherever it did.
pub(super) fn find<'p>(
    notes: &mut [Tree],
    path: &'p str,
    action: Action,
    kernel_names: &[Vec<u8>],
) -> (Vec<Spot>, Option<Miss<'p>>) {
    let mut search = Search { action, kernel_names, kernels_before: 0, spots: Vec::new(), miss: None };
    for (note, root) in notes.iter_mut().enumerate() {
        search.walk(root, path, &Trail { note, ..Trail::default() });
    }
    (narrow_to_their_notes(search.spots), search.miss)
}

/// Every note has its own kernels, version and target. Anything else belongs to the first note that has it.
fn narrow_to_their_notes(mut spots: Vec<Spot>) -> Vec<Spot> {
    let Some(first) = spots.first() else { return spots };
    let is_in_each = [RootKey::Version, RootKey::Target].iter().any(|key| first.path.starts_with(key.name()));
    if first.trail.level == Level::Kernels && matches!(first.end, End::NewItem(_)) {
        return spots.split_off(spots.len() - 1);
    }
    if !is_in_each && !first.path.starts_with(&format!("{}[", RootKey::KernelList.name())) {
        let has_it = |spot: &&Spot| !spot.trail.route.is_empty() || matches!(spot.end, End::Existing(..));
        let note = spots.iter().find(has_it).unwrap_or(first).trail.note;
        spots.retain(|spot| spot.trail.note == note);
    }
    spots
}

impl<'p> Search<'p, '_> {
    fn found(&mut self, trail: &Trail, step: &str, end: End) {
        self.spots.push(Spot { trail: trail.clone(), path: format!("{}{step}", trail.path), end });
    }

    fn missed(&mut self, trail: &Trail, left: &'p str, rest: &'p str, why: Why) {
        let miss = Miss { reached: trail.path.clone(), left, rest, why };
        self.miss = Some(match self.miss.take() {
            Some(earlier) => earlier.or(miss),
            None => miss,
        });
    }

    fn refuse(&mut self, trail: &Trail, left: &'p str, problem: impl Into<String>) {
        self.missed(trail, left, "", Why::Other(problem.into()));
    }

    fn walk(&mut self, tree: &mut Tree, path: &'p str, trail: &Trail) {
        match tree.open() {
            _ if trail.route.len() >= DOCUMENT_DEPTH => self.refuse(trail, path, "is nested too deep"),
            Tree::Map(entries) => self.walk_map(entries, path, trail),
            Tree::Array(items) => self.walk_list(items, path, trail),
            scalar => {
                self.refuse(trail, path, format!("is {}, which holds nothing", scalar.token().describe()))
            }
        }
    }

    fn walk_map(&mut self, entries: &mut [(Tree, Tree)], path: &'p str, trail: &Trail) {
        let is_dotted =
            |(key, _): &(Tree, Tree)| matches!(key.value(), Value::String(key) if key.starts_with('.'));
        let keeps_dot = trail.level != Level::Other || entries.first().is_some_and(is_dotted);
        let Some(step) = split_key(path, entries, trail.level == Level::Root, keeps_dot) else {
            return self.refuse(trail, path, "is a map, so `.key` or `[\"key\"]` must come next");
        };
        let Some(index) = step.index else { return self.new_key(entries, step, path, trail) };
        let name = if let Value::String(name) = &step.key { name } else { "" };
        let below = trail.then(index, &step.written, trail.level.below(name));
        match step.rest {
            "" if self.action == Action::Add => {
                self.refuse(
                    &below,
                    "",
                    "is there already: `set` it, or end the path in `[]` to add to a list",
                );
            }
            "" => self.found(trail, &step.written, End::Existing(index, Some(step.key))),
            rest => self.walk(&mut entries[index].1, rest, &below),
        }
    }

    /// `set` takes a key that looks like one of the schema's for a slip, since nothing would ever read it.
    fn new_key(&mut self, entries: &[(Tree, Tree)], step: KeyStep<'p>, path: &'p str, trail: &Trail) {
        let (known, at_root) = (trail.level.known_keys(), trail.level == Level::Root);
        let in_kernel = at_root.then(|| kernel_key_at_root(&step.written, self.kernel_names)).flatten();
        let can_be_added = self.action != Action::Erase && matches!(step.rest, "" | "[]");
        let is_meant = step.is_exact || self.action == Action::Add && step.rest.is_empty();
        let misspelt = || in_kernel.clone().or_else(|| nearest_key(&step.written, known.iter().copied()));
        if can_be_added {
            let slip = if is_meant || known.contains(&step.written.as_str()) { None } else { misspelt() };
            return match slip {
                None if step.rest.is_empty() => self.found(trail, &step.written, End::NewKey(step.key)),
                None => self.found(trail, &format!("{}[0]", step.written), End::NewList(step.key)),
                nearest => {
                    let why = Why::NoKey { nearest, others: Vec::new(), can_be_added: step.rest.is_empty() };
                    self.missed(trail, path, step.rest, why)
                }
            };
        }
        // Only the first miss at a step is told, and finding the nearest key is slow.
        if self.miss.as_ref().is_none_or(|earlier| earlier.left.len() > path.len()) {
            let others: Vec<_> =
                entries.iter().filter_map(|(key, _)| written(key.token(), at_root)).collect();
            let nearest = in_kernel.or_else(|| nearest_key(&step.written, others.iter().map(String::as_str)));
            self.missed(trail, path, step.rest, Why::NoKey { nearest, others, can_be_added });
        }
    }

    fn walk_list(&mut self, items: &mut [Tree], path: &'p str, trail: &Trail) {
        let of_kernels = trail.level == Level::Kernels;
        let first = if of_kernels { self.kernels_before } else { 0 };
        self.kernels_before += if of_kernels { items.len() } else { 0 };
        let Some((selector, rest)) = split_selector(path) else {
            return self.refuse(
                trail,
                path,
                format!("is a list, so an item must come next, as in {}", bracketed(trail, path)),
            );
        };
        let inserts = rest.is_empty() && self.action == Action::Add;
        let chosen: Vec<usize> = match selector {
            Selector::End if rest.is_empty() && self.action != Action::Erase => {
                return self.found(trail, &format!("[{}]", first + items.len()), End::NewItem(items.len()));
            }
            Selector::End => {
                return self.refuse(trail, path, "has no item at `[]`, which is the place for a new one");
            }
            Selector::Every => (0..items.len()).collect(),
            Selector::Number(number) => {
                let index = usize::try_from(number).ok().and_then(|number| number.checked_sub(first));
                index.filter(|index| *index < items.len() + usize::from(inserts)).into_iter().collect()
            }
            Selector::Name(name) => named(items, name),
        };
        if chosen.is_empty() {
            let why = match selector {
                Selector::Name(name) => {
                    let names = items.iter().filter_map(name_of).map(<[u8]>::to_vec).collect();
                    Why::NoName { wanted: name.into(), names, of_kernels }
                }
                _ => Why::NoIndex { length: first + items.len() },
            };
            return self.missed(trail, path, rest, why);
        }
        for index in chosen {
            let (step, mut trail) = (format!("[{}]", first + index), trail.clone());
            if of_kernels && !inserts {
                trail.kernel = name_of(&items[index]).map(kernel_label);
                trail.means_one_kernel = selector != Selector::Every;
            }
            match rest {
                "" if inserts => self.found(&trail, &step, End::NewItem(index)),
                "" => self.found(&trail, &step, End::Existing(index, None)),
                _ => self.walk(&mut items[index], rest, &trail.then(index, &step, trail.level.below(""))),
            }
        }
    }
}

/// The path that was meant by one such as `amdhsa.kernels.0.name`, or one that leaves the item out.
fn bracketed(trail: &Trail, path: &str) -> String {
    let path = path.trim_start_matches(['.', '[']);
    let (first, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
    let is_key = trail.level.below("").known_keys().contains(&format!(".{first}").as_str());
    quoted_path(&if is_key {
        format!("{}[0].{path}", trail.path)
    } else {
        format!("{}[{first}]{rest}", trail.path)
    })
}
