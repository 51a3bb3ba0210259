//! `inspect`'s tables.

use std::collections::HashSet;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use anstyle::Style;
use comfy_table::{CellAlignment, Table, presets};
use indexmap::IndexSet;

use super::findings::Findings;
use super::{Options, yaml};
use crate::base::group::grouped;
use crate::base::text::{counted, escaped, escaped_place, short_name, shortened, with_commas};
use crate::inspect::{Inspection, KernelInfo, ObjectInfo};

type Row<'a> = (&'a ObjectInfo, &'a KernelInfo);

const ROWS_SHOWN: usize = 100;
const NAME_WIDTH: usize = 64;
const FEW_KERNELS: usize = 4;

pub(super) fn write(output: &mut dyn Write, inspection: &Inspection, options: Options) -> io::Result<()> {
    let (survey, strong) = (&inspection.survey, options.palette().strong);
    Findings::of(&survey.outcome, options).write_findings(output)?;
    if inspection.query.keeps_metadata {
        for (object, selected) in &survey.objects {
            let Some(notes) = &selected.notes else { continue };
            writeln!(output, "{strong}# {}{strong:#}", place(object))?;
            yaml::write_notes(output, notes.get())?;
        }
    } else if !survey.objects.is_empty() {
        write_kernels(output, inspection, options)?;
    }
    inspection.not_checked().iter().try_for_each(|gap| writeln!(output, "not checked: {gap}"))?;
    if survey.passed_over > 0 {
        writeln!(output, "not shown: {} with no machine code", counted(survey.passed_over, "object"))?;
    }
    Ok(())
}

fn place(object: &ObjectInfo) -> String {
    format!("{} › {}", escaped_place(object.source(), object.within()), object.target_name())
}

/// The file on disk, and the way from there to the innermost one around the object.
fn file(object: &ObjectInfo) -> (&Path, &[String]) {
    (object.source(), object.subject.library())
}

fn write_kernels(output: &mut dyn Write, inspection: &Inspection, options: Options) -> io::Result<()> {
    let (all, query, strong) =
        (Vec::from_iter(inspection.kernels()), &inspection.query, options.palette().strong);
    let rows = &all[..options.shown(all.len(), ROWS_SHOWN)];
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
        let has_blocks = rows.iter().any(|(_, kernel)| kernel.block.is_some());
        let has_files = has_blocks || all.iter().any(|(object, _)| file(object) != file(all[0].0));
        let extra = [has_blocks.then_some("block"), has_files.then_some("file")];
        let header = Vec::from_iter(header.into_iter().chain(extra.into_iter().flatten()));
        let with_extra = |row @ (object, kernel): &Row| {
            let block = has_blocks.then(|| kernel.block.map_or("-".into(), |block| block.to_string()));
            let (source, steps) = file(object);
            cells(row)
                .into_iter()
                .chain(block)
                .chain(has_files.then(|| escaped_place(source, steps)))
                .collect()
        };
        write_table(output, strong, &header, 2..10, rows.iter().map(with_extra))?;
    }
    let names = || all.iter().map(|(_, kernel)| &kernel.name).collect::<HashSet<_>>().len();
    if query.lists_arguments || (query.kernel.is_some() && names() <= FEW_KERNELS) {
        write_layouts(output, strong, rows)?;
    }
    for (object, kernel) in rows {
        let Some(instructions) = &kernel.instructions else { continue };
        writeln!(output, "\n{strong}{} › {}{strong:#}", place(object), escaped(&kernel.name))?;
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
    vec![
        short_name(&kernel.demangled(), NAME_WIDTH),
        object.target_name(),
        number(kernel.wavefront_size),
        number(kernel.vgprs),
        number(kernel.agprs),
        number(kernel.sgprs),
        number(kernel.lds_bytes),
        number(kernel.scratch_bytes),
        format!("{}/{}", number(kernel.vgpr_spills), number(kernel.sgpr_spills)),
        number(kernel.occupancy),
        kernel.occupancy_limiter.map_or("-".into(), |limiter| limiter.to_string()),
        registers(kernel),
    ]
}

/// `v 4/8, s 7/16`, with a `+` after a lower bound. A kernel that has no AGPRs shows none.
fn registers(kernel: &KernelInfo) -> String {
    let bound = if kernel.used_is_complete == Some(false) { "+" } else { "" };
    let has_agprs = kernel.agprs_used.max(kernel.agprs) > Some(0);
    let files = [
        ('v', kernel.vgprs_used, kernel.vgprs_allocated),
        ('a', kernel.agprs_used, kernel.agprs_allocated.filter(|_| has_agprs)),
        ('s', kernel.sgprs_used, kernel.sgprs_allocated),
    ];
    let cell = |(letter, used, allocated): (char, Option<u32>, Option<u32>)| {
        let used = used.map_or("-".into(), |used| format!("{used}{bound}"));
        Some(format!("{letter} {used}/{}", allocated?))
    };
    let cells: Vec<_> = files.into_iter().filter_map(cell).collect();
    if cells.is_empty() { "-".into() } else { cells.join(", ") }
}

/// A kernel whose layout is the same on several targets is printed once.
fn write_layouts(output: &mut dyn Write, strong: Style, rows: &[Row]) -> io::Result<()> {
    for ((_, layout), rows) in
        grouped(rows.iter().map(|row @ (_, kernel)| ((&kernel.name, layout(kernel)), row)))
    {
        let kernel = rows[0].1;
        let targets =
            Vec::from_iter(IndexSet::<_>::from_iter(rows.iter().map(|(object, _)| object.target_name())));
        let demangled = kernel.demangled();
        writeln!(output, "\n{strong}{}{strong:#}", escaped(&demangled))?;
        if demangled != kernel.name {
            writeln!(output, "stored as {}", escaped(&kernel.name))?;
        }
        writeln!(output, "on {}", targets.join(", "))?;
        match &kernel.arguments {
            None => writeln!(output, "no metadata tells its arguments")?,
            Some(_) if layout.is_empty() => writeln!(output, "no arguments")?,
            Some(_) => write_table(
                output,
                strong,
                &["offset", "size", "kind", "name", "type"],
                0..2,
                layout.into_iter(),
            )?,
        }
    }
    Ok(())
}

fn layout(kernel: &KernelInfo) -> Vec<Vec<String>> {
    let text = |text: &Option<Box<str>>| shortened(text.as_deref().unwrap_or("-"), NAME_WIDTH);
    let cells = kernel.arguments.iter().flatten().map(|argument| {
        let (offset, size) = (argument.offset.to_string(), argument.size.to_string());
        vec![offset, size, argument.kind.name().into(), text(&argument.name), text(&argument.type_name)]
    });
    cells.collect()
}

fn write_table(
    output: &mut dyn Write,
    strong: Style,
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
        0 => writeln!(output, "{strong}{}{strong:#}", line.trim_end()),
        _ => writeln!(output, "{}", line.trim_end()),
    })
}
