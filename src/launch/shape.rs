//! A launch or a packet in one form, with no arithmetic that can wrap.

use hsa_sys::hsa_kernel_dispatch_packet_t;

use super::Launch;
use super::extended::{clusters, is_extended};

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// In work-items.
    pub(super) grid: [u64; 3],
    /// As it was asked for.
    pub(super) requested_workgroup: [u64; 3],
    /// As it is dispatched.
    pub(super) workgroup: [u64; 3],
    pub(super) whole_workgroups: [u64; 3],
    /// The size of the last workgroup, where that is partial.
    pub(super) remainder: [u64; 3],
    /// Fixed and dynamic together.
    pub(super) lds: u64,
    pub(super) scratch: u64,
    /// The workgroups in a cluster, where a packet states them.
    pub(super) cluster: Option<[u64; 3]>,
}

#[inline(always)]
pub(super) fn by_axis<T>(value: impl Fn(usize) -> T) -> [T; 3] {
    [value(0), value(1), value(2)]
}

#[inline(always)]
pub(super) fn any_axis(holds: impl Fn(usize) -> bool) -> bool {
    holds(0) || holds(1) || holds(2)
}

/// Saturates, on a branch of its own.
#[inline(always)]
fn times(a: u64, b: u64) -> u64 {
    a.checked_mul(b).unwrap_or_else(|| {
        std::hint::cold_path();
        u64::MAX
    })
}

#[inline(always)]
pub(super) fn volume(sizes: [u64; 3]) -> u64 {
    times(times(sizes[0], sizes[1]), sizes[2])
}

impl Shape {
    #[inline(always)]
    pub(super) fn of_launch(launch: &Launch, may_shrink: bool, lds: u64, scratch: u64) -> Self {
        let (grid, requested_workgroup) = (launch.grid, launch.workgroup);
        if launch.counts_blocks {
            let (whole_workgroups, workgroup) = (grid, requested_workgroup);
            let grid = by_axis(|axis| times(whole_workgroups[axis], workgroup[axis]));
            return Self {
                grid,
                requested_workgroup,
                workgroup,
                whole_workgroups,
                remainder: [0; 3],
                lds,
                scratch,
                cluster: None,
            };
        }
        let shrunk = by_axis(|axis| requested_workgroup[axis].min(grid[axis]));
        let workgroup = if may_shrink { shrunk } else { requested_workgroup };
        Self { requested_workgroup, ..Self::divided(grid, workgroup, lds, scratch) }
    }

    #[inline(always)]
    pub(super) fn of_packet(packet: &hsa_kernel_dispatch_packet_t) -> Self {
        let grid = [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z];
        let workgroup = [packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z];
        let (lds, scratch) = (packet.group_segment_size.into(), packet.private_segment_size.into());
        if is_extended(packet) {
            let ([count, cluster], workgroup) = (clusters(packet), workgroup.map(u64::from));
            // The factors have at most 32, 8 and 16 bits.
            let grid = by_axis(|axis| count[axis] * cluster[axis] * workgroup[axis]);
            return Self { cluster: Some(cluster), ..Self::divided(grid, workgroup, lds, scratch) };
        }
        Self::divided(by_axis(|axis| grid[axis].into()), by_axis(|axis| workgroup[axis].into()), lds, scratch)
    }

    /// The same, if the packet extends along x alone, as most do.
    #[inline(always)]
    pub(super) fn of_linear_packet(packet: &hsa_kernel_dispatch_packet_t) -> Option<Self> {
        let is_linear = (packet.grid_size_y, packet.grid_size_z) == (1, 1)
            && (packet.workgroup_size_y, packet.workgroup_size_z) == (1, 1);
        if !is_linear || is_extended(packet) {
            return None;
        }
        let (grid, workgroup) = ([packet.grid_size_x.into(), 1, 1], [packet.workgroup_size_x.into(), 1, 1]);
        Some(Self::divided(
            grid,
            workgroup,
            packet.group_segment_size.into(),
            packet.private_segment_size.into(),
        ))
    }

    #[inline(always)]
    fn divided(grid: [u64; 3], workgroup: [u64; 3], lds: u64, scratch: u64) -> Self {
        // Nearly every workgroup is a power of two, and a division costs as much as the whole check.
        let whole_workgroups = by_axis(|axis| match workgroup[axis] {
            1 => grid[axis],
            size if size != 0 && size & (size - 1) == 0 => grid[axis] >> size.trailing_zeros(),
            size => grid[axis].checked_div(size).unwrap_or(0),
        });
        let remainder = by_axis(|axis| grid[axis] - whole_workgroups[axis] * workgroup[axis]);
        Self {
            grid,
            requested_workgroup: workgroup,
            workgroup,
            whole_workgroups,
            remainder,
            lds,
            scratch,
            cluster: None,
        }
    }

    /// The value of one of the hidden arguments in [`GEOMETRY`](super::layout::GEOMETRY).
    #[inline(always)]
    pub(super) fn geometry(&self, index: usize) -> u64 {
        [&self.whole_workgroups, &self.workgroup, &self.remainder][index / 3][index % 3]
    }

    /// All of them, as compilers lay them out.
    #[inline(always)]
    pub(super) fn geometry_words(&self) -> [[u8; 8]; 3] {
        let ([x, y, z], [width, height, depth]) = (self.whole_workgroups, self.workgroup);
        let [left_x, left_y, left_z] = self.remainder;
        [x | y << 32, z | width << 32 | height << 48, depth | left_x << 16 | left_y << 32 | left_z << 48]
            .map(u64::to_le_bytes)
    }

    /// Compares word by word. A wider comparison would stall on reading back the words that it has just stored.
    #[inline(always)]
    pub(super) fn has_geometry(&self, bytes: &[u8; 24]) -> bool {
        let (found, expected) = (bytes.as_chunks().0, self.geometry_words());
        (0..3).all(|word| u64::from_le_bytes(found[word]) == u64::from_le_bytes(expected[word]))
    }

    /// A partial one included.
    #[inline(always)]
    pub(super) fn workgroups(&self) -> [u64; 3] {
        by_axis(|axis| {
            self.whole_workgroups[axis] + u64::from(self.remainder[axis] != 0 && self.workgroup[axis] != 0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// LLVM's guide lays them out as three 32-bit block counts, three 16-bit sizes and three 16-bit remainders.
    #[test]
    fn the_geometry_is_laid_out_as_compilers_declare_it() {
        let shape = Shape::of_launch(&Launch::work_items([1000, 50, 7], [64, 12, 1]), true, 0, 0);
        let counts = [15_u32, 4, 7].into_iter().flat_map(u32::to_le_bytes);
        let expected: Vec<_> =
            counts.chain([64_u16, 12, 1, 40, 2, 0].into_iter().flat_map(u16::to_le_bytes)).collect();
        assert_eq!(shape.geometry_words().as_flattened(), expected);
        assert_eq!(shape.workgroups(), [16, 5, 7]);
    }

    #[test]
    fn huge_and_empty_sizes_neither_wrap_nor_divide_by_zero() {
        let huge = Shape::of_launch(&Launch::blocks([1 << 60, 2], [256, 1]), true, 0, 0);
        assert_eq!((huge.grid[0], volume(huge.grid)), (u64::MAX, u64::MAX));
        assert_eq!(Shape::of_launch(&Launch::work_items([100], [0]), true, 0, 0).workgroups(), [0, 1, 1]);
    }
}
