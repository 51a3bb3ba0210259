use super::Entries;
use crate::format::metadata::{ArgumentKey, ValueKind};
use crate::format::msgpack::Value;

/// One argument of a [`KernelBuilder`](crate::KernelBuilder). It is placed after the one before it, at its
/// alignment, unless it is given an [`offset`](Self::offset).
///
/// ```
/// use hsa_loader::{ArgumentBuilder, KernelBuilder, MetadataBuilder, ValueKind};
///
/// let kernel = KernelBuilder::new("shade")
///     .argument(ArgumentBuilder::of::<u8>().name("mode"))
///     .argument(ArgumentBuilder::new(ValueKind::BY_VALUE, 16, 16).entry(".type_name", "float4"))
///     .argument(ArgumentBuilder::buffer().entry(".actual_access", "write_only"));
/// let yaml = MetadataBuilder::new("gfx90a".parse()?, 5).kernel(kernel.sgprs(12).vgprs(4)).to_yaml()?;
/// assert!(yaml.contains(".offset: 16") && yaml.contains(".offset: 32"));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ArgumentBuilder {
    pub(super) alignment: u32,
    pub(super) entries: Entries,
}

impl ArgumentBuilder {
    /// An argument of any kind. The alignment is a power of two.
    pub fn new(kind: ValueKind, size: u32, alignment: u32) -> Self {
        let blank = Self { alignment, entries: Entries::default() };
        blank.with(ArgumentKey::Kind, kind.name()).with(ArgumentKey::Size, size)
    }

    /// A pointer to global memory.
    pub fn buffer() -> Self {
        Self::new(ValueKind::GLOBAL_BUFFER, 8, 8).with(ArgumentKey::AddressSpace, "global")
    }

    /// A value with the size and alignment of `T`. For a pointer, use [`buffer`](Self::buffer).
    pub fn of<T>() -> Self {
        Self::new(ValueKind::BY_VALUE, 0, align_of::<T>() as u32)
            .with(ArgumentKey::Size, size_of::<T>() as u64)
    }

    /// A pointer to LDS that the launch sizes, as OpenCL's `__local` arguments are.
    pub fn dynamic_lds(pointee_alignment: u32) -> Self {
        Self::new(ValueKind::DYNAMIC_SHARED_POINTER, 4, 4)
            .with(ArgumentKey::AddressSpace, "local")
            .with(ArgumentKey::PointeeAlign, pointee_alignment)
    }

    /// `.name`.
    pub fn name(self, name: &str) -> Self {
        self.with(ArgumentKey::Name, name)
    }

    /// Places the argument at this byte of the kernarg segment.
    pub fn offset(self, offset: u32) -> Self {
        self.with(ArgumentKey::Offset, offset)
    }

    /// Sets any key of the argument: `.type_name`, `.access`, `.is_const`. A key of the specification may be given
    /// without its dot.
    pub fn entry(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.entries.state::<ArgumentKey>(key.into(), value.into());
        self
    }

    fn with(mut self, key: ArgumentKey, value: impl Into<Value>) -> Self {
        self.entries.set(key, value);
        self
    }
}
