//! A launch, and its waves.

use std::array;
use std::ops::Range;

use super::invented;

/// What a run knows of a launch. It has no clusters.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    /// In work-items.
    pub grid: [u32; 3],
    /// The size of a whole workgroup.
    pub workgroup: [u32; 3],
    /// The packet's `group_segment_size`.
    pub lds_bytes: u32,
    /// The kernel's arguments. Those past its end are unknown.
    pub kernarg: &'a [u8],
    /// The bytes of `kernarg` that are unknown all the same.
    pub unknown_kernarg: &'a [Range<u32>],
    /// About how many instructions a wave may run.
    pub steps: u32,
}

/// One wave of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaveId {
    /// Its workgroup's ids.
    pub workgroup: [u32; 3],
    /// Its number in that workgroup.
    pub index: u32,
}

/// What a load finds, and the byte of the arguments that it starts at.
pub(super) type Loaded = (u32, Option<u32>);

impl Dispatch<'_> {
    /// The first and the last wave of each workgroup at a corner of the grid. An empty launch has none.
    pub fn corner_waves(&self, wave_size: u32) -> impl Iterator<Item = WaveId> + use<> {
        let sizes = Dispatch { kernarg: &[], unknown_kernarg: &[], ..*self };
        let last: [u32; 3] =
            array::from_fn(|axis| self.grid[axis].saturating_sub(1) / self.workgroup[axis].max(1));
        let long_axes = (0..3).fold(0, |axes, axis| axes | u8::from(last[axis] > 0) << axis);
        (0..=long_axes).filter(move |corner| corner & !long_axes == 0).flat_map(move |corner| {
            let workgroup = array::from_fn(|axis| if corner >> axis & 1 == 1 { last[axis] } else { 0 });
            let waves = sizes.work_items_of(workgroup).div_ceil(wave_size);
            let indices = [0, waves.saturating_sub(1)].into_iter().take(waves as usize);
            indices.map(move |index| WaveId { workgroup, index })
        })
    }

    /// The place in the grid of the work-item in this lane.
    pub fn work_item(&self, wave: WaveId, wave_size: u32, lane: u32) -> [u32; 3] {
        let within = self.place_in_workgroup(wave, wave_size, lane);
        array::from_fn(|axis| {
            wave.workgroup[axis].wrapping_mul(self.workgroup[axis]).wrapping_add(within[axis])
        })
    }

    pub(super) fn place_in_workgroup(&self, wave: WaveId, wave_size: u32, lane: u32) -> [u32; 3] {
        let [x, y, _] = self.size_of(wave.workgroup).map(|size| size.max(1));
        let number = wave.index.wrapping_mul(wave_size).wrapping_add(lane);
        [number % x, number / x % y, number / x / y]
    }

    /// The last one on an axis may be cut short.
    pub(super) fn size_of(&self, workgroup: [u32; 3]) -> [u32; 3] {
        array::from_fn(|axis| {
            let before = workgroup[axis].saturating_mul(self.workgroup[axis]);
            self.grid[axis].saturating_sub(before).min(self.workgroup[axis])
        })
    }

    pub(super) fn work_items_of(&self, workgroup: [u32; 3]) -> u32 {
        self.size_of(workgroup).into_iter().fold(1, u32::saturating_mul)
    }

    /// Up to four bytes, if they are in the arguments or among the packet's sizes.
    #[inline]
    pub(super) fn load(&self, address: u64, bytes: usize) -> Option<Loaded> {
        let read = |from: &[u8], offset: u64| {
            let from = from.get(usize::try_from(offset).ok()?..)?;
            Some(match from.first_chunk() {
                Some(word) => u32::from_le_bytes(*word) & u32::MAX >> (32 - 8 * bytes),
                None => from.get(..bytes)?.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte)),
            })
        };
        let offset = address.wrapping_sub(invented::KERNARG);
        if let Some(value) = read(self.kernarg, offset) {
            let is_hit = |unknown: &Range<u32>| {
                offset < unknown.end.into() && offset + bytes as u64 > unknown.start.into()
            };
            return (!self.unknown_kernarg.iter().any(is_hit)).then_some((value, Some(offset as u32)));
        }
        // The offsets are those of `hsa_kernel_dispatch_packet_t`.
        let [x, y, z] = self.workgroup;
        let sizes = [x | y << 16, z, self.grid[0], self.grid[1], self.grid[2]].map(u32::to_le_bytes);
        let offset = address.wrapping_sub(invented::PACKET);
        let value = read(sizes.as_flattened(), offset.wrapping_sub(4))
            .or_else(|| read(&self.lds_bytes.to_le_bytes(), offset.wrapping_sub(28)));
        Some((value?, None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(grid: [u32; 3], workgroup: [u32; 3]) -> Dispatch<'static> {
        Dispatch {
            grid,
            workgroup,
            lds_bytes: 96,
            kernarg: &[1, 2, 3, 4, 5, 6],
            unknown_kernarg: &[],
            steps: 0,
        }
    }

    fn corners(grid: [u32; 3], workgroup: [u32; 3]) -> Vec<([u32; 3], u32)> {
        launch(grid, workgroup).corner_waves(64).map(|wave| (wave.workgroup, wave.index)).collect()
    }

    #[test]
    fn no_corner_wave_comes_twice() {
        assert_eq!(corners([64, 1, 1], [64, 1, 1]), [([0, 0, 0], 0)]);
        assert_eq!(corners([1030, 1, 1], [256, 1, 1]), [([0, 0, 0], 0), ([0, 0, 0], 3), ([4, 0, 0], 0)]);
        assert_eq!(
            corners([16, 8, 3], [8, 8, 1]),
            [([0, 0, 0], 0), ([1, 0, 0], 0), ([0, 0, 2], 0), ([1, 0, 2], 0)]
        );
        assert_eq!(corners([0, 1, 1], [64, 1, 1]), []);
        assert_eq!(corners([64, 1, 1], [0, 1, 1]), []);
    }

    #[test]
    fn the_lanes_of_a_short_workgroup_have_no_gaps() {
        let wave = WaveId { workgroup: [1, 0, 0], index: 0 };
        assert_eq!(launch([21, 16, 1], [16, 16, 1]).work_item(wave, 64, 12), [18, 2, 0]);
    }

    #[test]
    fn only_the_arguments_and_the_packets_sizes_can_be_loaded() {
        let unknown = [0..1, 9..10];
        let dispatch = Dispatch { unknown_kernarg: &unknown, ..launch([7, 8, 9], [4, 5, 6]) };
        assert_eq!(dispatch.load(invented::KERNARG + 1, 4), Some((0x0504_0302, Some(1))));
        assert_eq!(dispatch.load(invented::KERNARG + 4, 2), Some((0x0605, Some(4))));
        assert_eq!(dispatch.load(invented::KERNARG + 4, 4), None);
        assert_eq!(dispatch.load(invented::KERNARG, 2), None);
        let packet =
            [0, 6, 8, 16, 24, 28].map(|at| dispatch.load(invented::PACKET + at, 2).map(|found| found.0));
        assert_eq!(packet, [None, Some(5), Some(6), Some(8), None, Some(96)]);
    }
}
