//! The command line.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Triage for Go panics: whose code is it, was it seen before, is it fixed?
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {}

/// Runs the `panicle` command with this process's arguments.
pub fn run() -> ExitCode {
    let _ = Cli::parse();
    ExitCode::SUCCESS
}
