use foldhash::HashSet;
use spirv::{Decoration, Op};

use crate::spirv::module::Module;

pub(super) const DECORATIONS: [Decoration; 3] =
    [Decoration::WeightTextureQCOM, Decoration::BlockMatchTextureQCOM, Decoration::BlockMatchSamplerQCOM];

/// The variables that are set aside for image processing, each with its decoration.
pub(super) struct Marks(pub(super) HashSet<(u32, Decoration)>);

impl Marks {
    pub(super) fn read(module: &Module) -> Self {
        let mut marks = HashSet::default();
        for (instruction, _) in module.instructions().take_while(|(it, _)| !it.is(Op::Function)) {
            let target = instruction.word(1);
            if instruction.is(Op::Decorate) {
                let decoration = DECORATIONS.into_iter().find(|it| *it as u32 == instruction.word(2));
                marks.extend(decoration.map(|decoration| (target, decoration)));
            } else if instruction.is(Op::GroupDecorate) {
                for decoration in DECORATIONS {
                    if marks.contains(&(target, decoration)) {
                        marks.extend(
                            (2..instruction.len()).map(|index| (instruction.word(index), decoration)),
                        );
                    }
                }
            }
        }
        Self(marks)
    }
}
