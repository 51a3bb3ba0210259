//! The files that the manual's commands name.

use std::fs;
use std::os::unix::fs::symlink;

use spirv::Op;

use crate::support::archive::{host_binary, zipped};
use crate::support::bundle::{HOST, bundle};
use crate::support::command::Folder;
use crate::support::gpu::Rocr;
use crate::support::object::{Field, Object};
use crate::support::programs::hip_program;
use crate::support::side_files::{Files, borrowed, inside, tensile, without};
use crate::support::{fixture, project_file, tools};

/// In `scale.brig`.
const STORES_SEGMENT: Field = (0x26c, 1);
const READONLY: u64 = 3;

fn example(name: &str) -> Vec<u8> {
    fs::read(project_file("examples").join(name)).unwrap()
}

/// A host library with the sample kernels for these processors.
fn library(processors: &[&str]) -> Vec<u8> {
    let objects = Vec::from_iter(processors.iter().map(|it| fixture(&format!("{it}.hsaco"))));
    let entries = processors.iter().zip(&objects).map(|(processor, object)| (*processor, &object[..]));
    host_binary(&[(".hip_fatbin", &bundle(&Vec::from_iter([HOST].into_iter().chain(entries))))]).0
}

fn wheel(processors: &[&str]) -> Vec<u8> {
    zipped(&[("demo/libdemo.so", &library(processors))])
}

/// As pip leaves it in `.venv`.
fn installed(name: &str, files: Files) -> Files {
    let mut files = inside(&format!("{name}/"), files);
    let record: String = files.iter().flat_map(|(path, _)| [path, ",,\n"]).collect();
    files.push((format!("{name}-1.0.dist-info/RECORD"), record.into()));
    inside(".venv/lib/python3.12/site-packages/", files)
}

pub(super) fn folder() -> Folder {
    let both = ["gfx90a", "gfx1030"];
    let wrong_lds = Object::sample().set("0/.group_segment_fixed_size", 2048).0;
    let named = [
        ("released/demo-1.0-py3-none-any.whl", wheel(&both)),
        ("dist/demo-1.1-py3-none-any.whl", wheel(&["gfx90a"])),
        ("kernels/a.hsaco", wrong_lds.clone()),
        ("kernels/b.hsaco", wrong_lds),
        ("quoted.hsaco", Object::sample().set("0/.vgpr_count", "4").0),
        (
            "reduce.s",
            tools::source("faulty.s")
                .replace("vgpr_count: 4", "vgpr_count: N")
                .replace("faulty", "reduce")
                .into(),
        ),
        ("typo.toml", b"exlude = [\"tests\"]\n".into()),
        ("blur.spv", crate::support::spirv::with_word(Op::ImageSampleExplicitLod, 4, 1)),
        ("faulty.brig", Object(example("scale.brig")).put(0, STORES_SEGMENT, READONLY).0),
    ];
    let mut files = Vec::from_iter(named.map(|(name, bytes)| (name.to_owned(), bytes)));
    files.extend(inside("rocblas/library/", without(tensile(&both), "fallback_gfx1030.hsaco")));
    files.extend(installed("demo_blas", inside("rocblas/library/", tensile(&both))));
    files.extend(installed("demo_ops", vec![("libops.so".into(), library(&["gfx90a"]))]));
    files.extend(installed("demo_saxpy", vec![("saxpy.hsaco".into(), example("saxpy.hsaco"))]));
    let folder = Folder::with(&borrowed(&files));

    let at = |name| folder.0.path().join(name);
    symlink(project_file("examples"), at("examples")).unwrap();
    symlink(project_file("tests"), at("tests")).unwrap();
    symlink(tools::library("librocrand.so.1"), at("librocrand.so.1")).unwrap();
    for (name, source) in [("program", "program.hip"), ("faults", "faults.hip")] {
        fs::copy(hip_program(Rocr::V7_2_4, source, "--offload-arch=gfx90a"), at(name)).unwrap();
    }
    folder
}
