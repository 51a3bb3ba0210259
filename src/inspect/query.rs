//! Which kernels to inspect, and what to keep of each object.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::str::FromStr;

use serde_json::Value as Json;

use super::brig;
use super::kernel::KernelInfo;
use super::pattern::Pattern;
use super::survey::Code;
use crate::base::name::Name;
use crate::base::parse::{ParseError, look_up};
use crate::base::text::short_name;
use crate::code_object::CodeObject;
use crate::report::Subject;
use crate::target::{Target, distinct_names};

pub(super) const NAMES_SUGGESTED: usize = 8;

/// Which kernels [`Inputs::inspect`](crate::Inputs::inspect) gives, in which order, and in how much detail.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub(crate) kernel: Option<Pattern>,
    pub(super) target: Option<Target>,
    pub(super) sort: Option<Column>,
    dynamic_lds: Option<u32>,
    pub(crate) lists_arguments: bool,
    pub(crate) keeps_metadata: bool,
    keeps_instructions: bool,
}

/// What kernels can be ordered by. For a resource, the kernel that is worst off comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named for a column of the table")]
pub enum Column {
    Name,
    Target,
    Vgprs,
    Agprs,
    Sgprs,
    Lds,
    Scratch,
    Spills,
    Occupancy,
}

/// Takes the variants' names in any letter case, and `kernel`, `lds_bytes` and `scratch_bytes`.
impl FromStr for Column {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let names = [
            ("name", Self::Name),
            ("target", Self::Target),
            ("vgprs", Self::Vgprs),
            ("agprs", Self::Agprs),
            ("sgprs", Self::Sgprs),
            ("lds", Self::Lds),
            ("scratch", Self::Scratch),
            ("spills", Self::Spills),
            ("occupancy", Self::Occupancy),
            ("kernel", Self::Name),
            ("lds_bytes", Self::Lds),
            ("scratch_bytes", Self::Scratch),
        ];
        look_up("column", text, &names)
    }
}

/// What a query leaves of one object.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selected {
    pub(super) kernels: Vec<KernelInfo>,
    /// A list of its notes, with null for one that cannot be decoded. JSON text is far smaller than its tree.
    pub(crate) notes: Option<Box<serde_json::value::RawValue>>,
    pub(super) not_checked: Option<String>,
    /// A few of the names that the pattern left out.
    pub(super) others: Vec<String>,
}

impl Query {
    /// Every kernel, in the order of the inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only kernels with this in their stored or demangled name. Letter case and spaces do not count, and `*` stands
    /// for anything.
    #[must_use]
    pub fn kernel(self, pattern: &str) -> Self {
        Self { kernel: Some(Pattern::new(pattern)), ..self }
    }

    /// Only code that this device would run.
    #[must_use]
    pub fn target(self, device: Target) -> Self {
        Self { target: Some(device), ..self }
    }

    /// Orders the kernels. Unknown values come last.
    #[must_use]
    pub fn sort(self, column: Column) -> Self {
        Self { sort: Some(column), ..self }
    }

    /// Counts this in each kernel's LDS and occupancy, in place of what Triton's JSON file beside it says.
    #[must_use]
    pub fn dynamic_lds(self, bytes: u64) -> Self {
        Self { dynamic_lds: Some(bytes.try_into().unwrap_or(u32::MAX)), ..self }
    }

    /// Whether text has the argument layouts even where there are more than a few kernels.
    #[must_use]
    pub fn arguments(self, lists_arguments: bool) -> Self {
        Self { lists_arguments, ..self }
    }

    /// Whether to keep the metadata as it is stored. JSON then has it too, and text has it instead of the table.
    #[must_use]
    pub fn metadata(self, keeps_metadata: bool) -> Self {
        Self { keeps_metadata, ..self }
    }

    /// Whether to keep the instructions of BRIG kernels.
    #[must_use]
    pub fn instructions(self, keeps_instructions: bool) -> Self {
        Self { keeps_instructions, ..self }
    }

    pub(super) fn select(&self, object: &Subject, code: Code) -> Option<Selected> {
        let mut selected = Selected::default();
        if self.target.is_some_and(|device| !object.runs_on(device)) {
            return Some(selected);
        }
        match code {
            Code::Machine(object, triton) => {
                let gap = triton.as_ref().err().filter(|_| self.dynamic_lds.is_none()).cloned();
                let triton = triton.ok().flatten();
                let used = LazyCell::new(|| object.register_use());
                for (index, kernel) in object.kernels().enumerate() {
                    self.add_if_wanted(&mut selected, kernel.name(), || KernelInfo {
                        vgprs_used: used[index].map(|used| used.vgprs()),
                        agprs_used: used[index].map(|used| used.agprs()),
                        sgprs_used: used[index].map(|used| used.sgprs()),
                        used_is_complete: used[index].map(|used| used.is_complete()),
                        ..KernelInfo::of(&kernel, triton.as_ref(), self.dynamic_lds)
                    });
                }
                selected.not_checked = gap.filter(|_| !selected.kernels.is_empty());
                if self.keeps_metadata && (self.kernel.is_none() || !selected.kernels.is_empty()) {
                    let notes = notes(object, self.kernel.as_ref().map(|_| &selected.kernels[..]));
                    selected.notes = serde_json::value::to_raw_value(&notes).ok();
                }
            }
            Code::Intermediate { bytes, kernel_names } => {
                let module = crate::brig::Module::parse(bytes);
                let mut kernels = module.iter().flat_map(|module| module.kernels());
                for name in kernel_names? {
                    let kernel = kernels.next();
                    self.add_if_wanted(&mut selected, name.as_str().into(), || match kernel {
                        Some(kernel) => brig::kernel_info(name.clone(), &kernel, self.keeps_instructions),
                        None => KernelInfo::named(name.clone()),
                    });
                }
            }
        }
        Some(selected)
    }

    fn add_if_wanted(&self, selected: &mut Selected, name: Name, info: impl FnOnce() -> KernelInfo) {
        if self.kernel.as_ref().is_none_or(|pattern| pattern.matches_name(name)) {
            selected.kernels.push(info());
        } else if selected.others.len() < NAMES_SUGGESTED {
            selected.others.push(name.demangled());
        }
    }
}

pub(super) fn no_code_for(device: Target, present: impl Iterator<Item = Option<Target>>) -> String {
    format!("no code object runs on {device}; there is code for {}", distinct_names(present).join(", "))
}

pub(super) fn no_kernel_matches<'n>(pattern: &Pattern, names: impl Iterator<Item = &'n String>) -> String {
    let list: String =
        names.take(NAMES_SUGGESTED).map(|name| format!("\n  {}", short_name(name, 100))).collect();
    let lead = if list.is_empty() { "there are none" } else { "the kernels include:" };
    format!("no kernel matches {pattern}; {lead}{list}")
}

/// The object's notes, with all their kernels or `only` these.
fn notes(object: &CodeObject, only: Option<&[KernelInfo]>) -> Vec<Option<Json>> {
    let names: Option<HashSet<_>> = only.map(|only| only.iter().map(|kernel| kernel.name.as_str()).collect());
    let narrowed = |mut note: Json| {
        let kernels = note.get_mut("amdhsa.kernels").and_then(Json::as_array_mut);
        if let Some((kernels, names)) = kernels.zip(names.as_ref()) {
            kernels.retain(|kernel| kernel[".name"].as_str().is_some_and(|name| names.contains(name)));
        }
        note
    };
    let notes = object.metadata().into_iter().flat_map(|metadata| metadata.notes());
    notes.map(|note| serde_json::to_value(note?).ok().map(narrowed)).collect()
}
