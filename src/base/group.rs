use std::hash::Hash;

use indexmap::IndexMap;

/// The items that have the same key, in the order of each key's first use.
pub(crate) fn grouped<K: Eq + Hash, T>(items: impl IntoIterator<Item = (K, T)>) -> Vec<(K, Vec<T>)> {
    let mut groups = IndexMap::<K, Vec<T>, foldhash::fast::RandomState>::default();
    items.into_iter().for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups.into_iter().collect()
}
