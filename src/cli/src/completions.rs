//! `lop2 completions`.

use std::error::Error;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Command};
use clap_complete::aot::{Shell, generate};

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
    #[arg(value_parser = PossibleValuesParser::new(["bash", "zsh", "fish"]).try_map(|name| name.parse::<Shell>()))]
    shell: Shell,
}

pub fn run(arguments: &Arguments, mut lop2: Command) -> Result<(), Box<dyn Error>> {
    let mut script = Vec::new();
    generate(arguments.shell, &mut lop2, "lop2", &mut script);
    Ok(output::print(script)?)
}
