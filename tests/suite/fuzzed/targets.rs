//! What each fuzz target does with an input. `fuzz/` builds this file too.

#![allow(unreachable_pub, reason = "the fuzz package exports it")]

use std::fmt::{Debug, Display};
use std::hint::black_box;
use std::io::sink;
use std::path::Path;
use std::str::FromStr;
use std::sync::LazyLock;

use hsa_loader::brig::{Mnemonic, Module, Property};
use hsa_loader::fault::{DispatchHistory, FaultScene, RecentQueue};
use hsa_loader::output::{Document, Options};
use hsa_loader::validation::{Caller, DispatchChecker, HipArguments, HipLaunch, Validator, image_in_memory};
use hsa_loader::*;

use crate::support::archive::host_binary;
use crate::support::command::Folder;
use crate::support::host::HostLibrary;
use crate::support::object::{E_FLAGS, Object};
use crate::support::package::{gzipped, oci_image, tarred, xz_compressed};
use crate::support::side_files;

static SAMPLE: LazyLock<Object> = LazyLock::new(Object::sample);

/// The bytes of a descriptor that say which registers a kernel has.
pub const REGISTER_FIELDS: std::ops::Range<usize> = 44..60;

fn show(value: impl Debug) {
    black_box(format!("{value:?}"));
}

fn print(reports: &[Report]) {
    reports.iter().for_each(|report| drop(black_box(report.to_string())));
}

fn lenient() -> Verifier {
    Capability::all().fold(Verifier::new(), Verifier::capability)
}

/// Lines of `amdhsa.printf`, and after `DATA` the records of a buffer.
pub fn printf(input: &[u8]) {
    let (formats, records) = split(input, b"DATA").unwrap_or((b"", input));
    let buffer = [&(records.len() as u64).to_le_bytes(), records].concat();
    let decoder = PrintfDecoder::new(formats.split(|byte| *byte == b'\n'));
    show(decoder.decode(&buffer, |printed| _ = black_box(printed)));
}

/// Any file.
pub fn containers(file: &[u8]) {
    let device = "gfx90a:xnack-".parse().unwrap();
    print(&Verifier::new().machine_code(false).target(device).rocm(Rocm::new(6, 0)).check_all(file));
    scan(file).flatten().for_each(|entry| show((entry.target(), entry.label(), entry.within())));
    black_box(Selection::new(scan(file), device).entries().count());
    let validator = Validator::new(Verifier::new().machine_code(false));
    let image =
        validator.open_hip_image(image_in_memory(|size| &file[..size.min(file.len())]), Rocm::new(7, 2));
    print(&[image.check_for(device), image.check_other_gpus(&["gfx1030".parse().unwrap(), device], 1)]);
    black_box(image.code_for(device));
}

/// The library files of a sound Tensile folder that the `tensile` target can replace or add.
pub const TENSILE_FILES: [&str; 5] = [
    "TensileLibrary_lazy_gfx90a.dat",
    "TensileLibrary_Type_SS_gfx90a.dat",
    "TensileLibrary_Type_SS_fallback.dat",
    "hipblasltExtOpLibrary.dat",
    "TensileLibrary.yaml",
];

/// A byte that picks one of [`TENSILE_FILES`], and its contents.
pub fn tensile(input: &[u8]) {
    static SOUND: LazyLock<side_files::Files> = LazyLock::new(|| side_files::tensile(&["gfx90a"]));
    let Some((choice, contents)) = input.split_first() else { return };
    let name = TENSILE_FILES[usize::from(*choice) % TENSILE_FILES.len()];
    let mut files = side_files::borrowed(&SOUND);
    files.retain(|(other, _)| *other != name && !(name.ends_with("yaml") && other.contains("lazy")));
    files.push((name, contents));
    let verifier = Verifier::new().machine_code(false).target("gfx90a".parse().unwrap());
    print(&verifier.check_all(&crate::support::archive::zipped(&files)));
}

/// A byte that says how to wrap and to check the rest, and a file. A fuzzer cannot get past a checksum, so those are mended.
pub fn packages(input: &[u8]) {
    let Some((wrapping, file)) = input.split_first() else { return };
    let mut file = file.to_vec();
    for header in file.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().map(|byte| u32::from(*byte)).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
    let listed = |file: &[u8]| {
        let each = scan(file).map(|found| found.map(|it| (it.within().to_vec(), it.bytes().to_vec())).ok());
        each.collect::<Option<Vec<_>>>()
    };
    let file = match wrapping % 4 {
        0 => file,
        1 => {
            let (packed, is_tar) =
                (gzipped(&file), file.starts_with(b"k") && file.get(257..263) == Some(b"ustar "));
            if is_tar && let Some((plain, packed)) = listed(&file).zip(listed(&packed)) {
                assert!(plain == packed, "compression changes nothing");
            }
            packed
        }
        2 => {
            let (bottom, top) = split(&file, b"NEXT").unwrap_or((&file, &[]));
            oci_image(&[bottom.into(), top.into()])
        }
        _ => {
            let (counts, contents) = file.split_at(file.len().min(8));
            [b"AKS2", &(contents.len() as u32).to_le_bytes()[..], counts, &xz_compressed(contents)].concat()
        }
    };
    let (verifier, device) = (Verifier::new().machine_code(false), "gfx90a".parse().unwrap());
    let mut inputs = Inputs::new().bytes("in", &file).threads(1);
    if wrapping & 4 != 0 {
        inputs = inputs.exclude("k".parse().unwrap());
    }
    report(if wrapping & 8 == 0 { verifier.target(device) } else { verifier.only(device) }, &inputs);
}

fn report(verifier: Verifier, inputs: &Inputs) {
    verifier.check_inputs(inputs).unwrap().write_text(&mut sink(), Options::new()).unwrap();
}

/// A byte that picks a file of an installed distribution, and its contents: `R` its `RECORD`, or else a host library.
pub fn distribution(input: &[u8]) {
    static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(|| host_binary(&[(".data", &SAMPLE.0)]).0);
    let (record, library) = match input.split_first() {
        Some((b'R', record)) => (record, &LIBRARY[..]),
        _ => (&b"k/librocblas.so.5,,"[..], input.get(1..).unwrap_or_default()),
    };
    let files =
        [("lib/k-1.dist-info/RECORD", record), ("lib/k/librocblas.so.5", library), ("bin/k.so", &LIBRARY)];
    let verifier = ["gfx90a", "gfx942"]
        .map(|it| it.parse().unwrap())
        .into_iter()
        .fold(Verifier::new(), Verifier::target);
    report(
        verifier.machine_code(false).rocm(Rocm::new(7, 2)),
        &Inputs::new().bytes("in", &tarred(&files)).threads(1),
    );
}

/// A code object.
pub fn code_object(bytes: &[u8]) {
    read_and_check(bytes, lenient());
}

fn read_and_check(bytes: &[u8], verifier: Verifier) {
    let report = verifier.check(bytes);
    print(std::slice::from_ref(&report));
    let verified = verifier.machine_code(false).strict(false).verify(bytes);
    assert!(verified.is_ok() || !report.is_ok() || report.kind() != Some(ObjectKind::CodeObject));
    let Ok(object) = CodeObject::parse(bytes) else { return };
    show((object.variables().last(), object.undefined_symbols().last()));
    let limits = object.target().and_then(|target| DeviceLimits::of(target).ok());
    for kernel in object.kernels().take(4) {
        show((kernel.descriptor(), kernel.occupancy(), kernel.arguments().last(), kernel.max_workgroups()));
        black_box((kernel.metadata(), object.kernel(&kernel.name().to_string_lossy()).is_ok()));
        limits.iter().for_each(|limits| launch(&kernel, &kernel.launch_checker(limits)));
    }
}

fn launch(kernel: &Kernel, checker: &LaunchChecker) {
    let (zeros, mut kernarg) = ([0; 64], [0; 1024]);
    let explicit = kernel.explicit_arguments();
    let values: Vec<_> = explicit
        .map(|argument| ArgumentValue::from_bytes(&zeros[..argument.size().min(64) as usize]))
        .collect();
    let workgroup = kernel.required_workgroup_size().unwrap_or([64, 1, 1]).map(u64::from);
    for launch in
        [Launch::blocks([3, 2, 1], workgroup), Launch::work_items([1000], [1024]).dynamic_lds(65_000)]
    {
        let launch = Service::all().fold(launch, |launch, service| launch.service(service, 4096));
        print(&[Verifier::new().check_launch(checker, &launch)]);
        if let Ok(packet) = checker.pack(&launch, &values, &mut kernarg) {
            print(&[DispatchChecker::new(checker.clone(), Verifier::new()).check_packet(&packet, &kernarg)]);
        }
    }
}

/// A launch's arguments as `--arg` takes them, one a line, then `FILE` and an object. Without those, the sample is launched.
pub fn launches(input: &[u8]) {
    let (lines, file) = split(input, b"FILE").unwrap_or((input, &SAMPLE.0));
    let parse = |line: &str| line.parse().map_err(|error: ParseError| black_box(error.to_string())).ok();
    let arguments: Vec<DryRunArgument> = String::from_utf8_lossy(lines).lines().filter_map(parse).collect();
    let validator = Validator::new(lenient().data_flow(false));
    let checked = validator.check_object(file, Caller::Hip);
    let Some(object) = checked.code_object() else { return };
    let device = object.target().and_then(|target| DeviceLimits::of(target).ok());
    let Some((kernel, device)) = object.kernels().next().zip(device) else { return };
    let launch = Launch::blocks([1], [32]);
    print(&[lenient().dry_run(&kernel, &device, &launch, &arguments).into_report()]);

    let checker = checked.hip_launch_checker(&kernel, &device, Rocm::new(7, 2));
    let through_hip = HipLaunch::new(launch, HipArguments::Buffer(lines.len() as u64));
    print(&[checked.check_kernel(&kernel), checker.check(&through_hip)]);

    let (history, buffer) =
        (DispatchHistory::new(), memory::Allocation::new(1 << 40, 4096, memory::AllocationKind::Device));
    let packet = sys::hsa_kernel_dispatch_packet_t { header: 2, kernel_object: 64, ..Default::default() };
    history.record(&packet, &[&buffer.address.to_le_bytes().repeat(4), lines].concat(), 0);
    let (memory, queues, kernel_at) =
        (Buffers::all([buffer]), [RecentQueue::new(1, &history)], |_| Some(kernel));
    let scene = FaultScene::new(&memory, &queues, &kernel_at);
    let fault = sys::hsa_amd_gpu_memory_fault_info_t { virtual_address: buffer.end(), ..Default::default() };
    let status = sys::HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION;
    print(&[
        validator.explain_memory_fault(&scene, &fault),
        validator.explain_queue_error(&scene, status, ""),
    ]);
}

/// A code object, and the JSON file that Triton writes beside it, parted by `JSON`. It is also compared with the sample.
pub fn triton(input: &[u8]) {
    let (object, json) = split(input, b"JSON").unwrap_or((input, b""));
    let folder = Folder::with(&[("k.hsaco", object), ("k.json", json)]);
    let inputs = Inputs::new().path(folder.0.path().join("k.hsaco")).threads(1);
    report(Verifier::new().machine_code(false), &inputs);
    let diff = Inputs::new().bytes("k.hsaco", &SAMPLE.0).threads(1).diff(&inputs).unwrap();
    diff.write_text(&mut sink(), Options::new()).unwrap();
    inputs.inspect(&inspect::Query::new()).unwrap().write_text(&mut sink(), Options::new()).unwrap();
}

/// The files of a Python environment that the `doctor` target can replace.
pub const ENVIRONMENT_FILES: [&str; 7] = [
    "bin/program",
    "lib/libamdhip64.so.6",
    "lib/libhsa-runtime64.so.1",
    "lib/ld.so",
    "lib/ld.so.cache",
    "pyvenv.cfg",
    ".info/version",
];

/// What those files hold if they are sound. The program has a loader of its own, which has a cache of its own.
pub fn environment(root: &Path) -> [Vec<u8>; 7] {
    let root = root.display();
    let needing = |name| HostLibrary::new().needing(&[name]).searching("$ORIGIN/../lib");
    let name = "libhsa-runtime64.so.1";
    let record = [0x303, 72, 73 + name.len() as u32, 0, 0, 0].map(u32::to_le_bytes).concat();
    let strings = format!("{name}\0{root}/lib/{name}\0");
    [
        needing("libamdhip64.so.6").interpreter(&format!("{root}/lib/ld.so")).built().0,
        HostLibrary::new().soname("libamdhip64.so.6").needing(&[name]).built().0,
        HostLibrary::new().soname(name).built().0,
        format!("{root}/lib/none/\0release version 2.41.\0{root}/lib/ld.so.cache\0").into(),
        [&b"glibc-ld.so.cache1.1\x01"[..], &[0; 27], &record, strings.as_bytes()].concat(),
        b"include-system-site-packages = true\n".into(),
        b"6.3.3-74\n".into(),
    ]
}

/// A byte that picks one of [`ENVIRONMENT_FILES`], and its contents.
pub fn doctor(input: &[u8]) {
    if let Some((choice, contents)) = input.split_first() {
        black_box(examined(usize::from(*choice) % ENVIRONMENT_FILES.len(), contents));
    }
}

/// What `doctor` prints on the environment, with one of its files replaced.
pub fn examined(choice: usize, contents: &[u8]) -> String {
    let folder = Folder::with(&ENVIRONMENT_FILES.map(|name| (name, &b""[..])));
    let (root, mut text) = (folder.0.path(), Vec::new());
    let mut files = environment(root);
    files[choice] = contents.into();
    for (name, file) in ENVIRONMENT_FILES.iter().zip(files) {
        std::fs::write(root.join(name), file).unwrap();
    }
    let checkup = Doctor::new()
        .path(root)
        .path(root.join(ENVIRONMENT_FILES[0]))
        .examine_with(Inputs::new().threads(1))
        .unwrap();
    checkup.write_text(&mut text, Options::new().show_all(true)).unwrap();
    String::from_utf8(text).unwrap()
}

/// The metadata notes of a sound object, parted by `NOTE`.
pub fn metadata(input: &[u8]) {
    let notes = split(input, b"NOTE").map_or(vec![input], |(first, second)| vec![first, second]);
    let bytes = SAMPLE.clone().with_notes(&notes).0;
    let verifier = Verifier::new().machine_code(false);
    read_and_check(&bytes, verifier.clone());
    let Ok(object) = CodeObject::parse(&bytes) else { return };
    if let Ok(verified) = verifier.clone().strict(false).verify(&bytes) {
        assert!(verifier.check(verified.bytes()).is_ok(), "what is loaded passes strictly");
    }
    let Some(metadata) = object.metadata() else { return };
    show((metadata.version(), metadata.target(), metadata.printf_formats().last()));
    for note in metadata.notes().flatten() {
        let builder = MetadataBuilder::new("gfx90a".parse().unwrap(), 5).entry("note", note);
        black_box((builder.to_yaml().is_ok(), builder.to_note().is_ok()));
    }
}

/// A YAML file or an assembly file.
pub fn metadata_text(text: &[u8]) {
    let outcome = Verifier::new().check_inputs(&Inputs::new().bytes("text", text).threads(1)).unwrap();
    outcome.write_text(&mut sink(), Options::new()).unwrap();
}

/// A code object, whose symbols and debug information are read whether or not it has a finding.
pub fn disassembly(object: &[u8]) {
    let (disassembler, input) =
        (inspect::Disassembler::new(lenient()), Inputs::new().bytes("object", object).threads(1));
    black_box(disassembler.write_text(&input, &mut sink(), Options::new()).is_ok());
}

/// A processor's number, the [`REGISTER_FIELDS`], and the code of the sample's two kernels.
pub fn machine_code(input: &[u8]) {
    let Some(([processor, registers @ ..], code)) = input.split_first_chunk::<17>() else { return };
    let mut object = SAMPLE.clone().header(E_FLAGS, u64::from(*processor));
    let (descriptor, text) = (object.bytes_of("saxpy.kd"), object.contents(".text"));
    object.0[descriptor..][REGISTER_FIELDS].copy_from_slice(registers);
    object.0[text].iter_mut().zip(code).for_each(|(old, new)| *old = *new);
    print(&[lenient().check(&object.0)]);
    // It walks the code once more, for the registers that each kernel uses.
    black_box(Inputs::new().bytes("object", &object.0).threads(1).inspect(&inspect::Query::new()).is_ok());
    let Ok(parsed) = CodeObject::parse(&object.0) else { return };
    let device = parsed.target().and_then(|target| DeviceLimits::of(target).ok());
    let (Ok(kernel), Some(device)) = (parsed.kernel("saxpy"), device) else { return };
    let [x, y] =
        [1 << 40, 1 << 41].map(|at| memory::Allocation::new(at, 4000, memory::AllocationKind::Device));
    let pointers = [x, y].map(|buffer| Pointer(buffer.address));
    let arguments = arguments![2.0_f32, pointers[0], pointers[1], 1001_u32];
    let (checker, launch) = (kernel.launch_checker(&device), Launch::blocks([4], [256]));
    let runner = lenient().dry_runner(&kernel, &device);
    print(&[runner.run_launch(&kernel, &checker, &launch, &arguments, &Buffers::some([x, y])).into_report()]);
}

/// A BRIG module.
pub fn brig(bytes: &[u8]) {
    print(&[Verifier::new().check(bytes)]);
    let Ok(mut module) = Module::parse(bytes) else { return };
    for record in module.records().take(200) {
        black_box((record.to_string(), record.symbols().count(), record.data(), record.name()));
        black_box(record.operands().take(8).flat_map(|operand| operand.fields()).count());
        black_box(record.fields().map(|field| field.word()).last());
    }
    module.kernels().for_each(|kernel| show((kernel.arguments().last(), kernel.body().count())));
    let Some(last) = module.instructions().last() else { return };
    let (offset, choice) = (last.offset(), usize::from(bytes[bytes.len() - 1]));
    let Some(property) = last.fields().filter_map(|field| field.property()).nth(choice % 8) else { return };
    let words = module.instructions().filter_map(|other| other.get(property)?.word());
    let word = words.take(choice / 8 + 1).last().unwrap_or("1").to_string();
    if module.set(offset, property, &word).is_ok() {
        let edited = module.instructions().find(|found| found.offset() == offset);
        let field = edited.and_then(|found| found.get(property)).unwrap();
        assert!(field.word() == Some(&word) || field.value().to_string() == word);
    } else {
        assert_eq!(module.bytes(), bytes);
    }
}

/// A SPIR-V module.
pub fn spirv(bytes: &[u8]) {
    let environment =
        ["vulkan1.3", "opencl2.0", "opencl1.2"].get(bytes.get(8).map_or(0, |byte| usize::from(byte % 4)));
    let environment = environment.map(|name: &&str| name.parse().unwrap());
    print(&[environment.into_iter().fold(Verifier::new(), Verifier::spirv_environment).check(bytes)]);
    black_box(scan(bytes).flatten().filter_map(|entry| entry.kernel_names()).count());
}

/// Anything that a user types, and a mangled name.
pub fn text(input: &[u8]) {
    fn parse<T: FromStr<Err: Debug + Display> + Display>(text: &str) {
        match text.parse::<T>().map(|value| value.to_string()) {
            Ok(printed) => assert_eq!(printed.parse::<T>().unwrap().to_string(), printed),
            Err(error) => drop(black_box(error.to_string())),
        }
    }
    let text = String::from_utf8_lossy(input.get(1..).unwrap_or_default());
    let name = Name::from(&*text);
    match input.first() {
        Some(b't') => parse::<Target>(&text),
        Some(b'v') => parse::<Rocm>(&text),
        Some(b'e') => parse::<SpirvEnvironment>(&text),
        Some(b'r') => parse::<Rule>(&text),
        Some(b'c') => parse::<Capability>(&text),
        Some(b's') => parse::<Service>(&text),
        Some(b'p') => parse::<Property>(&text),
        Some(b'm') => parse::<Mnemonic>(&text),
        Some(b'a') => parse::<PciAddress>(&text),
        Some(b'l') => show((Target::parse_list(&text), Target::parse_one(&text))),
        Some(b'h') => show((text.parse::<inspect::Threshold>(), text.parse::<inspect::Column>())),
        Some(b'g') => parse::<PathPattern>(&text),
        Some(b'S') => {
            show(["hsa-loader.toml", "pyproject.toml"].map(|name| Settings::parse(name, &input[1..])))
        }
        Some(b'B') => {
            if let Ok(baseline) = Baseline::parse("file", &input[1..]) {
                let verifier = Verifier::new().machine_code(false).target("gfx942".parse().unwrap());
                let mut outcome =
                    verifier.check_inputs(&Inputs::new().bytes("a", &SAMPLE.0).threads(1)).unwrap();
                let (folder, mut again) = (Folder::with(&[("file", &input[1..])]), outcome.clone());
                outcome.apply_baseline(&baseline);
                outcome.write_text(&mut sink(), Options::new().show_all(true)).unwrap();
                if again.record_baseline(folder.0.path().join("file")).is_ok() {
                    assert!(again.is_ok(), "a baseline covers what it was written for");
                }
            }
            let rewritten = |bytes: &[u8]| Baseline::parse("file", bytes).map(|baseline| baseline.to_json());
            rewritten(&input[1..])
                .iter()
                .for_each(|json| assert_eq!(&rewritten(json.as_bytes()).unwrap(), json));
        }
        Some(b'f') => {
            let inputs = Inputs::new().bytes(&*text, &SAMPLE.0);
            let verifier = Verifier::new().machine_code(false).target("gfx942".parse().unwrap());
            show(Baseline::of(&verifier.check_inputs(&inputs).unwrap()));
        }
        Some(b'k') => show(CodeObject::parse(&SAMPLE.0).unwrap().kernel(&text).err()),
        Some(b'.') => show(Editor::new(&SAMPLE.0).unwrap().set(&text, 1).err()),
        _ => {
            show((name.to_string(), name.demangled()));
            // Looking for another name compares it with the parts of this one.
            let (object, query) = (
                SAMPLE.clone().set("1/.name", &*text).0,
                KernelQuery::new("scan", "gfx90a".parse().unwrap()),
            );
            let input = Inputs::new().bytes("object", &object).threads(1);
            black_box(Verifier::new().check_launch_in(&input, &query, &Launch::blocks([1], [64])).is_ok());
        }
    }
}

/// Edits, one a line, then `FILE` and an object or a bundle. Without those, the sample is edited.
pub fn editor(input: &[u8]) {
    let (script, file) = split(input, b"FILE").unwrap_or((input, &SAMPLE.0));
    let Ok(mut editor) = Editor::new(file) else { return };
    for line in String::from_utf8_lossy(script).lines().take(8) {
        let (action, rest) = line.split_at_checked(1).unwrap_or_default();
        let (path, text) = rest.split_once('=').unwrap_or((rest, ""));
        let outcome = match action {
            "s" => editor.set(path, value(text)),
            "a" => editor.add(path, value(text)),
            "e" => editor.erase(path),
            "t" => editor.select(&Vec::from_iter(path.parse())),
            "k" => editor.add_missing_kernels(),
            "m" => editor.merge_notes(),
            _ => Ok(editor.coerce()),
        };
        show(outcome.err().map(|error| error.to_string()));
    }
    let verifier = lenient().machine_code(false);
    let Ok(edited) = editor.finish(&verifier) else { return };
    let result = edited.bytes();
    assert!(verifier.check_all(result).iter().all(Report::is_ok), "the result passes strictly");
    assert!(!edited.changes().is_empty() || result == file, "no change gives the same bytes");
    assert_eq!(unedited_parts(result), unedited_parts(file));
    let again = Editor::new(result).unwrap().coerce().finish(&verifier).unwrap();
    assert!(again.bytes() == result, "nothing is left to coerce");
}

/// The entries in their order, and the variables of each.
fn unedited_parts(file: &[u8]) -> Vec<String> {
    let describe = |entry: Entry| {
        let variables = CodeObject::parse(entry.bytes()).map(|object| object.variables().count());
        format!("{:?} {:?} {:?} {:?}", entry.label(), entry.kind(), entry.target(), variables.ok())
    };
    scan(file).flatten().map(describe).collect()
}

/// `[a,b` is a list, and `{key:a,key:b` a map.
fn value(text: &str) -> Value {
    match text.split_at_checked(1) {
        Some(("[", items)) if text.len() < 200 => items.split_terminator(',').map(value).collect(),
        Some(("{", entries)) if text.len() < 200 => Value::map(
            entries
                .split(',')
                .filter_map(|entry| entry.split_once(':'))
                .map(|(key, text)| (key, value(text))),
        ),
        Some(("'", text)) => text.into(),
        _ => text.parse().map(Value::Integer).or(text.parse().map(Value::Bool)).unwrap_or(text.into()),
    }
}

fn split<'a>(input: &'a [u8], mark: &[u8; 4]) -> Option<(&'a [u8], &'a [u8])> {
    let at = input.windows(4).position(|window| window == mark)?;
    Some((&input[..at], &input[at + 4..]))
}
