//! The launches on one of HIP's queues whose hidden arguments were read, and were right.
//!
//! HIP works them out from the kernel and the numbers in the packet, so the same ones need no second reading. That
//! is slow even in host memory, since HIP 7 writes them past the cache.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::packet::Packet;

/// A model launches a few hundred kernels and shapes in turn.
const PLACES: usize = 1024;

/// The epoch of the loaded kernels, the kernel, and all of a packet that the hidden arguments depend on.
type Key = [u64; 5];

/// A launch takes the place of an earlier one with the same hash.
#[derive(Default)]
pub(super) struct CheckedLaunches(Vec<Option<Key>>);

#[inline(always)]
fn place_and_key(epoch: u64, packet: &Packet) -> (usize, Key) {
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    let halves = |low: u16, high: u16| u32::from(low) | u32::from(high) << 16;
    let key = [
        epoch,
        packet.kernel_object,
        pair(
            halves(packet.setup, packet.workgroup_size_x),
            halves(packet.workgroup_size_y, packet.workgroup_size_z),
        ),
        pair(packet.grid_size_x, packet.grid_size_y),
        pair(packet.grid_size_z, packet.group_segment_size),
    ];
    let folded = key.iter().fold(0_u64, |folded, word| folded.rotate_left(13) ^ word);
    (FixedState::default().hash_one(folded) as usize % PLACES, key)
}

impl CheckedLaunches {
    #[inline(always)]
    pub(super) fn has(&self, epoch: u64, packet: &Packet) -> bool {
        let (place, key) = place_and_key(epoch, packet);
        self.0.get(place) == Some(&Some(key))
    }

    pub(super) fn add(&mut self, epoch: u64, packet: &Packet) {
        let (place, key) = place_and_key(epoch, packet);
        self.0.resize(PLACES, None);
        self.0[place] = Some(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_kernel_with_the_same_sizes_is_known() {
        let (mut checked, packet) = (CheckedLaunches::default(), Packet::default());
        assert!(!checked.has(0, &packet));
        checked.add(0, &packet);
        assert!(checked.has(0, &Packet { kernarg_address: std::ptr::dangling_mut(), ..packet }));
        assert!(!checked.has(1, &packet));
        for other in [
            Packet { kernel_object: 64, ..packet },
            Packet { setup: 1, ..packet },
            Packet { workgroup_size_x: 1, ..packet },
            Packet { workgroup_size_y: 1, ..packet },
            Packet { workgroup_size_z: 1, ..packet },
            Packet { grid_size_x: 1, ..packet },
            Packet { grid_size_y: 1, ..packet },
            Packet { grid_size_z: 1, ..packet },
            Packet { group_segment_size: 1, ..packet },
        ] {
            assert!(!checked.has(0, &other), "{other:?}");
        }
    }
}
