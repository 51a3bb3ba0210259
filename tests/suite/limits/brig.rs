use hsa_loader::brig::Module;

use super::{REFUSED, assert_edge, verdict};
use crate::brig::{end_of, extended, find, record};
use crate::support::command::Folder;
use crate::support::{assert_mentions, fixture};

const UNKNOWN_RECORD: [u8; 4] = 0x7777_0004_u32.to_le_bytes();

/// The fixture with these records and the name `&w`, brought to this size by one more entry of data.
fn of_size(size: usize, code: &[u8]) -> Vec<u8> {
    let data =
        |zeros: usize| [b"\x02\0\0\0&w\0\0", &(zeros as u32).to_le_bytes()[..], &vec![0; zeros]].concat();
    extended(&data(size - extended(&data(0), code).len()), code)
}

#[test]
fn errors() {
    for (size, most) in [(6400, 100 + 6400 / 32), (1 << 20, 20_000)] {
        let with = |count| verdict(&of_size(size, &UNKNOWN_RECORD.repeat(count)));
        assert_edge(most - 1, &format!("{most} faults or more"), with);
    }
    // What is not read does not pass, even if the faults so far are allowed.
    let noise = Folder::with(&[("file", &of_size(6400, &UNKNOWN_RECORD.repeat(301)))]);
    let ran = noise.run_capped("verify file --allow brig-record-malformed", 100);
    assert_mentions(&ran.stdout, &[REFUSED, "1 error", "too many faults"]);
}

#[test]
fn warnings() {
    // A declaration of an array of 32-bit signals, which the large model lacks.
    let variable = record("variable &late")
        .put(0, (4, 4), end_of(0) as u64)
        .put(0, (12, 2), 128 + 22)
        .put(0, (15, 1), 4)
        .put(0, (25, 1), 1);
    for count in [1700, 1701] {
        let module = of_size(32 * 1600, &variable.0.repeat(count));
        assert_mentions(&verdict(&module), &["also: 1,699 more times", "no errors, 1 warning"]);
    }
}

#[test]
fn lists_that_records_share() {
    let sound = fixture("directives.brig");
    let text = find(&Module::parse(&sound).unwrap(), "pragma").operands().next().unwrap().offset();
    let list: Vec<_> = [400_000].into_iter().chain(vec![text; 100_000]).flat_map(u32::to_le_bytes).collect();
    let pragma = [0x100c_0008, end_of(0) as u32].map(u32::to_le_bytes).concat();
    let with = |count| verdict(&extended(&list, &pragma.repeat(count)));
    // Three checks use a pragma's list.
    assert_edge((16 * 403_000 + (16 << 20)) / (3 * 400_000), "16 times the module", with);
    assert_mentions(&with(100_000), &[REFUSED]);
}
