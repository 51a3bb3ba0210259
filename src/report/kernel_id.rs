//! Stands for a kernel's name once the object is no longer in memory.

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::FixedState;
use memchr::memmem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KernelId(u64);

impl KernelId {
    /// A processor in the name is left out, so that `gemm_gfx90a` and `gemm_gfx942` are one kernel.
    pub(crate) fn of(mut name: &[u8]) -> Self {
        let mut hasher = FixedState::default().build_hasher();
        while let Some(start) = memmem::find(name, b"gfx") {
            let (before, rest) = name.split_at(start + "gfx".len());
            hasher.write(before);
            name = &rest[rest.iter().take_while(|letter| letter.is_ascii_hexdigit()).count()..];
        }
        hasher.write(name);
        Self(hasher.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_differ_in_all_but_the_processor() {
        assert_eq!(KernelId::of(b"gemm_gfx90a_f16"), KernelId::of(b"gemm_gfx1100_f16"));
        assert_ne!(KernelId::of(b"gemm_gfx90a_f16"), KernelId::of(b"gemm_gfx90a_f32"));
        assert_ne!(KernelId::of(b"gemm_gfx90a_f16"), KernelId::of(b"gemv_gfx90a_f16"));
    }
}
