//! Turns what a walk met into findings.

use crate::code_object::{Event, Kernel, Trace};
use crate::format::descriptor::Descriptor;
use crate::format::metadata::ValueKind;
use crate::report::Finding;
use crate::rule::Rule;
use amdgpu_isa::{File, InstructionSet, Registers, target_of};

/// The registers that the code may name, in the order of [`File`]. Hand-written kernels reach their AGPRs as VGPRs
/// past `accum_offset`, so VGPRs count against the whole.
pub(super) fn allocation(descriptor: &Descriptor) -> [u32; 3] {
    let vgprs = if descriptor.has_dynamic_vgprs() { u32::MAX } else { descriptor.vgprs_with_shared() };
    [descriptor.allocated_sgprs(), vgprs, descriptor.allocated_agprs()]
}

/// One kernel's code. Places are words of the file.
pub(super) struct Body<'b> {
    pub(super) kernel: Kernel<'b>,
    pub(super) descriptor: Descriptor,
    pub(super) set: &'static InstructionSet,
    pub(super) start: usize,
    pub(super) trace: &'b Trace,
}

impl Body<'_> {
    pub(super) fn findings(&self) -> impl Iterator<Item = Finding> {
        let highest = self.trace.highest.iter().flatten();
        let registers = highest.filter_map(|(registers, at)| self.check_registers(*registers, *at));
        registers.chain(self.trace.events.iter().filter_map(|(event, at)| self.explain(*event, *at)))
    }

    fn code(&self, at: usize) -> &[[u8; 4]] {
        &self.kernel.object.as_chunks().0[at..]
    }

    /// As disassemblers write it: `+0x1c`.
    fn offset(&self, at: usize) -> String {
        let words = at.wrapping_sub(self.start) as isize;
        format!("{}{:#x}", if words < 0 { '-' } else { '+' }, 4 * words.unsigned_abs())
    }

    fn finding(&self, rule: Rule, what: &str, at: usize, problem: String) -> Finding {
        let message = format!("{what} at {}{} {problem}", self.kernel.label(), self.offset(at));
        self.kernel.finding(rule, message).at(4 * at)
    }

    fn on_instruction(&self, rule: Rule, at: usize, problem: String) -> Option<Finding> {
        let decoder = self.set.decoder(self.descriptor.wavefront_size());
        Some(self.finding(rule, &format!("`{}`", decoder.name(self.code(at))?), at, problem))
    }

    fn check_registers(&self, registers: Registers, at: usize) -> Option<Finding> {
        let allocated = allocation(&self.descriptor)[registers.file as usize];
        let (noun, directive, before) = match registers.file {
            File::Sgpr => ("SGPRs", "sgpr", 0),
            File::Vgpr => ("VGPRs", "vgpr", 0),
            File::Agpr => ("AGPRs", "vgpr", self.descriptor.accum_offset().unwrap_or(0)),
        };
        if registers.end() <= allocated {
            return None;
        }
        let granted = if registers.file == File::Vgpr { self.descriptor.granted_vgprs() } else { allocated };
        let mut problem = format!("names {registers}, but the descriptor allocates {allocated} {noun}");
        let is_harmless = registers.end() <= granted;
        if is_harmless {
            problem += &format!(
                ", and it works only because {} rounds them up to {granted}",
                self.descriptor.facts.name
            );
        }
        let help = format!(
            "raise .amdhsa_next_free_{directive} to {}, or use a lower register",
            before + registers.end()
        );
        Some(
            self.on_instruction(Rule::REGISTER_NOT_ALLOCATED, at, problem)?
                .with_help(help)
                .warning_if(is_harmless),
        )
    }

    fn explain(&self, event: Event, at: usize) -> Option<Finding> {
        let target = || self.offset(target_of(self.code(0), at));
        let (rule, problem) = match event {
            Event::Ends | Event::MayNotReturn => return None,
            // These are listed as not checked.
            Event::Indirect | Event::Indexed | Event::InputsUndecided | Event::OverBudget => return None,
            Event::Unknown => return Some(self.unknown(at)),
            // ROCr itself ships its image kernels for processors that have no images. Nobody can launch them there.
            Event::UnsupportedImage if self.takes_image() => return None,
            Event::Unsupported | Event::UnsupportedImage => return Some(self.unsupported(at)),
            Event::BranchOutside => {
                (Rule::BRANCH_OUTSIDE_CODE, format!("leads to {}, outside the code", target()))
            }
            Event::BranchInside => {
                (Rule::BRANCH_INTO_INSTRUCTION, "leads into the middle of an instruction".into())
            }
            Event::BranchInsideUnreached => {
                (Rule::CONTROL_FLOW_SUSPECT, "leads into the middle of what reads as an instruction".into())
            }
            Event::RunsOffAfterCall if self.may_end_in_call() || self.trace.has(Event::RunsOff) => {
                return None;
            }
            Event::RunsOff | Event::RunsOffAfterCall => (
                self.rule_for_running_off()?,
                "is the last instruction of a path that runs off the end".into(),
            ),
            Event::ReadsUnset(register) => {
                let (user, system) = (self.descriptor.enabled_user_sgprs(), self.descriptor.system_sgprs());
                let filled = format!("the descriptor enables {user} user and {system} system SGPRs");
                (Rule::SGPR_NOT_ENABLED, format!("reads s{register}, which nothing has set: {filled}"))
            }
            Event::LoadsPastKernargs(offset) => {
                let size = self.kernel.kernarg_bytes()?;
                (
                    Rule::LOAD_OUTSIDE_KERNARGS,
                    format!("loads from byte {offset} of a kernarg segment that has {size}"),
                )
            }
        };
        self.on_instruction(rule, at, problem)
    }

    /// Compilers emit nothing for what the source calls unreachable, and only the source knows whether it is.
    fn rule_for_running_off(&self) -> Option<Rule> {
        let may_end = self.trace.has(Event::Ends) || !self.trace.has_all_paths() || self.may_end_in_call();
        let is_unoptimised = self.descriptor.scratch_bytes() > 0;
        match (self.kernel.looks_compiled(), may_end) {
            // An empty kernel that has kept its prologue.
            (true, false) if self.kernel.vgprs() == Some(0) => None,
            (true, _) if may_end || is_unoptimised => Some(Rule::CONTROL_FLOW_SUSPECT),
            _ => Some(Rule::CODE_RUNS_OFF_END),
        }
    }

    fn may_end_in_call(&self) -> bool {
        self.trace.has(Event::RunsOffAfterCall)
            && (self.trace.has(Event::MayNotReturn) || !self.trace.has_all_paths())
    }

    fn takes_image(&self) -> bool {
        self.kernel.arguments().any(|argument| argument.kind() == ValueKind::IMAGE)
    }

    fn unknown(&self, at: usize) -> Finding {
        let word = format!("the word {:#010x}", u32::from_le_bytes(self.code(at)[0]));
        let problem = format!("is no known instruction of {}", self.descriptor.facts.name);
        self.finding(Rule::INSTRUCTION_UNKNOWN, &word, at, problem)
    }

    fn unsupported(&self, at: usize) -> Finding {
        let (readings, processor) = (self.set.found_elsewhere(self.code(at)), self.descriptor.facts.name);
        let [(mnemonic, owners), alternatives @ ..] = &readings[..] else { return self.unknown(at) };
        let problem = if owners.contains(&self.set.processor) {
            format!("does not exist in waves of {}", self.descriptor.wavefront_size())
        } else {
            let alternative = |(name, owners): &(String, Vec<_>)| {
                format!("; on {} its words are `{name}`", owners.join(", "))
            };
            let alternatives: String = alternatives.iter().map(alternative).collect();
            format!("does not exist on {processor}, only on {}{alternatives}", owners.join(", "))
        };
        self.finding(Rule::INSTRUCTION_UNSUPPORTED, &format!("`{mnemonic}`"), at, problem)
    }
}
