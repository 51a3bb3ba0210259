//! Reads `opcodes.txt`, whose heading explains its notation. The text is ours, so a fault in it panics, in any test.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::form::{Form, Opcode, OperandKind, OperandRule, OperandType, Set};
use super::layout::Kind;
use super::property::Property;
use super::types::Type;
use super::vocabulary::{OPCODE, Vocabulary};

struct Table {
    opcodes: Vec<Opcode>,
    index_of: HashMap<u64, usize>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| Reader::default().read(include_str!("opcodes.txt")));

pub(super) fn opcode(number: u64) -> Option<&'static Opcode> {
    TABLE.index_of.get(&number).map(|index| &TABLE.opcodes[*index])
}

pub(super) fn extensions() -> impl Iterator<Item = &'static str> {
    TABLE.opcodes.iter().filter_map(|opcode| opcode.extension)
}

#[derive(Default)]
struct Reader {
    sets: HashMap<&'static str, &'static str>,
    extension: Option<&'static str>,
}

impl Reader {
    fn read(mut self, text: &'static str) -> Table {
        let mut table = Table { opcodes: Vec::new(), index_of: HashMap::default() };
        let mut lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
        while let Some(line) = lines.next() {
            if let Some((name, members)) = line.strip_prefix("set ").and_then(|set| set.split_once('=')) {
                self.sets.insert(name.trim(), members.trim());
            } else if let Some(name) = line.strip_prefix("extension ") {
                self.extension = Some(name);
            } else {
                let [names, head @ ..] = columns::<5>(line);
                let rows = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(' ')));
                let numbers = names.split_whitespace().map(|name| OPCODE.value(name).expect(name));
                table.index_of.extend(numbers.map(|number| (number, table.opcodes.len())));
                table.opcodes.push(self.opcode(head, rows));
            }
        }
        table
    }

    fn opcode(
        &self,
        [format, section, operands, properties]: [&'static str; 4],
        rows: impl Iterator<Item = &'static str>,
    ) -> Opcode {
        let is_format = |kind: &Kind| kind.is_instruction() && kind.name() == format;
        let format = Kind::ALL.iter().copied().find(is_format).expect(format);
        let unwritten =
            properties.split_whitespace().filter_map(|item| item.strip_prefix('(')?.strip_suffix(')'));
        let unwritten = unwritten.map(|item| {
            let (name, word) = item.split_once('=').expect(item);
            (
                property(name).expect(name),
                property(name).and_then(|known| known.value(word).ok()).expect(word),
            )
        });
        let common = self.narrowed(Form::default(), properties, operands);
        let row = |[properties, operands]: [&str; 2]| self.narrowed(common.clone(), properties, operands);
        let mut forms: Vec<_> = rows.map(columns).map(row).collect();
        forms.extend(forms.is_empty().then_some(common));
        Opcode { format, section, extension: self.extension, unwritten: unwritten.collect(), forms }
    }

    fn narrowed(&self, mut form: Form, properties: &str, operands: &str) -> Form {
        for item in properties.split_whitespace().filter(|item| !item.starts_with('(')) {
            match item.split_once('=').expect(item) {
                ("model", model) => form.needs_large_model = Some(model == "large"),
                (name, words) => {
                    let property = property(name).expect(name);
                    form.allowed.push((property, self.values(property.vocabulary(), words)));
                }
            }
        }
        if !operands.is_empty() {
            form.operands = operands.split_whitespace().map(|operand| self.operand(operand)).collect();
        }
        form
    }

    fn words<'w>(&self, list: &'w str) -> Vec<&'w str> {
        let expanded = |word| self.sets.get(word).map_or_else(|| vec![word], |members| self.words(members));
        list.split(',').flat_map(expanded).collect()
    }

    fn values(&self, vocabulary: Option<Vocabulary>, list: &str) -> Set {
        match vocabulary {
            None => (0..256).collect(),
            Some(vocabulary) if list == "any" => {
                vocabulary.entries().filter(|(_, word)| *word != "none").map(|(value, _)| value).collect()
            }
            Some(vocabulary) => {
                self.words(list).iter().map(|word| vocabulary.value(word).expect(word)).collect()
            }
        }
    }

    fn operand(&self, text: &str) -> OperandRule {
        let (kinds, name) = text.split_once(':').unwrap_or((text, "type"));
        let of = match property(name) {
            Some(property) => OperandType::Of(property),
            None if name == "mask" => OperandType::Mask,
            None => OperandType::Fixed(Type::of(Vocabulary::Types.value(name).expect(name))),
        };
        OperandRule {
            kinds: self.words(kinds).iter().map(|word| OperandKind::named(word).expect(word)).collect(),
            of,
        }
    }
}

fn property(name: &str) -> Option<Property> {
    Property::ALL.iter().copied().find(|property| property.name() == name)
}

fn columns<const N: usize>(line: &'static str) -> [&'static str; N] {
    let mut columns = line.split('|').map(str::trim);
    std::array::from_fn(|_| columns.next().unwrap_or_default())
}
