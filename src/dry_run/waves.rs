//! The corner waves of one launch, ready to be run as often as need be.

use std::sync::{Mutex, PoisonError};

use amdgpu_isa::wave::{Dispatch, Interpreter, MemoryAccess, Program, Stop, WaveId};

use super::judge::Suspect;

/// Lends an interpreter, whose registers are too large to make for each launch.
///
/// They are not kept in a thread's variable. To register its destructor takes the dynamic loader's lock, which a
/// library's constructor may hold while it waits for the thread that launches.
pub(super) fn with_interpreter<T>(work: impl FnOnce(&mut Interpreter) -> T) -> T {
    #[allow(clippy::vec_box, reason = "they are too large to move")]
    static IDLE: Mutex<Vec<Box<Interpreter>>> = Mutex::new(Vec::new());
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = idle().pop();
    let mut interpreter = kept.unwrap_or_default();
    let result = work(&mut interpreter);
    idle().push(interpreter);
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
