use std::ops::Deref;
use std::sync::Arc;

use crate::code_object::CodeObject;
use crate::report::Report;

/// A code object that passed verification: the only thing that the runtime accepts.
///
/// It owns a private copy of the bytes, made before they were checked, so nothing can change them afterwards.
/// Only a [`Verifier`](crate::Verifier) makes one. Clones share the copy.
///
/// ```compile_fail
/// let forged = hsa_loader::Verified::from(vec![0x7f, b'E', b'L', b'F']);
/// ```
#[derive(Clone, Debug)]
pub struct Verified(Arc<(CodeObject<'static>, Report)>);

impl Verified {
    pub(super) fn new(object: CodeObject<'static>, report: Report) -> Self {
        Self(Arc::new((object, report)))
    }

    /// The warnings, and what was not checked.
    pub fn report(&self) -> &Report {
        &self.0.1
    }
}

impl Deref for Verified {
    type Target = CodeObject<'static>;

    fn deref(&self) -> &Self::Target {
        &self.0.0
    }
}
