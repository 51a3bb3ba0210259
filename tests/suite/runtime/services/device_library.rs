//! The `malloc`, `free` and `printf` of ROCm's own device library, compiled for the host as a wave of one lane.

use std::ffi::{CString, c_char};
use std::fs;
use std::path::Path;
use std::process::Command;

use hsa_loader::ValueKind;
use libloading::Library;

use super::wave::hidden_pointer;
use super::{Printing, device_libraries, object, start};
use crate::support::gpu::*;
use crate::support::launch::PATIENCE;
use crate::support::project_file;
use crate::support::tools::{build, installed, run};

fn for_the_host(ockl: &Path) -> Library {
    let functions =
        ["dm_alloc", "dm_dealloc", "printf_begin", "printf_append_string_n", "printf_append_args"];
    let mut extract = Command::new("llvm-extract-22");
    extract
        .args(["--recursive", "--keep-const-init", "-S", "-o", "-"])
        .arg(ockl)
        .env_remove("LD_LIBRARY_PATH");
    let code = run(extract.args(functions.map(|name| format!("--func=__ockl_{name}"))));
    let lines = code.lines().filter(|line| !line.starts_with("target ") && !line.starts_with("attributes "));
    let changes = [
        ("@llvm.amdgcn.", "@wave."),
        ("@llvm.readsteadycounter", "@wave.clock"),
        ("call void @__ockl_hsa_signal_add", "call void @wave.ring"),
        ("i32 immarg", "i32"),
        ("\"=v,0\"", "\"=r,0\""),
        // The heap of the older code objects, which is a variable.
        ("external hidden addrspace(1) global", "extern_weak addrspace(1) global"),
    ];
    let code = Vec::from_iter(lines.chain(["declare void @wave.ring(i64, i64, i32)"])).join("\n");
    let code = changes.iter().fold(code, |code, (old, new)| code.replace(old, new));
    let lane = fs::read(project_file("tests/programs/one_lane.c")).unwrap();
    let files = [("ockl.ll", code.as_bytes()), ("lane.c", &lane)];
    let library = build(&files, &["clang-22 -shared -fPIC -w ockl.ll lane.c -o out"]);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, library.unwrap_or_else(|error| panic!("{error}"))).unwrap();
    // SAFETY: it has no initialisers.
    unsafe { Library::new(file.path()) }.unwrap()
}

const HEAP_BYTES: usize = 128 << 10;
/// One for each kind of slab.
const SMALL: [u64; 16] = [16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072];

fn run_on_our_services(ockl: &Path, object: &[u8]) {
    let (lane, printing) = (for_the_host(ockl), Printing::new(object));
    hold_dispatches(true);
    let done = start(&printing.queue, &printing.module.kernel("allocates").unwrap());
    let [hostcall, heap] = [ValueKind::HIDDEN_HOSTCALL_BUFFER, ValueKind::HIDDEN_HEAP_V1]
        .map(|kind| hidden_pointer(object, "allocates", kind));
    // SAFETY: the types are those of `one_lane.c`, and through a large BAR the host can use the device's memory.
    unsafe {
        let enter = lane.get::<extern "C" fn(u64, u64)>("enter").unwrap();
        let allocate = lane.get::<extern "C" fn(u64) -> u64>("allocate").unwrap();
        let release = lane.get::<extern "C" fn(u64)>("release").unwrap();
        let print = lane.get::<extern "C" fn(*const c_char, *const c_char, u64) -> i32>("print").unwrap();

        // HIP's heap starts as zeros. Ours differs only by what the library writes into that one when it is first used.
        let ours = std::slice::from_raw_parts(heap as *const u64, HEAP_BYTES / 8).to_vec();
        let mut hips = vec![0_u64; HEAP_BYTES / 8];
        enter(hostcall, hips.as_mut_ptr() as u64);
        SMALL.iter().for_each(|size| release(allocate(*size)));
        let differences = Vec::from_iter(ours.iter().zip(&hips).filter(|(ours, _)| **ours != 0));
        assert_eq!(differences, [(&256, &256); 16]);

        enter(hostcall, heap);
        // The last of them take several slabs.
        let sizes = SMALL.into_iter().chain([3073, 2 << 20, 5 << 20]).chain([3072; 1200]);
        let mut blocks = Vec::from_iter(sizes.map(|size| (allocate(size), size)));
        blocks.sort_unstable();
        assert!(blocks.iter().all(|(start, size)| is_mapped(0, *start) && is_mapped(0, start + size - 1)));
        assert!(blocks.is_sorted_by(|(start, size), (next, _)| start + size <= *next));
        let before = live_device_bytes();
        blocks.iter().for_each(|(start, _)| release(*start));
        assert!(live_device_bytes() <= before - (5 << 20));
        assert_eq!(allocate(1 << 60), 0);

        let long = CString::new("long ".repeat(40)).unwrap();
        assert_eq!(print(c"%s%d\n".as_ptr(), long.as_ptr(), 42), 203);
    }
    hold_dispatches(false);
    done.wait(PATIENCE).unwrap();
    assert_eq!(printing.text(), "long ".repeat(40) + "42\n");
}

#[test]
#[ignore = "needs ROCr, clang and the device libraries"]
fn the_device_librarys_own_code_runs_on_our_services() {
    if setup_of_this_child().is_none() {
        return expect_pass(Rocr::V7_2_4.simulate(&mut this_test_again("simulated"), "gfx90a:large-bar"));
    }
    let object = object(5, "-DHEAP");
    // Triton has that of ROCm 7.1.
    for folder in [device_libraries(), installed("triton/triton/backends/amd/lib")] {
        run_on_our_services(&folder.join("ockl.bc"), &object);
    }
}
