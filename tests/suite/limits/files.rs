//! The limits that take gigabytes to reach. The files are sparse.

use std::fs::File;

use hsa_loader::Verifier;

use super::assert_edge;
use crate::support::assert_mentions;
use crate::support::command::{Folder, Ran};
use crate::support::gpu::on_simulated;
use crate::support::object::{KD_KERNARG, Object};

fn sparse(start: &[u8], size: usize) -> Folder {
    let folder = Folder::with(&[("in/file", start)]);
    File::options().write(true).open(folder.0.path().join("in/file")).unwrap().set_len(size as u64).unwrap();
    folder
}

#[test]
fn a_code_object_or_a_module() {
    for start in [Object::sample().0, crate::spirv::kernel()] {
        let verdict = |size| sparse(&start, size).run_capped("verify in/file", 100).stdout;
        assert_edge(u32::MAX as usize, "the limit is 4294967295", verdict);
    }
}

#[test]
fn a_file_that_is_read_into_memory() {
    let complaint = |size| {
        let ran = sparse(b"", size).run_capped("edit in/file -o out --set .=@in/file", 100);
        assert_eq!(ran.code, 2);
        ran.stderr
    };
    assert_mentions(&complaint(16 << 30), &["out of memory"]);
    assert_mentions(&complaint((16 << 30) + 1), &["past the limit of 17179869184 bytes"]);
}

#[test]
#[ignore = "needs 2 GiB of memory"]
fn standard_input() {
    let read = |size| {
        let folder = sparse(&Object::sample().0, size);
        let input = File::open(folder.0.path().join("in/file")).unwrap();
        Ran::of(folder.capped("verify -", 4200).stdin(input))
    };
    assert_eq!(read(2 << 30).code, 0);
    let past = read((2 << 30) + 1);
    assert_eq!(past.code, 2);
    assert_mentions(&past.stderr, &["past the limit of 2147483648 bytes"]);
}

#[test]
#[ignore = "needs ROCr"]
fn the_arguments_of_one_dispatch() {
    on_simulated("gfx90a", |_| {
        let device = hsa_loader::Runtime::open().unwrap().default_device().unwrap();
        let queue = device.queue().unwrap();
        let dispatch = |size: u64| {
            let object = Object::sample()
                .set("0/.kernarg_segment_size", size)
                .in_descriptor("saxpy", KD_KERNARG, size);
            let module = device.load(&Verifier::new().verify(&object.0).unwrap()).unwrap();
            crate::runtime::dispatch::idle(&queue, &module.kernel("saxpy").unwrap(), 0).map(drop)
        };
        dispatch(16 << 20).unwrap();
        assert_mentions(&dispatch((16 << 20) + 1).unwrap_err().to_string(), &["the limit is 16777216"]);
    });
}
