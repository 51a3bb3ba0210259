//! The functions, the entry point and the capabilities around the instruction.

use spirv::{ExecutionMode, Op};

use super::Builder;
use crate::spirv::assembler::{instruction, number, string};

impl Builder<'_> {
    pub(super) fn build(mut self) -> Vec<u8> {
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
        let mut model = instruction(Op::MemoryModel, &model);
        if self.out.capabilities.contains("BindlessTextureNV") {
            model.extend(instruction(Op::SamplerImageAddressingModeNV, &[64]));
        }
        self.out.finish(minor, &[model, entry_point, self.decorations].concat())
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
            (recipe.is("Color"), "TileImageColorReadAccessEXT"),
            (recipe.is("Depth"), "TileImageDepthReadAccessEXT"),
            (recipe.is("Stencil"), "TileImageStencilReadAccessEXT"),
            (recipe.is("ImageGatherQCOM"), "ImageGatherLinearQCOM ImageGatherExtendedModesQCOM"),
        ];
        needs.iter().filter(|need| need.0).for_each(|need| self.out.need(need.1));
        recipe.settings.keys().filter_map(|key| key.strip_prefix('+')).for_each(|added| self.out.need(added));
        self.out.extensions.extend(recipe.settings.get("extension").map(|name| name.to_string()));
        self.out.capabilities.retain(|capability| !recipe.has(&format!("-{capability}")));
    }
}
