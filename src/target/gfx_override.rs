//! `HSA_OVERRIDE_GFX_VERSION`, read as ROCr's thunk reads it in topology.c.

use super::Processor;
use crate::base::c_numbers::scan_unsigned;

pub(crate) const OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// The variable for one node of the topology, or for all.
pub(crate) fn override_variable(node: Option<u32>) -> String {
    format!("{OVERRIDE_VARIABLE}{}", node.map(|node| format!("_{node}")).unwrap_or_default())
}

/// What a value asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Claim {
    /// ROCr does not start.
    Malformed,
    /// 0.0.0, which ROCr takes for no override.
    Nothing,
    /// A version that no processor can have. ROCr hides the GPU.
    Impossible,
    Processor(Processor),
}

impl Claim {
    pub(crate) fn parse(value: &str) -> Self {
        let numbers = || {
            let (major, rest) = scan_unsigned(value)?;
            let (minor, rest) = scan_unsigned(rest.strip_prefix('.')?)?;
            let (stepping, rest) = scan_unsigned(rest.strip_prefix('.')?)?;
            rest.is_empty().then_some([major, minor, stepping])
        };
        match numbers() {
            Some([0, 0, 0]) => Self::Nothing,
            Some([major @ ..64, minor @ ..16, stepping @ ..16]) => {
                let processor = Processor::from_driver_version(major * 10_000 + minor * 100 + stepping);
                processor.map_or(Self::Impossible, Self::Processor)
            }
            Some([..64, ..256, ..256]) => Self::Impossible,
            _ => Self::Malformed,
        }
    }

    pub(crate) fn processor(self) -> Option<Processor> {
        if let Self::Processor(processor) = self { Some(processor) } else { None }
    }
}

impl Processor {
    /// The value of `HSA_OVERRIDE_GFX_VERSION` that names it, such as `9.0.10` for gfx90a. A generic target has none.
    pub fn override_version(&self) -> Option<String> {
        let mut digits = self.name().chars().rev().map(|digit| digit.to_digit(16));
        let (stepping, minor) = (digits.next()??, digits.next()??);
        Some(format!("{}.{minor}.{stepping}", self.major_version()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_names_its_processor_and_only_a_gpu_has_one() {
        for processor in Processor::known() {
            let named = processor.override_version().and_then(|it| Claim::parse(&it).processor());
            assert_eq!(named, (!processor.name().contains('-')).then_some(processor));
        }
        assert_eq!(Processor::from_name("gfx90a").unwrap().override_version().unwrap(), "9.0.10");
    }
}
