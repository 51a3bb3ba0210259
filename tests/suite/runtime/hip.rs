//! What we send to the GPU against what the unmodified HIP runtime sends for the same launch.

use hsa_loader::{AsArgument, DynamicLds, Kernel, Launch, Pointer, Service, ValueKind};

use crate::support::gpu::*;
use crate::support::hip::launch_with_hip;
use crate::support::launch::{PATIENCE, dispatch, load_for_made_up_pointers};
use crate::support::tools::{hip, opencl, source};

/// Each argument as we take it, and as HIP does.
type Arguments<'a> = [(&'a dyn AsArgument, &'a [u8])];

/// The rest are addresses, and fence scopes, which HIP narrows and makes up for when the host synchronises.
pub(super) fn without_fences(packet: &[u8]) -> Vec<u8> {
    [&[packet[0], packet[1] & 0xe1], &packet[2..32]].concat()
}

/// HIP leaves stale bytes between the arguments, and each side has its own queue and services.
pub(super) fn assert_same_dispatch(kernel: &Kernel, ours: &Arrived, theirs: &Arrived) {
    assert_eq!(without_fences(&ours.packet), without_fences(&theirs.packet), "{kernel:?}");
    assert_eq!((&ours.descriptor, &ours.code), (&theirs.descriptor, &theirs.code), "{kernel:?}");
    for argument in kernel.arguments().filter(|argument| argument.kind() != ValueKind::HIDDEN_NONE) {
        let [ours, theirs] =
            [ours, theirs].map(|it| &it.kernarg[argument.offset() as usize..][..argument.size() as usize]);
        if argument.size() == 8 {
            assert_eq!(ours == [0; 8], theirs == [0; 8], "{kernel:?} {}", argument.kind());
        } else {
            assert_eq!(ours, theirs, "{kernel:?} {}", argument.kind());
        }
    }
}

fn compare(rocr: Rocr, object: &[u8], name: &str, sizes: [[u64; 3]; 2], lds: u64, arguments: &Arguments) {
    let for_hip: Vec<_> = arguments.iter().map(|argument| argument.1.to_vec()).collect();
    let theirs = launch_with_hip(rocr, object, name, sizes, lds, &for_hip);

    let device = device();
    let (queue, kernel) =
        (device.queue().unwrap(), load_for_made_up_pointers(&device, object).kernel(name).unwrap());
    let mut launch = Launch::work_items(sizes[0], sizes[1]).dynamic_lds(lds);
    // HIP leaves stale bytes between the arguments, where we write zeros.
    let mut expected = vec![0; theirs.kernarg.len()];
    for argument in kernel.info().arguments().filter(|argument| argument.kind() != ValueKind::HIDDEN_NONE) {
        let place = argument.offset() as usize..(argument.offset() + argument.size()) as usize;
        let bytes = &mut expected[place.clone()];
        bytes.copy_from_slice(&theirs.kernarg[place]);
        let address = bytes.first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        match argument.kind() {
            ValueKind::HIDDEN_HOSTCALL_BUFFER => launch = launch.service(Service::Hostcall, address),
            ValueKind::HIDDEN_HEAP_V1 => launch = launch.service(Service::Heap, address),
            // Each side passes its own queue.
            ValueKind::HIDDEN_QUEUE_PTR if address != 0 => {
                bytes.copy_from_slice(&queue.raw_queue().addr().to_le_bytes())
            }
            _ => {}
        }
    }
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
    dispatch(&queue, &kernel, launch, &arguments).unwrap().wait(PATIENCE).unwrap();
    let ours = arrived().pop().unwrap();

    let what = format!("{name} {sizes:?} on {rocr:?}");
    assert_eq!(ours.kernarg, expected, "{what}");
    assert_eq!((&ours.descriptor, &ours.code), (&theirs.descriptor, &theirs.code), "{what}");
    assert_eq!(without_fences(&ours.packet), without_fences(&theirs.packet), "{what}");
}

fn compare_version(rocr: Rocr, gpu: &str, version: u32) {
    let flags = format!("-mcode-object-version={version}");
    let object = hip(&source("launches.hip"), gpu, &flags);
    let address = 0x7000_1234_5600_u64;
    let pointer: (&dyn AsArgument, &[u8]) = (&Pointer(address), &address.to_le_bytes());
    let eight: &Arguments = &[
        pointer,
        pointer,
        pointer,
        (&0x0403_0201_u32, &[1, 2, 3, 4]),
        (&-2_i16, &[0xfe, 0xff]),
        (&9_u8, &[9]),
        (&1.5_f64, &1.5_f64.to_le_bytes()),
        (&[7_u8; 12], &[7; 12]),
    ];
    compare(rocr, &object, "eight", [[1280, 6, 14], [256, 2, 2]], 0, eight);
    // HIP 5.2 does not yet shrink a workgroup to its grid.
    compare(
        rocr,
        &object,
        "eight",
        [[100, 1, 1], [if rocr == Rocr::V5_2_3 { 100 } else { 256 }, 1, 1]],
        4096,
        eight,
    );
    // HIP 5.2 crashes on a kernel that declares them all.
    if rocr != Rocr::V5_2_3 {
        compare(
            rocr,
            &object,
            "every_hidden",
            [[192, 9, 1], [64, 3, 1]],
            520,
            &[pointer, (&3_u32, &[3, 0, 0, 0])],
        );
    }
    if version >= 5 {
        compare(rocr, &object, "recursive", [[64, 1, 1], [64, 1, 1]], 0, &[pointer]);
    }
    let partial = hip(&source("launches.hip"), gpu, &format!("{flags} -fno-offload-uniform-block"));
    compare(rocr, &partial, "eight", [[1000, 7, 5], [64, 2, 3]], 0, eight);
    // HIP has no way to size these, and gives each 4 bytes.
    let local: &Arguments =
        &[pointer, (&DynamicLds(4), &[0; 8]), (&DynamicLds(4), &[0; 8]), (&1, &[1, 0, 0, 0])];
    compare(
        rocr,
        &opencl(22, &source("local.cl"), gpu, &flags),
        "local_pointers",
        [[64, 1, 1], [64, 1, 1]],
        100,
        local,
    );
}

#[test]
#[ignore = "needs HIP and clang"]
fn packets_and_arguments_equal_hips() {
    for gpu in ["gfx90a", "gfx1030"] {
        on_simulated(gpu, |rocr| {
            let newest = if rocr == Rocr::V5_2_3 { 4 } else { 6 };
            (4..=newest).for_each(|version| compare_version(rocr, gpu, version));
        });
    }
}
