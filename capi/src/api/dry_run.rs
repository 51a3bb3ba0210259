use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::slice;

use hsa_loader::memory::{Allocation, AllocationKind};
use hsa_loader::sys::hsa_kernel_dispatch_packet_s;
use hsa_loader::{Buffers, DryRun, Packed, arguments};

use super::call::*;
use super::launch::{hsa_loader_checker_t, hsa_loader_launch_t};
use super::report::{Wanted, conclude, hsa_loader_report_t};

/// The buffer is fine-grained, as one from `hipHostMalloc` is by default.
pub const HSA_LOADER_BUFFER_FINE_GRAINED: u64 = 1;

/// One live buffer. No later release appends a member.
#[repr(C)]
pub struct hsa_loader_buffer_t {
    /// `HSA_LOADER_BUFFER_` flags.
    pub flags: u64,
    /// Where the GPU sees its first byte.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
}

/// The buffers are all the memory that the kernel may use, each as it was allocated. Any access outside them is then a
/// finding, and one beyond the blocks of 2 MiB that could hold them is an error. Without this flag only the null page is
/// an error, and an access outside them is a warning only if its instruction also touches its pointer's buffer.
pub const HSA_LOADER_MEMORY_COMPLETE: u64 = 1;

/// The memory that a dry run judges accesses by. A member that a later release appends is read only if a new flag
/// says so.
#[repr(C)]
pub struct hsa_loader_memory_t {
    /// `HSA_LOADER_MEMORY_` flags.
    pub flags: u64,
    /// In any order. Those that overlap count as one.
    pub buffers: *const hsa_loader_buffer_t,
    /// How many there are.
    pub buffer_count: usize,
}

/// How far a dry run got. No later release appends a member.
#[repr(C)]
#[derive(Default)]
pub struct hsa_loader_dry_run_t {
    /// The waves that were run. It is 0 if no dry run could be made.
    pub waves: u32,
    /// Those of them that got to their end.
    pub finished_waves: u32,
    /// How many times a wave ran a memory instruction whose addresses were known, and could be judged.
    pub proved_accesses: u32,
}

impl hsa_loader_memory_t {
    /// # Safety
    /// `buffers` must be null, or point to `buffer_count` buffers.
    unsafe fn to_buffers(&self) -> Result<Buffers, Failure> {
        known_flags(self.flags, HSA_LOADER_MEMORY_COMPLETE, "memory")?;
        // SAFETY: the caller vouches for the buffers.
        let listed = unsafe { items_at(self.buffers, self.buffer_count, "buffers") }?;
        let allocation = |buffer: &hsa_loader_buffer_t| {
            known_flags(buffer.flags, HSA_LOADER_BUFFER_FINE_GRAINED, "buffer")?;
            let is_fine_grained = buffer.flags & HSA_LOADER_BUFFER_FINE_GRAINED != 0;
            Ok(Allocation::new(buffer.address, buffer.bytes, AllocationKind::Device)
                .fine_grained(is_fine_grained))
        };
        let listed = listed.iter().map(allocation).collect::<Result<Vec<_>, Failure>>()?;
        Ok(if self.flags & HSA_LOADER_MEMORY_COMPLETE != 0 {
            Buffers::all(listed)
        } else {
            Buffers::some(listed)
        })
    }
}

fn finish(
    run: DryRun,
    earlier: Option<hsa_loader::Report>,
    extent: Option<&mut hsa_loader_dry_run_t>,
    report: Wanted,
) -> Result<(), Failure> {
    if let Some(extent) = extent {
        let (waves, finished_waves, proved_accesses) =
            (run.waves(), run.finished_waves(), run.proved_accesses());
        *extent = hsa_loader_dry_run_t { waves, finished_waves, proved_accesses };
    }
    conclude(&Vec::from_iter(earlier.into_iter().chain([run.into_full_report()])), report)
}

/// Checks a launch as `hsa_loader_check_launch` does, and if it has no error, makes a dry run: it runs the address
/// arithmetic of the corner waves, and judges each access that this proves. HSA_LOADER_OK proves nothing; `extent`, which
/// may be null, and the report say how far it got. `arguments` has the explicit ones, each at its offset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsa_loader_dry_run_launch(
    checker: Option<&hsa_loader_checker_t>,
    launch: Option<&hsa_loader_launch_t>,
    arguments: *const c_void,
    arguments_size: usize,
    memory: Option<&hsa_loader_memory_t>,
    extent: Option<&mut MaybeUninit<hsa_loader_dry_run_t>>,
    report: Option<&mut MaybeUninit<Option<Box<hsa_loader_report_t>>>>,
) -> hsa_loader_status_t {
    let (extent, report) = (extent.map(|extent| extent.write(Default::default())), cleared(report));
    call(|| {
        let (own, launch) = (required(checker, "checker")?, required(launch, "launch")?);
        launch.check_flags()?;
        // SAFETY: the caller vouches for the bytes and the buffers.
        let (packed, memory) = unsafe {
            (
                Packed(bytes_at(arguments, arguments_size, "arguments")?),
                required(memory, "memory")?.to_buffers()?,
            )
        };
        let (checker, launch) = (own.checker.launch_checker(), launch.to_launch());
        let run = own.dry_runner.run_launch(&own.kernel(), checker, &launch, &arguments![packed], &memory);
        finish(run, None, extent, report)
    })
}

/// The same for a packet, which is checked as `hsa_loader_check_packet` does. `kernarg` has the bytes at its
/// `kernarg_address`, hidden arguments included. Any past `kernarg_size` are unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsa_loader_dry_run_packet(
    checker: Option<&hsa_loader_checker_t>,
    packet: Option<&hsa_kernel_dispatch_packet_s>,
    kernarg: *const c_void,
    kernarg_size: usize,
    memory: Option<&hsa_loader_memory_t>,
    extent: Option<&mut MaybeUninit<hsa_loader_dry_run_t>>,
    report: Option<&mut MaybeUninit<Option<Box<hsa_loader_report_t>>>>,
) -> hsa_loader_status_t {
    let (extent, report) = (extent.map(|extent| extent.write(Default::default())), cleared(report));
    call(|| {
        let (own, packet) = (required(checker, "checker")?, required(packet, "packet")?);
        // SAFETY: the caller vouches for the bytes and the buffers.
        let (kernarg, memory) = unsafe {
            (bytes_at(kernarg, kernarg_size, "kernarg")?, required(memory, "memory")?.to_buffers()?)
        };
        let is_settled = report.is_none() && own.checker.accepts_packet(packet, kernarg);
        let of_packet = (!is_settled).then(|| own.checker.check_packet(packet, kernarg));
        if let Some(refusal) = of_packet.as_ref().filter(|report| !report.is_ok()) {
            return conclude(slice::from_ref(refusal), report);
        }
        finish(own.dry_runner.run(&own.kernel(), packet, kernarg, &memory), of_packet, extent, report)
    })
}
