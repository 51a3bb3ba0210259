//! The floating-point arithmetic of integer division, and of tests such as whether a GEMM's alpha is 0. All of it rounds as IEEE 754 says, except for the
//! reciprocals.

use super::{Half, Meaning, Number, meaning};

/// The guides promise 1 unit in the last place of a single, and as much, which is 2^29 units, of a double.
const DOUBLE_RECIPROCAL_UNITS: i64 = 1 << 29;

/// A power of two has an exact reciprocal.
fn reciprocal(value: f32, nudge: i32) -> f32 {
    let nudge = if value.to_bits() << 9 == 0 { 0 } else { nudge };
    f32::from_bits(value.recip().to_bits().wrapping_add_signed(nudge))
}

fn double_reciprocal(value: f64, nudge: i32) -> f64 {
    let nudge = if value.to_bits() << 12 == 0 { 0 } else { i64::from(nudge) * DOUBLE_RECIPROCAL_UNITS };
    f64::from_bits(value.recip().to_bits().wrapping_add_signed(nudge))
}

/// The product is rounded, and flushed if it is denormal.
fn multiply_then_add(a: f32, b: f32, c: f32) -> f32 {
    if (a * b).is_plain() { a * b + c } else { f32::NAN }
}

/// A reciprocal takes the units to move it by as its second source.
pub(super) fn meaning_of(name: &str) -> Option<&'static Meaning> {
    Some(match name {
        "cvt_f32_u32" => meaning!(|a: u32| a as f32),
        "cvt_f32_i32" => meaning!(|a: i32| a as f32),
        "cvt_f32_ubyte0" => meaning!(|a: u32| f32::from(a as u8)),
        "cvt_f32_ubyte1" => meaning!(|a: u32| f32::from((a >> 8) as u8)),
        "cvt_f32_ubyte2" => meaning!(|a: u32| f32::from((a >> 16) as u8)),
        "cvt_f32_ubyte3" => meaning!(|a: u32| f32::from((a >> 24) as u8)),
        "cvt_f32_f16" => meaning!(|a: Half| a.0),
        "cvt_u32_f32" => meaning!(|a: f32| a as u32),
        "cvt_i32_f32" => meaning!(|a: f32| a as i32),
        "trunc_f32" => meaning!(|a: f32| a.trunc()),
        "floor_f32" => meaning!(|a: f32| a.floor()),
        "ceil_f32" => meaning!(|a: f32| a.ceil()),
        "add_f32" => meaning!(|a: f32, b: f32| a + b),
        "sub_f32" => meaning!(|a: f32, b: f32| a - b),
        "mul_f32" => meaning!(|a: f32, b: f32| a * b),
        "fma_f32" | "fmac_f32" | "fmamk_f32" | "fmaak_f32" => {
            meaning!(|a: f32, b: f32, c: f32| a.mul_add(b, c))
        }
        "mad_f32" | "mac_f32" | "madmk_f32" | "madak_f32" => {
            meaning!(|a: f32, b: f32, c: f32| multiply_then_add(a, b, c))
        }
        "rcp_f32" | "rcp_iflag_f32" | "s_rcp_f32" => meaning!(|a: f32, nudge: i32| reciprocal(a, nudge)),
        "cvt_f64_u32" => meaning!(|a: u32| f64::from(a)),
        "cvt_u32_f64" => meaning!(|a: f64| a as u32),
        "mul_f64" => meaning!(|a: f64, b: f64| a * b),
        "rcp_f64" => meaning!(|a: f64, nudge: i32| double_reciprocal(a, nudge)),
        _ => return None,
    })
}
