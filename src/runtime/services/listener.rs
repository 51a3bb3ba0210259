//! The thread that answers one queue's hostcalls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use hsa_sys::*;

use super::dispatches::Dispatches;
use super::messages::{Message, Messages, Progress};
use super::packets::{Packets, Request};
use super::shared_memory::SharedMemory;
use crate::error::{Error, Result};
use crate::printf::{Printed, format_message, is_assertion};
use crate::runtime::memory::Region;
use crate::runtime::session::Session;

const FUNCTION_CALL: u32 = 1;
const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;
const SANITIZER: u32 = 4;

/// What `printf` returns when it fails.
const FAILED: u64 = -1_i64 as u64;

#[derive(Debug)]
pub(super) struct Listener {
    mailbox: Arc<Mailbox>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug)]
struct Mailbox {
    memory: SharedMemory,
    packets: usize,
    doorbell: Doorbell,
    is_closed: AtomicBool,
}

impl Listener {
    pub(super) fn start(dispatches: &Arc<Dispatches>) -> Result<Self> {
        let agent = &dispatches.agent;
        // SAFETY: the agent is this session's, and the attribute is a 32-bit number.
        let waves: u32 =
            unsafe { agent.session.agent_info(agent.handle, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU.0)? };
        // A wave takes a packet without looking whether there is one, so each that can be resident needs its own.
        let packets = agent.compute_units as usize * waves as usize;
        let (memory, doorbell) = (
            SharedMemory::new(agent, Region::Host, Packets::words_for(packets))?,
            Doorbell::new(&agent.session)?,
        );
        Packets::initialise(memory.words(), packets, doorbell.signal.handle);
        let mailbox = Arc::new(Mailbox { memory, packets, doorbell, is_closed: false.into() });
        let (own, dispatches) = (mailbox.clone(), dispatches.clone());
        let thread = thread::Builder::new().name("hostcall".into()).spawn(move || listen(&own, &dispatches));
        let no_thread =
            |error| Error::ServiceFailed { message: format!("cannot start a thread for hostcalls: {error}") };
        Ok(Self { mailbox, thread: Some(thread.map_err(no_thread)?) })
    }

    pub(super) fn address(&self) -> u64 {
        self.mailbox.memory.address()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.mailbox.is_closed.store(true, Ordering::Release);
        self.mailbox.doorbell.ring();
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}

fn listen(mailbox: &Mailbox, dispatches: &Dispatches) {
    let packets = Packets::new(mailbox.memory.words(), mailbox.packets);
    let mut server = Server { dispatches, messages: Messages::new(packets.lane_count()), text: Vec::new() };
    let (mut ready, mut rung, mut is_sound) = (Vec::new(), 0, true);
    while !mailbox.is_closed.load(Ordering::Acquire) {
        if is_sound && !packets.take_ready(&mut ready) {
            is_sound = false;
            dispatches.fail("it has overwritten the hostcall buffer");
        }
        if !is_sound {
            packets.find_waiting(&mut ready);
        }
        if !ready.is_empty() {
            // What earlier kernels have left in their buffers comes first.
            dispatches.deliver_finished();
        }
        for index in &ready {
            packets.answer(*index, |service, request| server.serve(service, request));
        }
        rung = mailbox.doorbell.wait(rung);
    }
}

struct Server<'a> {
    dispatches: &'a Dispatches,
    messages: Messages,
    text: Vec<u8>,
}

impl Server<'_> {
    /// Whatever is asked gets an answer, so that the wave does not hang.
    fn serve(&mut self, service: u32, request: &Request) -> u64 {
        let unsupported = |what| Err(format!("it made {what}, which only HIP serves"));
        let answer = match service {
            PRINTF => self.messages.add(request).map(|progress| match progress {
                Progress::Open(descriptor) => descriptor,
                Progress::Ended(message) => self.print(&message),
            }),
            DEVICE_MEMORY => Ok(self.device_memory(request)),
            FUNCTION_CALL => unsupported("a hostcall to a function of the host"),
            SANITIZER => unsupported("a report of the address sanitizer"),
            _ => Err(format!("it made a hostcall for the unknown service {service}")),
        };
        answer.unwrap_or_else(|what| {
            self.dispatches.fail(&what);
            0
        })
    }

    /// The first word names the stream.
    fn print(&mut self, message: &Message) -> u64 {
        let (is_stderr, call) = match message.bytes.split_first_chunk() {
            Some((stream, call)) if u64::from_le_bytes(*stream) <= 1 => (stream[0] == 1, call),
            _ if message.is_cut => (false, &[][..]),
            _ => return FAILED,
        };
        let is_whole = format_message(call, &mut self.text) && !message.is_cut;
        let printed = Printed { bytes: &self.text, is_stderr };
        if is_stderr && is_assertion(call) {
            self.dispatches.note_assertion(printed);
        }
        if !self.dispatches.output().print(printed) {
            self.dispatches.fail(Dispatches::CALLBACK_PANICKED);
        }
        if is_whole {
            return self.text.len() as u64;
        }
        log::warn!("a kernel's printf is too long, and is cut after {} bytes", self.text.len());
        FAILED
    }

    /// Frees the address if there is one, and otherwise allocates.
    fn device_memory(&self, &[address, size, ..]: &Request) -> u64 {
        let agent = &self.dispatches.agent;
        let heap = &agent.activity().services.heap;
        if address == 0 {
            return heap.allocate(agent, size as usize).unwrap_or(0);
        }
        if !heap.free(address) {
            log::warn!("a kernel has freed {address:#x}, which is not from its malloc, or is free already");
        }
        address
    }
}

/// The signal that a wave adds to when it has left a packet.
#[derive(Debug)]
struct Doorbell {
    session: Arc<Session>,
    signal: hsa_signal_t,
}

impl Doorbell {
    fn new(session: &Arc<Session>) -> Result<Self> {
        // SAFETY: the answer is a signal that any agent may wait on.
        let signal = unsafe {
            session.query("create a signal", |api, signal| {
                api.hsa_signal_create(0, 0, std::ptr::null(), signal)
            })?
        };
        Ok(Self { session: session.clone(), signal })
    }

    fn ring(&self) {
        // SAFETY: the signal is live.
        unsafe { self.session.api.hsa_signal_add_screlease(self.signal, 1) };
    }

    /// Gives its value once that differs from `seen`. Like HIP, it does not rely on the interrupt alone, and also looks
    /// a few times a second.
    fn wait(&self, seen: i64) -> i64 {
        let (api, ticks) = (&self.session.api, self.session.ticks_per_second() / 8);
        // SAFETY: the signal is live.
        unsafe {
            api.hsa_signal_wait_scacquire(
                self.signal,
                HSA_SIGNAL_CONDITION_NE,
                seen,
                ticks,
                HSA_WAIT_STATE_BLOCKED,
            )
        }
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        // SAFETY: the signal is live, and the queue whose waves rang it is gone.
        unsafe { self.session.api.hsa_signal_destroy(self.signal) };
    }
}
