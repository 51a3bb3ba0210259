//! The file system of a container image, put together from the top layer down. The rules are those of the OCI Image
//! Layer Specification, "Whiteouts".

use foldhash::HashMap;

use super::header::{Header, Kind};
use crate::container::link::split_name;

pub(super) const WHITEOUT: &str = ".wh.";
const OPAQUE_WHITEOUT: &str = ".wh..wh..opq";

/// Paths are kept as their hashes, since an image can have millions, and each has all of its folders.
type Key = (u64, u64);

#[derive(Default)]
pub(super) struct Overlay {
    hashers: [std::hash::RandomState; 2],
    /// The number of the layer being read, counted from the top.
    layer: u32,
    /// What the image has, with the layer that has it.
    present: HashMap<Key, u32>,
    /// Paths at and below which no later layer shows, with the layer that covers them.
    covered: HashMap<Key, u32>,
}

impl Overlay {
    const ROOT: Key = (0, 0);

    fn child(&self, folder: Key, name: &str) -> Key {
        self.hashers.each_ref().map(|hasher| std::hash::BuildHasher::hash_one(hasher, (folder, name))).into()
    }

    /// The root, each folder on the way, and the path itself.
    fn way_to(&self, path: &str) -> Vec<Key> {
        let mut way = vec![Self::ROOT];
        for name in path.split('/').filter(|name| !name.is_empty()) {
            way.push(self.child(way[way.len() - 1], name));
        }
        way
    }

    pub(super) fn go_down(&mut self) {
        self.layer += 1;
    }

    /// Whether the layers above have deleted or replaced it.
    fn hides(&self, path: &str) -> bool {
        let is_above =
            |paths: &HashMap<Key, u32>, key| paths.get(key).is_some_and(|layer| *layer < self.layer);
        let way = self.way_to(path);
        way.iter().any(|key| is_above(&self.covered, key)) || is_above(&self.present, &way[way.len() - 1])
    }

    /// Takes note of a member of this layer, and says whether the image has it.
    pub(super) fn add(&mut self, Header { path, kind, .. }: &Header) -> bool {
        let ((_, name), way) = (split_name(path), self.way_to(path));
        let [.., folder, own] = way[..] else { return false };
        let covers = match name.strip_prefix(WHITEOUT) {
            _ if name == OPAQUE_WHITEOUT => Some(folder),
            Some(deleted) => Some(self.child(folder, deleted)),
            None => (*kind != Kind::Folder).then_some(own),
        };
        let is_present = !name.starts_with(WHITEOUT) && !self.hides(path);
        if let Some(key) = covers {
            self.covered.entry(key).or_insert(self.layer);
        }
        if is_present {
            for key in way {
                self.present.entry(key).or_insert(self.layer);
            }
        }
        is_present
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The layers go from the top down. `a/` is a folder, and `a>b` a link.
    fn stacked(layers: &[&str]) -> Vec<String> {
        let (mut overlay, mut present) = (Overlay::default(), Vec::new());
        for (index, layer) in layers.iter().enumerate() {
            for member in layer.split(' ') {
                let (path, kind) = match member.split_once('>') {
                    Some((path, target)) => (path, Kind::Symlink(target.into())),
                    None => {
                        member.strip_suffix('/').map_or((member, Kind::File), |path| (path, Kind::Folder))
                    }
                };
                let is_file = kind == Kind::File;
                if overlay.add(&Header::new(path.into(), kind, 0)) && is_file {
                    present.push(format!("{index}:{path}"));
                }
            }
            overlay.go_down();
        }
        present
    }

    #[test]
    fn an_upper_layer_deletes_and_replaces_only_what_lies_below_it() {
        for (layers, expected) in [
            (&["a/k", "a/k a/l"][..], "0:a/k 1:a/l"),
            (&["a/.wh.k", "a/k a/kk"], "1:a/kk"),
            (&[".wh.a", "a/ a/b/k ab"], "1:ab"),
            (&["a/k a/.wh..wh..opq a/l", "a/m b"], "0:a/k 0:a/l 1:b"),
            (&[".wh..wh..opq k", "l"], "0:k"),
            (&[".wh.k k", "k"], "0:k"),
            (&["a/ a/k", ".wh.a", "a/l"], "0:a/k"),
            (&["a", "a/k"], "0:a"),
            (&["a>b", "a/k b/k"], "1:b/k"),
            (&["a/k", "a", "a/l"], "0:a/k"),
            (&["k", ".wh.k"], "0:k"),
        ] {
            assert_eq!(stacked(layers).join(" "), expected, "{layers:?}");
        }
    }
}
