//! A Python distribution's `RECORD`: the packaging specification "Recording installed projects".

/// Most of a distribution's files end so, and none of those holds device code.
const SOURCES: [&str; 7] = [".py", ".pyc", ".pyi", ".h", ".hpp", ".cuh", ".cmake"];

/// The paths in it that may hold device code, from the folder that has the `.dist-info`.
pub(crate) fn recorded_paths(record: &[u8]) -> Vec<Box<str>> {
    let path = |line: &str| {
        // Only the path can have a comma or a quote in it: a hash and a size follow.
        let path = line.rsplitn(3, ',').nth(2)?;
        let quoted = path.strip_prefix('"').and_then(|path| path.strip_suffix('"'));
        let path = quoted.map_or(path.into(), |path| path.replace("\"\"", "\""));
        (!path.is_empty() && !SOURCES.iter().any(|ending| path.ends_with(ending))).then(|| path.into())
    };
    String::from_utf8_lossy(record).lines().filter_map(path).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_read_as_pythons_csv_module_writes_it() {
        let record = b"a/k.so,sha256=x,5\r\na/b.py,,\r\n\"a/x,\"\"y\"\".co\",,\n../../../bin/tool,,\nnoise\n";
        assert_eq!(recorded_paths(record), ["a/k.so", "a/x,\"y\".co", "../../../bin/tool"].map(Box::from));
    }
}
