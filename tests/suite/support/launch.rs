use std::time::Duration;

use hsa_loader::{
    ArgumentValue, AsArgument, CodeObject, Completion, Device, DeviceLimits, Finding, Launch, LaunchChecker,
    LoadedKernel, Loader, Module, Queue, Result, Rule, Verifier,
};

use super::object::Object;

pub(crate) fn load_for_made_up_pointers(device: &Device, file: &[u8]) -> Module {
    let loader = Loader::new().verifier(Verifier::new().allow(Rule::ACCESS_UNMAPPED)).device(device);
    loader.load_bytes(file).unwrap().into_module().unwrap()
}

pub(crate) trait Checkers {
    /// For a device of the object's own target.
    fn checker(&self, kernel: &str) -> LaunchChecker;
    fn checker_on(&self, kernel: &str, device: &str) -> LaunchChecker;
}

impl Checkers for Object {
    fn checker(&self, kernel: &str) -> LaunchChecker {
        self.checker_on(kernel, &CodeObject::parse(&self.0).unwrap().target().unwrap().to_string())
    }

    fn checker_on(&self, kernel: &str, device: &str) -> LaunchChecker {
        let limits = DeviceLimits::of(device.parse().unwrap()).unwrap();
        CodeObject::parse(&self.0).unwrap().kernel(kernel).unwrap().launch_checker(&limits)
    }
}

pub(crate) fn values<'a>(arguments: &[&'a dyn AsArgument]) -> Vec<ArgumentValue<'a>> {
    arguments.iter().map(|argument| argument.as_argument()).collect()
}

pub(crate) fn findings_of<T>(result: Result<T>) -> Vec<Finding> {
    let findings: Vec<_> =
        result.as_ref().err().into_iter().flat_map(|error| error.findings()).cloned().collect();
    assert_eq!(result.is_ok(), findings.is_empty());
    findings
}

/// `size` bytes, with each value at its offset.
pub(crate) fn laid_out(size: usize, values: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; size];
    values.iter().for_each(|(offset, value)| bytes[*offset..][..value.len()].copy_from_slice(value));
    bytes
}

pub(crate) const PATIENCE: Duration = super::HANG_GUARD;

pub(crate) fn dispatch(
    queue: &Queue,
    kernel: &LoadedKernel,
    launch: Launch,
    arguments: &[&dyn AsArgument],
) -> Result<Completion> {
    // SAFETY: the simulated GPU runs no code, and what runs on a real one stays within its buffers.
    unsafe { queue.dispatch(kernel, &launch, &values(arguments)) }
}
