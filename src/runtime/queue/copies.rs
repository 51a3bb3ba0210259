//! Copies and fills in a queue's order.
//!
//! A GPU is only ever given memory that the step keeps alive, and never a borrowed slice. So no drop and no
//! `mem::forget` can make it copy into freed memory.

use std::sync::Arc;
use std::time::Duration;

use hsa_sys::hsa_agent_t;

use super::completion::Stamps;
use super::relay::{Errand, Work};
use super::signal::Signal;
use super::slot::Slot;
use super::{Completion, Queue};
use crate::error::{Error, Result};
use crate::runtime::agent::Agent;
use crate::runtime::buffer::Extent;
use crate::runtime::memory::{Allocation, Region, pointer};
use crate::runtime::plain::bytes_of;
use crate::runtime::session::Session;
use crate::runtime::{Buffer, BufferSlice, Plain};

/// A slot keeps its own memory for ever, so only this much is staged there.
const SLOT_BYTES: usize = 16 << 10;

/// An address, and the agent whose memory it is in. From the two agents of a copy, ROCr picks the engine.
type End = (u64, hsa_agent_t);

/// One of the copies that make up a step. Each starts when the one before has ended.
struct Leg {
    to: End,
    from: End,
    bytes: usize,
}

impl Queue {
    /// Copies between two buffers, or [parts](Buffer::slice) of them, that have the same length and do not overlap.
    /// Each may be in the host's memory or any GPU's. Both stay alive until the copy has finished.
    ///
    /// Between two GPUs that cannot reach each other's memory, it goes through the host's.
    pub fn copy<'a, T: Plain>(
        &self,
        to: impl Into<BufferSlice<'a, T>>,
        from: impl Into<BufferSlice<'a, T>>,
    ) -> Result<Completion> {
        let (to, from) = (to.into(), from.into());
        check_lengths(to.len(), from.len())?;
        let (to, from) = (to.extent(), from.extent());
        [&to, &from].into_iter().try_for_each(|it| self.0.check_runtime("memory", it.agent))?;
        to.check_apart_from(&from)?;
        // ROCr copies on the source's GPU, or else on the destination's.
        let engine =
            [&from, &to].into_iter().find(|it| !it.is_on_host()).map_or(&*self.0.ring.agent, |it| it.agent);
        if let Some(end) = [&from, &to].into_iter().find(|it| it.is_on_host() && !it.share_with(engine)) {
            let message = format!("ROCr could not map the host buffer of {} on {engine}", end.agent);
            return Err(Error::invalid_input(message));
        }
        self.copy_step(|slot| {
            slot.owners.extend([to.owner.clone(), from.owner.clone()]);
            route(&self.0.ring.agent, slot, &to, &from)
        })
    }

    /// Copies the values into a buffer of the same length. They are read before it returns, into memory that the GPU can
    /// reach. To spare that copy, keep them in a [`host_buffer`](crate::Device::host_buffer).
    pub fn write<'a, T: Plain>(&self, to: impl Into<BufferSlice<'a, T>>, values: &[T]) -> Result<Completion> {
        let to = to.into();
        check_lengths(to.len(), values.len())?;
        self.repeat(&to.extent(), bytes_of(values))
    }

    /// Sets each element of a buffer, or of a [part](Buffer::slice) of one.
    pub fn fill<'a, T: Plain>(&self, to: impl Into<BufferSlice<'a, T>>, value: T) -> Result<Completion> {
        let to = to.into();
        let count = to.len().min(SLOT_BYTES.checked_div(size_of::<T>()).unwrap_or(0).max(1));
        self.repeat(&to.extent(), bytes_of(&vec![value; count]))
    }

    /// Copies a buffer, or a [part](Buffer::slice) of one, to the host, as it is when the queue gets there.
    pub fn read<'a, T: Plain>(&self, from: impl Into<BufferSlice<'a, T>>) -> Result<Download<T>> {
        let from = from.into();
        let values = Buffer::allocate(self.device(), Region::Host, from.len())?;
        Ok(Download { done: self.copy(&values, from)?, values })
    }

    /// ROCr has no fill that takes a place in an order. So the start is written, and then doubled until it is all.
    fn repeat(&self, to: &Extent, start: &[u8]) -> Result<Completion> {
        let agent = &self.0.ring.agent;
        self.0.check_memory(to.owner)?;
        // Pinning a large one takes long, and needs no lock.
        let large = (start.len() > SLOT_BYTES).then(|| Allocation::with_bytes(agent, start)).transpose()?;
        self.copy_step(|slot| {
            slot.owners.push(to.owner.clone());
            let staged = match large {
                Some(memory) => {
                    let address = memory.address;
                    slot.owners.push(Arc::new(memory));
                    address
                }
                None => {
                    let memory = slot.memory.bytes(start.len(), 64)?;
                    memory.copy_from_slice(start);
                    memory.as_ptr().expose_provenance() as u64
                }
            };
            let at = |offset: usize| (to.address + offset as u64, agent.handle);
            let (mut legs, mut done) = (Vec::new(), start.len());
            legs.push(Leg { to: at(0), from: (staged, agent.host), bytes: done });
            while done < to.bytes {
                let bytes = done.min(to.bytes - done);
                legs.push(Leg { to: at(done), from: at(0), bytes });
                done += bytes;
            }
            Ok(legs)
        })
    }

    /// `plan` has the slot keep all the legs' memory.
    fn copy_step(&self, plan: impl FnOnce(&mut Slot) -> Result<Vec<Leg>>) -> Result<Completion> {
        let session = &self.0.ring.agent.session;
        self.step(2, false, |slots, slot| {
            let mut legs = plan(slot)?;
            legs.retain(|leg| leg.bytes > 0);
            if legs.is_empty() {
                return self.0.barrier(slots, None, &slot.signal).map(|()| Stamps::Own);
            }
            let (errand, session) = (Errand::new(session)?, session.clone());
            // SAFETY: the slot keeps both ends of each leg, which lie apart inside their memory.
            let work: Work = Box::new(move |errand, _| unsafe { start_legs(&session, &legs, errand) });
            self.0.send_errand(slots, (&errand, &slot.signal), &|| (), work)?;
            Ok(Stamps::After(slot.errand.insert(errand).gate.clone()))
        })
    }
}

/// # Safety
/// The legs' memory must stay alive for as long as the errand is under way.
unsafe fn start_legs(session: &Arc<Session>, legs: &[Leg], errand: &Errand) -> Result<()> {
    let mut before = None;
    for (index, Leg { to, from, bytes }) in legs.iter().enumerate() {
        let done = if index + 1 == legs.len() { errand.done.clone() } else { Signal::between_gpus(session)? };
        let (count, after) =
            (u32::from(before.is_some()), before.as_ref().map_or(std::ptr::null(), std::ptr::from_ref));
        // SAFETY: the caller vouches for the memory, and the errand keeps the signals.
        let status = unsafe {
            let (target, source) = (pointer(to.0), pointer(from.0));
            session.api.hsa_amd_memory_async_copy(
                target,
                to.1,
                source,
                from.1,
                *bytes,
                count,
                after,
                done.handle,
            )
        };
        session.check(status, "start a copy")?;
        errand.has_started(&done);
        before = Some(done.handle);
    }
    Ok(())
}

fn check_lengths(to: usize, from: usize) -> Result<()> {
    if to == from {
        return Ok(());
    }
    Err(Error::invalid_input(format!(
        "the source has {from} elements and the destination {to}; `Buffer::slice` gives a part of a buffer"
    )))
}

/// The GPU that copies must have both ends mapped.
fn route(queue: &Arc<Agent>, slot: &mut Slot, to: &Extent, from: &Extent) -> Result<Vec<Leg>> {
    let end = |it: &Extent| (it.address, if it.is_on_host() { it.agent.host } else { it.agent.handle });
    let bytes = to.bytes;
    let leg = |to, from| Leg { to, from, bytes };
    Ok(match (to.is_on_host(), from.is_on_host()) {
        // Between two CPU agents, ROCr would start a thread for each copy.
        (true, true) => vec![leg((to.address, queue.handle), end(from))],
        (false, false) if !(to.share_with(from.agent) && from.share_with(to.agent)) => {
            let between = Allocation::new(queue, Region::Host, bytes)?;
            if !(between.share_with(to.agent) && between.share_with(from.agent)) {
                return Err(Error::invalid_input(format!(
                    "{} and {} share no memory to copy through",
                    from.agent, to.agent
                )));
            }
            let middle = (between.address, queue.host);
            slot.owners.push(Arc::new(between));
            vec![leg(middle, end(from)), leg(end(to), middle)]
        }
        _ => vec![leg(end(to), end(from))],
    })
}

/// Values on their way to the host, from [`Queue::read`].
#[derive(Debug)]
#[must_use = "the values come from `wait`"]
pub struct Download<T> {
    done: Completion,
    values: Buffer<T>,
}

impl<T: Plain> Download<T> {
    /// Waits for the values, as [`Completion::wait`] does.
    pub fn wait(&self, timeout: Duration) -> Result<Vec<T>> {
        self.done.wait(timeout)?;
        self.values.to_vec()
    }

    /// The end of the copy.
    pub fn completion(&self) -> &Completion {
        &self.done
    }
}
