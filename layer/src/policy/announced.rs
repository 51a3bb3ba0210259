//! The objects that were verified on their way into HIP, until it hands them to ROCr.

use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;

use super::ProgramObject;
use crate::panics::lock;

type ElfHeader = [u8; 64];

/// Of objects with the same header the latest is kept, which is the one that HIP is about to load.
#[derive(Default)]
pub(super) struct Announced(Mutex<HashMap<ElfHeader, Weak<ProgramObject>>>);

impl Announced {
    pub(super) fn add(&self, object: &Arc<ProgramObject>) {
        let Some(header) = object.checked.original_bytes().first_chunk() else { return };
        let mut known = lock(&self.0);
        if known.len() == known.capacity() {
            known.retain(|_, object| object.strong_count() > 0);
        }
        known.insert(*header, Arc::downgrade(object));
    }

    /// HIP leaves out whatever follows the last part of an ELF file.
    pub(super) fn find(&self, bytes: &[u8]) -> Option<Arc<ProgramObject>> {
        let object = lock(&self.0).get(bytes.first_chunk::<64>()?)?.upgrade()?;
        object.checked.original_bytes().starts_with(bytes).then_some(object)
    }
}
