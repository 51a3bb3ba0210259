//! Product names, and the processors in them.
//!
//! The names are those of libdrm's `amdgpu.ids`, from which `rocminfo` takes them. A product's processor is the one
//! that the kernel driver reports for its PCI device id.

use super::Processor;

const HOW_TO_FIND: &str =
    "name the processor, such as gfx1100, which `hsa-loader devices` or `rocminfo | grep gfx` prints";

/// A model is a name without its brand and without [`EDITIONS`]. One that stands in several rows is ambiguous. The
/// `M` and `S` of a laptop's model are part of it, since they often mean a smaller chip.
#[rustfmt::skip]
const PRODUCTS: &[(&str, &str)] = &[
    ("gfx803",  "mi6 mi8 460 465 470 480 540 550 560 570 580 590 640 p30ph r9fury s9300 vegamgh vegamgl duo \
                 wx2100 wx3100 wx3200 wx4100 wx5100 wx7100 v5300 v7300 v7350 e9170 e9171 e9260 e9390 e9550 e9560 e9565"),
    ("gfx900",  "mi25 rxvega vega vega56 vega64 vegafrontier ssg v320 v340 v340l wx8200 wx9100"),
    ("gfx902",  "vega vegagfx vegamobilegfx vega1 vega3 vega6 vega8 vega10 vega11"),
    ("gfx906",  "mi50 mi60 vii"),
    ("gfx908",  "mi100"),
    ("gfx90a",  "mi200 mi210 mi250"),
    ("gfx90c",  "vega6 vega7 vega8"),
    ("gfx942",  "mi300 mi308 mi325"),
    ("gfx950",  "mi350 mi355"),
    ("gfx1010", "5600 rx5600m 5600m 5700 5700b 5700m w5700"),
    ("gfx1011", "pro5600m 5600m v520 v540"),
    ("gfx1012", "5300 5300m 5500 5500m w5500 w5500m"),
    ("gfx1030", "6800 6900 6950 w6800 v620"),
    ("gfx1031", "6700 6700m 6750 6750gre 6750gre12gb 6800m 6850m"),
    ("gfx1032", "6600 6600m 6600s 6650 6650m 6700s 6750gre 6750gre10gb 6800s w6600 w6600m"),
    ("gfx1033", "customgpu0405 customgpu0932"),
    ("gfx1034", "6300 6300m 6400 6450m 6500 6500m 6550m 6550s w6300 w6300m w6400 w6500m"),
    ("gfx1035", "660m 680m"),
    ("gfx1036", "610m"),
    ("gfx1100", "7900 7900m w7800 w7900 w7900d"),
    ("gfx1101", "7700 7800 7800m w7700 v710"),
    ("gfx1102", "7300 7400 7600 7600m 7600s 7650 7700s w7400 w7500 w7600 steammachine"),
    ("gfx1103", "740m 760m 780m"),
    ("gfx1150", "880m 890m strixpoint"),
    ("gfx1151", "8040s 8050s 8060s strixhalo"),
    ("gfx1152", "840m 860m"),
    ("gfx1153", "820m 840m"),
    ("gfx1200", "9060"),
    ("gfx1201", "9070 r9600d r9700"),
];

/// In the order in which they start a name.
const BRANDS: &[&str] = &["amd", "firepro", "ai", "pro", "rx"];

/// Endings that leave the processor the same, the outermost first.
#[rustfmt::skip]
const EDITIONS: &[&str] = &[
    "ws", "accelerator", "graphics", "series", "edition", "mxgpu", "vf", "hf", "oam", "oem", "dualslot", "48gb",
    "50thanniversary", "2048sp", "gme", "gre", "lp", "le", "xtx", "xtb", "xt", "x2", "x", "a",
];

/// `name` is in lower case and without spaces, as in `amdradeonrx7900xtx`. The error ends a sentence about it.
pub(super) fn processor_in(name: &str) -> Result<Processor, String> {
    let marks = ["(tm)", "(r)", "™", "®", "-", "_"];
    let name = marks.iter().fold(name.to_string(), |name, mark| name.replace(mark, ""));
    // What comes before may be a label, or the CPU that the GPU is part of.
    let product = ["radeon", "instinct"]
        .iter()
        .fold(name.as_str(), |name, line| name.rsplit_once(line).map_or(name, |(_, rest)| rest));
    let product = product.split('/').next().unwrap_or(product);
    let mut processors = processors_of(product);
    // A name such as "MI60 / MI50" lists models of one chip. A list of different ones must not lose any.
    let models =
        name.split('/').flat_map(|part| part.split("radeon")).flat_map(|part| part.split("instinct"));
    for other in models.map(processors_of) {
        if !processors.is_empty() && !other.iter().any(|processor| processors.contains(processor)) {
            processors.extend(other);
        }
    }
    match processors[..] {
        [processor] => Ok(processor),
        [] if product.len() == name.len() && !name.starts_with("amd") => {
            Err("is not a target; write one like gfx1100, gfx90a:xnack-, gfx11-generic or MI300X".into())
        }
        [] if without(product, BRANDS, EDITIONS).is_empty() => {
            Err(format!("is the name of many GPUs with different processors; {HOW_TO_FIND}"))
        }
        [] => Err(format!("is no GPU that hsa-loader knows by that name; {HOW_TO_FIND}")),
        ref several => {
            let names: Vec<_> = several.iter().map(Processor::name).collect();
            Err(format!(
                "is the name of GPUs with different processors, {}; {HOW_TO_FIND}",
                names.join(" and ")
            ))
        }
    }
}

/// The most exact form of the name that is listed decides.
fn processors_of(product: &str) -> Vec<Processor> {
    // "Radeon 7800M Series" is of 2012, and no relative of the RX 7800M.
    if product.ends_with("00mseries") {
        return Vec::new();
    }
    let listed = |form: &str| -> Vec<_> {
        let rows = PRODUCTS.iter().filter(|(_, models)| models.split(' ').any(|model| model == form));
        rows.filter_map(|(processor, _)| Processor::from_name(processor)).collect()
    };
    let forms = [product, without(product, BRANDS, &[]), without(product, BRANDS, EDITIONS)];
    forms.into_iter().map(listed).find(|processors| !processors.is_empty()).unwrap_or_default()
}

fn without<'n>(name: &'n str, starts: &[&str], endings: &[&str]) -> &'n str {
    let name = starts.iter().fold(name, |name, start| name.strip_prefix(start).unwrap_or(name));
    // The `a` of "MI300A" is an edition, and that of "Vega" is not.
    let strip =
        |name: &'n str, ending: &&str| name.strip_suffix(ending).filter(|_| name != "vega").unwrap_or(name);
    endings.iter().fold(name, strip)
}

#[cfg(test)]
mod tests {
    use crate::Target;

    #[test]
    fn a_list_of_models_is_one_target_only_if_they_share_a_processor() {
        for name in [
            "Instinct MI60 / MI50",
            "Radeon RX 7900 XT/7900 XTX",
            "AMD Ryzen 7 7840HS w/ Radeon 780M Graphics",
        ] {
            assert!(name.parse::<Target>().is_ok(), "{name}");
        }
        for name in ["MI300X/MI250X", "Instinct MI210 Instinct MI300X", "RX 7900 XT/RX 7800 XT"] {
            assert!(
                name.parse::<Target>().unwrap_err().to_string().contains("different processors"),
                "{name}"
            );
        }
    }
}
