use test_support::assert_mentions;
use test_support::object::Object;

use super::*;
use crate::code_object::CodeObject;
use crate::fault::{DispatchHistory, RecentQueue};
use crate::memory::{GpuSet, MemoryMap};

const MIB: u64 = 1 << 20;
const X: u64 = 0x7f00_0000_0000;
const Y: u64 = X + 64 * MIB;
const SAXPY: u64 = 0x40;

/// GPU 0 with two buffers of 4 MiB, and two queues.
struct Program {
    map: MemoryMap,
    queues: [DispatchHistory; 2],
}

impl Program {
    fn new() -> Self {
        let mut program = Self { map: MemoryMap::new(), queues: Default::default() };
        [X, Y].into_iter().for_each(|address| program.allocate(address, 4 * MIB, AllocationKind::Device, 0));
        program
    }

    fn allocate(&mut self, address: u64, bytes: u64, kind: AllocationKind, gpu: u32) {
        self.map.insert(Allocation::new(address, bytes, kind).owned_by(Some(gpu)), GpuSet::of(gpu));
    }

    /// The arguments are `saxpy`'s: a float, two pointers and a 32-bit count.
    fn launch(&self, queue: usize, kernel_object: u64, words: [u64; 4]) {
        let packet = hsa_kernel_dispatch_packet_t {
            header: HSA_PACKET_TYPE_KERNEL_DISPATCH.0 as u16,
            setup: 1,
            workgroup_size_x: 64,
            workgroup_size_y: 1,
            workgroup_size_z: 1,
            grid_size_x: 256,
            grid_size_y: 1,
            grid_size_z: 1,
            kernel_object,
            ..Default::default()
        };
        self.queues[queue].record(&packet, words.map(u64::to_le_bytes).as_flattened(), self.map.epoch());
    }

    fn saxpy(&self, x: u64, y: u64) {
        self.launch(0, SAXPY, [0, x, y, 0]);
    }

    fn fault_for(&self, address: u64, reason: hsa_amd_memory_fault_reason_t) -> String {
        let bytes = Object::sample().0;
        let object = CodeObject::parse(&bytes).unwrap();
        let queues = [0, 1].map(|index| RecentQueue::new(7 + index as u64, &self.queues[index]));
        let (memory, kernel_at) =
            (self.map.seen_by(0), |at| object.kernel("saxpy").ok().filter(|_| at == SAXPY));
        let finding = FaultScene::new(&memory, &queues, &kernel_at).memory_fault(address, reason.0);
        format!("{}\n{}\n{}\n", finding.message(), finding.notes().join("\n"), finding.help())
    }

    fn fault(&self, address: u64) -> String {
        self.fault_for(address, HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT)
    }
}

#[test]
fn a_free_is_placed_among_the_dispatches_and_decides_the_advice() {
    let mut program = Program::new();
    program.saxpy(X, Y + 1024);
    program.map.free(Y);
    program.saxpy(X, X);
    let in_flight =
        ["(`saxpy`), argument 2 points 1 KiB into it, and was sent before the free", "wait for the kernels"];
    let text = program.fault(Y + 5000);
    assert_mentions(&text, &["page at 0x7f0004001000, in a buffer of 4 MiB that was freed "]);
    assert_mentions(
        &text,
        &["was freed after dispatch 1 and before dispatch 2 of queue 7\nin dispatch 1 of queue 7"],
    );
    assert_mentions(&text, &in_flight);

    program.launch(1, SAXPY, [0, X, Y, 0]);
    let text = program.fault(Y);
    assert_mentions(
        &text,
        &["was freed before dispatch 1 of queue 8\n", "sent after the free", "after its free"],
    );
    assert!(in_flight.iter().all(|part| !text.contains(part)), "{text}");
}

#[test]
fn an_overrun_is_that_of_the_buffer_that_was_passed_rather_than_of_its_neighbour() {
    let mut program = Program::new();
    program.allocate(X + 6 * MIB, MIB, AllocationKind::Host, 0);
    program.saxpy(X, Y);
    assert_mentions(
        &program.fault(X + 4 * MIB + 8),
        &["just past a buffer of 4 MiB", "argument 1 points to its start"],
    );
    assert_mentions(&program.fault(X + 6 * MIB - 64 * 1024), &["1,984 KiB past a buffer"]);
    assert_mentions(
        &program.fault(X + 7 * MIB),
        &["just past a host buffer of 1 MiB", "no argument that was seen"],
    );
    assert_mentions(&program.fault(Y - 4), &["just before a buffer", "argument 2 points"]);
}

#[test]
fn an_overrun_into_the_addresses_of_an_older_buffer_is_no_use_after_free() {
    let mut program = Program::new();
    program.allocate(Y, 64 * MIB, AllocationKind::Device, 0);
    program.map.free(Y);
    program.allocate(Y + 8 * MIB, 4 * MIB, AllocationKind::Device, 0);
    program.saxpy(X, Y + 8 * MIB);
    assert_mentions(
        &program.fault(Y + 12 * MIB),
        &["just past a buffer of 4 MiB", "argument 2 points to its start"],
    );
    program.saxpy(X, Y);
    assert_mentions(&program.fault(Y + 12 * MIB), &["in a buffer of 64 MiB that was freed"]);
}

#[test]
fn only_a_pointer_argument_is_called_null() {
    let program = Program::new();
    program.saxpy(X, Y);
    assert_mentions(&program.fault(0), &["page at 0x0, as through a null pointer\nno pointer argument"]);
    program.saxpy(X, 0);
    assert_mentions(
        &program.fault(16),
        &["null pointer\nin dispatch 2 of queue 7 (`saxpy`), argument 2 is null\nROCr"],
    );
    assert_mentions(&program.fault(0xc000_0000), &["with an offset", "argument 2 is null"]);
}

#[test]
fn an_address_near_nothing_blames_no_buffer_and_a_stray_pointer_is_found_even_beside_one() {
    let program = Program::new();
    program.saxpy(X, Y + 4 * MIB);
    let far = [
        "near no known buffer\nno pointer argument",
        "it is 1,023 GiB before a buffer of 4 MiB, the nearest",
    ];
    assert_mentions(&program.fault(X - (1 << 40)), &far);
    assert_mentions(&program.fault(u64::MAX), &["page at 0xfffffffffffff000"]);
    assert_mentions(&program.fault(Y + 4 * MIB), &["just past"]);
    program.saxpy(X, X + 10 * MIB);
    assert_mentions(&program.fault(X + 11 * MIB), &["argument 2 is 0x7f0000a00000, 1 MiB before that page"]);
}

#[test]
fn a_buffer_that_the_gpu_cannot_see_there_is_named_with_the_way_to_it() {
    let (mut program, host_address) = (Program::new(), 0x5500_0000_0010);
    program.allocate(Y, MIB, AllocationKind::Device, 1);
    program.allocate(X + 32 * MIB + 0x10, 100, AllocationKind::Locked { host_address }, 0);
    program.saxpy(host_address, Y);
    assert_mentions(&program.fault(Y), &["of 1 MiB on another GPU", "argument 2 points", "PeerAccess"]);
    let locked =
        ["registered host memory of 100 bytes", "argument 1 points to its start", "hipHostGetDevicePointer"];
    assert_mentions(&program.fault(host_address), &locked);
}

#[test]
fn the_reason_changes_the_words() {
    let program = Program::new();
    assert_mentions(&program.fault_for(X, HSA_AMD_MEMORY_FAULT_READ_ONLY), &["only read", "in a buffer"]);
    assert_mentions(&program.fault_for(X, HSA_AMD_MEMORY_FAULT_NX), &["jumped", "function pointers"]);
    assert_mentions(&program.fault_for(X, HSA_AMD_MEMORY_FAULT_IMPRECISE), &["not be exact"]);
    assert_mentions(
        &program.fault_for(X, HSA_AMD_MEMORY_FAULT_SRAMECC),
        &["ECC error", "no dispatch was seen"],
    );
}

#[test]
fn repeats_take_one_line_and_any_word_of_an_unknown_kernel_may_be_the_pointer() {
    let program = Program::new();
    (0..1500).for_each(|_| program.saxpy(X, X));
    program.launch(1, 0x80, [0, 0, 0, Y]);
    let text = program.fault(Y + 4 * MIB);
    let unknown = "(an unknown or unloaded kernel at 0x80), the pointer at byte 24 of the arguments points";
    assert_mentions(
        &text,
        &[
            unknown,
            "one:\n  dispatch 1 of queue 8",
            " to 1,500 of queue 7: `saxpy`, 4×1×1 workgroups of 64×1×1\n",
        ],
    );
    assert_eq!(text.lines().count(), 7, "{text}");
}
