//! An error reaches the command from any corner of the job, and a runtime with no layer is no pass.

use std::fs::{self, Permissions};
use std::io::{BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use super::{line_of, run_with, wait_until};
use crate::support::assert_mentions;
use crate::support::command::{Ran, command};
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::Object;
use crate::support::programs::{PLAIN, Run, STRICT_C, built, compile};
use crate::support::tools;

const AS_NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";

static LINGERING: LazyLock<PathBuf> =
    LazyLock::new(|| compile("lingering.c".as_ref(), "lingering", STRICT_C, &[]));

/// A script under `run`, in a folder that anyone may read. It has `./program`, `./layer`, a `private/layer` that only
/// this user may read, and `$LAUNCHER` to put before the program.
fn job(rocr: Rocr, program: &Path, flags: &str, script: &str) -> Run {
    let mut run = command(["run", "--log", "log"]);
    run.args(flags.split_whitespace()).args(["--", "bash", "-c", script]);
    let job = Run::above(rocr, &Object::sample().0, run);
    let folder = job.folder.0.path().to_owned();
    for (name, mode) in [("", 0o755), ("tmp", 0o755), ("private", 0o700)] {
        fs::create_dir_all(folder.join(name)).unwrap();
        fs::set_permissions(folder.join(name), Permissions::from_mode(mode)).unwrap();
    }
    let libraries = ["libhsa_loader.so", "libsimulated_driver.so"].map(|name| built().join(name));
    for (source, name) in [(program, "program"), (&libraries[0], "layer"), (&libraries[1], "driver")] {
        tools::run(Command::new("install").arg(source).arg(folder.join(name)));
    }
    fs::hard_link(folder.join("layer"), folder.join("private/layer")).unwrap();
    let mut job = job.env("LD_PRELOAD", folder.join("driver")).env("TMPDIR", folder.join("tmp"));
    job.command.env_remove("SIMULATED_TRACE").env("LAUNCHER", rocr.launcher().join(" ".as_ref()));
    job
}

#[test]
#[ignore = "needs ROCr, gcc and root"]
fn as_root_an_error_fails_the_run_and_its_sound_twin_passes() {
    let inner = format!("{} run --layer layer -- $GPU; true", env!("CARGO_BIN_EXE_hsa-loader"));
    for script in [
        "rm -rf $TMPDIR; $GPU",
        "$GPU; rm -rf $TMPDIR",
        &format!("{AS_NOBODY} $GPU"),
        "for open in /proc/$$/fd/*; do [ ${open##*/} -gt 2 ] && eval \"exec ${open##*/}>&-\"; done; $GPU",
        "unshare --net $GPU",
        "unshare --pid --fork $GPU",
        "(tail --pid=$$ -f /dev/null; $GPU) &",
        "setsid bash -c \"tail --pid=$$ -f /dev/null; $GPU; true\" >/dev/null 2>&1 &",
        &inner,
    ] {
        for (lds, code) in [(70000, 1), (0, 0)] {
            let job = job(Rocr::V5_2_3, &PLAIN, "--layer layer --wait inf", script);
            let seen = job.env("GPU", format!("./program object lds={lds}")).observe();
            assert_eq!(seen.ran.code, code, "{script}\n{}", seen.ran.stderr);
            assert_eq!(seen.counts(["errors"]), [code as u64], "{script}");
        }
    }
}

/// How often the command has slept, which it does between two looks at the job.
fn looks_of(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}

fn lingering(rocr: Rocr, flags: &str, script: &str) -> Ran {
    linger(job(rocr, &LINGERING, flags, script))
}

/// Keeps `lingering.c` running until the command has had its chance to see it.
fn linger(mut job: Run) -> Ran {
    let mut child =
        job.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let stdout = line_of(&mut BufReader::new(child.stdout.as_mut().unwrap()));
    let before = looks_of(child.id());
    wait_until(|| looks_of(child.id()) > before + 20);
    drop(child.stdin.take());
    let mut stderr = String::new();
    child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
    Ran { code: child.wait().unwrap().code().unwrap(), stdout, stderr }
}

#[track_caller]
fn assert_unchecked(ran: Ran) {
    assert_mentions(&ran.stderr, &[&format!("(pid {}): a ROCm runtime ran there", ran.stdout)]);
    assert_eq!(ran.code, 2);
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_runtime_with_no_layer_is_no_pass() {
    let bare = "env -i LD_PRELOAD=$LD_PRELOAD LD_LIBRARY_PATH=$LD_LIBRARY_PATH $LAUNCHER ./program";
    for rocr in RUNTIMES {
        assert_unchecked(lingering(rocr, "", "env -u HSA_TOOLS_LIB $LAUNCHER ./program"));
        assert_unchecked(lingering(rocr, "", bare));
        assert_unchecked(lingering(rocr, "", "env -u HSA_LOADER_RUN $LAUNCHER ./program"));
        assert_unchecked(lingering(rocr, "", &format!("$LAUNCHER ./program </dev/null >/dev/null; {bare}")));
        assert_unchecked(lingering(rocr, "--layer object", "$LAUNCHER ./program"));
        assert_eq!(lingering(rocr, "--allow-unchecked", bare).code, 0);
    }
}

#[test]
#[ignore = "needs ROCr, gcc and root"]
fn as_root_a_layer_that_the_other_user_cannot_read_is_no_pass() {
    let script = format!("{AS_NOBODY} ./program");
    assert_unchecked(lingering(Rocr::V5_2_3, "--layer private/layer", &script));
    // As root in a container.
    let mut job = job(Rocr::V5_2_3, &LINGERING, "--layer private/layer", &script);
    // SAFETY: the call is async-signal-safe.
    unsafe {
        job.command.pre_exec(|| {
            const CAP_SYS_PTRACE: libc::c_ulong = 19;
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_SYS_PTRACE);
            Ok(())
        })
    };
    assert_unchecked(linger(job));
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_checked_runtime_its_fork_and_one_that_cannot_start_pass() {
    for rocr in RUNTIMES {
        for script in [
            "$LAUNCHER ./program",
            "$LAUNCHER ./program fork",
            "SIMULATED_KFD=absent env -u HSA_TOOLS_LIB $LAUNCHER ./program; echo; cat",
            "HSA_OVERRIDE_GFX_VERSION=gfx1030 $LAUNCHER ./program without",
        ] {
            let ran = lingering(rocr, "", script);
            assert_eq!(ran.code, 0, "{script}\n{}", ran.stderr);
        }
    }
}

fn in_pid_namespace(options: &[&str], flags: &str, script: &str) -> Ran {
    let run = run_with(flags, &["sh", "-c", script]);
    Ran::of(
        Command::new("unshare")
            .args(["--pid", "--fork"])
            .args(options)
            .arg(run.get_program())
            .args(run.get_args()),
    )
}

/// As under `docker exec`. The orphans wake the command while the program runs, and after it.
#[test]
#[ignore = "needs root"]
fn as_root_the_group_and_the_session_may_be_outside_the_pid_namespace() {
    let ran = in_pid_namespace(&["--mount-proc"], "--wait inf", "(true &); sleep 0.5; sleep 0.5 &");
    assert_eq!(ran.code, 0, "{}", ran.stderr);
}

#[test]
#[ignore = "needs root"]
fn as_root_with_neither_proc_nor_a_word_from_a_layer_it_is_no_pass() {
    let ran = in_pid_namespace(&[], "", "true");
    assert_mentions(&ran.stderr, &["/proc does not show the job"]);
    assert_eq!((ran.code, in_pid_namespace(&[], "--allow-unchecked", "true").code), (2, 0));
}

#[test]
#[ignore = "needs ROCr, gcc and root"]
fn as_root_another_network_namespace_is_heard_where_tmpdir_cannot_hold_a_socket() {
    for name in [&"x".repeat(110), "missing/folder"] {
        let job = job(Rocr::V5_2_3, &PLAIN, "--layer layer", "unshare --net ./program object lds=70000");
        let folder = job.folder.0.path().join(name);
        assert_eq!(fs::create_dir(&folder).is_ok(), !name.contains('/'));
        assert_eq!(job.env("TMPDIR", folder).observe().ran.code, 1);
    }
}
