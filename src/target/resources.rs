//! The limits that follow from a processor's row.

use super::table::{Facts, Features, Generation, PROCESSORS};

/// In work-items, on every processor.
pub(crate) const LARGEST_WORKGROUP: u32 = 1024;

impl Facts {
    pub(crate) fn has_xnack(&self) -> bool {
        self.features != Features::Neither
    }

    pub(crate) fn has_sramecc(&self) -> bool {
        self.features == Features::Both
    }

    pub(crate) fn is_rdna(&self) -> bool {
        self.generation >= Generation::Gfx101
    }

    /// LLVM's guide, "Processors". gfx942 is not among them, though the MI300A is one.
    pub(crate) fn is_apu(&self) -> bool {
        const APUS: [&str; 13] =
            ["700", "703", "705", "801", "810", "902", "909", "90c", "1013", "1033", "1035", "1036", "1103"];
        let number = self.name.trim_start_matches("gfx");
        APUS.contains(&number) || number.starts_with("115") || number.starts_with("117")
    }

    /// Whether AGPRs follow the VGPRs in one register file.
    pub(crate) fn has_unified_registers(&self) -> bool {
        matches!(self.generation, Generation::Gfx90a | Generation::Gfx94)
    }

    pub(crate) fn lds_bytes(&self) -> u32 {
        self.lds_kib * 1024
    }

    /// A CU hands its LDS out in 128 parts, and a workgroup processor that of two CUs.
    pub(crate) fn lds_granule(&self) -> u32 {
        self.lds_bytes() / if self.is_rdna() { 64 } else { 128 }
    }

    /// The most that `COMPUTE_TMPRING_SIZE.WAVESIZE` can express.
    pub(crate) fn scratch_bytes_per_wave(&self) -> u32 {
        let (unit, bits) = match self.generation {
            Generation::Gfx12 | Generation::Gfx125 | Generation::Gfx13 => (256, 18),
            Generation::Gfx11 => (256, 15),
            _ => (1024, 13),
        };
        unit * ((1 << bits) - 1)
    }

    pub(crate) fn max_user_sgprs(&self) -> u32 {
        if self.generation >= Generation::Gfx9 { 32 } else { 16 }
    }

    /// The most vector registers that one work-item can have, AGPRs included where they share the file.
    pub(crate) fn max_vgprs(&self) -> u32 {
        match self.generation {
            Generation::Gfx125 => 1024,
            _ if self.has_unified_registers() => 512,
            _ => 256,
        }
    }

    /// The unit of the descriptor's VGPR field.
    pub(crate) fn vgpr_encoding_granule(&self, wave_size: u32) -> u32 {
        match self.generation {
            Generation::Gfx125 => 16,
            _ if self.has_unified_registers() || (self.is_rdna() && wave_size == 32) => 8,
            _ => 4,
        }
    }

    /// The register file as waves of this size see it: a wave64 register on RDNA takes two.
    pub(crate) fn vgprs_per_simd(&self, wave_size: u32) -> u32 {
        if self.is_rdna() && wave_size == 64 { self.vgpr_file / 2 } else { self.vgpr_file }
    }

    /// The registers that a wave really takes from the file, which hands them out in blocks.
    pub(crate) fn vgprs_taken(&self, vgprs: u32, wave_size: u32) -> u32 {
        let blocks = if self.generation == Generation::Gfx101 { 128 } else { 64 };
        vgprs.max(1).next_multiple_of(self.vgprs_per_simd(wave_size) / blocks)
    }

    /// What a wave that asks for `vgprs` can use on every GPU that runs this target's code.
    pub(crate) fn vgprs_granted(&self, vgprs: u32, wave_size: u32) -> u32 {
        let members = PROCESSORS.iter().filter(|member| member.family == self.name);
        let least = members.map(|member| member.vgprs_taken(vgprs, wave_size)).min();
        least.unwrap_or_else(|| self.vgprs_taken(vgprs, wave_size))
    }

    /// The SIMDs that share the waves of one workgroup.
    pub(crate) fn simds_per_workgroup(&self, wgp_mode: bool) -> u32 {
        if self.is_rdna() && self.generation != Generation::Gfx125 && !wgp_mode { 2 } else { 4 }
    }

    /// The most waves that one SIMD can hold.
    pub(crate) fn wave_slots(&self) -> u32 {
        match self.generation {
            Generation::Gfx101 => 20,
            _ if self.is_rdna() => 16,
            _ if self.has_unified_registers() => 8,
            _ => 10,
        }
    }

    /// The waves of one SIMD that its scalar registers suffice for. From gfx10 on every wave has its own.
    pub(crate) fn waves_with_sgprs(&self, sgprs: u32) -> u32 {
        // Each step that a wave's count passes costs one of ten waves.
        let steps: &[u32] = match self.generation {
            _ if self.is_rdna() => return self.wave_slots(),
            Generation::Gfx6 | Generation::Gfx7 => &[48, 56, 64, 72, 80],
            _ => &[80, 88, 100],
        };
        10 - steps.partition_point(|step| *step < sgprs) as u32
    }

    /// The CUs that pool their LDS and barriers for a workgroup.
    pub(crate) fn cus_per_workgroup(&self, wgp_mode: bool) -> u32 {
        if wgp_mode && self.generation != Generation::Gfx125 { 2 } else { 1 }
    }

    /// The LDS that the workgroups on those CUs share. On gfx13 one workgroup can address all of a pair's.
    pub(crate) fn lds_pool_bytes(&self, wgp_mode: bool) -> u32 {
        let of_one_cu = self.lds_bytes() / if self.generation == Generation::Gfx13 { 2 } else { 1 };
        self.cus_per_workgroup(wgp_mode) * of_one_cu
    }

    /// Each resident workgroup of more than one wave takes one.
    pub(crate) fn barriers_per_cu(&self) -> u32 {
        16
    }

    /// Whether `grid.sync()` is a barrier in the global wave sync unit. Later GPUs count in memory.
    pub(crate) fn syncs_grids_through_gws(&self) -> bool {
        self.generation != Generation::Gfx94 && self.generation < Generation::Gfx11
    }

    /// The largest workgroup whose waves all fit the register files at once.
    pub(crate) fn work_items_that_fit(&self, vgprs: u32, wave_size: u32, wgp_mode: bool) -> u32 {
        let waves_per_simd = self.vgprs_per_simd(wave_size) / self.vgprs_taken(vgprs, wave_size);
        waves_per_simd * self.simds_per_workgroup(wgp_mode) * wave_size
    }
}
