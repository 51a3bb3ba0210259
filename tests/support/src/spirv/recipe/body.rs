//! The instruction itself.

use spirv::Op;

use super::{Builder, OPERANDS};
use crate::spirv::assembler::number;

impl Builder<'_> {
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

    pub(super) fn body(&mut self) {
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
}
