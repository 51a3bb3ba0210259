//! The simulated driver's trace, without what differs between two runs of one program.

use std::collections::HashSet;

use serde_json::Value;

use crate::Result;
use crate::kernels::Kernels;

/// The header, the dimensions and the sizes of the segments. The rest of a packet is addresses.
const PACKET_BYTES_COMPARED: usize = 32;

#[derive(PartialEq, Eq)]
pub(crate) struct Dispatch {
    /// Queues count from 0 in the order of their first dispatch.
    queue: usize,
    kernel: String,
    parts: [(&'static str, Vec<u8>); 4],
}

/// Queue by queue, since the order between two queues is chance.
pub(crate) fn read(lines: &[Value], kernels: &Kernels) -> Result<Vec<Dispatch>> {
    let (mut queues, mut dispatches) = (Vec::new(), Vec::new());
    for line in lines {
        let bytes = |key| hex::decode(line[key].as_str().unwrap_or("?"));
        let (mut packet, descriptor, mut kernarg) =
            (bytes("packet")?, bytes("descriptor")?, bytes("kernarg")?);
        let kernel =
            kernels.with_descriptor(&descriptor).ok_or("a dispatch is of no kernel that was loaded")?;
        packet.truncate(PACKET_BYTES_COMPARED);
        kernel.keep_steady_bits(&mut kernarg);
        let queue = queues.iter().position(|id| *id == &line["queue"]).unwrap_or_else(|| {
            queues.push(&line["queue"]);
            queues.len() - 1
        });
        let parts =
            [("descriptor", descriptor), ("code", bytes("code")?), ("packet", packet), ("kernarg", kernarg)];
        dispatches.push(Dispatch { queue, kernel: kernel.name.clone(), parts });
    }
    dispatches.sort_by_key(|dispatch| dispatch.queue);
    Ok(dispatches)
}

pub(crate) fn kernel_count(dispatches: &[Dispatch]) -> usize {
    HashSet::<_>::from_iter(dispatches.iter().map(|dispatch| &dispatch.parts[..2])).len()
}

pub(crate) fn compare(bare: &[Dispatch], layered: &[Dispatch]) -> Result<()> {
    if bare.is_empty() {
        return Err("the program dispatched nothing".into());
    }
    if bare == layered {
        return Ok(());
    }
    let mut message = format!("{} dispatches without the layer, {} with it", bare.len(), layered.len());
    if let Some((index, (one, other))) =
        bare.iter().zip(layered).enumerate().find(|(_, (one, other))| one != other)
    {
        message += &format!("; number {index}, of `{}` on queue {}, differs", one.kernel, one.queue);
        if let Some(((part, without), (_, with))) = one.parts.iter().zip(&other.parts).find(|(a, b)| a != b) {
            let at = without.iter().zip(with).take_while(|(a, b)| a == b).count();
            let [without, with] = [without, with].map(|bytes| hex::encode(&bytes[at..]));
            message += &format!(" from byte {at} of its {part}: {without:.16} without, {with:.16} with");
        }
    }
    Err(message.into())
}

#[cfg(test)]
mod tests {
    use hsa_loader::CodeObject;
    use serde_json::json;

    use super::*;

    /// Launches of `saxpy(float, float *, float *, unsigned)`, each with one bit set in one of its parts.
    fn launches(changes: &[(&str, usize)]) -> Vec<Dispatch> {
        let object = CodeObject::parse(include_bytes!("../../../tests/fixtures/gfx90a.hsaco")).unwrap();
        let mut kernels = Kernels::default();
        kernels.add(&object);
        let descriptor = object.kernel("saxpy").unwrap().descriptor().unwrap().to_bytes();
        let lines = changes.iter().map(|&(changed, at)| {
            let part = |name, size| {
                hex::encode(Vec::from_iter((0..size).map(|index| u8::from((name, index) == (changed, at)))))
            };
            json!({
                "queue": if changed == "queue" { at } else { 0 },
                "descriptor": hex::encode(descriptor),
                "packet": part("packet", 64),
                "code": part("code", 16),
                "kernarg": part("kernarg", 288),
            })
        });
        read(&Vec::from_iter(lines), &kernels).unwrap()
    }

    const PLAIN: (&str, usize) = ("", 0);

    #[test]
    fn addresses_and_gaps_may_differ() {
        for change in [PLAIN, ("packet", 32), ("packet", 56), ("kernarg", 4), ("kernarg", 10), ("queue", 7)] {
            assert!(compare(&launches(&[PLAIN]), &launches(&[change])).is_ok(), "{change:?}");
        }
    }

    #[test]
    fn sizes_code_arguments_and_queues_may_not() {
        let arguments = [0, 8, 27, 32].map(|at| ("kernarg", at));
        for change in [("packet", 1), ("packet", 12), ("packet", 31), ("code", 0), ("queue", 7)]
            .iter()
            .chain(&arguments)
        {
            assert!(compare(&launches(&[PLAIN; 2]), &launches(&[PLAIN, *change])).is_err(), "{change:?}");
        }
    }

    #[test]
    fn a_dispatch_too_few_or_too_many_fails_and_so_does_none() {
        for (without, with) in [(2, 1), (1, 2), (0, 0)] {
            assert!(compare(&launches(&vec![PLAIN; without]), &launches(&vec![PLAIN; with])).is_err());
        }
    }
}
