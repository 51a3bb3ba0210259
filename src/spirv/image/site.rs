//! One instruction under examination, and the demands that many checks make of it.

use std::cell::OnceCell;
use std::fmt::Display;

use spirv::{Capability, Op};

use super::marks::Marks;
use super::parameters::Image;
use super::stage::{Need, Stages};
use super::stop::{Checked, Stop, numbers, of_type};
use crate::rule::rules;
use crate::rule::sources::SPIRV_VAL;
use crate::spirv::environment::Api;
use crate::spirv::module::Module;
use crate::spirv::reader::Instruction;
use crate::spirv::types::{Numbers, Type, Wanted};

rules! {
    SPIRV_CAPABILITY_MISSING {
        name: "spirv-capability-missing",
        severity: Error,
        problem: "An image type, instruction or operand needs a capability that the module does not declare.",
        help: "add the OpCapability, and enable the feature on the device",
        reference: "SPIR-V, \"Capability\"",
        evidence: SPIRV_VAL,
        example: Spirv [
            "%image = OpTypeImage %void 1D 0 0 0 0 Unknown ReadOnly  ; with no OpCapability Sampled1D",
        ],
        cases: spv::recipes(&[
            "kernel ImageRead dim=1D -Image1D | -Sampled1D |",
            "kernel TypeImage +Int64ImageEXT | format=Rgba8 | format=R64ui",
            "shader ImageRead dim=1D | -Image1D | -Sampled1D",
            "shader ImageWrite dim=Cube arrayed=1 | -ImageCubeArray |",
            "shader TypeImage ms=1 -StorageImageMultisample | sampled=2 | sampled=1",
            "vulkan ImageWrite -StorageImageWriteWithoutFormat | | format=Rgba8",
            "shader ImageSampleImplicitLod MinLod | -MinLod |",
            "shader ImageGatherQCOM -ImageGatherLinearQCOM | mode=0 | mode=1",
        ]),
    }
}

pub(super) struct Site<'s, 'a> {
    pub(super) module: &'s Module<'a>,
    pub(super) api: Api,
    /// Worked out for the first instruction that is tied to a stage.
    pub(super) stages: &'s OnceCell<Stages<'a>>,
    pub(super) marks: &'s Marks,
    /// The id of the function around it, or 0.
    pub(super) function: u32,
    pub(super) instruction: Instruction<'a>,
}

/// An `index` is that of one of the instruction's words.
impl<'a> Site<'_, 'a> {
    #[inline(always)]
    pub(super) fn type_named(&self, id: u32) -> Checked<Type<'a>> {
        self.module.type_named(id).ok_or(Stop::Unknown)
    }

    #[inline(always)]
    pub(super) fn result_type(&self) -> Checked<Type<'a>> {
        self.type_named(self.instruction.word(1))
    }

    #[inline(always)]
    pub(super) fn type_at(&self, index: usize) -> Checked<Type<'a>> {
        self.module.type_of(self.instruction.word(index)).ok_or(Stop::Unknown)
    }

    pub(super) fn result(&self, wanted: Wanted) -> Checked<Numbers> {
        numbers("the result", self.result_type()?, wanted)
    }

    pub(super) fn operand(&self, index: usize, what: &str, wanted: Wanted) -> Checked<Numbers> {
        numbers(what, self.type_at(index)?, wanted)
    }

    pub(super) fn is_constant(&self, index: usize) -> Checked<bool> {
        self.module.is_constant(self.instruction.word(index)).ok_or(Stop::Unknown)
    }

    pub(super) fn integer(&self, index: usize) -> Option<u64> {
        self.module.integer(self.instruction.word(index))
    }

    #[inline(always)]
    pub(super) fn image(&self, index: usize) -> Checked<Image<'a>> {
        self.image_type("the image", self.type_at(index)?)
    }

    #[inline(always)]
    pub(super) fn image_type(&self, what: &str, declared: Type<'a>) -> Checked<Image<'a>> {
        of_type(what, declared, Op::TypeImage)?;
        Image::read(self.module, declared.declaration).map_err(|_| Stop::Unknown)
    }

    /// The image inside a sampled image.
    pub(super) fn sampled_image(&self, index: usize) -> Checked<Image<'a>> {
        self.image_within("the sampled image", self.type_at(index)?)
    }

    pub(super) fn image_within(&self, what: &str, sampled: Type) -> Checked<Image<'a>> {
        of_type(what, sampled, Op::TypeSampledImage)?;
        self.image_type(what, self.type_named(sampled.declaration.word(2))?).map_err(|_| Stop::Unknown)
    }

    pub(super) fn needs(&self, what: impl Display, capability: Capability) -> Checked {
        match self.module.has(capability) {
            true => Ok(()),
            false => Err(Stop::LacksCapability(format!("{what} needs the capability {capability:?}"))),
        }
    }

    pub(super) fn stage_allows(&self, what: &str, need: Need) -> Checked {
        self.stages.get_or_init(|| Stages::read(self.module)).allow(what, need, self.function)
    }

    pub(super) fn instruction_needs(&self, capability: Capability) -> Checked {
        self.needs("the instruction", capability)
    }
}
