//! Integer arithmetic on vectors. The scalar opcodes of the same name share it where they set no SCC.

use super::{AtMost, Half, Meaning, comparison, floats, meaning};

fn signed_24(value: i32) -> i32 {
    value << 8 >> 8
}

fn unsigned_24(value: u32) -> u32 {
    value & 0xff_ffff
}

fn low_bits(count: u32) -> u32 {
    (1 << (count & 31)) - 1
}

/// The sum and its carry.
pub(super) fn add(a: u32, b: u32, carry: u32) -> (u32, bool) {
    let (sum, has_carried) = a.overflowing_add(b);
    let whole = sum.wrapping_add(carry & 1);
    (whole, has_carried | (whole < sum))
}

/// The difference and its borrow.
pub(super) fn subtract(a: u32, b: u32, borrow: u32) -> (u32, bool) {
    let difference = a.wrapping_sub(b);
    (difference.wrapping_sub(borrow & 1), (a < b) | (difference < borrow & 1))
}

/// A count of bits, or -1 if there is no bit to count up to.
pub(super) fn found(count: u32, among: u32) -> u32 {
    if count == among { !0 } else { count }
}

/// One byte of `v_perm_b32`.
fn permuted_byte(bytes: u64, selector: u8) -> u8 {
    match selector {
        ..8 => (bytes >> (8 * selector)) as u8,
        8..12 => ((bytes >> (16 * (selector - 8) + 15)) as u8 & 1).wrapping_neg(),
        12 => 0,
        _ => 0xff,
    }
}

/// The meaning of an opcode, named without its `v_` or `v_dual_`. A carry comes in as the third source, and so does the
/// lane's number for `mbcnt`.
pub(in crate::wave) fn vector(name: &str) -> Option<&'static Meaning> {
    if let Some(rest) = name.strip_prefix("cmp_").or_else(|| name.strip_prefix("cmpx_")) {
        return compare(rest);
    }
    Some(match name {
        "add_nc_u32" | "add_nc_i32" | "add_i32" => meaning!(|a: u32, b: u32| a.wrapping_add(b)),
        "sub_nc_u32" | "sub_nc_i32" | "sub_i32" => meaning!(|a: u32, b: u32| a.wrapping_sub(b)),
        // The same with `clamp`.
        "saturating_sub" => meaning!(|a: u32, b: u32| a.saturating_sub(b)),
        "subrev_nc_u32" => meaning!(|a: u32, b: u32| b.wrapping_sub(a)),
        "add_co_u32" => meaning!(|a: u32, b: u32| a.overflowing_add(b)),
        "sub_co_u32" => meaning!(|a: u32, b: u32| a.overflowing_sub(b)),
        "subrev_co_u32" => meaning!(|a: u32, b: u32| b.overflowing_sub(a)),
        "addc_u32" | "addc_co_u32" | "add_co_ci_u32" => meaning!(|a: u32, b: u32, c: u32| add(a, b, c)),
        "subb_u32" | "subb_co_u32" | "sub_co_ci_u32" => meaning!(|a: u32, b: u32, c: u32| subtract(a, b, c)),
        "subbrev_u32" | "subbrev_co_u32" | "subrev_co_ci_u32" => {
            meaning!(|a: u32, b: u32, c: u32| subtract(b, a, c))
        }
        "add3_u32" => meaning!(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "add_nc_u64" => meaning!(|a: u64, b: u64| a.wrapping_add(b), LowDword),
        "sub_nc_u64" => meaning!(|a: u64, b: u64| a.wrapping_sub(b), LowDword),

        "mul_lo_u32" | "mul_lo_i32" => meaning!(|a: u32, b: u32| a.wrapping_mul(b)),
        "mul_hi_u32" => meaning!(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => meaning!(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u64" => meaning!(|a: u64, b: u64| a.wrapping_mul(b), LowDword),
        "mul_u32_u24" => meaning!(|a: u32, b: u32| unsigned_24(a).wrapping_mul(unsigned_24(b))),
        "mul_i32_i24" => meaning!(|a: i32, b: i32| signed_24(a).wrapping_mul(signed_24(b))),
        "mul_hi_u32_u24" => {
            meaning!(|a: u32, b: u32| ((u64::from(unsigned_24(a)) * u64::from(unsigned_24(b))) >> 32) as u32)
        }
        "mul_hi_i32_i24" => {
            meaning!(|a: i32, b: i32| ((i64::from(signed_24(a)) * i64::from(signed_24(b))) >> 32) as i32)
        }
        "mad_u32" => meaning!(|a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c)),
        "mad_u32_u24" => {
            meaning!(|a: u32, b: u32, c: u32| unsigned_24(a).wrapping_mul(unsigned_24(b)).wrapping_add(c))
        }
        "mad_i32_i24" => {
            meaning!(|a: i32, b: i32, c: i32| signed_24(a).wrapping_mul(signed_24(b)).wrapping_add(c))
        }
        "mad_u32_u16" => meaning!(|a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c)),
        "mad_i32_i16" => meaning!(|a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).wrapping_add(c)),
        "mad_u64_u32" | "mad_co_u64_u32" | "mad_nc_u64_u32" => {
            meaning!(|a: u32, b: u32, c: u64| (u64::from(a) * u64::from(b)).wrapping_add(c), LowDword)
        }
        "mad_i64_i32" | "mad_co_i64_i32" | "mad_nc_i64_i32" => {
            meaning!(|a: i32, b: i32, c: i64| (i64::from(a) * i64::from(b)).wrapping_add(c), LowDword)
        }

        "and_b32" => meaning!(|a: u32, b: u32| a & b),
        "or_b32" => meaning!(|a: u32, b: u32| a | b),
        "xor_b32" => meaning!(|a: u32, b: u32| a ^ b),
        "xnor_b32" => meaning!(|a: u32, b: u32| !(a ^ b)),
        "not_b32" => meaning!(|a: u32| !a),
        "or3_b32" => meaning!(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => meaning!(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => meaning!(|a: u32, b: u32, c: u32| a & b | c),
        "xad_u32" => meaning!(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "bfi_b32" => meaning!(|a: u32, b: u32, c: u32| a & b | !a & c),
        // Not an opcode: any function of two sources, by the four bits of its table. The first source picks the upper two.
        "truth_table" => meaning!(|a: u32, b: u32, table: u32| {
            let row = |place: u32| (table >> place & 1).wrapping_neg();
            !a & !b & row(0) | !a & b & row(1) | a & !b & row(2) | a & b & row(3)
        }),

        // Nor is this: what a register adds to a scalar base on gfx125x. LLVM 22 puts both signed and unsigned ones there.
        "scaled_offset" => meaning!(|a: AtMost<0x7fff_ffff>, b: u32| u64::from(a.0) * u64::from(b)),

        "lshlrev_b32" => meaning!(|a: u32, b: u32| b.wrapping_shl(a)),
        "lshrrev_b32" => meaning!(|a: u32, b: u32| b.wrapping_shr(a)),
        "ashrrev_i32" => meaning!(|a: u32, b: i32| b.wrapping_shr(a)),
        "lshlrev_b64" => meaning!(|a: u32, b: u64| b.wrapping_shl(a), ShiftedLeft),
        "lshrrev_b64" => meaning!(|a: u32, b: u64| b.wrapping_shr(a)),
        "ashrrev_i64" => meaning!(|a: u32, b: i64| b.wrapping_shr(a)),
        "lshl_add_u32" => meaning!(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        "add_lshl_u32" => meaning!(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
        "lshl_or_b32" => meaning!(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        "lshl_add_u64" => {
            meaning!(|a: u64, b: AtMost<4>, c: u64| a.wrapping_shl(b.0).wrapping_add(c), LowDword)
        }
        "alignbit_b32" => {
            meaning!(|a: u32, b: u32, c: u32| ((u64::from(a) << 32 | u64::from(b)) >> (c & 31)) as u32)
        }
        "bfe_u32" => meaning!(|a: u32, b: u32, c: u32| a.wrapping_shr(b) & low_bits(c)),
        "bfe_i32" => meaning!(|a: i32, b: u32, c: u32| {
            let sign = (1_u32 << (c & 31)) >> 1;
            (a.wrapping_shr(b) as u32 & low_bits(c) ^ sign).wrapping_sub(sign)
        }),
        "bfm_b32" => meaning!(|a: u32, b: u32| low_bits(a).wrapping_shl(b)),
        "perm_b32" => meaning!(|a: u32, b: u32, c: u32| {
            u32::from_le_bytes(
                c.to_le_bytes().map(|byte| permuted_byte(u64::from(a) << 32 | u64::from(b), byte)),
            )
        }),

        "min_u32" => meaning!(|a: u32, b: u32| a.min(b)),
        "max_u32" => meaning!(|a: u32, b: u32| a.max(b)),
        "min_i32" => meaning!(|a: i32, b: i32| a.min(b)),
        "max_i32" => meaning!(|a: i32, b: i32| a.max(b)),
        "min_u64" => meaning!(|a: u64, b: u64| a.min(b)),
        "max_u64" => meaning!(|a: u64, b: u64| a.max(b)),
        "min_i64" => meaning!(|a: i64, b: i64| a.min(b)),
        "max_i64" => meaning!(|a: i64, b: i64| a.max(b)),
        "min3_u32" => meaning!(|a: u32, b: u32, c: u32| a.min(b).min(c)),
        "max3_u32" => meaning!(|a: u32, b: u32, c: u32| a.max(b).max(c)),
        "min3_i32" => meaning!(|a: i32, b: i32, c: i32| a.min(b).min(c)),
        "max3_i32" => meaning!(|a: i32, b: i32, c: i32| a.max(b).max(c)),
        "med3_u32" => meaning!(|a: u32, b: u32, c: u32| a.min(b).max(a.max(b).min(c))),
        "med3_i32" => meaning!(|a: i32, b: i32, c: i32| a.min(b).max(a.max(b).min(c))),
        "minmax_u32" => meaning!(|a: u32, b: u32, c: u32| a.min(b).max(c)),
        "maxmin_u32" => meaning!(|a: u32, b: u32, c: u32| a.max(b).min(c)),
        "minmax_i32" => meaning!(|a: i32, b: i32, c: i32| a.min(b).max(c)),
        "maxmin_i32" => meaning!(|a: i32, b: i32, c: i32| a.max(b).min(c)),
        "sad_u32" => meaning!(|a: u32, b: u32, c: u32| a.abs_diff(b).wrapping_add(c)),

        "ffbh_u32" | "clz_i32_u32" => meaning!(|a: u32| found(a.leading_zeros(), 32)),
        "ffbl_b32" | "ctz_i32_b32" => meaning!(|a: u32| found(a.trailing_zeros(), 32)),
        "ffbh_i32" | "cls_i32" => meaning!(|a: i32| found((a ^ a >> 31).leading_zeros(), 32)),
        "bfrev_b32" => meaning!(|a: u32| a.reverse_bits()),
        "bcnt_u32_b32" => meaning!(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "mbcnt_lo_u32_b32" => {
            meaning!(|a: u32, b: u32, lane: u32| (a & if lane < 32 { low_bits(lane) } else { !0 })
                .count_ones()
                .wrapping_add(b))
        }
        "mbcnt_hi_u32_b32" => {
            meaning!(|a: u32, b: u32, lane: u32| (a & low_bits(lane.saturating_sub(32)))
                .count_ones()
                .wrapping_add(b))
        }
        _ => return of_16_bits(name).or_else(|| floats::meaning_of(name)),
    })
}

fn of_16_bits(name: &str) -> Option<&'static Meaning> {
    Some(match name {
        "add_u16" | "add_nc_u16" | "add_i16" | "add_nc_i16" => meaning!(|a: u16, b: u16| a.wrapping_add(b)),
        "sub_u16" | "sub_nc_u16" | "sub_i16" | "sub_nc_i16" => meaning!(|a: u16, b: u16| a.wrapping_sub(b)),
        "subrev_u16" => meaning!(|a: u16, b: u16| b.wrapping_sub(a)),
        "mul_lo_u16" => meaning!(|a: u16, b: u16| a.wrapping_mul(b)),
        "mad_u16" | "mad_i16" | "mad_legacy_u16" | "mad_legacy_i16" => {
            meaning!(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c))
        }
        "lshlrev_b16" => meaning!(|a: u16, b: u16| b.wrapping_shl(a.into())),
        "lshrrev_b16" => meaning!(|a: u16, b: u16| b.wrapping_shr(a.into())),
        "ashrrev_i16" => meaning!(|a: u16, b: i16| b.wrapping_shr(a.into())),
        "mov_b16" => meaning!(|a: u16| a),
        "not_b16" => meaning!(|a: u16| !a),
        "and_b16" => meaning!(|a: u16, b: u16| a & b),
        "or_b16" => meaning!(|a: u16, b: u16| a | b),
        "xor_b16" => meaning!(|a: u16, b: u16| a ^ b),
        "min_u16" => meaning!(|a: u16, b: u16| a.min(b)),
        "max_u16" => meaning!(|a: u16, b: u16| a.max(b)),
        "min_i16" => meaning!(|a: i16, b: i16| a.min(b)),
        "max_i16" => meaning!(|a: i16, b: i16| a.max(b)),
        "cvt_u32_u16" => meaning!(|a: u16| u32::from(a)),
        "cvt_i32_i16" => meaning!(|a: i16| i32::from(a)),
        _ => return None,
    })
}

/// The name is like `lt_i32`.
pub(super) fn compare(name: &str) -> Option<&'static Meaning> {
    let (relation, data_type) = name.split_once('_')?;
    Some(match data_type {
        "u16" => comparison!(relation, u16),
        "i16" => comparison!(relation, i16),
        "u32" => comparison!(relation, u32),
        "i32" => comparison!(relation, i32),
        "u64" => comparison!(relation, u64),
        "i64" => comparison!(relation, i64),
        "f16" => comparison!(relation, Half),
        "f32" => comparison!(relation, f32),
        "f64" => comparison!(relation, f64),
        _ => return None,
    })
}
