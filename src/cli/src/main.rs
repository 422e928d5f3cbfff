//! The `lop2` command.

mod completions;
mod info;
mod mesh;
mod output;
mod report;
mod translate;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLE: &str = "\
Example:
  lop2 translate -o generated airfoil.cpp
  lop2 mesh import wing.msh -o wing.h5
  lop2 report profile.json -o profile.html

`lop2 COMMAND --help` has an example of each command.";

/// Tools for lop2, the OP2 library for unstructured-mesh solvers.
#[derive(Parser)]
#[command(name = "lop2", version, after_help = EXAMPLE)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Translate(Box<translate::Arguments>),
    Mesh(mesh::Arguments),
    Report(report::Arguments),
    /// Show what this copy of lop2 can use on this machine, and what to install for the rest
    #[command(after_help = "Example:\n  lop2 info")]
    Info,
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    let result = match Cli::parse_from(std::env::args_os().map(translate::with_two_dashes)).command {
        Command::Translate(arguments) => translate::run(*arguments),
        Command::Mesh(arguments) => mesh::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Info => info::run(),
        Command::Completions(arguments) => completions::run(&arguments, Cli::command()),
    };
    if let Err(error) = result {
        eprintln!("lop2: error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words that call a command, and those that call each command below it.
    fn calls(command: &clap::Command, above: &[String]) -> Vec<Vec<String>> {
        let call = [above, &[command.get_name().to_owned()]].concat();
        command.get_subcommands().flat_map(|below| calls(below, &call)).chain([call.clone()]).collect()
    }

    /// The calls of lop2 in the example that `flag` prints, without what the shell would take.
    fn examples(call: &[String], flag: &str) -> Vec<Vec<String>> {
        let asked = Cli::try_parse_from(call.iter().map(String::as_str).chain([flag]));
        let help = asked.err().expect("help ends the parse").to_string();
        let (_, example) = help.split_once("\nExample").unwrap_or_else(|| panic!("{call:?} {flag} has no example"));
        let words = |line: &str| {
            line.split_whitespace().take_while(|word| !["#", ">", "|", "&&"].contains(word)).map(Into::into).collect()
        };
        example.lines().filter(|line| line.starts_with("  lop2 ")).map(words).collect()
    }

    #[test]
    fn every_command_has_an_example_of_itself_that_parses() {
        let calls = calls(&Cli::command(), &[]);
        assert!(calls.len() > 3);
        for (call, flag) in calls.iter().flat_map(|call| [(call, "-h"), (call, "--help")]) {
            let examples = examples(call, flag);
            assert!(examples.iter().any(|example| example.starts_with(call)), "no example calls {call:?}");
            for example in examples {
                Cli::try_parse_from(&example).unwrap_or_else(|error| panic!("{example:?}: {error}"));
            }
        }
    }
}
