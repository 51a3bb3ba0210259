use super::Entries;
use crate::metadata::{ArgumentKey, ValueKind};
use crate::msgpack::Value;

/// One argument of a [`KernelBuilder`](crate::KernelBuilder). It is placed after the one before it, at its
/// alignment, unless it is given an [`offset`](Self::offset).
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

    /// A value with the size and alignment of `T`.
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

    /// Sets any key of the argument, with its leading dot: `.type_name`, `.access`, `.is_const`.
    pub fn entry(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.entries.0.insert(key.into(), value.into());
        self
    }

    fn with(mut self, key: ArgumentKey, value: impl Into<Value>) -> Self {
        self.entries.set(key, value);
        self
    }
}
