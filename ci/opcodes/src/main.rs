//! Regenerates `isa/src/tables` by probing LLVM's disassembler. With `--check` it fails if they are stale.

mod llvm;
mod probe;
mod table;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::path::Path;
use std::{env, fs, io, thread};

use amdgpu_isa::family::Family;
use amdgpu_isa::format::{Format, Kind};
use llvm::Machine;
use table::Processor;

/// How the names of a family's processors start. gfx125x has further formats.
fn names(family: Family) -> &'static [&'static str] {
    match family {
        Family::Gcn => &["gfx8", "gfx9"],
        Family::Gfx10 => &["gfx10"],
        Family::Gfx11 => &["gfx11"],
        Family::Gfx12 => &["gfx120", "gfx12-generic"],
    }
}

fn depends_on_wave_size(format: &Format) -> bool {
    matches!(format.kind, Kind::Vector | Kind::DualX | Kind::DualY | Kind::Flat)
}

fn learn(family: Family, name: &str) -> io::Result<Processor> {
    let probe = |wave_size, wanted| probe::probe(family, Machine { processor: name, wave_size }, wanted);
    if family == Family::Gcn {
        return Ok(Processor { name: name.into(), opcodes: probe(64, |_| true)?, in_wave64: None });
    }
    let (opcodes, mut wide) = (probe(32, |_| true)?, probe(64, depends_on_wave_size)?);
    wide.extend(
        opcodes.iter().filter(|opcode| !depends_on_wave_size(&family.formats()[opcode.format])).cloned(),
    );
    Ok(Processor { name: name.into(), opcodes, in_wave64: Some(wide) })
}

fn table(family: Family, known: &[String]) -> io::Result<String> {
    let members = known.iter().filter(|name| names(family).iter().any(|start| name.starts_with(start)));
    let processors = members.map(|name| learn(family, name)).collect::<io::Result<Vec<_>>>()?;
    Ok(table::render(family, &processors))
}

fn main() -> Result<(), Box<dyn Error>> {
    let check = match env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [] => false,
        [flag] if flag == "--check" => true,
        _ => return Err("usage: generate-opcodes [--check]".into()),
    };
    let known = &llvm::processors()?;
    let tables = thread::scope(|scope| {
        Family::ALL.map(|family| scope.spawn(move || table(family, known))).map(|thread| thread.join())
    });
    for (family, table) in Family::ALL.into_iter().zip(tables) {
        let table = table.map_err(|_| "a probe panicked")??;
        let name = format!("isa/src/tables/{family:?}.txt").to_lowercase();
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(&name);
        if !check {
            fs::write(path, table)?;
        } else if fs::read_to_string(path)? != table {
            return Err(format!("{name} is stale: run `cargo run -p generate-opcodes`").into());
        }
    }
    Ok(())
}
