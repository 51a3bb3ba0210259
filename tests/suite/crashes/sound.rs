//! The objects that mutants descend from.

use hsa_loader::{Editor, Verifier};

use crate::support::fixture;
use crate::support::object::*;
use crate::support::tools::{build, source};

/// Each of the objects is for one of these.
pub(super) const GPUS: &str = "gfx90a,gfx1030,gfx900,gfx906";

/// `sample.hip` for gfx90a, from this release of clang and lld.
fn linked(llvm: u32, compiler_flags: &str, linker_flags: &str) -> Vec<u8> {
    let compile = format!(
        "clang-{llvm} -x hip --cuda-device-only -nogpuinc -nogpulib -O2 --offload-arch=gfx90a {compiler_flags} \
         -S in.hip -o in.s"
    );
    let assemble = format!("clang-{llvm} --target=amdgcn-amd-amdhsa -mcpu=gfx90a -c in.s -o in.o");
    let link = format!("ld.lld-{llvm} -shared {linker_flags} in.o -o out");
    let sources = [source("sample.hip"), source("prelude.h")];
    build(
        &[("in.hip", sources[0].as_bytes()), ("prelude.h", sources[1].as_bytes())],
        &[&compile, &assemble, &link],
    )
    .unwrap_or_else(|error| panic!("{error}"))
}

fn rewritten(flags: &str) -> Vec<u8> {
    build(&[("in", &Object::sample().0)], &[&format!("llvm-objcopy-22 {flags} in out")]).unwrap()
}

/// The simulated GPUs have xnack off, and the last of the processor note's three numbers says that.
pub(super) fn version_2() -> Object {
    let object = Object::fixture("version-2.hsaco");
    let isa = [9_u32, 0, 1].map(u32::to_le_bytes).concat();
    let at = object.0.windows(isa.len()).position(|bytes| bytes == isa).unwrap();
    object.put(at, (8, 4), 0)
}

pub(super) fn with_linker_relocations() -> Vec<u8> {
    linked(19, "-mcode-object-version=5", "--emit-relocs -Bsymbolic")
}

pub(super) fn without_metadata() -> Vec<u8> {
    rewritten("--remove-section=.note")
}

fn edited() -> Vec<u8> {
    let sample = Object::sample().0;
    let mut editor = Editor::new(&sample).unwrap();
    editor
        .add("vendor.note", "too long to stay in place")
        .unwrap()
        .finish(&Verifier::new())
        .unwrap()
        .bytes()
        .into()
}

pub(super) fn objects() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("version-2", version_2().0),
        ("version-3", Object::fixture("version-3.hsaco").header(E_FLAGS, 0x22f).0),
        ("version-4", Object::rdna().0),
        ("version-5", Object::sample().0),
        ("version-6", linked(22, "-mcode-object-version=6", "--hash-style=sysv --build-id -z norelro")),
        ("external-symbol", fixture("external.hsaco")),
        ("two-notes", fixture("two-notes.hsaco")),
        ("unlinked", fixture("assembly.o")),
        ("debug-sections", linked(14, "-g", "--compress-debug-sections=zlib --no-rosegment")),
        ("linker-relocations", with_linker_relocations()),
        ("stripped", rewritten("--strip-all")),
        ("no-metadata", without_metadata()),
        ("edited", edited()),
        ("coerced", Object::sample().set("0/.wavefront_size", "64").set("1/.sgpr_count", "0x10").0),
    ]
}
