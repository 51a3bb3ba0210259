//! The SGPRs that the GPU fills for a kernel, and what counts as a misuse of them. The walk asks that of one path, and
//! the check in `inputs.rs` of all.
//!
//! Sets of registers are masks of the first 16, among which lie all the user SGPRs that a descriptor can enable by name.

use crate::code_object::Kernel;
use crate::format::descriptor::{Descriptor, fields};
use amdgpu_isa::{Class, Instruction, Registers, Role};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::analysis) struct EntryState {
    /// The registers that could be user SGPRs and that nothing fills, where they count as operands and as pointers.
    unset: [u16; 2],
    /// The first SGPR of the kernarg pointer, and the size of the segment.
    kernargs: Option<(u32, u32)>,
    /// Whether the firmware loads arguments into SGPRs.
    pub(super) preloads: bool,
}

fn mask(first: u32, count: u32) -> u16 {
    (((1_u64 << count.min(32)) - 1) << first.min(32)) as u16
}

impl EntryState {
    pub(super) fn of(kernel: &Kernel, descriptor: &Descriptor) -> Self {
        let set = mask(0, descriptor.enabled_user_sgprs())
            | mask(descriptor.user_sgprs(), descriptor.system_sgprs());
        let unset = !set;
        Self {
            // Compilers copy and compute with values that they know to be undefined.
            unset: [if kernel.looks_compiled() { 0 } else { unset }, unset],
            kernargs: descriptor.kernarg_sgpr().zip(kernel.kernarg_bytes().max(descriptor.kernarg_bytes())),
            preloads: descriptor.get(fields::PRELOAD_LENGTH) > 0,
        }
    }

    pub(super) fn unset(&self) -> u16 {
        self.unset[1]
    }

    /// The least offset at which a load could be past the kernarg segment.
    pub(super) fn kernarg_end(&self) -> u32 {
        self.kernargs.map_or(u32::MAX, |(_, size)| size)
    }

    #[inline]
    pub(in crate::analysis) fn unset_reads(&self, effect: &Effect, written: u16) -> u16 {
        (self.unset[0] & effect.0[Role::Read as usize] | self.unset[1] & effect.0[Role::Address as usize])
            & !written
    }

    /// `load` is the first SGPR of a load's address, and its offset.
    #[inline]
    pub(in crate::analysis) fn offset_past_kernargs(
        &self,
        load: Option<(u32, u32)>,
        written: u16,
    ) -> Option<u32> {
        let ((base, offset), (pointer, size)) = load.zip(self.kernargs)?;
        (base == pointer && written & mask(pointer, 2) == 0 && offset >= size).then_some(offset)
    }
}

/// The low SGPRs of one instruction, by their [`Role`].
#[derive(Default)]
pub(in crate::analysis) struct Effect([u16; 3]);

impl Effect {
    #[inline(always)]
    pub(in crate::analysis) fn add(&mut self, registers: Registers) {
        self.0[registers.role as usize] |= registers.low_sgprs();
    }

    #[inline(always)]
    pub(in crate::analysis) fn written_by(&self, instruction: Instruction) -> u16 {
        let writes_any = matches!(instruction.class(), Class::Call | Class::IndirectCall | Class::Indexed);
        if writes_any { u16::MAX } else { self.0[Role::Written as usize] }
    }
}
