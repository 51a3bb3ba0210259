//! Packets as the layer sees and makes them.

use hsa_loader::sys::*;

/// Any packet of 64 bytes. Only the header and the completion signal are in the same place in all.
pub type Packet = hsa_kernel_dispatch_packet_t;

/// A packet that runs nothing, and keeps the order, the fences and the completion signal.
pub fn barrier_for(packet: &Packet) -> Packet {
    let scope = |at: u16| (packet.header >> at & 3).min(HSA_FENCE_SCOPE_SYSTEM.0 as u16) << at;
    let order = packet.header & 1 << HSA_PACKET_HEADER_BARRIER.0;
    let header = HSA_PACKET_TYPE_BARRIER_AND.0 as u16 | order | scope(9) | scope(11);
    Packet { header, completion_signal: packet.completion_signal, ..Packet::default() }
}
