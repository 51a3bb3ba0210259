//! AMD's extended dispatch packet, `hsa_amd_ext_kernel_dispatch_packet_t`, which counts clusters of workgroups.
//!
//! It differs from the standard's in bytes 2 and 3, 12 to 23, and 48 to 55, so it is read through that one's fields.

use hsa_sys::{HSA_PACKET_TYPE_VENDOR_SPECIFIC, hsa_kernel_dispatch_packet_t as Packet};

const FORMAT: u8 = 3;

/// A standard packet of three dimensions whose type was left at 0 has the same format, but nothing in byte 3.
#[inline(always)]
pub(super) fn is_extended(packet: &Packet) -> bool {
    let [format, setup] = packet.setup.to_le_bytes();
    u32::from(packet.header & 0xff) == HSA_PACKET_TYPE_VENDOR_SPECIFIC.0 && format == FORMAT && setup != 0
}

/// The count of dimensions, in a packet of either kind.
#[inline(always)]
pub(super) fn dimensions(packet: &Packet) -> u16 {
    (if is_extended(packet) { packet.setup >> 8 } else { packet.setup }) & 3
}

/// The clusters in the grid, and the workgroups in a cluster.
pub(super) fn clusters(packet: &Packet) -> [[u64; 3]; 2] {
    let [x, y, z, _performance_hint] = packet.grid_size_z.to_le_bytes();
    let counts = [packet.grid_size_x, packet.grid_size_y & 0xffff, packet.grid_size_y >> 16];
    [counts.map(u64::from), [x, y, z].map(u64::from)]
}
