//! Asks `spirv-val`.

use std::fs;
use std::process::Command;

use crate::tools::{installed, try_run};

/// For each module, why `spirv-val` refuses it, if it does.
pub fn refusals(modules: &[Vec<u8>], environment: &str) -> Vec<Option<String>> {
    let folder = tempfile::tempdir().unwrap();
    for (index, module) in modules.iter().enumerate() {
        fs::write(folder.path().join(format!("{index}.spv")), module).unwrap();
    }
    let mut command = Command::new(installed("spirv/tools/bin/spirv-val"));
    let errors = try_run(command.args(["--target-env", environment, "."]).current_dir(&folder)).err();
    let mut refusals = vec![None; modules.len()];
    for line in errors.iter().flat_map(|errors| errors.lines()) {
        if let Some((index, message)) =
            line.strip_prefix("error: ./").and_then(|rest| rest.split_once(".spv:"))
        {
            refusals[index.parse::<usize>().unwrap()].get_or_insert(message.to_owned());
        }
    }
    assert_eq!(errors.is_some(), refusals.iter().any(Option::is_some), "{errors:?}");
    refusals
}
