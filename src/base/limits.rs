//! Every cap on what an input may ask of us. `docs/formats.md` lists them beside the largest real values, and
//! `docs/host-services.md` those on what a running kernel sends.

use amdgpu_isa::flow::Limits;

/// Offsets into a code object are kept in 32 bits.
pub(crate) const OBJECT_BYTES: usize = u32::MAX as usize;

/// ROCr rounds the size of the loaded image up without checking for overflow.
pub(crate) const IMAGE_BYTES: u64 = 1 << 40;

/// Every kernel is looked up in the program headers.
pub(crate) const SEGMENTS: usize = 256;

/// Tables, names and bundle entries may share bytes, so a small file could describe endless work.
/// Counted with repeats, they may add up to this many times the size of what holds them.
pub(crate) const OVERLAP_FACTOR: usize = 16;

/// Maps and arrays inside a metadata value.
pub(crate) const METADATA_DEPTH: usize = 64;

/// Schema faults after which a note is taken for noise, and the rest of it is not read.
pub(crate) const METADATA_FAULTS: usize = 20_000;

/// Different unknown keys of a note that are compared with the known ones.
pub(crate) const UNKNOWN_KEYS: usize = 1024;

/// Bytes of a YAML or assembly file whose metadata is checked.
pub(crate) const METADATA_TEXT_BYTES: usize = 256 << 20;

/// Findings of one rule that a report keeps. Further ones are only counted.
pub(crate) const FINDINGS_PER_RULE: usize = 20_000;

/// Bytes of a name that a finding keeps.
pub(crate) const NAME_BYTES: usize = 4096;

/// Bytes of a glob, whose braces are compiled by recursion.
pub(crate) const PATTERN_BYTES: usize = 1024;

/// Bytes of a settings file, or of a `pyproject.toml`.
pub(crate) const SETTINGS_BYTES: usize = 4 << 20;

/// Bytes of a baseline.
pub(crate) const BASELINE_BYTES: usize = 64 << 20;

/// Bytes of a name that a message quotes.
pub(crate) const QUOTED_NAME_BYTES: usize = 120;

/// Bytes that are kept of the name of an archive's member.
pub(crate) const MEMBER_NAME_BYTES: usize = 1024;

/// Libraries that a host file needs. Further ones are passed over.
pub(crate) const NEEDED_LIBRARIES: usize = 1024;

/// Bytes of such a library's name.
pub(crate) const LIBRARY_NAME_BYTES: usize = 256;

/// Symbol versions that a host file defines, and those that it needs. Further ones are passed over.
pub(crate) const SYMBOL_VERSIONS: usize = 4096;

/// Libraries that the dynamic loader is followed through in one process, with those that it does not find.
pub(crate) const LOADED_LIBRARIES: usize = 2048;

/// Folders of one search path. JAX's has 600. Further ones are passed over.
pub(crate) const SEARCH_FOLDERS: usize = 2048;

/// Files that are looked for in one process, after which the rest of it is unknown.
pub(crate) const LIBRARY_PROBES: usize = 200_000;

/// The first names in a file's path, among which its distribution or its folder of side files is looked for.
pub(crate) const PACKAGE_DEPTH: usize = 64;

/// The last names in a side file's path, among which that of its target is looked for.
pub(crate) const SIDE_FILE_DEPTH: usize = 16;

/// Placeholders, solutions and operations in one of Tensile's library files.
pub(crate) const TENSILE_ENTRIES: usize = 500_000;

/// Lists and maps inside one another in such a file, and names in the path of a Tensile folder's file.
pub(crate) const TENSILE_DEPTH: usize = 64;

/// Bytes of such a file in YAML.
pub(crate) const TENSILE_YAML_BYTES: usize = 32 << 20;

/// Files and kernels that are looked up in the Tensile folders of one input, for one device.
pub(crate) const TENSILE_STEPS: usize = 20_000_000;

/// Bytes that are kept of a bundle entry's id.
pub(crate) const LABEL_BYTES: usize = 256;

/// Bytes of a directory's or a file's name in debug information.
pub(crate) const SOURCE_PATH_BYTES: usize = 1024;

/// Bytes of a line table's header, or of a table of abbreviations. Parsed, either can take 100 times as many.
pub(crate) const DEBUG_HEADER_BYTES: usize = 128 << 10;

/// Rows of an object's line tables, beyond the two that each word of its code can need.
pub(crate) const SPARE_LINE_ROWS: usize = 4096;

/// Bytes of a source file whose lines are quoted.
pub(crate) const SOURCE_FILE_BYTES: u64 = 32 << 20;

/// Bytes of all the source files that one report quotes.
pub(crate) const SOURCE_BYTES: u64 = 128 << 20;

/// Back-references let a short mangled name expand without bound.
pub(crate) const DEMANGLED_BYTES: usize = 64 << 10;

/// Bytes read from a path into memory.
pub(crate) const FILE_BYTES: u64 = 16 << 30;

/// Bytes read from a pipe or a device, whose size is not known beforehand.
pub(crate) const STREAM_BYTES: u64 = 2 << 30;

/// The same for a package or a compressed file, which waits in a temporary file.
pub(crate) const PIPED_PACKAGE_BYTES: u64 = 256 << 30;

/// Bytes of one decompressed file that are kept in memory. A larger one goes into a temporary file.
pub(crate) const HELD_IN_MEMORY_BYTES: u64 = 128 << 20;

/// The same for a zip file's member. Its size is known beforehand, so large ones are decompressed one at a time.
pub(crate) const ZIP_MEMBER_IN_MEMORY_BYTES: u64 = 256 << 20;

/// Bytes of a tar or cpio member's header, with its long names and pax records.
pub(crate) const PACKAGE_HEADER_BYTES: u64 = 1 << 20;

/// Bytes of a container image's manifest or index, as in the OCI Distribution Specification.
pub(crate) const IMAGE_MANIFEST_BYTES: u64 = 4 << 20;

/// What each name in a path counts for in the expansion budget, where an archive's folders are kept or gone through.
pub(crate) const PATH_STEP_COST: u64 = 128;

/// Bytes of the JSON file beside a Triton kernel. Real ones have about 1,200.
pub(crate) const TRITON_JSON_BYTES: u64 = 1 << 20;

/// Bytes that a compressed Tensile library file may expand to.
pub(crate) const COMPANION_BYTES: u64 = 512 << 20;

/// Entries of one offload bundle.
pub(crate) const BUNDLE_ENTRIES: u64 = 4096;

/// Containers inside containers.
pub(crate) const CONTAINER_DEPTH: usize = 12;

/// Bytes that one compressed bundle or archive member may expand to.
pub(crate) const EXPANDED_BYTES: u64 = 8 << 30;

/// Everything that is taken out of an input, at every depth, may add up to this many times its size,
/// plus [`EXPANSION_GRACE`].
pub(crate) const EXPANSION_FACTOR: u64 = 500;

/// What each member of a container counts for in that sum beyond its bytes, since each may become a report.
pub(crate) const MEMBER_COST: u64 = 4096;

/// Lets a small file hold a large table of zeros.
pub(crate) const EXPANSION_GRACE: u64 = 256 << 20;

/// Kernarg memory that a queue sets aside for one dispatch.
pub(crate) const KERNARG_BYTES: usize = 16 << 20;

/// Damaged members in a row, after which a container is taken for noise.
pub(crate) const DAMAGED_IN_A_ROW: usize = 32;

/// Bytes of a kpack archive's table of contents.
pub(crate) const KPACK_TABLE_BYTES: usize = 16 << 20;

/// Bytes of a library's reference to its kpack archives.
pub(crate) const KPACK_REFERENCE_BYTES: usize = 64 << 10;

/// Paths in that reference. Each may have a folder listed and files read.
pub(crate) const KPACK_SEARCH_PATHS: usize = 64;

/// Pairs of strings in an offload binary.
pub(crate) const OFFLOAD_STRINGS: u64 = 64;

/// Errors after which a BRIG module is taken for noise, and the rest of it is not read. Warnings past as many
/// are dropped.
pub(crate) fn brig_faults(module_bytes: usize) -> usize {
    (100 + module_bytes / 32).min(20_000)
}

/// Bytes of names and lists that a BRIG module may share beyond [`OVERLAP_FACTOR`] times its size.
pub(crate) const BRIG_GRACE: usize = 16 << 20;

/// Where a data-flow analysis is given up.
pub(crate) const SOLVER: Limits = Limits { passes: 32, state_bytes: 256 << 20 };

/// Words of a kernel or function whose data is followed. Its graph takes up to 32 times its size.
pub(crate) const GRAPH_WORDS: usize = 1 << 22;

/// Blocks that the search for missing wait states comes to from one instruction.
pub(crate) const WAIT_STATE_BLOCKS: usize = 64;

/// Loads that may be in flight at one place, on all paths together.
pub(crate) const LOADS_IN_FLIGHT: usize = 512;

/// The work of so many passes over a function may go into looking for paths that excuse its missing waits.
pub(crate) const WAIT_SEARCH_PASSES: usize = 128;

/// Calls inside calls that a graph enters.
pub(crate) const CALL_DEPTH: usize = 4;

/// Instructions that callees may add to a function's graph, counted at each call.
pub(crate) fn entered_instructions(own: usize) -> usize {
    (2048 + 4 * own).min(GRAPH_WORDS.saturating_sub(own))
}

/// Instructions of one wave in a dry run beside a dispatch.
pub(crate) const DRY_RUN_STEPS: u32 = 2000;

/// Dry runs of a kernel with scratch that get ten times as many.
pub(crate) const LONG_DRY_RUNS: u32 = 8;

/// Instructions of one wave with no dispatch waiting.
pub(crate) const OFFLINE_DRY_RUN_STEPS: u32 = 1 << 20;

/// Bytes of arguments that a dry run knows. Any further ones are unknown.
pub(crate) const DRY_RUN_KERNARG_BYTES: usize = 1 << 20;

/// Accesses that one dry run confirms, the worst first, and so the most findings that it gives. Each runs a wave again.
pub(crate) const DRY_RUN_CONFIRMATIONS: usize = 32;

/// How long `doctor` lets a runtime start. Eight large GPUs that are asleep take several seconds.
pub(crate) const RUNTIME_START: std::time::Duration = std::time::Duration::from_secs(20);

/// What is kept of each stream of that process.
pub(crate) const CHILD_OUTPUT_BYTES: usize = 16 << 20;

/// A width or a number's precision in a kernel's `printf`. C promises 4,095 characters for one conversion.
pub(crate) const PRINTF_FIELD: usize = 4096;

/// Bytes of the format and the arguments of one such call, and of its text. The rest is cut.
pub(crate) const PRINTF_CALL_BYTES: usize = 16 << 20;

/// Bytes of all the calls that a queue's work-items have begun and not ended. Over 600,000 can be resident at once.
pub(crate) const PRINTF_OPEN_BYTES: usize = 1 << 30;

/// Bytes of the buffer that one dispatch prints to, as in HIP.
pub(crate) const PRINTF_BUFFER_BYTES: usize = 4 << 20;

/// Such buffers that one queue has.
pub(crate) const PRINTF_BUFFERS: usize = 8;

/// Bytes of a failed assertion's text that its error quotes.
pub(crate) const ASSERTION_BYTES: usize = 4096;
