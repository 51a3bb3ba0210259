//! Pairs of modules on either side of an image rule. `recipe` explains the notation.

use hsa_loader::Rule;

use super::{check, oracle, recipe};
use crate::support::{assert_mentions, rules};

/// Each line has what two recipes share, then what makes it fail, then what makes it pass.
pub(super) const CASES: [(Rule, &str); 5] = [
    (
        Rule::SPIRV_IMAGE_TYPE_INVALID,
        "shader TypeImage | texel=bool | texel=void
        shader TypeImage | depth=3 | depth=2
        shader TypeImage | dim=9 | dim=3D
        shader TypeImage dim=SubpassData | sampled=1 | sampled=2
        shader TypeImage dim=SubpassData | format=Rgba8 | arrayed=1
        shader TypeImage dim=TileImageDataEXT | depth=1 | ms=1
        shader TypeSampledImage | sampled=2 | sampled=0
        shader TypeSampledImage dim=Buffer | version=6 | version=5
        opencl TypeImage | texel=f32 | texel=void
        opencl TypeImage | access=none | access=1
        opencl TypeImage arrayed=1 | dim=3D | dim=1D
        opencl TypeImage | ms=1 | depth=1
        vulkan TypeImage | texel=f16 | texel=u64
        vulkan TypeImage | sampled=0 | sampled=2
        vulkan TypeImage format=R32ui | texel=f32 | texel=u32
        vulkan TypeImage format=R64ui | texel=u32 | texel=u64",
    ),
    (
        Rule::SPIRV_IMAGE_INSTRUCTION_INVALID,
        "shader SampledImage | other=arrayed | other=depth
        shader SampledImage | parts=images |
        shader SampledImage | via=select | via=copy
        shader SampledImage | via=note |
        shader ImageSampleImplicitLod split | via=branch |
        shader ImageRead select=image | | +BindlessTextureNV
        kernel ImageRead | select=image | phi=image
        shader ImageRead | phi=image | copy=image
        shader SampledImage phi=sampler | | +BindlessTextureNV
        kernel ImageSampleExplicitLod phi=image | | split
        shader ImageRead | coordinate=u32x%spec | coordinate=u32x%2
        shader ImageRead dim=1D | coordinate=u32x%spec | result=f32x%spec
        shader ImageFetch | result=f32x%spec | result=f32x%4
        shader ImageRead dim=SubpassData | coordinate=~u32x2 | coordinate=u32x2
        shader Image | other=depth |
        shader ImageSampleImplicitLod | result=f32x3 |
        shader ImageSampleImplicitLod result=u32x4 | texel=f32 | texel=void
        shader ImageSampleImplicitLod | subject=image |
        shader ImageSampleImplicitLod arrayed=1 | coordinate=f32x2 | coordinate=f32x4
        shader ImageSampleImplicitLod model=Vertex | in=callee | in=unused
        shader ImageSampleImplicitLod model=GLCompute | | quads
        kernel ImageSampleExplicitLod | coordinate=u64x2 | coordinate=u32x2
        shader ImageSampleProjExplicitLod | dim=Cube | dim=3D
        shader ImageSampleProjDrefImplicitLod | arrayed=1 |
        shader ImageSampleDrefExplicitLod | extra=f64 |
        vulkan ImageSampleDrefExplicitLod | dim=3D | dim=Cube
        shader ImageFetch | dim=Cube | dim=Buffer
        shader ImageFetch | sampled=2 | ms=1
        shader ImageGather | dim=3D | dim=Rect
        vulkan ImageGather | extra=~u32 | extra=spec
        shader ImageDrefGather | texel=void |
        shader ImageRead | sampled=1 | sampled=0
        shader ImageRead dim=SubpassData | model=Vertex |
        vulkan ImageRead dim=SubpassData | coordinate=0,1 | coordinate=0,0
        vulkan ImageRead dim=SubpassData | coordinate=0,0,0 | coordinate=u32x2
        vulkan ImageRead | result=f32x2 |
        opencl ImageRead depth=1 | result=f32x4 | result=f32
        shader ImageWrite | result=u32x4 | result=f32
        shader ImageWrite | dim=SubpassData |
        shader ImageSparseFetch | code=f32 | code=i32
        shader ImageSparseRead | code=none |
        shader ImageSparseTexelsResident | result=u32 |
        shader ImageTexelPointer | extra=1 | extra=1 ms=1
        shader ImageTexelPointer | coordinate=u32x3 | dim=Cube arrayed=1
        shader ImageTexelPointer | result=ptr:Private:f32 |
        vulkan ImageTexelPointer | format=Rgba8 |
        shader UntypedImageTexelPointerEXT | typed |
        kernel ImageQueryOrder | result=f32 |
        shader ImageQuerySize sampled=1 | | dim=Buffer
        shader ImageQuerySizeLod dim=Cube | result=u32x3 | result=u32x2
        vulkan ImageQueryLevels | sampled=2 |
        shader ImageQuerySamples | ms=0 |
        shader ImageQueryLod | model=Vertex |
        shader ColorAttachmentReadEXT | dim=2D |
        shader StencilAttachmentReadEXT | extra=f32 | extra=1
        shader ImageGatherQCOM | mode=4 | mode=3
        shader ImageSampleWeightedQCOM grouped | bare=image |
        shader ImageFetch mark=WeightTextureQCOM | grouped | bare=image
        shader ImageBlockMatchSADQCOM split | copy=image | copy=sampler
        shader ImageBlockMatchWindowSSDQCOM split | bare=sampler |
        shader ImageBlockMatchGatherSADQCOM | reuse |",
    ),
    (
        Rule::SPIRV_IMAGE_OPERAND_INVALID,
        "shader ImageSampleImplicitLod | Lod | Bias
        shader ImageSampleImplicitLod Bias | dim=Rect | dim=Cube
        shader ImageSampleImplicitLod | Reserved | Nontemporal
        shader ImageSampleImplicitLod Nontemporal | version=5 |
        shader ImageSampleExplicitLod Grad | Lod | MinLod
        shader ImageSampleExplicitLod Lod | MinLod |
        shader ImageSampleExplicitLod Grad | dy=f32x3 | dim=3D
        shader ImageFetch | Lod=f32 | Lod=u32
        shader ImageFetch | ConstOffset=~u32x2 | Offset=~u32x2
        shader ImageFetch ConstOffset | Offset |
        shader ImageFetch | Sample | Sample ms=1
        shader ImageFetch ms=1 | Sample=none |
        shader ImageFetch | SignExtend | SignExtend texel=u32
        shader ImageGather | ConstOffsets=array:3:u32x2 | ConstOffsets
        shader ImageGather Offset | dim=Cube |
        shader ImageGather Bias | | +ImageGatherBiasLodAMD
        shader ImageWrite Lod | | +ImageReadWriteLodAMD
        shader ImageWrite MakeTexelAvailable | | NonPrivateTexel
        shader ImageRead NonPrivateTexel | MakeTexelAvailable | MakeTexelVisible
        shader ImageRead NonPrivateTexel | MakeTexelVisible=9 | MakeTexelVisible=2
        vulkan ImageRead NonPrivateTexel MakeTexelVisible=2 | | model=GLCompute
        vulkan ImageRead format=R32i texel=u32 | | SignExtend
        vulkan ImageFetch | Offset | ConstOffset
        opencl ImageSampleExplicitLod | ConstOffset |
        opencl ImageWrite | mask |",
    ),
    (
        Rule::SPIRV_CAPABILITY_MISSING,
        "kernel ImageRead dim=1D -Image1D | -Sampled1D |
        kernel TypeImage +Int64ImageEXT | format=Rgba8 | format=R64ui
        shader ImageRead dim=1D | -Image1D | -Sampled1D
        shader ImageWrite dim=Cube arrayed=1 | -ImageCubeArray |
        shader TypeImage ms=1 -StorageImageMultisample | sampled=2 | sampled=1
        vulkan ImageWrite -StorageImageWriteWithoutFormat | | format=Rgba8
        shader ImageSampleImplicitLod MinLod | -MinLod |
        shader ImageGatherQCOM -ImageGatherLinearQCOM | mode=0 | mode=1",
    ),
    (
        Rule::SPIRV_CAPABILITY_NOT_ALLOWED,
        "vulkan TypeImage | +Kernel | +Int64
        opencl TypeImage | +Int64Atomics | +Float64
        shader TypeImage +GroupNonUniform | version=2 | version=3
        shader TypeImage +SubgroupBallotKHR | | extension=SPV_KHR_shader_ballot",
    ),
];

/// The rule, and the failing and the passing recipe.
fn cases() -> impl Iterator<Item = (Rule, [String; 2])> {
    CASES.into_iter().flat_map(|(rule, lines)| {
        lines.lines().map(move |line| {
            let parts: Vec<_> = line.split('|').map(str::trim).collect();
            (rule, [1, 2].map(|side| format!("{} {}", parts[0], parts[side])))
        })
    })
}

#[test]
fn each_case_fails_by_its_rule_and_its_neighbour_passes() {
    for (rule, recipes) in cases() {
        let [failing, passing] =
            recipes.each_ref().map(|recipe| check(&recipe::module(recipe), recipe::environment(recipe)));
        assert_eq!(rules(failing.findings()), [rule], "{}\n{failing}", recipes[0]);
        assert_eq!(passing.findings(), [], "{}", recipes[1]);
    }
}

#[test]
#[ignore = "needs spirv-val"]
fn spirv_val_agrees_on_each_case() {
    for (_, recipes) in cases() {
        let modules = recipes.each_ref().map(|recipe| recipe::module(recipe));
        let refusals = oracle::refusals(&modules, recipe::environment(&recipes[0]));
        assert!(refusals[0].is_some() && refusals[1].is_none(), "{recipes:?}: {refusals:?}");
    }
}

#[test]
fn a_finding_names_the_instruction_its_kernel_and_both_types() {
    let module = recipe::module("kernel ImageRead dim=3D coordinate=u32x2");
    let report = check(&module, "spv1.6");
    let [finding] = report.findings() else { panic!("{report}") };
    assert_mentions(finding.message(), &["= OpImageRead", "a 2-vector of 32-bit integers", "3 or more"]);
    assert_eq!((finding.kernel(), module[finding.offset().unwrap() as usize]), (Some("main"), 98));
}
