//! Kernel names, cut to fit a column.

use crate::escape::shown;

/// Escaped, and cut in the middle: templates of one family tend to differ at their ends.
pub fn shortened(name: &str, width: usize) -> String {
    let characters: Vec<_> = shown(name).chars().collect();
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
pub fn short_name(demangled: &str, width: usize) -> String {
    if demangled.len() <= width {
        return shown(demangled);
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
