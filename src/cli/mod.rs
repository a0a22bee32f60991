//! The command line.

mod answer;
mod backup;
mod browse;
mod client;
mod cluster;
mod code_text;
mod crash_text;
mod database_args;
mod demo;
mod evaluate;
mod exit;
mod export_file;
mod huge_pages;
mod import;
mod local_source;
mod origin;
mod parse;
mod regroup;
mod reset_password;
mod run;
mod serve;
mod signals;
mod stated;
mod submit;
mod terminal;
mod watch;

use std::process::ExitCode;

use anstream::eprintln;
use clap::{Parser, Subcommand};

use exit::FAILURE;

/// Triage for Go panics: whose code is it, was it seen before, is it fixed?
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    serve: serve::ServeArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service (the default command)
    Serve(serve::ServeArgs),
    /// Read the Go crashes in files or standard input, with no server
    Parse(parse::ParseArgs),
    /// Send files or standard input to a server, and show what it makes of them
    Submit(submit::SubmitArgs),
    /// Run a program, and send its crashes to a server
    Run(run::RunArgs),
    /// List a server's clusters
    List(browse::ListArgs),
    /// Print one cluster as a brief for whoever is to fix it
    Show(browse::ShowArgs),
    /// Run a throwaway instance that is filled with generated crashes
    Demo(demo::DemoArgs),
    /// Import a tracker's issues, or the output of `gh issue list --json`; safe while the server runs
    Import(import::ImportArgs),
    /// Print the comment for one issue, from the output of `gh issue list --json`, with no server
    Answer(answer::AnswerArgs),
    /// Answer the issue of a workflow's event on GitHub, or bring the index up to date; the Action runs this
    Action(answer::action::ActionArgs),
    /// Write everything to one file; safe while the server runs
    Backup(backup::BackupArgs),
    /// Load a backup into a new data folder or an empty database
    Restore(backup::BackupArgs),
    /// Group the crashes in files by root cause, with no server
    Cluster(cluster::ClusterArgs),
    /// Score the grouping on labelled reports, with no server
    Evaluate(evaluate::EvaluateArgs),
    /// Apply this version's rules to the stored reports; safe while the server runs
    Regroup(regroup::RegroupArgs),
    /// Print a link that sets a new password for an account
    ResetPassword(reset_password::ResetPasswordArgs),
}

/// Runs the `panicle` command with this process's arguments.
pub fn run() -> ExitCode {
    let cli = huge_pages::without(Cli::parse);
    crate::remote::tls::install_provider();
    execute(cli.command.unwrap_or(Command::Serve(cli.serve))).unwrap_or_else(|error| {
        eprintln!("panicle: {error:#}");
        ExitCode::from(FAILURE)
    })
}

fn execute(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Serve(args) => block_on(serve::run(args)),
        Command::Parse(args) => parse::run(&args),
        Command::Submit(args) if args.follow => submit::follow(&args),
        Command::Submit(args) => block_on(submit::run(args)),
        Command::Run(args) => run::run(args),
        Command::List(args) => block_on(browse::list(args)),
        Command::Show(args) => block_on(browse::show(args)),
        Command::Demo(args) => block_on(demo::run(args)),
        Command::Import(args) => block_on(import::run(args)),
        Command::Answer(args) => answer::run(&args),
        Command::Action(args) => answer::action::run(&args),
        Command::Backup(args) => block_on(backup::back_up(args)),
        Command::Restore(args) => block_on(backup::restore(args)),
        Command::Regroup(args) => block_on(regroup::run(args)),
        Command::ResetPassword(args) => block_on(reset_password::run(args)),
        Command::Cluster(args) => cluster::run(&args),
        Command::Evaluate(args) => evaluate::run(&args),
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    tokio::runtime::Runtime::new()?.block_on(command)
}
