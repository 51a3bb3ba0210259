//! The heap of `malloc` on the device (`dm.cl` in ROCm's device libraries). The kernel's own code manages it, and asks
//! the host for slabs and for blocks of more than 3 KiB.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::runtime::activity::lock;
use crate::runtime::agent::Agent;
use crate::runtime::memory::pointer;
use crate::runtime::session::Session;

const STATE_BYTES: usize = 128 << 10;
/// `free` finds a small block's slab by clearing the low bits of its address.
const SLAB_BYTES: usize = 2 << 20;
/// And it takes an address that is a multiple of this for one of the host's blocks.
const BLOCK_ALIGNMENT: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Heap {
    /// Writing it may wait for the GPU, so a wave's request never takes this lock. Code objects before version 5 have a
    /// state of their own.
    state: Mutex<Option<Block>>,
    /// By the address that the kernel was given.
    blocks: Mutex<HashMap<u64, Block>>,
}

/// What HIP's kernel `__amd_rocclr_initHeap` writes, if it is given no slabs to start with.
///
/// Up to ROCm 7.2 that is all zeros, and the first `malloc` of each of the 16 sizes notes that 256 slabs can be recorded.
/// Later device libraries expect to find that number there. The earlier ones accept it.
fn initial_state() -> Vec<u8> {
    const RECORDABLE_SLABS: usize = 4096;
    const STRIDE: usize = 128;
    let mut state = vec![0; STATE_BYTES];
    for count in state[RECORDABLE_SLABS..].chunks_mut(STRIDE).take(16) {
        count[..4].copy_from_slice(&256_u32.to_le_bytes());
    }
    state
}

impl Heap {
    /// What a kernel is given as `hidden_heap_v1`.
    pub(super) fn state(&self, agent: &Agent) -> Result<u64> {
        let mut state = lock(&self.state);
        if let Some(block) = &*state {
            return Ok(block.address);
        }
        let block = Block::new(agent, STATE_BYTES)?;
        // SAFETY: the block has the state's size.
        unsafe { agent.session.write(block.address, &initial_state())? };
        Ok(state.insert(block).address)
    }

    /// `None` if there is no memory, for which `malloc` gives null.
    pub(super) fn allocate(&self, agent: &Agent, size: usize) -> Option<u64> {
        let alignment = if size == SLAB_BYTES { SLAB_BYTES } else { BLOCK_ALIGNMENT };
        // ROCr aligns both as they need, but does not promise to.
        let exact = Block::new(agent, size).ok()?;
        let block = match exact.address % alignment as u64 {
            0 => exact,
            _ => Block::new(agent, size + alignment).ok()?,
        };
        let address = block.address.next_multiple_of(alignment as u64);
        lock(&self.blocks).insert(address, block);
        Some(address)
    }

    /// Says whether it was one of the heap's blocks.
    pub(super) fn free(&self, address: u64) -> bool {
        lock(&self.blocks).remove(&address).is_some()
    }
}

/// Unlike an `Allocation`, it does not hold the device, which holds the heap.
#[derive(Debug)]
struct Block {
    session: Arc<Session>,
    address: u64,
}

impl Block {
    fn new(agent: &Agent, size: usize) -> Result<Self> {
        // ROCr rounds the size up without checking for overflow.
        let pool = agent.memory.filter(|pool| size <= pool.size);
        let pool = pool.ok_or_else(|| Error::invalid_input("the device has no memory for a heap".into()))?;
        // SAFETY: the pool is this session's, and the answer is a pointer.
        let start: *mut c_void = unsafe {
            agent.session.query("allocate the device's heap", |api, answer| {
                api.hsa_amd_memory_pool_allocate(
                    pool.handle,
                    size.next_multiple_of(BLOCK_ALIGNMENT),
                    0,
                    answer,
                )
            })?
        };
        Ok(Self { session: agent.session.clone(), address: start.expose_provenance() as u64 })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: ROCr allocated it. Either the kernel has given it back, or no queue is left on the device.
        unsafe { self.session.api.hsa_amd_memory_pool_free(pointer(self.address)) };
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        // The device of an attached runtime may be dropped after that has shut down, and has freed these itself.
        let blocks = std::mem::take(&mut *lock(&self.blocks)).into_values().chain(lock(&self.state).take());
        blocks.filter(|block| !block.session.is_counted).for_each(std::mem::forget);
    }
}
