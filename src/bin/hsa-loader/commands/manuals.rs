//! Shell completions and the man page.

use std::io;

use clap::Args;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::failure::Failure;
use crate::outcome::Verdict;
use crate::output;

#[derive(Args)]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: clap::Command) -> Result<Verdict, Failure> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "hsa-loader", &mut script);
        output::print(|output| output.write_all(&script)).map(|()| Verdict::Passed)
    }
}

/// One page, with a section for each command.
pub fn man(command: clap::Command) -> Result<Verdict, Failure> {
    let write = |output: &mut dyn io::Write| {
        let page = Man::new(command.clone());
        page.render_title(output)?;
        page.render_name_section(output)?;
        page.render_synopsis_section(output)?;
        for subcommand in command.get_subcommands() {
            let (name, about) = (subcommand.get_name(), subcommand.get_about().cloned().unwrap_or_default());
            let (page, mut section) =
                (Man::new(subcommand.clone().bin_name(format!("hsa-loader {name}"))), Vec::new());
            page.render_synopsis_section(&mut section)?;
            page.render_options_section(&mut section)?;
            write!(
                output,
                ".SH \"{}\"\n{about}.\n{}",
                name.to_uppercase(),
                String::from_utf8_lossy(&section).replace(".SH ", ".SS ")
            )?;
        }
        writeln!(output, ".SH \"EXIT STATUS\"\n{}", command.get_after_help().cloned().unwrap_or_default())
    };
    output::print(write).map(|()| Verdict::Passed)
}
