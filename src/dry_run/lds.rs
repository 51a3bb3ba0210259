//! Accesses past the LDS that a launch has.

use std::ops::Range;

use amdgpu_isa::wave::Dispatch;

use super::verdict::{Evidence, Wording};
use crate::base::text::{exact_size, with_commas};
use crate::code_object::Kernel;
use crate::rule::{Rule, rules};
use crate::target::Facts;
use crate::verify::Verifier;

rules! {
    LDS_OUT_OF_RANGE {
        name: "lds-out-of-range",
        severity: Warning,
        problem: "A dry run proves that the launch accesses LDS past what it has, even after the GPU has rounded that up. \
            Nothing faults: the GPU drops the stores, and the loads give 0.",
        help: "pass more dynamic LDS, in bytes, or mend the index",
        reference: "AMD's ISA guides, \"Out-of-Range Behavior\"",
        example: Shell [
            r#"echo 'kernel void k(local int *t) { t[__builtin_amdgcn_workitem_id_x()] = 1; }' >k.cl"#,
            "clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -O2 k.cl -o k.hsaco",
            "hsa-loader check-launch k.hsaco --kernel k --target gfx90a --blocks 1 --block 256 --arg lds:256",
        ],
        cases: [
            // ds_write_b32 v0, v0 offset:OFFSET, where a granule has 512 bytes
            dry(509, 508, |offset| words_in(&[clear_vgpr(0), 0xd81a_0000 | offset, 0], &two_buffers(4), 100))
                .says("at byte 509 of LDS, but the launch has 100 bytes"),
        ],
    }
}

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    fixed: u32,
    granule: u32,
    /// From here on, an address is taken to be out of range on purpose.
    deliberate: u64,
}

impl Bounds {
    pub(super) fn of(kernel: &Kernel, device: Option<&Facts>) -> Self {
        // Tensile's kernels switch a lane's store off by giving it an address that no LDS has.
        let hand_written = device.filter(|_| !kernel.looks_compiled());
        Self {
            fixed: kernel.lds_bytes().unwrap_or(0),
            granule: device.map_or(1, Facts::lds_granule),
            deliberate: hand_written.map_or(u64::MAX, |facts| facts.lds_bytes().into()),
        }
    }

    /// A packet with less than the fixed LDS has its own finding.
    #[inline]
    pub(super) fn forbidden(self, lds_bytes: u32) -> Range<u64> {
        u64::from(lds_bytes.max(self.fixed)).next_multiple_of(self.granule.into())..self.deliberate
    }
}

/// Whether the launch check has given `lds-missing` for the same cause.
pub(super) fn is_missing(kernel: &Kernel, dispatch: &Dispatch, verifier: &Verifier) -> bool {
    dispatch.lds_bytes == 0
        && verifier.follows_data
        && verifier.severity_of(Rule::LDS_MISSING).is_some()
        && kernel.on_every_path(false).lds_access.is_some()
}

pub(super) fn wording(evidence: &Evidence, kernel: &Kernel) -> Wording {
    let (address, reach) = (evidence.suspect.address, evidence.suspect.reach);
    let (total, fixed) = (u64::from(evidence.dispatch.lds_bytes), u64::from(kernel.lds_bytes().unwrap_or(0)));
    let (dynamic, needed) = (total.saturating_sub(fixed), reach.saturating_sub(fixed));
    if let offset @ ..0 = address as i32 {
        let place = format!(", {} before the start of LDS", exact_size(offset.unsigned_abs().into()));
        return Wording { place, help: Some("an index is negative: guard the first work-items".into()) };
    }
    let help = match (dynamic, needed) {
        (0, _) if fixed > 0 => {
            "the index is past the `__shared__` arrays: see whether the workgroup is larger than they \
            allow, or pass the dynamic LDS that the kernel expects"
                .into()
        }
        _ if [2, 4, 8, 16].iter().any(|element| dynamic * element == needed) => format!(
            "pass {} bytes of dynamic LDS: its size is in bytes, and {} looks like a count of elements",
            with_commas(needed),
            with_commas(dynamic)
        ),
        _ => format!("pass at least {} bytes of dynamic LDS, or mend the index", with_commas(needed)),
    };
    let place = format!(" at byte {} of LDS, but the launch has {}", with_commas(address), exact_size(total));
    Wording { place, help: Some(help) }
}
