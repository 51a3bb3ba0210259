use std::fmt;

use super::{Argument, Contents, KernelEntry};
use crate::base::name::Name;
use crate::error::Error;
use crate::format::descriptor::Descriptor;
use crate::format::metadata::{KernelKey, KernelRecord};
use crate::format::msgpack::{Reader, Value};

/// One kernel of a code object, as its metadata and descriptor describe it.
///
/// A getter gives `None` where the object does not state the value, or states one that is not valid.
///
/// ```
/// # let objects = hsa_loader::Verifier::new().verify_for(hsa_loader::scan_path("examples/saxpy.hsaco")?, "gfx942".parse()?)?;
/// # let object = &objects[0];
/// let kernel = object.kernel("saxpy")?;
/// assert_eq!(kernel.symbol(), "saxpy.kd");
/// assert_eq!((kernel.lds_bytes(), kernel.vgpr_spills()), (Some(0), Some(0)));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub(crate) object: &'a [u8],
    pub(crate) contents: &'a Contents,
    pub(crate) entry: &'a KernelEntry,
    pub(crate) record: Option<&'a KernelRecord>,
}

impl<'a> Kernel<'a> {
    pub(crate) fn new(object: &'a [u8], contents: &'a Contents, entry: &'a KernelEntry) -> Self {
        Self { object, contents, entry, record: contents.record(entry) }
    }

    /// Its index in its object. Two entries for one descriptor have the same.
    pub fn index(&self) -> usize {
        self.entry.first as usize
    }

    /// The error for a name that none of `kernels` has.
    pub(crate) fn not_found(name: &str, kernels: impl Iterator<Item = Self>) -> Error {
        let names: Vec<_> = kernels.map(|kernel| kernel.name()).collect();
        Error::not_found("kernel", name.into(), Self::nearest_name(name, &names))
    }

    /// A C++ kernel's plain name lies inside its mangled one.
    pub(crate) fn nearest_name<'n>(name: &str, names: &[Name<'n>]) -> Option<Name<'n>> {
        let in_mangled_form = format!("{}{name}", name.len());
        let mangled =
            names.iter().find(|name| memchr::memmem::find(name.0, in_mangled_form.as_bytes()).is_some());
        let only = names.first().filter(|_| names.len() == 1);
        mangled.or(only).copied().or_else(|| Name::from(name).nearest(names.iter().copied()))
    }

    #[inline]
    pub(crate) fn number(&self, key: KernelKey) -> Option<u32> {
        self.record?.fields.number(key)
    }

    pub(crate) fn flag(&self, key: KernelKey) -> Option<bool> {
        self.record?.fields.flag(key)
    }

    /// A list of three that states something only where it is not all zeros.
    fn dimensions(&self, key: KernelKey) -> Option<[u32; 3]> {
        self.record?.fields.numbers(key, self.object).filter(|dimensions| *dimensions != [0; 3])
    }

    /// The name that the kernel is looked up by. C++ kernels have their mangled name.
    pub fn name(&self) -> Name<'a> {
        self.entry.name.name(self.object)
    }

    /// The name for a message: escaped and in quotes, or the kernel's number if it has none.
    pub(crate) fn quoted_name(&self) -> String {
        match self.entry.record {
            Some(index) if self.name().0.is_empty() => format!("kernel {index}"),
            _ => self.name().quoted(),
        }
    }

    /// The symbol of its descriptor, which is usually the name followed by `.kd`.
    pub fn symbol(&self) -> Name<'a> {
        self.entry.symbol.name(self.object)
    }

    /// The descriptor, or `None` if it is missing, or the processor or version is not one that we know.
    pub fn descriptor(&self) -> Option<Descriptor> {
        self.contents.descriptor(self.entry, self.object)
    }

    /// The kernel's entry in the metadata as it is stored, with any keys that have no getter here.
    pub fn metadata(&self) -> Option<Value> {
        Value::read(&mut Reader::at(self.object, self.record?.fields.at)).ok()
    }

    /// The arguments in the metadata's order, hidden ones included. One that lacks its offset, size or kind is
    /// left out.
    pub fn arguments(&self) -> impl Iterator<Item = Argument<'a>> + use<'a> {
        let object = self.object;
        let records = self.record.map_or(&[][..], |record| self.contents.metadata.arguments_of(record));
        records.iter().filter_map(move |record| Argument::new(object, record))
    }

    /// The arguments that a caller passes: those that are not [hidden](crate::ValueKind::is_hidden).
    pub fn explicit_arguments(&self) -> impl Iterator<Item = Argument<'a>> + use<'a> {
        self.arguments().filter(|argument| !argument.kind().is_hidden())
    }

    /// The size of the kernarg segment, hidden arguments included.
    pub fn kernarg_bytes(&self) -> Option<u32> {
        self.number(KernelKey::KernargSize).or_else(|| self.descriptor()?.kernarg_bytes())
    }

    /// The alignment that the kernarg segment needs.
    pub fn kernarg_alignment(&self) -> Option<u32> {
        self.number(KernelKey::KernargAlign)
    }

    /// The LDS that a workgroup needs before any dynamic LDS.
    pub fn lds_bytes(&self) -> Option<u32> {
        self.descriptor().map(|descriptor| descriptor.lds_bytes()).or(self.number(KernelKey::LdsSize))
    }

    /// The scratch that a work-item needs before any dynamic stack.
    pub fn scratch_bytes(&self) -> Option<u32> {
        self.descriptor().map(|descriptor| descriptor.scratch_bytes()).or(self.number(KernelKey::ScratchSize))
    }

    /// 32 or 64.
    pub fn wavefront_size(&self) -> Option<u32> {
        self.descriptor()
            .map(|descriptor| descriptor.wavefront_size())
            .or(self.number(KernelKey::WavefrontSize))
    }

    /// Whether the stack can grow past [`scratch_bytes`](Self::scratch_bytes).
    pub fn uses_dynamic_stack(&self) -> bool {
        self.descriptor().is_some_and(|descriptor| descriptor.uses_dynamic_stack())
            || self.flag(KernelKey::DynamicStack) == Some(true)
    }

    /// `.vgpr_count`. From gfx90a on it includes the AGPRs; on gfx908 it is the larger of the two counts.
    pub fn vgprs(&self) -> Option<u32> {
        self.number(KernelKey::Vgprs)
    }

    /// `.agpr_count`.
    pub fn agprs(&self) -> Option<u32> {
        self.number(KernelKey::Agprs)
    }

    /// `.sgpr_count`, which includes VCC and the other special registers.
    pub fn sgprs(&self) -> Option<u32> {
        self.number(KernelKey::Sgprs)
    }

    /// `.vgpr_spill_count`.
    pub fn vgpr_spills(&self) -> Option<u32> {
        self.number(KernelKey::VgprSpills)
    }

    /// `.sgpr_spill_count`.
    pub fn sgpr_spills(&self) -> Option<u32> {
        self.number(KernelKey::SgprSpills)
    }

    /// The most work-items that a workgroup may have.
    pub fn max_workgroup_size(&self) -> Option<u32> {
        self.number(KernelKey::MaxWorkgroupSize)
    }

    /// The one workgroup size that the kernel may be launched with.
    pub fn required_workgroup_size(&self) -> Option<[u32; 3]> {
        self.dimensions(KernelKey::RequiredWorkgroup)
    }

    /// Whether the grid must be a multiple of the workgroup.
    pub fn needs_uniform_workgroups(&self) -> bool {
        self.flag(KernelKey::UniformWorkgroups) == Some(true)
    }

    /// The most workgroups that a launch may have in each dimension.
    pub fn max_workgroups(&self) -> [Option<u32>; 3] {
        use KernelKey::*;
        [
            (MaxWorkgroupsX, GuideMaxWorkgroupsX),
            (MaxWorkgroupsY, GuideMaxWorkgroupsY),
            (MaxWorkgroupsZ, GuideMaxWorkgroupsZ),
        ]
        .map(|(compilers, guides)| self.number(compilers).or(self.number(guides)))
    }

    /// The workgroups in a cluster, in each dimension.
    pub fn cluster_size(&self) -> Option<[u32; 3]> {
        self.dimensions(KernelKey::ClusterDims)
    }

    /// `normal`, `init` or `fini`, if the metadata says.
    pub(crate) fn kind(&self) -> Option<&'static str> {
        self.record?.fields.word(KernelKey::Kind)
    }

    /// The source language, such as `OpenCL C`. Compilers often say that of HIP too.
    pub fn language(&self) -> Option<Name<'a>> {
        self.record?.fields.word(KernelKey::Language).map(Name::from)
    }
}

impl fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name()).finish_non_exhaustive()
    }
}
