//! The steps of a path. Keys hold dots themselves, so only the map at hand can tell where one ends.

use crate::format::msgpack::{Token, Tree, Value};

/// The path of a whole document.
pub(super) const WHOLE: &str = ".";

/// What stands between brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Selector<'p> {
    Number(i128),
    Name(&'p str),
    /// `[*]`
    Every,
    /// `[]`
    End,
}

/// The selector that `path` starts with, and the rest.
pub(super) fn split_selector(path: &str) -> Option<(Selector<'_>, &str)> {
    let inside = path.strip_prefix('[')?.trim_start();
    if let Some(quote) = inside.chars().next().filter(|first| "\"'".contains(*first)) {
        let (name, rest) = inside[1..].split_once(quote)?;
        return Some((Selector::Name(name), rest.trim_start().strip_prefix(']')?));
    }
    let (text, rest) = inside.split_once(']')?;
    let text = text.trim_end();
    let number = text.strip_prefix("0x").map_or(text.parse(), |digits| i128::from_str_radix(digits, 16));
    let selector = match text {
        "" => Selector::End,
        "*" => Selector::Every,
        _ => number.map_or(Selector::Name(text), Selector::Number),
    };
    Some((selector, rest))
}

/// A key of a map, as a path names it.
pub(super) struct KeyStep<'p> {
    pub(super) key: Value,
    /// The key as a step of a path.
    pub(super) written: String,
    /// Whether it stood in brackets, and so is meant letter for letter.
    pub(super) is_exact: bool,
    /// The entry that has the key. Of a repeated key it is the later, which erasing then removes.
    pub(super) index: Option<usize>,
    pub(super) rest: &'p str,
}

/// A string or integer key as a step of a path. Only at the root does a step start with no dot.
pub(super) fn written(key: Token, at_root: bool) -> Option<String> {
    match key {
        Token::Text(text) => Some(match String::from_utf8_lossy(text) {
            text if text.is_empty() || text.contains(['[', ']', '=']) => format!("[\"{text}\"]"),
            text if at_root || text.starts_with('.') => text.into(),
            text => format!(".{text}"),
        }),
        Token::Unsigned(number) => Some(format!("[{number}]")),
        Token::Signed(number) => Some(format!("[{number}]")),
        _ => None,
    }
}

/// Takes the key off the front of `path`: one in brackets, or the longest that the map has, or else all up to the
/// next bracket. `keeps_dot` says whether a new key keeps the dot before it.
pub(super) fn split_key<'p>(
    path: &'p str,
    entries: &[(Tree, Tree)],
    at_root: bool,
    keeps_dot: bool,
) -> Option<KeyStep<'p>> {
    if path.starts_with('[') {
        let (key, written, rest) = match split_selector(path)? {
            (Selector::Number(number), rest) => (Value::Integer(number), format!("[{number}]"), rest),
            (Selector::Name(name), rest) => (name.into(), format!("[\"{name}\"]"), rest),
            _ => return None,
        };
        let index = entries.iter().rposition(|(name, _)| name.value() == key);
        return Some(KeyStep { key, written, is_exact: true, index, rest });
    }
    let matches = entries.iter().enumerate().filter_map(|(index, (key, value))| {
        let written = written(key.token(), at_root)?;
        let rest = path.strip_prefix(&written)?;
        let leads_on = rest.starts_with('.') && matches!(value.token(), Token::Map(_) | Token::Array(_));
        (rest.is_empty() || rest.starts_with('[') || leads_on).then(|| KeyStep {
            key: key.value(),
            written,
            is_exact: false,
            index: Some(index),
            rest,
        })
    });
    matches.max_by_key(|step| step.written.len()).or_else(|| {
        let (written, rest) = path.split_at(path.find('[').unwrap_or(path.len()));
        let undotted = if at_root { written } else { written.strip_prefix('.')? };
        let key = if keeps_dot { written } else { undotted };
        let is_sound = !undotted.is_empty() && !written.ends_with('.') && !written.contains(']');
        is_sound.then(|| KeyStep {
            key: key.into(),
            written: written.into(),
            is_exact: false,
            index: None,
            rest,
        })
    })
}
