//! C's four layouts of a floating-point number. The decimal digits are the standard library's, which are exact.

/// `value` has no sign, and `letter` is one of `aefg`. With `alternative`, which is `#`, there is always a point.
pub(super) fn magnitude(value: f64, letter: u8, precision: Option<usize>, alternative: bool) -> String {
    if !value.is_finite() {
        return if value.is_nan() { "nan" } else { "inf" }.into();
    }
    let decimals = precision.unwrap_or(6);
    let (mut digits, exponent) = match letter {
        b'a' => hexadecimal(value, precision),
        b'e' => with_exponent(scientific(value, decimals)),
        b'f' => (format!("{value:.decimals$}"), String::new()),
        _ => general(value, decimals.max(1)),
    };
    let is_shortest = letter == b'g' && !alternative || letter == b'a' && precision.is_none();
    if is_shortest && digits.contains('.') {
        digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
    }
    if alternative && !digits.contains('.') {
        digits.push('.');
    }
    digits + &exponent
}

fn scientific(value: f64, decimals: usize) -> (String, i32) {
    let text = format!("{value:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    (digits.into(), exponent.parse().unwrap_or(0))
}

fn with_exponent((digits, exponent): (String, i32)) -> (String, String) {
    (digits, format!("e{exponent:+03}"))
}

fn general(value: f64, significant: usize) -> (String, String) {
    let (digits, exponent) = scientific(value, significant - 1);
    match usize::try_from(significant as i32 - 1 - exponent) {
        Ok(decimals) if exponent >= -4 => (format!("{value:.decimals$}"), String::new()),
        _ => with_exponent((digits, exponent)),
    }
}

/// As in glibc, a subnormal number starts with 0, and one that rounds up may start with 2.
fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let (biased, fraction) = ((value.to_bits() >> 52) as i32, value.to_bits() & ((1 << 52) - 1));
    let exponent = if value == 0.0 { 0 } else { biased.max(1) - 1023 };
    let wanted = precision.unwrap_or(DIGITS);
    let kept = wanted.min(DIGITS);
    // Both the significand and its quotient by a power of two are exact as floats.
    let significand = (u64::from(biased != 0) << 52 | fraction) as f64;
    let rounded = (significand / (1_u64 << (4 * (DIGITS - kept))) as f64).round_ties_even() as u64;
    let mut digits = format!("{rounded:0length$x}", length = kept + 1) + &"0".repeat(wanted - kept);
    if wanted > 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{exponent:+}"))
}

/// IEEE 754's binary16.
pub(super) fn from_half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 0x1f), f64::from(bits & 0x3ff));
    let magnitude = match exponent {
        0 => fraction * 2_f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2_f64.powi(exponent - 25),
    };
    magnitude.copysign(if bits >> 15 == 0 { 1.0 } else { -1.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are from C11 7.21.6.1, and for `a` from glibc's `printf`.
    #[test]
    fn ties_go_to_the_even_digit_and_carries_change_the_layout() {
        let cases = [
            (2.5, b'f', Some(0), "2"),
            (0.375, b'f', Some(2), "0.38"),
            (2.5, b'e', Some(0), "2e+00"),
            (1e100, b'e', Some(1), "1.0e+100"),
            (999_999.5, b'g', None, "1e+06"),
            (100_000.0, b'g', None, "100000"),
            (0.000_099_999_99, b'g', None, "0.0001"),
            (0.0, b'g', None, "0"),
            (1.5, b'a', Some(0), "2p+0"),
            (1.031_25, b'a', Some(1), "1.0p+0"),
            (5e-324, b'a', None, "0.0000000000001p-1022"),
            (0.0, b'a', None, "0p+0"),
        ];
        for (value, letter, precision, text) in cases {
            assert_eq!(magnitude(value, letter, precision, false), text);
        }
        // glibc gives `1.e+06`.
        assert_eq!(magnitude(999_999.5, b'g', None, true), "1.00000e+06");
    }

    #[test]
    fn halves_have_their_values() {
        let values = [0x3c00, 0xc100, 0x7bff, 0x0001, 0xfc00].map(from_half);
        assert_eq!(values, [1.0, -2.5, 65504.0, 2_f64.powi(-24), f64::NEG_INFINITY]);
        assert!(from_half(0x7e00).is_nan());
    }
}
