//! Stands for a kernel's name once the object is no longer in memory.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use memchr::memmem;

use super::Part;
use crate::base::stable_names::stable_kernel;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KernelId {
    exact: u64,
    /// The CRC-32 of its stable name. Baselines store it, so it is part of their format.
    pub(crate) checksum: u32,
}

impl KernelId {
    /// A processor in the name is left out, so that `gemm_gfx90a` and `gemm_gfx942` are one kernel.
    pub(crate) fn of(name: &[u8]) -> Self {
        let name = without_processors(name);
        let mut crc = flate2::Crc::new();
        crc.update(str::from_utf8(&name).map(stable_kernel).as_deref().map_or(&name[..], str::as_bytes));
        Self { exact: FixedState::default().hash_one(&name[..]), checksum: crc.sum() }
    }

    pub(crate) fn as_part(self) -> Part {
        Part::Kernel(self.checksum)
    }
}

fn without_processors(mut name: &[u8]) -> Cow<'_, [u8]> {
    let mut kept = Vec::new();
    while let Some(start) = memmem::find(name, b"gfx") {
        let (before, rest) = name.split_at(start + "gfx".len());
        kept.extend(before);
        name = &rest[rest.iter().take_while(|letter| letter.is_ascii_hexdigit()).count()..];
    }
    if kept.is_empty() { name.into() } else { [&kept[..], name].concat().into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_baseline_stores_is_the_crc_32_of_the_stable_name() {
        let stored = |name: &str| KernelId::of(name.as_bytes()).as_part().to_string();
        // The algorithm's published check value.
        assert_eq!(stored("123456789"), "#cbf43926");
        assert_eq!(stored("fill_gfx90a.intern.9f3c2a17be40d851"), stored("fill_gfx.intern.*"));
    }

    #[test]
    fn names_differ_in_all_but_the_processor() {
        assert_eq!(KernelId::of(b"gemm_gfx90a_f16"), KernelId::of(b"gemm_gfx1100_f16"));
        assert_ne!(KernelId::of(b"gemm_gfx90a_f16"), KernelId::of(b"gemm_gfx90a_f32"));
        assert_ne!(KernelId::of(b"gemm_gfx90a_f16"), KernelId::of(b"gemv_gfx90a_f16"));
    }
}
