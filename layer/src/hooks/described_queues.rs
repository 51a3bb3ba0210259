//! `hsa_amd_queue_create`, with which HIP makes all of its queues after ROCm 7.2.
//!
//! No release of the generated bindings has it. The layouts are those of version 1.31 of `hsa_ext_amd.h`.

use std::env;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use hsa_loader::sys::*;
use hsa_loader::validation::Caller;

use super::queues::{Queues, handler_of, hsa_queue_create, hsa_queue_destroy, queue_hook};
use super::table::{AmdExtTable, Entry, Table};
use crate::packet::Packet;
use crate::policy::{Callback, ErrorRelay, Tracker};
use crate::process::caller;

type Create = unsafe extern "C" fn(hsa_agent_t, *mut Descriptor, u32) -> hsa_status_t;
const CREATE: Entry<AmdExtTable, Create> = Entry::at(704);

const VERSION: u16 = 1;
const ENGINE_COMPUTE: u8 = 0;
const ENGINE_SDMA: u8 = 1;
/// They put the ring and the queue's header into device memory, which an intercept queue cannot do, nor needs to.
const PLACEMENT_FLAGS: u16 = 0b11;

/// `hsa_amd_queue_create_desc_t`, with the parameters of the compute engine.
#[repr(C)]
#[derive(Clone, Copy)]
struct Descriptor {
    version: u16,
    flags: u16,
    engine: u8,
    reserved_in_header: [u8; 3],
    ring_bytes: u32,
    priority: hsa_amd_queue_priority_t,
    callback: Callback,
    data: *mut c_void,
    queue: *mut hsa_queue_t,
    cu_mask: *const u32,
    kind: u32,
    scratch: u32,
    cu_mask_bits: u32,
    /// With the traffic class, which must be 0 too.
    reserved: [u32; 9],
}

const _: () = assert!(size_of::<Descriptor>() == 96);

impl Descriptor {
    /// Whether it is valid, and asks for nothing that an intercept queue lacks. ROCr judges all others itself.
    fn is_plain_compute_queue(&self) -> bool {
        (self.engine, self.flags & !PLACEMENT_FLAGS) == (ENGINE_COMPUTE, 0)
            && (self.reserved_in_header, self.reserved) == Default::default()
            && self.ring_bytes.is_power_of_two()
            && self.priority.0 <= HSA_AMD_QUEUE_PRIORITY_HIGH.0
            && self.cu_mask.is_null() == (self.cu_mask_bits == 0)
            && self.cu_mask_bits.is_multiple_of(u32::BITS)
    }

    /// # Safety
    /// The descriptor must be the program's.
    unsafe fn intercept_queue(&self, api: &Api, agent: hsa_agent_t) -> Option<*mut hsa_queue_t> {
        let (mut queue, size) = (ptr::null_mut(), self.ring_bytes / size_of::<Packet>() as u32);
        let Self { kind, callback, data, scratch, priority, cu_mask, cu_mask_bits, .. } = *self;
        // SAFETY: the arguments are the program's, and the queue is used only if it was made.
        unsafe {
            if hsa_queue_create(agent, size, kind, callback, data, scratch, u32::MAX, &mut queue)
                != HSA_STATUS_SUCCESS
            {
                return None;
            }
            let is_set_up = (priority == HSA_AMD_QUEUE_PRIORITY_NORMAL
                || api.hsa_amd_queue_set_priority(queue, priority) == HSA_STATUS_SUCCESS)
                && (cu_mask_bits == 0
                    || api.hsa_amd_queue_cu_set_mask(queue, cu_mask_bits, cu_mask) == HSA_STATUS_SUCCESS);
            if !is_set_up {
                hsa_queue_destroy(queue);
            }
            is_set_up.then_some(queue)
        }
    }
}

/// HIP then rings the GPU's own doorbell, so that the packets of an intercept queue would never be passed on.
fn hip_rings_past_the_layer() -> bool {
    // As HIP reads a flag.
    let is_on = |value: String| {
        let digits = value.trim_start().split(|letter: char| !letter.is_ascii_digit()).next();
        value == "true" || digits.and_then(|digits| digits.parse::<c_int>().ok()).is_some_and(|it| it != 0)
    };
    env::var("DEBUG_CLR_DIRECT_DOORBELL").is_ok_and(is_on) && caller() == Caller::Hip
}

pub(super) struct DescribedQueues {
    create: Create,
}

impl DescribedQueues {
    pub(super) fn install(extension: &Table<AmdExtTable>) -> Option<Self> {
        extension.has(CREATE).then(|| Self { create: extension.replace(CREATE, hsa_amd_queue_create) })
    }

    /// # Safety
    /// The descriptor must be the program's, and of the known version.
    unsafe fn create_one(
        &self,
        queues: &Queues,
        tracker: &Arc<Tracker>,
        agent: hsa_agent_t,
        descriptor: &mut Descriptor,
    ) -> hsa_status_t {
        let is_bypassed = descriptor.engine == ENGINE_COMPUTE && hip_rings_past_the_layer();
        // SAFETY: the caller vouches for the descriptor.
        unsafe {
            if !is_bypassed
                && queues.may_replace(tracker, agent)
                && descriptor.is_plain_compute_queue()
                && let Some(queue) = descriptor.intercept_queue(tracker.api(), agent)
            {
                descriptor.queue = queue;
                return HSA_STATUS_SUCCESS;
            }
            let status = (self.create)(agent, descriptor, 1);
            if is_bypassed {
                let what =
                    "dispatches on HIP's queues, which pass the layer by; unset DEBUG_CLR_DIRECT_DOORBELL";
                tracker.policy.journal.all_unchecked(what);
            } else if descriptor.engine != ENGINE_SDMA && status == HSA_STATUS_SUCCESS {
                let handler = handler_of(descriptor.kind, descriptor.callback, descriptor.data);
                queues.watch(tracker, agent, &ErrorRelay::new(tracker, agent, handler), descriptor.queue);
            }
            status
        }
    }
}

/// As ROCr's does, it goes on after a failure and gives the first.
unsafe extern "C" fn hsa_amd_queue_create(
    agent: hsa_agent_t,
    list: *mut Descriptor,
    count: u32,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's. Every version of a descriptor begins with its number.
    queue_hook(|queues, tracker| unsafe {
        let Some(described) = &queues.described else { return HSA_STATUS_ERROR_NOT_INITIALIZED };
        if list.is_null() || count == 0 {
            return (described.create)(agent, list, count);
        }
        let first_error = |first, next| if first == HSA_STATUS_SUCCESS { next } else { first };
        let mut status = HSA_STATUS_SUCCESS;
        for place in 0..count {
            let descriptor = list.add(place as usize);
            if descriptor.cast::<u16>().read() != VERSION {
                // Its size is unknown too, and so is where the next one begins.
                let what =
                    "dispatches on any queue from a descriptor of an unknown version; update hsa-loader";
                tracker.policy.journal.all_unchecked(what);
                return first_error(status, (described.create)(agent, descriptor, count - place));
            }
            status = first_error(status, described.create_one(queues, tracker, agent, &mut *descriptor));
        }
        status
    })
}
