//! DWARF's line tables, and the names of parameters. Debug information that cannot be read is passed over, since no runtime reads it.

mod parameters;
mod sections;
mod units;

use std::cell::LazyCell;
use std::sync::Arc;

use gimli::{
    AttributeValue, ColumnType, DebugLine, DebugLineOffset, LineInstruction, LineProgramHeader, Reader as _,
};
pub(crate) use parameters::parameter_names;
use sections::Sections;

use super::elf::Elf;
use crate::base::limits;
use crate::report::{Position, SourceFile, Text};

type Bytes<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// The source line of each address. An object that is not linked has no addresses, so its file offsets stand in.
#[derive(Debug, Default)]
pub(crate) struct LineTable {
    /// By address. Each holds up to the next.
    rows: Vec<Row>,
    files: Vec<Arc<SourceFile>>,
}

#[derive(Clone, Copy, Debug)]
struct Row {
    address: u64,
    file: u32,
    /// 0 where a sequence of rows ends.
    line: u32,
    column: u32,
}

impl LineTable {
    pub(crate) fn read(elf: &Elf, code_words: usize) -> Self {
        let mut table = Self::default();
        let sections = Sections::read(elf);
        let directories = LazyCell::new(|| units::compilation_directories(&sections));
        let mut reader = Reader {
            sections: &sections,
            table: &mut table,
            // An instruction may be a sequence of its own, with a second row to end it.
            most_rows: 2 * code_words + limits::SPARE_LINE_ROWS,
            room_for_files: limits::OVERLAP_FACTOR * elf.bytes.len(),
        };
        let (lines, mut end) = (DebugLine::new(&sections.line, gimli::LittleEndian), 0);
        while let Some((length, header_length)) =
            lengths(&sections.line[end..]).ok().filter(|_| !reader.is_full())
        {
            let offset = end;
            end += length;
            let parse = || lines.program(DebugLineOffset(offset), 8, None, None).ok();
            let program = (header_length <= limits::DEBUG_HEADER_BYTES).then(parse).flatten();
            let Some(program) = program.filter(|it| !defines_files(it.header())) else { continue };
            let header = program.header();
            let directory = match header.version() {
                ..=4 => directories.get(&offset).copied(),
                _ => header.directory(0).and_then(|directory| sections.string(directory)),
            };
            reader.add_rows(program, directory.unwrap_or_default());
        }
        // One sequence may start where another ends.
        table.rows.sort_unstable_by_key(|row| (row.address, row.line != 0));
        table
    }

    pub(crate) fn position(&self, address: u64) -> Option<Position> {
        let row = self.rows[..self.rows.partition_point(|row| row.address <= address)].last()?;
        let text = (row.line != 0).then(|| Text::File(self.files[row.file as usize].clone()))?;
        Some(Position { text, line: row.line, column: (row.column != 0).then_some(row.column) })
    }
}

/// The bytes of the line table that starts here, and those of its header (DWARF 5, section 6.2.4).
fn lengths(bytes: &[u8]) -> gimli::Result<(usize, usize)> {
    let mut rest = Bytes::new(bytes, gimli::LittleEndian);
    let (length, format) = rest.read_initial_length()?;
    let mut table = rest.split(length)?;
    if table.read_u16()? >= 5 {
        table.skip(2)?;
    }
    Ok((bytes.len() - rest.len(), table.read_length(format)?))
}

/// `DW_LNE_define_file` would grow the header past its limit. LLVM never writes it, and DWARF 5 has dropped it.
fn defines_files(header: &LineProgramHeader<Bytes>) -> bool {
    let mut instructions = header.instructions();
    let mut all = std::iter::from_fn(|| instructions.next_instruction(header).ok()?);
    header.version() <= 4 && all.any(|it| matches!(it, LineInstruction::DefineFile(_)))
}

struct Reader<'r> {
    sections: &'r Sections<'r>,
    table: &'r mut LineTable,
    most_rows: usize,
    /// In bytes.
    room_for_files: usize,
}

impl<'r> Reader<'r> {
    fn is_full(&self) -> bool {
        self.table.rows.len() >= self.most_rows
    }

    fn add_rows(&mut self, program: gimli::IncompleteLineProgram<Bytes<'r>>, directory: &[u8]) {
        // Before DWARF 5, they count from 1.
        let mut files = vec![None; program.header().file_names().len() + 1];
        let (mut rows, mut first_row, mut start) = (program.rows(), self.table.rows.len(), None);
        while let Ok(Some((header, row))) = rows.next_row() {
            let address = row.address();
            // The linker leaves the code that it has dropped at address 0.
            let is_kept = *start.get_or_insert(address) != 0;
            // What the compiler has made up has line 0, and is counted to the line before it.
            let line = row.line().and_then(|line| u32::try_from(line.get()).ok()).filter(|_| is_kept);
            if self.table.rows.len() > first_row && (line.is_some() || row.end_sequence()) {
                self.table.rows.pop_if(|last| last.address == address);
            }
            if row.end_sequence() || self.is_full() {
                if self.table.rows.len() > first_row {
                    self.table.rows.push(Row { address, file: 0, line: 0, column: 0 });
                }
                (first_row, start) = (self.table.rows.len(), None);
                if self.is_full() {
                    return;
                }
            } else if let Some(line) = line {
                let index = row.file_index();
                let known = usize::try_from(index).ok().and_then(|index| files.get_mut(index));
                let file =
                    known.and_then(|it| *it.get_or_insert_with(|| self.add_file(header, index, directory)));
                let column = match row.column() {
                    ColumnType::Column(column) => column.get().try_into().unwrap_or(0),
                    ColumnType::LeftEdge => 0,
                };
                self.table.rows.push(Row {
                    address,
                    file: file.unwrap_or(0),
                    line: file.map_or(0, |_| line),
                    column,
                });
            }
        }
        // A sequence that never ends would cover all the code after it.
        self.table.rows.truncate(first_row);
    }

    fn add_file(&mut self, header: &LineProgramHeader<Bytes<'r>>, index: u64, root: &[u8]) -> Option<u32> {
        let entry = header.file(index).filter(|_| self.room_for_files > 0)?;
        let text = |value: AttributeValue<Bytes<'r>>| self.sections.string(value);
        let directory = entry.directory(header).filter(|_| entry.directory_index() != 0).and_then(text);
        let path = joined([root, directory.unwrap_or_default(), text(entry.path_name())?]);
        // Any number of files may share one long name.
        self.room_for_files = self.room_for_files.saturating_sub(size_of::<SourceFile>() + path.capacity());
        let md5 = Some(*entry.md5()).filter(|md5| header.file_has_md5() && *md5 != [0; 16]);
        self.table.files.push(Arc::new(SourceFile { path, md5 }));
        Some(self.table.files.len() as u32 - 1)
    }
}

/// The path may be another system's, so `Path` cannot join it.
fn joined(parts: [&[u8]; 3]) -> String {
    let is_absolute = |part: &&[u8]| matches!(part, [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..]);
    let parts = parts[parts.iter().rposition(is_absolute).unwrap_or(0)..].iter();
    let parts = parts.map(|part| part.strip_prefix(b"./").unwrap_or(part));
    let mut path = String::new();
    for part in parts.filter(|part| !matches!(part, [] | [b'.'])) {
        path.extend((!path.is_empty() && !path.ends_with(['/', '\\'])).then_some('/'));
        path += &String::from_utf8_lossy(part);
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_starts_at_its_last_absolute_part() {
        let path = |parts: [&str; 3]| joined(parts.map(str::as_bytes));
        assert_eq!(path(["/work", "src", "k.hip"]), "/work/src/k.hip");
        assert_eq!(path(["/work", "/usr/include", "k.h"]), "/usr/include/k.h");
        assert_eq!(path(["/", ".", "./k.s"]), "/k.s");
        assert_eq!(path(["/work", "", r"C:\src\k.hip"]), r"C:\src\k.hip");
        assert_eq!(path([".", "", "k.s"]), "k.s");
    }
}
