//! How targets are named wherever they are printed.

use hsa_loader::internal::*;
use hsa_loader::{Report, Target};

/// What `--offload-arch` was for an object, if that is known.
pub fn built_for(report: &Report) -> Option<String> {
    let portable = || report.is_portable().then(|| "amdgcnspirv".into());
    report.target().map(|target| target.to_string()).or_else(portable)
}

/// Whether the device could run the object, once HIP has compiled what is portable.
pub fn serves(report: &Report, device: Target) -> bool {
    report.is_portable() || report.target().is_some_and(|code| code.runs_on(device))
}

pub fn target_name(target: Option<Target>) -> String {
    target.map_or("unknown".into(), |target| target.to_string())
}

/// Each target's name once, in order.
pub fn distinct_names(targets: impl Iterator<Item = Option<Target>>) -> Vec<String> {
    let mut targets: Vec<_> = targets.collect();
    targets.sort_by_cached_key(|target| target_order(*target));
    targets.dedup();
    targets.into_iter().map(target_name).collect()
}
