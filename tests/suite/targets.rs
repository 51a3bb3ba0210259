use hsa_loader::Target;

fn target(text: &str) -> Target {
    text.parse().unwrap()
}

#[test]
fn pasted_forms_give_the_canonical_target() {
    for (pasted, canonical) in [
        (" GFX90A\r\n", "gfx90a"),
        ("gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-"),
        ("'gfx90a : xnack+'", "gfx90a:xnack+"),
        ("amdgcn-amd-amdhsa--gfx11-generic", "gfx11-generic"),
        ("hipv4-amdgcn-amd-amdhsa-unknown-gfx942:xnack-", "gfx942:xnack-"),
        ("amdgcn-amd-amdhsa--gfx906+xnack+sram-ecc", "gfx906:sramecc+:xnack+"),
        ("--offload-arch=gfx1400", "gfx1400"),
    ] {
        assert_eq!(target(pasted).to_string(), canonical);
    }
    assert!(!target("gfx1400").processor().is_known());
}

#[test]
fn what_is_not_a_target_is_refused() {
    for text in [
        "",
        "sm_90",
        "gfx",
        "gfx9",
        "gfx90a:xnack",
        "gfx90a:xnack+:xnack-",
        "gfx90a:wave+",
        "gfx90é",
        "gfx1100:xnack+",
    ] {
        assert!(text.parse::<Target>().is_err(), "{text}");
    }
}

#[test]
fn code_runs_on_its_processor_or_family_when_stated_features_agree() {
    for (code, device, runs) in [
        ("gfx906", "gfx908", false),
        ("gfx90a", "gfx90a:sramecc+:xnack-", true),
        ("gfx90a:xnack+", "gfx90a:sramecc+:xnack-", false),
        ("gfx90a:xnack+", "gfx90a", true),
        ("gfx90a:sramecc-", "gfx90a:sramecc+:xnack-", false),
        ("gfx9-generic", "gfx90c", true),
        ("gfx9-generic", "gfx90a", false),
        ("gfx9-4-generic", "gfx950", true),
        ("gfx12-generic", "gfx1250", false),
        ("gfx1100", "gfx11-generic", false),
    ] {
        assert_eq!(target(code).runs_on(target(device)), runs, "{code} on {device}");
    }
}
