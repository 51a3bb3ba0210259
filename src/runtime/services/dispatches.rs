//! A queue's unfinished dispatches that were given a service: what they have printed, and what has gone wrong.
//!
//! It has a lock of its own, because a thread holds the queue's while it waits for the GPU.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use super::ServedStep;
use super::failure::Failure;
use super::output::Output;
use super::printf_buffer::PrintfBuffer;
use crate::base::limits;
use crate::base::name::Name;
use crate::base::text::counted;
use crate::error::{Error, Result};
use crate::printf::Printed;
use crate::runtime::activity::lock;
use crate::runtime::agent::Agent;
use crate::runtime::queue::Signal;

#[derive(Debug)]
pub(super) struct Dispatches {
    pub(super) agent: Arc<Agent>,
    state: Mutex<State>,
    /// Those of the queues that this one has waited for, directly or through others. It is locked before any `state`.
    followed: Mutex<Vec<Weak<Dispatches>>>,
    failure: Arc<Failure>,
    awaited: Mutex<Vec<Awaited>>,
}

/// A step of another queue that this one's steps wait for from `first` on. Its failure is theirs too.
#[derive(Clone, Debug)]
struct Awaited {
    first: u64,
    step: u64,
    signal: Arc<Signal>,
    failure: Arc<Failure>,
}

#[derive(Debug, Default)]
struct State {
    /// Oldest first. They run one at a time, so a hostcall is from the first that has not finished.
    running: VecDeque<Dispatch>,
    /// The number of the last that has left them.
    delivered: u64,
    idle_buffers: Vec<PrintfBuffer>,
    lent_buffers: usize,
}

#[derive(Debug)]
struct Dispatch {
    step: ServedStep,
    buffer: Option<PrintfBuffer>,
    /// The text of the first that failed, and how many more did.
    assertion: Option<(String, usize)>,
}

impl Dispatches {
    pub(super) const CALLBACK_PANICKED: &str = "the callback for its printf has panicked";

    pub(super) fn new(agent: &Arc<Agent>) -> Self {
        Self {
            agent: agent.clone(),
            state: Mutex::default(),
            followed: Mutex::default(),
            failure: Arc::default(),
            awaited: Mutex::default(),
        }
    }

    pub(super) fn output(&self) -> &Output {
        &self.agent.activity().services.output
    }

    /// The buffer that the next dispatch will have. Only one thread prepares a dispatch at a time.
    pub(super) fn next_buffer(&self) -> Result<u64> {
        let idle = &mut lock(&self.state).idle_buffers;
        if idle.is_empty() {
            idle.push(PrintfBuffer::new(&self.agent)?);
        }
        Ok(idle[0].address())
    }

    /// What to wait for, if no further buffer may be lent.
    pub(super) fn holder_of_last_buffer(&self) -> Option<Arc<Signal>> {
        let state = lock(&self.state);
        let running = (state.lent_buffers >= limits::PRINTF_BUFFERS).then_some(&state.running)?;
        running.iter().find(|dispatch| dispatch.buffer.is_some()).map(|dispatch| dispatch.step.signal.clone())
    }

    pub(super) fn add(&self, step: ServedStep) {
        let mut state = lock(&self.state);
        let buffer = step.takes_buffer.then(|| state.idle_buffers.swap_remove(0));
        state.lent_buffers += usize::from(step.takes_buffer);
        state.running.push_back(Dispatch { step, buffer, assertion: None });
    }

    pub(super) fn follow(&self, first: u64, other: &Arc<Self>, (step, signal): (u64, &Arc<Signal>)) {
        // These come first, so that no step is forgotten before its queue's output has been delivered.
        let theirs = lock(&other.followed).clone();
        let mut followed = lock(&self.followed);
        followed.retain(|known| known.strong_count() > 0);
        for new in theirs.into_iter().chain([Arc::downgrade(other)]) {
            if !std::ptr::eq(new.as_ptr(), self) && !followed.iter().any(|known| known.ptr_eq(&new)) {
                followed.push(new);
            }
        }
        drop(followed);
        let mut new = Vec::from_iter(lock(&other.awaited).iter().filter(|it| it.first <= step).cloned());
        new.push(Awaited { first, step, signal: signal.clone(), failure: other.failure.clone() });
        let mut awaited = lock(&self.awaited);
        for new in new {
            if !awaited.iter().any(|it| Arc::ptr_eq(&it.failure, &new.failure) && it.step >= new.step) {
                awaited.push(Awaited { first, ..new });
            }
        }
    }

    pub(super) fn deliver_finished(&self) {
        // Delivery may find a failure, so only a step that had ended before it can be forgotten.
        let ended = Vec::from_iter(
            lock(&self.awaited).iter().map(|it| it.signal.clone()).filter(|it| it.has_fired()),
        );
        for other in lock(&self.followed).iter().filter_map(Weak::upgrade) {
            other.deliver(&mut lock(&other.state));
        }
        lock(&self.awaited).retain(|awaited| {
            if let Some(why) = awaited.failure.up_to(awaited.step) {
                self.failure.note(awaited.first, why);
            }
            !ended.iter().any(|signal| Arc::ptr_eq(signal, &awaited.signal))
        });
        self.deliver(&mut lock(&self.state));
    }

    fn deliver(&self, state: &mut State) {
        while let Some(dispatch) = state.running.pop_front_if(|dispatch| dispatch.step.signal.has_fired()) {
            if let Err(error) = self.print_buffer(&dispatch) {
                self.blame(&dispatch, &error.to_string());
            }
            state.delivered = dispatch.step.number;
            state.lent_buffers -= usize::from(dispatch.buffer.is_some());
            state.idle_buffers.extend(dispatch.buffer);
        }
    }

    fn print_buffer(&self, dispatch: &Dispatch) -> Result<()> {
        let Some(bytes) = dispatch.buffer.as_ref().and_then(PrintfBuffer::take) else { return Ok(()) };
        dispatch.step.kernel.printf_decoder().decode(&bytes, |printed| {
            if !self.output().print(printed) {
                self.blame(dispatch, Self::CALLBACK_PANICKED);
            }
        })
    }

    fn blame(&self, dispatch: &Dispatch, what: &str) {
        let kernel = dispatch.step.kernel.info().name().quoted();
        self.failure
            .note(dispatch.step.number, format!("a host service has failed for kernel {kernel}: {what}"));
    }

    /// For the kernel that is running.
    pub(super) fn fail(&self, what: &str) {
        let mut state = lock(&self.state);
        self.deliver(&mut state);
        match state.running.front() {
            Some(dispatch) => self.blame(dispatch, what),
            // A kernel that overwrites the buffer need not wait for an answer.
            None => {
                self.failure.note(state.delivered, format!("a host service has failed for a kernel: {what}"))
            }
        }
    }

    pub(super) fn note_assertion(&self, printed: Printed) {
        let mut state = lock(&self.state);
        let Some(Dispatch { step, assertion, .. }) = state.running.front_mut() else { return };
        if let Some((_, more)) = assertion {
            *more += 1;
            return;
        }
        *assertion =
            Some((readable(Name(printed.bytes.trim_ascii_end()).prefix(limits::ASSERTION_BYTES)), 0));
        // ROCr ends the process at such a kernel's trap, so the program cannot show what its callback has kept.
        if step.is_cooperative && self.output().has_callback() {
            printed.print();
        }
    }

    /// Fails if a service has failed for this dispatch or an earlier one.
    pub(super) fn check(&self, number: u64) -> Result<()> {
        self.failure.up_to(number).map_or(Ok(()), |message| Err(Error::ServiceFailed { message }))
    }

    /// For a queue that has stopped: delivers what its last kernel had printed, and gives that one's failed
    /// assertion or service. A report of the sanitizer is followed by a trap too.
    pub(super) fn wind_up(&self) -> Option<Error> {
        let mut state = lock(&self.state);
        self.deliver(&mut state);
        let dispatch = state.running.front()?;
        // Its waves may have stopped in the middle of a record.
        _ = self.print_buffer(dispatch);
        let Some((text, more)) = &dispatch.assertion else { return self.check(dispatch.step.number).err() };
        let mut message = format!(
            "an assertion has failed in kernel {}: {text}",
            dispatch.step.kernel.info().name().quoted()
        );
        if *more > 0 {
            message += &format!("\n  note: {} failed too", counted(*more, "other work-item"));
        }
        Some(Error::AssertionFailed { message })
    }
}

/// Safe for a terminal. Unlike a name, source code keeps its quotes and backslashes.
fn readable(text: Name) -> String {
    let shown = |it: char| if r#"'"\"#.contains(it) { it.into() } else { it.escape_debug().to_string() };
    text.to_string_lossy().chars().map(shown).collect()
}
