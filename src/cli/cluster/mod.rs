//! `panicle cluster`: groups the crashes in files, with no server or database.

mod inputs;
mod outcome;
mod print;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::eprintln;
use clap::Args;

use outcome::Collector;

#[derive(Args)]
pub struct ClusterArgs {
    /// Files, or folders to search. `PROJECT=PATH` names the project of one
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The project of every path that names none
    #[arg(long, value_name = "NAME", default_value = "local", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    project: String,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Exits with 0 when a crash was found, 1 when none was, and 2 when a named path could not be read.
pub fn run(args: &ClusterArgs) -> anyhow::Result<ExitCode> {
    let mut collector = Collector::default();
    let mut failed = false;
    for argument in &args.paths {
        let (project, root) = inputs::split_project(argument);
        for (path, text) in inputs::read_all(root) {
            let file = path.to_string_lossy();
            match text {
                Ok(text) => collector.add(project.unwrap_or(&args.project), &file, &text),
                Err(error) => {
                    // A folder of logs may hold anything; a file that was asked for has to be read.
                    failed |= path == root;
                    eprintln!("panicle: {}: {error:#}", print::plain(&file));
                    collector.skip(&file, format!("{error:#}"));
                }
            }
        }
    }
    let outcome = collector.finish();

    let mut out = io::BufWriter::new(anstream::stdout().lock());
    let printed = if args.json {
        writeln!(out, "{}", serde_json::to_string(&outcome)?)
    } else {
        print::outcome(&mut out, &outcome)
    };
    match printed.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ if failed => Ok(ExitCode::from(super::exit::FAILURE)),
        _ => Ok(ExitCode::from(u8::from(
            outcome.clusters.is_empty() && outcome.unplaced.is_empty(),
        ))),
    }
}
