//! `ld.so.cache`, glibc's index of the machine's libraries, in the format that it has written since 2.2.

use crate::base::bytes::number;
use crate::base::limits;

const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_BYTES: usize = 48;

/// Each soname with its path, in the order in which the loader tries them. Copies for a level of CPU are left out.
pub(crate) fn entries(file: &[u8]) -> Option<impl Iterator<Item = (&str, &str)>> {
    // Before glibc 2.32, a table in an older format comes first.
    let table = &file[memchr::memmem::find(file, MAGIC)?..];
    let count = usize::try_from(number::<4>(table, MAGIC.len())?).ok()?;
    let records = table.get(HEADER_BYTES..)?.as_chunks::<24>().0.get(..count)?;
    let text = |at: u64| {
        let rest = table.get(usize::try_from(at).ok()?..)?;
        str::from_utf8(&rest[..memchr::memchr(0, &rest[..rest.len().min(limits::MEMBER_NAME_BYTES)])?]).ok()
    };
    let plain = records.iter().filter(|record| number::<8>(&record[..], 16) == Some(0));
    Some(plain.filter_map(move |record| text(number::<4>(record, 4)?).zip(text(number::<4>(record, 8)?))))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::process::Command;

    use super::*;

    #[test]
    #[ignore = "needs ldconfig"]
    fn the_entries_are_those_that_ldconfig_prints_and_no_cut_file_panics() {
        let printed = test_support::tools::run(Command::new("/sbin/ldconfig").arg("-p"));
        let lines = printed.lines().filter(|line| !line.contains("hwcap"));
        let expected =
            lines.filter_map(|line| Some((line.split_whitespace().next()?, line.split_once(" => ")?.1)));
        let file = std::fs::read("/etc/ld.so.cache").unwrap();
        assert_eq!(BTreeSet::from_iter(entries(&file).unwrap()), expected.collect());
        for length in (0..file.len()).step_by(97) {
            entries(&file[..length]).map(Iterator::count);
        }
    }
}
