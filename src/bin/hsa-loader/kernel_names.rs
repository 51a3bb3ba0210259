//! Kernel names as people write them.

use cpp_demangle::{DemangleOptions, Symbol};
use hsa_loader::{Kernel, Name};

use crate::failure::Failure;
use crate::output::shown;

/// Back-references let a short mangled name expand without bound.
const LONGEST_DEMANGLED: usize = 1 << 16;

struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_DEMANGLED { Err(std::fmt::Error) } else { Ok(()) }
    }
}

fn demangle(name: Name, options: DemangleOptions) -> String {
    let symbol =
        Some(name.as_bytes()).filter(|name| name.starts_with(b"_Z")).and_then(|name| Symbol::new(name).ok());
    let mut text = Bounded(String::new());
    match symbol.map(|symbol| symbol.structured_demangle(&mut text, &options)) {
        Some(Ok(())) => text.0,
        _ => name.to_string_lossy().into(),
    }
}

/// The C++ name with its parameters, or the name itself if it is not mangled.
pub fn demangled(name: Name) -> String {
    demangle(name, DemangleOptions::new().no_return_type())
}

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
        let plain = demangle(kernel.name(), DemangleOptions::new().no_return_type().no_params());
        let base = plain.split('<').next().unwrap_or_default().to_string();
        let last = base.rsplit("::").next().unwrap_or_default().to_string();
        [demangled(kernel.name()), plain, base, last].map(|form| squeezed(&form))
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
        found.take(8).map(|(_, kernel)| format!("\n  {}", shown(&demangled(kernel.name())))).collect()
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
