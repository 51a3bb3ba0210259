//! Accesses that leave the buffer that their pointer points to, and the likely reason.

use super::base::Base;
use super::judge::{Problem, Suspect};
use super::verdict::{Evidence, Wording};
use super::words::described;
use crate::base::text::{exact_size, with_commas};
use crate::format::metadata::ValueKind;
use crate::memory::Allocation;
use crate::rule::rules;

const MEMORY: &str = "HSA Runtime Programmer's Reference Manual, \"Memory\"";

rules! {
    WRITE_OUTSIDE_BUFFER {
        name: "write-outside-buffer",
        severity: Warning,
        problem: "A dry run proves that the launch writes outside every buffer. It need not fault, since the page may be \
            mapped. With other allocations around it, the same launch damages one of them or faults.",
        help: "allocate as much as the launch uses, or mend the count or the index",
        reference: MEMORY,
        evidence: "ROCr 6.3.3 maps the whole block of 2 MiB around a small buffer (run).",
        example: Shell [
            "# saxpy(float a, const float *x, float *y, unsigned count)",
            r"hsa-loader check-launch kernel.hsaco --kernel saxpy --target gfx90a --blocks 4 --block 256 \",
            "    --arg 2.0 --arg buffer:4004 --arg buffer:4000 --arg 1001",
        ],
        cases: [
            dry(1001, 1000, |count| saxpy_in(&two_buffers(4000), X, count)).alone().says("work-item 1,000 writes"),
            dry(3998, 4000, |bytes| saxpy_in(&two_buffers(bytes), X, 1000)).says("across the end of argument 2"),
        ],
    }

    READ_OUTSIDE_BUFFER {
        name: "read-outside-buffer",
        severity: Warning,
        problem: "A dry run proves that the launch reads outside every buffer. It need not fault, since the page may be \
            mapped, and the kernel may not use the value: shipped GEMM kernels read past their operands. Where the \
            buffer ends with a page, the same launch can fault.",
        help: "allocate as much as the launch reads, or mend the count or the index",
        reference: MEMORY,
        evidence: "ROCr 6.3.3 maps the whole block of 2 MiB around a small buffer (run).",
        example: Shell [
            "# saxpy(float a, const float *x, float *y, unsigned count)",
            r"hsa-loader check-launch kernel.hsaco --kernel saxpy --target gfx90a --blocks 4 --block 256 \",
            "    --arg 2.0 --arg buffer:4000 --arg buffer:4004 --arg 1001",
        ],
        cases: [
            dry(X + 4, X, |x| saxpy_in(&two_buffers(4000), x, 1000))
                .alone()
                .says("work-item 999 reads 4 bytes just past a buffer of 4,000 bytes that argument 1 points into"),
        ],
    }

    WRITE_TO_NEIGHBOUR {
        name: "write-to-neighbour",
        severity: Warning,
        problem: "A dry run proves that one instruction writes to its argument's buffer, and also to a buffer that none \
            of its pointers points to. Nothing faults, and the other buffer's data changes. A program that strides \
            from one allocation to another on purpose looks the same.",
        help: "allocate as much as the launch uses, or mend the count or the index",
        reference: MEMORY,
        evidence: "ROCr 6.3.3 puts small buffers next to each other, at multiples of 4 KiB (run).",
        example: Text [
            "hipMalloc(&y, 1024 * sizeof(float));",
            "hipMalloc(&next, 1024 * sizeof(float));",
            "saxpy<<<5, 256>>>(2.0f, x, y, 1025);",
        ],
        cases: [
            dry(1025, 1024, |count| saxpy_in(&with_neighbour_of(Y), X, count)).alone().says("in another allocation"),
        ],
    }

    READ_FROM_NEIGHBOUR {
        name: "read-from-neighbour",
        severity: Warning,
        problem: "A dry run proves that one instruction reads its argument's buffer, and also a buffer that none of its \
            pointers points to. Nothing faults, and the kernel may not use the value. A program that strides from one \
            allocation to another on purpose looks the same.",
        help: "allocate as much as the launch reads, or mend the count or the index",
        reference: MEMORY,
        evidence: "ROCr 6.3.3 puts small buffers next to each other, at multiples of 4 KiB (run).",
        example: Text [
            "hipMalloc(&x, 1024 * sizeof(float));",
            "hipMalloc(&next, 1024 * sizeof(float));",
            "saxpy<<<5, 256>>>(2.0f, x, y, 1025);",
        ],
        cases: [dry(1025, 1024, |count| saxpy_in(&with_neighbour_of(X), X, count)).alone().says("just past argument 1")],
    }
}

/// The sizes of the usual elements.
const ELEMENTS: [u64; 5] = [1, 2, 4, 8, 16];

pub(super) fn wording(evidence: &Evidence, base: Base, buffer: &Allocation) -> Wording {
    let Suspect { address, bytes, problem, .. } = *evidence.suspect;
    let last = address.saturating_add(bytes.into());
    let side = match (buffer.address.checked_sub(last), address.checked_sub(buffer.end())) {
        (Some(0), _) => " just before".into(),
        (Some(_), _) => format!(", {} before", exact_size(buffer.address - address)),
        (_, Some(0)) => " just past".into(),
        (_, Some(gap)) => format!(", {} past", exact_size(gap)),
        _ if address < buffer.address => " across the start of".into(),
        _ => String::from(" across the end of"),
    };
    let (pointer, described_buffer) = (evidence.parameters.pointer_at(base.offset), described(buffer));
    let own = match base.pointer == buffer.address {
        true => format!("{pointer}, {described_buffer}"),
        false => format!("{described_buffer} that {pointer} points into"),
    };
    let there = match problem {
        Problem::Strayed { into: Some(other), .. } => {
            format!(", in another allocation: {}", described(&other))
        }
        _ => String::new(),
    };
    Wording { place: format!("{side} {own}{there}"), help: likely_cause(evidence, base, buffer) }
}

fn likely_cause(evidence: &Evidence, base: Base, buffer: &Allocation) -> Option<String> {
    let Suspect { address, bytes, reach, .. } = *evidence.suspect;
    let wraps = || ELEMENTS.into_iter().map(|element| element << 32);
    if address < buffer.address {
        let is_overflow = wraps().any(|wrap| buffer.contains(address.wrapping_add(wrap)));
        return Some(match is_overflow || base.pointer - address >= 1 << 31 {
            true => "a 32-bit index has probably overflowed and become negative: compute it in `size_t` or `int64_t`".into(),
            false => "an index is negative: guard the first work-items, or mend the offset".into(),
        });
    }
    let is_just_below =
        |wrap| base.pointer.wrapping_sub(address.wrapping_sub(wrap)).wrapping_sub(1) < 1 << 24;
    if wraps().any(is_just_below) && address - base.pointer.min(address) > buffer.bytes.saturating_mul(16) {
        return Some(
            "an unsigned 32-bit index has probably wrapped below 0: guard the first work-items".into(),
        );
    }
    let (room, used) = (buffer.end().saturating_sub(base.pointer), reach.saturating_sub(base.pointer));
    let excess = used.checked_sub(room).filter(|_| room > 0)?;
    let workgroup: u64 = evidence.dispatch.workgroup.iter().map(|size| u64::from(*size)).product();
    let count_in_bytes = count_equal_to(evidence, room);
    let is_factor = |factor: &u64| room.checked_mul(*factor) == Some(used);
    Some(match (ELEMENTS[1..].iter().copied().find(is_factor), count_in_bytes) {
        (Some(factor), Some(count)) => format!(
            "the launch covers exactly {factor} times the buffer, and {count} equals its size in bytes: pass a count \
             of elements, or multiply the size that you allocate by the element's"
        ),
        _ if excess <= bytes.into() => {
            "the launch goes one element too far: look for `<=` in place of `<`, or a count that is 1 too large".into()
        }
        (Some(factor), None) => format!(
            "the launch covers exactly {factor} times the buffer: see whether a count is in bytes, the allocation \
             lacks a `sizeof`, or the element's type is wider"
        ),
        _ if excess < workgroup * u64::from(bytes) => format!(
            "the last workgroup goes {} too far: if the grid is rounded up, return early from the work-items past \
             the count",
            exact_size(excess)
        ),
        _ => format!(
            "the launch reaches at least {} bytes from the pointer, which has {}: allocate more, or mend the count or \
             the index",
            with_commas(used),
            with_commas(room)
        ),
    })
}

/// The name of a number among the arguments that has this value.
fn count_equal_to(evidence: &Evidence, value: u64) -> Option<String> {
    let has_value = |size: usize, offset: usize| {
        let is_whole = size == 8 || size == 4 && value >> 32 == 0;
        is_whole
            && evidence
                .dispatch
                .kernarg
                .get(offset..)
                .is_some_and(|it| it.starts_with(&value.to_le_bytes()[..size]))
    };
    let mut numbers =
        evidence.parameters.explicit.iter().filter(|it| it.argument.kind() == ValueKind::BY_VALUE);
    numbers
        .find(|it| has_value(it.argument.size() as usize, it.argument.offset() as usize))
        .map(ToString::to_string)
}
