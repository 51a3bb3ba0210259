//! Tells a misuse of a kernel's inputs from a path that is never taken.

use foldhash::HashMap;

use super::function::Walk;
use super::inputs::Effect;
use super::trace::Event;
use amdgpu_isa::Class;

impl Walk<'_> {
    /// Compiled code has paths that are never taken, so an input counts as misused only where every path to the
    /// instruction leaves its register as the kernel got it.
    #[inline(never)]
    pub(super) fn prove_inputs(&mut self) {
        let Some(before) = self.written_on_any_path() else {
            return self.trace.note(Event::InputsUndecided, self.root.start);
        };
        let mut reached: Vec<_> = before.into_iter().collect();
        reached.sort_unstable();
        for (at, written) in reached {
            let (code, mut effect) = (&self.code[at..], Effect::default());
            let Some(instruction) = self.decoder.decode(code, |registers| effect.add(registers)) else {
                continue;
            };
            let unset = self.root.inputs.unset_reads(&effect, written);
            if unset != 0 {
                self.trace.note(Event::ReadsUnset(unset.trailing_zeros()), at);
            }
            let load = (instruction.class() == Class::ScalarLoad)
                .then(|| self.decoder.scalar_load(instruction, code));
            if let Some(offset) = self.root.inputs.offset_past_kernargs(load.flatten(), written) {
                self.trace.note(Event::LoadsPastKernargs(offset), at);
            }
        }
    }

    /// For each instruction, the registers that may have been written before it.
    fn written_on_any_path(&mut self) -> Option<HashMap<usize, u16>> {
        let edges = &self.edges;
        let targets: HashMap<_, _> = edges.iter().filter_map(|edge| Some((edge.from?, edge.to))).collect();
        let mut pending: Vec<_> =
            edges.iter().filter(|edge| edge.from.is_none()).map(|edge| (edge.to, 0)).collect();
        let (mut before, limit) = (HashMap::default(), crate::base::limits::PROOF_PASSES * self.work);
        while let Some((at, incoming)) = pending.pop() {
            let known = before.get(&at).copied();
            let written = known.unwrap_or(0) | incoming;
            if self.lengths.get(at).is_none_or(|length| *length == 0) || known == Some(written) {
                continue;
            }
            self.work += 1;
            before.insert(at, written);
            let mut effect = Effect::default();
            let instruction = self.decoder.decode(self.code.get(at..)?, |registers| effect.add(registers))?;
            let (after, target) = (written | effect.written_by(instruction), targets.get(&at));
            let class = instruction.class();
            // A jump to an unknown place may come back anywhere.
            if self.work > limit || class == Class::Fork || (class == Class::IndirectJump && target.is_none())
            {
                return None;
            }
            pending.extend(target.map(|target| (*target, after)));
            if !matches!(class, Class::End | Class::CodeEnd | Class::Jump | Class::IndirectJump) {
                pending.push((at + instruction.length, after));
            }
        }
        Some(before)
    }
}
