//! The finding on "Memory access fault by GPU".

use hsa_sys::*;

use super::FaultScene;
use super::candidates::{Word, describe_words};
use super::cause::{Cause, LOW_ADDRESSES, stray_pointers};
use crate::base::text::{exact_size, with_commas};
use crate::dry_run::described;
use crate::memory::{Allocation, AllocationKind, Freed, PAGE_BYTES, Why};
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    MEMORY_ACCESS_FAULT {
        name: "memory-access-fault",
        severity: Error,
        problem: "A GPU has used a page that it may not use. ROCr prints \"Memory access fault by GPU\" and \
            aborts, unless a handler takes the fault, as HIP 7's may. This finding comes afterwards, and stops \
            nothing.",
        help: "check each pointer and index that the kernels read from memory, and that each was set",
        reference: "ROCr's hsa_ext_amd.h, `hsa_amd_gpu_memory_fault_info_t`",
        evidence: "It is reported only when ROCr passes on a fault from the driver. ROCr 5.2.3, 6.3.3 and 7.2.4 \
            then abort (run, with a fault from the simulated driver).",
        example: Text [
            "__global__ void scatter(const int *index, float *out) { out[index[threadIdx.x]] = 1; }",
            "scatter<<<1, 64>>>(index, out); // `index` holds a number past the end of `out`",
        ],
        #[ignore = "needs the layer, ROCr and gcc"]
        cases: explained_by_the_layer("freed", "sound"),
    }
}

const HARDWARE_REASONS: u32 =
    HSA_AMD_MEMORY_FAULT_DRAMECC.0 | HSA_AMD_MEMORY_FAULT_SRAMECC.0 | HSA_AMD_MEMORY_FAULT_HANG.0;

impl FaultScene<'_> {
    /// `reasons` has the bits of `hsa_amd_memory_fault_reason_t`.
    pub(crate) fn memory_fault(&self, address: u64, reasons: u32) -> Finding {
        let (page, words) = (address - address % PAGE_BYTES, self.words());
        if reasons & HARDWARE_REASONS != 0 {
            let what = if reasons & HSA_AMD_MEMORY_FAULT_HANG.0 != 0 { "a hang" } else { "an ECC error" };
            return Finding::new(
                Rule::MEMORY_ACCESS_FAULT,
                format!("the GPU reports {what} at {address:#x}"),
            )
            .with_help(
                "this need not be the program's mistake: look at `dmesg`, and at `rocm-smi --showrasinfo`",
            )
            .with_notes(self.latest_dispatches(None));
        }
        let cause = Cause::of(page, self.memory, &words);
        let (pointers, mut notes) = match cause.buffer() {
            Some(buffer) => self.pointers_into(buffer, cause, &words),
            None => self.pointers_near(page, &words),
        };
        if words.is_empty() {
            notes.push("no kernel's arguments were read, so none can be named".into());
        }
        if reasons & HSA_AMD_MEMORY_FAULT_IMPRECISE.0 != 0 {
            notes.insert(0, "the GPU says that the address may not be exact".into());
        }
        let (access, help) =
            forbidden_access(reasons).unwrap_or(("used", advice(cause, page, pointers.first())));
        let message = format!("the GPU {access} the page at {page:#x}, {}", place(cause, page));
        let finding = Finding::new(Rule::MEMORY_ACCESS_FAULT, message).with_help(help);
        finding.with_notes(notes).with_notes(self.latest_dispatches(pointers.first()))
    }

    /// The words that point into the buffer, and the notes on both.
    fn pointers_into<'w>(
        &self,
        buffer: Allocation,
        cause: Cause,
        words: &[Word<'w>],
    ) -> (Vec<Word<'w>>, Vec<String>) {
        let start = match (cause, buffer.kind) {
            (Cause::Unmapped(Why::HostAddressOf(_)), AllocationKind::Locked { host_address }) => host_address,
            _ => buffer.address,
        };
        let is_inside = |word: &&Word| {
            word.value.wrapping_sub(start) < buffer.bytes
                && (buffer.freed.is_none() || self.memory.live_at(word.value).is_none())
        };
        let pointers = Vec::from_iter(words.iter().filter(is_inside).copied());
        let mut notes = vec![match buffer.freed {
            Some(freed) => {
                format!("the buffer was at {start:#x}{}", self.among_dispatches(freed, pointers.first()))
            }
            None => format!("the buffer starts at {start:#x}"),
        }];
        notes.extend(describe_words(&pointers, |word| {
            let target = match word.value - start {
                0 => "points to its start".into(),
                offset => format!("points {} into it", exact_size(offset)),
            };
            match buffer.freed {
                Some(freed) if was_sent_before(word, freed) => target + ", and was sent before the free",
                Some(_) => target + ", and was sent after the free",
                None => target,
            }
        }));
        if pointers.is_empty() && !words.is_empty() {
            notes.push(
                "no argument that was seen points into it, so the pointer may have come from memory".into(),
            );
        }
        (pointers, notes)
    }

    /// The same for a page that no buffer explains.
    fn pointers_near<'w>(&self, page: u64, words: &[Word<'w>]) -> (Vec<Word<'w>>, Vec<String>) {
        let pointers = stray_pointers(page, self.memory, words);
        let mut notes =
            describe_words(&pointers, |word| match (word.value, page.saturating_sub(word.value)) {
                (0, _) => "is null".into(),
                (value, 0) => format!("is {value:#x}, in that page"),
                (value, distance) => format!("is {value:#x}, {} before that page", exact_size(distance)),
            });
        if pointers.is_empty() && !words.is_empty() {
            notes.push("no pointer argument that was seen is near it, so it may have come from a struct or from memory".into());
        }
        if let Some(buffer) = self.memory.nearest(page).filter(|_| page >= LOW_ADDRESSES) {
            notes.push(format!("it is {}, the nearest, at {:#x}", beside(buffer, page), buffer.address));
        }
        (pointers, notes)
    }

    /// Where a free falls in the queue of this word, or else in the only queue that has dispatches.
    fn among_dispatches(&self, freed: Freed, word: Option<&Word>) -> String {
        let mut used = self.queues.iter().filter(|queue| !queue.dispatches.is_empty());
        let only = used.next().filter(|_| used.next().is_none());
        let Some(queue) = word.map(|word| word.of.queue).or(only) else { return String::new() };
        let (later, earlier) =
            queue.dispatches.split_at(queue.dispatches.partition_point(|it| it.map_epoch >= freed.epoch));
        let steps = [("after", earlier.first()), ("before", later.last())].into_iter();
        let steps =
            steps.filter_map(|(side, it)| Some(format!("{side} dispatch {}", with_commas(it?.number))));
        format!(", and was freed {} of queue {}", Vec::from_iter(steps).join(" and "), queue.id)
    }
}

fn was_sent_before(word: &Word, freed: Freed) -> bool {
    word.of.dispatch.map_epoch < freed.epoch
}

/// The verb and the advice, where the page is there but does not allow the access.
fn forbidden_access(reasons: u32) -> Option<(&'static str, &'static str)> {
    let known = [
        (
            HSA_AMD_MEMORY_FAULT_READ_ONLY,
            "may only read, but wrote to",
            "write to no constant or code, and map a buffer for writing before a kernel writes to it",
        ),
        (
            HSA_AMD_MEMORY_FAULT_NX,
            "may not execute, but jumped into",
            "check the function pointers and virtual calls: a GPU needs those that were taken in its own code",
        ),
    ];
    let is_present = reasons & HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT.0 == 0;
    known.into_iter().find(|(bit, ..)| is_present && reasons & bit.0 != 0).map(|(_, verb, help)| (verb, help))
}

fn place(cause: Cause, page: u64) -> String {
    match cause {
        Cause::Beside(buffer) => beside(buffer, page),
        Cause::Inside(buffer) | Cause::Unmapped(Why::Freed(buffer)) => format!("in {}", described(&buffer)),
        Cause::Unmapped(Why::OtherGpu(buffer)) => format!("in {} on another GPU", described(&buffer)),
        Cause::Unmapped(Why::NotAllowed(buffer)) => {
            format!("in {} that it has no access to", described(&buffer))
        }
        Cause::Unmapped(Why::HostAddressOf(buffer)) => {
            format!("which is where the host, and not the GPU, sees {}", described(&buffer))
        }
        Cause::Unmapped(Why::NullPage) => "as through a null pointer".into(),
        Cause::Unmapped(Why::Reserved) => "which is reserved, but not mapped".into(),
        Cause::Unmapped(Why::HostMemory) => "in the host's own memory".into(),
        Cause::Unmapped(Why::Nothing) if page < LOW_ADDRESSES => {
            "as through a null pointer with an offset".into()
        }
        Cause::Unmapped(Why::Nothing) => "which is near no known buffer".into(),
    }
}

fn advice(cause: Cause, page: u64, latest: Option<&Word>) -> &'static str {
    match cause {
        Cause::Inside(_) => {
            "the buffer is mapped now, so look for one that was there before, and was freed while a kernel used it"
        }
        Cause::Beside(_) => {
            "check the kernels' counts and indices against the buffer's size, also those that they read from memory"
        }
        Cause::Unmapped(Why::Freed(buffer)) => match latest.zip(buffer.freed) {
            Some((word, freed)) if was_sent_before(word, freed) => {
                "wait for the kernels that use the buffer before it is freed, or free it on their stream; and \
                 leave no pointer to it in memory"
            }
            _ => "use no pointer to the buffer after its free, in an argument, a graph or memory",
        },
        Cause::Unmapped(Why::OtherGpu(_)) => {
            "allocate it on this GPU, or grant access with hipDeviceEnablePeerAccess or hsa_amd_agents_allow_access"
        }
        Cause::Unmapped(Why::NotAllowed(_)) => {
            "grant access with hipMemSetAccess or hsa_amd_agents_allow_access"
        }
        Cause::Unmapped(Why::HostAddressOf(_)) => {
            "pass the address that hipHostGetDevicePointer or hsa_amd_memory_lock gives"
        }
        Cause::Unmapped(Why::Reserved) => {
            "map the range before a kernel uses it, and check the kernels' indices"
        }
        Cause::Unmapped(Why::HostMemory) => {
            "copy the data to the GPU, or allocate it with hipHostMalloc or from ROCr"
        }
        Cause::Unmapped(Why::Nothing) if page >= LOW_ADDRESSES => Rule::MEMORY_ACCESS_FAULT.help(),
        Cause::Unmapped(Why::NullPage | Why::Nothing) => {
            "look for a pointer that was never set, whose allocation failed, or that was cut to 32 bits"
        }
    }
}

/// The distance is that of the page's nearest byte, since the GPU does not say which one it used.
fn beside(buffer: Allocation, page: u64) -> String {
    let (side, gap) = match page < buffer.address {
        true => ("before", (buffer.address - page).saturating_sub(PAGE_BYTES)),
        false => ("past", page.saturating_sub(buffer.end())),
    };
    let gap = match gap {
        ..PAGE_BYTES => "just".into(),
        PAGE_BYTES..0x100_0000 => format!("{} KiB", with_commas(gap >> 10)),
        0x100_0000..0x4_0000_0000 => format!("{} MiB", with_commas(gap >> 20)),
        _ => format!("{} GiB", with_commas(gap >> 30)),
    };
    format!("{gap} {side} {}", described(&buffer))
}

#[cfg(test)]
mod tests;
