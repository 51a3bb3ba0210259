//! What glibc's dynamic loader refuses.

use crate::format::host_elf::{ExecutableStack, HostElf};
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    HOST_SEGMENT_REFUSED {
        name: "host-segment-refused",
        severity: Error,
        problem: "glibc cannot map a segment of a library that device code depends on. The program stops with \
            \"ELF load command address/offset not page-aligned\", or crashes as it starts. It is only a \
            warning if glibc 2.35 and later take the segment. Some releases of strip and patchelf leave such files.",
        help: "build it again, and strip or patch it with another release of the tool, or not at all",
        reference: "ELF gABI, \"Program Loading\"",
        evidence: "glibc 2.36 and 2.44 refuse a segment whose address and offset differ within a page (run). \
            Before 2.35, it demands that of the whole p_align (read).",
        example: Shell [
            "echo 'int hipInit() { return 0; }' | clang -x c -shared -fuse-ld=lld - -o rocm/lib/libamdhip64.so",
            "# Byte 128 is in the file offset of the first loadable segment.",
            "printf '\\010' | dd of=rocm/lib/libamdhip64.so bs=1 seek=128 conv=notrunc",
            "hsa-loader verify rocm",
        ],
        cases: [
            findings(8, 0, |distance| {
                let runtime = host::with_last_segment_moved(HostLibrary::new().built(), distance, 4096);
                on_disk(Verifier::new(), Folder::with(&[("libamdhip64.so", &runtime.0), ("k.co", &sample().0)]), "")
            })
            .alone(),
            file(4096, 0, |distance| {
                host::with_last_segment_moved(HostLibrary::new().with_code().built(), distance, 1 << 21)
            })
            .says("before 2.35")
            .only_warns(),
        ],
    }

    HOST_STACK_EXECUTABLE {
        name: "host-stack-executable",
        severity: Warning,
        problem: "A library that holds or serves device code needs an executable stack. From glibc 2.41 on, \
            `dlopen` and so Python's `import` fail with \"cannot enable executable stack as shared object \
            requires\". A program that is linked to it still starts. The usual cause is an assembly file with \
            no `.note.GNU-stack` section, as in HIP before 6.1.",
        help: "link with -Wl,-z,noexecstack, or run `patchelf --clear-execstack` on the library",
        reference: "The release notes of glibc 2.41",
        evidence: "glibc 2.44 refuses to open such a library, and 2.36 opens it (run).",
        example: Shell [
            "echo 'int hipInit() { return 0; }' | clang -x c -shared -Wl,-z,execstack - -o rocm/lib/libamdhip64.so",
            "hsa-loader verify rocm",
        ],
        cases: [file(true, false, |is_on| HostLibrary::new().with_code().executable_stack(is_on).built()).alone()],
    }
}

/// Of glibc 2.
const FIRST_TO_IGNORE_ALIGNMENT: u32 = 35;

pub(super) fn unmappable(why: &str) -> Finding {
    Finding::new(Rule::HOST_SEGMENT_REFUSED, why)
}

/// The kernel maps a program, and does not mind.
pub(super) fn misaligned(elf: &HostElf) -> Option<Finding> {
    let may_meet_old_glibc = elf.is_library && elf.glibc_minor < Some(FIRST_TO_IGNORE_ALIGNMENT);
    let (address, alignment) = elf.misaligned.filter(|_| may_meet_old_glibc)?;
    let message = format!(
        "the segment at {address:#x} lacks its alignment of {alignment:#x} in the file, so glibc before 2.35 refuses the \
         library"
    );
    Some(Finding::new(Rule::HOST_SEGMENT_REFUSED, message).into_warning())
}

pub(super) fn executable_stack(elf: &HostElf) -> Option<Finding> {
    let why = match elf.executable_stack.filter(|_| elf.is_library)? {
        ExecutableStack::Demanded => "asks for an executable stack",
        ExecutableStack::ByDefault => "has no PT_GNU_STACK, which means an executable stack",
    };
    let message = format!("the library {why}, so glibc 2.41 and later refuse to dlopen or import it");
    Some(Finding::new(Rule::HOST_STACK_EXECUTABLE, message))
}
