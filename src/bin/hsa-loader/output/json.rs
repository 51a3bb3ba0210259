pub use hsa_loader::output::FORMAT_VERSION;

pub fn print([members]: [serde_json::Value; 1]) -> Result<(), crate::failure::Failure> {
    super::print(|output| hsa_loader::output::write_json(output, &members))
}
