//! `library_time OBJECT`: for each line of its input that names a call, prints the least seconds that the library alone
//! takes for it. `module_time.py` makes the same calls from Python.

use std::time::{Duration, Instant};

use hsa_loader::inspect::{Disassembler, Query};
use hsa_loader::output::Options;
use hsa_loader::{Inputs, KernelQuery, LaunchRequest, Settings, Verifier};

const CALLS: usize = 200;

fn call(name: &str, input: Inputs) -> hsa_loader::Result<bool> {
    Ok(match name {
        "verify" => Settings::default().check(input)?.is_ok(),
        "inspect" => input.inspect(&Query::new())?.outcome().is_ok(),
        "disassemble" => {
            Disassembler::new(Verifier::new()).write_text(&input, &mut Vec::new(), Options::new())?.is_ok()
        }
        _ => {
            let mut request = LaunchRequest::default();
            (request.blocks, request.block) = (Some([4, 1, 1]), Some([256, 1, 1]));
            if name == "dry run" {
                let arguments = ["2.0", "buffer:4096", "buffer:4096", "1024"].map(str::parse);
                request.arguments = Some(arguments.into_iter().collect::<Result<_, _>>()?);
            }
            let kernel = KernelQuery::new("saxpy", "gfx90a".parse()?);
            Verifier::new().check_request(&input, &kernel, &request)?.outcome().is_ok()
        }
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let object = std::fs::read(std::env::args_os().nth(1).ok_or("usage: library_time OBJECT")?)?;
    for name in std::io::stdin().lines() {
        let (name, mut least) = (name?, Duration::MAX);
        for _ in 0..CALLS {
            let start = Instant::now();
            assert!(call(&name, Inputs::new().bytes("<bytes>", &object))?);
            least = least.min(start.elapsed());
        }
        println!("{}", least.as_secs_f64());
    }
    Ok(())
}
