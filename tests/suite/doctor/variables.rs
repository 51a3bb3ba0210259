//! What is predicted for each spelling of each variable, beside what the real ROCr and HIP do with it.

use super::{after_the_remedy, borrowed, examined, headlines, listed, shown_by_hip};
use crate::support::assert_mentions;
use crate::support::gpu::Rocr;

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
const OF_NODE_2: &str = "HSA_OVERRIDE_GFX_VERSION_2";
const ROCR: &str = "ROCR_VISIBLE_DEVICES";
const HIP: &str = "HIP_VISIBLE_DEVICES";
const CUDA: &str = "CUDA_VISIBLE_DEVICES";
const SECOND: &str = "GPU-0000000000000002";

const THREE: &str = "gfx1030,gfx1031,gfx1032";

#[rustfmt::skip]
const ALONE: &[(&str, &[&str])] = &[
    (OVERRIDE, &[
        "10.3.0", " 10.3.0", "10. 3.+0", "010.03.00", "10.3.-0", "10.3.4294967296", "11.0.0", "10.1.0", "0.0.0", "",
        "10.3.0 ", "10.3.0\r", "\"10.3.0\"", "gfx1030", "1030", "10.3", "10.3.0.0", "9.0.a", "10.3.9", "64.0.0", "10.3.256",
    ]),
    (OF_NODE_2, &["10.3.0", "10.3.9", "x"]),
    ("HSA_OVERRIDE_GFX_VERSION_0", &["x", "10.3.4"]),
    ("HSA_OVERRIDE_GFX_VERSION_02", &["10.3.0"]),
    (ROCR, &[
        "", "1", "2,0", " 2 , 0 ", "1\r", "0,", "0,1,2,,", "0x1,02", "+1", "-0", "4294967297", "1,1,2", "1,7,2", "0,-1,1",
        "3", "-1", "all", "\"1\"", "1 2", "0;1", " ", ",0", "0,,1", SECOND, "gpu-0000000000000002,0", "GPU-000", "GPU-XX",
    ]),
    (HIP, &[
        "", "2,0", "\"\"", "\"1,0\"", " \"1\" ", "1,", "1,,2", ",1", "01", "+1", "1,1,2", "1, 2", "1\r", "0,1,2,3", "-1",
        "all", "[0]", SECOND, "GPU-000", "gpu-0000000000000002",
    ]),
    (CUDA, &["", "2,1", "1, 2", SECOND]),
    ("GPU_DEVICE_ORDINAL", &["1"]),
];

#[rustfmt::skip]
const TOGETHER: &[[(&str, &str); 2]] = &[
    [(ROCR, "1"), (HIP, "1")], [(ROCR, "1,2"), (CUDA, "1,2")], [(ROCR, "1"), (CUDA, "1")], [(ROCR, "2,1"), (HIP, "1,0")], [(ROCR, "0"), (HIP, SECOND)],
    [(HIP, "0"), (CUDA, "1")], [(HIP, ""), (CUDA, "1")], [(HIP, "\"\""), (CUDA, "1")],
    [(OVERRIDE, "10.3.4"), (OF_NODE_2, "10.3.0")], [(OF_NODE_2, "10.3.0"), (ROCR, "1")], [(OF_NODE_2, "x"), (ROCR, "0")],
    [(OF_NODE_2, "10.3.9"), (HIP, "1")], [(OF_NODE_2, "10.3.9"), (ROCR, "1,2")],
];

fn table() -> impl Iterator<Item = Vec<(&'static str, &'static str)>> {
    let alone = ALONE.iter().flat_map(|(name, values)| values.iter().map(|value| vec![(*name, *value)]));
    alone.chain(TOGETHER.iter().map(|pair| pair.to_vec()))
}

const PREDICT: &str = "--no-start --format json";

fn each_spelling_is_predicted(rocr: Rocr) {
    // The oldest aborts on 0.0.0, which only a start shows.
    for row in table().filter(|row| rocr > Rocr::V5_2_3 || row[0].1 != "0.0.0") {
        let (ran, real) = (examined(rocr, THREE, PREDICT, &row), shown_by_hip(rocr, THREE, &row));
        assert_eq!(listed(&ran.json()), real, "{row:?}");
        let is_usable = real.iter().any(|gpu| gpu.contains("gfx10"));
        assert_eq!(ran.code, i32::from(!is_usable), "{row:?}: {}", ran.stdout);
    }
    for value in ["1", "0", "", "true", "1 ", "01"] {
        let (row, gpu) = ([("HSA_XNACK", value)], "gfx90a:xnack+");
        let [predicted, real] =
            [listed(&examined(rocr, gpu, PREDICT, &row).json()), shown_by_hip(rocr, gpu, &row)];
        assert_eq!(predicted[0].ends_with("xnack+"), real[0].ends_with("xnack+"), "{row:?}");
        assert!(real[0].starts_with(&predicted[0]), "{predicted:?} {real:?}");
    }
}

#[test]
#[ignore = "needs HIP and gcc"]
fn each_spelling_is_predicted_for_5_2_3() {
    each_spelling_is_predicted(Rocr::V5_2_3);
}

#[test]
#[ignore = "needs HIP and gcc"]
fn each_spelling_is_predicted_for_6_3_3() {
    each_spelling_is_predicted(Rocr::V6_3_3);
}

#[test]
#[ignore = "needs HIP and gcc"]
fn each_spelling_is_predicted_for_7_2_4() {
    each_spelling_is_predicted(Rocr::V7_2_4);
}

#[test]
#[ignore = "needs HIP"]
fn the_command_in_each_finding_mends_it() {
    let mut mended = 0;
    for row in table() {
        let document = examined(Rocr::V6_3_3, THREE, PREDICT, &row).json();
        if !headlines(&document).is_empty() {
            let after = after_the_remedy(&document, &row);
            let again = examined(Rocr::V6_3_3, THREE, PREDICT, &borrowed(&after)).json();
            assert_eq!(
                (headlines(&document).len(), headlines(&again)),
                (1, vec![]),
                "{row:?}: {document:#} {again:#}"
            );
            mended += 1;
        }
    }
    assert!(mended > 40, "{mended}");
}

/// By LLVM's tables of subtarget features.
#[test]
#[ignore = "needs HIP"]
fn an_override_is_judged_by_the_real_processor() {
    for (gpus, value, expected, says) in [
        ("gfx1031", "10.3.0", None, "runs unchanged"),
        ("gfx1030", "10.3.0", None, "changes nothing"),
        ("gfx1103", "11.0.0", Some("warning"), "11.0.2 is a sound value"),
        ("gfx1151", "11.0.0", Some("warning"), "a few instructions or hazards"),
        ("gfx1010", "10.3.0", Some("warning"), "different instructions"),
        ("gfx90a", "10.3.0", Some("error"), "`unset HSA_OVERRIDE_GFX_VERSION`"),
        ("gfx1036,gfx1100", "11.0.0", Some("error"), "gfx1100 at 0000:04:00.0 does not need it"),
        ("gfx1031,gfx90c", "10.3.0", Some("warning"), "export HSA_OVERRIDE_GFX_VERSION_1=10.3.0`"),
    ] {
        let ran = examined(Rocr::V7_2_4, gpus, PREDICT, &[(OVERRIDE, value)]);
        assert_eq!(
            headlines(&ran.json()),
            Vec::from_iter(expected.map(|it| format!("{it}[override-unsound]"))),
            "{gpus}"
        );
        assert_mentions(&ran.stdout, &[says]);
    }
    let hidden = examined(Rocr::V7_2_4, "gfx1031,gfx90c", PREDICT, &[(OVERRIDE, "10.3.0"), (HIP, "0")]);
    assert_eq!(headlines(&hidden.json()), [""; 0]);
}

#[test]
#[ignore = "needs HIP"]
fn xnack_that_the_driver_refuses_is_a_warning() {
    let asked = |gpus| examined(Rocr::V6_3_3, gpus, "", &[("HSA_XNACK", "1")]).stdout;
    assert_mentions(&asked("gfx90a:xnack+"), &["XNACK is on", "no warnings"]);
    assert_mentions(&asked("gfx90a"), &["warning[variable-ignored]", "the driver has refused"]);
    assert_mentions(
        &asked("gfx90a:xnack+,gfx1030"),
        &["warning[variable-ignored]", "a process that has gfx1030"],
    );
    assert_mentions(&asked("gfx1100"), &["has no effect", "no warnings"]);
}
