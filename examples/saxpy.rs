//! Runs `y += a * x` on the GPU, from file to result: `cargo run --example saxpy`.

use std::time::Duration;

use hsa_loader::{Launch, Runtime, arguments};

fn main() -> hsa_loader::Result<()> {
    let device = Runtime::open()?.default_device()?;
    let module = device.load_file(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/saxpy.hsaco"))?;
    let saxpy = module.kernel("saxpy")?;

    let count = 10_000_u32;
    let x = device.buffer_from(&Vec::from_iter((0..count).map(|index| index as f32)))?;
    let y = device.buffer_from(&vec![1.0_f32; x.len()])?;
    let launch = Launch::blocks([count.div_ceil(256).into()], [256]);
    // SAFETY: the kernel uses only the first `count` elements of x and y, and they are left alone until it is done.
    let done = unsafe { device.queue()?.dispatch(&saxpy, &launch, &arguments![2.0_f32, x, y, count])? };
    done.wait(Duration::from_secs(10))?;

    let result = y.to_vec()?;
    if std::path::Path::new("/dev/kfd").exists() && device.name() != "Simulated GPU" {
        assert!(result.iter().enumerate().all(|(index, y)| *y == 1.0 + 2.0 * index as f32));
        println!("saxpy gave the right {count} results on {}", device.target());
    } else {
        println!("saxpy was dispatched, but a simulated driver runs no code, so there is no result to check");
    }
    Ok(())
}
