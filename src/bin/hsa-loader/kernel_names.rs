//! Kernel names as people write them.

use hsa_loader::Kernel;
use hsa_loader::internal::*;

use crate::failure::Failure;
use crate::output::shown;

/// The one kernel that `wanted` means. The stored name wins, then the demangled one, then ever less of that.
pub fn find<'k, T>(wanted: &str, kernels: &'k [(T, Kernel<'k>)]) -> Result<&'k (T, Kernel<'k>), Failure> {
    let wanted = wanted.trim();
    if let Some(exact) =
        kernels.iter().find(|(_, kernel)| kernel.name() == wanted || kernel.symbol() == wanted)
    {
        return Ok(exact);
    }
    let squeezed = |text: &str| text.strip_prefix("void ").unwrap_or(text).replace(' ', "");
    let forms = |kernel: &Kernel| {
        let plain = kernel.name().demangled_without_parameters();
        let base = plain.split('<').next().unwrap_or_default().to_string();
        let last = base.rsplit("::").next().unwrap_or_default().to_string();
        [kernel.name().demangled(), plain, base, last].map(|form| squeezed(&form))
    };
    let (forms, key): (Vec<_>, _) =
        (kernels.iter().map(|(_, kernel)| forms(kernel)).collect(), squeezed(wanted));
    let matching = |level: usize| {
        kernels
            .iter()
            .zip(&forms)
            .filter(|(_, forms)| forms[level] == key)
            .map(|(found, _)| found)
            .collect::<Vec<_>>()
    };
    let list = |found: &mut dyn Iterator<Item = &(T, Kernel)>| -> String {
        found.take(8).map(|(_, kernel)| format!("\n  {}", shown(&kernel.name().demangled()))).collect()
    };
    match (0..4).map(matching).find(|found| !found.is_empty()) {
        Some(found) if found.iter().all(|(_, kernel)| kernel.name() == found[0].1.name()) => Ok(found[0]),
        Some(found) => Err(Failure(format!(
            "{} kernels are named `{}`, such as:{}",
            found.len(),
            shown(wanted),
            list(&mut found.iter().copied())
        ))),
        None => {
            let mut ranked: Vec<_> = kernels
                .iter()
                .zip(&forms)
                .map(|(found, forms)| (strsim::jaro_winkler(&key, &forms[3]), found))
                .collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            let nearest = list(&mut ranked.into_iter().map(|(_, found)| found));
            Err(Failure(format!(
                "no kernel is named `{}`; {}{nearest}",
                shown(wanted),
                if nearest.is_empty() { "there are none" } else { "the nearest are:" }
            )))
        }
    }
}
