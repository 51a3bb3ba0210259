//! What a walk through some code found.

use std::mem::discriminant;

use amdgpu_isa::Registers;

/// Each is kept once, where it is first met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// The words are no instruction that we know.
    Unknown,
    /// The words are an instruction of other processors, or of waves of the other size.
    Unsupported,
    /// The same for an image instruction, which some kernels have without fault.
    UnsupportedImage,
    BranchOutside,
    /// The target lies inside an instruction that is reached too.
    BranchInside,
    /// The target lies inside what reads as an instruction, but is never reached and may be data.
    BranchInsideUnreached,
    RunsOff,
    /// A path runs off the end if the call before it returns.
    RunsOffAfterCall,
    /// The first of these registers that nothing has set.
    ReadsUnset(u32),
    /// The offset in the kernarg segment.
    LoadsPastKernargs(u32),
    /// A call or a jump whose target is not known.
    Indirect,
    Indexed,
    /// Not a fault: the wave can end here.
    Ends,
    /// Not a fault: a trap, or a function that can end the wave or has no return. A call may then not come back.
    MayNotReturn,
    /// Some path misuses the kernel's inputs, and it was not found out whether all do.
    InputsUndecided,
    /// The walker's budget was spent before this place.
    OverBudget,
}

/// Places are the words of the file at which instructions start.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trace {
    /// For each register file, the operand that reaches highest, unless none is above the floor.
    pub(crate) highest: [Option<(Registers, usize)>; 3],
    pub(crate) events: Vec<(Event, usize)>,
}

impl Trace {
    pub(crate) fn has(&self, event: Event) -> bool {
        self.events.iter().any(|known| discriminant(&known.0) == discriminant(&event))
    }

    pub(super) fn note(&mut self, event: Event, at: usize) {
        if !self.has(event) {
            self.events.push((event, at));
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        let end = |highest: &Option<(Registers, usize)>| highest.map(|(registers, _)| registers.end());
        for (ours, theirs) in self.highest.iter_mut().zip(&other.highest) {
            if end(theirs) > end(ours) {
                *ours = *theirs;
            }
        }
        other.events.iter().for_each(|(event, at)| self.note(*event, *at));
    }

    /// Whether a path ends at words that are no instruction of this processor.
    pub(crate) fn has_undecodable(&self) -> bool {
        [Event::Unknown, Event::Unsupported, Event::UnsupportedImage].into_iter().any(|event| self.has(event))
    }

    /// Whether every instruction that can run was seen.
    pub(crate) fn has_all_paths(&self) -> bool {
        !(self.has_undecodable() || self.has(Event::Indirect) || self.has(Event::OverBudget))
    }

    /// Whether, besides, each of them names all the registers that it uses.
    pub(crate) fn is_complete(&self) -> bool {
        self.has_all_paths() && !self.has(Event::Indexed)
    }
}
