//! The image that the instruction works on.

use spirv::{Decoration, Op, StorageClass};

use super::Builder;
use crate::spirv::assembler::{instruction, number};

impl Builder<'_> {
    pub(super) fn image_type(&mut self, changed: &str) -> u32 {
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
            let target = if self.recipe.has("grouped") { self.out.id() } else { id };
            self.decorations.extend(instruction(Op::Decorate, &[target, number("Decoration", mark)]));
            if target != id {
                self.decorations.extend(instruction(Op::DecorationGroup, &[target]));
                self.decorations.extend(instruction(Op::GroupDecorate, &[target, id]));
            }
        }
        self.variables.push(id);
        id
    }

    fn load(&mut self, part: &str, pointee: u32, marks: &[&str]) -> u32 {
        let is_bare = self.recipe.get("bare", "") == part;
        let variable = self.variable(pointee, if is_bare { &[] } else { marks });
        let loaded = self.out.compute(Op::Load, pointee, &[variable]);
        match ["copy", "select", "phi"].into_iter().find(|way| self.recipe.get(way, "") == part) {
            Some("copy") => self.out.compute(Op::CopyObject, pointee, &[loaded]),
            Some("select") => {
                let condition = self.out.value("bool");
                self.out.compute(Op::Select, pointee, &[condition, loaded, loaded])
            }
            Some(_) => {
                let [from, to] = [self.out.id(), self.out.id()];
                for label in [from, to] {
                    self.out.emit(Op::Branch, &[label]);
                    self.out.emit(Op::Label, &[label]);
                }
                self.out.compute(Op::Phi, pointee, &[loaded, from])
            }
            None => loaded,
        }
    }

    /// Loaded whole, or with `split` joined from an image and a sampler.
    pub(super) fn sampled_image(&mut self, marks: &[&str]) -> u32 {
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
            "note" => {
                let (set, void) = (self.out.import("NonSemantic.Note"), self.out.type_named("void"));
                self.out.compute(Op::ExtInst, void, &[set, 1, pair]);
                pair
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

    pub(super) fn subject(&mut self) -> u32 {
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
}
