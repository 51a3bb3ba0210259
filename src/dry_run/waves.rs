//! The corner waves of one launch, ready to be run as often as need be.

use std::cell::Cell;

use amdgpu_isa::wave::{Dispatch, Interpreter, MemoryAccess, Program, Stop, WaveId};

use super::judge::Suspect;

thread_local! {
    static INTERPRETER: Cell<Option<Box<Interpreter>>> = const { Cell::new(None) };
}

/// Lends this thread's interpreter, whose registers are too large to make for each launch.
pub(super) fn with_interpreter<T>(work: impl FnOnce(&mut Interpreter) -> T) -> T {
    // A thread that is ending has none, and nowhere to keep one.
    let mut interpreter = INTERPRETER.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let result = work(&mut interpreter);
    _ = INTERPRETER.try_with(|kept| kept.set(Some(interpreter)));
    result
}

pub(super) struct Waves<'a> {
    pub(super) interpreter: &'a mut Interpreter,
    pub(super) program: &'a mut Program,
    pub(super) code: &'a [[u8; 4]],
    pub(super) dispatch: &'a Dispatch<'a>,
    pub(super) wave_size: u32,
}

impl Waves<'_> {
    pub(super) fn run(
        &mut self,
        mut visit: impl FnMut(WaveId, &MemoryAccess),
        mut stopped: impl FnMut(Stop),
    ) {
        for wave in self.dispatch.corner_waves(self.wave_size) {
            let visit = &mut |access: &MemoryAccess| visit(wave, access);
            stopped(self.interpreter.run(self.program, self.code, self.dispatch, wave, visit));
        }
    }

    pub(super) fn confirms(&mut self, suspect: &Suspect) -> bool {
        let Suspect { wave, at, lane, address, .. } = *suspect;
        self.interpreter.confirm(self.program, self.code, self.dispatch, wave, at, lane, address)
    }
}

pub(super) fn lanes(access: &MemoryAccess) -> impl Iterator<Item = u32> + use<> {
    let lanes = access.lanes;
    (lanes.trailing_zeros()..u64::BITS - lanes.leading_zeros()).filter(move |lane| lanes >> lane & 1 != 0)
}
