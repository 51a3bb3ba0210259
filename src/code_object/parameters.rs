//! A kernel's explicit arguments as its source has them. HIP's metadata has neither names nor types, so these also
//! come from the debug information and from the mangled name. That is slow, and only messages need it.

use std::fmt;

use super::{Argument, Kernel};
use crate::base::name::Name;
use crate::base::text::shortened;
use crate::format::dwarf::parameter_names;
use crate::format::elf::Elf;
use crate::format::metadata::ValueKind;

const TYPE_WIDTH: usize = 48;

pub(crate) struct Parameter<'a> {
    pub(crate) argument: Argument<'a>,
    /// Counted from 0.
    index: usize,
    name: Option<Box<[u8]>>,
    /// Not escaped.
    pub(crate) type_name: Option<String>,
}

pub(crate) struct Parameters<'a> {
    kernel: Kernel<'a>,
    pub(crate) explicit: Vec<Parameter<'a>>,
}

impl<'a> Kernel<'a> {
    pub(crate) fn parameters(&self) -> Parameters<'a> {
        let count = self.explicit_arguments().count();
        let names =
            Elf::read(self.object).map(|elf| parameter_names(&elf, self.name().0)).unwrap_or_default();
        let demangled = self.name().demangled();
        let types = parameter_types(&demangled);
        // A list of another length cannot be matched up.
        let (names, types) =
            ((names.len() == count).then_some(names), (types.len() == count).then_some(types));
        let parameter = |(index, argument): (usize, Argument<'a>)| Parameter {
            argument,
            index,
            name: (argument.name().map(|name| name.prefix(TYPE_WIDTH).0.into()))
                .or_else(|| names.as_ref()?[index].clone()),
            type_name: (argument
                .type_name()
                .map(|name| name.prefix(4 * TYPE_WIDTH).to_string_lossy().into()))
            .or_else(|| Some(types.as_ref()?[index].into())),
        };
        Parameters { kernel: *self, explicit: self.explicit_arguments().enumerate().map(parameter).collect() }
    }

    /// Names the pointer at this offset of the kernarg segment, for a message: "`out`", "argument 1 (`float*`)" or
    /// "the pointer at byte 8 of argument 0 (`Params`)". Arguments count from 0. The text is escaped.
    pub fn argument_at(&self, offset: u32) -> String {
        self.parameters().pointer_at(offset)
    }
}

impl<'a> Parameters<'a> {
    pub(crate) fn holding(&self, offset: u32) -> Option<&Parameter<'a>> {
        self.explicit.iter().find(|it| it.argument.slot.bytes().contains(&offset.into()))
    }

    /// As [`Kernel::argument_at`].
    pub(crate) fn pointer_at(&self, offset: u32) -> String {
        match self.holding(offset) {
            Some(own) if own.argument.kind() == ValueKind::BY_VALUE && own.argument.size() > 8 => {
                format!("the pointer at byte {} of {own}", offset - own.argument.offset())
            }
            Some(own) => own.to_string(),
            None => match self.kernel.arguments().find(|hidden| hidden.offset() == offset) {
                Some(hidden) => format!("the argument `{}`", hidden.kind()),
                None => format!("the pointer at byte {offset} of the arguments"),
            },
        }
    }
}

impl fmt::Display for Parameter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, &self.type_name) {
            (Some(name), _) => f.write_str(&Name(name).quoted()),
            (None, Some(kind)) => write!(f, "argument {} (`{}`)", self.index, shortened(kind, TYPE_WIDTH)),
            (None, None) => write!(f, "argument {}", self.index),
        }
    }
}

/// What stands between the commas of a demangled function's last parentheses.
fn parameter_types(demangled: &str) -> Vec<&str> {
    let Some(mut rest) = demangled.strip_suffix(')') else { return Vec::new() };
    let (mut types, mut depth) = (Vec::new(), 0_isize);
    for (at, character) in rest.char_indices().rev() {
        match character {
            ',' | '(' if depth == 0 => {
                types.push(rest[at + 1..].trim());
                rest = &rest[..at];
                if character == '(' {
                    types.reverse();
                    return types;
                }
            }
            ')' | '>' | ']' | '}' => depth += 1,
            '(' | '<' | '[' | '{' => depth -= 1,
            _ => {}
        }
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use test_support::tools::hip;

    use super::*;
    use crate::code_object::CodeObject;

    #[test]
    fn commas_inside_a_type_do_not_part_it() {
        let name = "(anonymous namespace)::k<(E)1>(float const*, Pair<int, (E)2>, void (*)(int, char))";
        assert_eq!(parameter_types(name), ["float const*", "Pair<int, (E)2>", "void (*)(int, char)"]);
        assert_eq!(parameter_types("saxpy"), [""; 0]);
    }

    #[test]
    fn damaged_debug_information_still_gives_some_name() {
        let (sound, mut random) = (test_support::fixture("dwarf-5.hsaco"), fastrand::Rng::with_seed(1));
        let elf = Elf::read(&sound).unwrap();
        let is_debug =
            |section: &&_| elf.section_name(section).is_some_and(|name| name.0.starts_with(b".debug"));
        let sections = Vec::from_iter(elf.sections.iter().filter(is_debug).filter_map(|it| elf.contents(it)));
        for _ in 0..2000 {
            let mut bytes = sound.clone();
            let section = random.choice(&sections).unwrap().range();
            bytes[random.usize(section)] = random.u8(..);
            let object = CodeObject::parse(&bytes).unwrap();
            assert!(!object.kernels().next().unwrap().argument_at(0).is_empty());
        }
    }

    #[test]
    #[ignore = "needs clang"]
    fn a_pointer_is_named_by_the_debug_information_or_else_by_its_type() {
        let code = "#include \"prelude.h\"
            struct Span { long count; float *data; };
            static __device__ float twice(float inner) { return 2 * inner; }
            __global__ void other(int *first, int *second) { *first = *second; }
            template <class T> __global__ void k(Span in, T *out) { *out = twice(*in.data); }
            template __global__ void k(Span, float *);";
        let named = ["the pointer at byte 8 of `in`", "`out`"];
        let typed = ["the pointer at byte 8 of argument 0 (`Span`)", "argument 1 (`float*`)"];
        for (flags, expected) in
            [("-g", named), ("-gdwarf-4", named), ("-gline-tables-only", typed), ("", typed)]
        {
            let bytes = hip(code, "gfx90a", flags);
            let object = CodeObject::parse(&bytes).unwrap();
            let kernel = object.kernel("_Z1kIfEv4SpanPT_").unwrap();
            assert_eq!([8, 16].map(|offset| kernel.argument_at(offset)), expected, "{flags}");
        }
    }
}
