use super::layout::{Layout, place_of};
use super::{ArgumentBuilder, Entries};
use crate::base::name::Name;
use crate::code_object::Kernel;
use crate::error::{Error, Result};
use crate::format::metadata::{KernelKey, ValueKind};
use crate::format::msgpack::Value;
use crate::target::LARGEST_WORKGROUP;
use crate::target::Target;

/// One kernel of a [`MetadataBuilder`](crate::MetadataBuilder). The offsets of its arguments, and the size and
/// alignment of its kernarg segment, are worked out unless they are stated.
///
/// ```
/// use hsa_loader::{ArgumentBuilder, KernelBuilder, MetadataBuilder};
///
/// let kernel = KernelBuilder::new("fill").argument(ArgumentBuilder::buffer()).hidden_grid_arguments();
/// let metadata = MetadataBuilder::new("gfx1100".parse()?, 5).kernel(kernel.sgprs(12).vgprs(2));
/// let yaml = metadata.to_yaml()?;
/// assert!(yaml.contains(".kernarg_segment_size: 264") && yaml.contains(".wavefront_size: 32"));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelBuilder {
    name: String,
    entries: Entries,
    arguments: Vec<ArgumentBuilder>,
    hidden: Vec<ValueKind>,
    has_grid_arguments: bool,
    descriptor_kernarg_bytes: Option<u32>,
}

impl KernelBuilder {
    /// A kernel with the symbol `NAME.kd`, no LDS or scratch, the target's usual wave size, and workgroups of up to
    /// 1,024. It still needs its [`sgprs`](Self::sgprs) and [`vgprs`](Self::vgprs).
    pub fn new(name: &str) -> Self {
        let blank = Self {
            name: name.into(),
            entries: Entries::default(),
            arguments: Vec::new(),
            hidden: Vec::new(),
            has_grid_arguments: false,
            descriptor_kernarg_bytes: None,
        };
        let named = blank.with(KernelKey::Name, name).with(KernelKey::Symbol, format!("{name}.kd"));
        named.lds_bytes(0).scratch_bytes(0).max_workgroup_size(LARGEST_WORKGROUP)
    }

    /// A kernel with this one's name and symbol, and all that its descriptor says, which is all but the arguments. The
    /// register counts are those allocated, and the workgroup is the largest that they allow. Any metadata that the
    /// kernel has is not read.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidInput`] if the kernel has no descriptor that can be read.
    ///
    /// ```
    /// use hsa_loader::{ArgumentBuilder, CodeObject, Editor, KernelBuilder, MetadataBuilder, Verifier};
    ///
    /// let file = std::fs::read("examples/fill.hsaco")?;
    /// let object = CodeObject::parse(&file)?;
    /// let fill = KernelBuilder::from_descriptor_of(&object.kernel("fill")?)?
    ///     .argument(ArgumentBuilder::buffer())
    ///     .argument(ArgumentBuilder::of::<f32>());
    /// let metadata = MetadataBuilder::for_object(&object)?.kernel(fill);
    /// let edited = Editor::new(&file)?.attach(&metadata)?.finish(&Verifier::new())?;
    /// assert_eq!(CodeObject::parse(edited.bytes())?.kernel("fill")?.arguments().count(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_descriptor_of(kernel: &Kernel) -> Result<Self> {
        let descriptor = kernel.descriptor().ok_or_else(|| {
            Error::invalid_input(format!("{} has no descriptor that can be read", kernel.name().quoted()))
        })?;
        let named = Self::new(&kernel.name().to_string_lossy())
            .with(KernelKey::Symbol, &*kernel.symbol().to_string_lossy());
        let fit = descriptor.work_items_that_fit(descriptor.facts).unwrap_or(LARGEST_WORKGROUP);
        let mut kernel = Self { descriptor_kernarg_bytes: descriptor.kernarg_bytes(), ..named };
        if descriptor.uses_dynamic_stack() {
            kernel.entries.set(KernelKey::DynamicStack, true);
        }
        if descriptor.wgp_mode() {
            kernel.entries.set(KernelKey::WgpMode, 1);
        }
        Ok(kernel
            .lds_bytes(descriptor.lds_bytes())
            .scratch_bytes(descriptor.scratch_bytes())
            .wavefront_size(descriptor.wavefront_size())
            .sgprs(descriptor.allocated_sgprs())
            .vgprs(descriptor.allocated_vgprs())
            .max_workgroup_size(fit.clamp(1, LARGEST_WORKGROUP)))
    }

    /// Adds the next explicit argument.
    pub fn argument(mut self, argument: ArgumentBuilder) -> Self {
        self.arguments.push(argument);
        self
    }

    /// Declares the hidden arguments that describe the grid: the global offsets and, from version 5 on, the block
    /// counts, workgroup sizes, remainders and number of dimensions.
    pub fn hidden_grid_arguments(self) -> Self {
        Self { has_grid_arguments: true, ..self }
    }

    /// Declares one hidden argument, at its fixed place in the block after the explicit ones.
    pub fn hidden_argument(mut self, kind: ValueKind) -> Self {
        self.hidden.push(kind);
        self
    }

    /// `.kernarg_segment_size`, in place of the one that is worked out.
    pub fn kernarg_bytes(self, bytes: u32) -> Self {
        self.with(KernelKey::KernargSize, bytes)
    }

    /// `.group_segment_fixed_size`.
    pub fn lds_bytes(self, bytes: u32) -> Self {
        self.with(KernelKey::LdsSize, bytes)
    }

    /// `.private_segment_fixed_size`.
    pub fn scratch_bytes(self, bytes: u32) -> Self {
        self.with(KernelKey::ScratchSize, bytes)
    }

    /// `.wavefront_size`: 32 or 64.
    pub fn wavefront_size(self, work_items: u32) -> Self {
        self.with(KernelKey::WavefrontSize, work_items)
    }

    /// `.sgpr_count`, which includes VCC and the other special registers.
    pub fn sgprs(self, count: u32) -> Self {
        self.with(KernelKey::Sgprs, count)
    }

    /// `.vgpr_count`. From gfx90a on it includes the AGPRs.
    pub fn vgprs(self, count: u32) -> Self {
        self.with(KernelKey::Vgprs, count)
    }

    /// `.max_flat_workgroup_size`.
    pub fn max_workgroup_size(self, work_items: u32) -> Self {
        self.with(KernelKey::MaxWorkgroupSize, work_items)
    }

    /// `.reqd_workgroup_size`.
    pub fn required_workgroup_size(self, size: [u32; 3]) -> Self {
        self.with(KernelKey::RequiredWorkgroup, size)
    }

    /// Sets any key of the kernel: `.language`, `.agpr_count`, `.vendor_tuning`. It wins over what the builder works
    /// out. A key of the specification may be given without its dot.
    pub fn entry(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.entries.state::<KernelKey>(key.into(), value.into());
        self
    }

    fn with(mut self, key: KernelKey, value: impl Into<Value>) -> Self {
        self.entries.set(key, value);
        self
    }

    pub(in crate::edit) fn build(&self, target: Target, version: u32) -> Result<Value> {
        let grid = ValueKind::of_the_grid()
            .filter(|kind| self.has_grid_arguments && place_of(*kind, version).is_some());
        let hidden: Vec<_> = grid.chain(self.hidden.iter().copied()).collect();
        let layout = Layout::of(&self.arguments, &hidden, version).map_err(|problem| {
            Error::invalid_input(format!("{} {problem}", Name::from(self.name.as_str()).quoted()))
        })?;
        let mut entries = self.entries.clone();
        let stated = self.descriptor_kernarg_bytes.map(u64::from).filter(|size| *size >= layout.end);
        entries.set_default(KernelKey::KernargSize, stated.unwrap_or(layout.size));
        entries.set_default(KernelKey::KernargAlign, layout.alignment);
        // Without the key, launches are checked as those of a kernel whose arguments are not known.
        if !layout.arguments.is_empty() {
            entries.set_default(KernelKey::ArgumentList, layout.arguments);
        }
        if let Some(facts) = target.processor.facts() {
            entries.set_default(KernelKey::WavefrontSize, if facts.is_rdna() { 32 } else { 64 });
        }
        Ok(Value::map(entries.0))
    }
}
