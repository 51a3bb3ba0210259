//! Kernel names as people write them.

use hsa_loader::internal::*;
use hsa_loader::{Kernel, Name};

use crate::failure::Failure;
use crate::output::shown;

const NAMES_SHOWN: usize = 8;

/// The one kernel that `wanted` means. The stored name wins, then the demangled one, then ever less of that.
pub fn find<'k, T>(wanted: &str, kernels: &'k [(T, Kernel<'k>)]) -> Result<&'k (T, Kernel<'k>), Failure> {
    let wanted = wanted.trim();
    if let Some(exact) =
        kernels.iter().find(|(_, kernel)| kernel.name() == wanted || kernel.symbol() == wanted)
    {
        return Ok(exact);
    }
    let names: Vec<_> = kernels.iter().map(|(_, kernel)| kernel.name()).collect();
    let list = |indices: &[usize]| -> String {
        indices
            .iter()
            .take(NAMES_SHOWN)
            .map(|index| format!("\n  {}", shown(&names[*index].demangled())))
            .collect()
    };
    let (found, wanted) = (meant_by(wanted, &names), shown(wanted));
    match found.first() {
        Some(first) if found.iter().all(|other| names[*other] == names[*first]) => Ok(&kernels[*first]),
        Some(_) => {
            Err(Failure(format!("{} kernels are named `{wanted}`, such as:{}", found.len(), list(&found))))
        }
        None if names.is_empty() => Err(Failure(format!("no kernel is named `{wanted}`; there are none"))),
        None => Err(Failure(format!(
            "no kernel is named `{wanted}`; the nearest are:{}",
            list(&by_likeness(&wanted, &names))
        ))),
    }
}

/// The positions of the names, with the likeliest misspelling of `wanted` first.
fn by_likeness(wanted: &str, names: &[Name]) -> Vec<usize> {
    let likeness = |name: &Name| {
        let plain = name.demangled_without_parameters();
        strsim::jaro_winkler(
            wanted,
            plain.split('<').next().unwrap_or_default().rsplit("::").next().unwrap_or_default(),
        )
    };
    let mut ranked: Vec<_> = names.iter().map(likeness).enumerate().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked.into_iter().map(|(index, _)| index).collect()
}
