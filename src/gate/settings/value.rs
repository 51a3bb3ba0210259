//! TOML's values as people write them, each with its place for a message.

use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::name::Name;
use crate::base::parse::ParseError;

/// What is wrong, and the offset in the file.
pub(super) struct Fault(pub(super) usize, pub(super) String);

/// One key of a table, with its value.
#[derive(Clone)]
pub(super) struct Item<'t> {
    /// In lower case, and with `-` for `_`.
    pub(super) key: String,
    pub(super) written: &'t str,
    at: usize,
    value: &'t Spanned<DeValue<'t>>,
}

/// In the order of the file, so that the first fault is the one reported.
pub(super) fn items<'t>(table: &'t DeTable<'t>) -> Vec<Item<'t>> {
    let item = |(key, value): (&'t Spanned<std::borrow::Cow<'t, str>>, _)| {
        let (written, at) = (&**key.get_ref(), key.span().start);
        Item { key: written.trim().to_lowercase().replace('_', "-"), written, at, value }
    };
    let mut items: Vec<_> = table.iter().map(item).collect();
    items.sort_by_key(|item| item.at);
    items
}

impl<'t> Item<'t> {
    pub(super) fn fault(&self, problem: impl ToString) -> Fault {
        Fault(self.at, problem.to_string())
    }

    pub(super) fn quoted(&self) -> String {
        Name::from(self.written).quoted()
    }

    fn mistyped(&self, value: &Spanned<DeValue>, wanted: &str) -> Fault {
        let found = value.get_ref().type_str();
        Fault(value.span().start, format!("{} takes {wanted}, not this {found}", self.quoted()))
    }

    pub(super) fn boolean(&self) -> Result<bool, Fault> {
        self.value
            .get_ref()
            .as_bool()
            .ok_or_else(|| self.mistyped(self.value, "true or false, with no quotes"))
    }

    pub(super) fn as_table(&self) -> Option<Vec<Item<'t>>> {
        self.value.get_ref().as_table().map(items)
    }

    pub(super) fn table(&self) -> Result<Vec<Item<'t>>, Fault> {
        self.as_table().ok_or_else(|| self.mistyped(self.value, "a table"))
    }

    /// The items of a list, or the value alone.
    fn elements(&self) -> &'t [Spanned<DeValue<'t>>] {
        self.value.get_ref().as_array().map_or(std::slice::from_ref(self.value), |list| &list[..])
    }

    /// Each table of a list by itself, placed at its own header.
    pub(super) fn each(&self) -> impl Iterator<Item = Self> {
        self.elements().iter().map(|value| Self { at: value.span().start, value, ..self.clone() })
    }

    /// A number is taken as it is written, so `rocm = 6.10` is not 6.1.
    fn read<T>(
        &self,
        value: &Spanned<DeValue>,
        read: impl Fn(&str) -> Result<T, ParseError>,
    ) -> Result<T, Fault> {
        let text = match value.get_ref() {
            DeValue::String(text) => text.to_string(),
            DeValue::Float(number) => number.as_str().into(),
            DeValue::Integer(number) => match i64::from_str_radix(number.as_str(), number.radix()) {
                Ok(number) => number.to_string(),
                Err(_) => return Err(self.mistyped(value, "a smaller number")),
            },
            _ => return Err(self.mistyped(value, "a string")),
        };
        read(&text).map_err(|error| Fault(value.span().start, error.to_string()))
    }

    pub(super) fn one<T>(&self, read: impl Fn(&str) -> Result<T, ParseError>) -> Result<T, Fault> {
        self.read(self.value, read)
    }

    pub(super) fn list<T>(&self, read: impl Fn(&str) -> Result<T, ParseError>) -> Result<Vec<T>, Fault> {
        self.elements().iter().map(|value| self.read(value, &read)).collect()
    }

    /// A string may hold several, as a flag's value may.
    pub(super) fn names<T: FromStr<Err = ParseError>>(&self) -> Result<Vec<T>, Fault> {
        let lists = self.list(|text| text.split(',').map(str::parse).collect::<Result<Vec<_>, _>>())?;
        Ok(lists.into_iter().flatten().collect())
    }
}
