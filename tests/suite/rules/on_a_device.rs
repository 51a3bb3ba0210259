//! Code that is not meant for the GPU that it is given to.

use crate::support::command::{Folder, Ran, command};
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::Object;
use crate::support::programs::plain_alone;

#[test]
#[ignore = "needs ROCr"]
fn load_names_the_missing_target() {
    let [other, own] = [Object::rdna(), Object::sample()].map(|object| {
        let folder = Folder::with(&[("object", &object.0)]);
        let mut load = command(["load", "object", "--require-device", "--format", "json"]);
        Ran::of(Rocr::V6_3_3.simulate(&mut load, "gfx90a").current_dir(&folder.0))
    });
    assert_eq!((other.code, &other.json()["findings"][0]["rule"]), (1, &"target-missing".into()));
    assert_eq!((own.code, &own.json()["mode"]), (0, &"device".into()));
}

/// The layer withholds this dispatch as `kernel-object-invalid`.
#[test]
#[ignore = "needs ROCr and gcc"]
fn a_kernel_of_another_gpu_faults_without_the_layer() {
    const PAGE_FAULT: i32 = 86;
    for rocr in RUNTIMES {
        assert_eq!(plain_alone(rocr, &Object::sample().0, "gpu=1").observe().ran.code, PAGE_FAULT);
    }
}
