//! The cases of the launch rules: each fails just past its limit and passes just inside it. Those with a comment
//! follow a failure that users have reported in public.

use std::ptr::without_provenance_mut;

use hsa_loader::sys::hsa_kernel_dispatch_packet_t as Packet;
use hsa_loader::validation::DispatchChecker;
use hsa_loader::{
    AsArgument, CodeObject, DeviceLimits, DynamicLds, Finding, Launch, LaunchChecker, Packed, Pointer, Rule,
    Service, Severity, Verifier,
};

use crate::support::launch::{Checkers, findings_of, values};
use crate::support::metadata::{at, list};
use crate::support::object::*;
use crate::support::rules;

/// The rule, with the findings of its failing and of its passing case.
type Case = (Rule, Vec<Finding>, Vec<Finding>);

#[track_caller]
fn edge<T>(rule: Rule, failing: T, passing: T, check: impl Fn(T) -> Vec<Finding>) -> Case {
    with_severity(rule.severity(), (rule, check(failing), check(passing)))
}

/// A case of an error rule that is not known to fail.
#[track_caller]
fn warning<T>(rule: Rule, failing: T, passing: T, check: impl Fn(T) -> Vec<Finding>) -> Case {
    with_severity(Severity::Warning, (rule, check(failing), check(passing)))
}

#[track_caller]
fn with_severity(severity: Severity, case: Case) -> Case {
    assert_eq!(case.1.iter().map(Finding::severity).max(), Some(severity), "{case:?}");
    case
}

fn check(object: Object, kernel: &str, launch: Launch) -> Vec<Finding> {
    findings_of(object.checker(kernel).check(&launch))
}

fn saxpy(launch: Launch) -> Vec<Finding> {
    check(Object::sample(), "saxpy", launch)
}

fn small() -> Launch {
    Launch::blocks([1], [64])
}

pub(super) fn cases() -> Vec<Case> {
    [grids(), workgroups(), memory(), packets(), hidden_arguments(), arguments()]
        .into_iter()
        .flatten()
        .collect()
}

fn grids() -> Vec<Case> {
    let with =
        |key: &str, value: rmpv::Value, launch| check(Object::sample().set(key, value), "saxpy", launch);
    let empty = |size| {
        let object = Object::sample().change_descriptor("saxpy", KD_ENTRY, |offset| offset + 256);
        let start = object.get(object.symbol(".symtab", "reverse"), ST_VALUE);
        check(object.in_symbol("saxpy", ST_VALUE, start).in_symbol("saxpy", ST_SIZE, size), "saxpy", small())
    };
    vec![
        edge(Rule::DIMENSION_ZERO, 0, 1, |blocks| saxpy(Launch::blocks([4, 1, blocks], [64, 1, 1]))),
        edge(Rule::DIMENSION_ZERO, 0, 1, |size| saxpy(Launch::work_items([64, 1], [64, size]))),
        // Only part of a large grid ran, because blocks × block size wrapped at 32 bits.
        edge(Rule::GRID_TOO_LARGE, 1 << 24, (1 << 24) - 1, |blocks| saxpy(Launch::blocks([blocks], [256]))),
        edge(Rule::GRID_TOO_LARGE, 1 << 32, (1 << 32) - 1, |items| {
            saxpy(Launch::work_items([1, items], [1, 1]))
        }),
        edge(Rule::GRID_TOO_LARGE, 1 << 56, 1, |blocks| saxpy(Launch::blocks([blocks], [256]))),
        edge(Rule::GRID_NOT_UNIFORM, 1001, 1000, |items| saxpy(Launch::work_items([items], [100]))),
        edge(Rule::GRID_NOT_UNIFORM, 1, 0, |uniform| {
            with("0/.uniform_work_group_size", uniform.into(), Launch::work_items([65], [64]))
        }),
        edge(Rule::TOO_MANY_WORKGROUPS, 9, 8, |blocks| {
            with("0/.max_num_workgroups_y", 8.into(), Launch::blocks([99, blocks], [64, 1]))
        }),
        edge(Rule::TOO_MANY_WORKGROUPS, 129, 128, |items| {
            let object =
                Object::sample().remove("0/.uniform_work_group_size").set("0/.max_num_work_groups_x", 2);
            check(object, "saxpy", Launch::work_items([items], [64]))
        }),
        edge(Rule::CLUSTER_INCOMPLETE, 5, 6, |blocks| {
            with("0/.cluster_dims", list([2, 3, 1]), Launch::blocks([4, blocks], [64, 1]))
        }),
        edge(Rule::KERNEL_EMPTY, 0, 4, empty),
        edge(Rule::TARGET_MISSING, "gfx942", "gfx90a:xnack+", |device| {
            findings_of(Object::sample().checker_on("saxpy", device).check(&small()))
        }),
    ]
}

fn workgroups() -> Vec<Case> {
    let heavy = |object: Object, vgprs: u64| object.descriptor_bits("saxpy", KD_RSRC1, 0, 6, vgprs / 8 - 1);
    let one = |size| Launch::blocks([1], [size]);
    let generic = |device, size| {
        findings_of(
            heavy(Object::fixture("gfx11-generic.hsaco"), 256).checker_on("saxpy", device).check(&one(size)),
        )
    };
    vec![
        edge(Rule::WORKGROUP_EXCEEDS_DEVICE, 1025, 1024, |size| saxpy(one(size))),
        edge(Rule::WORKGROUP_EXCEEDS_DEVICE, 1 << 32, 4, |size| saxpy(Launch::work_items([1; 3], [size; 3]))),
        // An OpenMP kernel that was limited to 193 work-items ran with 256.
        edge(Rule::WORKGROUP_EXCEEDS_KERNEL, 194, 193, |size| {
            check(Object::sample().set("0/.max_flat_workgroup_size", 193), "saxpy", one(size))
        }),
        edge(Rule::REQUIRED_WORKGROUP_MISMATCH, [4, 16], [16, 4], |size| {
            check(
                Object::sample().set("0/.reqd_workgroup_size", list([16, 4, 1])),
                "saxpy",
                Launch::blocks([1, 1], size),
            )
        }),
        // A queue aborted with INVALID_ISA. At 256 of 512 registers, each of 4 SIMDs holds 2 waves of 64.
        edge(Rule::WORKGROUP_EXCEEDS_REGISTERS, 513, 512, |size| {
            check(heavy(Object::sample(), 256), "saxpy", one(size))
        }),
        // 200 registers take 208 of 1,024: 4 waves of 32 on each of 4 SIMDs, or of 2 in CU mode.
        edge(Rule::WORKGROUP_EXCEEDS_REGISTERS, 513, 512, |size| {
            check(heavy(Object::rdna(), 200), "saxpy", one(size))
        }),
        edge(Rule::WORKGROUP_EXCEEDS_REGISTERS, 257, 256, |size| {
            check(heavy(Object::rdna(), 200).descriptor_bits("saxpy", KD_RSRC1, 29, 1, 0), "saxpy", one(size))
        }),
        // The same generic code: 256 registers take 264 of gfx1100's 1,536, and 256 of gfx1102's 1,024.
        edge(Rule::WORKGROUP_EXCEEDS_REGISTERS, 641, 640, |size| generic("gfx1100", size)),
        edge(Rule::WORKGROUP_EXCEEDS_REGISTERS, 513, 512, |size| generic("gfx1102", size)),
    ]
}

fn memory() -> Vec<Case> {
    let generic = || Object::fixture("gfx11-generic.hsaco");
    vec![
        edge(Rule::LDS_LIMIT_EXCEEDED, 65536 - 255, 65536 - 256, |bytes| {
            check(Object::sample(), "reverse", small().dynamic_lds(bytes))
        }),
        edge(Rule::LDS_LIMIT_EXCEEDED, u64::MAX - 255, 0, |bytes| {
            check(Object::sample(), "reverse", small().dynamic_lds(bytes))
        }),
        edge(Rule::SCRATCH_LIMIT_EXCEEDED, 131_057, 131_056, |bytes| {
            check(Object::fixture("launches.hsaco"), "recursive", small().stack(bytes))
        }),
        // An autotuning run died at 163,856 bytes a work-item on gfx1151. That is past the limit in waves of 64 only.
        edge(Rule::SCRATCH_LIMIT_EXCEEDED, 0, 1, |wave32| {
            let object = generic().in_descriptor("reverse", KD_SCRATCH, 163_856).descriptor_bits(
                "reverse",
                KD_PROPERTIES,
                10,
                1,
                wave32,
            );
            findings_of(object.checker_on("reverse", "gfx1151").check(&small()))
        }),
        edge(Rule::SCRATCH_LIMIT_EXCEEDED, 262_137, 262_136, |bytes| {
            findings_of(
                generic()
                    .in_descriptor("reverse", KD_SCRATCH, bytes)
                    .checker_on("reverse", "gfx1151")
                    .check(&small()),
            )
        }),
    ]
}

fn packets() -> Vec<Case> {
    let checker = Object::sample().checker("reverse");
    let sound = Packet {
        kernarg_address: without_provenance_mut(0x1000),
        ..checker.pack(&small(), &values(&[&Pointer(8)]), &mut [0; 8]).unwrap()
    };
    let judged = |checker: &LaunchChecker, packet: Packet| {
        let dispatches = DispatchChecker::new(checker.clone(), Verifier::new());
        let report = dispatches.check_packet(&packet, &[]);
        assert_eq!(checker.check_packet(&packet).is_ok(), report.is_ok());
        assert_eq!(dispatches.accepts_packet(&packet, &[]), report.findings().is_empty());
        report.findings().to_vec()
    };
    let check = |packet| judged(&checker, packet);
    let hand_written = Object::sample().remove("1/.vgpr_spill_count").checker("reverse");
    let of_size = |size: u16| Packet { workgroup_size_x: size, grid_size_x: size.into(), ..sound };
    vec![
        edge(Rule::PACKET_HEADER_INVALID, 3, 1, |header| check(Packet { header, ..sound })),
        warning(Rule::PACKET_HEADER_INVALID, 3, 2, |scope| {
            check(Packet { header: 2 | scope << 11, ..sound })
        }),
        edge(Rule::DIMENSION_COUNT_INVALID, 0, 1, |setup| check(Packet { setup, ..sound })),
        warning(Rule::DIMENSION_COUNT_INVALID, 2, 3, |setup| {
            check(Packet { setup, grid_size_z: 2, ..sound })
        }),
        edge(Rule::DIMENSION_ZERO, 0, 1, |workgroup_size_y| check(Packet { workgroup_size_y, ..sound })),
        edge(Rule::DIMENSION_ZERO, 0, 64, |workgroup_size_x| check(Packet { workgroup_size_x, ..sound })),
        warning(Rule::DIMENSION_ZERO, 0, 1, |grid_size_y| check(Packet { grid_size_y, ..sound })),
        warning(Rule::DIMENSION_ZERO, 0, 64, |grid_size_x| check(Packet { grid_size_x, ..sound })),
        warning(Rule::GRID_NOT_UNIFORM, 63, 64, |grid_size_x| check(Packet { grid_size_x, ..sound })),
        edge(Rule::WORKGROUP_EXCEEDS_KERNEL, 65, 64, |size| check(of_size(size))),
        warning(Rule::WORKGROUP_EXCEEDS_KERNEL, 65, 64, |size| judged(&hand_written, of_size(size))),
        // An assembly sample aborted now and then with INVALID_ALLOCATION, over a field that it never set.
        edge(Rule::LDS_LIMIT_EXCEEDED, 65537, 65536, |group_segment_size| {
            check(Packet { group_segment_size, ..sound })
        }),
        edge(Rule::PACKET_SEGMENT_TOO_SMALL, 0, 256, |group_segment_size| {
            check(Packet { group_segment_size, ..sound })
        }),
        // gfx90a hands out LDS in units of 512 bytes, and ROCr a work-item's scratch in units of 16.
        warning(Rule::PACKET_SEGMENT_TOO_SMALL, 1, 256, |group_segment_size| {
            check(Packet { group_segment_size, ..sound })
        }),
        warning(Rule::PACKET_SEGMENT_TOO_SMALL, 33, 48, |private_segment_size| {
            check(Packet { private_segment_size, ..sound })
        }),
        edge(Rule::PACKET_SEGMENT_TOO_SMALL, 32, 48, |private_segment_size| {
            check(Packet { private_segment_size, ..sound })
        }),
        edge(Rule::KERNARG_ADDRESS_INVALID, 0, 16, |address| {
            check(Packet { kernarg_address: without_provenance_mut(address), ..sound })
        }),
        edge(Rule::KERNARG_ADDRESS_INVALID, 18, 32, |address| {
            check(Packet { kernarg_address: without_provenance_mut(address), ..sound })
        }),
        warning(Rule::KERNARG_ADDRESS_INVALID, 24, 32, |address| {
            check(Packet { kernarg_address: without_provenance_mut(address), ..sound })
        }),
    ]
}

/// The offsets are those of LLVM's guide, from the block's start at byte 16.
fn hidden_arguments() -> Vec<Case> {
    // With no service among them, they are declared because the kernel reads them.
    let without_services = Object::fixture("launches.hsaco").edit(|document| {
        let rmpv::Value::Array(arguments) = at(document, "1/.args") else { panic!() };
        let services = ["hostcall", "multigrid", "heap", "default_queue", "completion"];
        arguments
            .retain(|it| !services.iter().any(|name| it[".value_kind"].as_str().unwrap().contains(name)));
    });
    let checker = without_services.checker("every_hidden");
    let launch = Launch::blocks([5, 3], [32, 2]).dynamic_lds(100);
    let mut sound = vec![0; checker.kernarg_bytes()];
    let packet = checker.pack(&launch, &values(&[&Pointer(8), &0]), &mut sound).unwrap();
    let packet = Packet { kernarg_address: without_provenance_mut(0x1000), ..packet };
    let with = |offset: usize, bytes: &[u8]| {
        let mut kernarg = sound.clone();
        kernarg[16 + offset..][..bytes.len()].copy_from_slice(bytes);
        let dispatches = DispatchChecker::new(checker.clone(), Verifier::new());
        let findings = dispatches.check_packet(&packet, &kernarg).findings().to_vec();
        assert_eq!(dispatches.accepts_packet(&packet, &kernarg), findings.is_empty());
        findings
    };
    let mismatch = |offset, failing: u8, passing| {
        edge(Rule::HIDDEN_ARGUMENT_MISMATCH, failing, passing, |value| with(offset, &[value]))
    };
    vec![
        // The count of blocks was given the count of work-items.
        mismatch(0, 160, 5),
        mismatch(14, 1, 2),
        mismatch(22, 1, 0),
        mismatch(64, 1, 3),
        mismatch(120, 101, 100),
        // A program from before version 5 cleared the hidden arguments.
        edge(Rule::HIDDEN_ARGUMENT_MISMATCH, 124, 0, |size| with(0, &vec![0; size])),
        edge(Rule::HIDDEN_ARGUMENT_UNSET, 0, 1, |count| with(8, &[count])),
    ]
}

fn arguments() -> Vec<Case> {
    let pack = |object: Object, kernel, arguments: &[&dyn AsArgument]| {
        findings_of(object.checker(kernel).pack(&small(), &values(arguments), &mut [0; 512]))
    };
    let saxpy_with = |arguments: &[&dyn AsArgument]| pack(Object::sample(), "saxpy", arguments);
    let five: [&dyn AsArgument; 5] = [&1_f32, &Pointer(8), &Pointer(16), &4_u32, &5_u32];
    let local = |second: &dyn AsArgument| {
        pack(Object::fixture("local.hsaco"), "local_pointers", &[&Pointer(8), second, &DynamicLds(16), &0])
    };
    let services = [
        ("printf_buffer", 72, Service::Printf),
        ("hostcall_buffer", 80, Service::Hostcall),
        ("multigrid_sync_arg", 88, Service::GridSync),
    ]
    .into_iter()
    .chain([
        ("heap_v1", 96, Service::Heap),
        ("default_queue", 104, Service::DefaultQueue),
        ("completion_action", 112, Service::CompletionAction),
    ])
    .map(|(kind, offset, service)| {
        let object = Object::sample().with_hidden(&format!("hidden_{kind}"), offset);
        edge(Rule::SERVICE_MISSING, small(), small().service(service, 0x1000), |launch| {
            check(object.clone(), "saxpy", launch)
        })
    });
    let cases = [
        // A caller passed 8 arguments to a kernel of 9.
        edge(Rule::ARGUMENT_COUNT_MISMATCH, 3, 4, |count| saxpy_with(&five[..count])),
        edge(Rule::ARGUMENT_COUNT_MISMATCH, 5, 4, |count| saxpy_with(&five[..count])),
        edge::<&dyn AsArgument>(Rule::ARGUMENT_SIZE_MISMATCH, &1_f64, &1_f32, |first| {
            saxpy_with(&[first, five[1], five[2], five[3]])
        }),
        // A host packed 4 + 8 + 8 + 4 bytes with no gap, and another's struct had members that the metadata lacked.
        edge(Rule::ARGUMENT_SIZE_MISMATCH, 24, 28, |size| saxpy_with(&[&Packed(&vec![0; size])])),
        edge(Rule::ARGUMENT_SIZE_MISMATCH, 27, 28, |size| saxpy(small().argument_bytes(size))),
        edge(Rule::ARGUMENT_SIZE_MISMATCH, 29, 28, |size| saxpy(small().argument_bytes(size))),
        edge(Rule::ARGUMENT_SIZE_MISMATCH, 33, 32, |size| saxpy(small().argument_bytes(size))),
        edge::<&dyn AsArgument>(Rule::ARGUMENT_KIND_MISMATCH, &8_u64, &Pointer(8), |second| {
            saxpy_with(&[five[0], second, five[2], five[3]])
        }),
        edge::<&dyn AsArgument>(Rule::ARGUMENT_KIND_MISMATCH, &64_u32, &DynamicLds(64), local),
        edge::<&dyn AsArgument>(
            Rule::LDS_LIMIT_EXCEEDED,
            &DynamicLds(65536 - 16 - 11),
            &DynamicLds(65536 - 16 - 12),
            local,
        ),
        // RCCL's kernels declared the hostcall buffer on a platform with no PCIe atomics.
        edge(Rule::HOSTCALL_UNSUPPORTED, false, true, |atomics| {
            let object = Object::sample().with_hidden("hidden_hostcall_buffer", 80);
            let limits = DeviceLimits::of("gfx90a".parse().unwrap()).unwrap().with_host_atomics(atomics);
            let checker =
                CodeObject::parse(&object.0).unwrap().kernel("saxpy").unwrap().launch_checker(&limits);
            findings_of(checker.check(&small().service(Service::Hostcall, 0x1000)))
        }),
    ];
    cases.into_iter().chain(services).collect()
}

#[test]
fn each_case_fails_by_its_rule_and_its_neighbour_passes() {
    for (index, (rule, failing, passing)) in cases().into_iter().enumerate() {
        assert!(
            rules(&failing).contains(&rule) && passing.is_empty(),
            "case {index} of {rule}:\n{failing:?}\n{passing:?}"
        );
        assert!(failing.iter().all(|finding| finding.message().contains(finding.kernel().unwrap())));
    }
}
