//! Walks kernels' machine code from their entries, into the functions that they call.

mod address;
mod calls;
mod function;
mod inputs;
mod proof;
mod root;
mod targets;
mod trace;

use calls::Function;
use foldhash::HashMap;
use inputs::Inputs;
use root::Root;
pub(crate) use trace::{Event, Trace};

use super::scratch::Scratch;
use super::{CodeMap, CodeObject, Contents, Kernel, Start};
use crate::base::limits;
use crate::format::descriptor::Descriptor;
use amdgpu_isa::{File, InstructionSet};

/// Walks the kernels of one object, in time that is linear in its size.
pub(crate) struct Walker<'w> {
    object: &'w [u8],
    map: &'w CodeMap,
    pub(crate) set: &'static InstructionSet,
    scratch: Scratch,
    functions: Vec<Function>,
    /// Where each root is in `functions`.
    indices: HashMap<Root, usize>,
    /// The words that may still be decoded. Kernels can share code in ways that `indices` does not catch.
    budget: usize,
    /// How often words may still be looked for among the instructions of all processors, which is slow.
    searches: usize,
}

impl<'w> Walker<'w> {
    /// `None` if we do not know the processor's instructions.
    pub(crate) fn new(object: &'w [u8], contents: &Contents, map: &'w CodeMap) -> Option<Self> {
        let set = InstructionSet::of(contents.facts()?.name)?;
        let budget = (object.len() / 4).saturating_mul(limits::OVERLAP_FACTOR);
        let searches = 256 + object.len() / 256;
        let scratch = map.swap_scratch(Scratch::default());
        Some(Self {
            object,
            map,
            set,
            scratch,
            functions: Vec::new(),
            indices: HashMap::default(),
            budget,
            searches,
        })
    }

    /// `floor` is the number of registers in each file that need not be traced, which is much faster than none.
    pub(crate) fn walk(
        &mut self,
        kernel: &Kernel,
        descriptor: &Descriptor,
        start: usize,
        floor: [u32; 3],
    ) -> &Trace {
        let (wave_size, inputs) = (descriptor.wavefront_size(), Inputs::of(kernel, descriptor));
        self.trace_with_callees(Root {
            start,
            wave_size,
            link: None,
            inputs,
            is_compiled: kernel.looks_compiled(),
            floor,
        })
    }
}

impl Drop for Walker<'_> {
    fn drop(&mut self) {
        // A walk that was cut short has not emptied them.
        if !std::thread::panicking() {
            self.map.swap_scratch(std::mem::take(&mut self.scratch));
        }
    }
}

/// The registers that a kernel's instructions name, each as one more than the highest number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegisterUse {
    counts: [u32; 3],
    is_complete: bool,
}

impl RegisterUse {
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
        let kernels = self.contents.kernels.iter().enumerate().filter(|(_, entry)| !entry.repeated);
        let register_use = |(index, entry)| {
            let walker = walker.as_mut()?;
            let trace = match *map.starts.get::<usize>(index)? {
                Start::At(start) => {
                    let kernel = Kernel::new(&self.bytes, &self.contents, entry);
                    let trace = walker.walk(&kernel, &kernel.descriptor()?, start, [0; 3]);
                    (!trace.has(Event::OverBudget)).then(|| trace.clone())?
                }
                Start::Empty => Trace::default(),
                Start::Missing | Start::Shared => return None,
            };
            let counts = trace.highest.map(|highest| highest.map_or(0, |(registers, _)| registers.end()));
            Some(RegisterUse { counts, is_complete: trace.is_complete() })
        };
        kernels.map(register_use).collect()
    }
}
