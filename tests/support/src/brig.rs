//! Finds the sections of a BRIG module, and asks HSAILasm.

use std::process::Command;

use super::object::Object;

/// HSAILasm's disassembly, or why it refuses the module. `None` if it crashes.
pub fn reference(module: &[u8]) -> Option<Result<String, String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, module).unwrap();
    let output =
        Command::new("HSAILasm").arg("-disassemble").arg(file.path()).args(["-o", "/dev/stdout"]).output();
    let output = output.expect("HSAILasm");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    output.status.code().map(|code| if code == 0 { Ok(text) } else { Err(text) })
}

/// Where a section starts: 0 for the data, 1 for the code and 2 for the operands (manual, 18.3.21).
pub fn section(module: &Object, index: usize) -> usize {
    module.get(module.get(0, (96, 8)) as usize, (8 * index, 8)) as usize
}
