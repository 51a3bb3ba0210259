//! Target ids as compilers write them and people paste them.

use std::str::FromStr;

use super::{Processor, Target, products};
use crate::base::name::Name;
use crate::base::parse::ParseError;

impl Target {
    /// The target at the end of a triple, a bundle entry's id or a compiler flag, however the start is spelled.
    pub(crate) fn find_in(text: Name) -> Option<Self> {
        let start = memchr::memmem::find(text.0, b"gfx")?;
        let id = str::from_utf8(&text.0[start..]).ok()?;
        let (name, mut features) = id.split_at(id.find([':', '+']).unwrap_or(id.len()));
        let mut target = Self::from(Processor::from_name(name)?);
        while !features.is_empty() {
            let (name, on, rest) = first_feature(features)?;
            let setting = if name == "xnack" { &mut target.xnack } else { &mut target.sramecc };
            if setting.replace(on).is_some() {
                return None;
            }
            features = rest;
        }
        Some(target)
    }
}

/// Reads `:xnack-`, or `+xnack` as code object version 3 spells it.
fn first_feature(features: &str) -> Option<(&'static str, bool, &str)> {
    let (separator, features) = features.split_at_checked(1)?;
    let (name, rest) = ["xnack", "sramecc", "sram-ecc"]
        .into_iter()
        .find_map(|name| Some((name, features.strip_prefix(name)?)))?;
    match (separator, rest.split_at_checked(1)) {
        ("+", _) => Some((name, true, rest)),
        (":", Some((sign @ ("+" | "-"), rest))) => Some((name, sign == "+", rest)),
        _ => None,
    }
}

/// Takes any letter case, stray spaces and quotes, a leading triple or `--offload-arch=`, and a product's name.
impl FromStr for Target {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let clean = text.to_lowercase().replace(|c: char| c.is_whitespace() || c == '"' || c == '\'', "");
        let target = match Self::find_in(Name::from(&*clean)) {
            Some(target) => target,
            None => products::processor_in(&clean).map_err(|problem| ParseError::of(text, problem))?.into(),
        };
        match target.unsupported_feature() {
            Some(feature) => {
                Err(ParseError::of(text, format!("sets {feature}, which {} does not have", target.processor)))
            }
            None => Ok(target),
        }
    }
}
