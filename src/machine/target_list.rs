//! Devices as people name them in a flag or a setting.

use indexmap::IndexSet;

use super::native;
use crate::base::parse::ParseError;
use crate::base::text::escaped;
use crate::target::{Claim, Processor, Target, build_families};

impl Target {
    /// The devices that the command's `--target` takes this text for, each once. Beyond what [`parse`](str::parse)
    /// takes, that is a list, a version as `HSA_OVERRIDE_GFX_VERSION` has it, one of TheRock's build families, and
    /// `native`, which asks the driver for this machine's GPUs.
    ///
    /// ```
    /// let devices = hsa_loader::Target::parse_list("MI300X, 11.0.0; gfx120X-all")?;
    /// assert_eq!(format!("{devices:?}"), "[gfx942, gfx1100, gfx1200, gfx1201]");
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a part names no device, as `native` does on a machine with no GPU.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, ParseError> {
        let items =
            text.trim().trim_matches(['[', ']']).split([',', ';', '\n']).filter(|it| !it.trim().is_empty());
        let mut devices = IndexSet::new();
        for name in items.flat_map(names_in) {
            devices.extend(named_by(name)?);
        }
        if devices.is_empty() { named_by(text) } else { Ok(Vec::from_iter(devices)) }
    }

    /// As [`parse_list`](Self::parse_list), where only one device will do.
    ///
    /// # Errors
    /// Also if the text names several.
    pub fn parse_one(text: &str) -> Result<Self, ParseError> {
        match Self::parse_list(text)?[..] {
            [device] => Ok(device),
            ref several => {
                let names: Vec<_> = several.iter().map(ToString::to_string).collect();
                Err(ParseError::of(text, format!("is several devices; name one of {}", names.join(", "))))
            }
        }
    }
}

/// A product's name has spaces in it, and so has a list of processors.
fn names_in(item: &str) -> Vec<&str> {
    let words = Vec::from_iter(item.split_whitespace());
    let is_name = |word: &&str| cleaned(word) == "native" || named_by(word).is_ok();
    let is_list = item.to_lowercase().matches("gfx").count() > 1 || words.iter().all(is_name);
    if is_list { words } else { vec![item] }
}

/// Without the flag or the variable that it was pasted with.
fn cleaned(name: &str) -> String {
    let value = name.rsplit('=').next().unwrap_or(name);
    value.to_lowercase().replace(|c: char| c.is_whitespace() || c == '"' || c == '\'', "")
}

fn named_by(name: &str) -> Result<Vec<Target>, ParseError> {
    let (clean, refused) = (cleaned(name), |problem| ParseError::of(name, problem));
    if clean == "native" {
        return native::devices().map_err(refused);
    }
    if let Some(members) = build_families::members(&clean) {
        return Ok(members.map_err(refused)?.into_iter().map(Target::from).collect());
    }
    if clean.contains('.') && clean.starts_with(|c: char| c.is_ascii_digit()) {
        let processor = Claim::parse(&clean).processor().filter(Processor::is_known);
        let problem = || {
            format!(
                "is no known processor's version, such as 11.0.0 for gfx1100 or 9.0.10 for gfx90a; if {} is a \
                 release of ROCm, it belongs to --rocm",
                escaped(&clean)
            )
        };
        return Ok(vec![processor.ok_or_else(|| refused(problem()))?.into()]);
    }
    Ok(vec![name.parse()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_people_paste_it() {
        for (text, devices) in [
            ("gfx90a;GFX942\r\n", "[gfx90a, gfx942]"),
            ("['gfx90a:xnack-', 'gfx942']", "[gfx90a:xnack-, gfx942]"),
            ("--offload-arch=gfx90a --offload-arch=gfx942", "[gfx90a, gfx942]"),
            ("MI300X gfx90a", "[gfx942, gfx90a]"),
            ("AMD Radeon RX 7900 XTX, Instinct MI60 / MI50", "[gfx1100, gfx906]"),
            ("11.0.0 9.0.10,10.3.0", "[gfx1100, gfx90a, gfx1030]"),
            ("export HSA_OVERRIDE_GFX_VERSION=\"10.3.0\"", "[gfx1030]"),
            ("gfx110X-all", "[gfx1100, gfx1101, gfx1102, gfx1103]"),
            ("gfx1101,GFX110X-DGPU", "[gfx1101, gfx1100, gfx1102]"),
            ("gfx94X-dcgpu gfx120X", "[gfx942, gfx1200, gfx1201]"),
            ("rocm_sdk_libraries_gfx120x_all", "[gfx1200, gfx1201]"),
            ("dcgpu-all", "[gfx908, gfx90a, gfx942, gfx950, gfx1250]"),
        ] {
            assert_eq!(format!("{:?}", Target::parse_list(text).unwrap()), devices, "{text}");
        }
    }

    #[test]
    fn what_names_no_device_is_refused_with_the_cause() {
        for (text, cause) in [
            ("", "is not a target"),
            (" , ", "is not a target"),
            ("gfx90a,sm_90", "`sm_90` is not a target"),
            ("6.2.4", "--rocm"),
            ("11.0", "such as 11.0.0"),
            ("11.0.0.0", "such as 11.0.0"),
            ("9.0.4294967295", "such as 11.0.0"),
            ("gfx120X-dgpu", "did you mean"),
            ("gfx11X-all", "build families"),
        ] {
            let error = Target::parse_list(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
        assert!(Target::parse_one("gfx120X-all").unwrap_err().to_string().contains("gfx1200, gfx1201"));
        assert_eq!(Target::parse_one("gfx94X-dcgpu"), "gfx942".parse());
    }
}
