//! What a kernel's own instructions show of its use of the arguments and the LDS that a packet gives it.
//!
//! The code is read in the order of its addresses, and calls are not followed. So a use that is found is there, and
//! one that is not found may be there too. That is all that a launch checker needs, and it must be quick to make, so
//! this uses neither the walk nor the solver.

use std::iter;
use std::ops::Range;

use amdgpu_isa::{ControlFlow, Decoder, InstructionSet, RegisterFile, Registers};

use super::every_path::accesses_lds;
use crate::code_object::{CodeMap, Kernel, Start};

/// In instructions. Compilers load arguments early, and every launch checker pays for this search.
const SEARCHED_FOR_ARGUMENTS: usize = 512;
/// Few kernels need this search, but a file may give them all the same long code.
const SEARCHED_FOR_LDS: usize = 1 << 16;

/// How a kernel reads its kernarg segment.
#[derive(Clone, Debug, Default)]
pub(crate) struct KernargUse {
    /// The bytes of each scalar load from a constant offset, and those that are preloaded.
    pub(crate) loads: Vec<Range<u64>>,
    /// Whether it may read other bytes too, as it does through a pointer that it computes or passes on.
    pub(crate) is_open: bool,
}

impl<'a> Kernel<'a> {
    /// From the entry to the next function.
    fn own_code(&self) -> Option<(&'static Decoder, &'a [[u8; 4]])> {
        let map = CodeMap::of(self.object, self.contents);
        let Start::At(start) = *map.starts.get(self.index())? else { return None };
        let end = map.next_function(start).min(map.segment_of(start).end);
        let set = InstructionSet::of(self.contents.facts()?.name)?;
        Some((set.decoder(self.descriptor()?.wavefront_size()), self.object.as_chunks().0.get(start..end)?))
    }

    pub(crate) fn kernarg_use(&self) -> KernargUse {
        let preloaded = self.descriptor().and_then(|descriptor| descriptor.preloaded_bytes());
        let loads = Vec::from_iter(preloaded.map(|bytes| bytes.start.into()..bytes.end.into()));
        let mut found = KernargUse { loads, is_open: false };
        found.is_open |= self.follow_kernarg_pointer(&mut found).is_none();
        found
    }

    /// `None` if the search ends before the code or the pointer does.
    fn follow_kernarg_pointer(&self, found: &mut KernargUse) -> Option<()> {
        let (decoder, mut code) = self.own_code()?;
        let Some(pointer) = self.descriptor()?.kernarg_sgpr() else { return Some(()) };
        let pointer = Registers { file: RegisterFile::Sgpr, first: pointer as u16, count: 1 };
        for _ in 0..SEARCHED_FOR_ARGUMENTS {
            let (instruction, mut reads, mut overwrites) = (decoder.decode(code)?, false, false);
            for operand in &instruction.operands() {
                if operand.registers().is_some_and(|named| named.overlaps(pointer)) {
                    reads |= operand.access.reads();
                    overwrites |= operand.access.writes();
                }
            }
            let is_call = matches!(instruction.control_flow(), ControlFlow::Call | ControlFlow::IndirectCall);
            match instruction.scalar_load().filter(|_| reads) {
                Some(load) => {
                    found.loads.push(load.offset.into()..u64::from(load.offset) + u64::from(load.bytes))
                }
                None => found.is_open |= reads || is_call,
            }
            code = code.get(instruction.length()..)?;
            if overwrites || code.is_empty() {
                return Some(());
            }
        }
        None
    }

    /// Whether it has a load from LDS or a store to it.
    pub(crate) fn accesses_lds(&self) -> bool {
        let Some((decoder, code)) = self.own_code() else { return false };
        let after = |code: &&'a [[u8; 4]]| code.get(decoder.decode(code)?.length()..);
        iter::successors(Some(code), after)
            .take(SEARCHED_FOR_LDS)
            .take_while(|code| !code.is_empty())
            .filter_map(|code| decoder.decode(code))
            .any(|instruction| accesses_lds(&instruction))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CodeObject;
    use crate::registry::cases::*;

    fn ask<T>(words: &[u32], question: impl Fn(&Kernel) -> T) -> T {
        question(&CodeObject::parse(&saxpy_of(words).0).unwrap().kernel("saxpy").unwrap())
    }

    /// The bytes that are loaded, and whether others may be.
    fn kernarg_use(words: &[u32]) -> (Vec<(u64, u64)>, bool) {
        let KernargUse { loads, is_open } = ask(words, |kernel| kernel.kernarg_use());
        (loads.into_iter().map(|bytes| (bytes.start, bytes.end)).collect(), is_open)
    }

    #[test]
    fn loads_count_until_the_kernarg_pointer_is_overwritten() {
        let words = [s_load_dword(0, 4), 8, s_load_dword(4, 4), 16, s_load_dword(0, 4), 24, S_ENDPGM];
        assert_eq!(kernarg_use(&words), (vec![(8, 12), (16, 20)], false));
    }

    #[test]
    fn a_copy_of_the_pointer_may_load_anything() {
        // s_mov_b64 s[0:1], s[4:5]
        assert_eq!(kernarg_use(&[0xbe80_0104, S_ENDPGM]), (vec![], true));
    }

    #[test]
    fn only_loads_and_stores_need_lds() {
        // ds_write_b32 v0, v0; ds_bpermute_b32 v0, v0, v0
        let accesses = |word| ask(&[word, 0, S_ENDPGM], |kernel| kernel.accesses_lds());
        assert_eq!([0xd81a_0000, 0xd87e_0000].map(accesses), [true, false]);
    }
}
