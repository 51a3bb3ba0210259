//! Scalar arithmetic. The flag is SCC. Where an opcode sets SCC and has no flag here, SCC becomes unknown.

use super::super::state::KnownBits;
use super::vector::{add, compare, found, subtract, vector};
use super::{Meaning, Number, floats, meaning};

fn nonzero<N: Number>(result: N) -> (N, bool) {
    (result, result.bits() != 0)
}

/// `s_bfe`, on a value that is already extended to 64 bits. Its control has the first bit, and the width from bit 16.
fn extract(value: i128, control: u32, bits: u32, is_signed: bool) -> i64 {
    let unused = 128 - (control >> 16 & 127).min(bits);
    let field = (value >> (control & (bits - 1))).checked_shl(unused).unwrap_or(0);
    if is_signed { field.wrapping_shr(unused) as i64 } else { (field as u128).wrapping_shr(unused) as i64 }
}

fn shift_and_add(a: u32, shift: u32, b: u32) -> (u32, bool) {
    let sum = (u64::from(a) << shift) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

/// The meaning of an opcode, named without its `s_`. One that reads its result's register has that as its first
/// source, and one that reads SCC has it as its third.
pub(in crate::wave) fn scalar(name: &str) -> Option<&'static Meaning> {
    if let Some(rest) = name.strip_prefix("cmp_").or_else(|| name.strip_prefix("cmpk_")) {
        return compare(rest);
    }
    Some(match name {
        "add_u32" | "add_co_u32" => return vector("add_co_u32"),
        "sub_u32" | "sub_co_u32" => return vector("sub_co_u32"),
        "addc_u32" | "add_co_ci_u32" => meaning!(|a: u32, b: u32, c: u32| add(a, b, c)),
        "subb_u32" | "sub_co_ci_u32" => meaning!(|a: u32, b: u32, c: u32| subtract(a, b, c)),
        "add_i32" | "add_co_i32" | "addk_i32" | "addk_co_i32" => {
            meaning!(|a: i32, b: i32| a.overflowing_add(b))
        }
        "sub_i32" | "sub_co_i32" => meaning!(|a: i32, b: i32| a.overflowing_sub(b)),
        "mul_i32" | "mulk_i32" => return vector("mul_lo_u32"),
        "brev_b32" => return vector("bfrev_b32"),
        "flbit_i32_b32" => return vector("clz_i32_u32"),
        "flbit_i32" => return vector("cls_i32"),
        "ff1_i32_b32" => return vector("ctz_i32_b32"),
        "add_nc_u64" | "sub_nc_u64" | "mul_u64" | "mul_hi_u32" | "mul_hi_i32" | "min_u32" | "min_i32"
        | "max_u32" | "max_i32" | "bfm_b32" | "clz_i32_u32" | "ctz_i32_b32" | "cls_i32" => {
            return vector(name);
        }
        "abs_i32" => meaning!(|a: i32| nonzero(a.wrapping_abs())),
        "lshl1_add_u32" => meaning!(|a: u32, b: u32| shift_and_add(a, 1, b)),
        "lshl2_add_u32" => meaning!(|a: u32, b: u32| shift_and_add(a, 2, b)),
        "lshl3_add_u32" => meaning!(|a: u32, b: u32| shift_and_add(a, 3, b)),
        "lshl4_add_u32" => meaning!(|a: u32, b: u32| shift_and_add(a, 4, b)),

        "lshl_b32" => meaning!(|a: u32, b: u32| nonzero(a.wrapping_shl(b)), MovedBits),
        "lshr_b32" => meaning!(|a: u32, b: u32| nonzero(a.wrapping_shr(b)), MovedBits),
        "ashr_i32" => meaning!(|a: i32, b: u32| nonzero(a.wrapping_shr(b)), MovedBits),
        "lshl_b64" => meaning!(|a: u64, b: u32| nonzero(a.wrapping_shl(b)), MovedBits),
        "lshr_b64" => meaning!(|a: u64, b: u32| nonzero(a.wrapping_shr(b)), MovedBits),
        "ashr_i64" => meaning!(|a: i64, b: u32| nonzero(a.wrapping_shr(b)), MovedBits),
        "bfe_u32" => meaning!(|a: u32, b: u32| nonzero(extract(a.into(), b, 32, false) as u32), MovedBits),
        "bfe_i32" => meaning!(|a: i32, b: u32| nonzero(extract(a.into(), b, 32, true) as i32), MovedBits),
        "bfe_u64" => meaning!(|a: u64, b: u32| nonzero(extract(a.into(), b, 64, false)), MovedBits),
        "bfe_i64" => meaning!(|a: i64, b: u32| nonzero(extract(a.into(), b, 64, true)), MovedBits),
        "sext_i32_i8" => meaning!(|a: u32| i32::from(a as i8), MovedBits),
        "sext_i32_i16" => meaning!(|a: u32| i32::from(a as i16), MovedBits),
        "bfm_b64" => meaning!(|a: u32, b: u32| ((1_u64 << (a & 63)) - 1).wrapping_shl(b)),
        "pack_ll_b32_b16" => meaning!(|a: u32, b: u32| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => meaning!(|a: u32, b: u32| a & 0xffff | b & 0xffff_0000),
        "pack_hl_b32_b16" => meaning!(|a: u32, b: u32| a >> 16 | b << 16),
        "pack_hh_b32_b16" => meaning!(|a: u32, b: u32| a >> 16 | b & 0xffff_0000),

        "bitset0_b32" => meaning!(|a: u32, b: u32| a & !1_u32.wrapping_shl(b)),
        "bitset1_b32" => meaning!(|a: u32, b: u32| a | 1_u32.wrapping_shl(b)),
        "bitcmp0_b32" => meaning!(|a: u32, b: u32| a.wrapping_shr(b) & 1 == 0),
        "bitcmp1_b32" => meaning!(|a: u32, b: u32| a.wrapping_shr(b) & 1 == 1),
        "bitcmp0_b64" => meaning!(|a: u64, b: u32| a.wrapping_shr(b) & 1 == 0),
        "bitcmp1_b64" => meaning!(|a: u64, b: u32| a.wrapping_shr(b) & 1 == 1),
        "flbit_i32_b64" | "clz_i32_u64" => meaning!(|a: u64| found(a.leading_zeros(), 64)),
        "ff1_i32_b64" | "ctz_i32_b64" => meaning!(|a: u64| found(a.trailing_zeros(), 64)),
        "bcnt1_i32_b32" => meaning!(|a: u32| nonzero(a.count_ones())),
        "bcnt1_i32_b64" => meaning!(|a: u64| nonzero(a.count_ones())),
        _ => return floats::meaning_of(name),
    })
}

/// A bitwise operation, which knows its result bit by bit, as lane masks need.
#[derive(Clone, Copy, Debug)]
pub(in crate::wave) struct Logic {
    is_xor: bool,
    /// Otherwise it is an `and`, of which these may be inverted: the two sources and the result.
    inverts: [bool; 3],
}

/// The operation of this name, such as `andn2`. `not` has 0 as its second source.
pub(in crate::wave) fn logic(name: &str) -> Option<Logic> {
    let inverts = match name {
        "and" | "xor" => [false, false, false],
        "nand" | "xnor" => [false, false, true],
        "andn1" | "and_not0" => [true, false, false],
        "andn2" | "and_not1" => [false, true, false],
        "nor" | "not" => [true, true, false],
        "or" => [true, true, true],
        "orn1" | "or_not0" => [false, true, true],
        "orn2" | "or_not1" => [true, false, true],
        _ => return None,
    };
    Some(Logic { is_xor: name.starts_with('x'), inverts })
}

impl Logic {
    #[inline]
    pub(in crate::wave) fn of(self, a: KnownBits, b: KnownBits) -> KnownBits {
        let inverted = |bits: KnownBits, place: usize| match self.inverts[place] {
            true => KnownBits { ones: bits.zeros, zeros: bits.ones },
            false => bits,
        };
        let (a, b) = (inverted(a, 0), inverted(b, 1));
        let result = match self.is_xor {
            true => KnownBits {
                ones: a.ones & b.zeros | a.zeros & b.ones,
                zeros: a.ones & b.ones | a.zeros & b.zeros,
            },
            false => KnownBits { ones: a.ones & b.ones, zeros: a.zeros | b.zeros },
        };
        inverted(result, 2)
    }
}
