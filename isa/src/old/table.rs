//! Reads the generated tables. `docs/machine-code.md` explains their rows.

use crate::old::family::Family;

pub(crate) struct Row {
    /// The index among the family's formats.
    pub(crate) format: usize,
    pub(crate) number: usize,
    pub(crate) mnemonic: &'static str,
    details: &'static str,
}

impl Row {
    /// Whether they differ only in number and mnemonic, as most neighbours do.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.format == other.format && self.details == other.details
    }

    /// Each `name=value`, and each bare name with an empty value.
    pub(crate) fn details(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.details.split_ascii_whitespace().map(|detail| split_at(detail, b'='))
    }
}

/// The pieces are too short for `str::split_once` to pay off.
fn split_at(text: &str, separator: u8) -> (&str, &str) {
    text.bytes().position(|byte| byte == separator).map_or((text, ""), |at| (&text[..at], &text[at + 1..]))
}

fn text(family: Family) -> &'static str {
    match family {
        Family::Gcn => include_str!("tables/gcn.txt"),
        Family::Gfx10 => include_str!("tables/gfx10.txt"),
        Family::Gfx11 => include_str!("tables/gfx11.txt"),
        Family::Gfx12 => include_str!("tables/gfx12.txt"),
    }
}

/// The words of each section's heading, and its rows.
fn sections(
    family: Family,
) -> impl Iterator<Item = (impl Iterator<Item = &'static str> + Clone, &'static str)> {
    let sections = text(family).split('[').filter_map(|section| section.split_once(']'));
    sections.map(|(heading, rows)| (heading.split(' '), rows))
}

/// The first heading names them all.
pub(crate) fn processors(family: Family) -> impl Iterator<Item = &'static str> {
    split_at(split_at(text(family), b'[').1, b']').0.split(' ')
}

pub(crate) fn rows(family: Family, processor: &str, wave_size: u32) -> impl Iterator<Item = Row> {
    let other_wave = if wave_size == 32 { "wave64" } else { "wave32" };
    let own = sections(family).filter(move |(heading, _)| {
        heading.clone().any(|word| word == processor) && heading.clone().all(|word| word != other_wave)
    });
    own.flat_map(|(_, rows)| rows.lines()).filter_map(move |line| {
        let (format, rest) = split_at(line, b' ');
        let (number, rest) = split_at(rest, b' ');
        let (mnemonic, details) = split_at(rest, b' ');
        let format = family.formats().iter().position(|known| known.name == format)?;
        Some(Row { format, number: number.parse().ok()?, mnemonic, details })
    })
}
