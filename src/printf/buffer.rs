//! The records of a printf buffer, and the table of formats that they refer to.

use std::collections::HashMap;
use std::str;

use super::Printed;
use super::format::{Arguments, format, format_message};
use crate::base::bytes::number;
use crate::base::limits;
use crate::base::name::Name;
use crate::base::text::exact_size;
use crate::error::{Error, Result};

/// Reads the buffer that OpenCL's `printf` writes to, or HIP's with `-mprintf-kind=buffered`. It needs no GPU.
///
/// [`Queue::dispatch`](crate::Queue::dispatch) does this by itself. This is for a program that supplies
/// [`Service::Printf`](crate::Service::Printf). Such a buffer starts with two `u32`: the bytes of records so far, which
/// is 0 before the dispatch, and the bytes that there is room for. The records follow.
///
/// ```
/// use hsa_loader::PrintfDecoder;
///
/// // An object's formats are in `Metadata::printf_formats`.
/// let decoder = PrintfDecoder::new([r"1:1:4:%d apples\n"]);
/// let buffer = [8_u32, 1000, 1, 42].map(u32::to_le_bytes).concat();
/// let mut text = String::new();
/// decoder.decode(&buffer, |printed| text += &printed.to_string())?;
/// assert_eq!(text, "42 apples\n");
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct PrintfDecoder {
    /// OpenCL's, whose ids start at 1.
    by_id: HashMap<u32, Numbered>,
    /// HIP's, which all have the id 0.
    by_hash: HashMap<u64, Box<[u8]>>,
}

#[derive(Clone, Debug)]
struct Numbered {
    sizes: Vec<u32>,
    bytes: usize,
    format: Vec<u8>,
}

/// Bytes of the two numbers at the start of a buffer.
pub(crate) const PRINTF_HEADER_BYTES: usize = 8;

impl PrintfDecoder {
    /// Takes the entries of `amdhsa.printf`. One that is malformed is left out, so a record that names it is an error.
    pub fn new<'a>(formats: impl IntoIterator<Item: Into<Name<'a>>>) -> Self {
        let mut decoder = Self::default();
        for entry in formats {
            decoder.add(entry.into().0);
        }
        decoder
    }

    /// `ID:N:SIZE:…:FORMAT` with N sizes, or `0:0:HASH,FORMAT`.
    fn add(&mut self, mut entry: &[u8]) -> Option<()> {
        let mut decimal = || field(&mut entry, b':')?.parse::<u32>().ok();
        let (id, count) = (decimal()?, decimal()?);
        let sizes: Vec<_> = (0..count).map(|_| decimal()).collect::<Option<_>>()?;
        if id == 0 {
            self.by_hash.insert(u64::from_str_radix(field(&mut entry, b',')?, 16).ok()?, entry.into());
        } else {
            let bytes = sizes.iter().try_fold(0_usize, |sum, size| sum.checked_add(*size as usize))?;
            self.by_id.insert(id, Numbered { sizes, bytes, format: unescaped(entry) });
        }
        Some(())
    }

    /// Calls `print` for each record, in their order. At the first that is damaged, it gives
    /// [`Error::ServiceFailed`].
    pub fn decode(&self, buffer: &[u8], mut print: impl FnMut(Printed)) -> Result<()> {
        let damaged =
            |what| Error::ServiceFailed { message: format!("the printf buffer is damaged: {what}") };
        let used = number::<4>(buffer, 0).unwrap_or(0) as usize;
        let all = buffer.get(PRINTF_HEADER_BYTES..).and_then(|room| room.get(..used));
        let mut records =
            all.ok_or_else(|| damaged(format!("its {used} bytes of records do not fit into it")))?;
        let mut text = Vec::new();
        while !records.is_empty() {
            let at = PRINTF_HEADER_BYTES + used - records.len();
            let (is_stderr, is_whole) = self
                .next_record(&mut records, &mut text)
                .map_err(|what| damaged(format!("the record at byte {at} {what}")))?;
            if !is_whole {
                log::warn!("a kernel's printf is cut at {}", exact_size(limits::PRINTF_CALL_BYTES as u64));
            }
            print(Printed { bytes: &text, is_stderr });
        }
        Ok(())
    }

    /// Says whether the text is for standard error, and whether it is whole.
    fn next_record(&self, records: &mut &[u8], text: &mut Vec<u8>) -> Result<(bool, bool), String> {
        const STDERR: u32 = 1;
        const HASHED: u32 = 2;
        let mut take = |size: usize| records.split_off(..size).ok_or("goes past the last one's end");
        let first = number::<4>(take(4)?, 0).unwrap_or(0) as u32;
        if !self.by_id.is_empty() {
            let entry = self.by_id.get(&first).ok_or_else(|| format!("has the unknown format {first}"))?;
            let arguments = Arguments { bytes: take(entry.bytes)?, sizes: Some(&entry.sizes) };
            return Ok((false, format(&entry.format, arguments, text)));
        }
        // The size counts this word too.
        let body = take(((first >> 2) as usize).checked_sub(4).ok_or("has no size")?)?;
        let is_whole = if first & HASHED == 0 {
            format_message(body, text)
        } else {
            let (hash, bytes) = body.split_first_chunk().ok_or("has no format")?;
            let hash = u64::from_le_bytes(*hash);
            let known = self.by_hash.get(&hash).ok_or_else(|| format!("has the unknown format {hash:#x}"))?;
            format(known, Arguments { bytes, sizes: None }, text)
        };
        Ok((first & STDERR != 0, is_whole))
    }
}

fn field<'a>(entry: &mut &'a [u8], end: u8) -> Option<&'a str> {
    let (text, rest) = entry.split_at(memchr::memchr(end, entry)?);
    *entry = &rest[1..];
    str::from_utf8(text).ok()
}

/// LLVM escapes these in OpenCL's formats, but not the backslash itself.
fn unescaped(mut format: &[u8]) -> Vec<u8> {
    const ESCAPES: [(&[u8], u8); 7] = [
        (br"\72", b':'),
        (br"\a", 7),
        (br"\b", 8),
        (br"\f", 12),
        (br"\n", b'\n'),
        (br"\r", b'\r'),
        (br"\v", 11),
    ];
    let mut bytes = Vec::with_capacity(format.len());
    while let [first, rest @ ..] = format {
        let escape = ESCAPES.iter().find_map(|(escape, byte)| Some((*byte, format.strip_prefix(*escape)?)));
        let byte;
        (byte, format) = escape.unwrap_or((*first, rest));
        bytes.push(byte);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What was printed, and then the error.
    fn decoded(formats: &[&str], words: &[u32]) -> String {
        let header = [4 * words.len() as u32, 0];
        let buffer = Vec::from_iter(header.iter().chain(words).flat_map(|word| word.to_le_bytes()));
        let mut text = String::new();
        let result =
            PrintfDecoder::new(formats.iter().copied()).decode(&buffer, |it| text += &it.to_string());
        text + &result.err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn only_opencl_has_escapes() {
        assert_eq!(decoded(&[r"1:0:a\72b:\t\n"], &[1]), "a:b:\\t\n");
        assert_eq!(decoded(&[r"0:0:ab,a\72b:,\n"], &[12 << 2 | 2, 0xab, 0]), r"a\72b:,\n");
    }

    #[test]
    fn damage_is_named_after_the_records_before_it() {
        let (opencl, hip) = (["1:1:4:%d;", "2:4000000000:4:x", "3:1:4000000000:x", "", "x:y"], ["0:0:ab,7;"]);
        let cases: [(&[&str], &[u32], &str); 7] = [
            (&opencl, &[1, 7, 2], "16 has the unknown format 2"),
            (&opencl, &[1, 7, 3], "16 goes past the last one's end"),
            (&opencl, &[1, 7, 1], "16 goes past the last one's end"),
            (&hip, &[50, 0xab, 0, 0], "20 has no size"),
            (&hip, &[50, 0xab, 0, 4 << 2 | 2], "20 has no format"),
            (&hip, &[50, 0xab, 0, 50, 0xac, 0], "20 has the unknown format 0xac"),
            (&hip, &[50, 0xab, 0, u32::MAX], "20 goes past the last one's end"),
        ];
        for (formats, words, damage) in cases {
            assert_eq!(
                decoded(formats, words),
                format!("7;the printf buffer is damaged: the record at byte {damage}")
            );
        }
        for buffer in [&[][..], &[1, 0, 0, 0, 0, 0, 0, 0]] {
            assert!(PrintfDecoder::default().decode(buffer, |_| panic!()).is_err());
        }
    }
}
