//! Cases of launches and packets. Those with a story in a comment follow a failure that users have reported in public.

use std::ptr::without_provenance_mut;

pub(crate) use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;
use rmpv::Value;
use test_support::metadata::at;
use test_support::object::{KD_RSRC1, Object};

use super::{Case, findings, refusal, sample};
use crate::validation::DispatchChecker;
use crate::{
    AsArgument, CodeObject, DeviceLimits, DynamicLds, Finding, Launch, LaunchChecker, Pointer, Verifier,
};

/// Two launches that differ in one value. The failing one must have the rule's own severity, and name its kernel.
pub(crate) fn launch<T>(failing: T, passing: T, check: impl Fn(T) -> Vec<Finding>) -> Case {
    let case = findings(failing, passing, |value| {
        let found = check(value);
        assert!(
            found.iter().all(|finding| finding.message().contains(finding.kernel().unwrap())),
            "{found:?}"
        );
        found
    });
    case.with_the_rules_severity()
}

/// Two packets for the sample's `reverse`.
pub(crate) fn packet<T>(failing: T, passing: T, make: impl Fn(T) -> Packet) -> Case {
    launch(failing, passing, |value| check_packet(checker(sample(), "reverse"), make(value), &[]))
}

pub(crate) fn one_block(size: u64) -> Launch {
    Launch::blocks([1], [size])
}

pub(crate) fn limits(device: &str) -> DeviceLimits {
    DeviceLimits::of(device.parse().unwrap()).unwrap()
}

pub(crate) fn checker_for(device: DeviceLimits, object: Object, kernel: &str) -> LaunchChecker {
    CodeObject::parse(&object.0).unwrap().kernel(kernel).unwrap().launch_checker(&device)
}

/// For a device of the object's own target.
pub(crate) fn checker(object: Object, kernel: &str) -> LaunchChecker {
    let target = CodeObject::parse(&object.0).unwrap().target().unwrap();
    checker_for(DeviceLimits::of(target).unwrap(), object, kernel)
}

pub(crate) fn check(object: Object, kernel: &str, launch: Launch) -> Vec<Finding> {
    refusal(checker(object, kernel).check(&launch))
}

pub(crate) fn check_on(device: &str, object: Object, kernel: &str, launch: Launch) -> Vec<Finding> {
    refusal(checker_for(limits(device), object, kernel).check(&launch))
}

pub(crate) fn saxpy(launch: Launch) -> Vec<Finding> {
    check(sample(), "saxpy", launch)
}

/// With one key set in its metadata.
pub(crate) fn saxpy_with(key: &str, value: impl Into<Value>, launch: Launch) -> Vec<Finding> {
    check(sample().set(&format!("0/{key}"), value), "saxpy", launch)
}

/// Gives `saxpy` so many, in blocks of 8.
pub(crate) fn with_vgprs(object: Object, vgprs: u64) -> Object {
    object.descriptor_bits("saxpy", KD_RSRC1, 0, 6, vgprs / 8 - 1)
}

/// The four of `saxpy`, and one more.
pub(crate) const FIVE_ARGUMENTS: [&dyn AsArgument; 5] = [&1_f32, &Pointer(8), &Pointer(16), &4_u32, &5_u32];

fn pack(
    checker: &LaunchChecker,
    launch: Launch,
    arguments: &[&dyn AsArgument],
    kernarg: &mut [u8],
) -> crate::Result<Packet> {
    let values = Vec::from_iter(arguments.iter().map(|argument| argument.as_argument()));
    let packet = checker.pack(&launch, &values, kernarg)?;
    Ok(Packet { kernarg_address: without_provenance_mut(0x1000), ..packet })
}

pub(crate) fn pack_saxpy(arguments: &[&dyn AsArgument]) -> Vec<Finding> {
    refusal(pack(&checker(sample(), "saxpy"), one_block(64), arguments, &mut [0; 512]))
}

/// Gives this to the first of a kernel's two pointers to LDS, and 16 bytes to the other.
pub(crate) fn pack_local_pointer(value: &dyn AsArgument) -> Vec<Finding> {
    let checker = checker(Object::fixture("local.hsaco"), "local_pointers");
    refusal(pack(&checker, one_block(64), &[&Pointer(8), value, &DynamicLds(16), &0], &mut [0; 512]))
}

/// One block of 64 for the sample's `reverse`.
pub(crate) fn sound_packet() -> Packet {
    pack(&checker(sample(), "reverse"), one_block(64), &[&Pointer(8)], &mut [0; 8]).unwrap()
}

pub(crate) fn packet_of_one_block(size: u16) -> Packet {
    Packet { workgroup_size_x: size, grid_size_x: size.into(), ..sound_packet() }
}

/// In workgroups of 64, at the offsets of `hsa_amd_ext_kernel_dispatch_packet_t`, and with a performance hint.
pub(crate) fn extended_packet(clusters: [u32; 3], [x, y, z]: [u8; 3]) -> Packet {
    Packet {
        header: 0,
        setup: u16::from_le_bytes([3, 3]),
        grid_size_x: clusters[0],
        grid_size_y: clusters[1] | clusters[2] << 16,
        grid_size_z: u32::from_le_bytes([x, y, z, 127]),
        ..sound_packet()
    }
}

pub(crate) fn with_kernarg_address(address: usize) -> Packet {
    Packet { kernarg_address: without_provenance_mut(address), ..sound_packet() }
}

/// The layer's findings, with which its fast check and the library's own must agree.
pub(crate) fn check_packet(checker: LaunchChecker, packet: Packet, kernarg: &[u8]) -> Vec<Finding> {
    let dispatches = DispatchChecker::new(checker.clone(), Verifier::new());
    let report = dispatches.check_packet(&packet, kernarg);
    assert_eq!(dispatches.accepts_packet(&packet, kernarg), report.findings().is_empty());
    assert!(!kernarg.is_empty() || checker.check_packet(&packet).is_ok() == report.is_ok());
    report.findings().to_vec()
}

/// Overwrites a sound launch's hidden arguments. The offsets are those of LLVM's guide, from the block's start.
pub(crate) fn with_hidden_bytes(offset: usize, bytes: &[u8]) -> Vec<Finding> {
    const BLOCK_START: usize = 16;
    // With no service among them, they are declared because the kernel reads them.
    let without_services = Object::fixture("launches.hsaco").edit(|document| {
        let Value::Array(arguments) = at(document, "1/.args") else { panic!() };
        let services = ["hostcall", "multigrid", "heap", "default_queue", "completion"];
        arguments
            .retain(|it| !services.iter().any(|name| it[".value_kind"].as_str().unwrap().contains(name)));
    });
    let checker = checker(without_services, "every_hidden");
    let (launch, mut kernarg) =
        (Launch::blocks([5, 3], [32, 2]).dynamic_lds(100), vec![0; checker.kernarg_bytes()]);
    let packet = pack(&checker, launch, &[&Pointer(8), &0], &mut kernarg).unwrap();
    kernarg[BLOCK_START + offset..][..bytes.len()].copy_from_slice(bytes);
    check_packet(checker, packet, &kernarg)
}
