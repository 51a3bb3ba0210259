//! What a compiler or a JIT does with its own output: `cargo run --example compiler_check FILE GPU WORKGROUP`.
//! It demands no warning, no spill, and that every kernel can be launched with workgroups of that size.

use std::error::Error;

use hsa_loader::{DeviceLimits, Launch, Verifier, scan};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, path, gpu, workgroup] = &*Vec::from_iter(std::env::args()) else {
        return Err("usage: compiler_check FILE GPU WORKGROUP".into());
    };
    let (output, gpu) = (std::fs::read(path)?, gpu.parse()?);
    let (limits, launch) = (DeviceLimits::of(gpu)?, Launch::blocks([1], [workgroup.parse()?]));

    for object in Verifier::new().deny_warnings().verify_for(scan(&output), gpu)? {
        for kernel in object.kernels() {
            let name = kernel.name();
            if let Some(spills @ 1..) = kernel.vgpr_spills() {
                return Err(format!("{name} spills {spills} VGPRs").into());
            }
            kernel.launch_checker(&limits).check(&launch)?;
            if let Some(occupancy) = kernel.occupancy() {
                println!("{name}: {} waves, limited by {}", occupancy.waves_per_simd(), occupancy.limiter());
            }
        }
    }
    Ok(())
}
