//! Product names, and the processors in them.

const PRODUCTS: &[(&str, &[&str])] = &[
    ("gfx803", &["mi6", "mi8", "460", "470", "480", "570", "580", "590"]),
    ("gfx900", &["mi25", "vega56", "vega64"]),
    ("gfx906", &["mi50", "mi60", "vii"]),
    ("gfx908", &["mi100"]),
    ("gfx90a", &["mi200", "mi210", "mi250"]),
    ("gfx942", &["mi300", "mi308", "mi325"]),
    ("gfx950", &["mi350", "mi355"]),
    ("gfx1010", &["5600", "5700"]),
    ("gfx1011", &["v520"]),
    ("gfx1012", &["5500"]),
    ("gfx1030", &["6800", "6900", "6950", "w6800", "v620"]),
    ("gfx1031", &["6700", "6750"]),
    ("gfx1032", &["6600", "6650", "w6600"]),
    ("gfx1034", &["6400", "6500", "6500m", "w6400"]),
    ("gfx1035", &["660m", "680m"]),
    ("gfx1100", &["7900", "w7800", "w7900"]),
    ("gfx1101", &["7700", "7800", "w7700", "v710"]),
    ("gfx1102", &["7600"]),
    ("gfx1103", &["760m", "780m"]),
    ("gfx1150", &["880m", "890m", "strixpoint"]),
    ("gfx1151", &["8050s", "8060s", "strixhalo"]),
    ("gfx1152", &["840m", "860m"]),
    ("gfx1200", &["9060"]),
    ("gfx1201", &["9070", "r9700"]),
];

/// `name` is in lower case and without spaces, as in `amdradeonrx7900xtx`.
pub(super) fn processor_in(name: &str) -> Option<&'static str> {
    let name = ["(tm)", "™", "-", "_"].iter().fold(name.to_string(), |name, mark| name.replace(mark, ""));
    let name = ["amd", "radeon", "instinct", "ai", "pro", "rx"]
        .iter()
        .fold(name.as_str(), |name, word| name.strip_prefix(word).unwrap_or(name));
    let model = ["accelerator", "graphics", "oam", "xtx", "xt", "gre", "x", "a"]
        .iter()
        .fold(name, |name, word| name.strip_suffix(word).unwrap_or(name));
    PRODUCTS.iter().find(|(_, models)| models.contains(&model)).map(|(processor, _)| *processor)
}
