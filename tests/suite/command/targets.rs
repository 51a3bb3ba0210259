//! The ways to name a device.

use crate::support::assert_mentions;
use crate::support::command::{Ran, command, run};
use crate::support::gpu::Rocr;

/// The sample library has gfx90a code in both of its bundles, and gfx1030 code in one.
fn verify_for_native(gpus: &str, environment: &[(&str, &str)]) -> Ran {
    let mut verify = command(["verify", "tests/fixtures/libhost.so", "--target", "native"]);
    Ran::of(Rocr::V5_2_3.simulate(&mut verify, gpus).envs(environment.iter().copied()))
}

#[test]
fn a_version_and_a_build_family_name_their_processors() {
    let verify = |target| run(&format!("verify tests/fixtures/libhost.so --target {target}"));
    assert_mentions(&verify("9.0.10").stdout, &["there is code for gfx90a throughout"]);
    assert_mentions(
        &verify("gfx120X-all").stdout,
        &["no code for gfx1200", "no code for gfx1201", "2 errors"],
    );
    let release = verify("6.2.4");
    assert_eq!(release.code, 2);
    assert_mentions(&release.stderr, &["--rocm"]);
}

#[test]
fn a_command_for_one_device_refuses_several() {
    let inspect = |target| run(&format!("inspect tests/fixtures/libhost.so --target {target}"));
    assert_eq!([inspect("gfx90a-dcgpu").code, inspect("10.3.0").code], [0, 0]);
    let several = inspect("gfx120X-all");
    assert_eq!(several.code, 2);
    assert_mentions(&several.stderr, &["name one of gfx1200, gfx1201"]);
}

#[test]
#[ignore = "needs the simulated driver"]
fn native_is_each_kind_of_gpu_that_the_driver_lists() {
    assert_mentions(
        &verify_for_native("gfx90a,gfx90a", &[]).stdout,
        &["code for gfx90a:sramecc+ throughout"],
    );
    assert_mentions(&verify_for_native("gfx90a,gfx1103", &[]).stdout, &["no code for gfx1103", "1 error"]);
    let none = verify_for_native("gfx90a", &[("SIMULATED_KFD", "absent")]);
    assert_eq!(none.code, 2);
    assert_mentions(&none.stderr, &["names no GPU", "name the processor"]);
}

#[test]
#[ignore = "needs the simulated driver"]
fn native_follows_an_override_unless_no_program_could_run_under_it() {
    let under = |gpus, variable, value| verify_for_native(gpus, &[(variable, value)]);
    let posing = under("gfx1031", "HSA_OVERRIDE_GFX_VERSION", "10.3.0");
    assert_mentions(&posing.stdout, &["1 of 2 bundles has no code for gfx1030"]);
    let given = under("gfx1100:no-render-node,gfx1031", "HSA_OVERRIDE_GFX_VERSION_1", "10.3.0");
    assert_eq!((given.code, &given.stdout), (posing.code, &posing.stdout));
    let second = under("gfx90a,gfx1031", "HSA_OVERRIDE_GFX_VERSION_2", "10.3.0");
    assert_mentions(&second.stdout, &["no code for gfx1030", "1 error"]);
    for value in ["10.3.0", "gfx90a"] {
        let ran = under("gfx90a", "HSA_OVERRIDE_GFX_VERSION", value);
        assert_eq!(ran.code, 2);
        assert_mentions(&ran.stderr, &["HSA_OVERRIDE_GFX_VERSION", "unset it"]);
    }
}
