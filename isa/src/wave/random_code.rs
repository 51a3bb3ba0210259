//! Runs seeded random instructions, none of which may make a run panic.

use std::collections::HashSet;

use fastrand::Rng;

use super::*;
use crate::{ControlFlow, InstructionSet, RegisterFile, Registers};

/// Small register numbers are likelier, so that results are used again.
fn instruction(random: &mut Rng, set: &'static InstructionSet, wave_size: u32) -> Vec<[u8; 4]> {
    loop {
        let mut words = [(); 5]
            .map(|()| random.u32(..) & if random.bool() { random.u32(..) & random.u32(..) } else { !0 });
        words[0] |= random.u32(..) & 0xffff_0000 & if random.bool() { 0xff80_0000 } else { !0 };
        let words = words.map(u32::to_le_bytes);
        if let Some(found) = set.decoder(wave_size).decode(&words)
            && (found.control_flow() == ControlFlow::Next || random.u8(..4) == 0)
        {
            return words[..found.length()].into();
        }
    }
}

#[test]
fn no_code_and_no_launch_makes_a_run_panic() {
    let (random, mut interpreter) = (&mut Rng::with_seed(1), Interpreter::default());
    let (mut stops, mut accesses) = (HashSet::new(), 0);
    let rounds = std::env::var("HSA_LOADER_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap());
    for processor in ["gfx803", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"] {
        let set = InstructionSet::of(processor).unwrap();
        for _ in 0..rounds {
            let wave_size = if random.bool() { 32 } else { 64 };
            let code: Vec<_> = (0..40).flat_map(|_| instruction(random, set, wave_size)).collect();
            let sgprs = (0..100).step_by(2).map(|first| {
                let input =
                    [Input::Kernarg(4 * u32::from(first)), Input::KernargPointer, Input::ScratchBuffer];
                (
                    Registers { file: RegisterFile::Sgpr, first, count: 2 },
                    input[random.usize(..9).saturating_sub(6)],
                )
            });
            let vgprs = (0..256).map(|first| {
                (
                    Registers { file: RegisterFile::Vgpr, first, count: 1 },
                    Input::WorkItemId(usize::from(first) % 3),
                )
            });
            let entry = Entry {
                at: 0,
                code: 0..code.len(),
                inputs: sgprs.chain(vgprs).collect(),
                constant: None,
                rounds_to_nearest: true,
            };
            let mut program = Program::new(set.decoder(wave_size), entry);
            let mut number = || random.u32(..) >> random.choice([0, 16, 26, 28, 31]).unwrap();
            let kernarg: Vec<_> = (0..100).flat_map(|_| number().to_le_bytes()).collect();
            let [grid, workgroup] = [(); 2].map(|()| [(); 3].map(|()| number()));
            let dispatch = Dispatch {
                grid,
                workgroup,
                lds_bytes: 0,
                kernarg: &kernarg,
                unknown_kernarg: &[],
                steps: 200,
            };
            if let Some(wave) = dispatch.corner_waves(program.wave_size()).last() {
                stops.insert(interpreter.run(&mut program, &code, &dispatch, wave, &mut |access| {
                    assert!((access.lowest..=access.highest).contains(&access.address(access.lanes.ilog2())));
                    accesses += access.origins().count();
                }));
            }
        }
    }
    assert!(stops.len() >= 3 && accesses > 100, "{stops:?}, {accesses}");
}
