//! How many of a kernel's waves a SIMD can hold at once.

use std::fmt;

use super::Kernel;
use crate::format::descriptor::Descriptor;
use crate::target::{Facts, LARGEST_WORKGROUP};

/// The waves of a kernel that one SIMD can hold at once, and what keeps it from holding more.
///
/// ```
/// # let objects = hsa_loader::Verifier::new().verify_for(hsa_loader::scan_path("examples/saxpy.hsaco")?, "gfx942".parse()?)?;
/// # let object = &objects[0];
/// let occupancy = object.kernel("saxpy")?.occupancy().unwrap();
/// assert_eq!((occupancy.waves_per_simd(), occupancy.limiter()), (8, hsa_loader::Limiter::Hardware));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Occupancy {
    waves: u32,
    limiter: Limiter,
}

/// What bounds an [`Occupancy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limiter {
    /// Nothing in the kernel: every wave slot is filled.
    Hardware,
    /// The vector registers, AGPRs included.
    Vgprs,
    /// The scalar registers.
    Sgprs,
    /// The LDS of each workgroup.
    Lds,
    /// The workgroup size: whole workgroups leave slots empty, or use up the barriers.
    Workgroup,
}

/// `hardware`, `vgprs`, `sgprs`, `lds` or `workgroup`.
impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hardware => "hardware",
            Self::Vgprs => "vgprs",
            Self::Sgprs => "sgprs",
            Self::Lds => "lds",
            Self::Workgroup => "workgroup",
        })
    }
}

impl Occupancy {
    /// At least 1.
    pub fn waves_per_simd(&self) -> u32 {
        self.waves
    }

    /// Where several resources give the same bound, this is the first in [`Limiter`]'s order.
    pub fn limiter(&self) -> Limiter {
        self.limiter
    }
}

impl Kernel<'_> {
    /// The occupancy as clang reports it: a best case, with no dynamic LDS. `None` if there is no descriptor to
    /// read, or if the waves take their registers as they run.
    ///
    /// An object does not record a minimum workgroup size, so it is taken to be 1 unless one size is required.
    /// Nor does it record `amdgpu_waves_per_eu`, which shows only as registers that the descriptor reserves.
    pub fn occupancy(&self) -> Option<Occupancy> {
        self.occupancy_with(0, None)
    }

    /// That of launches with this much dynamic LDS, and with workgroups of `block` work-items where that is known. It has
    /// no waves if that LDS does not fit.
    pub(crate) fn occupancy_with(&self, dynamic_lds: u32, block: Option<u32>) -> Option<Occupancy> {
        let descriptor = self.descriptor().filter(|descriptor| !descriptor.has_dynamic_vgprs())?;
        let (facts, wave_size) = (descriptor.facts, descriptor.wavefront_size());
        let lds_bytes = descriptor.lds_bytes().saturating_add(dynamic_lds);
        if dynamic_lds > 0 && lds_bytes > facts.lds_bytes() {
            return Some(Occupancy { waves: 0, limiter: Limiter::Lds });
        }
        let with_vgprs = |vgprs| facts.vgprs_per_simd(wave_size) / facts.vgprs_taken(vgprs, wave_size);
        let reserved = descriptor.allocated_vgprs();
        let workgroups = Workgroups::of(self, descriptor, block);
        let (without_lds, with_lds) = (workgroups.waves(0), workgroups.waves(lds_bytes));
        let bounds = [
            (facts.wave_slots(), Limiter::Hardware),
            (with_vgprs(self.vgprs().map_or(reserved, |used| used.min(reserved))), Limiter::Vgprs),
            (facts.waves_with_sgprs(self.sgprs().unwrap_or(descriptor.allocated_sgprs())), Limiter::Sgprs),
            (with_lds, if with_lds < without_lds { Limiter::Lds } else { Limiter::Workgroup }),
            // Compilers pad the reservation up to a bound that has another cause, so it is blamed last.
            (with_vgprs(reserved), Limiter::Vgprs),
        ];
        let (waves, limiter) = bounds.into_iter().min_by_key(|(waves, _)| *waves)?;
        Some(Occupancy { waves: waves.max(1), limiter })
    }

    /// How many workgroups of this size, and with this much LDS in all, so many CUs of a device hold at once.
    pub(crate) fn resident_workgroups(
        &self,
        device: &Facts,
        size: u32,
        lds_bytes: u32,
        units: u32,
    ) -> Option<u64> {
        let descriptor = self.descriptor().filter(|descriptor| !descriptor.has_dynamic_vgprs())?;
        let (wave_size, workgroups) =
            (descriptor.wavefront_size(), Workgroups::of(self, descriptor, Some(size)));
        // Generic code, and code under an override, takes its registers out of the real device's file.
        let per_simd = (device.vgprs_per_simd(wave_size)
            / device.vgprs_taken(descriptor.allocated_vgprs(), wave_size))
        .min(device.waves_with_sgprs(descriptor.allocated_sgprs()));
        // As in HIP, no workgroup is counted on to have its LDS across two CUs.
        let (cus, waves) = (device.cus_per_workgroup(descriptor.wgp_mode()), workgroups.largest_in_waves);
        let with_lds =
            (workgroups.lds_bytes / cus).checked_div(lds_bytes.next_multiple_of(device.lds_granule()));
        let most = (per_simd * workgroups.simds / waves)
            .min(workgroups.resident(waves, 0))
            .min(with_lds.map_or(u32::MAX, |count| count * cus));
        Some(u64::from(most) * u64::from(units / cus))
    }
}

/// A kernel's workgroups, and the CU or pair of CUs that they share.
struct Workgroups {
    largest_in_waves: u32,
    may_be_smaller: bool,
    simds: u32,
    slots: u32,
    barriers: u32,
    lds_bytes: u32,
}

impl Workgroups {
    fn of(kernel: &Kernel, descriptor: Descriptor, block: Option<u32>) -> Self {
        let facts = descriptor.facts;
        let required = kernel
            .required_workgroup_size()
            .map(|size| size.into_iter().fold(1, u32::saturating_mul))
            .or(block);
        let largest = required.or(kernel.max_workgroup_size()).unwrap_or(LARGEST_WORKGROUP);
        let (simds, cus) = (
            facts.simds_per_workgroup(descriptor.wgp_mode()),
            facts.cus_per_workgroup(descriptor.wgp_mode()),
        );
        Self {
            largest_in_waves: largest.clamp(1, LARGEST_WORKGROUP).div_ceil(descriptor.wavefront_size()),
            may_be_smaller: required.is_none(),
            simds,
            slots: simds * facts.wave_slots(),
            barriers: cus * facts.barriers_per_cu(),
            lds_bytes: facts.lds_pool_bytes(descriptor.wgp_mode()),
        }
    }

    fn most_with(&self, lds_bytes: u32) -> u32 {
        self.lds_bytes.checked_div(lds_bytes).unwrap_or(self.slots).min(self.slots)
    }

    /// How many fit that have so many waves and this much LDS each, registers aside.
    fn resident(&self, waves: u32, lds_bytes: u32) -> u32 {
        let barriers = if waves == 1 { self.slots } else { self.barriers };
        self.most_with(lds_bytes).min(barriers).min(self.slots / waves)
    }

    /// The waves on the fullest SIMD when each workgroup takes this much LDS.
    fn waves(&self, lds_bytes: u32) -> u32 {
        let most_workgroups = self.most_with(lds_bytes);
        let resident = |size: u32| size * self.resident(size, lds_bytes);
        let mut waves = resident(self.largest_in_waves);
        // Clang takes the largest size, unless single waves do better. Then it takes as many workgroups as
        // those would be, with the slots shared out among them.
        if self.may_be_smaller && resident(1) > waves {
            waves = most_workgroups * (self.slots / most_workgroups).min(self.largest_in_waves);
        }
        waves.div_ceil(self.simds)
    }
}
