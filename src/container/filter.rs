//! What a scan leaves out.

use std::panic::AssertUnwindSafe;
use std::path::is_separator;
use std::sync::Arc;

use super::place::Place;

type Predicate = Option<Arc<AssertUnwindSafe<Box<dyn Fn(&str) -> bool + Send + Sync>>>>;

#[derive(Clone, Default)]
pub(crate) struct Filter {
    is_excluded: Predicate,
}

impl Filter {
    /// Leaves out a file, a folder or an archive's member, before it is read. `is_excluded` gets its path inside the
    /// input, and that of each folder above it. The path has `/` between all names, and goes on through archives:
    /// `dist/a.whl/a/liba.so`.
    pub(crate) fn excluding(is_excluded: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { is_excluded: Some(Arc::new(AssertUnwindSafe(Box::new(is_excluded)))) }
    }

    pub(super) fn excludes(&self, place: &Place) -> bool {
        place.file_name.is_some() && self.excludes_member(place, "")
    }

    /// The same for what lies at `member` in the container at `place`.
    pub(super) fn excludes_member(&self, place: &Place, member: &str) -> bool {
        let Some(is_excluded) = &self.is_excluded else { return false };
        let mut path = String::new();
        let steps = place.within.iter().map(String::as_str).chain([member]);
        let names = steps.flat_map(|step| step.split(is_separator));
        names.filter(|name| !matches!(*name, "" | ".")).any(|name| {
            path.extend([if path.is_empty() { "" } else { "/" }, name]);
            is_excluded(&path)
        })
    }
}
