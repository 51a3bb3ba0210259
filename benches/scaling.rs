//! `scaling LABEL SMALL LARGE`: how the time and the peak heap for each byte of input change from one file to another.
//! The work is to check the file and to render its reports. `ci/bench scaling` makes the files.

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hsa_loader::Verifier;

/// Quadratic growth would give 10. Caches, and tables that grow by doubling, account for up to this much.
const MOST_GROWTH: f64 = 2.0;
const TURNS: usize = 9;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn note_allocated(size: usize) {
    PEAK.fetch_max(IN_USE.fetch_add(size, Relaxed) + size, Relaxed);
}

// SAFETY: every call goes to the system's allocator as it came.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note_allocated(layout.size());
        // SAFETY: the caller's promises hold.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises hold.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        note_allocated(size);
        // SAFETY: the caller's promises hold.
        unsafe { System.realloc(block, layout, size) }
    }
}

fn check(file: &[u8]) {
    for report in Verifier::new().target("gfx906".parse().expect("a target")).check_all(file) {
        assert!(report.is_ok(), "{report}");
        std::hint::black_box(report.to_string());
    }
}

fn peak_heap(file: &[u8]) -> f64 {
    let before = IN_USE.load(Relaxed);
    PEAK.store(before, Relaxed);
    check(file);
    (PEAK.load(Relaxed) - before) as f64
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, label, small, large] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("run it with `ci/bench scaling`".into());
    };
    let (small, large) = (std::fs::read(small)?, std::fs::read(large)?);
    let per_byte =
        |[of_small, of_large]: [f64; 2]| [of_small / small.len() as f64, of_large / large.len() as f64];
    let time = per_byte(
        support::medians(TURNS, [&mut || check(&small), &mut || check(&large)]).map(|time| time * 1e9),
    );
    let heap = per_byte([peak_heap(&small), peak_heap(&large)]);
    let (time_growth, heap_growth) = (time[1] / time[0], heap[1] / heap[0]);
    println!(
        "  {label:18} {:5.2} to {:5.2} ns, ratio {time_growth:.2}; {:5.2} to {:5.2} bytes, ratio {heap_growth:.2}  {}",
        time[0],
        time[1],
        heap[0],
        heap[1],
        support::verdict("bound", time_growth.max(heap_growth), MOST_GROWTH)
    );
    Ok(())
}
