//! C++ names as their source has them.

use cpp_demangle::{DemangleOptions, Symbol};

use crate::base::limits;
use crate::base::name::Name;

struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > limits::DEMANGLED_BYTES { Err(std::fmt::Error) } else { Ok(()) }
    }
}

impl Name<'_> {
    /// The C++ name with its parameters, or the name itself if it is not mangled. It is not escaped.
    pub fn demangled(self) -> String {
        self.demangle(DemangleOptions::new().no_return_type())
    }

    /// As [`demangled`](Self::demangled), up to the end of the template arguments.
    fn demangled_without_parameters(self) -> String {
        self.demangle(DemangleOptions::new().no_return_type().no_params())
    }

    fn demangle(self, options: DemangleOptions) -> String {
        let symbol =
            Some(self.0).filter(|name| name.starts_with(b"_Z")).and_then(|name| Symbol::new(name).ok());
        let mut text = Bounded(String::new());
        match symbol.map(|symbol| symbol.structured_demangle(&mut text, &options)) {
            Some(Ok(())) => text.0,
            _ => self.to_string_lossy().into(),
        }
    }
}

/// A C++ name, then without its template arguments, and then also without its namespace.
fn ever_shorter(name: &str) -> [&str; 3] {
    let base = name.split('<').next().unwrap_or_default();
    [name, base, base.rsplit("::").next().unwrap_or_default()]
}

/// The positions of the names that someone who writes `wanted` means: those that demangle to it, or failing that,
/// do so without their parameters, then without their template arguments, and then without their namespace.
pub(crate) fn meant_by(wanted: &str, names: &[Name]) -> Vec<usize> {
    let squeezed = |text: &str| text.strip_prefix("void ").unwrap_or(text).replace(' ', "");
    let wanted = squeezed(wanted.trim());
    let closeness = |name: &Name| {
        let full = squeezed(&if wanted.ends_with(')') {
            name.demangled()
        } else {
            name.demangled_without_parameters()
        });
        ever_shorter(&full).iter().position(|form| *form == wanted)
    };
    let ranks: Vec<_> = names.iter().map(closeness).collect();
    let best = ranks.iter().flatten().min();
    (0..names.len()).filter(|index| best.is_some() && ranks[*index].as_ref() == best).collect()
}

/// The positions of the names, with the likeliest misspelling of `wanted` first.
pub(crate) fn by_likeness(wanted: &str, names: &[Name]) -> Vec<usize> {
    let likeness =
        |name: &Name| strsim::jaro_winkler(wanted, ever_shorter(&name.demangled_without_parameters())[2]);
    let mut ranked: Vec<_> = names.iter().map(likeness).enumerate().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked.into_iter().map(|(index, _)| index).collect()
}
