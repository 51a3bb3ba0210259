//! What a baseline knows of one finding, and how that is looked up.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::place::Place;
use crate::base::name::Name;
use crate::base::text::with_commas;
use crate::report::Identity;

pub(super) type Entries = BTreeMap<Key, Extent>;

/// Why parts were not read: patterns, and the names of files. Baselines store them.
pub(super) type Unread = BTreeSet<String>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    /// Where the identity's path starts. Version 1 does not say.
    pub(super) folder: Option<Place>,
    pub(super) identity: Identity,
    pub(super) view: View,
}

/// What the check that made an entry saw of its file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct View {
    /// The tag of a wheel for one Python, such as `cp312`. `None` stands for any.
    pub(super) python: Option<String>,
    /// What it left out, in or around the file.
    pub(super) unread: Unread,
}

impl View {
    pub(super) fn is_for_python_of(&self, other: &Self) -> bool {
        self.python.is_none() || self.python == other.python
    }
}

impl Key {
    pub(super) fn place(&self) -> Option<Place> {
        Some(self.folder.as_ref()?.join(&self.identity.file))
    }

    /// The same for one finding in one file, whichever folder above it was named.
    pub(super) fn located(&self) -> Self {
        let mut key = self.named();
        if let Some(place) = self.place() {
            (key.folder, key.identity.file) = (Some(place), ".".into());
        }
        key
    }

    /// The same for one finding in each copy of an input, wherever that lies.
    pub(super) fn named(&self) -> Self {
        Self { folder: None, identity: self.identity.clone(), view: View::default() }
    }
}

/// How much there is of one finding. A count of 0 says that a write did not find what an older entry has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Extent {
    pub(super) count: usize,
    /// The bundles, files or kernels that are lacking. `None` stands for any.
    pub(super) lacking: Option<BTreeSet<String>>,
}

impl Extent {
    /// Makes it cover `other` too.
    pub(super) fn widen(&mut self, other: &Self) {
        self.count = self.count.max(other.count);
        match (&mut self.lacking, &other.lacking) {
            (Some(own), Some(others)) => own.extend(others.iter().cloned()),
            (own, _) => *own = None,
        }
    }

    pub(super) fn add_to(&self, entries: &mut Entries, key: Key) {
        entries.entry(key).and_modify(|known| known.widen(self)).or_insert_with(|| self.clone());
    }

    /// Why it does not cover what there is `now`.
    pub(super) fn excess(&self, now: &Self) -> Option<String> {
        if now.count > self.count {
            return Some(match self.count {
                0 => "the baseline has this from an earlier write, but a later one did not find it".into(),
                count => format!("the baseline has {count} of these, and now there are {}", now.count),
            });
        }
        let known = self.lacking.as_ref()?;
        let Some(now) = &now.lacking else {
            return Some("the baseline knows that some are lacking, and now all are".into());
        };
        let new = Vec::from_iter(now.difference(known));
        let file = Some(new.first()?).filter(|part| !part.starts_with('#'));
        let example = file.map(|name| format!(", such as {}", Name::from(name.as_str()).quoted()));
        let count = with_commas(new.len() as u64);
        Some(format!(
            "the baseline does not have {count} of those that are lacking{}",
            example.unwrap_or_default()
        ))
    }
}

pub(super) type Entry<'e> = (&'e Key, &'e Extent);

/// Entries under both their [located](Key::located) and their [named](Key::named) key.
pub(super) struct Index<'e>(HashMap<Key, Vec<Entry<'e>>>);

impl<'e> Index<'e> {
    pub(super) fn of(entries: impl IntoIterator<Item = Entry<'e>>) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for entry @ (key, _) in entries {
            for other in BTreeSet::from([key.located(), key.named()]) {
                index.entry(other).or_default().push(entry);
            }
        }
        Self(index)
    }

    pub(super) fn under(&self, key: &Key) -> &[Entry<'e>] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// Those of the file and the Python that `key` is about. For a key of version 1, those of any file of its name.
    pub(super) fn like(&self, key: &Key) -> impl Iterator<Item = Entry<'e>> {
        self.under(&key.located()).iter().copied().filter(|(own, _)| key.view.is_for_python_of(&own.view))
    }

    /// What covers all that are [`like`](Self::like) it.
    pub(super) fn most_like(&self, key: &Key) -> Option<Extent> {
        self.like(key).map(|(_, extent)| extent.clone()).reduce(|mut most, other| {
            most.widen(&other);
            most
        })
    }
}
