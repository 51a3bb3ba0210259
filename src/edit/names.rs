//! Which key or item a name in a path means.

use crate::base::demangle::meant_by;
use crate::base::name::Name;
use crate::format::metadata::{KernelKey, Key, RootKey};
use crate::format::msgpack::Tree;

/// What `inspect` and `Kernel` call the keys whose own names are too unlike to be found by their spelling.
const OTHER_NAMES: [(&str, KernelKey); 12] = [
    (".vgprs", KernelKey::Vgprs),
    (".agprs", KernelKey::Agprs),
    (".sgprs", KernelKey::Sgprs),
    (".vgpr_spills", KernelKey::VgprSpills),
    (".sgpr_spills", KernelKey::SgprSpills),
    (".lds_bytes", KernelKey::LdsSize),
    (".scratch_bytes", KernelKey::ScratchSize),
    (".kernarg_bytes", KernelKey::KernargSize),
    (".kernarg_alignment", KernelKey::KernargAlign),
    (".max_workgroup_size", KernelKey::MaxWorkgroupSize),
    (".required_workgroup_size", KernelKey::RequiredWorkgroup),
    (".arguments", KernelKey::ArgumentList),
];

pub(super) fn name_of(item: &Tree) -> Option<&[u8]> {
    item.text_at(KernelKey::Name.name())
}

/// The positions of the items with this name or symbol, or else of those whose name demangles to it.
pub(super) fn named(items: &[Tree], wanted: &str) -> Vec<usize> {
    let is_stored_so = |item: &Tree| {
        [name_of(item), item.text_at(KernelKey::Symbol.name())].contains(&Some(wanted.as_bytes()))
    };
    let stored: Vec<_> = (0..items.len()).filter(|index| is_stored_so(&items[*index])).collect();
    if !stored.is_empty() || wanted.is_empty() || wanted.starts_with("_Z") {
        return stored;
    }
    meant_by(wanted, &Vec::from_iter(items.iter().map(|item| Name(name_of(item).unwrap_or_default()))))
}

/// The key that `wanted` is most likely meant for. All those of the root start alike, which makes none nearer.
pub(super) fn nearest_key<'k>(wanted: &str, keys: impl Iterator<Item = &'k str> + Clone) -> Option<String> {
    fn stem(key: &str) -> Name<'_> {
        let key = key.trim_start_matches('.');
        key.split_at_checked(7)
            .filter(|(start, _)| start.eq_ignore_ascii_case("amdhsa."))
            .map_or(key, |it| it.1)
            .into()
    }
    let renamed = OTHER_NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
    let whole = || Name::from(wanted).nearest(keys.clone().map(Name::from));
    let nearest = match renamed {
        Some((_, key)) => stem(key.name()),
        None => stem(wanted).nearest(keys.clone().map(stem)).or_else(|| {
            // A slip in the common start, such as `amdhas.version`.
            whole()
                .map(|key| stem(str::from_utf8(key.0).unwrap_or_default()))
                .filter(|stem| stem.0.len() < wanted.len() && wanted.as_bytes().ends_with(stem.0))
        })?,
    };
    keys.into_iter().find(|key| stem(key) == nearest).map(String::from)
}

/// The full path for a kernel's key that was written at the root: `vgpr_count`, or `saxpy.vgpr_count`.
pub(super) fn kernel_key_at_root(wanted: &str, kernels: &[Vec<u8>]) -> Option<String> {
    let dotted = format!(".{}", wanted.trim_start_matches('.'));
    let own_names = KernelKey::names().words.iter().map(|key| (*key, *key));
    let (key, owner) = (own_names.chain(OTHER_NAMES.map(|(name, key)| (name, key.name()))))
        .find_map(|(name, key)| Some((key, dotted.strip_suffix(name)?)))?;
    let kernel = match owner.get(1..) {
        Some(owner) => Name::from(owner).nearest(kernels.iter().map(|name| Name(name)))?.to_string_lossy(),
        None => "*".into(),
    };
    Some(format!("{}[{kernel}]{key}", RootKey::KernelList.name()))
}
