//! The cases of the rules on machine code. The words are those that LLVM assembles for gfx90a.

use hsa_loader::Rule;

use super::files::{self, Case};
use crate::support::object::Object;

const S_NOP: u32 = 0xbf80_0000;
pub(crate) const S_ENDPGM: u32 = 0xbf81_0000;
const S_BRANCH: u32 = 0xbf82_0000;
const S_CBRANCH_SCC0: u32 = 0xbf84_0000;
const V_MOV_LITERAL: u32 = 0x7e00_02ff;

pub(crate) fn clear_vgpr(number: u32) -> u32 {
    0x7e00_0280 | number << 17
}

/// The sample with these words as `saxpy`. That has 8 VGPRs, the pointer to 288 kernarg bytes in s[4:5], and its
/// workgroup's number in s6.
pub(crate) fn saxpy_of(words: &[u32]) -> Object {
    let (mut object, padded) = (Object::sample(), words.iter().chain(std::iter::repeat(&S_NOP)));
    let code = object.bytes_of("saxpy")..object.bytes_of("reverse");
    object.0[code]
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(padded)
        .for_each(|(place, word)| *place = word.to_le_bytes());
    object
}

fn edge(rule: Rule, failing: u32, passing: u32, code: impl Fn(u32) -> Vec<u32>) -> Case {
    files::edge(rule, failing, passing, |word| saxpy_of(&code(word)))
}

pub(super) fn cases() -> Vec<Case> {
    let then_end = |word| vec![word, S_ENDPGM];
    let over_literal = |branch| vec![branch, V_MOV_LITERAL, S_NOP, S_ENDPGM];
    let v_mov_b64 = 0x7e00_7080;
    vec![
        edge(Rule::REGISTER_NOT_ALLOCATED, clear_vgpr(8), clear_vgpr(7), then_end),
        edge(Rule::INSTRUCTION_UNSUPPORTED, v_mov_b64, clear_vgpr(0), then_end),
        edge(Rule::INSTRUCTION_UNKNOWN, u32::MAX, S_NOP, then_end),
        edge(Rule::BRANCH_OUTSIDE_CODE, S_BRANCH | 0xfffe, S_BRANCH, then_end),
        edge(Rule::BRANCH_INTO_INSTRUCTION, S_CBRANCH_SCC0 | 1, S_CBRANCH_SCC0 | 2, over_literal),
        edge(Rule::CONTROL_FLOW_SUSPECT, S_BRANCH | 1, S_BRANCH | 2, over_literal),
        edge(Rule::CODE_RUNS_OFF_END, S_NOP, S_ENDPGM, |last| vec![clear_vgpr(0), last]),
        // s_load_dword s0, s[4:5], OFFSET
        edge(Rule::LOAD_OUTSIDE_KERNARGS, 288, 284, |offset| vec![0xc002_0002, offset, S_ENDPGM]),
        // s_load_dword s0, s[FIRST:FIRST+1], 0
        edge(Rule::SGPR_NOT_ENABLED, 6, 4, |first| vec![0xc002_0000 | first >> 1, 0, S_ENDPGM]),
    ]
}
