//! Packets as the layer sees and makes them.

use std::mem;

use hsa_loader::sys::*;

/// Any packet of 64 bytes. Only the header and the completion signal are in the same place in all.
pub(crate) type Packet = hsa_kernel_dispatch_packet_t;

pub(crate) const MARKER_FORMAT: u8 = 0xfe;
/// The formats of vendor packets that run no kernel: PM4 commands, a barrier on a value, and a tool's marker.
const HARMLESS_VENDOR_FORMATS: [u8; 3] = [1, 2, MARKER_FORMAT];
/// `hsa_amd_ext_kernel_dispatch_packet_t`. Its kernel, arguments and segment sizes are where a dispatch has them.
const EXTENDED_DISPATCH_FORMAT: u8 = 3;

#[derive(PartialEq)]
pub(crate) enum Kind {
    Dispatch,
    ExtendedDispatch,
    RunsNoKernel,
    Unknown,
}

#[inline(always)]
pub(crate) fn kind_of(packet: &Packet) -> Kind {
    match (hsa_packet_type_t((packet.header & 0xff).into()), packet.setup as u8) {
        (HSA_PACKET_TYPE_KERNEL_DISPATCH, _) => Kind::Dispatch,
        (HSA_PACKET_TYPE_VENDOR_SPECIFIC, EXTENDED_DISPATCH_FORMAT) => Kind::ExtendedDispatch,
        (HSA_PACKET_TYPE_VENDOR_SPECIFIC, format) if !HARMLESS_VENDOR_FORMATS.contains(&format) => {
            Kind::Unknown
        }
        _ => Kind::RunsNoKernel,
    }
}

/// Whether the packets after this one may wait for something, or have their memory written by it. No signal is read:
/// a program may have made one itself, and ROCr aborts if it is asked about that.
pub(crate) fn may_defer(packet: &Packet) -> bool {
    match (hsa_packet_type_t((packet.header & 0xff).into()), packet.setup as u8) {
        (HSA_PACKET_TYPE_BARRIER_AND | HSA_PACKET_TYPE_BARRIER_OR, _) => {
            // SAFETY: both are 64 bytes of plain numbers, and the two kinds of barrier have one layout.
            let barrier = unsafe { mem::transmute::<Packet, hsa_barrier_and_packet_t>(*packet) };
            barrier.dep_signal.iter().any(|signal| signal.handle != 0)
        }
        (HSA_PACKET_TYPE_VENDOR_SPECIFIC, EXTENDED_DISPATCH_FORMAT) => packet.reserved2 != 0,
        (HSA_PACKET_TYPE_VENDOR_SPECIFIC, format) => format != MARKER_FORMAT,
        _ => false,
    }
}

/// A packet that runs nothing, and keeps the order, the fences and the completion signal.
pub(crate) fn barrier_for(packet: &Packet) -> Packet {
    let scope = |at: u16| (packet.header >> at & 3).min(HSA_FENCE_SCOPE_SYSTEM.0 as u16) << at;
    let order = packet.header & 1 << HSA_PACKET_HEADER_BARRIER.0;
    let header = HSA_PACKET_TYPE_BARRIER_AND.0 as u16 | order | scope(9) | scope(11);
    Packet { header, completion_signal: packet.completion_signal, ..Packet::default() }
}

/// The same, but it first waits until this signal is 0, and the one that an extended dispatch waits for.
pub(crate) fn barrier_after(signal: Option<hsa_signal_t>, packet: &Packet) -> Packet {
    let Packet { header, completion_signal, .. } = barrier_for(packet);
    let mut barrier = hsa_barrier_and_packet_t { header, completion_signal, ..Default::default() };
    barrier.dep_signal[0] = signal.unwrap_or_default();
    if kind_of(packet) == Kind::ExtendedDispatch {
        barrier.dep_signal[1].handle = packet.reserved2;
    }
    // SAFETY: both are 64 bytes of plain numbers, with no padding.
    unsafe { mem::transmute::<hsa_barrier_and_packet_t, Packet>(barrier) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// By the HSA specification: the type is in bits 0 to 7, the barrier in 8, and the two fence scopes from 9 and 11.
    #[test]
    fn a_barrier_keeps_the_order_the_signal_and_each_valid_fence() {
        let completion_signal = hsa_signal_t { handle: 0x1000 };
        let header = 2 | 1 << 8 | 1 << 9 | 3 << 11;
        let dispatch =
            Packet { header, completion_signal, kernel_object: 0x40, grid_size_x: 9, ..Packet::default() };
        let header = 3 | 1 << 8 | 1 << 9 | 2 << 11;
        assert_eq!(barrier_for(&dispatch), Packet { header, completion_signal, ..Packet::default() });
    }
}
