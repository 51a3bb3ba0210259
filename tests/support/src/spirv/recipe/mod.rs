//! Builds a module around one image instruction, from a line such as `vulkan ImageRead dim=3D Lod=u32 -Image1D`.
//!
//! The first word is `shader`, `kernel`, `opencl` or `vulkan`, and the second the opcode. Each later word sets
//! a part, adds an image operand, or adds or removes a capability. What is not set is chosen to suit the rest.

mod body;
mod frame;
mod subject;

use std::collections::HashMap;

use super::assembler::Assembler;

/// In the order of their bits, with the capability that each needs.
const OPERANDS: [(&str, &str); 17] = [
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

pub fn environment(recipe: &str) -> &'static str {
    match recipe.split(' ').next() {
        Some("opencl") => "opencl2.2",
        Some("vulkan") => "vulkan1.3",
        _ => "spv1.6",
    }
}

pub fn module(recipe: &str) -> Vec<u8> {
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
