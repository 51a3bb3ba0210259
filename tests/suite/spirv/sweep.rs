//! Seeded variants of every image instruction, compared with `spirv-val`. `SPIRV_VARIANTS=N` sets how many.

use fastrand::Rng;

use super::assembler::{bytes, words};
use super::{check, oracle, recipe};

const FOR_KERNELS: &str = "TypeImage TypeSampledImage SampledImage Image ImageSampleExplicitLod ImageFetch ImageRead \
    ImageWrite ImageQueryFormat ImageQueryOrder ImageQuerySizeLod ImageQuerySize ImageQueryLevels ImageQuerySamples";

const FOR_SHADERS: &str = "ImageTexelPointer UntypedImageTexelPointerEXT ImageSampleImplicitLod ImageQueryLod \
    ImageSampleDrefImplicitLod ImageSampleDrefExplicitLod ImageSampleProjImplicitLod ImageSampleProjExplicitLod \
    ImageSampleProjDrefImplicitLod ImageSampleProjDrefExplicitLod ImageGather ImageDrefGather ImageGatherQCOM \
    ImageSparseSampleImplicitLod ImageSparseSampleExplicitLod ImageSparseSampleDrefImplicitLod \
    ImageSparseSampleDrefExplicitLod ImageSparseSampleProjImplicitLod ImageSparseSampleProjDrefExplicitLod \
    ImageSparseFetch ImageSparseGather ImageSparseDrefGather ImageSparseRead ImageSparseTexelsResident \
    ColorAttachmentReadEXT DepthAttachmentReadEXT StencilAttachmentReadEXT ImageSampleWeightedQCOM \
    ImageBoxFilterQCOM ImageBlockMatchSSDQCOM ImageBlockMatchSADQCOM ImageBlockMatchWindowSSDQCOM \
    ImageBlockMatchWindowSADQCOM ImageBlockMatchGatherSSDQCOM ImageBlockMatchGatherSADQCOM";

/// Each line is as likely as any other. `|` parts choices, `&` joins words, and `?` stands for any value.
const CHANGES: &str = "
    dim=1D|dim=3D|dim=Cube|dim=Buffer
    dim=1D|dim=3D|dim=Cube|dim=Rect|dim=Buffer|dim=SubpassData|dim=TileImageDataEXT|dim=9
    arrayed=1|arrayed=1|ms=1|ms=0|ms=1&arrayed=1|ms=1&Sample=none
    depth=1|depth=2|depth=1&result=f32|sampled=0|sampled=1|sampled=2|depth=3|arrayed=2|ms=2|sampled=3
    access=none|access=0|access=1|access=2|access=3
    texel=void|texel=f32|texel=u32|texel=i32|texel=u64|texel=i64|texel=f16|texel=f64|texel=u16|texel=bool|texel=f32x2
    format=Unknown|format=Rgba8|format=Rg16f|format=R32i|format=R32ui|format=R64ui|format=R8Snorm|format=50
    texel=u32&format=R32ui|texel=i32&format=R32i|texel=u32&format=Rgba8i|texel=i32&format=R8ui|texel=u64&format=R64i
    result=?|result=?|code=?|code=none|result=struct:u32:f32x4:u32|result=struct:u32
    coordinate=?
    extra=?|extra=?|mode=?
    subject=image|subject=sampled|subject=pointer|subject=f32|subject=sampled&split
    split|split&via=copy|split&via=select|split&via=branch|split&via=note|split&parts=images|split&parts=samplers
    split&other=depth|split&other=arrayed|split&other=ms|split&other=sampled|split&other=format|split&other=access
    select=image|phi=image|split&select=sampler|split&phi=sampler|split&phi=image|+Int64ImageEXT
    Bias|Lod|Grad|MinLod|Grad&MinLod|Lod=none|Lod&Grad|mask
    ConstOffset|Offset|ConstOffsets|Offsets|Sample
    Bias=?|Lod=?|Grad=?|Grad&dy=?|MinLod=?|ConstOffset=?|Offset=?|ConstOffsets=?|Offsets=?|ms=1&Sample=?
    SignExtend|ZeroExtend|texel=u32&SignExtend|texel=u32&ZeroExtend|texel=i32&ZeroExtend|Nontemporal|Reserved
    in=callee|in=unused|version=0|version=2|version=3|version=5
    dim=1D&-Image1D|dim=1D&-Image1D&-Sampled1D|dim=Buffer&-ImageBuffer|dim=Buffer&-ImageBuffer&-SampledBuffer";

const SHADER_CHANGES: &str = "
    MakeTexelAvailable|MakeTexelVisible|NonPrivateTexel|VolatileTexel|+VulkanMemoryModelDeviceScope
    NonPrivateTexel&MakeTexelAvailable=?|NonPrivateTexel&MakeTexelVisible=?
    model=Vertex|model=GLCompute|model=GLCompute&quads|model=TaskEXT|model=TaskEXT&quads|model=MissKHR
    model=TessellationControl|+Kernel|+Float16ImageAMD|+CooperativeMatrixNV|+BindlessTextureNV|typed
    +ImageGatherBiasLodAMD&Lod|+ImageGatherBiasLodAMD&Bias|+ImageReadWriteLodAMD&Lod|+ImageReadWriteLodAMD&Lod=?
    bare=image|bare=sampler&split|copy=image|copy=sampler&split|reuse|reuse&split|grouped
    mark=WeightTextureQCOM|mark=BlockMatchTextureQCOM|mark=BlockMatchSamplerQCOM
    result=ptr:Image:f32|result=ptr:Image:u32|result=ptr:Private:f32|result=ptr:Image:void|result=untyped:Image
    +AtomicFloat16VectorNV&format=Rg16f&result=ptr:Image:f16x2
    +AtomicFloat16VectorNV&format=Rgba16f&result=ptr:Image:f16x4
    dim=Rect&-ImageRect|dim=Cube&arrayed=1&-ImageCubeArray|ms=1&arrayed=1&-ImageMSArray|ms=1&-StorageImageMultisample
    -StorageImageReadWithoutFormat|-StorageImageWriteWithoutFormat|-ImageGatherLinearQCOM|-ImageGatherExtendedModesQCOM
    -ImageQuery|-SparseResidency|-MinLod|-ImageGatherExtended|-Int64ImageEXT|-StorageImageExtendedFormats";

const VALUES: &str = "0 1 2 3 4 5 6 7 spec 0,0 0,1 0,0,0 bool boolx4 f16 f16x2 f16x4 f32 f32x2 f32x3 f32x4 f64 f64x2 \
    u16 u16x2 u32 u32x2 u32x3 u32x4 i32 i32x2 i32x4 u64 u64x2 u64x4 ~f32 ~u32 ~u32x2 ~u32x3 array:4:u32x2 \
    array:4:i32x2 array:3:u32x2 array:4:u32x3 array:4:u64x2 array:4:f32x2 ~array:4:u32x2 \
    f32x%spec u32x%spec f32x%1 u32x%1 f32x%2 u32x%2 f32x%4";

/// Each variant changes a sound one, so that most have one fault or none, however far they are from the plain form.
fn variants(flavour: &str) -> (Vec<String>, Vec<Vec<u8>>) {
    let count = std::env::var("SPIRV_VARIANTS").map_or(3000, |count| count.parse().unwrap());
    let mut rng = Rng::with_seed(count);
    let more = |text| if matches!(flavour, "shader" | "vulkan") { text } else { "" };
    let ops = FOR_KERNELS.split(' ').chain(more(FOR_SHADERS).split_whitespace());
    let mut sound: Vec<_> = ops.map(|op| vec![format!("{flavour} {op}")]).collect();
    let lines = CHANGES.lines().skip(1).chain(more(SHADER_CHANGES).lines().skip(1));
    let changes: Vec<Vec<_>> = lines.map(|line| line.trim().split('|').collect()).collect();
    let values: Vec<_> = VALUES.split(' ').collect();
    let types: Vec<_> = values.iter().copied().filter(|it| it.starts_with(['b', 'f', 'u', 'i'])).collect();
    let variant = |_| {
        let family = rng.choice(&mut sound).unwrap();
        let parent = rng.usize(..family.len());
        let mut recipe = family[rng.usize(..=parent)].clone();
        for _ in 0..rng.u8(1..=2) {
            let line = rng.choice(&changes).unwrap();
            let change = rng.choice(line).unwrap();
            let value = rng.choice(if matches!(*change, "result=?" | "code=?") { &types } else { &values });
            recipe += &format!(" {}", change.replace('&', " ").replace('?', value.unwrap()));
        }
        let module = recipe::module(&recipe);
        if check(&module, recipe::environment(flavour)).is_ok()
            && !SELDOM_SOUND.iter().any(|it| recipe.contains(it))
        {
            family.push(recipe.clone());
        }
        (recipe, module)
    };
    (0..count).map(variant).unzip()
}

/// Changes that tend to bring faults beyond images, which would hide those of later changes.
const SELDOM_SOUND: [&str; 5] = ["version", "ptr:", "untyped:", "+Kernel", "note"];

/// Parts of `spirv-val`'s messages on faults that are not about images or structure.
const BEYOND_IMAGES: [&str; 5] = [
    "a logical pointer",
    "untyped pointers in Vulkan",
    "extension requires SPIR-V version",
    "Signedness in OpTypeInt",
    "SPV_KHR_non_semantic_info",
];

#[test]
#[ignore = "needs spirv-val"]
fn variants_get_the_verdict_of_spirv_val() {
    let mut wrong = Vec::new();
    for flavour in ["shader", "vulkan", "kernel", "opencl"] {
        let ((recipes, modules), environment) = (variants(flavour), recipe::environment(flavour));
        let (mut passed, mut refused) = (0, 0);
        for ((recipe, module), refusal) in
            recipes.iter().zip(&modules).zip(oracle::refusals(&modules, environment))
        {
            let report = check(module, environment);
            match (report.findings().first(), refusal) {
                (None, None) => passed += 1,
                (Some(_), Some(_)) => refused += 1,
                (None, Some(why)) if BEYOND_IMAGES.iter().any(|part| why.contains(part)) => {}
                (None, Some(why)) => wrong.push(format!("missed\t{recipe}\t{why}")),
                (Some(finding), None) => wrong.push(format!("refused\t{recipe}\t{finding}")),
            }
        }
        println!("{flavour}: of {}, both pass {passed} and both refuse {refused}", recipes.len());
        assert!(passed > recipes.len() / 10 && passed + refused > recipes.len() * 2 / 3, "{flavour}");
    }
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
#[ignore = "needs spirv-val"]
fn no_damaged_module_that_spirv_val_passes_is_refused() {
    let mut rng = Rng::with_seed(9);
    let (mut wrong, mut passed) = (Vec::new(), 0);
    for flavour in ["shader", "vulkan", "opencl"] {
        let environment = recipe::environment(flavour);
        let (recipes, modules) = variants(flavour);
        let sound = modules.into_iter().zip(recipes);
        let damage = |(module, recipe): (Vec<u8>, String)| {
            let mut words = words(&module);
            let (index, bound) = (rng.usize(1..words.len()), words[3]);
            let changes = [rng.u32(..=bound), rng.u32(..=bound), words[index] ^ 1 << rng.u32(..32)];
            words[index] = changes[rng.usize(..3)];
            (bytes(&words), format!("{recipe}, word {index} = {}", words[index]))
        };
        let (modules, labels): (Vec<_>, Vec<_>) =
            sound.filter(|(module, _)| check(module, environment).is_ok()).map(damage).unzip();
        for ((label, module), refusal) in
            labels.iter().zip(&modules).zip(oracle::refusals(&modules, environment))
        {
            passed += usize::from(refusal.is_none());
            if let (Some(finding), None) = (check(module, environment).findings().first(), &refusal) {
                wrong.push(format!("refused\t{label}\t{finding}"));
            }
        }
    }
    assert!(passed >= 20, "spirv-val passes only {passed} of the damaged modules");
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
}
