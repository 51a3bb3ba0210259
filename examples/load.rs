//! Verifies a kernel, and loads it if there is a GPU: `cargo run --example load`.

use hsa_loader::Loader;

fn main() -> hsa_loader::Result<()> {
    let loaded = Loader::new().load_file(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/saxpy.hsaco"))?;
    for argument in loaded.kernel("saxpy")?.explicit_arguments() {
        println!("{} bytes at offset {}: {}", argument.size(), argument.offset(), argument.kind());
    }
    match loaded.module() {
        Ok(module) => println!("saxpy is on the GPU at {:#x}", module.kernel("saxpy")?.kernel_object()),
        Err(why) => println!("saxpy is verified, but not loaded: {why}"),
    }
    Ok(())
}
