//! Each way to get memory, and its inverse.

use std::ptr;

use hsa_loader::ProcessMemory;
use hsa_loader::memory::AllocationKind::*;
use hsa_loader::memory::Place::*;
use hsa_loader::memory::{AddressSpace, Why};
use hsa_loader::sys::*;
use test_support::gpu::{Rocr, is_mapped};

use super::process::*;

macro_rules! assert_matches {
    ($found:expr, $($expected:tt)*) => {
        match $found {
            $($expected)* => {}
            found => panic!("{found:x?} is not {}", stringify!($($expected)*)),
        }
    };
}

fn host_pages(bytes: u64) -> u64 {
    (vec![0_u8; (bytes + 4096) as usize].leak().as_ptr().expose_provenance() as u64).next_multiple_of(4096)
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn device_buffers_their_blocks_and_their_frees() {
    for gpus in ["gfx90a,gfx90a", "gfx90a:large-bar:svm,gfx90a:large-bar:svm"] {
        with_layer(gpus, |it| {
            let (host, small, large) =
                (host_pages(MIB), it.allocate(Some(0), 1000), it.allocate(Some(0), 8 * MIB));
            let buffer = it.recorded(0, small + 999);
            assert_eq!((buffer.address, buffer.bytes, buffer.kind), (small, 1000, Device));
            assert_eq!((buffer.owner, buffer.is_fine_grained), (Some(0), false));
            assert_eq!([1000, MIB].map(|past| it.explain(0, small + past)), [Mapped { freed: None }; 2]);
            assert_matches!(it.explain(0, large + 8 * MIB), Unmapped(_));
            assert_eq!(it.explain(0, 8), Unmapped(Why::NullPage));
            assert_eq!(it.explain(0, host), Unmapped(Why::HostMemory));
            assert_eq!(it.explain(0, 1 << 30), Unmapped(Why::Nothing));
            assert_eq!(it.explain(1, small), Unmapped(Why::OtherGpu(buffer)));

            let beside = it.allocate(Some(0), 1000);
            it.allow(small, 1);
            assert_eq!(it.recorded(1, small), buffer);
            assert_matches!(it.explain(1, beside), Live(found) if found.address == beside);

            let epoch = it.tracker.memory.epoch();
            [small, large].into_iter().for_each(|address| it.free(address));
            assert!(it.tracker.memory.epoch() > epoch);
            assert_matches!(it.explain(0, small), Mapped { freed: Some(freed) } if freed.bytes == 1000);
            assert_matches!(it.explain(0, large + 5), Unmapped(Why::Freed(freed)) if freed.address == large);
        });
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn host_buffers_need_a_grant_and_lose_it_to_the_next() {
    with_layer("gfx90a,gfx90a", |it| {
        let fine = it.allocate_in(it.pool(None, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED), 8192, 0);
        assert_matches!(it.explain(0, fine), Unmapped(Why::NotAllowed(_)));
        it.allow(fine, 0);
        assert_matches!(it.recorded(0, fine), found if found.kind == Host && found.is_fine_grained);
        let epoch = it.tracker.memory.epoch();
        it.allow(fine, 1);
        assert_matches!(it.explain(0, fine), Unmapped(Why::NotAllowed(_)));
        assert!(it.tracker.memory.epoch() > epoch);

        let coarse = it.allocate(None, 100);
        it.allow(coarse, 0);
        assert!(!it.recorded(0, coarse).is_fine_grained);
        // The flag for PCIe makes a buffer of a coarse-grained pool fine-grained.
        if it.rocr > Rocr::V5_2_3 {
            let pool = it.pool(Some(0), HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
            assert!(
                it.recorded(0, it.allocate_in(pool, 100, HSA_AMD_MEMORY_POOL_PCIE_FLAG.0)).is_fine_grained
            );
        }
    });
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_regions_buffer_outlasts_a_call_that_fails_to_free_it() {
    // SAFETY: the memory is never touched.
    with_layer("gfx90a", |it| unsafe {
        let region = list(|f, data| it.hsa_agent_iterate_regions(it.gpu(0), f, data))[0];
        let address = address_from(|address| it.hsa_memory_allocate(region, 4 << 20, address));
        let buffer = it.recorded(0, address);
        assert_ne!(it.hsa_amd_ipc_memory_detach(pointer(address)), HSA_STATUS_SUCCESS);
        assert_eq!(it.recorded(0, address), buffer);
        ok(it.hsa_memory_free(pointer(address)));
        assert_matches!(it.explain(0, address), Unmapped(Why::Freed(_)));
    });
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn locked_memory_has_another_address_without_svm() {
    with_layer("gfx90a", |it| {
        let host = host_pages(MIB) + 16;
        let address = it.lock(host, 5000, 0);
        let buffer = it.recorded(0, address);
        assert_eq!((buffer.kind, buffer.is_fine_grained), (Locked { host_address: host }, true));
        assert_eq!(it.explain(0, host), Unknown(Why::HostAddressOf(buffer)));
        it.unlock(host);
        assert_matches!(it.explain(0, address), Unmapped(Why::Freed(_)));
        assert_matches!(it.explain(0, host), Unknown(_));

        let pool = it.pool(None, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
        // SAFETY: the memory is this test's.
        let address = address_from(|address| unsafe {
            it.hsa_amd_memory_lock_to_pool(pointer(host), 100, ptr::null_mut(), 0, pool, 0, address)
        });
        assert!(!it.recorded(0, address).is_fine_grained);
    });
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn what_svm_has_mapped_is_never_an_error_even_after_a_restart() {
    // SAFETY: the memory is this test's.
    with_layer("gfx90a:svm", |it| unsafe {
        // ROCr 5 locks memory in the same way with SVM as without.
        if it.rocr == Rocr::V5_2_3 {
            return;
        }
        let [locked, copied, managed, prefetched, untouched] = [(); 5].map(|()| host_pages(MIB));
        assert_eq!(it.lock(locked, MIB, 0), locked);
        it.unlock(locked);
        ok(it.hsa_memory_copy(pointer(it.allocate(Some(0), 4096)), pointer(copied), 4096));
        let mut access = hsa_amd_svm_attribute_pair_t {
            attribute: HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE.0.into(),
            value: it.gpu(0).handle,
        };
        ok(it.hsa_amd_svm_attributes_set(pointer(managed), 4096, &mut access, 1));
        let done = answer(|signal| it.hsa_signal_create(1, 0, ptr::null(), signal));
        ok(it.hsa_amd_svm_prefetch_async(pointer(prefetched), 4096, it.gpu(0), 0, ptr::null(), done));
        it.hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, u64::MAX, HSA_WAIT_STATE_BLOCKED);
        assert!([locked, copied, managed].iter().all(|address| is_mapped(0, *address)));

        let check = |it: &Process| {
            for address in [locked, copied, managed, prefetched] {
                assert_matches!(it.explain(0, address), Unknown(_));
            }
            assert_eq!(it.explain(0, untouched), Unmapped(Why::HostMemory));
        };
        check(&it);
        let rocr = it.rocr;
        drop(it);
        check(&Process::start(rocr));
    });
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn with_xnack_and_on_an_apu_only_the_null_page_is_unmapped() {
    for gpus in ["gfx90a:xnack+", "gfx1030:apu"] {
        with_layer(gpus, |it| {
            // ROCr 5 does not tell an APU, and treats it as any GPU.
            if it.rocr == Rocr::V5_2_3 && gpus.contains("apu") {
                return;
            }
            let (freed, not_allowed) = (it.allocate(Some(0), 8 * MIB), it.allocate(None, 100));
            let host = host_pages(MIB);
            it.free(freed);
            for address in [host, freed, not_allowed, 1 << 30] {
                assert_matches!(it.explain(0, address), Unknown(_));
            }
            assert_eq!(it.explain(0, 0), Unmapped(Why::NullPage));
        });
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn adjacent_virtual_mappings_are_one_buffer_and_reserved_addresses_no_error() {
    // SAFETY: the memory is never touched.
    with_layer("gfx90a,gfx90a", |it| unsafe {
        if it.rocr == Rocr::V5_2_3 {
            return;
        }
        const PART: usize = 2 << 20;
        let start = address_from(|address| it.hsa_amd_vmem_address_reserve(address, 4 * PART, 0, 0));
        let aligned =
            address_from(|address| it.hsa_amd_vmem_address_reserve_align(address, PART, 0, 4 * MIB, 0));
        assert_eq!([start, aligned].map(|address| it.explain(0, address)), [Unknown(Why::Reserved); 2]);

        let (pool, parts) =
            (it.pool(Some(0), HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED), [start, start + 2 * MIB]);
        for part in parts {
            let handle =
                answer(|handle| it.hsa_amd_vmem_handle_create(pool, PART, MEMORY_TYPE_PINNED, 0, handle));
            ok(it.hsa_amd_vmem_map(pointer(part), PART, 0, handle, 0));
        }
        assert_matches!(it.explain(0, start), Unknown(Why::NotAllowed(_)));
        let is_mapping = |offset| it.runtime.has_virtual_mapping_at(start + offset);
        assert_eq!([0, 4 * MIB - 1, 4 * MIB].map(is_mapping), [true, true, false]);
        let of_a_library = ProcessMemory::of_some_allocations();
        assert_matches!(of_a_library.seen_by(&it.runtime.devices()[0]).explain(start), Unknown(_));
        let access =
            hsa_amd_memory_access_desc_t { permissions: HSA_ACCESS_PERMISSION_RW, agent_handle: it.gpu(0) };
        ok(it.hsa_amd_vmem_set_access(pointer(start), 2 * PART, &access, 1));
        assert_matches!(it.recorded(0, parts[1]), whole if (whole.address, whole.bytes, whole.kind) == (start, 4 * MIB, Virtual));
        assert!(!is_mapped(1, start) && it.seen_by(1).live_at(start).is_none());

        ok(it.hsa_amd_vmem_unmap(pointer(parts[0]), PART));
        assert_matches!(it.explain(0, start), Unknown(Why::Freed(_)));
        assert_eq!(it.recorded(0, parts[1]).bytes, 2 * MIB);
        assert_ne!(it.hsa_amd_vmem_address_free(pointer(start), 4 * PART), HSA_STATUS_SUCCESS);
        assert_eq!(it.explain(0, start + 6 * MIB), Unknown(Why::Reserved));
        ok(it.hsa_amd_vmem_unmap(pointer(parts[1]), PART));
        ok(it.hsa_amd_vmem_address_free(pointer(start), 4 * PART));
        assert_matches!(it.explain(0, parts[1]), Unmapped(Why::Freed(_)));
    });
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn imported_buffers_are_live_until_they_are_given_back() {
    // SAFETY: the memory is never touched.
    with_layer("gfx90a", |it| unsafe {
        const BYTES: usize = 4 << 20;
        let exported = pointer(it.allocate(Some(0), BYTES as u64));
        let handle = answer(|handle| it.hsa_amd_ipc_memory_create(exported, BYTES, handle));
        let attached =
            address_from(|address| it.hsa_amd_ipc_memory_attach(&handle, BYTES, 0, ptr::null(), address));
        assert_eq!(it.recorded(0, attached).kind, Ipc);
        ok(it.hsa_amd_ipc_memory_detach(pointer(attached)));
        assert_matches!(it.explain(0, attached), Unmapped(Why::Freed(_)));

        // ROCr 5.2 cannot export a dma-buf to import.
        if it.rocr > Rocr::V5_2_3 {
            let dmabuf = answer(|dmabuf| it.hsa_amd_portable_export_dmabuf(exported, BYTES, dmabuf, &mut 0));
            let mapped = address_from(|address| {
                let (no_size, no_data) = (ptr::null_mut(), ptr::null_mut());
                it.hsa_amd_interop_map_buffer(1, &mut it.gpu(0), dmabuf, 0, &mut 0, address, no_size, no_data)
            });
            assert_matches!(it.recorded(0, mapped), found if (found.kind, found.bytes) == (Interop, 4 * MIB));
            ok(it.hsa_amd_interop_unmap_buffer(pointer(mapped)));
            assert_matches!(it.explain(0, mapped), Unmapped(Why::Freed(_)));
        }
    });
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn what_rocr_allocates_for_itself_gives_no_finding() {
    // SAFETY: the queue is only looked at.
    with_layer("gfx90a", |it| unsafe {
        let module = it.runtime.devices()[0].load_file("../tests/fixtures/gfx90a.hsaco").unwrap();
        let kernel = module.kernel("saxpy").unwrap().kernel_object();
        assert_eq!(it.recorded(0, kernel).kind, Runtime);
        let epoch = it.tracker.memory.epoch();
        drop(module);
        assert!(it.tracker.memory.epoch() > epoch && it.seen_by(0).live_at(kernel).is_none());

        let signal = answer(|signal| it.hsa_signal_create(1, 0, ptr::null(), signal));
        assert_matches!(it.explain(0, signal.handle), Live(found) if found.kind == Runtime);
        let queue = answer(|queue| {
            it.hsa_queue_create(it.gpu(0), 64, HSA_QUEUE_TYPE_MULTI.0, None, ptr::null_mut(), 0, 0, queue)
        });
        assert_matches!(it.explain(0, (*queue).base_address.addr() as u64), Live(_));
        let registers = answer(|flush: *mut hsa_amd_hdp_flush_t| {
            it.hsa_agent_get_info(it.gpu(0), hsa_agent_info_t(HSA_AMD_AGENT_INFO_HDP_FLUSH.0), flush.cast())
        });
        assert_matches!(it.explain(0, registers.HDP_MEM_FLUSH_CNTL.addr() as u64), Unknown(_) | Live(_));
        for special in [0x2000, 1 << 48, 2 << 48, !0 << 47, signal.handle | 0xab << 56] {
            assert_matches!(it.explain(0, special), Unknown(_));
        }
    });
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_map_that_may_have_missed_a_call_is_sure_only_where_the_host_has_nothing() {
    with_layer("gfx90a:svm", |it| {
        let (host, buffer) = (host_pages(MIB), it.allocate(Some(0), 8 * MIB));
        let (partial, device) = (ProcessMemory::of_some_allocations(), &it.runtime.devices()[0]);
        let explain = |address| partial.seen_by(device).explain(address);
        assert_eq!(explain(host), Unknown(Why::HostMemory));
        assert_eq!(explain(buffer), Live(it.recorded(0, buffer)));
        let page = memmap2::MmapMut::map_anon(4096).unwrap();
        let closed = page.as_ptr().expose_provenance() as u64;
        // SAFETY: the page is not used.
        unsafe { libc::mprotect(pointer(closed), 4096, libc::PROT_NONE) };
        assert_eq!(explain(closed), Unmapped(Why::Nothing));

        it.tracker.memory.expect_another_runtime();
        assert_matches!([host, closed].map(|address| it.explain(0, address)), [Unknown(_), Unknown(_)]);
        assert_eq!(it.explain(0, 1 << 30), Unmapped(Why::Nothing));
    });
}
