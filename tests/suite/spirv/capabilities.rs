//! Which capabilities a module may declare. With `UPDATE_DOCS=1` the table in `src/spirv` is rewritten.

use std::collections::BTreeSet;

use hsa_loader::Rule;
use serde_json::Value;

use super::grammar::{self, items, kind};
use super::{check, oracle, recipe};
use crate::support::{assert_is_current, assert_mentions, rules};

const HEAD: &str = "\
# Generated from SPIRV-Headers' grammar and spirv-val's verdicts by `UPDATE_DOCS=1 ci/test spirv::capabilities`.
# A version of SPIR-V, an extension or an environment, then the capabilities that it brings.
# Those of an environment with +images need ImageBasic. The last extensions are known, and bring none.
";

/// Each with its newest version of SPIR-V.
const RESTRICTING: &str = "opencl1.2=0 opencl1.2embedded=0 opencl2.0=0 opencl2.0embedded=0 opencl2.1=0 \
    opencl2.1embedded=0 opencl2.2=2 opencl2.2embedded=2 vulkan1.0=0 vulkan1.1=3 vulkan1.1spv1.4=4 vulkan1.2=5 \
    vulkan1.3=6 vulkan1.4=6";

fn environments(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split(' ').map(|pair| pair.split_once('=').unwrap())
}

/// Each capability's number, with its entry.
fn capabilities(grammar: &Value) -> impl Iterator<Item = (u64, &Value)> {
    items(&kind(grammar, "Capability")["enumerants"]).map(|it| (it["value"].as_u64().unwrap(), it))
}

fn extensions(entry: &Value) -> impl Iterator<Item = &str> {
    items(&entry["extensions"]).filter_map(Value::as_str)
}

/// A capability that is given by its number brings no extension with it.
fn declaring(capability: u64, (environment, minor): (&str, &str), more: &str) -> Vec<u8> {
    let flavour = if environment.starts_with("opencl") { "opencl" } else { "vulkan" };
    recipe::module(&format!("{flavour} TypeImage version={minor} +{capability} {more}"))
}

#[test]
#[ignore = "needs SPIRV-Headers and spirv-val"]
fn the_table_is_current() {
    let (grammar, mut pairs) = (grammar::read(), Vec::new());
    for (number, entry) in capabilities(&grammar) {
        let version = entry["version"].as_str().filter(|version| *version != "None");
        pairs.extend(version.into_iter().chain(extensions(entry)).map(|name| (name.to_string(), number)));
    }
    let numbers: Vec<_> = capabilities(&grammar).map(|(number, _)| number).collect();
    for environment in environments(RESTRICTING) {
        let [plain, with_images] = ["-ImageBasic", ""].map(|more| {
            let modules: Vec<_> =
                numbers.iter().map(|number| declaring(*number, environment, more)).collect();
            let refusals = oracle::refusals(&modules, environment.0).into_iter();
            refusals.map(|why| !why.is_some_and(|why| why.contains("is not allowed by"))).collect::<Vec<_>>()
        });
        for (index, number) in numbers.iter().enumerate().filter(|(index, _)| with_images[*index]) {
            pairs.push((format!("{}{}", environment.0, if plain[index] { "" } else { "+images" }), *number));
        }
    }
    let enumerants = items(&grammar["operand_kinds"]).flat_map(|kind| items(&kind["enumerants"]));
    let others = enumerants.chain(items(&grammar["instructions"])).flat_map(extensions);
    let others: BTreeSet<_> = others.filter(|name| pairs.iter().all(|pair| pair.0 != *name)).collect();
    let others: String = others.iter().map(|name| format!("{name}\n")).collect();
    assert_is_current(
        "src/spirv/capabilities.txt",
        &format!("{HEAD}{}{others}", grammar::rows(pairs.into_iter())),
    );
}

#[test]
#[ignore = "needs SPIRV-Headers and spirv-val"]
fn each_capability_gets_the_verdict_of_spirv_val_with_and_without_its_extensions() {
    let (grammar, mut wrong, mut refused) = (grammar::read(), Vec::new(), 0);
    let all = format!("{RESTRICTING} vulkan1.3=0 spv1.0=0 spv1.2=1 spv1.6=3 spv1.6=5 spv1.6=6 opengl4.5=0");
    for environment in environments(&all) {
        let cases = capabilities(&grammar).flat_map(|(number, entry)| {
            let with = extensions(entry).map(|name| format!("extension={name}"));
            with.chain([String::new()]).map(move |more| (number, more))
        });
        let (cases, modules): (Vec<_>, Vec<_>) =
            cases.map(|case| (case.clone(), declaring(case.0, environment, &case.1))).unzip();
        for ((case, module), why) in cases.iter().zip(&modules).zip(oracle::refusals(&modules, environment.0))
        {
            let is_refused =
                rules(check(module, environment.0).findings()).contains(&Rule::SPIRV_CAPABILITY_NOT_ALLOWED);
            let is_due = why.as_ref().is_some_and(|why| {
                why.contains("is not allowed by") || why.contains("operand of Capability")
            });
            refused += usize::from(is_refused);
            if (is_refused && why.is_none()) || (is_due && !is_refused) {
                wrong.push(format!("{environment:?} {case:?}: {why:?}"));
            }
        }
    }
    assert!(
        wrong.is_empty() && refused > 1000,
        "{refused} refused, {} differ:\n{}",
        wrong.len(),
        wrong.join("\n")
    );
}

#[test]
#[ignore = "needs SPIRV-Headers and spirv-val"]
fn each_capability_implies_shader_where_it_does_for_spirv_val() {
    let grammar = grammar::read();
    let recipe = |(number, entry)| {
        let extension = extensions(entry).next().map(|name| format!("extension={name}"));
        format!("kernel TypeImage format=Rgba8 +{number} {}", extension.unwrap_or_default())
    };
    let recipes: Vec<_> = capabilities(&grammar).map(recipe).collect();
    let modules: Vec<_> = recipes.iter().map(|recipe| recipe::module(recipe)).collect();
    for ((recipe, module), why) in recipes.iter().zip(&modules).zip(oracle::refusals(&modules, "spv1.6")) {
        if why.as_ref().is_none_or(|why| why.contains("of TypeImage")) {
            assert_eq!(check(module, "spv1.6").is_ok(), why.is_none(), "{recipe}: {why:?}");
        }
    }
}

#[test]
fn an_unknown_extension_may_bring_a_capability() {
    let report =
        check(&recipe::module("shader TypeImage +SubgroupBallotKHR extension=SPV_KHR_future"), "spv1.6");
    assert_eq!(report.findings(), []);
    assert_mentions(&report.not_checked().join("\n"), &["unknown extension"]);
}
