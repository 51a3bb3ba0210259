//! The hand-off to the real ROCr.

use std::path::Path;
use std::thread;

use hsa_loader::sys::{
    Api, HSA_STATUS_ERROR_NOT_INITIALIZED, HSA_STATUS_SUCCESS, HSA_SYSTEM_INFO_VERSION_MAJOR,
};
use hsa_loader::{Capability, Device, Error, Inputs, Loader, Missing, Rule, Runtime, Verifier};
use serde_json::json;

use crate::support::bundle::bundle;
use crate::support::command::{Folder, Ran, command, run};
use crate::support::gpu::*;
use crate::support::object::*;
use crate::support::tools::{hip, installed, opencl, source};
use crate::support::{assert_mentions, fixture, project_file, rules};

fn sample_for(device: &Device) -> Vec<u8> {
    hip(&source("sample.hip"), device.target().processor().name(), "")
}

#[test]
#[ignore = "needs ROCr"]
fn the_sample_bundle_loads() {
    on_every_gpu(|device| {
        let module = device.load_file(project_file("examples/saxpy.hsaco")).unwrap();
        let targets: Vec<_> = module.objects().map(|object| object.target().unwrap().processor()).collect();
        assert_eq!(targets, [device.target().processor()]);
        let kernel = module.kernel("saxpy").unwrap();
        assert!(kernel.kernel_object() != 0 && kernel.kernel_object() % 64 == 0);
        assert_eq!(kernel.info().kernarg_bytes(), Some(288));
        assert!(matches!(module.kernel("daxpy"), Err(Error::NotFound { .. })));
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn static_bytes_are_loaded_where_they_lie_at_any_alignment() {
    on_every_gpu(|device| {
        let label = format!("hipv4-amdgcn-amd-amdhsa--{}", device.target().processor());
        for file in [sample_for(device), bundle(&[(&label, &sample_for(device))])] {
            let odd = &[&[0], &file[..]].concat().leak()[1..];
            let module = Loader::new().device(device).load(odd.into()).unwrap().into_module().unwrap();
            assert!(odd.as_ptr_range().contains(&module.objects().next().unwrap().bytes().as_ptr()));
            assert_eq!(module.global("counter").unwrap().read().unwrap(), 0x1122_3344_u32.to_le_bytes());
        }
        let read_only = include_bytes!("../../../examples/saxpy.hsaco");
        let module = Loader::new().device(device).load(read_only.into()).unwrap().into_module().unwrap();
        assert_ne!(module.kernel("saxpy").unwrap().kernel_object(), 0);
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn variables_hold_their_values_and_relocations_are_applied() {
    on_every_gpu(|device| {
        let module = device.load_bytes(&sample_for(device)).unwrap();
        let counter = module.global("counter").unwrap();
        assert_eq!(counter.read().unwrap(), 0x1122_3344_u32.to_le_bytes());
        assert_eq!(
            module.global("counter_address").unwrap().read().unwrap(),
            counter.address().to_le_bytes()
        );
        assert_eq!(module.global("zeros").unwrap().read().unwrap(), [0; 16]);
        counter.write(&[1, 2, 3, 4]).unwrap();
        assert_eq!(counter.read().unwrap(), [1, 2, 3, 4]);
        assert!(counter.write(&[0; 5]).is_err() && module.global("saxpy.kd").is_err());
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn the_application_defines_external_variables() {
    on_every_gpu(|device| {
        let object =
            opencl(22, &source("external.cl"), device.target().processor().name(), "-mcode-object-version=5");
        let loader = Loader::new().device(device).define("scale", 7_u32.to_le_bytes());
        let module = loader.load_bytes(&object).unwrap().into_module().unwrap();
        let scale = module.global("scale").unwrap();
        assert_eq!(scale.read().unwrap(), 7_u32.to_le_bytes());
        assert_eq!(module.global("scale_address").unwrap().read().unwrap(), scale.address().to_le_bytes());

        let verified = Verifier::new().capability(Capability::ExternalSymbols).verify(&object).unwrap();
        assert_mentions(&device.load(&verified).unwrap_err().to_string(), &["symbol-undefined", "`scale`"]);
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn non_strict_mode_loads_the_coerced_bytes() {
    on_every_gpu(|device| {
        let untyped = Object(sample_for(device)).set("1/.group_segment_fixed_size", "256");
        assert!(device.load_bytes(&untyped.0).is_err());
        let loader = Loader::new().device(device).verifier(Verifier::new().strict(false));
        let module = loader.load_bytes(&untyped.0).unwrap().into_module().unwrap();
        let loaded = Object(module.objects().next().unwrap().bytes().into());
        assert_eq!(loaded.metadata()["amdhsa.kernels"][1][".group_segment_fixed_size"], 256.into());
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn handles_can_be_dropped_in_any_order_on_any_thread() {
    on_every_gpu(|first| {
        let object = sample_for(first);
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..10 {
            let runtime = Runtime::open().unwrap();
            let device = runtime.default_device().unwrap();
            let mut bytes = object.clone();
            let module = device.load_bytes(&bytes).unwrap();
            bytes.fill(0xff);
            let (kernel, counter) = (module.kernel("saxpy").unwrap(), module.global("counter").unwrap());
            let mut handles: Vec<Box<dyn Send + Sync>> =
                vec![Box::new(runtime), Box::new(device), Box::new(module), Box::new(kernel)];
            rng.shuffle(&mut handles);
            handles.into_iter().for_each(|handle| thread::spawn(|| drop(handle)).join().unwrap());
            assert_eq!(counter.read().unwrap(), 0x1122_3344_u32.to_le_bytes());
        }
    });
}

#[test]
#[ignore = "needs ROCr"]
fn threads_open_load_and_drop_at_once() {
    on_simulated("gfx90a", |_| {
        let work = || {
            for _ in 0..10 {
                let counter = device().load_bytes(&Object::sample().0).unwrap().global("counter").unwrap();
                assert_eq!(counter.read().unwrap(), 0x1122_3344_u32.to_le_bytes());
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
    });
}

#[test]
#[ignore = "needs ROCr"]
fn nothing_leaks() {
    on_simulated("gfx90a", |_| {
        // Large enough that ROCr's cache of small blocks cannot hide a leak.
        let external = Object::fixture("external.hsaco");
        let object = external.clone().in_segment(external.segments(1).len() - 1, P_MEMSZ, 4 << 20).0;
        let loader = Loader::new().device(&device()).define("scale", vec![1; 4 << 20]);
        let live_after = |loads| {
            (0..loads).for_each(|_| drop(loader.load_bytes(&object).unwrap()));
            (live_allocations(), live_device_bytes())
        };
        assert_eq!(live_after(5), live_after(20));
        drop(loader);
        assert_eq!(live_device_bytes(), 0);
    });
}

#[test]
#[ignore = "needs ROCr"]
fn a_process_that_uses_hsa_itself_keeps_its_runtime() {
    on_simulated("gfx90a", |_| {
        // SAFETY: this is ROCr, and the attribute is a 16-bit number.
        unsafe {
            let api = Api::open("libhsa-runtime64.so.1").unwrap();
            let state = || {
                api.hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, std::ptr::from_mut(&mut 0_u16).cast())
            };
            assert_eq!(api.hsa_init(), HSA_STATUS_SUCCESS);
            drop(device().load_bytes(&Object::sample().0).unwrap());
            assert_eq!(state(), HSA_STATUS_SUCCESS);

            let module = device().load_bytes(&Object::sample().0).unwrap();
            assert_eq!(api.hsa_shut_down(), HSA_STATUS_SUCCESS);
            assert_eq!(module.global("zeros").unwrap().read().unwrap(), [0; 16]);
            drop(module);
            assert_eq!(state(), HSA_STATUS_ERROR_NOT_INITIALIZED);
        }
    });
}

#[test]
#[ignore = "needs ROCr"]
fn each_bundle_of_a_library_gives_the_entry_that_suits_the_device() {
    on_simulated("gfx90a", |_| {
        let module = device().load_bytes(&fixture("libhost.so")).unwrap();
        let targets: Vec<_> = module.objects().map(|object| object.target().unwrap().to_string()).collect();
        assert_eq!(targets, ["gfx90a:xnack-", "gfx90a"]);
        assert!(module.kernel("reverse").is_ok());

        let rocrand =
            device().load_file(installed("debian/usr/lib/x86_64-linux-gnu/librocrand.so.1")).unwrap();
        let object = rocrand.objects().next().unwrap();
        assert_eq!(
            object.kernels().filter(|kernel| rocrand.kernel(&kernel.name().to_string()).is_ok()).count(),
            560 / 7
        );

        // Damage to another device's entry does not concern this one.
        let file = bundle(&[("gfx90a", &Object::sample().0), ("gfx1030", &Object::rdna().0)]);
        assert!(device().load_bytes(&file[..file.len() - 1]).is_ok());
    });
    on_simulated("gfx1030", |_| {
        let error = device().load_bytes(&fixture("libhost.so")).unwrap_err();
        assert_mentions(
            &error.to_string(),
            &["target-missing", "1 of 2 bundles", "gfx90a", "--offload-arch=gfx1030"],
        );
    });
}

#[test]
#[ignore = "needs ROCr"]
fn of_several_gpus_the_first_with_code_is_taken() {
    on_simulated("gfx1030,gfx90a", |_| {
        let loader = Loader::new();
        for (object, processor) in [(Object::rdna(), "gfx1030"), (Object::sample(), "gfx90a")] {
            let attempt = loader.attempt(&Inputs::new().bytes("object", &object.0), true).unwrap();
            assert_eq!(attempt.device().unwrap().target().processor().name(), processor);
            assert!(loader.load_bytes(&object.0).unwrap().module().is_ok());
        }
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn a_generic_target_loads_or_is_refused_in_plain_words_and_the_own_processor_wins() {
    on_simulated("gfx1030", |rocr| {
        let generic = hip(&source("sample.hip"), "gfx10-3-generic", "-mcode-object-version=6");
        if rocr == Rocr::V7_2_4 {
            device().load_bytes(&generic).unwrap().kernel("saxpy").unwrap();
        } else {
            let error = device().load_bytes(&generic).unwrap_err();
            assert_eq!(rules(error.findings()), [Rule::RUNTIME_TOO_OLD]);
            assert_mentions(&error.to_string(), &["gfx10-3-generic", "ROCm 6.4", "--offload-arch=gfx1030"]);
        }
        let both = bundle(&[("gfx10-3-generic", &generic), ("gfx1030", &Object::rdna().0)]);
        let module = device().load_bytes(&both).unwrap();
        assert_eq!(module.objects().next().unwrap().target().unwrap().to_string(), "gfx1030");
    });
}

#[test]
#[ignore = "needs ROCr"]
fn versions_2_and_3_load() {
    for (gpu, file) in [("gfx900:xnack+", "version-2.hsaco"), ("gfx906:xnack+", "version-3.hsaco")] {
        for rocr in RUNTIMES {
            let mut load = command(["load", "--require-device", &format!("tests/fixtures/{file}")]);
            assert_mentions(
                &Ran::of(rocr.simulate(&mut load, gpu).env("HSA_XNACK", "1")).stdout,
                &["loaded 2 kernels"],
            );
        }
    }
}

#[test]
#[ignore = "needs ROCr"]
fn the_command_says_what_is_missing() {
    for rocr in RUNTIMES {
        for (variable, value, missing) in [
            ("SIMULATED_KFD", "absent", "no-driver"),
            ("SIMULATED_KFD", "forbidden", "no-permission"),
            ("SIMULATED_GPUS", "", "no-gpu"),
        ] {
            let run = |line: &str| {
                Ran::of(rocr.simulate(&mut command(line.split(' ')), "gfx90a").env(variable, value))
            };
            let load = run("load examples/saxpy.hsaco --format json");
            assert_eq!(
                (load.code, &load.json()["mode"], &load.json()["missing"]),
                (0, &json!("software"), &json!(missing))
            );
            assert_eq!(load.json()["summary"]["objects"], 26);
            assert_eq!(run("load examples/saxpy.hsaco --require-device").code, 1);
            assert_eq!(run("devices --format json").json()["missing"], missing);
        }
    }
}

#[test]
#[ignore = "needs ROCr"]
fn the_command_lists_devices_and_loads_on_one() {
    for (rocr, version) in RUNTIMES.into_iter().zip(["1.5", "1.14", "1."]) {
        let run = |line: &str| Ran::of(rocr.simulate(&mut command(line.split(' ')), "gfx90a,gfx1030"));
        let listing = run("devices --format json").json();
        assert!(listing["runtime"]["version"].as_str().unwrap().starts_with(version), "{listing}");
        let facts = |index: usize| {
            ["target", "wavefront_size", "lds_bytes", "max_workgroup_size"]
                .map(|key| &listing["devices"][index][key])
        };
        assert_eq!(
            json!([facts(0), facts(1)]),
            json!([["gfx90a:sramecc+:xnack-", 64, 65536, 1024], ["gfx1030", 32, 65536, 1024]])
        );
        let load = run("load examples/saxpy.hsaco --format json").json();
        assert_eq!(
            json!([load["mode"], load["device"], load["summary"]["objects"]]),
            json!(["device", "gfx90a:sramecc+:xnack-", 1])
        );
    }
}

#[test]
fn a_named_runtime_that_cannot_be_opened_is_a_failure() {
    for (library, cause) in [
        ("/missing", "No such file"),
        ("./Cargo.toml", "invalid ELF header"),
        ("./src", "Is a directory"),
        ("libm.so.6", "is not ROCr"),
    ] {
        for line in ["load examples/saxpy.hsaco", "load examples/saxpy.hsaco --format json", "devices"] {
            let ran = run(&format!("{line} --runtime {library}"));
            assert_eq!((ran.code, &*ran.stdout), (2, ""));
            assert_mentions(&ran.stderr, &[library, cause]);
        }
        // SAFETY: the only library among these is the C library's own.
        let refusal = unsafe { Loader::new().runtime_library(library) }.load_bytes(&Object::sample().0);
        assert!(matches!(refusal, Err(Error::Unavailable(why)) if why.missing() == Missing::Runtime));
    }
}

#[test]
#[ignore = "needs ROCr"]
fn a_named_runtime_must_start_but_needs_no_driver_and_no_gpu() {
    for rocr in RUNTIMES {
        for (variable, value, code, says) in [
            ("SIMULATED_GPUS", "gfx90a", 0, "(Simulated GPU)"),
            ("SIMULATED_GPUS", "", 0, "sees no GPU"),
            ("SIMULATED_KFD", "absent", 0, "no amdgpu driver"),
            ("HSA_OVERRIDE_GFX_VERSION", "none", 0, "is not a version"),
        ] {
            for line in ["load examples/saxpy.hsaco --runtime", "devices --runtime"] {
                let mut named = command(line.split(' '));
                named.arg(rocr.folder().join("libhsa-runtime64.so.1"));
                let ran = Ran::of(rocr.simulate(&mut named, "gfx90a").env(variable, value));
                assert_eq!(ran.code, code, "{rocr:?} {variable}={value}: {}", ran.stderr);
                assert_mentions(&(ran.stdout + &ran.stderr), &[says]);
            }
        }
    }
}

#[test]
fn a_runtime_that_was_not_named_may_be_missing() {
    // The dynamic loader stops at this file, as it does at a ROCr whose own dependencies are missing.
    let folder = Folder::with(&[("libhsa-runtime64.so.1", b"")]);
    for line in ["load examples/saxpy.hsaco --format json", "devices --format json"] {
        let ran =
            Ran::of(command(line.split(' ')).env("LD_LIBRARY_PATH", folder.0.path()).env_remove("ROCM_PATH"));
        assert_eq!(ran.code, 0);
        assert!(ran.json()["missing"] == "no-runtime" || Path::new("/opt/rocm").exists(), "{}", ran.stdout);
    }
}

#[test]
#[ignore = "needs ROCr and clang"]
fn a_name_that_stands_for_unlike_kernels_is_refused() {
    on_simulated("gfx90a", |_| {
        let taking = |parameter: &str| {
            hip(&format!("extern \"C\" __attribute__((global)) void twin({parameter}) {{}}"), "gfx90a", "")
        };
        let (integer, pointer) = (taking("int"), taking("int *"));
        for (second, is_alike) in [(&integer, true), (&pointer, false)] {
            let folder = Folder::with(&[("one.hsaco", &integer), ("other.hsaco", second)]);
            let [loaded, verified] = [Loader::new(), Loader::new().software_only()]
                .map(|loader| loader.load_file(&folder.0).unwrap());
            let refusals = [
                loaded.module().unwrap().kernel("twin").err(),
                loaded.kernel("twin").err(),
                verified.kernel("twin").err(),
            ];
            assert_eq!(refusals.each_ref().map(Option::is_none), [is_alike; 3]);
            for refusal in refusals.iter().flatten() {
                assert_mentions(&refusal.to_string(), &["one.hsaco", "other.hsaco", "arguments"]);
            }
        }
    });
}
