//! Hands a kernel to the interpreter of the dry run.

#[cfg(test)]
mod against_host;
#[cfg(test)]
mod assembled;

use amdgpu_isa::InstructionSet;
use amdgpu_isa::wave::{Entry, Program};

use crate::code_object::{CodeMap, Kernel, Start};
use crate::format::descriptor::fields;

impl<'a> Kernel<'a> {
    /// `None` if its instructions cannot be found or decoded, or if a linker or the loader has yet to complete them.
    pub(crate) fn program(&self) -> Option<Program> {
        if !self.contents.linked || self.contents.relocates_code {
            return None;
        }
        let (map, descriptor) = (CodeMap::of(self.object, self.contents), self.descriptor()?);
        let Start::At(start) = *map.starts.get(self.index())? else { return None };
        let entry = Entry {
            at: start + descriptor.preload_prologue(),
            code: map.segment_of(start),
            inputs: self.entry_state().iter().filter_map(|it| Some((it.registers, it.input?))).collect(),
            constant: self.abi_version_variable(),
            rounds_to_nearest: descriptor.get(fields::ROUNDING_32) | descriptor.get(fields::ROUNDING_16_64)
                == 0,
        };
        Some(Program::new(
            InstructionSet::of(self.contents.facts()?.name)?.decoder(descriptor.wavefront_size()),
            entry,
        ))
    }

    /// The words that its [`program`](Self::program) runs in. They are those of the whole file.
    #[inline]
    pub(crate) fn program_code(&self) -> &'a [[u8; 4]] {
        self.object.as_chunks().0
    }
}
