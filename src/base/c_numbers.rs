//! Numbers as the C library reads them, for predicting what ROCr makes of a variable.

/// C's `isspace`, which unlike Rust's `is_ascii_whitespace` has the vertical tab.
pub(crate) fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

/// Whether it is negative, and what follows the sign.
fn sign(text: &str) -> (bool, &str) {
    let text = text.trim_start_matches(is_space);
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

/// The leading digits' value, which is `None` past 64 bits, and the rest. There must be a digit.
fn digits(text: &str, radix: u32) -> Option<(Option<u64>, &str)> {
    let (digits, rest) = text.split_at(text.find(|it: char| !it.is_digit(radix)).unwrap_or(text.len()));
    (!digits.is_empty()).then(|| (u64::from_str_radix(digits, radix).ok(), rest))
}

/// `sscanf`'s `%u`: the number, and what follows it.
pub(crate) fn scan_unsigned(text: &str) -> Option<(u32, &str)> {
    let (is_negative, text) = sign(text);
    let (value, rest) = digits(text, 10)?;
    Some((value.map_or(u64::MAX, |it| if is_negative { it.wrapping_neg() } else { it }) as u32, rest))
}

/// `strtol` with base 0, stored in an `int`, if it takes the whole text.
pub(crate) fn whole_int(text: &str) -> Option<i32> {
    let (is_negative, text) = sign(text);
    let (text, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    let (value, rest) = digits(text, radix)?;
    let value = i128::from(value.unwrap_or(u64::MAX)) * if is_negative { -1 } else { 1 };
    rest.is_empty().then_some(value.clamp(i64::MIN.into(), i64::MAX.into()) as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// By C17, 7.22.1.4, with a `long` of 64 bits.
    #[test]
    fn they_wrap_and_saturate_as_in_c() {
        let scanned = [" +010.3", "-1", "4294967297x", "18446744073709551616", "x", "- 1"].map(scan_unsigned);
        let most = Some((u32::MAX, ""));
        assert_eq!(scanned, [Some((10, ".3")), most, Some((1, "x")), most, None, None]);
        let whole =
            ["010", "0X1f", "-0", "4294967297", "99999999999999999999", "08", "0x", "1 "].map(whole_int);
        assert_eq!(whole, [Some(8), Some(31), Some(0), Some(1), Some(-1), None, None, None]);
    }
}
