//! Kernel names as people write them.

use hsa_loader::Kernel;
use hsa_loader::internal::*;

use crate::escape::shown;
use crate::failure::Failure;

const NAMES_SHOWN: usize = 8;

/// The kernels that `wanted` means, which have one name or symbol. The stored name wins, then the demangled one, then
/// ever less of that.
pub fn find<'k, T>(
    wanted: &str,
    kernels: &'k [(T, Kernel<'k>)],
) -> Result<Vec<&'k (T, Kernel<'k>)>, Failure> {
    let wanted = wanted.trim();
    let exact: Vec<_> =
        kernels.iter().filter(|(_, kernel)| kernel.name() == wanted || kernel.symbol() == wanted).collect();
    if !exact.is_empty() {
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
        Some(first) if found.iter().all(|other| names[*other] == names[*first]) => {
            Ok(found.iter().map(|index| &kernels[*index]).collect())
        }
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
