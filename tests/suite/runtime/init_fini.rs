//! The constructors and destructors of globals, against what the unmodified HIP sends for the same object.

use hsa_loader::{CodeObject, Inputs, Launch, Loader};

use super::hip::assert_same_dispatch;
use crate::support::assert_mentions;
use crate::support::gpu::*;
use crate::support::hip_api::Hip;
use crate::support::launch::{PATIENCE, dispatch};
use crate::support::object::Object;
use crate::support::tools::{hip, source};

fn object() -> Vec<u8> {
    hip(&source("lifetime.hip"), "gfx90a", "-Xclang -fgpu-allow-device-init")
}

#[test]
#[ignore = "needs HIP and clang"]
fn init_and_fini_packets_equal_hips() {
    on_simulated("gfx90a", |rocr| {
        // HIP 5.2 takes no object of version 5.
        if rocr == Rocr::V5_2_3 {
            return;
        }
        let (hip, object) = (Hip::open(rocr), object());
        let parsed = CodeObject::parse(&object).unwrap();
        let kernels = ["amdgcn.device.init", "amdgcn.device.fini"].map(|name| parsed.kernel(name).unwrap());
        // HIP also sets its heap up with a kernel.
        let of_the_object = || {
            let is_objects = |it: &Arrived| {
                kernels.iter().any(|own| it.descriptor == own.descriptor().unwrap().to_bytes())
            };
            Vec::from_iter(arrived().into_iter().filter(is_objects))
        };
        let module = hip.module(&object);
        assert_eq!(of_the_object().len(), 1);
        assert_eq!(hip.call("hipModuleUnload", &[module]), 0);
        let module = device().load_bytes(&object).unwrap();
        assert_eq!(of_the_object().len(), 3);
        drop(module);
        let [hips_init, hips_fini, init, fini] = &of_the_object()[..] else {
            panic!("{:?}", of_the_object())
        };
        assert_same_dispatch(&kernels[0], init, hips_init);
        assert_same_dispatch(&kernels[1], fini, hips_fini);
        assert_ne!(init.descriptor, fini.descriptor);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn an_init_kernels_arguments_are_zero() {
    on_simulated("gfx90a", |_| {
        let _module = device().load_bytes(&Object::sample().set("0/.kind", "init").0).unwrap();
        // `saxpy`'s explicit arguments end at byte 28.
        assert_eq!(Vec::from_iter(arrived().iter().map(|it| it.kernarg[..28].to_vec())), [[0; 28]]);
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn fini_runs_after_the_last_use_and_neither_runs_unless_wanted() {
    on_simulated("gfx90a", |_| {
        let (device, object) = (device(), object());
        let loader = Loader::new().device(&device);
        drop(loader.clone().init_and_fini(false).load_bytes(&object).unwrap());
        assert!(loader.attempt(&Inputs::new().bytes("lifetime", &object), true).unwrap().outcome().is_ok());
        assert_eq!(completed_dispatches(), 0);

        let (module, queue) = (device.load_bytes(&object).unwrap(), device.queue().unwrap());
        let (kernel, state) = (module.kernel("report").unwrap(), module.global("state").unwrap());
        drop(module);
        hold_dispatches(true);
        dispatch(&queue, &kernel, Launch::blocks([1], [1]), &[&state]).unwrap();
        drop((kernel, state));
        assert_eq!(completed_dispatches(), 1);
        hold_dispatches(false);
        queue.wait(PATIENCE).unwrap();
        assert_eq!(completed_dispatches(), 3);

        fail_next_dispatch(1 << 31);
        assert_mentions(
            &device.load_bytes(&object).unwrap_err().to_string(),
            &["`amdgcn.device.init`", "trapped"],
        );
        assert_eq!(completed_dispatches(), 3);
    });
}
