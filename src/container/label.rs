use crate::base::limits;
use crate::base::name::Name;
use crate::target::Target;

/// The id that a bundle gives one of its entries.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    pub(super) id: String,
    pub(crate) target: Option<Target>,
}

impl Label {
    pub(super) fn new(id: Name) -> Self {
        let id = id.prefix(limits::LABEL_BYTES);
        Self { id: id.to_string_lossy().into(), target: Target::find_in(id) }
    }

    pub(super) fn is_portable(&self) -> bool {
        self.id.ends_with("amdgcnspirv")
    }

    /// Whether the entry is meant for an AMD GPU, rather than for the host or another vendor's device.
    pub(super) fn is_amdgpu(&self) -> bool {
        !self.id.starts_with("host-")
            && ["amdgcn", "amdgpu", "amdhsa"].iter().any(|word| self.id.contains(word))
    }
}
