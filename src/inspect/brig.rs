//! What a BRIG kernel tells beyond its name: its arguments, and its instructions.

use super::kernel::{ArgumentInfo, KernelInfo};
use crate::base::name::Name;
use crate::brig::{Argument, Kernel, Record};
use crate::format::metadata::ValueKind;

/// Any number of records may share one long name or list.
const WIDTH: usize = 256;

fn cut(text: &str) -> Box<str> {
    let more = text.chars().nth(WIDTH).map(|_| '…');
    text.chars().take(WIDTH).chain(more).collect()
}

pub(super) fn kernel_info(name: String, kernel: &Kernel, with_instructions: bool) -> KernelInfo {
    let is_shown = |record: &Record| record.is_instruction() || record.kind() == "label";
    let lines = || kernel.body().filter(is_shown).map(|record| cut(&record.to_string()).into()).collect();
    KernelInfo {
        arguments: Some(kernel.arguments().map_while(argument_info).collect()),
        instructions: with_instructions.then(lines),
        ..KernelInfo::named(name)
    }
}

fn argument_info(argument: Argument) -> Option<ArgumentInfo> {
    let variable = argument.variable();
    let type_name = variable.field("type").and_then(|field| field.word());
    let start = |name: Name| {
        String::from_utf8_lossy(&name.as_bytes()[..name.as_bytes().len().min(4 * WIDTH)]).into_owned()
    };
    Some(ArgumentInfo {
        offset: argument.offset().try_into().ok()?,
        size: argument.size().try_into().ok()?,
        kind: match type_name {
            Some("roimg" | "woimg" | "rwimg") => ValueKind::IMAGE,
            Some("samp") => ValueKind::SAMPLER,
            _ => ValueKind::BY_VALUE,
        },
        name: variable.name().map(|name| cut(&start(name))),
        type_name: type_name.map(Box::from),
    })
}
