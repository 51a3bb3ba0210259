//! How targets are named and ordered wherever they are printed.

use hsa_loader::Target;

pub fn target_name(target: Option<Target>) -> String {
    target.map_or("unknown".into(), |target| target.to_string())
}

/// Shorter names first puts gfx90a before gfx1030.
pub fn target_order(target: Option<Target>) -> (Option<usize>, String) {
    (target.map(|target| target.processor().name().len()), target_name(target))
}

/// Each target's name once, in order.
pub fn distinct_names(targets: impl Iterator<Item = Option<Target>>) -> Vec<String> {
    let mut targets: Vec<_> = targets.collect();
    targets.sort_by_cached_key(|target| target_order(*target));
    targets.dedup();
    targets.into_iter().map(target_name).collect()
}
