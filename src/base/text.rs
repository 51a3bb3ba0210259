//! Names and numbers as they are put into sentences and into JSON.

use std::fmt::Display;
use std::path::Path;

use serde::Serializer;

use super::name::Name;

/// Text from a file, made safe for a terminal.
pub(crate) fn escaped(text: &str) -> String {
    Name::from(text).to_string()
}

pub(crate) fn escaped_path(path: &Path) -> String {
    escaped(&path.to_string_lossy())
}

/// One word of a shell's command.
pub(crate) fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "/._-+:=,@".contains(it)) {
        return text.into();
    }
    format!("'{}'", Vec::from_iter(text.split('\'').map(escaped)).join(r"'\''"))
}

/// `a`, `a and b`, `a, b and c`, `a, b, c and 4 more`.
pub(crate) fn some_of(items: impl IntoIterator<Item: Display>) -> String {
    let mut items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    if items.len() > 4 {
        let more = format!("{} more", items.len() - 3);
        items.splice(3.., [more]);
    }
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// A file and the containers in it: `libk.so › .hip_fatbin › bundle 3`.
pub(crate) fn escaped_place(file: &Path, within: &[String]) -> String {
    let steps = within.iter().map(|step| escaped(step));
    [escaped_path(file)].into_iter().chain(steps).collect::<Vec<_>>().join(" › ")
}

/// `1 kernel`, `88,137 kernels`, `no errors`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{} {noun}s", with_commas(count as u64)),
    }
}

pub(crate) fn with_commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}

/// `1 byte`, `4,000 bytes`, `4 MiB`. It is never rounded.
pub(crate) fn exact_size(bytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes != 0 && bytes.trailing_zeros() >= *shift) {
        Some((shift, unit)) => format!("{} {unit}", with_commas(bytes >> shift)),
        None if bytes == 1 => "1 byte".into(),
        None => format!("{} bytes", with_commas(bytes)),
    }
}

/// Escaped, and cut in the middle: templates of one family tend to differ at their ends.
pub(crate) fn shortened(name: &str, width: usize) -> String {
    let characters: Vec<_> = escaped(name).chars().collect();
    if characters.len() <= width {
        return characters.into_iter().collect();
    }
    let tail = width / 3;
    characters[..width - tail - 1]
        .iter()
        .chain(&['…'])
        .chain(&characters[characters.len() - tail..])
        .collect()
}

/// A demangled name that is too long first loses its parameters and the casts of its template arguments.
pub(crate) fn short_name(demangled: &str, width: usize) -> String {
    if demangled.len() <= width {
        return escaped(demangled);
    }
    let mut depth = 0_usize;
    let outside_parentheses = demangled.chars().filter(|character| {
        depth += usize::from(*character == '(');
        let outside = depth == 0;
        depth = depth.saturating_sub(usize::from(*character == ')'));
        outside
    });
    shortened(outside_parentheses.collect::<String>().trim_start_matches("::"), width)
}

/// For serde's `serialize_with`.
pub(crate) fn as_text<S: Serializer>(value: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

pub(crate) fn as_text_or_null<S: Serializer>(
    value: &Option<impl Display>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => serializer.collect_str(value),
        None => serializer.serialize_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_as_words() {
        let counts = [0, 1, 999, 1_002_003].map(|count| counted(count, "kernel"));
        assert_eq!(counts, ["no kernels", "1 kernel", "999 kernels", "1,002,003 kernels"]);
    }

    #[test]
    fn a_size_has_the_largest_unit_that_divides_it() {
        let sizes = [0, 1, 4097, 3 << 10, 1025 << 20].map(exact_size);
        assert_eq!(sizes, ["0 bytes", "1 byte", "4,097 bytes", "3 KiB", "1,025 MiB"]);
    }

    #[test]
    fn a_long_name_loses_its_parameters_and_then_its_middle() {
        assert_eq!(short_name("sum<(int)4>(float*)", 19), "sum<(int)4>(float*)");
        assert_eq!(short_name("sum<(int)4>(float*)", 18), "sum<4>");
        assert_eq!(short_name("abcdefghijkl(int)", 9), "abcde…jkl");
    }
}
