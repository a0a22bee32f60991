//! `panicle parse`: reads crashes with no server and no database.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Context;

use super::crash_text;
use crate::crash::{ProjectRules, Reading};
use crate::formats::read_stream;

const NO_CRASH: u8 = 1;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 when a crash was found, 1 when none was, 2 on an error.")]
pub struct ParseArgs {
    /// Logs or pastes, plain, gzipped, or in zip or tar archives; standard input if none is given, or for `-`
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Print one line of JSON per input
    #[arg(long)]
    json: bool,

    /// The program's repository, such as kubernetes/kops, to tell own code from dependencies
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
}

pub fn run(args: &ParseArgs) -> anyhow::Result<ExitCode> {
    let standard_input = [PathBuf::from("-")];
    let inputs = if args.files.is_empty() {
        &standard_input[..]
    } else {
        &args.files
    };
    let (mut has_crash, mut has_failed) = (false, false);
    for path in inputs {
        let name = if path.as_os_str() == "-" {
            "standard input".into()
        } else {
            path.to_string_lossy()
        };
        let printed = match read(path, args.project.as_deref()) {
            Ok(reading) => {
                has_crash |= !reading.crashes.is_empty();
                print(&reading, (inputs.len() > 1).then_some(&name), args.json)
            }
            Err(error) => {
                has_failed = true;
                eprintln!("panicle: cannot read {name}: {error}");
                // Scripts pair the lines with the inputs by position.
                let line =
                    serde_json::json!({"crashes": [], "notes": [], "error": error.to_string()});
                if args.json {
                    writeln!(io::stdout(), "{line}")
                } else {
                    Ok(())
                }
            }
        };
        match printed {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            other => other.context("cannot write the result")?,
        }
    }
    Ok(match (has_failed, has_crash) {
        (true, _) => ExitCode::from(super::exit::FAILURE),
        (false, true) => ExitCode::SUCCESS,
        (false, false) => ExitCode::from(NO_CRASH),
    })
}

fn read(path: &Path, project: Option<&str>) -> anyhow::Result<Reading> {
    let mut reading = if path.as_os_str() == "-" {
        if io::IsTerminal::is_terminal(&io::stdin()) {
            eprintln!("Paste the text, then press Ctrl-D.");
        }
        read_stream(io::stdin().lock())?
    } else {
        read_stream(File::open(path)?)?
    };
    if let Some(project) = project {
        for crash in &mut reading.crashes {
            ProjectRules::default().apply(project, crash);
        }
    }
    Ok(reading)
}

fn print(reading: &Reading, name: Option<&str>, as_json: bool) -> io::Result<()> {
    if as_json {
        let mut out = BufWriter::with_capacity(64 * 1024, io::stdout().lock());
        serde_json::to_writer(&mut out, reading)?;
        writeln!(out)?;
        out.flush()
    } else {
        let mut out = BufWriter::new(anstream::stdout().lock());
        crash_text::write_reading(&mut out, reading, name)?;
        out.flush()
    }
}
