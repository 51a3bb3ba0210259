//! A CI gate for a wheel, a library or a folder: `cargo run --example wheel_gate PATH gfx90a MI300X`.
//! It fails unless all the device code is sound, and every GPU that is named gets some from every bundle.

use std::error::Error;
use std::process::ExitCode;

use hsa_loader::{Report, Verifier, scan_path};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("usage: wheel_gate PATH [GPU]...")?;
    let mut verifier = Verifier::new();
    for gpu in arguments {
        verifier = verifier.target(gpu.parse()?);
    }

    let reports = verifier.check_scan(scan_path(&path)?);
    for report in reports.iter().filter(|report| !report.is_ok()) {
        eprint!("{report}");
    }
    let total = |count: fn(&Report) -> usize| reports.iter().map(count).sum::<usize>();
    let errors = total(Report::error_count);
    println!(
        "kernels: {}, errors: {errors}, warnings: {}",
        total(Report::kernel_count),
        total(Report::warning_count)
    );
    Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
