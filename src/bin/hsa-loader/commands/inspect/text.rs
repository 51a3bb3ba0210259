use std::collections::HashSet;
use std::io::{self, Write};
use std::ops::Range;

use comfy_table::{CellAlignment, Table, presets};
use hsa_loader::internal::*;

use super::{Inspect, Row, Selected, metadata};
use crate::escape::{shown, shown_path};
use crate::output::names::{short_name, shortened};
use crate::output::style::STRONG;
use crate::output::{counted, text, with_commas};
use crate::profile::{Profile, Resource};
use crate::survey::{Object, Survey};

const ROWS_SHOWN: usize = 100;
const NAME_WIDTH: usize = 64;
const FEW_KERNELS: usize = 4;

pub fn write(
    output: &mut dyn Write,
    survey: &Survey<Selected>,
    rows: &[Row],
    flags: &Inspect,
) -> io::Result<()> {
    text::findings(output, &survey.outcome)?;
    if flags.metadata {
        for object in &survey.objects {
            let Some(notes) = &object.contents.metadata else { continue };
            writeln!(output, "{STRONG}# {}{STRONG:#}", place(object))?;
            metadata::write_text(output, notes)?;
        }
    } else if !survey.objects.is_empty() {
        write_kernels(output, rows, flags)?;
    }
    if survey.passed_over > 0 {
        writeln!(output, "not shown: {} with no machine code", counted(survey.passed_over, "object"))?;
    }
    Ok(())
}

fn place(object: &Object<Selected>) -> String {
    let within = object.outline.within().iter().map(|step| shown(step));
    let steps = [shown_path(&object.source)].into_iter().chain(within).chain([object.target_name()]);
    steps.collect::<Vec<_>>().join(" › ")
}

fn write_kernels(output: &mut dyn Write, all: &[Row], flags: &Inspect) -> io::Result<()> {
    let rows = if flags.show_all { all } else { &all[..all.len().min(ROWS_SHOWN)] };
    if !rows.is_empty() {
        let header = [
            "kernel",
            "target",
            "wave",
            "VGPRs",
            "AGPRs",
            "SGPRs",
            "LDS",
            "scratch",
            "spills v/s",
            "occupancy",
            "limited by",
            "used/allocated",
        ];
        write_table(output, &header, 2..10, rows.iter().map(cells))?;
    }
    let names = || all.iter().map(|(_, kernel)| &kernel.name).collect::<HashSet<_>>().len();
    if flags.arguments || (flags.kernel.is_some() && names() <= FEW_KERNELS) {
        write_layouts(output, rows)?;
    }
    for (object, kernel) in rows {
        let Some(instructions) = &kernel.instructions else { continue };
        writeln!(output, "\n{STRONG}{} › {}{STRONG:#}", place(object), shown(&kernel.name))?;
        instructions.iter().try_for_each(|line| writeln!(output, "    {line}"))?;
    }
    let total = counted(all.len(), "kernel");
    if rows.len() < all.len() {
        let advice = "narrow them with --kernel, --target or --sort, or pass --show-all";
        writeln!(output, "\nthe first {} of {total}; {advice}", rows.len())
    } else {
        writeln!(output, "{}{total}", if rows.is_empty() { "" } else { "\n" })
    }
}

fn cells((object, kernel): &Row) -> Vec<String> {
    let number = |value: Option<u32>| value.map_or("-".into(), |value| with_commas(value.into()));
    let resource = |resource| number(kernel.get(resource));
    vec![
        short_name(&kernel.demangled(), NAME_WIDTH),
        object.target_name(),
        number(kernel.wavefront_size),
        resource(Resource::Vgprs),
        resource(Resource::Agprs),
        resource(Resource::Sgprs),
        resource(Resource::Lds),
        resource(Resource::Scratch),
        format!("{}/{}", resource(Resource::VgprSpills), resource(Resource::SgprSpills)),
        resource(Resource::Occupancy),
        kernel.limiter.map_or("-".into(), |limiter| limiter.to_string()),
        registers(kernel),
    ]
}

/// `v 4/8, s 7/16`, with a `+` after a lower bound. A kernel that has no AGPRs shows none.
fn registers(kernel: &Profile) -> String {
    let bound = if kernel.used.is_some_and(|used| !used.is_complete()) { "+" } else { "" };
    let cell = |(letter, (file, used, allocated)): (char, (Resource, Option<u32>, Option<u32>))| {
        let is_absent = file == Resource::Agprs && used.max(kernel.get(file)).unwrap_or(0) == 0;
        let used = used.map_or("-".into(), |used| format!("{used}{bound}"));
        allocated.filter(|_| !is_absent).map(|allocated| format!("{letter} {used}/{allocated}"))
    };
    let cells: Vec<_> = ['v', 'a', 's'].into_iter().zip(kernel.registers()).filter_map(cell).collect();
    if cells.is_empty() { "-".into() } else { cells.join(", ") }
}

/// A kernel whose layout is the same on several targets is printed once.
fn write_layouts(output: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    for ((_, layout), rows) in
        grouped(rows.iter().map(|row @ (_, kernel)| ((&kernel.name, layout(kernel)), row)))
    {
        let (kernel, mut seen) = (rows[0].1, HashSet::new());
        let targets = rows.iter().map(|(object, _)| object.target_name());
        let targets: Vec<_> = targets.filter(|target| seen.insert(target.clone())).collect();
        let demangled = kernel.demangled();
        writeln!(output, "\n{STRONG}{}{STRONG:#}", shown(&demangled))?;
        if demangled != kernel.name {
            writeln!(output, "stored as {}", shown(&kernel.name))?;
        }
        writeln!(output, "on {}", targets.join(", "))?;
        match &kernel.arguments {
            None => writeln!(output, "no metadata tells its arguments")?,
            Some(_) if layout.is_empty() => writeln!(output, "no arguments")?,
            Some(_) => {
                write_table(output, &["offset", "size", "kind", "name", "type"], 0..2, layout.into_iter())?
            }
        }
    }
    Ok(())
}

fn layout(kernel: &Profile) -> Vec<Vec<String>> {
    let text = |text: &Option<Box<str>>| shortened(text.as_deref().unwrap_or("-"), NAME_WIDTH);
    let cells = kernel.arguments.iter().flatten().map(|argument| {
        let (offset, size) = (argument.offset.to_string(), argument.size.to_string());
        vec![offset, size, argument.kind.name().into(), text(&argument.name), text(&argument.type_name)]
    });
    cells.collect()
}

fn write_table(
    output: &mut dyn Write,
    header: &[&str],
    numeric: Range<usize>,
    rows: impl Iterator<Item = Vec<String>>,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.to_vec()).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if numeric.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.lines().enumerate().try_for_each(|(index, line)| match index {
        0 => writeln!(output, "{STRONG}{}{STRONG:#}", line.trim_end()),
        _ => writeln!(output, "{}", line.trim_end()),
    })
}
