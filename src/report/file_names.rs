use super::{Holder, Report};

impl Report {
    /// The [`file_steps`](Self::file_steps), and then the library that a kpack archive holds code for.
    pub(crate) fn file_names(&self) -> Vec<&str> {
        let library = self.within.last().filter(|_| self.origin.holder == Holder::Kpack);
        let library = library.map(|step| step.rsplit_once('#').map_or(&**step, |(library, _bundle)| library));
        self.file_steps().iter().map(String::as_str).chain(library).collect()
    }
}
