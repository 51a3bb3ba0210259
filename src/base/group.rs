use std::hash::Hash;

use foldhash::HashMap;

/// The items that have the same key, in the order of each key's first use.
pub fn grouped<K: Clone + Eq + Hash, T>(items: impl IntoIterator<Item = (K, T)>) -> Vec<(K, Vec<T>)> {
    let (mut groups, mut index_of) = (Vec::new(), HashMap::default());
    for (key, item) in items {
        let index = *index_of.entry(key.clone()).or_insert(groups.len());
        groups.extend((index == groups.len()).then(|| (key, Vec::new())));
        groups[index].1.push(item);
    }
    groups
}
