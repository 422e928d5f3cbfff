//! The `lop2` command.

mod info;
mod translate;

use std::error::Error;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Tools for lop2, the OP2 library for unstructured-mesh solvers.
#[derive(Parser)]
#[command(name = "lop2", version, after_help = "Example:\n  lop2 translate -o generated airfoil.cpp")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Translate(Box<translate::Arguments>),
    /// Show what this copy of lop2 can use on this machine, and what to install for the rest
    Info,
}

fn main() -> ExitCode {
    let outcome: Result<(), Box<dyn Error>> =
        match Cli::parse_from(std::env::args_os().map(translate::with_two_dashes)).command {
            Command::Translate(arguments) => translate::run(*arguments),
            Command::Info => info::run(),
        };
    if let Err(error) = &outcome {
        eprintln!("lop2: error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
