//! Builds a module around one image instruction, from a line such as `vulkan ImageRead dim=3D Lod=u32 -Image1D`.
//!
//! The first word is `shader`, `kernel`, `opencl` or `vulkan`, and the second the opcode. Each later word sets
//! a part, adds an image operand, or adds or removes a capability. What is not set is chosen to suit the rest.

use std::collections::HashMap;

use spirv::{Decoration, ExecutionMode, Op, StorageClass};

use super::assembler::{Assembler, instruction, number, string};

/// In the order of their bits, with the capability that each needs.
pub(super) const OPERANDS: [(&str, &str); 17] = [
    ("Bias", ""),
    ("Lod", ""),
    ("Grad", ""),
    ("ConstOffset", ""),
    ("Offset", "ImageGatherExtended"),
    ("ConstOffsets", "ImageGatherExtended"),
    ("Sample", ""),
    ("MinLod", "MinLod"),
    ("MakeTexelAvailable", "VulkanMemoryModel"),
    ("MakeTexelVisible", "VulkanMemoryModel"),
    ("NonPrivateTexel", "VulkanMemoryModel"),
    ("VolatileTexel", "VulkanMemoryModel"),
    ("SignExtend", ""),
    ("ZeroExtend", ""),
    ("Nontemporal", ""),
    ("Reserved", ""),
    ("Offsets", ""),
];

pub(super) fn environment(recipe: &str) -> &'static str {
    match recipe.split(' ').next() {
        Some("opencl") => "opencl2.2",
        Some("vulkan") => "vulkan1.3",
        _ => "spv1.6",
    }
}

pub(super) fn module(recipe: &str) -> Vec<u8> {
    let words: Vec<_> = recipe.split_whitespace().collect();
    let settings = words[2..].iter().map(|word| word.split_once('=').unwrap_or((word, ""))).collect();
    let recipe = Recipe { flavour: words[0], op: words[1], settings };
    Builder { recipe: &recipe, out: Assembler::default(), variables: Vec::new(), decorations: Vec::new() }
        .build()
}

struct Recipe<'a> {
    flavour: &'a str,
    op: &'a str,
    settings: HashMap<&'a str, &'a str>,
}

impl Recipe<'_> {
    fn get(&self, key: &str, default: &str) -> String {
        self.settings.get(key).copied().filter(|value| !value.is_empty()).unwrap_or(default).into()
    }

    fn has(&self, key: &str) -> bool {
        self.settings.contains_key(key)
    }

    /// Whether the opcode's name has one of these parts.
    fn is(&self, parts: &str) -> bool {
        parts.split('|').any(|part| self.op.contains(part))
    }

    fn is_kernel(&self) -> bool {
        matches!(self.flavour, "kernel" | "opencl")
    }

    fn has_sampler(&self) -> bool {
        self.op == "Image" || self.is("Lod|Gather|QCOM|SampledImage") && !self.is("SizeLod")
    }

    fn dim(&self) -> String {
        self.get("dim", if self.is("ColorAttachment") { "TileImageDataEXT" } else { "2D" })
    }

    fn axes(&self) -> usize {
        match &self.dim()[..] {
            "1D" | "Buffer" => 1,
            "3D" | "Cube" => 3,
            _ => 2,
        }
    }

    fn layers(&self) -> usize {
        usize::from(self.get("arrayed", "0") == "1")
    }

    fn texel(&self) -> String {
        self.get("texel", if self.is_kernel() { "void" } else { "f32" })
    }

    fn coordinate(&self) -> String {
        let count = match self.axes() + self.layers() + usize::from(self.is("Proj")) {
            4.. if !self.has_sampler() && self.dim() == "Cube" => 3,
            count => count.min(4),
        };
        self.get("coordinate", &format!("{}x{count}", if self.has_sampler() { "f32" } else { "u32" }))
    }

    fn result(&self) -> String {
        let scalar = self.texel().replace("void", "f32");
        let scalar = scalar.split('x').next().unwrap();
        let extents = if self.dim() == "Cube" { 2 } else { self.axes() } + self.layers();
        let default = match self.op {
            "ImageQueryLod" => "f32x2".into(),
            "ImageSparseTexelsResident" => return self.get("result", "bool"),
            "ImageTexelPointer" => format!("ptr:Image:{scalar}"),
            "UntypedImageTexelPointerEXT" => "untyped:Image".into(),
            _ if self.is("QuerySize") => format!("u32x{extents}"),
            _ if self.is("Query|Stencil") => "u32".into(),
            _ if self.is("Dref|Depth") && !self.is("Gather") => scalar.into(),
            _ => format!("{scalar}x4"),
        };
        let result = self.get("result", &default);
        match self.get("code", "u32") {
            code if self.is("Sparse") && code != "none" && !result.contains(':') => {
                format!("struct:{code}:{result}")
            }
            _ => result,
        }
    }
}

struct Builder<'a> {
    recipe: &'a Recipe<'a>,
    out: Assembler,
    variables: Vec<u32>,
    decorations: Vec<u32>,
}

impl Builder<'_> {
    fn image_type(&mut self, changed: &str) -> u32 {
        let recipe = self.recipe;
        let (dim, texel, is_query) = (recipe.dim(), recipe.texel(), recipe.is("Query"));
        let is_storage =
            recipe.is("Read|Write|Pointer") || recipe.op == "ImageQuerySize" || dim.contains("Data");
        let sampled = if recipe.is_kernel() && !recipe.is("Fetch") { 0 } else { 1 + u32::from(is_storage) };
        let mut parameters =
            [("depth", 0), ("arrayed", 0), ("ms", recipe.is("Samples").into()), ("sampled", sampled)]
                .map(|(key, default)| {
                    recipe.get(key, &default.to_string()).parse::<u32>().unwrap() ^ u32::from(key == changed)
                })
                .to_vec();
        let format = recipe.get("format", if recipe.is("Pointer") { "R32f" } else { "Unknown" });
        let format = number("Format", if changed == "format" { "Rgba32f" } else { &format });
        parameters.push(format);
        let access = recipe.get("access", if recipe.is_kernel() { "0" } else { "none" });
        parameters.extend(access.parse::<u32>().ok().map(|access| access ^ u32::from(changed == "access")));
        let needs = [
            (dim == "1D", "Sampled1D Image1D"),
            (dim == "Buffer", "SampledBuffer ImageBuffer"),
            (dim == "Rect", "SampledRect ImageRect"),
            (dim == "SubpassData", "InputAttachment"),
            (dim == "TileImageDataEXT", "TileImageColorReadAccessEXT"),
            (dim == "Cube" && parameters[1] == 1, "ImageCubeArray"),
            (parameters[2] == 1 && !recipe.is_kernel(), "StorageImageMultisample ImageMSArray"),
            (format != 0 && !recipe.is_kernel(), "StorageImageExtendedFormats"),
            (matches!(format, 40 | 41) && !recipe.is_kernel(), "Int64ImageEXT"),
            (is_query && !recipe.is_kernel(), "ImageQuery"),
        ];
        needs.iter().filter(|need| need.0).for_each(|need| self.out.need(need.1));
        let dim = dim.parse().unwrap_or_else(|_| number("Dim", &format!("Dim{dim}")));
        let head = [self.out.type_named(&texel), dim];
        self.out.declare(Op::TypeImage, None, &[&head, &parameters[..]].concat())
    }

    fn variable(&mut self, pointee: u32, marks: &[&str]) -> u32 {
        let (class, id) = (StorageClass::UniformConstant as u32, self.out.id());
        self.out.declarations = if self.recipe.is("Untyped") && !self.recipe.has("typed") {
            let pointer = self.out.type_named("untyped:UniformConstant");
            [&self.out.declarations[..], &instruction(Op::UntypedVariableKHR, &[pointer, id, class, pointee])]
                .concat()
        } else {
            let pointer = self.out.declare(Op::TypePointer, None, &[class, pointee]);
            [&self.out.declarations[..], &instruction(Op::Variable, &[pointer, id, class])].concat()
        };
        if self.recipe.flavour == "vulkan" {
            for decoration in [Decoration::DescriptorSet, Decoration::Binding] {
                self.decorations.extend(instruction(Op::Decorate, &[id, decoration as u32, id]));
            }
        }
        for mark in marks {
            self.decorations.extend(instruction(Op::Decorate, &[id, number("Decoration", mark)]));
        }
        self.variables.push(id);
        id
    }

    fn load(&mut self, part: &str, pointee: u32, marks: &[&str]) -> u32 {
        let is_bare = self.recipe.get("bare", "") == part;
        let variable = self.variable(pointee, if is_bare { &[] } else { marks });
        let loaded = self.out.compute(Op::Load, pointee, &[variable]);
        if self.recipe.get("copy", "") == part {
            self.out.compute(Op::CopyObject, pointee, &[loaded])
        } else {
            loaded
        }
    }

    /// Loaded whole, or with `split` joined from an image and a sampler.
    fn sampled_image(&mut self, marks: &[&str]) -> u32 {
        let (recipe, image_type) = (self.recipe, self.image_type(""));
        let pair_type = self.out.declare(Op::TypeSampledImage, None, &[image_type]);
        if !recipe.has("split") && recipe.op != "SampledImage" {
            return self.load("image", pair_type, marks);
        }
        let (for_sampler, for_image): (Vec<_>, Vec<_>) =
            marks.iter().partition(|mark| mark.contains("Sampler"));
        let given_type = self.image_type(&recipe.get("other", ""));
        let sampler_type = self.out.type_named("sampler");
        let parts =
            [self.load("image", given_type, &for_image), self.load("sampler", sampler_type, &for_sampler)];
        let parts = match &recipe.get("parts", "")[..] {
            "images" => [parts[0]; 2],
            "samplers" => [parts[1]; 2],
            _ => parts,
        };
        let pair = self.out.compute(Op::SampledImage, pair_type, &parts);
        match &recipe.get("via", "")[..] {
            "copy" => self.out.compute(Op::CopyObject, pair_type, &[pair]),
            "select" => {
                let condition = self.out.value("bool");
                self.out.compute(Op::Select, pair_type, &[condition, pair, pair])
            }
            "branch" => {
                let label = self.out.id();
                self.out.emit(Op::Branch, &[label]);
                self.out.emit(Op::Label, &[label]);
                pair
            }
            _ => pair,
        }
    }

    fn subject(&mut self) -> u32 {
        let recipe = self.recipe;
        let (image_type, mark) = (self.image_type(""), recipe.get("mark", ""));
        let marks: Vec<_> = mark.split_terminator(',').collect();
        let default = if recipe.is("Pointer") {
            "pointer"
        } else if recipe.has_sampler() {
            "sampled"
        } else {
            "image"
        };
        if !marks.is_empty() {
            self.out.need("TextureSampleWeightedQCOM TextureBlockMatchQCOM TextureBlockMatch2QCOM");
        }
        match &recipe.get("subject", default)[..] {
            "pointer" => self.variable(image_type, &marks),
            "sampled" => self.sampled_image(&marks),
            "image" => self.load("image", image_type, &marks),
            value => self.out.value(value),
        }
    }

    fn values(&mut self, keys: &[(&str, &str)]) -> Vec<u32> {
        keys.iter().map(|(key, default)| self.out.value(&self.recipe.get(key, default))).collect()
    }

    fn image_operands(&mut self) -> Vec<u32> {
        let recipe = self.recipe;
        let (floats, integers) = (format!("f32x{}", recipe.axes()), format!("u32x{}", recipe.axes()));
        let mut operands = vec![0];
        for (bit, (name, capability)) in OPERANDS.into_iter().enumerate() {
            let is_needed = name == "Lod" && recipe.is("Explicit") && !recipe.has("Grad")
                || name == "Sample" && recipe.get("ms", "0") == "1";
            if recipe.get(name, "") == "none" || !(recipe.has(name) || is_needed) {
                continue;
            }
            operands[0] |= 1 << bit;
            self.out.need(capability);
            operands.extend(match name {
                "Lod" if !recipe.has_sampler() => self.values(&[(name, "u32")]),
                "Bias" | "Lod" | "MinLod" => self.values(&[(name, "f32")]),
                "Grad" => self.values(&[(name, &floats), ("dy", &floats)]),
                "ConstOffset" | "Offset" => self.values(&[(name, &integers)]),
                "ConstOffsets" | "Offsets" => self.values(&[(name, "array:4:u32x2")]),
                "Sample" | "MakeTexelAvailable" | "MakeTexelVisible" => self.values(&[(name, "5")]),
                _ => vec![],
            });
        }
        if operands == [0] && !recipe.has("mask") && !recipe.is("Explicit") { vec![] } else { operands }
    }

    /// The operands of an instruction of SPV_QCOM_image_processing.
    fn processing(&mut self) -> Vec<u32> {
        let recipe = self.recipe;
        self.out.need(
            "TextureSampleWeightedQCOM TextureBoxFilterQCOM TextureBlockMatchQCOM TextureBlockMatch2QCOM",
        );
        let marks = ["WeightTextureQCOM", "BlockMatchTextureQCOM", "BlockMatchSamplerQCOM"];
        let (floats, integers) = (self.out.value("f32x2"), self.out.value("u32x2"));
        let marks = &marks[if recipe.is("Weighted") {
            0..1
        } else if recipe.is("Window") {
            1..3
        } else {
            1..2
        }];
        let operands = match recipe.op {
            "ImageBoxFilterQCOM" => vec![self.subject(), floats, floats],
            "ImageSampleWeightedQCOM" => vec![self.subject(), floats, self.sampled_image(marks)],
            _ => vec![self.sampled_image(marks), integers, self.sampled_image(marks), integers, integers],
        };
        if recipe.has("reuse") {
            let result = self.out.type_named("f32x4");
            self.out.compute(Op::ImageSampleImplicitLod, result, &[operands[2], floats]);
        }
        operands
    }

    fn body(&mut self) {
        let (recipe, op) = (self.recipe, number("Op", self.recipe.op));
        let (coordinate, texel) = (recipe.coordinate(), recipe.result());
        let coordinate = ("coordinate", &coordinate[..]);
        let sample: &[_] = if recipe.has("extra") { &[("extra", "0")] } else { &[] };
        let (mut operands, rest): (_, &[_]) = match recipe.op {
            "TypeImage" => {
                self.image_type("");
                return;
            }
            "TypeSampledImage" | "SampledImage" => {
                self.subject();
                return;
            }
            "Image" => {
                let (pair, image_type) = (self.subject(), self.image_type(&recipe.get("other", "")));
                let result = if recipe.has("result") { self.out.type_named(&texel) } else { image_type };
                self.out.compute(op, result, &[pair]);
                return;
            }
            "ImageSparseTexelsResident" => (vec![], &[("extra", "0")]),
            "DepthAttachmentReadEXT" | "StencilAttachmentReadEXT" => (vec![], sample),
            "ColorAttachmentReadEXT" => (vec![self.subject()], sample),
            "ImageGatherQCOM" => (vec![self.subject()], &[coordinate, ("extra", "0"), ("mode", "0")]),
            _ if recipe.is("QCOM") => (self.processing(), &[]),
            "UntypedImageTexelPointerEXT" => {
                (vec![self.image_type(""), self.subject()], &[coordinate, ("extra", "0")])
            }
            "ImageWrite" => (vec![self.subject()], &[coordinate, ("result", &texel)]),
            "ImageQuerySizeLod" => (vec![self.subject()], &[("extra", "0")]),
            _ if recipe.is("Query") && !recipe.is("Lod") => (vec![self.subject()], &[]),
            _ if recipe.is("Dref") => (vec![self.subject()], &[coordinate, ("extra", "f32")]),
            _ if recipe.is("Gather|Pointer") => (vec![self.subject()], &[coordinate, ("extra", "0")]),
            _ => (vec![self.subject()], &[coordinate]),
        };
        operands.extend(self.values(rest));
        if !recipe.is("Query|Pointer|Attachment|Resident|QCOM") || recipe.op == "ImageGatherQCOM" {
            operands.extend(self.image_operands());
        }
        if recipe.op == "ImageWrite" {
            self.out.emit(op, &operands);
        } else {
            let result = self.out.type_named(&texel);
            self.out.compute(op, result, &operands);
        }
    }

    fn build(mut self) -> Vec<u8> {
        let recipe = self.recipe;
        let void = self.out.type_named("void");
        let signature = self.out.declare(Op::TypeFunction, None, &[void]);
        let function = |builder: &mut Self, body: &dyn Fn(&mut Self)| {
            let (id, label) = (builder.out.compute(Op::Function, void, &[0, signature]), builder.out.id());
            builder.out.emit(Op::Label, &[label]);
            body(builder);
            builder.out.emit(Op::Return, &[]);
            builder.out.emit(Op::FunctionEnd, &[]);
            id
        };
        let inner = function(&mut self, &Self::body);
        let main = match &recipe.get("in", "main")[..] {
            "callee" => {
                function(&mut self, &|builder| _ = builder.out.compute(Op::FunctionCall, void, &[inner]))
            }
            "unused" => function(&mut self, &|_| ()),
            _ => inner,
        };
        let minor =
            recipe.get("version", if recipe.flavour == "opencl" { "2" } else { "6" }).parse().unwrap();
        let entry_point = self.entry_point(main, minor);
        self.settle_capabilities();
        let model = match recipe.is_kernel() {
            _ if self.out.capabilities.contains("VulkanMemoryModel") => [0, 3],
            true => [2, 2],
            false => [0, 1],
        };
        self.out
            .finish(minor, &[instruction(Op::MemoryModel, &model), entry_point, self.decorations].concat())
    }

    fn entry_point(&mut self, main: u32, minor: u32) -> Vec<u32> {
        use ExecutionMode::*;
        let model = self.recipe.get("model", if self.recipe.is_kernel() { "Kernel" } else { "Fragment" });
        let interface = if minor >= 4 { &self.variables[..] } else { &[] };
        let head = [&[number("Model", &model), main], &string("main")[..], interface].concat();
        let size = vec![LocalSize as u32, 2, 2, 1];
        let (capability, mut modes) = match &model[..] {
            "Fragment" => ("", vec![vec![OriginUpperLeft as u32]]),
            "GLCompute" => ("", vec![size]),
            "TaskEXT" => ("MeshShadingEXT", vec![size]),
            "TessellationControl" => ("Tessellation", vec![]),
            "MissKHR" => ("RayTracingKHR", vec![]),
            _ => ("", vec![]),
        };
        self.out.need(capability);
        if self.recipe.has("quads") && matches!(&model[..], "GLCompute" | "TaskEXT") {
            self.out.need("ComputeDerivativeGroupQuadsKHR");
            modes.push(vec![DerivativeGroupQuadsKHR as u32]);
        }
        let modes =
            modes.iter().flat_map(|mode| instruction(Op::ExecutionMode, &[&[main], &mode[..]].concat()));
        instruction(Op::EntryPoint, &head).into_iter().chain(modes).collect()
    }

    fn settle_capabilities(&mut self) {
        let recipe = self.recipe;
        let needs = [
            (recipe.is_kernel(), "Kernel Addresses ImageBasic"),
            (!recipe.is_kernel(), "Shader StorageImageReadWithoutFormat StorageImageWriteWithoutFormat"),
            (recipe.is("Sparse"), "SparseResidency"),
            (recipe.is("Untyped"), "DescriptorHeapEXT"),
            (recipe.is("Depth"), "TileImageDepthReadAccessEXT"),
            (recipe.is("Stencil"), "TileImageStencilReadAccessEXT"),
            (recipe.is("ImageGatherQCOM"), "ImageGatherLinearQCOM ImageGatherExtendedModesQCOM"),
        ];
        needs.iter().filter(|need| need.0).for_each(|need| self.out.need(need.1));
        recipe.settings.keys().filter_map(|key| key.strip_prefix('+')).for_each(|added| self.out.need(added));
        self.out.capabilities.retain(|capability| !recipe.has(&format!("-{capability}")));
    }
}
