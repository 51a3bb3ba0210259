use std::fs::File;

use hsa_loader::{Device, Runtime};
pub(crate) use test_support::gpu::*;

/// Runs `body` on [`every_gpu`], and on this machine's GPU if it has one.
pub(crate) fn on_every_gpu(body: impl Fn(&Device)) {
    if setup_of_this_child().is_some() {
        return body(&device());
    }
    for (rocr, gpu) in every_gpu() {
        expect_pass(rocr.simulate(&mut this_test_again("simulated"), gpu));
    }
    if File::open("/dev/kfd").is_ok() {
        expect_pass(&mut this_test_again("real"));
    }
}

pub(crate) fn device() -> Device {
    Runtime::open().unwrap().default_device().unwrap()
}
