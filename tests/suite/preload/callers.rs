//! Every way of calling HIP leads through the checks.

use super::*;
use crate::support::gpu::RUNTIMES;

#[test]
#[ignore = "needs HIP and gcc"]
fn a_linked_program_is_checked_whenever_it_calls() {
    for rocr in RUNTIMES {
        for when in ["main", "constructor", "exit", "fork", "race"] {
            assert_checked(&layered(rocr, &program(rocr), "").env("WHEN", when).observe(), 1, LAUNCHES);
        }
    }
}

#[test]
#[ignore = "needs HIP and gcc"]
fn a_local_library_is_checked() {
    for rocr in RUNTIMES {
        let open = format!("local {}", plugin(rocr).display());
        // The simulated driver cannot start a queue's thread under `dlopen`, so the first launch comes after it.
        for when in ["later", "first-call"] {
            let run = layered(rocr, &host(), &format!("{open} call launch")).env("WHEN", when);
            assert_checked(&run.observe(), 1, LAUNCHES);
        }
    }
}

/// `dlopen` holds the dynamic loader's lock meanwhile, so the thread would hang if its checks took that lock.
#[test]
#[ignore = "needs HIP and gcc"]
fn a_thread_that_dlopen_waits_for_is_checked() {
    // Later releases take the lock themselves at a thread's first call, and hang without the layer too.
    let rocr = Rocr::V5_2_3;
    let open = format!("local {}", plugin(rocr).display());
    let second = linked_with(&hip(rocr), &format!("second-{rocr:?}.so"), LIBRARY);
    let steps = format!("{open} call publish_kernel local {}", second.display());
    assert_checked(&layered(rocr, &host(), &steps).observe(), 2, &LAUNCHES.repeat(2));
}

#[test]
#[ignore = "needs HIP and gcc"]
fn a_function_that_is_looked_up_is_checked() {
    for (first, how, way) in [
        (Rocr::V5_2_3, "local", "handle"),
        (Rocr::V5_2_3, "global", "default"),
        (Rocr::V5_2_3, "global", "next"),
        (Rocr::V5_2_3, "global", "program"),
        (Rocr::V6_3_3, "local", "hipGetProcAddress"),
        (Rocr::V7_2_4, "local", "hipGetDriverEntryPoint"),
    ] {
        for rocr in RUNTIMES.into_iter().filter(|rocr| *rocr >= first) {
            let steps = format!("{how} {} launch {way}", hip(rocr).display());
            assert_checked(&layered(rocr, &host(), &steps).observe(), 1, LAUNCHES);
        }
    }
}

const CTYPES: &str = r#"
import ctypes as c, sys
hip = c.CDLL(sys.argv[1])
memory, module, kernel = c.c_void_p(), c.c_void_p(), c.c_void_p()
assert not hasattr(c.CDLL(None), "hipMalloc")
assert not hip.hipMalloc(c.byref(memory), 4096)
assert not hip.hipModuleLoad(c.byref(module), b"object")
assert not hip.hipModuleGetFunction(c.byref(kernel), module, b"saxpy")
arguments = (c.c_void_p * 6)(*[c.addressof(memory)] * 6)
for block in 64, 2048:
    print(block, "failed" if hip.hipModuleLaunchKernel(kernel, 1, 1, 1, block, 1, 1, 0, None, arguments, None) else "ran")
assert not hip.hipDeviceSynchronize()
"#;

#[test]
#[ignore = "needs HIP and Python"]
fn ctypes_is_checked() {
    for rocr in RUNTIMES {
        let mut python = layered(rocr, "/usr/bin/python3".as_ref(), "-c");
        python.command.arg(CTYPES).arg(hip(rocr));
        assert_checked(&python.observe(), 1, LAUNCHES);
    }
}

#[test]
#[ignore = "needs HIP and gcc"]
fn a_profiler_runs_before_and_after_the_interposer() {
    // The layer lets HIP refuse the large launch, to learn its status.
    let stdout = "profiled 64\n64 ran\nprofiled 2048\n2048 failed\n";
    let profiler = build("profiler.c", "profiler.so", &format!("gcc {LIBRARY}"), &[]);
    for rocr in RUNTIMES {
        let local = format!("local {} call launch", plugin(rocr).display());
        // `RTLD_NEXT` does not lead a profiler to a local HIP, with or without the interposer.
        for (program, steps, by_handle) in
            [(program(rocr), "", false), (program(rocr), "", true), (host(), &*local, true)]
        {
            let observe =
                |run: Run| if by_handle { run.env("HIP_LIBRARY", hip(rocr)) } else { run }.observe();
            let after = layered(rocr, &program, steps).env("LD_PRELOAD", preloading(&profiler));
            assert_checked(&observe(after), 1, stdout);

            let mut before = layered(Rocr::V5_2_3, "sh".as_ref(), "-c");
            rocr.simulate_below(before.command.env_remove("LD_LIBRARY_PATH"), "gfx90a");
            before.command.arg("LD_PRELOAD=$0:$LD_PRELOAD exec \"$@\"").arg(&profiler);
            before.command.args(rocr.launcher()).arg(&program).args(steps.split_whitespace());
            assert_checked(&observe(before), 1, stdout);
        }
    }
}

#[test]
#[ignore = "needs HIP and gcc"]
fn a_program_with_a_sanitizer_is_checked() {
    let rocr = Rocr::V6_3_3;
    for sanitizer in ["address", "undefined"] {
        let program =
            linked_with(&hip(rocr), &format!("program-{sanitizer}"), &format!("-fsanitize={sanitizer}"));
        // HIP leaks.
        assert_checked(
            &layered(rocr, &program, "").env("ASAN_OPTIONS", "detect_leaks=0").observe(),
            1,
            LAUNCHES,
        );
    }
}

#[test]
#[ignore = "needs HIP and gcc"]
fn with_no_layer_every_call_goes_to_hip() {
    let rocr = Rocr::V6_3_3;
    for tools in ["", "/missing/libhsa_loader.so"] {
        let run = bare(rocr, &program(rocr), "").env("LD_PRELOAD", preloading(built().join(INTERPOSER)));
        let seen = run.env("HSA_TOOLS_LIB", tools).observe();
        assert_eq!((seen.ran.code, &*seen.ran.stdout, seen.arrived.len()), (0, LAUNCHES, 1));
    }
}
