//! Overlaps copies with kernels on two queues, and prints their times: `cargo run --example overlap`.

use std::time::Duration;

use hsa_loader::{Launch, Runtime, arguments};

const PARTS: usize = 4;
const PART: usize = 1 << 20;

fn main() -> hsa_loader::Result<()> {
    let device = Runtime::open()?.default_device()?;
    let saxpy =
        device.load_file(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/saxpy.hsaco"))?.kernel("saxpy")?;
    let (copies, kernels) = (device.queue()?, device.queue()?);
    let (mut host, x, y) = (
        device.host_buffer(PARTS * PART)?,
        device.buffer::<f32>(PARTS * PART)?,
        device.buffer(PARTS * PART)?,
    );
    host.host_slice()?.fill(3.0);
    let parts = || (0..PARTS).map(|part| (part, part * PART..(part + 1) * PART));

    // While the kernel works on one part, the next is uploaded.
    kernels.fill(&y, 1.0_f32)?;
    let (mut computed, mut work) = (Vec::new(), Vec::new());
    for (part, range) in parts() {
        let (x, y) = (x.slice(range.clone())?, y.slice(range.clone())?);
        let uploaded = copies.copy(x, host.slice(range)?)?;
        kernels.wait_for(&uploaded)?;
        let launch = Launch::blocks([PART as u64 / 256], [256]);
        // SAFETY: the kernel stays within its part of x and y, and each copy of that part is in order with it.
        computed.push(unsafe { kernels.dispatch(&saxpy, &launch, &arguments![2.0_f32, x, y, PART as u32])? });
        work.extend([(part, "upload", uploaded), (part, "saxpy", computed[part].clone())]);
    }
    for (part, range) in parts() {
        copies.wait_for(&computed[part])?;
        work.push((part, "download", copies.copy(host.slice(range.clone())?, y.slice(range)?)?));
    }
    copies.wait(Duration::from_secs(60))?;

    let (_, _, first_upload) = &work[0];
    let zero = first_upload.span()?.start;
    let milliseconds = |time: Duration| (time.as_secs_f64() - zero.as_secs_f64()) * 1e3;
    println!("{device}");
    for (part, what, done) in work {
        let span = done.span()?;
        let (from, to) = (milliseconds(span.start), milliseconds(span.end));
        println!("part {part}   {what:<8} {from:8.3} to {to:8.3} ms   {:.1?}", done.time()?);
    }
    // A simulated driver runs no kernel, and leaves the 1.
    println!("y[0] is {}", host.host_slice()?[0]);
    Ok(())
}
