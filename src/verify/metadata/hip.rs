//! Which departures from the metadata's schema HIP copes with. It takes each value as text, reads a number with
//! `atoi`, leaves a missing one at 0, and passes over any key or word that it does not know.

use crate::code_object::Kernel;
use crate::format::metadata::{ArgumentKey, Fault, FaultKind, KernelKey, Key, RootKey, Shape};
use crate::format::msgpack::Token;

/// `value` is what stands at the fault.
pub(super) fn hip_copes_with(fault: &Fault, value: Token, kernel: Option<&Kernel>) -> bool {
    let is_key = |key: KernelKey| fault.place.key == key.name();
    let descriptor = kernel.and_then(Kernel::descriptor);
    match (fault.kind, value) {
        (FaultKind::Malformed(_) | FaultKind::TooMany | FaultKind::DuplicateKey, _) => false,
        // It rounds the arguments' address up by this much, inside a pool of a few megabytes.
        (FaultKind::OutOfRange(_), _) if is_key(KernelKey::KernargAlign) => {
            matches!(value, Token::Unsigned(..0x100_0000) | Token::Signed(0..0x100_0000))
        }
        _ if !is_needed(fault) => true,
        (FaultKind::Coerced(_), Token::Text(text)) => is_plain_decimal(text),
        (FaultKind::MissingKey(_), _) if is_key(KernelKey::LdsSize) => {
            descriptor.is_some_and(|it| it.lds_bytes() == 0)
        }
        (FaultKind::MissingKey(_), _) if is_key(KernelKey::ScratchSize) => {
            descriptor.is_some_and(|it| it.scratch_bytes() == 0)
        }
        (FaultKind::MissingKey(_), _) if is_key(KernelKey::KernargSize) => {
            kernel.is_some_and(|kernel| kernel.arguments().next().is_none())
        }
        // The device's own limit then holds.
        (FaultKind::OutOfRange(_), Token::Unsigned(1..=0x7fff_ffff)) => is_key(KernelKey::MaxWorkgroupSize),
        // It takes the first two numbers of a version, and ignores a workgroup size that has not three.
        (FaultKind::WrongType(Shape::Integers(_)), Token::Array(length)) => {
            length > 2 || is_key(KernelKey::RequiredWorkgroup)
        }
        _ => false,
    }
}

/// Whether a load or a launch depends on the key.
fn is_needed(fault: &Fault) -> bool {
    use KernelKey::*;
    let key = fault.place.key;
    let is_any = |keys: &[&str]| key.is_empty() || keys.contains(&key);
    match (fault.place.kernel, fault.place.argument) {
        (None, _) => is_any(&[RootKey::Version, RootKey::KernelList, RootKey::Printf].map(Key::name)),
        (_, Some(_)) => is_any(&[ArgumentKey::Size, ArgumentKey::Offset, ArgumentKey::Kind].map(Key::name)),
        (_, None) => {
            let sizes = [KernargSize, LdsSize, ScratchSize, MaxWorkgroupSize, RequiredWorkgroup];
            is_any(&sizes.map(Key::name))
                || is_any(&[Name, Symbol, ArgumentList, DeviceEnqueueSymbol].map(Key::name))
        }
    }
}

/// Whether `atoi` reads the same number as LLVM, to which a leading 0 means another base.
fn is_plain_decimal(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_digit) && !matches!(text, [b'0', _, ..])
}
