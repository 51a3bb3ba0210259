//! The part of a kernel's scratch size that is only the compiler's guess at a stack whose depth it cannot know.

use std::ops::RangeInclusive;

use crate::code_object::Kernel;
use crate::format::elf::Elf;

/// LLVM's `-amdgpu-assume-external-call-stack-size`, for recursion, a call through a pointer and most calls at `-O0`.
const FOR_A_CALL: u32 = 16384;
/// LLVM's `-amdgpu-assume-dynamic-stack-object-size`.
const FOR_ALLOCA: u32 = 4096;

const LAST_CLANG_WITHOUT_THE_FLAG: u32 = 14;
/// clang 15 has one, and clang 16 was not tried.
const FIRST_CLANG_WITH_NO_GUESS_IN_VERSION_5: u32 = 17;
const FIRST_CLANG_WITH_ALLOCA: u32 = 20;

/// The most of `scratch` that can be a guess.
pub(super) fn guessed_bytes(kernel: &Kernel, scratch: u32) -> u32 {
    if scratch < FOR_ALLOCA {
        return 0;
    }
    let (version, clang) = (kernel.contents.identity.version, clang_versions(kernel.object));
    let may_guess = match clang.as_ref().map(|versions| *versions.start()) {
        Some(..=LAST_CLANG_WITHOUT_THE_FLAG) => true,
        _ if !kernel.uses_dynamic_stack() => false,
        Some(FIRST_CLANG_WITH_NO_GUESS_IN_VERSION_5..) => version < Some(5),
        _ => version < Some(6),
    };
    let has_alloca = clang.is_none_or(|versions| *versions.end() >= FIRST_CLANG_WITH_ALLOCA);
    let guesses = [(FOR_A_CALL, may_guess), (FOR_ALLOCA, may_guess && has_alloca)];
    guesses
        .into_iter()
        .fold(0, |sum, (bytes, may)| if may && sum + bytes <= scratch { sum + bytes } else { sum })
}

/// The oldest and the newest major version that `.comment` names. Device libraries add their own.
fn clang_versions(object: &[u8]) -> Option<RangeInclusive<u32>> {
    let elf = Elf::read(object).ok()?;
    let comment =
        elf.sections.iter().find(|section| elf.section_name(section).is_some_and(|it| it == ".comment"))?;
    let text = String::from_utf8_lossy(&object[elf.contents(comment)?.range()]);
    let majors =
        || text.split("clang version ").skip(1).filter_map(|rest| rest.split('.').next()?.parse().ok());
    Some(majors().min()?..=majors().max()?)
}
