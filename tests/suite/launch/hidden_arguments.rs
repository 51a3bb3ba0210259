//! Which kernarg bytes are compared with a packet. The offsets are those of LLVM's guide, from the block at byte 16.

use std::ptr::without_provenance_mut;

use hsa_loader::sys::hsa_kernel_dispatch_packet_t;
use hsa_loader::validation::DispatchChecker;
use hsa_loader::{CodeObject, Verifier};

use crate::support::launch::Checkers;
use crate::support::object::Object;

#[test]
fn every_path_through_accepts_reads_the_same_bytes() {
    let usual = Object::fixture("launches.hsaco");
    // No compiler declares an argument twice, so this takes the general path.
    let unusual = usual.clone().edit(|document| {
        for kernel in 0..3 {
            let rmpv::Value::Array(arguments) =
                crate::support::metadata::at(document, &format!("{kernel}/.args"))
            else {
                panic!()
            };
            let is_dimensions =
                |argument: &&rmpv::Value| argument[".value_kind"].as_str() == Some("hidden_grid_dims");
            arguments.extend(arguments.iter().find(is_dimensions).cloned());
        }
    });
    for (object, rows) in [(&usual, 1), (&usual, 3), (&unusual, 1), (&unusual, 3)] {
        let parsed = CodeObject::parse(&object.0).unwrap();
        let kernel = parsed.kernel("every_hidden").unwrap();
        let checker = DispatchChecker::new(object.checker("every_hidden"), Verifier::new());
        let packet = hsa_kernel_dispatch_packet_t {
            header: 2,
            setup: 2,
            workgroup_size_x: 32,
            workgroup_size_y: 1,
            workgroup_size_z: 1,
            grid_size_x: 5 * 32,
            grid_size_y: rows.into(),
            grid_size_z: 1,
            group_segment_size: kernel.lds_bytes().unwrap(),
            private_segment_size: kernel.scratch_bytes().unwrap(),
            kernarg_address: without_provenance_mut(0x1000),
            ..Default::default()
        };
        let mut sound = vec![0; kernel.kernarg_bytes().unwrap() as usize];
        for (offset, value) in [(0, 5), (4, rows), (8, 1), (12, 32), (14, 1), (16, 1), (64, 2)] {
            sound[16 + offset] = value;
        }
        for at in 16..sound.len() {
            let mut kernarg = sound.clone();
            kernarg[at] ^= 0x80;
            let is_read = matches!(at - 16, 0..24 | 64..66 | 120..124);
            assert_eq!(checker.accepts_packet(&packet, &kernarg), !is_read, "byte {at} with {rows} rows");
            assert!(checker.accepts_packet(&packet, &kernarg[..at]));
        }
    }
}
