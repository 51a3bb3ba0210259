//! The addresses that a run makes up, for what only the GPU knows the place of. Accesses there are not shown.

/// Linux maps nothing here by itself. It is below bit 47, so it survives being cut to 48 bits and sign-extended.
const START: u64 = 0x4100_0000_0000;
/// Further than a 32-bit index into large elements reaches.
const GAP: u64 = 1 << 38;

pub(super) const KERNARG: u64 = START + GAP;
pub(super) const PACKET: u64 = START + 2 * GAP;
pub(super) const CODE: u64 = START + 3 * GAP;
/// The base in the private segment buffer.
pub(super) const SCRATCH: u64 = START + 4 * GAP;

/// The flat apertures, where the driver puts them from gfx9 on.
pub(super) const SHARED_BASE: u64 = 1 << 48;
pub(super) const PRIVATE_BASE: u64 = 2 << 48;

#[inline]
pub(super) fn holds(address: u64) -> bool {
    address.wrapping_sub(START) < 5 * GAP
}

/// Whether a flat address from `lowest` to `highest` may be in LDS or scratch. On gfx8 and gfx125x, the driver puts those
/// at 2^60 and 2^61.
#[inline]
pub(super) fn may_be_apertures(lowest: u64, highest: u64) -> bool {
    let apertures = [SHARED_BASE..PRIVATE_BASE + (1 << 48), 0x10 << 56..0x12 << 56, 0x20 << 56..0x21 << 56];
    apertures.iter().any(|aperture| lowest < aperture.end && highest >= aperture.start)
}
