//! Explains a GPU's failures. A queue error becomes the caller's error. A memory fault ends the process inside ROCr, so
//! a handler explains it there.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{ptr, slice};

use hsa_sys::*;

use super::activity::{Activity, QueueRecord};
use super::session::{Session, status_text};
use crate::base::name::Name;
use crate::error::Error;
use crate::fault::{EXPLAINING_TOOL_EXTENSION, run_aside};
use crate::report::Report;

impl Session {
    /// Whether a tool, such as the validation layer, prints an explanation already.
    fn has_explaining_tool(&self) -> bool {
        let mut table = 0_u64;
        // SAFETY: the table has the size that is stated.
        let status = unsafe {
            let (bytes, table) = (size_of_val(&table), (&raw mut table).cast());
            self.api.hsa_system_get_major_extension_table(EXPLAINING_TOOL_EXTENSION, 1, bytes, table)
        };
        status == HSA_STATUS_SUCCESS
    }

    /// ROCr calls every handler that it has, so this one takes the place of none of the program's.
    pub(super) fn explain_memory_faults(&self) {
        self.fault_handler.call_once(|| {
            if !self.has_explaining_tool() {
                stay_loaded();
                // SAFETY: the handler takes no data, and its code is never unloaded.
                unsafe { self.api.hsa_amd_register_system_event_handler(Some(on_event), ptr::null_mut()) };
            }
        });
    }
}

/// `kernel` is the first that did not finish.
pub(super) fn queue_failure(queue: &Arc<QueueRecord>, status: hsa_status_t, kernel: Option<Name>) -> Error {
    let agent = &queue.device.0;
    let finding = agent.activity().with_scene(&queue.device, slice::from_ref(queue), |scene| {
        scene.queue_error(status, &status_text(&agent.session.api, status), kernel)
    });
    let mut message = finding.message().to_owned();
    if !agent.session.has_explaining_tool() {
        message.extend(finding.notes().iter().map(|note| format!("\n  note: {note}")));
        message += &format!("\n  help: {}", finding.help());
    }
    Error::Runtime { status: status.0, message }
}

/// It never gives success, which would keep ROCr from ending the process.
unsafe extern "C" fn on_event(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: ROCr passes a whole event, whose type says which member of the union it has.
    let fault = unsafe {
        ((*event).event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT)
            .then(|| (*event).__bindgen_anon_1.memory_fault)
    };
    if let Some(fault) = fault {
        run_aside(move || explain_memory_fault(&fault));
    }
    HSA_STATUS_ERROR
}

fn explain_memory_fault(fault: &hsa_amd_gpu_memory_fault_info_t) {
    // Each session has registered the handler.
    let is_first = |activity: &Arc<Activity>| !activity.has_faulted.swap(true, Ordering::Relaxed);
    let Some(activity) = Activity::on(fault.agent).filter(is_first) else { return };
    let queues = activity.queues();
    let Some(device) = queues.first().map(|queue| &queue.device) else { return };
    let finding = activity
        .with_scene(device, &queues, |scene| {
            scene.memory_fault(fault.virtual_address, fault.fault_reason_mask)
        })
        .with_notes([
            "only this library's buffers and dispatches are known, not those of HIP or others".into()
        ]);
    let text = Report::default().diagnostic(&finding).in_file(device.to_string()).to_string();
    if log::log_enabled!(log::Level::Error) {
        log::error!("{text}");
        log::logger().flush();
    } else {
        print_without_lock(&format!("hsa-loader: {text}\n"));
    }
}

/// The thread that waits for the kernel may hold the lock of `std::io::stderr`.
#[cfg(unix)]
fn print_without_lock(text: &str) {
    use std::io::Write;
    use std::os::fd::AsFd;
    if let Ok(stderr) = std::io::stderr().as_fd().try_clone_to_owned() {
        // There is nowhere left to report a failure to write this.
        _ = std::fs::File::from(stderr).write_all(text.as_bytes());
    }
}

/// ROCr cannot give a handler back, so a plug-in that has this code must outlast its `dlclose`.
#[cfg(unix)]
fn stay_loaded() {
    // SAFETY: the name is read only if `dladdr` has set it, and with these flags `dlopen` loads nothing.
    unsafe {
        let mut own: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(on_event as *const c_void, &mut own) != 0 {
            libc::dlopen(own.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

#[cfg(not(unix))]
fn print_without_lock(_: &str) {}

#[cfg(not(unix))]
fn stay_loaded() {}
