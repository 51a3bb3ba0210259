//! Builds SPIR-V modules in code, with types and values named by short texts.
//!
//! Types: `void`, `bool`, `sampler`, `f32`, `u32`, `i64`, `f32x4`, `f32x%VALUE`, `array:4:T`, `struct:T:U`, `ptr:CLASS:T`,
//! `untyped:CLASS`. Values: a type for its null constant, `~T` for no constant, `3` for a constant `u32`,
//! `spec` for a specialization constant, and `0,1` for a constant vector.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Debug;
use std::sync::LazyLock;

use spirv::{Capability, Decoration, Dim, ExecutionModel, ImageFormat, Op, StorageClass};

/// The number of an enumerant, such as `("Dim", "DimCube")` or `("Op", "ImageRead")`.
pub fn number(kind: &str, name: &str) -> u32 {
    fn all<T: Debug>(kind: &str, known: fn(u32) -> Option<T>) -> Vec<(String, u32)> {
        (0..7000).filter_map(|number| Some((format!("{kind} {:?}", known(number)?), number))).collect()
    }
    static NUMBERS: LazyLock<HashMap<String, u32>> = LazyLock::new(|| {
        let newer = [
            ("Op ImageGatherQCOM", 4545),
            ("Capability ImageGatherLinearQCOM", 4543),
            ("Capability ImageGatherExtendedModesQCOM", 4544),
        ];
        let kinds = [
            all("Op", Op::from_u32),
            all("Capability", Capability::from_u32),
            all("Decoration", Decoration::from_u32),
            all("Dim", Dim::from_u32),
            all("Model", ExecutionModel::from_u32),
            all("Format", ImageFormat::from_u32),
            all("Class", StorageClass::from_u32),
        ];
        kinds.into_iter().flatten().chain(newer.map(|(name, number)| (name.into(), number))).collect()
    });
    let found = NUMBERS.get(&format!("{kind} {name}")).copied().or_else(|| name.parse().ok());
    found.unwrap_or_else(|| panic!("no {kind} is named {name}"))
}

pub fn instruction(op: impl Into<u32>, operands: &[u32]) -> Vec<u32> {
    [&[(operands.len() as u32 + 1) << 16 | op.into()], operands].concat()
}

pub fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    words(&bytes)
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

pub fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[derive(Default)]
pub(super) struct Assembler {
    last_id: u32,
    pub(super) capabilities: BTreeSet<String>,
    /// Beside those that the capabilities' names call for.
    pub(super) extensions: Vec<String>,
    declared: HashMap<Vec<u32>, u32>,
    imports: Vec<u32>,
    pub(super) declarations: Vec<u32>,
    pub(super) code: Vec<u32>,
}

impl Assembler {
    pub(super) fn id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn need(&mut self, capabilities: &str) {
        self.capabilities.extend(capabilities.split_whitespace().map(String::from));
    }

    pub(super) fn import(&mut self, set: &str) -> u32 {
        let id = self.id();
        self.imports.extend(instruction(Op::ExtInstImport, &[vec![id], string(set)].concat()));
        id
    }

    /// Declares a type or a constant, once.
    pub(super) fn declare(&mut self, op: Op, result_type: Option<u32>, operands: &[u32]) -> u32 {
        let key = [&[op as u32], result_type.as_slice(), operands].concat();
        if let Some(id) = self.declared.get(&key) {
            return *id;
        }
        let id = self.id();
        self.declarations.extend(instruction(op, &[result_type.as_slice(), &[id], operands].concat()));
        self.declared.insert(key, id);
        id
    }

    /// Adds an instruction with a result to the code.
    pub(super) fn compute(&mut self, op: impl Into<u32>, result_type: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.emit(op, &[&[result_type, id], operands].concat());
        id
    }

    pub(super) fn emit(&mut self, op: impl Into<u32>, operands: &[u32]) {
        self.code.extend(instruction(op, operands));
    }

    pub(super) fn type_named(&mut self, name: &str) -> u32 {
        let (op, operands) = match name.split(':').collect::<Vec<_>>()[..] {
            ["void"] => (Op::TypeVoid, vec![]),
            ["bool"] => (Op::TypeBool, vec![]),
            ["sampler"] => (Op::TypeSampler, vec![]),
            ["array", length, element] => (Op::TypeArray, vec![self.type_named(element), self.value(length)]),
            ["struct", ref members @ ..] => {
                (Op::TypeStruct, members.iter().map(|it| self.type_named(it)).collect())
            }
            ["ptr", class, pointee] => {
                (Op::TypePointer, vec![number("Class", class), self.type_named(pointee)])
            }
            ["untyped", class] => {
                self.need("UntypedPointersKHR");
                (Op::TypeUntypedPointerKHR, vec![number("Class", class)])
            }
            _ => match name.split_once('x') {
                Some((scalar, "1")) => return self.type_named(scalar),
                Some((scalar, size)) if size.starts_with('%') => {
                    self.need("LongVectorEXT");
                    (Op::TypeVectorIdEXT, vec![self.type_named(scalar), self.value(&size[1..])])
                }
                Some((scalar, count)) => {
                    (Op::TypeVector, vec![self.type_named(scalar), count.parse().unwrap()])
                }
                None => self.scalar(name),
            },
        };
        self.declare(op, None, &operands)
    }

    fn scalar(&mut self, name: &str) -> (Op, Vec<u32>) {
        let (class, bits) = (&name[..1], name[1..].parse().unwrap());
        if bits != 32 {
            self.need(&format!("{}{bits}", if class == "f" { "Float" } else { "Int" }));
        }
        if class == "f" {
            (Op::TypeFloat, vec![bits])
        } else {
            (Op::TypeInt, vec![bits, (class == "i").into()])
        }
    }

    pub(super) fn value(&mut self, name: &str) -> u32 {
        let parts: Vec<_> = name.split(',').collect();
        let (op, type_name, operands) = match (name.parse(), name.strip_prefix('~')) {
            (Ok(number), _) => (Op::Constant, "u32".into(), vec![number]),
            _ if name == "spec" => (Op::SpecConstant, "u32".into(), vec![0]),
            _ if parts.len() > 1 => (
                Op::ConstantComposite,
                format!("u32x{}", parts.len()),
                parts.iter().map(|it| self.value(it)).collect(),
            ),
            (_, Some(type_name)) => {
                let (result_type, null) = (self.type_named(type_name), self.value(type_name));
                return self.compute(Op::CopyObject, result_type, &[null]);
            }
            _ => (Op::ConstantNull, name.into(), vec![]),
        };
        let result_type = self.type_named(&type_name);
        self.declare(op, Some(result_type), &operands)
    }

    /// `preamble` runs from the memory model to the decorations.
    pub(super) fn finish(mut self, minor: u32, preamble: &[u32]) -> Vec<u8> {
        let header = vec![spirv::MAGIC_NUMBER, 1 << 16 | minor << 8, 0, self.id(), 0];
        // For OpenCL, spirv-val wants ImageBasic before the capabilities that it permits.
        let mut names: Vec<_> = self.capabilities.iter().collect();
        names.sort_by_key(|name| *name != "ImageBasic");
        let capabilities =
            names.iter().flat_map(|name| instruction(Op::Capability, &[number("Capability", name)]));
        let extensions = (EXTENSIONS.iter())
            .filter(|(part, _)| self.capabilities.iter().any(|capability| capability.contains(part)))
            .map(|(_, extension)| *extension)
            .chain(self.extensions.iter().map(String::as_str))
            .flat_map(|extension| instruction(Op::Extension, &string(extension)));
        let head: Vec<_> = capabilities.chain(extensions).collect();
        bytes(&[header, head, self.imports, preamble.to_vec(), self.declarations, self.code].concat())
    }
}

/// A part of a capability's name, and the extension that brings it.
const EXTENSIONS: [(&str, &str); 19] = [
    ("AtomicFloat16VectorNV", "SPV_NV_shader_atomic_fp16_vector"),
    ("BindlessTextureNV", "SPV_NV_bindless_texture"),
    ("ComputeDerivativeGroup", "SPV_KHR_compute_shader_derivatives"),
    ("CooperativeMatrixNV", "SPV_NV_cooperative_matrix"),
    ("DescriptorHeapEXT", "SPV_EXT_descriptor_heap"),
    ("Float16ImageAMD", "SPV_AMD_gpu_shader_half_float_fetch"),
    ("ImageGatherBiasLodAMD", "SPV_AMD_texture_gather_bias_lod"),
    ("ImageReadWriteLodAMD", "SPV_AMD_shader_image_load_store_lod"),
    ("Int64ImageEXT", "SPV_EXT_shader_image_int64"),
    ("LongVectorEXT", "SPV_EXT_long_vector"),
    ("MeshShadingEXT", "SPV_EXT_mesh_shader"),
    ("QCOM", "SPV_QCOM_image_processing"),
    ("QCOM", "SPV_QCOM_image_processing2"),
    ("QCOM", "SPV_QCOM_image_processing3"),
    ("RayTracingKHR", "SPV_KHR_ray_tracing"),
    ("TileImage", "SPV_EXT_shader_tile_image"),
    ("UntypedPointersKHR", "SPV_KHR_untyped_pointers"),
    ("DescriptorHeapEXT", "SPV_KHR_untyped_pointers"),
    ("VulkanMemoryModel", "SPV_KHR_vulkan_memory_model"),
];
