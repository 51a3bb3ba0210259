//! Kernel names as people write them, and names that several kernels share.

use crate::base::demangle::{by_likeness, meant_by};
use crate::base::text::escaped;
use crate::code_object::Kernel;
use crate::error::{Error, Result};

const NAMES_SHOWN: usize = 8;

/// The kernels that `wanted` means, which have one name or symbol, or else the sentence that says why there are none.
/// The stored name wins, then the demangled one, then ever less of that.
pub(crate) fn kernels_named<'k, T>(
    wanted: &str,
    kernels: &'k [(T, Kernel<'k>)],
) -> Result<Vec<&'k (T, Kernel<'k>)>, String> {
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
            .map(|index| format!("\n  {}", escaped(&names[*index].demangled())))
            .collect()
    };
    let (found, wanted) = (meant_by(wanted, &names), escaped(wanted));
    match found.first() {
        Some(first) if found.iter().all(|other| names[*other] == names[*first]) => {
            Ok(found.iter().map(|index| &kernels[*index]).collect())
        }
        Some(_) => Err(format!("{} kernels are named `{wanted}`, such as:{}", found.len(), list(&found))),
        None if names.is_empty() => Err(format!("no kernel is named `{wanted}`; there are none")),
        None => Err(format!(
            "no kernel is named `{wanted}`; the nearest are:{}",
            list(&by_likeness(&wanted, &names))
        )),
    }
}

impl Kernel<'_> {
    /// What a caller would have to do differently for the other kernel, if anything. Copies of a template from
    /// several source files may differ in their registers and scratch, which no caller states.
    pub(crate) fn launch_difference(&self, other: &Kernel) -> Option<&'static str> {
        let slots = |kernel: &Kernel| -> Vec<_> {
            kernel.explicit_arguments().map(|it| (it.offset(), it.size(), it.kind())).collect()
        };
        let sizes = |kernel: &Kernel| (kernel.max_workgroup_size(), kernel.required_workgroup_size());
        [
            (slots(self) != slots(other), "arguments"),
            (sizes(self) != sizes(other), "workgroup size"),
            (self.wavefront_size() != other.wavefront_size(), "wavefront size"),
            (self.lds_bytes() != other.lds_bytes(), "LDS"),
        ]
        .into_iter()
        .find_map(|(differs, what)| differs.then_some(what))
    }

    /// Whether the first of the kernels that a name leads to can stand for the rest. Each comes with its object's place.
    pub(crate) fn check_namesakes<'k>(
        namesakes: impl IntoIterator<Item = (&'k [String], Kernel<'k>)>,
    ) -> Result<()> {
        let shown = |within: &[String]| escaped(&within.join(" › "));
        let mut namesakes = namesakes.into_iter().peekable();
        let Some((place, first)) = namesakes.next() else { return Ok(()) };
        let (name, has_copies) = (first.name(), namesakes.peek().is_some());
        for (other_place, other) in namesakes {
            if let Some(what) = first.launch_difference(&other) {
                return Err(Error::invalid_input(format!(
                    "the kernels named `{name}` in {} and in {} differ in their {what}; load only the object that is meant",
                    shown(place),
                    shown(other_place)
                )));
            }
        }
        if has_copies {
            log::warn!("several objects have a kernel named `{name}`; the one in {} is taken", shown(place));
        }
        Ok(())
    }
}
