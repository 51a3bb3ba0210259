//! The C API, from C. `tests/programs/api.c` holds the assertions.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::bundle::bundle;
use crate::support::command::{Folder, Ran};
use crate::support::gpu::RUNTIMES;
use crate::support::object::Object;
use crate::support::object::{S_ENDPGM, clear_vgpr, saxpy_of};
use crate::support::programs::{Run, STRICT_C, built, compile};
use crate::support::tools::run;
use crate::support::{fixture, project_file};

fn api(arguments: &str) -> Command {
    static API: LazyLock<PathBuf> = LazyLock::new(|| {
        let (include, library) = (project_file("capi/include"), built().join("libhsa_loader.so"));
        let paths =
            [&*include, &library, "-Xlinker".as_ref(), "-rpath".as_ref(), "-Xlinker".as_ref(), built()];
        compile("api.c".as_ref(), "api", &format!("{STRICT_C} -I"), &paths)
    });
    let mut command = Command::new(&*API);
    command.args(arguments.split(' ')).current_dir(project_file("tests/fixtures"));
    command
}

#[test]
#[ignore = "needs gcc"]
fn null_is_safe_everywhere() {
    let release = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    assert_eq!(run(&mut api("nulls")), format!("{} {release}\ndone\n", env!("CARGO_PKG_VERSION")));
}

#[test]
#[ignore = "needs gcc"]
fn findings_follow_the_verifiers_settings() {
    let object = Object::sample().set("0/.args/3/.offset", 288).set("0/.max_flat_workgroup_size", "1024");
    let folder = Folder::with(&[("object", &object.0)]);
    assert_eq!(run(api("findings object").current_dir(&folder.0)), "done\n");
}

#[test]
#[ignore = "needs gcc"]
fn kernels_answer_on_many_threads_and_launches_are_checked() {
    assert_eq!(
        run(&mut api("kernels gfx90a.hsaco local.hsaco ../../examples/saxpy.hsaco")),
        "float* out\ndone\n"
    );
    assert_eq!(run(&mut api("launches gfx90a.hsaco")), "done\n");
}

#[test]
#[ignore = "needs gcc"]
fn a_dry_run_judges_by_the_callers_buffers() {
    assert_eq!(run(&mut api("dry-runs gfx90a.hsaco")), "done\n");
}

#[test]
#[ignore = "needs gcc"]
fn a_plug_in_can_check_a_large_bundle_while_dlopen_loads_it() {
    let mut padded = fixture("gfx90a.hsaco");
    padded.resize(1 << 20, 0);
    let folder = Folder::with(&[("bundle", &bundle(&[("gfx90a", &padded), ("gfx90a:xnack-", &padded)]))]);
    let line = format!("{STRICT_C} -shared -fPIC -I");
    let plugin = compile("plugin.c".as_ref(), "plugin.so", &line, &[&project_file("capi/include")]);
    assert_eq!(run(api("plugin").arg(plugin).current_dir(&folder.0)), "done\n");
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn an_object_loads_into_the_callers_executable_and_runs() {
    let folder = Folder::with(&[("faulty", &saxpy_of(&[clear_vgpr(200), S_ENDPGM]).0)]);
    for rocr in RUNTIMES {
        let mut run = Run::bare(rocr, &[], api("load gfx90a.hsaco gfx1030.hsaco external.hsaco assembly.o"));
        run.command.current_dir(project_file("tests/fixtures")).arg(folder.0.path().join("faulty"));
        let seen = run.observe();
        assert_eq!((&*seen.ran.stdout, seen.arrived.len()), ("done\n", 1), "{}", seen.ran.stderr);
    }
}

#[test]
#[ignore = "needs gcc and g++"]
fn the_header_is_strict_c_and_cpp() {
    let header = project_file("capi/include/hsa_loader.h");
    for flags in [["-xc", "-std=c99"], ["-xc", "-std=c2x"], ["-xc++", "-std=c++11"]] {
        let strict = ["-fsyntax-only", "-pedantic", "-Wall", "-Wextra", "-Werror"];
        let ran = Ran::of(Command::new("gcc").args(flags).args(strict).arg(&header));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
    }
}

#[test]
#[ignore = "needs binutils"]
fn the_listed_symbols_are_those_exported_declared_and_tested() {
    let read = |path| std::fs::read_to_string(project_file(path)).unwrap();
    let listed = read("capi/symbols.txt");
    let mut listed: BTreeSet<_> = listed.lines().collect();
    let exported =
        run(Command::new("nm").args(["-Dj", "--defined-only"]).arg(built().join("libhsa_loader.so")));
    assert_eq!(BTreeSet::from_iter(exported.lines()), listed);
    assert!(["OnLoad", "OnUnload", "hsa_loader_route_hip_call"].iter().all(|private| listed.remove(private)));
    for text in ["capi/include/hsa_loader.h", "tests/programs/api.c"].map(read) {
        let called = text.split('(').filter_map(|before| before.rsplit([' ', '*', '!']).next());
        assert_eq!(BTreeSet::from_iter(called.filter(|name| name.starts_with("hsa_loader_"))), listed);
    }
}
