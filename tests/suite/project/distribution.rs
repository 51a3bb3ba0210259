//! The tarball of `ci/package`, unpacked outside the checkout and used as a user would. `ci/release` tries the wheel.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::command::{Folder, Ran};
use crate::support::gpu::Rocr;
use crate::support::object::Object;
use crate::support::programs::{PLAIN, Run, built};
use crate::support::tools::run;
use crate::support::{assert_mentions, project_file};

const CMAKE_PROJECT: &str = "cmake_minimum_required(VERSION 3.16)
    project(check C)
    find_package(hsa-loader 0.1 REQUIRED)
    add_executable(check check.c)
    target_link_libraries(check hsa-loader::hsa-loader)";

fn verifies_and_runs(command: &Path) {
    assert_mentions(
        &run(Command::new(command).arg("verify").arg(project_file("examples/saxpy.hsaco"))),
        &["ok: "],
    );
    let mut layered = Command::new(command);
    layered.args(["run", "--"]).arg(&*PLAIN).args(["object", "lds=65535", "lds_step=1", "count=2"]);
    let seen = Run::bare(Rocr::V6_3_3, &Object::sample().0, layered).observe();
    assert_mentions(&seen.ran.stderr, &["checked 1 object and 2 dispatches (1 withheld)"]);
    assert_eq!((seen.ran.code, seen.arrived.len()), (1, 1));
    crate::preload::assert_checks_hip(command);
}

#[test]
#[ignore = "needs HIP, gcc, CMake and pkg-config"]
fn the_tarball_works_where_it_is_unpacked() {
    let folder = Folder::with(&[("CMakeLists.txt", CMAKE_PROJECT.as_bytes())]);
    let shell = |script: &str| {
        run(Command::new("sh").args(["-ec", script]).current_dir(&folder.0).env_remove("LD_LIBRARY_PATH"))
    };
    let profile = built().file_name().unwrap().to_str().unwrap().replace("debug", "dev");
    let mut package = Command::new(project_file("ci/package"));
    run(package.args(["--profile", &profile, "--no-build", "--no-wheel", "--output"]).arg(folder.0.path()));

    shell("tar xf *.tar.gz; mv hsa-loader-*/ prefix; cp prefix/share/doc/hsa-loader/examples/* .");
    verifies_and_runs(&folder.0.path().join("prefix/bin/hsa-loader"));
    let page = fs::read_to_string(folder.0.path().join("prefix/share/man/man1/hsa-loader.1")).unwrap();
    assert_mentions(&page, &[".TH hsa-loader 1", ".SH \"RUN\""]);
    let with_pkg_config = shell(
        "export PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
        cc -std=c99 -pedantic -Wall -Wextra -Werror check.c $(pkg-config --cflags --libs hsa-loader) -o check
        LD_LIBRARY_PATH=prefix/lib ./check saxpy.hsaco gfx942",
    );
    assert_mentions(
        &with_pkg_config,
        &["saxpy\n  4 bytes at 0: by_value\n  8 bytes at 8: global_buffer", "ok\n"],
    );
    shell("cmake -B build -DCMAKE_PREFIX_PATH=$PWD/prefix; cmake --build build");
    assert_eq!(shell("build/check saxpy.hsaco gfx942"), with_pkg_config);
    let mut example = Command::new(folder.0.path().join("build/check"));
    let ran = Ran::of(example.args(["gfx90a.hsaco", "gfx90a"]).current_dir(project_file("tests/fixtures")));
    assert_mentions(&ran.stdout, &["error[workgroup-exceeds-kernel]: `reverse`", "failed\n"]);
}
