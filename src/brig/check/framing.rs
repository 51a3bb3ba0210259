//! Each section must be a run of whole entries (manual, 18.2 and 18.4).

use super::checker::{Checker, Starts};
use crate::brig::layout::Kind;
use crate::brig::sections::{SectionId, record_head};
use crate::rule::Rule;

impl Checker<'_, '_> {
    /// Finds where every entry starts, and tells whether that could be done to each section's end.
    pub(super) fn frame(&mut self) -> bool {
        let framed = SectionId::ALL.map(|section| {
            let mut starts = Starts(vec![0; self.sections.bytes(section).len() / 256 + 1]);
            let first = self.sections.extents[section as usize].first_entry as usize;
            let result = match section {
                SectionId::Data => self.frame_data(first, &mut starts),
                _ => self.frame_records(section, first, &mut starts),
            };
            self.starts[section as usize] = starts;
            result.map_err(|(offset, message)| self.malformed(section, offset, message)).is_ok()
        });
        if framed.contains(&false) {
            self.stop("where its entries start cannot be told");
        }
        !self.has_stopped()
    }

    #[cold]
    fn malformed(&self, section: SectionId, offset: usize, message: String) {
        self.report(self.placed(Rule::BRIG_RECORD_MALFORMED, section, offset, message));
    }

    fn frame_data(&self, mut offset: usize, starts: &mut Starts) -> Result<(), (usize, String)> {
        let section = self.sections.bytes(SectionId::Data);
        while let Some((size, rest)) = section[offset..].split_first_chunk() {
            let size = u32::from_le_bytes(*size) as usize;
            if size > rest.len() {
                return Err((
                    offset,
                    format!("the entry has {size} bytes, but the section has {} left", rest.len()),
                ));
            }
            let padded = size.next_multiple_of(4);
            if rest[size..padded].iter().any(|byte| *byte != 0) {
                self.malformed(
                    SectionId::Data,
                    offset,
                    format!("the padding after the entry's {size} bytes is not 0"),
                );
            }
            starts.insert(offset);
            offset += 4 + padded;
        }
        Ok(())
    }

    fn frame_records(
        &mut self,
        id: SectionId,
        mut offset: usize,
        starts: &mut Starts,
    ) -> Result<(), (usize, String)> {
        let section = self.sections.bytes(id);
        while let Some((size, number)) = record_head(&section[offset..]) {
            let (size, left) = (usize::from(size), section.len() - offset);
            let kind = Kind::of(number).filter(|kind| id.holds(*kind));
            let least = kind.map_or(4, |kind| kind.layout().size);
            if size < least || size > left || !size.is_multiple_of(4) {
                let what = kind.map_or("", Kind::name);
                let rule = format!("a multiple of 4, at least {least}, and within the {left} that are left");
                return Err((offset, format!("the {what} record has {size} bytes, which must be {rule}")));
            }
            match kind {
                None => {
                    self.malformed(id, offset, format!("{number:#06x} is no kind of record in {}", id.name()))
                }
                Some(kind) if kind.is_directive() => {
                    self.directives.push(offset as u32);
                    self.executables.extend(kind.is_executable().then_some(offset as u32));
                }
                Some(_) => {}
            }
            starts.insert(offset);
            offset += size;
        }
        Ok(())
    }
}
