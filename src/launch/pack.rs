//! Lays arguments out in the kernarg segment, and fills the hidden ones as HIP does.

use hsa_sys::*;

use super::checker::Subject;
use super::layout::{Hidden, Parameter};
use super::shape::Shape;
use super::value::Payload;
use super::{ArgumentValue, Launch, LaunchChecker};
use crate::base::name::Name;
use crate::error::{Error, Result};
use crate::format::metadata::{Slot, ValueKind};
use crate::report::Finding;
use crate::rule::Rule;

/// Kernels run one after another, and see and publish memory as the host does.
const HEADER: u32 = HSA_PACKET_TYPE_KERNEL_DISPATCH.0
    | 1 << HSA_PACKET_HEADER_BARRIER.0
    | HSA_FENCE_SCOPE_SYSTEM.0 << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE.0
    | HSA_FENCE_SCOPE_SYSTEM.0 << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE.0;

struct Packer<'a> {
    checker: &'a LaunchChecker,
    kernarg: &'a mut [u8],
    /// Where the fixed LDS, and that of the arguments so far, ends.
    lds: u64,
    findings: Vec<Finding>,
}

impl LaunchChecker {
    /// Checks a launch and its arguments, and writes the first [`kernarg_bytes`](Self::kernarg_bytes) of `kernarg`.
    ///
    /// The packet that comes back lacks only `kernel_object`, `kernarg_address` and `completion_signal`. Its header
    /// has the barrier bit and system-scope fences.
    ///
    /// ```
    /// # let objects = hsa_loader::Verifier::new().verify_for(hsa_loader::scan_path("examples/saxpy.hsaco")?, "gfx942".parse()?)?;
    /// # let object = &objects[0];
    /// use hsa_loader::{DeviceLimits, Launch, Pointer, arguments};
    ///
    /// let checker = object.kernel("saxpy")?.launch_checker(&DeviceLimits::of("gfx942".parse()?)?);
    /// let mut kernarg = vec![0; checker.kernarg_bytes()];
    /// let arguments = arguments![2.0_f32, Pointer(0x1000), Pointer(0x2000), 1000_u32];
    /// let packet = checker.pack(&Launch::blocks([4], [256]), &arguments, &mut kernarg)?;
    /// assert_eq!(packet.grid_size_x, 1024);
    /// assert_eq!(kernarg[..4], 2.0_f32.to_le_bytes());
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Rejected`] with every finding on the launch and the arguments. [`Error::InvalidInput`] if `kernarg`
    /// is too short, the kernel needs [`Launch::on_queue`], or it runs in clusters, which this packet cannot ask for.
    #[inline]
    pub fn pack(
        &self,
        launch: &Launch,
        arguments: &[ArgumentValue],
        kernarg: &mut [u8],
    ) -> Result<hsa_kernel_dispatch_packet_t> {
        let room = kernarg.len();
        let kernarg = kernarg.get_mut(..self.kernarg_bytes()).ok_or_else(|| {
            Error::invalid_input(format!(
                "the kernarg buffer has {room} bytes, but the kernel needs {}",
                self.kernarg_bytes()
            ))
        })?;
        if self.reads_queue && launch.queue.is_none() {
            return Err(Error::invalid_input(
                "the kernel reads its queue's addresses; give them with `Launch::on_queue`".into(),
            ));
        }
        if self.cluster.is_some_and(|size| size != [1; 3]) {
            return Err(Error::invalid_input(
                "the kernel runs in clusters, which need AMD's extended dispatch packet; launch it through HIP".into(),
            ));
        }
        kernarg.fill(0);
        let mut packer =
            Packer { checker: self, kernarg, lds: self.lds.stated.larger().into(), findings: Vec::new() };
        packer.explicit(arguments);
        let subject = Subject::Launch(launch, packer.lds);
        let (shape, faults) = self.examine(subject);
        if !faults.is_empty() || !packer.findings.is_empty() {
            return Err(self.rejection([self.explain(subject), packer.findings].concat()));
        }
        packer.hidden(launch, &shape);
        // The check has shown that every size fits its field.
        Ok(hsa_kernel_dispatch_packet_t {
            header: HEADER as u16,
            setup: launch.dimensions.into(),
            workgroup_size_x: shape.workgroup[0] as u16,
            workgroup_size_y: shape.workgroup[1] as u16,
            workgroup_size_z: shape.workgroup[2] as u16,
            grid_size_x: shape.grid[0] as u32,
            grid_size_y: shape.grid[1] as u32,
            grid_size_z: shape.grid[2] as u32,
            private_segment_size: shape.scratch as u32,
            group_segment_size: shape.lds as u32,
            ..Default::default()
        })
    }
}

impl Packer<'_> {
    #[inline(always)]
    fn explicit(&mut self, arguments: &[ArgumentValue]) {
        let parameters = &self.checker.layout.explicit;
        if arguments.len() != parameters.len() {
            return self.match_up(arguments, 0);
        }
        for (index, (value, parameter)) in arguments.iter().zip(parameters).enumerate() {
            if value.name.is_some() || matches!(value.payload, Payload::Packed(_)) {
                return self.match_up(arguments, index);
            }
            self.place(index, parameter, value.payload);
        }
    }

    /// Everything but one value for each argument, in order. The first `placed` are done.
    #[inline(never)]
    fn match_up(&mut self, values: &[ArgumentValue], placed: usize) {
        let (checker, layout) = (self.checker, &self.checker.layout);
        if let [only] = values
            && let Payload::Packed(bytes) = only.payload
        {
            return self.packed(bytes);
        }
        let mut mismatch =
            |problem| self.findings.push(checker.finding(Rule::ARGUMENT_COUNT_MISMATCH, problem));
        if !layout.is_known && (layout.bytes > 0 || !values.is_empty()) {
            return mismatch(
                "does not list its arguments in metadata, so they must be given as one `Packed`".into(),
            );
        }
        // Hand-written kernels declare their padding, which a caller may pass or leave out.
        let with_padding = values.len() == layout.explicit.len();
        let wanted = |index: &usize| with_padding || !layout.explicit[*index].is_padding;
        let mut open: Vec<_> = (placed..layout.explicit.len()).filter(wanted).collect();
        let expected = placed + open.len();
        if values.len() != expected && values.iter().all(|value| value.name.is_none()) {
            return mismatch(format!("takes {expected} arguments, but is given {}", values.len()));
        }
        let mut given = Vec::new();
        for value in &values[placed..] {
            let is_meant = |index: &usize| {
                value.name.is_none_or(|name| layout.explicit[*index].name.as_deref() == Some(name))
            };
            match open.iter().position(is_meant) {
                Some(position) => given.push((open.remove(position), value.payload)),
                None => mismatch(surplus(&layout.explicit, value.name)),
            }
        }
        open.into_iter().for_each(|index| {
            mismatch(format!("is given nothing for {}", label(index, &layout.explicit[index])))
        });
        // LDS is handed out in the kernel's order.
        given.sort_by_key(|(index, _)| *index);
        given.into_iter().for_each(|(index, payload)| self.place(index, &layout.explicit[index], payload));
    }

    fn packed(&mut self, bytes: &[u8]) {
        let checker = self.checker;
        if !checker.layout.takes_packed(bytes.len() as u64) {
            return self.findings.push(
                checker
                    .finding(Rule::ARGUMENT_SIZE_MISMATCH, checker.packed_size_problem(bytes.len() as u64)),
            );
        }
        // A struct's padding may reach past the segment.
        let size = bytes.len().min(self.kernarg.len());
        self.kernarg[..size].copy_from_slice(&bytes[..size]);
    }

    #[inline(always)]
    fn place(&mut self, index: usize, parameter: &Parameter, payload: Payload) {
        let slot = parameter.slot;
        let (by_value, takes_lds) =
            (slot.kind == ValueKind::BY_VALUE, slot.kind == ValueKind::DYNAMIC_SHARED_POINTER);
        match payload {
            Payload::Bytes(bytes) if by_value && bytes.len() == slot.size as usize => {
                self.write(slot.offset, bytes)
            }
            // A struct that holds one pointer is passed by value.
            Payload::Pointer(address, _) if !takes_lds && slot.size == 8 => {
                self.write(slot.offset, &address.to_le_bytes())
            }
            Payload::Lds(size) if takes_lds => {
                let start =
                    self.lds.checked_next_multiple_of(parameter.lds_alignment.into()).unwrap_or(u64::MAX);
                self.write_number(slot, start);
                self.lds = start.saturating_add(size);
            }
            _ => self.mismatch(index, parameter, payload),
        }
    }

    #[cold]
    fn mismatch(&mut self, index: usize, parameter: &Parameter, payload: Payload) {
        let (slot, label) = (parameter.slot, label(index, parameter));
        let (given, size) = match payload {
            Payload::Bytes(bytes) => ("a value", (slot.kind == ValueKind::BY_VALUE).then_some(bytes.len())),
            Payload::Pointer(..) => ("a pointer", (slot.kind == ValueKind::GLOBAL_BUFFER).then_some(8)),
            Payload::Lds(_) => ("dynamic LDS", None),
            Payload::Packed(_) => ("packed arguments", None),
        };
        self.findings.push(match size {
            Some(size) => self.checker.finding(
                Rule::ARGUMENT_SIZE_MISMATCH,
                format!("takes {} bytes for {label}, but is given {size}", slot.size),
            ),
            None => self.checker.finding(
                Rule::ARGUMENT_KIND_MISMATCH,
                format!("takes a {} of {} bytes for {label}, but is given {given}", slot.kind, slot.size),
            ),
        });
    }

    /// What lies past the segment is dropped: verification lets only padding be there, unless it was told not to.
    #[inline(always)]
    fn write(&mut self, offset: u32, bytes: &[u8]) {
        let Some(place) =
            self.kernarg.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..bytes.len()))
        else {
            return;
        };
        // A copy of a known size is a single move, and any other is a call.
        match bytes.len() {
            8 => place[..8].copy_from_slice(&bytes[..8]),
            4 => place[..4].copy_from_slice(&bytes[..4]),
            2 => place[..2].copy_from_slice(&bytes[..2]),
            1 => place[0] = bytes[0],
            length @ 9..=16 => {
                place[..8].copy_from_slice(&bytes[..8]);
                place[length - 8..][..8].copy_from_slice(&bytes[length - 8..][..8]);
            }
            _ => place.copy_from_slice(bytes),
        }
    }

    #[inline(always)]
    fn write_number(&mut self, slot: Slot, number: u64) {
        self.write(slot.offset, &number.to_le_bytes()[..slot.size.min(8) as usize]);
    }

    #[inline(always)]
    fn hidden(&mut self, launch: &Launch, shape: &Shape) {
        let layout = &self.checker.layout;
        if let Some(offset) = layout.geometry_at {
            self.write(offset, shape.geometry_words().as_flattened());
        }
        let queue = launch.queue.unwrap_or_default();
        for (slot, source) in &layout.hidden {
            let value = match *source {
                Hidden::Geometry(index) => shape.geometry(index),
                Hidden::Dimensions => launch.dimensions.into(),
                Hidden::DynamicLds => launch.dynamic_lds,
                Hidden::Service(service) => launch.services[service as usize],
                Hidden::Queue => queue.queue,
                Hidden::SharedBase => queue.shared_base.into(),
                Hidden::PrivateBase => queue.private_base.into(),
            };
            self.write_number(*slot, value);
        }
    }
}

fn label(index: usize, parameter: &Parameter) -> String {
    let name = parameter.name.as_deref().map(|name| format!(" ({})", Name::from(name).quoted()));
    format!("argument {index}{}", name.unwrap_or_default())
}

/// The end of a sentence about a kernel that has no place for a value.
fn surplus(parameters: &[Parameter], name: Option<&str>) -> String {
    let names = || parameters.iter().filter_map(|parameter| parameter.name.as_deref()).map(Name::from);
    let Some(name) = name.map(Name::from) else {
        return format!("is given more than its {} arguments", parameters.len());
    };
    match name.nearest(names()) {
        _ if names().any(|known| known == name) => format!("is given {} twice", name.quoted()),
        _ if names().next().is_none() => {
            format!("is given {}, but its metadata has no argument names", name.quoted())
        }
        Some(nearest) => format!("has no argument {}; the nearest is {}", name.quoted(), nearest.quoted()),
        None => format!("has no argument {}", name.quoted()),
    }
}
