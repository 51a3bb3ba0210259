//! Tensile's library files, as far as they name other files and kernels. The keys are those of
//! `Tensile/Serialization` in rocBLAS's Tensile and in hipBLASLt's TensileLite.

use foldhash::HashMap;

use super::metadata::text::Encoded;
use super::msgpack::{Defect, Malformed, Reader, Token};
use crate::base::limits;
use crate::report::KernelId;
use crate::target::Processor;

/// An index, a part that an index names, or hipBLASLt's list of extension operations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Library {
    pub(crate) placeholders: Vec<Placeholder>,
    pub(crate) solutions: Vec<Solution>,
    pub(crate) operations: Vec<Operation>,
}

/// Stands for a part, which is loaded when a problem first needs it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Placeholder {
    /// The part's file name without its ending.
    pub(crate) stem: String,
    /// `None` if it is for any.
    pub(crate) processor: Option<Processor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Solution {
    pub(crate) index: u64,
    pub(crate) kernel: KernelId,
    /// Whether it was compiled from HIP, and not assembled. Only rocBLAS's Tensile has both.
    pub(crate) is_source: Option<bool>,
    /// `None` if it is for any.
    pub(crate) processor: Option<Processor>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Operation {
    pub(crate) processor: Processor,
    pub(crate) file: String,
    pub(crate) kernel: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unread {
    CutShort,
    /// Tensile cannot read it either.
    NotALibrary,
    /// It is past a limit of ours, or in a form that we do not know.
    Unsupported,
}

impl From<Malformed> for Unread {
    fn from(malformed: Malformed) -> Self {
        if malformed.defect == Defect::Truncated { Self::CutShort } else { Self::NotALibrary }
    }
}

type Result<T> = std::result::Result<T, Unread>;

impl Library {
    /// The file's name tells its form.
    pub(crate) fn read(name: &str, bytes: &[u8]) -> Result<Self> {
        if bytes.len() as u64 > limits::COMPANION_BYTES {
            return Err(Unread::Unsupported);
        }
        if !name.ends_with(".yaml") {
            return Self::from_msgpack(bytes, name.starts_with("hipblaslt"));
        }
        let text = str::from_utf8(bytes).ok().filter(|text| text.len() <= limits::TENSILE_YAML_BYTES);
        let encoded = text.and_then(|text| Encoded::from_yaml(text).ok()).ok_or(Unread::Unsupported)?;
        Self::from_msgpack(&encoded.bytes, false)
    }

    fn from_msgpack(bytes: &[u8], lists_operations: bool) -> Result<Self> {
        let (mut reading, mut is_known) = (Reading::default(), lists_operations);
        fields(&mut Reader::at(bytes, 0), |key, reader| match (key, processor_named(key)) {
            (_, Some(processor)) if lists_operations => reading.read_operations(reader, processor),
            (b"solutions", _) => {
                is_known = true;
                items(reader, |reader| reading.read_solution(reader))
            }
            (b"library", _) => reading.read_tree(reader, 0).map(drop),
            _ => skip(reader),
        })?;
        if is_known { Ok(reading.finish()) } else { Err(Unread::Unsupported) }
    }
}

#[derive(Default)]
struct Reading {
    library: Library,
    /// The solutions that the tree refers to, as long as no row above them has named a processor.
    referred_to: Vec<u64>,
    /// The processor of the row that refers to a solution.
    rows: HashMap<u64, Processor>,
}

impl Reading {
    /// In ROCm 5, an assembled solution does not state its processor, and only the tree tells it.
    fn finish(mut self) -> Library {
        for solution in self.library.solutions.iter_mut().filter(|it| it.is_source == Some(false)) {
            solution.processor = solution.processor.or(self.rows.get(&solution.index).copied());
        }
        self.library
    }

    fn check_room(&self) -> Result<()> {
        let entries =
            self.library.placeholders.len() + self.library.solutions.len() + self.library.operations.len();
        if entries < limits::TENSILE_ENTRIES { Ok(()) } else { Err(Unread::Unsupported) }
    }

    fn read_solution(&mut self, reader: &mut Reader) -> Result<()> {
        let (mut name, mut kernel_name, mut index, mut is_source, mut processor) =
            (None, None, 0, None, None);
        fields(reader, |key, reader| {
            match key {
                b"name" => name = text(reader)?,
                b"kernelName" => kernel_name = text(reader)?,
                b"index" => index = if let Token::Unsigned(index) = value(reader)? { index } else { 0 },
                b"hardwarePredicate" => processor = self.read_tree(reader, 0)?,
                b"sizeMapping" => fields(reader, |key, reader| {
                    if let (b"sourceKernel", Token::Bool(flag)) = (key, value(reader)?) {
                        is_source = Some(flag);
                    }
                    Ok(())
                })?,
                _ => skip(reader)?,
            }
            Ok(())
        })?;
        self.check_room()?;
        // TensileLite names the solution apart from its kernel, and assembles them all.
        let is_source = is_source.or(kernel_name.map(|_| false));
        let kernel = KernelId::of(kernel_name.or(name).ok_or(Unread::Unsupported)?);
        self.library.solutions.push(Solution { index, kernel, is_source, processor });
        Ok(())
    }

    /// Collects the placeholders in a tree of libraries. If it is a predicate, gives the processor that it demands.
    fn read_tree(&mut self, reader: &mut Reader, depth: usize) -> Result<Option<Processor>> {
        let head = reader.token()?;
        self.read_below(head, reader, depth)
    }

    fn read_below(&mut self, head: Token, reader: &mut Reader, depth: usize) -> Result<Option<Processor>> {
        let length = match head {
            _ if depth > limits::TENSILE_DEPTH => return Err(Unread::Unsupported),
            Token::Array(length) => {
                return (0..length)
                    .try_fold(None, |first, _| Ok(first.or(self.read_tree(reader, depth + 1)?)));
            }
            Token::Map(length) => length,
            _ => return Ok(None),
        };
        let (first_below, first_referred_to) = (self.library.placeholders.len(), self.referred_to.len());
        let mut index = None;
        let (mut kind, mut word, mut below, mut of_row) = (&b""[..], &b""[..], None, None);
        for _ in 0..length {
            match (reader.key()?, reader.token()?) {
                (Token::Text(b"type"), Token::Text(text)) => kind = text,
                (Token::Text(b"value"), Token::Text(text)) => word = text,
                (Token::Text(b"index"), Token::Unsigned(number)) => index = Some(number),
                (Token::Text(b"predicate"), head) => of_row = self.read_below(head, reader, depth + 1)?,
                (_, head) => below = below.or(self.read_below(head, reader, depth + 1)?),
            }
        }
        // A table's entry has no type. Predicates and properties have an `index` of another meaning.
        self.referred_to.extend(index.filter(|_| matches!(kind, b"" | b"Single")));
        if let Some(processor) = of_row {
            for index in self.referred_to.split_off(first_referred_to) {
                if self.rows.len() >= limits::TENSILE_ENTRIES {
                    return Err(Unread::Unsupported);
                }
                self.rows.insert(index, processor);
            }
            self.library.placeholders[first_below..]
                .iter_mut()
                .for_each(|it| it.processor = it.processor.or(of_row));
        }
        Ok(match kind {
            b"Placeholder" => {
                self.check_room()?;
                self.library.placeholders.push(Placeholder { stem: kept(word), processor: None });
                None
            }
            b"Processor" => processor_named(word),
            b"AMDGPU" | b"And" => below,
            _ => None,
        })
    }

    /// A map from operations to maps from data types to lists.
    fn read_operations(&mut self, reader: &mut Reader, processor: Processor) -> Result<()> {
        let mut read_one = |reader: &mut Reader| {
            let (mut file, mut kernel) = (None, None);
            fields(reader, |key, reader| {
                match key {
                    b"co_path" => file = text(reader)?.map(kept),
                    b"func_name" => kernel = text(reader)?.map(kept),
                    _ => skip(reader)?,
                }
                Ok(())
            })?;
            self.check_room()?;
            let (file, kernel) = file.zip(kernel).ok_or(Unread::Unsupported)?;
            self.library.operations.push(Operation { processor, file, kernel });
            Ok(())
        };
        fields(reader, |_, reader| fields(reader, |_, reader| items(reader, &mut read_one)))
    }
}

fn kept(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(limits::MEMBER_NAME_BYTES)]).into()
}

fn processor_named(name: &[u8]) -> Option<Processor> {
    Processor::from_name(str::from_utf8(name).ok()?)
}

/// `read` must read the value under each key.
fn fields<'a>(
    reader: &mut Reader<'a>,
    mut read: impl FnMut(&'a [u8], &mut Reader<'a>) -> Result<()>,
) -> Result<()> {
    let is_document = reader.position() == 0;
    let Token::Map(length) = reader.token()? else {
        return Err(if is_document { Unread::NotALibrary } else { Unread::Unsupported });
    };
    (0..length).try_for_each(|_| match reader.key()? {
        Token::Text(key) => read(key, reader),
        _ => skip(reader),
    })
}

fn items<'a>(reader: &mut Reader<'a>, mut read: impl FnMut(&mut Reader<'a>) -> Result<()>) -> Result<()> {
    let Token::Array(length) = reader.token()? else { return Err(Unread::Unsupported) };
    (0..length).try_for_each(|_| read(reader))
}

fn skip(reader: &mut Reader) -> Result<()> {
    Ok(reader.encoded_value().map(drop)?)
}

/// A scalar, or the head of a list or a map whose contents are passed over.
fn value<'a>(reader: &mut Reader<'a>) -> Result<Token<'a>> {
    Ok(Reader::at(reader.encoded_value()?, 0).token()?)
}

fn text<'a>(reader: &mut Reader<'a>) -> Result<Option<&'a [u8]>> {
    Ok(if let Token::Text(text) = value(reader)? { Some(text) } else { None })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use test_support::side_files::packed;

    use super::*;

    fn read(document: serde_json::Value) -> Result<Library> {
        Library::read("TensileLibrary.dat", &packed(&document))
    }

    #[test]
    fn a_placeholder_is_for_the_processor_of_the_row_above_it() {
        let stem = |stem| json!({"type": "Problem", "rows": [{"predicate": {"type": "TruePred"}, "library": {"value": stem, "type": "Placeholder"}}]});
        let demands = json!([{"type": "CUCount", "value": 104}, {"type": "Processor", "value": "gfx90a"}]);
        let predicate = |kind| json!({"type": "AMDGPU", "value": {"type": kind, "value": demands}});
        let rows = json!([
            {"library": stem("a"), "predicate": predicate("And")},
            {"predicate": predicate("Or"), "library": stem("b")},
            {"predicate": {"type": "TruePred"}, "library": stem("c")},
        ]);
        let library = read(json!({"solutions": [], "library": {"type": "Hardware", "rows": rows}})).unwrap();
        let found: Vec<_> = library.placeholders.iter().map(|it| (&*it.stem, it.processor)).collect();
        assert_eq!(found, [("a", Processor::from_name("gfx90a")), ("b", None), ("c", None)]);
    }

    #[test]
    fn a_solutions_kernel_is_its_name_unless_it_names_one() {
        let solutions = json!([
            {"name": "a", "index": 7, "sizeMapping": {"workGroup": [16, 16], "sourceKernel": true}},
            {"kernelName": "b", "name": "a", "index": 8},
        ]);
        let library = read(json!({"solutions": solutions})).unwrap();
        let found: Vec<_> = library.solutions.iter().map(|it| (it.index, it.kernel, it.is_source)).collect();
        assert_eq!(found, [(7, KernelId::of(b"a"), Some(true)), (8, KernelId::of(b"b"), Some(false))]);
    }

    #[test]
    fn yaml_gives_what_messagepack_gives() {
        let yaml = "---\nlibrary: {type: Placeholder, value: a}\nsolutions:\n- {index: 1, name: k}\n...\n";
        let same = json!({"library": {"type": "Placeholder", "value": "a"}, "solutions": [{"index": 1, "name": "k"}]});
        assert_eq!(Library::read("TensileLibrary.yaml", yaml.as_bytes()).unwrap(), read(same).unwrap());
    }

    #[test]
    fn only_what_tensile_cannot_read_either_counts_as_damaged() {
        let whole = packed(&json!({"solutions": [{"name": "a", "ideals": {}}], "library": {"rows": [1, 2]}}));
        for length in 0..whole.len() {
            assert_eq!(Library::read("a.dat", &whole[..length]), Err(Unread::CutShort), "{length}");
        }
        assert_eq!(Library::read("a.dat", b"version https://git-lfs"), Err(Unread::NotALibrary));
        for later_form in [json!({"blob": 1}), json!({"solutions": {}}), json!({"solutions": [{"id": 1}]})] {
            assert_eq!(read(later_form), Err(Unread::Unsupported));
        }
    }

    #[test]
    fn a_tree_is_read_to_the_limit_of_its_depth() {
        let nested = |depth| [&b"\x82\xa9solutions\x90\xa7library"[..], &vec![0x91; depth], &[0]].concat();
        assert!(Library::read("a.dat", &nested(limits::TENSILE_DEPTH)).is_ok());
        assert_eq!(Library::read("a.dat", &nested(limits::TENSILE_DEPTH + 1)), Err(Unread::Unsupported));
    }

    #[test]
    fn entries_are_kept_to_their_limit() {
        let of = |count: usize| {
            let head = [&b"\x81\xa9solutions\xdd"[..], &(count as u32).to_be_bytes()].concat();
            Library::read("a.dat", &[head, b"\x81\xa4name\xa0".repeat(count)].concat())
                .map(|it| it.solutions.len())
        };
        assert_eq!(of(limits::TENSILE_ENTRIES), Ok(limits::TENSILE_ENTRIES));
        assert_eq!(of(limits::TENSILE_ENTRIES + 1), Err(Unread::Unsupported));
    }
}
