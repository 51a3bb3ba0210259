//! The file that `SIMULATED_TRACE` names: one line of JSON for each dispatch.

use std::fs::File;
use std::io::Write;

use crate::page_table::AddressSpace;
use crate::settings::SETTINGS;
use crate::system::fatal;

/// Each range is a key, an address and a size.
pub(super) fn record(memory: AddressSpace, queue_id: u64, ranges: &[(&str, u64, u64)]) {
    let Some(path) = &SETTINGS.trace else { return };
    let mut line = format!(r#"{{"gpu": {}, "queue": {queue_id}"#, memory.gpu);
    for &(key, address, size) in ranges {
        let hex: String = memory.bytes(key, address, size).iter().map(|byte| format!("{byte:02x}")).collect();
        line += &format!(r#", "{key}": "{hex}""#);
    }
    line += "}\n";
    // Opened each time, so that a test may delete the file between dispatches.
    File::options()
        .append(true)
        .create(true)
        .open(path)
        .and_then(|mut file| file.write_all(line.as_bytes()))
        .unwrap_or_else(|error| fatal(format!("cannot write {}: {error}", path.display())));
}
