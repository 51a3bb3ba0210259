//! The 64 bytes from which the GPU sets up a kernel's waves.

pub(crate) mod fields;

use std::fmt;
use std::ops::Range;

pub(crate) use fields::Field;

use crate::target::{Facts, Generation};

pub(crate) const DESCRIPTOR_BYTES: u64 = 64;

/// A kernel descriptor, read as its target's command processor reads it.
///
/// ```
/// # let objects = hsa_loader::Verifier::new().verify_for(hsa_loader::scan_path("examples/saxpy.hsaco")?, "gfx942".parse()?)?;
/// # let object = &objects[0];
/// let kernel = object.kernel("saxpy")?;
/// let descriptor = kernel.descriptor().unwrap();
/// assert!(kernel.vgprs() <= Some(descriptor.allocated_vgprs()));
/// for (name, value) in descriptor.fields() {
///     println!("{name} = {value}");
/// }
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Descriptor {
    words: [u64; 8],
    pub(crate) facts: &'static Facts,
}

/// A run of bits that are set although they must be zero.
pub(crate) struct ReservedBits {
    pub(crate) first: u32,
    /// The field that they belong to, here or on other processors.
    pub(crate) field: Option<&'static Field>,
}

impl Descriptor {
    pub(crate) fn new(bytes: &[u8; DESCRIPTOR_BYTES as usize], facts: &'static Facts) -> Self {
        let words = bytes.as_chunks().0;
        Self { words: std::array::from_fn(|index| u64::from_le_bytes(words[index])), facts }
    }

    /// The bits of a field of up to 32, whether or not this target has it.
    #[inline]
    pub(crate) fn bits(&self, field: Field) -> u32 {
        field.read(&self.words) as u32
    }

    /// A field's value, or zero if this target does not have it.
    #[inline]
    pub(crate) fn get(&self, field: Field) -> u32 {
        if field.exists_on(self.facts.generation) { self.bits(field) } else { 0 }
    }

    /// The bytes as they stand in the file.
    pub fn to_bytes(&self) -> [u8; 64] {
        std::array::from_fn(|index| self.words[index / 8].to_le_bytes()[index % 8])
    }

    /// Every field that this target has, under its name in the AMDGPU guide, with its raw value.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, i64)> + use<> {
        let Self { words, facts } = *self;
        let present = fields::ALL.iter().filter(move |field| field.exists_on(facts.generation));
        present.map(move |field| (field.name, field.read(&words) as i64))
    }

    /// The LDS that a workgroup needs before any dynamic LDS.
    pub fn lds_bytes(&self) -> u32 {
        self.get(fields::LDS_SIZE)
    }

    /// The scratch that a work-item needs before any dynamic stack.
    pub fn scratch_bytes(&self) -> u32 {
        self.get(fields::SCRATCH_SIZE)
    }

    /// The size of the kernarg segment, where the descriptor states one.
    pub fn kernarg_bytes(&self) -> Option<u32> {
        Some(self.get(fields::KERNARG_SIZE)).filter(|size| *size != 0)
    }

    /// The distance from the descriptor to the kernel's first instruction.
    pub fn entry_offset(&self) -> i64 {
        fields::ENTRY_OFFSET.read(&self.words) as i64
    }

    /// 32 or 64.
    pub fn wavefront_size(&self) -> u32 {
        if self.get(fields::WAVE32) == 1 { 32 } else { 64 }
    }

    /// Whether the stack can grow past [`scratch_bytes`](Self::scratch_bytes).
    pub fn uses_dynamic_stack(&self) -> bool {
        self.get(fields::DYNAMIC_STACK) == 1
    }

    /// Whether a workgroup spans both CUs of a workgroup processor.
    pub(crate) fn wgp_mode(&self) -> bool {
        self.get(fields::WGP_MODE) == 1
    }

    /// The vector registers that each work-item may use. From gfx90a on, AGPRs come out of the same count.
    pub fn allocated_vgprs(&self) -> u32 {
        (self.get(fields::VGPR_BLOCKS) + 1) * self.facts.vgpr_encoding_granule(self.wavefront_size())
    }

    /// [`allocated_vgprs`](Self::allocated_vgprs), and those that the halves of a wave of 64 share.
    pub(crate) fn vgprs_with_shared(&self) -> u32 {
        self.allocated_vgprs() + 8 * self.get(fields::SHARED_VGPRS)
    }

    /// As [`vgprs_with_shared`](Self::vgprs_with_shared), after RDNA has rounded them up to its larger blocks.
    pub(crate) fn granted_vgprs(&self) -> u32 {
        self.facts.vgprs_granted(self.allocated_vgprs(), self.wavefront_size())
            + 8 * self.get(fields::SHARED_VGPRS)
    }

    /// The AGPRs that each work-item may use: on gfx908 as many as VGPRs, and later those past
    /// [`accum_offset`](Self::accum_offset).
    pub fn allocated_agprs(&self) -> u32 {
        match self.accum_offset() {
            Some(offset) => self.allocated_vgprs().saturating_sub(offset),
            None if self.facts.generation == Generation::Gfx908 => self.allocated_vgprs(),
            None => 0,
        }
    }

    /// The scalar registers that a wave may use, special ones included.
    pub fn allocated_sgprs(&self) -> u32 {
        let encoded = (self.get(fields::SGPR_BLOCKS) + 1) * 8;
        match self.facts.generation {
            Generation::Gfx6 | Generation::Gfx7 => encoded,
            _ if self.facts.is_rdna() => 128,
            _ => encoded.next_multiple_of(16),
        }
    }

    /// The register at which the AGPRs start, on targets where they follow the VGPRs.
    pub fn accum_offset(&self) -> Option<u32> {
        self.facts.has_unified_registers().then(|| (self.get(fields::ACCUM_OFFSET) + 1) * 4)
    }

    /// The scalar registers that are filled before the kernel starts.
    pub(crate) fn user_sgprs(&self) -> u32 {
        self.get(fields::USER_SGPRS) + self.get(fields::USER_SGPRS_125)
    }

    /// The user SGPRs that the enabled inputs and the preloaded arguments take.
    pub(crate) fn enabled_user_sgprs(&self) -> u32 {
        let pointers = [
            fields::DISPATCH_POINTER,
            fields::QUEUE_POINTER,
            fields::KERNARG_POINTER,
            fields::DISPATCH_ID,
            fields::FLAT_SCRATCH_INIT,
        ];
        4 * self.bits(fields::SEGMENT_BUFFER)
            + pointers.into_iter().map(|field| 2 * self.bits(field)).sum::<u32>()
            + self.bits(fields::SCRATCH_SIZE_SGPR)
            + self.bits(fields::PRELOAD_LENGTH)
    }

    /// The kernarg bytes that the firmware loads into SGPRs, if there are any.
    pub(crate) fn preloaded_bytes(&self) -> Option<Range<u32>> {
        let (start, length) = (4 * self.bits(fields::PRELOAD_OFFSET), 4 * self.bits(fields::PRELOAD_LENGTH));
        let can_preload =
            matches!(self.facts.generation, Generation::Gfx90a | Generation::Gfx94 | Generation::Gfx125);
        (can_preload && length > 0).then(|| start..start + length)
    }

    /// How many words past its entry the kernel starts. Firmware that preloads arguments skips the code that stands in
    /// for that on older firmware, and gfx125x never had such firmware.
    pub(crate) fn preload_prologue(&self) -> usize {
        if self.preloaded_bytes().is_some() && self.facts.generation != Generation::Gfx125 { 64 } else { 0 }
    }

    /// The first SGPR of the kernarg pointer, if that is enabled.
    pub(crate) fn kernarg_sgpr(&self) -> Option<u32> {
        let pointers = self.bits(fields::DISPATCH_POINTER) + self.bits(fields::QUEUE_POINTER);
        (self.get(fields::KERNARG_POINTER) == 1).then(|| 4 * self.bits(fields::SEGMENT_BUFFER) + 2 * pointers)
    }

    /// Whether waves take their vector registers as they run, rather than at launch.
    pub(crate) fn has_dynamic_vgprs(&self) -> bool {
        self.get(fields::DYNAMIC_VGPRS) + self.get(fields::DYNAMIC_VGPRS_125) > 0
    }

    /// For each dimension, whether the kernel reads its workgroup's number there from 16 bits. From gfx12 on, those
    /// of Y and Z share `ttmp7`.
    pub(crate) fn short_workgroup_ids(&self) -> [bool; 3] {
        let is_short = |field| self.facts.generation >= Generation::Gfx12 && self.get(field) != 0;
        [false, is_short(fields::WORKGROUP_ID_Y), is_short(fields::WORKGROUP_ID_Z)]
    }

    /// The largest workgroup that fits a device's register files, or `None` if its waves need not share a CU.
    pub(crate) fn work_items_that_fit(&self, device: &Facts) -> Option<u32> {
        let fit = device.work_items_that_fit(self.allocated_vgprs(), self.wavefront_size(), self.wgp_mode());
        (self.get(fields::TG_SPLIT) == 0 && !self.has_dynamic_vgprs()).then_some(fit)
    }

    /// One entry for each field, and for each 32-bit word outside the fields, that has reserved bits set.
    pub(crate) fn reserved_bits_set(&self) -> Vec<ReservedBits> {
        let generation = self.facts.generation;
        let reserved = &fields::RESERVED[generation as usize];
        let set: [u64; 8] = std::array::from_fn(|index| self.words[index] & reserved[index]);
        if set == [0; 8] {
            return Vec::new();
        }
        let describe = |first| {
            let owners = fields::ALL.iter().filter(|field| field.covers(first));
            ReservedBits { first, field: owners.max_by_key(|field| field.exists_on(generation)) }
        };
        let bits = (0..512).filter(|bit| set[*bit as usize / 64] >> (bit % 64) & 1 != 0);
        let mut runs: Vec<_> = bits.map(describe).collect();
        runs.dedup_by_key(|run| (run.first / 32, run.field.map(|field| field.name)));
        runs
    }
}

impl fmt::Debug for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.fields()).finish()
    }
}
