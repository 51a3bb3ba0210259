//! Matches the values that a caller gives with a kernel's explicit arguments, where they do not simply fit in order.

use super::ArgumentValue;
use super::layout::Parameter;
use super::pack::Packer;
use super::value::Payload;
use crate::base::name::Name;
use crate::format::metadata::ValueKind;
use crate::rule::sources::ARGUMENT;
use crate::rule::{Rule, rules};

rules! {
    ARGUMENT_COUNT_MISMATCH {
        name: "argument-count-mismatch",
        severity: Error,
        problem: "The launch leaves an argument out, gives one too many, or names one that the kernel does \
            not have. HIP cannot tell, and the kernel reads whatever lies there.",
        help: "pass each explicit argument once",
        reference: ARGUMENT,
        evidence: "HIP 6.3 takes as many values as the metadata lists, and has no count to compare (read in \
            its source).",
        example: Text [
            "// saxpy(float a, const float *x, float *y, unsigned count)",
            "queue.dispatch(&saxpy, &launch, &arguments![2.0_f32, x, y])",
        ],
        cases: [
            // A caller passed 8 arguments to a kernel of 9.
            launch(3, 4, |count| pack_saxpy(&FIVE_ARGUMENTS[..count])),
            launch(5, 4, |count| pack_saxpy(&FIVE_ARGUMENTS[..count])),
        ],
    }

    ARGUMENT_SIZE_MISMATCH {
        name: "argument-size-mismatch",
        severity: Error,
        problem: "An argument, or a buffer of packed arguments, is not of the size that the kernel declares.",
        help: "pass the type that the kernel declares, and lay packed arguments out by the metadata's \
            offsets",
        reference: ARGUMENT,
        evidence: "HIP 6.3 copies each argument by the metadata's offset and size, so it reads past a \
            shorter one and drops the rest of a longer one (read in its source).",
        example: Shell [
            "# saxpy(float, float *, float *, unsigned) takes 28 bytes, with the gap after the float.",
            r"hsa-loader check-launch kernel.hsaco --kernel saxpy --target gfx90a --blocks 1 --block 256 \",
            "    --arg-bytes 24",
        ],
        cases: [
            launch::<&dyn AsArgument>(&1_f64, &1_f32, |a| pack_saxpy(&[a, &Pointer(8), &Pointer(16), &4_u32])),
            // A host packed 4 + 8 + 8 + 4 bytes with no gap, and another's struct had members that the metadata lacked.
            launch(24, 28, |size| pack_saxpy(&[&Packed(&vec![0; size])])),
            launch(27, 28, |size| saxpy(one_block(64).argument_bytes(size))),
            launch(29, 28, |size| saxpy(one_block(64).argument_bytes(size))),
            launch(33, 32, |size| saxpy(one_block(64).argument_bytes(size))),
        ],
    }

    ARGUMENT_KIND_MISMATCH {
        name: "argument-kind-mismatch",
        severity: Error,
        problem: "A value is passed where the kernel takes a pointer or dynamic LDS, or the other way round.",
        help: "pass a buffer or an address for a pointer, and a size of dynamic LDS for a pointer to LDS",
        reference: ARGUMENT,
        evidence: "By LLVM's guide the kernel uses the bytes as the metadata's kind says. Only hsa-loader's \
            own dispatch knows the kind of a value, so only it checks this.",
        example: Text [
            "// saxpy(float a, const float *x, float *y, unsigned count), where x should be Pointer(address)",
            "queue.dispatch(&saxpy, &launch, &arguments![2.0_f32, address as u64, y, count])",
        ],
        cases: [
            launch::<&dyn AsArgument>(&8_u64, &Pointer(8), |x| pack_saxpy(&[&1_f32, x, &Pointer(16), &4_u32])),
            launch::<&dyn AsArgument>(&64_u32, &DynamicLds(64), pack_local_pointer),
        ],
    }
}

impl Packer<'_> {
    /// Everything but one value for each argument, in order. The first `placed` are done.
    #[inline(never)]
    pub(super) fn match_up(&mut self, values: &[ArgumentValue], placed: usize) {
        let (checker, layout) = (self.checker, &self.checker.layout);
        if let [only] = values
            && let Payload::Packed(bytes) = only.payload
        {
            return self.packed(bytes);
        }
        let mut mismatch =
            |problem| self.findings.push(checker.finding(Rule::ARGUMENT_COUNT_MISMATCH, problem));
        if !layout.is_known && (layout.bytes > 0 || !values.is_empty()) {
            return mismatch(
                "does not list its arguments in metadata, so they must be given as one `Packed`".into(),
            );
        }
        // Hand-written kernels declare their padding, which a caller may pass or leave out.
        let with_padding = values.len() == layout.explicit.len();
        let wanted = |index: &usize| with_padding || !layout.explicit[*index].is_padding;
        let mut open: Vec<_> = (placed..layout.explicit.len()).filter(wanted).collect();
        let expected = placed + open.len();
        if values.len() != expected && values.iter().all(|value| value.name.is_none()) {
            return mismatch(format!("takes {expected} arguments, but is given {}", values.len()));
        }
        let has_names = layout.explicit.iter().any(|parameter| parameter.name.is_some());
        if let Some(name) = values.iter().find_map(|value| value.name).filter(|_| !has_names) {
            let problem =
                format!("is given {}, but its metadata has no argument names", Name::from(name).quoted());
            let help = "pass the arguments by position; compilers store names only for OpenCL with -cl-kernel-arg-info";
            return self
                .findings
                .push(checker.finding(Rule::ARGUMENT_COUNT_MISMATCH, problem).with_help(help));
        }
        let (mut given, mut strays) = (Vec::new(), 0);
        for value in &values[placed..] {
            let is_meant = |index: &usize| {
                value.name.is_none_or(|name| layout.explicit[*index].name.as_deref() == Some(name))
            };
            match open.iter().position(is_meant) {
                Some(position) => given.push((open.remove(position), value.payload)),
                None => {
                    strays += 1;
                    mismatch(surplus(&layout.explicit, value.name));
                }
            }
        }
        // A misspelt name leaves its argument open too, which is no second mistake.
        if open.len() > strays {
            let labels = Vec::from_iter(open.into_iter().map(|index| label(index, &layout.explicit[index])));
            mismatch(format!("is given nothing for {}", labels.join(", ")));
        }
        // LDS is handed out in the kernel's order.
        given.sort_by_key(|(index, _)| *index);
        given.into_iter().for_each(|(index, payload)| self.place(index, &layout.explicit[index], payload));
    }

    fn packed(&mut self, bytes: &[u8]) {
        let checker = self.checker;
        if !checker.layout.takes_packed(bytes.len() as u64) {
            return self.findings.push(
                checker
                    .finding(Rule::ARGUMENT_SIZE_MISMATCH, checker.packed_size_problem(bytes.len() as u64)),
            );
        }
        // A struct's padding may reach past the segment.
        let size = bytes.len().min(self.kernarg.len());
        self.kernarg[..size].copy_from_slice(&bytes[..size]);
    }

    #[cold]
    pub(super) fn mismatch(&mut self, index: usize, parameter: &Parameter, payload: Payload) {
        let (slot, label) = (parameter.slot, label(index, parameter));
        let (given, size) = match payload {
            Payload::Bytes(bytes) => ("a value", (slot.kind == ValueKind::BY_VALUE).then_some(bytes.len())),
            Payload::Pointer(..) => ("a pointer", (slot.kind == ValueKind::GLOBAL_BUFFER).then_some(8)),
            Payload::Lds(_) => ("dynamic LDS", None),
            Payload::Packed(_) => ("packed arguments", None),
        };
        self.findings.push(match size {
            Some(size) => self.checker.finding(
                Rule::ARGUMENT_SIZE_MISMATCH,
                format!("takes {} bytes for {label}, but is given {size}", slot.size),
            ),
            None => self.checker.finding(
                Rule::ARGUMENT_KIND_MISMATCH,
                format!("takes a {} of {} bytes for {label}, but is given {given}", slot.kind, slot.size),
            ),
        });
    }
}

fn label(index: usize, parameter: &Parameter) -> String {
    let name = parameter.name.as_deref().map(|name| format!(" ({})", Name::from(name).quoted()));
    format!("argument {index}{}", name.unwrap_or_default())
}

/// The end of a sentence about a kernel that has no place for a value.
fn surplus(parameters: &[Parameter], name: Option<&str>) -> String {
    let names = || parameters.iter().filter_map(|parameter| parameter.name.as_deref()).map(Name::from);
    let Some(name) = name.map(Name::from) else {
        return format!("is given more than its {} arguments", parameters.len());
    };
    match name.nearest(names()) {
        _ if names().any(|known| known == name) => format!("is given {} twice", name.quoted()),
        Some(nearest) => format!("has no argument {}; the nearest is {}", name.quoted(), nearest.quoted()),
        None => format!("has no argument {}", name.quoted()),
    }
}
