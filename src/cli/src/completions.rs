//! `lop2 completions`.

use std::error::Error;

use clap::{Args, Command, ValueEnum};
use clap_complete::aot::{self, generate};

use crate::output;

const EXAMPLE: &str = "\
Example:
  lop2 completions bash > ~/.local/share/bash-completion/completions/lop2
  lop2 completions fish > ~/.config/fish/completions/lop2.fish";

/// Print the script with which a shell completes lop2's commands and flags
///
/// `make install` puts these scripts where each shell looks for them under the prefix.
#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn run(arguments: &Arguments, mut lop2: Command) -> Result<(), Box<dyn Error>> {
    let shell = match arguments.shell {
        Shell::Bash => aot::Shell::Bash,
        Shell::Zsh => aot::Shell::Zsh,
        Shell::Fish => aot::Shell::Fish,
    };
    let mut script = Vec::new();
    generate(shell, &mut lop2, "lop2", &mut script);
    Ok(output::print(script)?)
}
