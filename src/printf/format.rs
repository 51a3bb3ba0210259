//! One call: a format, and its arguments as HIP or OpenCL lays them out.

use super::conversion::{Conversion, Count, Specification, take_while};
use super::float::from_half;
use crate::base::limits;

const WORD: usize = 8;

/// The arguments that are left.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arguments<'a> {
    pub(super) bytes: &'a [u8],
    /// OpenCL states the size of each. In HIP each takes a word, and a string as many as hold it and its NUL.
    pub(super) sizes: Option<&'a [u32]>,
}

impl<'a> Arguments<'a> {
    fn in_words(bytes: &'a [u8]) -> Self {
        Self { bytes, sizes: None }
    }

    fn value(&mut self) -> Option<&'a [u8]> {
        let size = match &mut self.sizes {
            Some(sizes) => *sizes.split_off_first()? as usize,
            None => WORD,
        };
        self.bytes.split_off(..size)
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let until_nul = |mut bytes| take_while(&mut bytes, |byte| *byte != 0);
        if self.sizes.is_some() {
            return self.value().map(until_nul);
        }
        let text = until_nul(Some(self.bytes).filter(|bytes| !bytes.is_empty())?);
        self.bytes = self.bytes.get((text.len() + 1).next_multiple_of(WORD)..).unwrap_or_default();
        Some(text)
    }

    fn count(&mut self, count: Count) -> Option<i64> {
        match count {
            Count::Given(number) => Some(number.try_into().unwrap_or(i64::MAX)),
            Count::Star => Some((word(self.value()?) as i32).into()),
        }
    }
}

fn word(bytes: &[u8]) -> u64 {
    bytes.iter().take(WORD).rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
}

/// HIP's layout of a call whose format is its first string. Says whether `out` has got all of the text.
pub(crate) fn format_message(message: &[u8], out: &mut Vec<u8>) -> bool {
    let mut arguments = Arguments::in_words(message);
    format(arguments.string().unwrap_or_default(), arguments, out)
}

/// Whether such a message is the one that HIP's `assert` sends before it traps.
pub(crate) fn is_assertion(message: &[u8]) -> bool {
    message.starts_with(b"%s:%u: %s: Device-side assertion `%s' failed.\n\0")
}

/// Replaces what `out` holds. Says whether it has got all of the text.
pub(super) fn format(mut format: &[u8], mut arguments: Arguments, out: &mut Vec<u8>) -> bool {
    let is_opencl = arguments.sizes.is_some();
    out.clear();
    while out.len() <= limits::PRINTF_CALL_BYTES {
        out.extend(take_while(&mut format, |byte| *byte != b'%'));
        let start = format;
        let Some(_) = format.split_off_first() else { break };
        let specification = Specification::parse(&mut format, is_opencl);
        let as_written = &start[..start.len() - format.len()];
        match specification.letter {
            Some(b'%') => out.push(b'%'),
            // HIP stops at a conversion that has no argument, and OpenCL prints it.
            _ if !is_opencl && arguments.bytes.is_empty() => break,
            Some(letter) if b"diouxXcpaAeEfFgGsn".contains(&letter) => {
                if convert(&specification, letter, &mut arguments, out).is_none() && is_opencl {
                    out.extend(as_written);
                }
            }
            None if !is_opencl => {}
            _ => out.extend(as_written),
        }
    }
    let is_whole = out.len() <= limits::PRINTF_CALL_BYTES;
    out.truncate(limits::PRINTF_CALL_BYTES);
    is_whole
}

/// `None` if an argument is missing, or has no size that the conversion can take.
fn convert(
    specification: &Specification,
    letter: u8,
    arguments: &mut Arguments,
    out: &mut Vec<u8>,
) -> Option<()> {
    let Specification { mut flags, width, precision, elements, bits, .. } = *specification;
    let width = arguments.count(width)?;
    flags.left |= width < 0;
    let precision = match precision {
        Some(precision) => arguments.count(precision)?.try_into().ok(),
        None => None,
    };
    let conversion = Conversion { flags, width: width.unsigned_abs() as usize, precision, letter };
    if letter == b's' {
        return arguments.string().map(|text| conversion.string(out, text));
    }
    let value = arguments.value()?;
    // `%n` would write through a pointer of the device's.
    if letter == b'n' {
        return Some(());
    }
    // A vector of three takes the room of four.
    let size = Some(value.len() / elements.next_power_of_two()).filter(|size| [1, 2, 4, 8].contains(size))?;
    let is_int = arguments.sizes.is_none() && letter != b'p';
    let bits = bits.unwrap_or(if is_int { 32 } else { 64 }).min(8 * size as u32);
    for (index, element) in value.chunks(size).take(elements).map(word).enumerate() {
        out.extend((index > 0).then_some(b','));
        match size {
            _ if b"diouxXcp".contains(&letter) => conversion.integer(out, element, bits),
            8 => conversion.float(out, f64::from_bits(element)),
            4 => conversion.float(out, f32::from_bits(element as u32).into()),
            _ => conversion.float(out, from_half(element as u16)),
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(format: &str, bytes: &[u8], sizes: Option<&[u32]>) -> String {
        let mut out = Vec::new();
        assert!(super::format(format.as_bytes(), Arguments { bytes, sizes }, &mut out));
        String::from_utf8(out).unwrap()
    }

    fn hip(format: &str, words: &[i64]) -> String {
        text(format, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())), None)
    }

    const AB: i64 = 0x6261;

    /// HIP skips as many bytes as it has printed, and so loses its place in these.
    #[test]
    fn a_string_takes_its_own_length_however_it_is_printed() {
        assert_eq!(hip("%10s|%d", &[AB, 7]), "        ab|7");
        assert_eq!(hip("%.1s|%d", &[0x6161_6161_6161_6161, AB, 7]), "a|7");
    }

    #[test]
    fn what_c_leaves_undefined_reads_nothing_else() {
        assert_eq!(hip("%s", &[0x6161_6161_6161_6161]), "aaaaaaaa");
        assert_eq!(hip("%y %1$d %v2d %d", &[7]), "%y %1$d %v2d 7");
        assert_eq!(hip("a%nb%d", &[0x1000, 7]), "ab7");
        assert_eq!(hip("%Lf %ls", &[1.5_f64.to_bits() as i64, AB]), "1.500000 ab");
        assert_eq!(hip("a%-5", &[7]), "a");
    }

    #[test]
    fn widths_and_precisions_have_a_limit() {
        for (format, star) in [("%99999999999999999999999d", 1), ("%*d", i32::MIN), ("%.*d", i32::MAX)] {
            assert_eq!(hip(format, &[star.into(), 1]).len(), limits::PRINTF_FIELD, "{format}");
        }
        for (letter, more) in [('f', 2), ('e', 6), ('g', 1), ('a', 7)] {
            let printed = hip(&format!("%#.999999{letter}"), &[1_f64.to_bits() as i64]);
            assert_eq!(printed.len(), limits::PRINTF_FIELD + more, "{letter}");
        }
    }

    #[test]
    fn a_call_is_cut_at_its_limit() {
        let (wide, mut out) = ("%4096d".repeat(5000), Vec::new());
        assert!(!format(wide.as_bytes(), Arguments::in_words(&[0; 5000 * WORD]), &mut out));
        assert_eq!(out.len(), limits::PRINTF_CALL_BYTES);
    }

    /// The first two are the examples of OpenCL C 3.0, 6.15.14.2.
    #[test]
    fn opencl_follows_its_specification() {
        let floats = [1_f32, 2.0, 3.0, 4.0].map(f32::to_le_bytes).concat();
        assert_eq!(text("f4 = %2.2v4hlf\n", &floats, Some(&[16])), "f4 = 1.00,2.00,3.00,4.00\n");
        assert_eq!(text("uc = %#v4hhx", &[0xfa, 0xfb, 0xfc, 0xfd], Some(&[4])), "uc = 0xfa,0xfb,0xfc,0xfd");
        assert_eq!(text("%v3hhd", &[1, 0xff, 3, 9], Some(&[4])), "1,-1,3");
        // The compiler widens a `char2`.
        assert_eq!(text("%v2hhd", &[0xff, 0, 0, 0, 2, 0, 0, 0], Some(&[8])), "-1,2");
        assert_eq!(text("%v2hf", &[0, 0x3c, 0, 0xfc], Some(&[4])), "1.000000,-inf");
        assert_eq!(text("% d%%[%s]", &[7, 0, 0, 0, 0, 0xff, 0xff, 0xff], Some(&[4, 4])), " 7%[]");
        assert_eq!(text("%*d", &[3, 0, 0, 0, 7, 0, 0, 0], Some(&[4, 4])), "  7");
        assert_eq!(text("%v16d %d %d %", &[0; 4], Some(&[4, 0])), "%v16d %d %d %");
    }
}
