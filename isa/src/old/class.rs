//! What a walk must know of an instruction beyond its registers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Plain,
    /// Ends the wave.
    End,
    /// Padding, which traps if it is executed.
    CodeEnd,
    /// Goes on to the next instruction, unless its handler ends the wave.
    Trap,
    /// These three go to the address that their 16-bit operand gives.
    Jump,
    Branch,
    Call,
    /// These two go to the address in a pair of registers.
    IndirectJump,
    IndirectCall,
    /// Goes on to the next instruction, or to an address from the branch stack.
    Fork,
    /// Makes M0 or another register choose the operands.
    Indexed,
    /// The steps by which compilers work out an address in the code.
    GetPc,
    SignExtend,
    AddLow,
    AddHigh,
    /// Reads memory at the address in a pair of scalar registers.
    ScalarLoad,
}

impl Class {
    pub(crate) fn of(mnemonic: &str) -> Self {
        let Some(name) = mnemonic.strip_prefix("s_") else {
            let is_indexed = mnemonic.starts_with("v_movrel") || mnemonic.starts_with("v_swaprel");
            return if is_indexed { Self::Indexed } else { Self::Plain };
        };
        match name {
            "code_end" => Self::CodeEnd,
            "trap" | "sethalt" | "setkill" | "sendmsghalt" => Self::Trap,
            "branch" => Self::Jump,
            "call_b64" => Self::Call,
            "setpc_b64" | "rfe_b64" | "rfe_restore_b64" => Self::IndirectJump,
            "swappc_b64" => Self::IndirectCall,
            "cbranch_g_fork" | "cbranch_join" => Self::Fork,
            "set_gpr_idx_on" => Self::Indexed,
            "getpc_b64" => Self::GetPc,
            "sext_i32_i16" => Self::SignExtend,
            "add_u32" | "add_co_u32" => Self::AddLow,
            "addc_u32" | "add_co_ci_u32" => Self::AddHigh,
            _ if name.starts_with("endpgm") => Self::End,
            _ if name.starts_with("cbranch_") || name.starts_with("subvector_loop_") => Self::Branch,
            _ if name.starts_with("movrel") => Self::Indexed,
            _ if name.starts_with("load_") => Self::ScalarLoad,
            _ => Self::Plain,
        }
    }
}
