//! Walks kernels' machine code from their entries, into the functions that they call.

mod address;
mod function;
mod inputs;
mod proof;
mod root;
mod targets;
mod trace;

use foldhash::{HashMap, HashSet};
use function::Walk;
use inputs::Inputs;
use root::{Callee, Root};
pub(crate) use trace::{Event, Trace};

use super::scratch::Scratch;
use super::{CodeMap, CodeObject, Contents, Kernel, Start};
use crate::isa::{File, InstructionSet};
use crate::limits;

/// Walks the kernels of one object, in time that is linear in its size.
pub(crate) struct Walker<'w> {
    object: &'w [u8],
    map: &'w CodeMap,
    pub(crate) set: &'static InstructionSet,
    scratch: Scratch,
    /// Each function's own trace, and the functions that it calls. Boxes keep the table small as it grows.
    walked: HashMap<Root, Box<(Trace, Vec<Callee>)>>,
    /// The words that may still be decoded. Kernels can share code in ways that `walked` does not catch.
    budget: usize,
}

impl<'w> Walker<'w> {
    /// `None` if we do not know the processor's instructions.
    pub(crate) fn new(object: &'w [u8], contents: &Contents, map: &'w CodeMap) -> Option<Self> {
        let set = InstructionSet::of(contents.facts()?.name)?;
        let budget = (object.len() / 4).saturating_mul(limits::OVERLAP_FACTOR);
        let scratch = map.swap_scratch(Scratch::default());
        Some(Self { object, map, set, scratch, walked: HashMap::default(), budget })
    }

    /// `floor` is the number of registers in each file that need not be traced, which is much faster than none.
    /// `None` once the budget is spent.
    pub(crate) fn walk(&mut self, kernel: &Kernel, start: usize, floor: [u32; 3]) -> Option<Trace> {
        let descriptor = kernel.descriptor()?;
        let (wave_size, inputs) = (descriptor.wavefront_size(), Inputs::of(kernel, &descriptor));
        let (mut trace, mut seen) = (Trace::default(), HashSet::default());
        let entry =
            Root { start, wave_size, link: None, inputs, is_compiled: kernel.looks_compiled(), floor };
        let (mut next, mut pending) = (Some(entry), Vec::new());
        while let Some(root) = next {
            self.budget = self.budget.checked_sub(1)?;
            let (own, calls) = &**self.walked.entry(root).or_insert_with(|| {
                let walk = Walk::through(
                    root,
                    self.object,
                    self.map,
                    self.set.decoder(wave_size),
                    &mut self.scratch,
                );
                self.budget = self.budget.saturating_sub(walk.work);
                Box::new((walk.trace, walk.calls))
            });
            self.budget = self.budget.saturating_sub(calls.len());
            pending.extend(calls.iter().filter(|callee| seen.insert(**callee)));
            trace.add(own);
            next = pending.pop().map(|callee| entry.calling(callee));
        }
        Some(trace)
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
                    walker.walk(&Kernel::new(&self.bytes, &self.contents, entry), start, [0; 3])?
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
