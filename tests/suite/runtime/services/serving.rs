//! What a program sees of the services, also when a kernel misuses them.

use std::fs;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;

use hsa_loader::{Completion, Error, Launch, Rule, Service, ValueKind, sys};

use super::calls::{Call, string};
use super::wave::*;
use super::{Printing, captured, launch, object, start};
use crate::support::gpu::*;
use crate::support::launch::{PATIENCE, dispatch, findings_of};
use crate::support::object::Object;
use crate::support::rules;
use crate::support::tools::{hip, installed};

const TRAP: u64 = 1 << 31;
const BUFFERED: &str = "-mprintf-kind=buffered";

fn says(text: &str) -> Call {
    Call::new("%s", &[string(text)])
}

/// With the format that HIP's header has.
fn assertion() -> Call {
    let header =
        fs::read_to_string(installed("rocm-7/root/usr/include/hip/amd_detail/hip_assert.h")).unwrap();
    let format = header.split_once("fmt[] = \"").unwrap().1.split_once(r#"\n";"#).unwrap().0;
    let arguments = [string("k.hip"), vec![12], string("void k()"), string("n > 0\x1b")];
    Call { is_stderr: true, ..Call::new(&format!("{format}\n"), &arguments) }
}

const ASSERTION: &str = "k.hip:12: void k(): Device-side assertion `n > 0\x1b' failed.\n";

fn listeners() -> usize {
    let name = |task: std::io::Result<fs::DirEntry>| fs::read_to_string(task.unwrap().path().join("comm"));
    fs::read_dir("/proc/self/task").unwrap().flat_map(name).filter(|name| name == "hostcall\n").count()
}

/// The last dispatch's.
fn passed(printing: &Printing, kernel: &str, kind: ValueKind) -> u64 {
    let kernel = printing.module.kernel(kernel).unwrap();
    let offset = kernel.info().arguments().find(|it| it.kind() == kind).unwrap().offset();
    u64::from_le_bytes(*arrived().pop().unwrap().kernarg[offset as usize..].first_chunk().unwrap())
}

/// Runs `prints` with these waves.
fn played<T>(printing: &Printing, waves: impl FnOnce() -> T) -> (Completion, T) {
    hold_dispatches(true);
    let played = (start(&printing.queue, &printing.module.kernel("prints").unwrap()), waves());
    hold_dispatches(false);
    played
}

#[test]
#[ignore = "needs ROCr and clang"]
fn a_failed_assertion_is_the_error_of_wait() {
    on_simulated("gfx90a", |_| {
        let (assertion, object) = (assertion(), object(5, ""));
        let printing = Printing::new(&object);
        // Without a trap it is only text.
        let (earlier, _) =
            played(&printing, || Hostcall::of(&object, "prints").print(&vec![assertion.clone(); 5], 1));
        earlier.wait(PATIENCE).unwrap();
        let (done, ()) = played(&printing, || {
            Hostcall::of(&object, "prints").print(&vec![assertion; 3], 1);
            fail_next_dispatch(TRAP);
        });
        let error = done.wait(PATIENCE).unwrap_err();
        assert!(matches!(error, Error::AssertionFailed { .. }), "{error}");
        let shown = ASSERTION.replace('\x1b', r"\u{1b}");
        assert_eq!(
            error.to_string(),
            format!(
                "an assertion has failed in kernel `prints`: {shown}  note: 2 other work-items failed too"
            )
        );
        assert_eq!(printing.text(), format!("stderr: {ASSERTION}").repeat(8));
        earlier.wait(PATIENCE).unwrap();
        assert!(matches!(printing.queue.record(), Err(Error::AssertionFailed { .. })));
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn a_cooperative_kernels_assertion_also_goes_to_standard_error() {
    if setup_of_this_child().is_none() {
        return expect_pass(Rocr::V7_2_4.simulate(&mut this_test_again("simulated"), "gfx942"));
    }
    let code = "__attribute__((device)) long hostcall;
        extern \"C\" __attribute__((global)) void k(long) {
            hostcall = ((long *)__builtin_amdgcn_implicitarg_ptr())[10];
        }";
    let object = hip(code, "gfx942", "");
    let printing = Printing::new(&object);
    let kernel = printing.module.kernel("k").unwrap();
    let (_, [_, errors]) = captured(|| {
        hold_dispatches(true);
        // SAFETY: the simulated GPU runs no code.
        let done =
            unsafe { printing.queue.dispatch_cooperative(&kernel, &launch(), &hsa_loader::arguments![MARK]) }
                .unwrap();
        Hostcall::of(&object, "k").print(&[assertion(), assertion()], 1);
        hold_dispatches(false);
        done.wait(PATIENCE).unwrap();
    });
    assert_eq!(
        (&errors[..], printing.text()),
        (ASSERTION.as_bytes(), format!("stderr: {ASSERTION}").repeat(2))
    );
}

#[test]
#[ignore = "needs ROCr and clang"]
fn a_kernel_that_breaks_the_protocol_gets_its_answer_and_a_named_error() {
    type Misuse = fn(&Hostcall);
    fn cycle(hostcall: &Hostcall) {
        let packet = (PRINTF, vec![(0, vec![3])]);
        hostcall.exchange_after(&[packet.clone(), packet], |all| {
            hostcall.header(all[1]).next.store(all[1], SeqCst)
        });
    }
    on_simulated("gfx90a", |_| {
        let cases: [(Misuse, &str); 6] = [
            (|it| _ = it.ask(1, &[0x1000]), "a hostcall to a function of the host"),
            (|it| _ = it.ask(4, &[]), "the address sanitizer"),
            (|it| _ = it.ask(u32::MAX, &[]), "the unknown service 4294967295"),
            (|it| _ = it.ask(PRINTF, &[77 << 8]), "printf message 77, which it had not begun"),
            (cycle, "overwritten the hostcall buffer"),
            (
                |it| {
                    let begin = [(PRINTF, Vec::from_iter((0..64).map(|lane| (lane, vec![1]))))];
                    (0..=it.free_packets()).for_each(|_| _ = it.exchange(&begin));
                },
                "and ended none",
            ),
        ];
        let object = object(5, "");
        for (misuse, named) in cases {
            let printing = Printing::new(&object);
            let earlier = start(&printing.queue, &printing.module.kernel("prints").unwrap());
            earlier.wait(PATIENCE).unwrap();
            let waiting = printing.queue.device().queue().unwrap();
            let (done, later) = played(&printing, || {
                let later = printing.queue.record().unwrap();
                waiting.wait_for(&later).unwrap();
                misuse(Hostcall::of(&object, "prints"));
                later
            });
            let errors = [
                done.wait(PATIENCE),
                later.wait(PATIENCE),
                printing.queue.wait(PATIENCE),
                waiting.wait(PATIENCE),
            ];
            for error in
                errors.map(Result::unwrap_err).into_iter().chain([printing.queue.record().unwrap_err()])
            {
                let text = error.to_string();
                assert!(matches!(error, Error::ServiceFailed { .. }), "{text}");
                assert!(text.contains("`prints`") && text.contains(named), "{text}");
            }
            earlier.wait(PATIENCE).unwrap();
        }
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn output_gets_past_a_locked_stream_and_a_panic() {
    on_simulated("gfx90a", |_| {
        let object = object(5, "");
        let printing = Printing::new(&object);
        let print = || played(&printing, || Hostcall::of(&object, "prints").print(&[says("one")], 1));
        printing.queue.device().on_printf(|printed| printed.print());
        let (_, [output, _]) = captured(|| {
            let _held = std::io::stdout().lock();
            print().0.wait(PATIENCE).unwrap();
        });
        assert_eq!(output, b"one");

        printing.queue.device().on_printf(|_| panic!("on purpose"));
        let (done, returned) = print();
        assert_eq!(returned, [3]);
        assert!(
            done.wait(PATIENCE).unwrap_err().to_string().contains("callback for its printf has panicked")
        );
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn buffered_output_comes_in_order_from_a_few_buffers() {
    on_simulated("gfx90a", |_| {
        let object = object(5, BUFFERED);
        let printing = Printing::new(&object);
        let Printing { queue, module, .. } = &printing;
        let print = |text: &str| PrintfBuffer::of(&object, "prints").append(&says(text).record(None));
        let kernel = module.kernel("prints").unwrap();
        hold_dispatches(true);
        let buffers = std::thread::scope(|scope| {
            scope.spawn(|| (0..40).for_each(|_| drop(start(queue, &kernel))));
            std::collections::BTreeSet::from_iter((0..40).map(|number| {
                print(&format!("{number} "));
                let buffer = hidden_pointer(&object, "prints", ValueKind::HIDDEN_PRINTF_BUFFER);
                let_one_dispatch_pass();
                buffer
            }))
        });
        queue.wait(PATIENCE).unwrap();
        assert!(buffers.len() <= 8, "{buffers:x?}");
        assert_eq!(printing.text(), String::from_iter((0..40).map(|number| format!("{number} "))));

        // What came before a trap is not lost, and the error is the trap's.
        let (done, ()) = played(&printing, || {
            print("last words");
            PrintfBuffer::of(&object, "prints").used.fetch_add(12, SeqCst);
            fail_next_dispatch(TRAP);
        });
        assert!(matches!(done.wait(PATIENCE), Err(Error::Runtime { .. })));
        assert_eq!(printing.text(), "last words");

        let unawaited = Printing::new(&object);
        played(&unawaited, || print("at the drop"));
        drop(unawaited.queue);
        assert_eq!(unawaited.texts.try_recv().unwrap(), "at the drop");

        let damaged = Printing::new(&object);
        let (done, ()) =
            played(&damaged, || PrintfBuffer::of(&object, "prints").used.store(u32::MAX, SeqCst));
        assert!(
            done.wait(PATIENCE).unwrap_err().to_string().contains("`prints`: the printf buffer is damaged")
        );
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn services_are_set_up_once_and_only_where_they_are_needed() {
    on_simulated("gfx90a", |_| {
        let object = object(5, "-DHEAP");
        let printing = Printing::new(&object);
        let run = |kernel, launch: Launch| {
            let kernel = printing.module.kernel(kernel).unwrap();
            dispatch(&printing.queue, &kernel, launch, &[&0_u64]).unwrap().wait(PATIENCE).unwrap();
            live_allocations()
        };
        let before = run("quiet", launch());
        for own in [0, printing.module.global("block").unwrap().address()] {
            assert_eq!(
                run("allocates", launch().service(Service::Hostcall, own).service(Service::Heap, 0)),
                before
            );
            assert_eq!(passed(&printing, "allocates", ValueKind::HIDDEN_HOSTCALL_BUFFER), own);
            assert_eq!(passed(&printing, "allocates", ValueKind::HIDDEN_HEAP_V1), 0);
        }
        assert_eq!(listeners(), 0);

        let with_services = run("allocates", launch());
        assert!(with_services > before);
        (0..20).for_each(|_| assert_eq!(run("allocates", launch()), with_services));
        until(|| (listeners() == 1).then_some(()));
        let heap = passed(&printing, "allocates", ValueKind::HIDDEN_HEAP_V1);

        // Another queue, from another opening of ROCr, has the same heap.
        let other = Printing::new(&object);
        start(&other.queue, &other.module.kernel("allocates").unwrap()).wait(PATIENCE).unwrap();
        assert_eq!(passed(&other, "allocates", ValueKind::HIDDEN_HEAP_V1), heap);
        let (done, block) =
            played(&other, || Hostcall::of(&object, "prints").ask(DEVICE_MEMORY, &[0, 8 << 20]));
        done.wait(PATIENCE).unwrap();
        drop((done, other));
        until(|| (listeners() == 1).then_some(()));

        // Only the heap's own blocks are freed.
        let buffer = printing.queue.device().buffer::<u8>(8 << 20).unwrap();
        let (done, ()) = played(&printing, || {
            let (hostcall, before) = (Hostcall::of(&object, "prints"), live_device_bytes());
            for address in [buffer.address(), heap, block + 4096, u64::MAX] {
                hostcall.ask(DEVICE_MEMORY, &[address, 0]);
            }
            assert_eq!([0, u64::MAX].map(|size| hostcall.ask(DEVICE_MEMORY, &[0, size])), [0, 0]);
            assert_eq!(live_device_bytes(), before);
            (0..2).for_each(|_| _ = hostcall.ask(DEVICE_MEMORY, &[block, 0]));
            assert_eq!(live_device_bytes(), before - (8 << 20));
            hostcall.ask(DEVICE_MEMORY, &[0, 8 << 20]);
        });
        done.wait(PATIENCE).unwrap();

        // The heap goes with the last handle of its GPU, while ROCr stays.
        let (_runtime, before) = (hsa_loader::Runtime::open().unwrap(), live_device_bytes());
        drop((done, buffer, printing));
        assert!(live_device_bytes() <= before - (16 << 20));
        until(|| (listeners() == 0).then_some(()));
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn an_init_kernel_prints_to_the_devices_callback() {
    on_simulated("gfx90a", |_| {
        let object = Object(object(5, "-DINIT")).set("0/.kind", "init").0;
        let printing = Printing::new(&Object::sample().0);
        let device = printing.queue.device();
        hold_dispatches(true);
        std::thread::scope(|scope| {
            scope.spawn(|| device.load_bytes(&object).unwrap());
            // With no arguments of its own, the hidden ones start at 0.
            Hostcall::at(until(|| held_argument(80))).print(&[says("constructed")], 1);
            hold_dispatches(false);
        });
        assert_eq!(printing.text(), "constructed");
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn what_cannot_be_served_is_refused_by_name() {
    on_simulated("gfx90a:no-atomics", |_| {
        let refusal = |object: &[u8], kernel| {
            let Printing { queue, module, .. } = Printing::new(object);
            let kernel = module.kernel(kernel).unwrap();
            dispatch(&queue, &kernel, launch(), &[&MARK])
        };
        let plain = object(5, "");
        assert_eq!(rules(&findings_of(refusal(&plain, "prints"))), [Rule::HOSTCALL_UNSUPPORTED]);

        let hostcall =
            |argument: &rmpv::Value| argument[".value_kind"].as_str() == Some("hidden_hostcall_buffer");
        let enqueues = Object(plain).edit(|document| {
            let arguments = crate::support::metadata::list_at(document, "0/.args");
            let argument = arguments.iter_mut().find(|argument| hostcall(argument)).unwrap();
            *crate::support::metadata::at(argument, ".value_kind") = "hidden_default_queue".into();
            *crate::support::metadata::at(argument, ".offset") = (8 + 104).into();
        });
        let error = refusal(&enqueues.0, "prints").unwrap_err().to_string();
        assert!(error.contains("service-missing") && error.contains("`default-queue`"), "{error}");

        let other_protocol = "static __attribute__((device)) volatile long time asm(\"last_signal_time\");
            extern \"C\" __attribute__((global)) void k(long) {
                time = ((long *)__builtin_amdgcn_implicitarg_ptr())[10];
            }";
        let error = refusal(&hip(other_protocol, "gfx90a", ""), "k").unwrap_err().to_string();
        assert!(error.contains("USE_NEW_HOSTCALL_IMPL"), "{error}");
        assert_eq!(completed_dispatches(), 0);

        // The buffer serves, from memory on which a wave's atomics need none of PCIe's.
        let buffered = Printing::new(&object(5, BUFFERED));
        start(&buffered.queue, &buffered.module.kernel("prints").unwrap()).wait(PATIENCE).unwrap();
        let address = passed(&buffered, "prints", ValueKind::HIDDEN_PRINTF_BUFFER);
        let mut info = sys::hsa_amd_pointer_info_t {
            size: size_of::<sys::hsa_amd_pointer_info_t>() as u32,
            ..Default::default()
        };
        let runtime = hsa_loader::Runtime::open().unwrap();
        // SAFETY: the answer has the size that it states, and no list of agents is asked for.
        unsafe {
            runtime.raw_api().hsa_amd_pointer_info(address as _, &mut info, None, null_mut(), null_mut())
        };
        assert_eq!(info.global_flags, sys::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED.0);
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn a_queue_that_waits_for_another_delivers_that_ones_output() {
    on_simulated("gfx90a", |_| {
        let object = object(5, BUFFERED);
        let printing = Printing::new(&object);
        let [second, third] = [(); 2].map(|()| printing.queue.device().queue().unwrap());
        hold_dispatches(true);
        second.wait_for(&start(&printing.queue, &printing.module.kernel("prints").unwrap())).unwrap();
        third.wait_for(&second.record().unwrap()).unwrap();
        PrintfBuffer::of(&object, "prints").append(&says("first").record(None));
        hold_dispatches(false);
        third.wait(PATIENCE).unwrap();
        assert_eq!(printing.text(), "first");
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn waves_of_two_queues_race_and_each_keeps_its_order() {
    on_simulated("gfx90a", |_| {
        let printing = Printing::new(&object(5, ""));
        let kernel = printing.module.kernel("prints").unwrap();
        let queues = [printing.queue.clone(), printing.queue.device().queue().unwrap()];
        let buffers = queues.each_ref().map(|queue| {
            start(queue, &kernel).wait(PATIENCE).unwrap();
            Hostcall::at(passed(&printing, "prints", ValueKind::HIDDEN_HOSTCALL_BUFFER))
        });
        hold_dispatches(true);
        let running = queues.each_ref().map(|queue| start(queue, &kernel));
        let line = |wave: usize, number: usize| format!("{wave}:{number}\n");
        std::thread::scope(|scope| {
            for wave in 0..8 {
                scope.spawn(move || {
                    (0..20).for_each(|it| buffers[wave % 2].print_racing(&says(&line(wave, it))))
                });
            }
        });
        hold_dispatches(false);
        running.iter().for_each(|done| done.wait(PATIENCE).unwrap());
        let mut lines = Vec::from_iter(printing.texts.try_iter());
        lines.sort_by_key(|line| line.as_bytes()[0]);
        assert_eq!(lines, Vec::from_iter((0..160).map(|index| line(index / 20, index % 20))));
    });
}

#[test]
#[ignore = "needs ROCr and clang"]
fn another_queues_trap_leaves_a_running_kernels_buffer_alone() {
    on_simulated("gfx90a", |_| {
        let object = object(5, BUFFERED);
        let printing = Printing::new(&object);
        let (kernel, waiting) =
            (printing.module.kernel("prints").unwrap(), printing.queue.device().queue().unwrap());
        hold_dispatches(true);
        let traps = dispatch(&printing.queue, &kernel, launch(), &[&0_u64]).unwrap();
        let runs = start(&waiting, &kernel);
        waiting.wait_for(&traps).unwrap();
        // The driver comes to the older queue first, and to this one last.
        until(|| held_argument(0).filter(|first| *first == MARK));
        let buffer = PrintfBuffer::of(&object, "prints");
        buffer.append(&says("kept").record(None));
        fail_next_dispatch(TRAP);
        let_one_dispatch_pass();
        traps.wait(PATIENCE).unwrap_err();
        until(|| waiting.is_idle().err());
        assert_ne!(buffer.used.load(SeqCst), 0);
        hold_dispatches(false);
        runs.wait(PATIENCE).unwrap();
        assert_eq!(printing.text(), "kept");
    });
}
