use super::{Holder, Report};

impl Report {
    /// The steps of the way that name files: archive members, and the library that a kpack archive holds code for.
    pub(crate) fn file_names(&self) -> Vec<&str> {
        let library = self.within.last().filter(|_| self.origin.holder == Holder::Kpack);
        let library = library.map(|step| step.rsplit_once('#').map_or(&**step, |(library, _bundle)| library));
        self.within.iter().take(self.origin.file_steps).map(String::as_str).chain(library).collect()
    }
}
