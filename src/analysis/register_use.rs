//! How many registers does each kernel name? `inspect` shows that.

use amdgpu_isa::File;

use super::walk::{Event, Root, Summary, Walker};
use crate::code_object::{CodeMap, CodeObject, Kernel, Start};

/// The registers that a kernel's instructions name, each as one more than the highest number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegisterUse {
    counts: [u32; 3],
    is_complete: bool,
}

impl RegisterUse {
    fn of(summary: &Summary) -> Option<Self> {
        let counts = summary.highest.map(|highest| highest.map_or(0, |(registers, _)| registers.end()));
        let is_complete = summary.has_all_paths() && !summary.has(Event::Indexed);
        (!summary.has(Event::OverBudget)).then_some(Self { counts, is_complete })
    }

    /// The VGPRs, without the AGPRs.
    pub fn vgprs(&self) -> u32 {
        self.counts[File::Vgpr as usize]
    }

    /// The AGPRs.
    pub fn agprs(&self) -> u32 {
        self.counts[File::Agpr as usize]
    }

    /// The numbered SGPRs, without VCC and the other special registers.
    pub fn sgprs(&self) -> u32 {
        self.counts[File::Sgpr as usize]
    }

    /// `false` if the counts are only lower bounds, because the kernel has an indirect call, indexed registers or an
    /// instruction that cannot be decoded.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }
}

impl CodeObject<'_> {
    /// Decodes the machine code, and gives for each of the [`kernels`](Self::kernels), in their order, the registers
    /// that it and the functions that it calls name. `None` stands for code that cannot be found or decoded.
    pub(crate) fn register_use(&self) -> Vec<Option<RegisterUse>> {
        let map = CodeMap::of(&self.bytes, &self.contents);
        let mut walker = Walker::new(&self.bytes, &self.contents, map);
        let register_use = |kernel: Kernel| {
            let walker = walker.as_mut()?;
            match *map.starts.get(kernel.index())? {
                Start::At(start) => {
                    let walked = walker.walk(Root::of(&kernel, &kernel.descriptor()?, start, [0; 3]));
                    RegisterUse::of(&walker[walked])
                }
                Start::Empty => RegisterUse::of(&Summary::default()),
                Start::Missing | Start::Shared => None,
            }
        };
        self.kernels().map(register_use).collect()
    }
}
