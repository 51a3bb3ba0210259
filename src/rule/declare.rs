//! The macro that declares rules, and the lists that it makes for the registry.

use super::Rule;

/// Declares rules in the file of their check. Each becomes a constant of [`Rule`] and a unit test of the same name,
/// and all go into the file's `RULES`. Until a [`Topic`] lists that, the compiler calls it dead code.
///
/// ```text
/// rules! {
///     ARGUMENT_OVERLAP {
///         name: "argument-overlap",
///         severity: Error,                            // or Warning
///         attributes: [OnlyHipFails, FailsAtLaunch],  // optional; see `Attribute`
///         problem: "What is wrong, and what happens because of it.",
///         help: "how to mend it",
///         reference: "The section of a specification that the rule rests on",
///         evidence: "Which runtime fails, and how that is known.",  // optional for a warning
///         example: Assembly ["a few lines", "that cause it"],       // see `ExampleKind`
///         #[ignore = "needs ROCr"]                    // only if the cases need a tool
///         cases: [file(9, 8, |size| sample().set("0/.args/0/.size", size))],
///     }
/// }
/// ```
///
/// `cases` is compiled only for tests, with everything in `registry::cases` in scope.
macro_rules! rules {
    (@optional) => { None };
    (@optional $text:expr) => { Some($text) };
    ($($constant:ident {
        name: $name:literal,
        severity: $severity:ident,
        $(attributes: [$($attribute:ident),+],)?
        problem: $problem:literal,
        help: $help:literal,
        reference: $reference:expr,
        $(evidence: $evidence:expr,)?
        example: $kind:ident [$first_line:literal $(, $line:literal)* $(,)?],
        $(#[ignore = $needs:literal])?
        cases: $cases:expr $(,)?
    })+) => {
        impl $crate::rule::Rule {$(
            #[doc = concat!("`", $name, "`. ", $problem)]
            pub const $constant: $crate::rule::Rule = Self(&$crate::rule::Definition {
                name: $name,
                severity: $crate::rule::Severity::$severity,
                attributes: &[$($($crate::rule::Attribute::$attribute),+)?],
                problem: $problem,
                help: $help,
                reference: $reference,
                evidence: $crate::rule::rules!(@optional $($evidence)?),
                example: concat!($first_line $(, "\n", $line)*),
            });
        )+}

        pub(super) const RULES: &[$crate::rule::Declared] = &[$($crate::rule::Declared {
            rule: $crate::rule::Rule::$constant,
            #[cfg(test)]
            example: $crate::registry::cases::ExampleKind::$kind,
            #[cfg(test)]
            cases: || {
                use $crate::registry::cases::*;
                Vec::from_iter($cases)
            },
        }),+];

        #[cfg(test)]
        #[allow(non_snake_case, reason = "a rule's test has the name of its constant")]
        mod rule_cases {$(
            #[test]
            $(#[ignore = $needs])?
            fn $constant() {
                $crate::registry::cases::test(super::RULES, $crate::rule::Rule::$constant);
            }
        )+}
    };
}

pub(crate) use rules;

/// A rule, with what its tests need.
pub(crate) struct Declared {
    pub(crate) rule: Rule,
    #[cfg(test)]
    pub(crate) example: crate::registry::cases::ExampleKind,
    #[cfg(test)]
    pub(crate) cases: fn() -> Vec<crate::registry::cases::Case>,
}

/// The `RULES` of a folder's files. Each folder declares its constant, and the registry puts them in order.
pub(crate) struct Topic(pub(crate) &'static [&'static [Declared]]);

impl Topic {
    pub(crate) fn rules(&self) -> impl Iterator<Item = Rule> + use<> {
        self.0.iter().copied().flatten().map(|declared| declared.rule)
    }
}
