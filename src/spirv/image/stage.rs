//! Some instructions work only in some shader stages, and so restrict every entry point that reaches them.

use foldhash::{HashMap, HashSet};
use spirv::{ExecutionMode, ExecutionModel as Model, Op};

use super::stop::{Checked, Stop};
use crate::base::name::Name;
use crate::spirv::module::Module;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Need {
    Fragment,
    Derivatives,
    Workgroup,
    RayTracing,
}

impl Need {
    const ALL: [Self; 4] = [Self::Fragment, Self::Derivatives, Self::Workgroup, Self::RayTracing];

    fn is_met(self, model: Model, has_derivative_groups: bool) -> bool {
        let computes = matches!(model, Model::GLCompute | Model::MeshEXT | Model::TaskEXT);
        match self {
            Self::Fragment => model == Model::Fragment,
            Self::Derivatives => model == Model::Fragment || (computes && has_derivative_groups),
            Self::Workgroup => {
                computes || matches!(model, Model::MeshNV | Model::TaskNV | Model::TessellationControl)
            }
            Self::RayTracing => (Model::RayGenerationKHR..=Model::CallableKHR).contains(&model),
        }
    }

    fn stages(self) -> &'static str {
        match self {
            Self::Fragment => "a fragment shader",
            Self::Derivatives => {
                "a fragment shader, or a compute, mesh or task shader with a DerivativeGroup mode"
            }
            Self::Workgroup => "a compute, mesh, task or tessellation control shader",
            Self::RayTracing => "a ray tracing shader",
        }
    }
}

/// For a need and a function, an entry point that reaches the function and does not meet the need.
pub(super) struct Stages<'a>(HashMap<(Need, u32), (Model, Name<'a>)>);

impl<'a> Stages<'a> {
    pub(super) fn read(module: &Module<'a>) -> Self {
        let (mut callees, mut grouped) = (HashMap::<u32, Vec<u32>>::default(), HashSet::default());
        let mut function = 0;
        for (instruction, _) in module.instructions() {
            if instruction.is(Op::Function) {
                function = instruction.word(2);
            } else if instruction.is(Op::FunctionCall) {
                callees.entry(function).or_default().push(instruction.word(3));
            } else if instruction.is(Op::ExecutionMode)
                && let Some(ExecutionMode::DerivativeGroupQuadsKHR | ExecutionMode::DerivativeGroupLinearKHR) =
                    ExecutionMode::from_u32(instruction.word(2))
            {
                grouped.insert(instruction.word(1));
            }
        }
        // A function is visited once a need, however many entry points reach it.
        let mut unmet = HashMap::default();
        for &entry_point in &module.entry_points {
            let (Some(model), root) = (Model::from_u32(entry_point.word(1)), entry_point.word(2)) else {
                continue;
            };
            let name = entry_point.string(3).unwrap_or_default();
            for need in Need::ALL.into_iter().filter(|need| !need.is_met(model, grouped.contains(&root))) {
                let mut pending = vec![root];
                while let Some(function) = pending.pop() {
                    unmet.entry((need, function)).or_insert_with(|| {
                        pending.extend(callees.get(&function).into_iter().flatten());
                        (model, name)
                    });
                }
            }
        }
        Self(unmet)
    }

    pub(super) fn allow(&self, what: &str, need: Need, function: u32) -> Checked {
        let Some((model, name)) = self.0.get(&(need, function)) else { return Ok(()) };
        Err(Stop::Invalid(format!(
            "{what} needs {}, but the {model:?} entry point {} reaches it",
            need.stages(),
            name.quoted()
        )))
    }
}
