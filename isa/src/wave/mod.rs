//! Runs the address arithmetic of one wave, with loaded data unknown, and shows the accesses that it is sure to make.
//!
//! The kernel's arguments and the sizes in its packet are known. So is all that integer instructions work out from
//! them, and what a wave keeps in scratch. Everything else is unknown, as is the result of an opcode whose meaning is
//! not in `meaning/`. An access is shown for the lanes that are certainly on and whose address is known.
//!
//! At a branch on an unknown, the run goes on where the two ways meet again, and forgets all that either may have
//! changed. If one of them may end the wave, or makes a call, the run stops. So an access after a loop on unknown data
//! counts as made, although that loop might never end.
//!
//! ```
//! use amdgpu_isa::wave::{Dispatch, Entry, Input, Interpreter, Program, Stop, WaveId};
//! use amdgpu_isa::{InstructionSet, RegisterFile, Registers};
//!
//! // s_load_dwordx2 s[2:3], s[0:1], 0; v_lshlrev_b32 v0, 2, v0; global_store_dword v0, v1, s[2:3]; s_endpgm
//! let code = [0xc006_0080, 0, 0x2400_0082, 0xdc70_8000, 0x0002_0100, 0xbf81_0000].map(u32::to_le_bytes);
//! let inputs = vec![
//!     (Registers { file: RegisterFile::Sgpr, first: 0, count: 2 }, Input::KernargPointer),
//!     (Registers { file: RegisterFile::Vgpr, first: 0, count: 1 }, Input::WorkItemId(0)),
//! ];
//! let decoder = InstructionSet::of("gfx900").unwrap().decoder(64);
//! let entry = Entry { at: 0, code: 0..code.len(), inputs, constant: None, rounds_to_nearest: true };
//! let mut program = Program::new(decoder, entry);
//!
//! let kernarg = &0x1000_u64.to_le_bytes();
//! let dispatch =
//!     Dispatch { grid: [10, 1, 1], workgroup: [10, 1, 1], lds_bytes: 0, kernarg, unknown_kernarg: &[], steps: 100 };
//! let mut touched = Vec::new();
//! let stop = Interpreter::default().run(&mut program, &code, &dispatch, WaveId::default(), &mut |access| {
//!     touched.push(access.lowest..=access.highest);
//! });
//! assert_eq!((stop, touched), (Stop::End, vec![0x1000..=0x1024]));
//! ```

mod access;
mod dispatch;
mod entry;
mod execute;
mod invented;
mod lower;
mod meaning;
mod program;
#[cfg(test)]
mod random_code;
mod region;
mod state;
mod step;

pub use access::{AccessKind, MemoryAccess, Space};
pub use dispatch::{Dispatch, WaveId};
pub use entry::{Entry, Input};
pub use execute::{Interpreter, Stop};
pub use program::Program;
