//! Arguments as people type them.

use std::str::FromStr;

use super::{DryRunArgument, Value};
use crate::base::parse::ParseError;

const DEEPEST_STRUCT: usize = 16;

const FORMS: &str = "is no argument; write a number, `null`, `buffer:BYTES`, `lds:BYTES`, `unknown`, or a struct as \
    `{MEMBER, ...}`";

/// Rust's and C's, each before any that it ends with.
const INTEGER_SUFFIXES: [(&str, u8); 15] = [
    ("i8", 1),
    ("u8", 1),
    ("i16", 2),
    ("u16", 2),
    ("i32", 4),
    ("u32", 4),
    ("i64", 8),
    ("u64", 8),
    ("ull", 8),
    ("llu", 8),
    ("ll", 8),
    ("ul", 8),
    ("lu", 8),
    ("l", 8),
    ("u", 4),
];
const FLOAT_SUFFIXES: [(&str, u8); 5] = [("bf16", 2), ("f16", 2), ("f32", 4), ("f64", 8), ("f", 4)];

/// Takes any letter case, and spaces around each part.
impl FromStr for DryRunArgument {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        value(&text.to_lowercase(), 0).map(Self)
    }
}

fn value(text: &str, depth: usize) -> Result<Value, ParseError> {
    let text = text.trim();
    let refuse = |problem: &str| ParseError::of(text, problem);
    if let Some(members) = text.strip_prefix('{') {
        let members =
            members.strip_suffix('}').ok_or_else(|| refuse("lacks its `}`; put a struct in quotes"))?;
        if depth == DEEPEST_STRUCT {
            return Err(refuse("lies in too many other structs"));
        }
        if has_thousands(members) {
            return Err(refuse(
                "has a comma that may part thousands or members; write `4000` or `4_000`, or put a space after it",
            ));
        }
        return split_members(members)
            .map(|member| value(member, depth + 1))
            .collect::<Result<_, _>>()
            .map(Value::Struct);
    }
    let bytes = |size: &str| {
        let bytes = whole_number(&without_separators(size)).and_then(|bytes| u64::try_from(bytes).ok());
        bytes.ok_or_else(|| refuse("needs a size in bytes, such as 4096, 0x1000, 4KiB or 1024*4"))
    };
    match text.split_once([':', '=']).map_or((text, ""), |(kind, size)| (kind.trim(), size)) {
        ("buffer", size) => bytes(size).map(Value::Buffer),
        ("lds", size) => bytes(size).map(Value::Lds),
        ("null" | "nullptr" | "none", "") => Ok(Value::Null),
        ("unknown" | "?" | "...", "") => Ok(Value::Unknown),
        (truth @ ("true" | "false"), "") => {
            Ok(Value::Integer { value: (truth == "true").into(), bytes: Some(1) })
        }
        _ => number(&without_separators(text)).ok_or_else(|| refuse(FORMS)),
    }
}

fn split_members(members: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_isize;
    let is_own_comma = move |character| {
        depth += isize::from(character == '{') - isize::from(character == '}');
        character == ',' && depth == 0
    };
    members.trim_end().split_terminator(is_own_comma)
}

fn has_thousands(members: &str) -> bool {
    members.match_indices(',').any(|(at, _)| {
        let before = members[..at].bytes().rev().take_while(u8::is_ascii_digit).count();
        (1..=3).contains(&before) && members[at + 1..].bytes().take_while(u8::is_ascii_digit).count() == 3
    })
}

/// A comma may only part thousands, as it does in our own messages.
fn without_separators(text: &str) -> String {
    let is_thousand = |group: &str| group.bytes().take_while(u8::is_ascii_digit).count() == 3;
    let has_thousands = text.split(',').skip(1).all(is_thousand);
    let joined =
        text.replace(|character| matches!(character, '_' | '\'') || character == ',' && has_thousands, "");
    joined.trim().into()
}

fn number(text: &str) -> Option<Value> {
    let split = |suffixes: &[(&str, u8)]| {
        let suffixed =
            suffixes.iter().find_map(|(suffix, bytes)| Some((text.strip_suffix(suffix)?, Some(*bytes))));
        suffixed.unwrap_or((text, None))
    };
    let (digits, bytes) = split(&INTEGER_SUFFIXES);
    if let Some(value) = whole_number(digits) {
        return Some(Value::Integer { value, bytes });
    }
    let (digits, bytes) = if text.ends_with("inf") { (text, None) } else { split(&FLOAT_SUFFIXES) };
    let value: f64 = digits.parse().ok()?;
    let may_be_integer = bytes.is_none() && !digits.contains('.') && value.fract() == 0.0;
    Some(if may_be_integer { Value::Scientific(value) } else { Value::Float { value, bytes } })
}

/// A product of terms, each of which may have a unit, such as `3*4KiB`, or a shift, such as `1<<20`.
fn whole_number(text: &str) -> Option<i128> {
    let (product, shift) = text.split_once("<<").unwrap_or((text, "0"));
    let product =
        product.split('*').try_fold(1_i128, |product, factor| product.checked_mul(term(factor.trim())?))?;
    product.checked_mul(2_i128.checked_pow(shift.trim().parse().ok()?)?)
}

/// Units are powers of 1,024 however they are spelt, as in ROCm's own documents.
fn term(text: &str) -> Option<i128> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text.trim_start_matches('+')), |rest| (-1, rest));
    for (prefix, radix) in [("0x", 16), ("0b", 2)] {
        if let Some(digits) = text.strip_prefix(prefix).filter(|digits| !digits.is_empty()) {
            return u64::from_str_radix(digits, radix).ok().map(|value| sign * i128::from(value));
        }
    }
    let (digits, unit) =
        text.split_at(text.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(text.len()));
    let unit = unit.trim_start().trim_end_matches("ytes").trim_end_matches('b').trim_end_matches('i');
    let scale = 1_i128 << (10 * ["", "k", "m", "g", "t"].iter().position(|known| *known == unit)?);
    let (whole, fraction) = digits.split_once('.').filter(|_| scale > 1).unwrap_or((digits, ""));
    let scaled = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(sign * scale)?;
    Some(scaled / 10_i128.checked_pow(fraction.len().try_into().ok()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Value {
        text.parse::<DryRunArgument>().unwrap_or_else(|error| panic!("{error}")).0
    }

    #[test]
    fn each_way_to_write_a_number_gives_its_value() {
        for text in
            ["1048576", " +1_048_576\r\n", "1,048,576", "1'048'576", "0X100000", "1<<20", "1024 * 1024", "1M"]
        {
            assert_eq!(parsed(text), Value::Integer { value: 1 << 20, bytes: None }, "{text}");
        }
        assert_eq!(parsed("-0x1f"), Value::Integer { value: -31, bytes: None });
        assert_eq!(parsed("0b101ULL"), Value::Integer { value: 5, bytes: Some(8) });
        assert_eq!(parsed("7_i16"), Value::Integer { value: 7, bytes: Some(2) });
        assert_eq!(parsed("-2.5F"), Value::Float { value: -2.5, bytes: Some(4) });
        assert_eq!(parsed("2."), Value::Float { value: 2.0, bytes: None });
        assert_eq!(parsed("1e-1"), Value::Float { value: 0.1, bytes: None });
        assert_eq!(parsed("-inf"), Value::Float { value: f64::NEG_INFINITY, bytes: None });
        assert_eq!(parsed("1e6"), Value::Scientific(1_000_000.0));
    }

    #[test]
    fn each_way_to_write_a_size_gives_its_bytes() {
        for size in
            ["1572864", "1,572,864 bytes", "0x180000", "1536K", "1536 KiB", "1.5MB", "1.5Mi", "3*512k"]
        {
            assert_eq!(parsed(&format!("Buffer: {size}")), Value::Buffer(3 << 19), "{size}");
        }
        assert_eq!(parsed("buffer:0B"), Value::Buffer(0));
    }

    #[test]
    fn structs_nest() {
        let inner = Value::Struct(vec![Value::Null, Value::Integer { value: 1, bytes: Some(1) }]);
        assert_eq!(
            parsed("{buffer:8, {NULL,true}, ..., }"),
            Value::Struct(vec![Value::Buffer(8), inner, Value::Unknown])
        );
        assert_eq!(parsed("{ }"), Value::Struct(vec![]));
    }

    #[test]
    fn what_is_no_argument_is_told_why() {
        let deep = "{".repeat(100_000) + &"}".repeat(100_000);
        for (text, why) in [
            ("", "is no argument"),
            ("1,2", "is no argument"),
            ("1 2", "is no argument"),
            ("--1", "is no argument"),
            ("bufer:4", "`buffer:BYTES`"),
            ("buffer", "needs a size"),
            ("buffer:-1", "needs a size"),
            ("buffer:1.5", "needs a size"),
            ("buffer:1<<200", "needs a size"),
            ("{buffer:4,000, 1}", "may part thousands"),
            ("{1, 2", "lacks its `}`"),
            ("{1,, 2}", "is no argument"),
            (&deep, "too many"),
        ] {
            let error = text.parse::<DryRunArgument>().unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
        }
    }
}
