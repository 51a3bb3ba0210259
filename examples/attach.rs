//! Gives the assembly kernel in `fill.s` its metadata, and loads it: `cargo run --example attach`.

use hsa_loader::{ArgumentBuilder, CodeObject, Editor, KernelBuilder, Loader, MetadataBuilder, Verifier};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bare = include_bytes!("fill.hsaco");
    let object = CodeObject::parse(bare)?;

    // The descriptor has the registers and the sizes. Only the arguments are left to say.
    let fill = KernelBuilder::from_descriptor_of(&object.kernel("fill")?)?
        .argument(ArgumentBuilder::buffer().name("out"))
        .argument(ArgumentBuilder::of::<f32>().name("value"));
    let metadata = MetadataBuilder::for_object(&object)?.kernel(fill);
    print!("{}", metadata.to_yaml()?);

    let edited = Editor::new(bare)?.attach(&metadata)?.finish(&Verifier::new())?;
    match Loader::new().load_bytes(edited.bytes())?.module() {
        Ok(module) => println!("fill is on the GPU at {:#x}", module.kernel("fill")?.kernel_object()),
        Err(why) => println!("fill is verified, but not loaded: {why}"),
    }
    Ok(())
}
