//! `panicle parse`: reads crashes with no server and no database.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Context;
use serde::Serialize;

use super::crash_text;
use super::local_source::with_reader;
use super::stated::StatedArgs;
use super::terminal::printable;
use crate::app::source::reader::Reader;
use crate::crash::{Crash, Note, ProjectRules, Reading};
use crate::formats::read_stream;
use crate::formats::stated::Program;
use crate::model::code::SourceReading;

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

    /// A git repository, bare or not, to read the crashes against: their line, release and fix
    #[arg(long, value_name = "PATH")]
    repo: Option<PathBuf>,

    /// The tag or commit that crashed, which --repo tries first
    #[arg(long, value_name = "VERSION", requires = "repo")]
    release: Option<String>,

    #[command(flatten)]
    stated: StatedArgs,
}

/// A crash with what its source says.
#[derive(Serialize)]
struct CrashWithSource<'a> {
    #[serde(flatten)]
    crash: &'a Crash,
    #[serde(flatten)]
    source: &'a SourceReading,
}

#[derive(Serialize)]
struct ReadingWithSource<'a> {
    crashes: Vec<CrashWithSource<'a>>,
    notes: &'a [Note],
}

pub fn run(args: &ParseArgs) -> anyhow::Result<ExitCode> {
    with_reader(args.repo.as_deref(), |reader| parse_all(args, reader))
}

fn parse_all(args: &ParseArgs, reader: Option<&Reader<'_>>) -> anyhow::Result<ExitCode> {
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
        let printed = match read(path, args) {
            Ok(mut reading) => {
                has_crash |= !reading.crashes.is_empty();
                let mut sources = Vec::new();
                for crash in &mut reading.crashes {
                    let Some(reader) = reader else { break };
                    let found = reader.read_and_check(crash, args.release.as_deref(), None);
                    if let Some(why) = found.error {
                        has_failed = true;
                        eprintln!(
                            "panicle: cannot read the source for {name}: {}",
                            printable(&why)
                        );
                    } else if found.reading == SourceReading::default() && !args.json {
                        eprintln!(
                            "panicle: no tag, and no commit on the default branch, fits a crash in {name}"
                        );
                    }
                    sources.push(found.reading);
                }
                print(
                    &reading,
                    &sources,
                    (inputs.len() > 1).then_some(&name),
                    args.json,
                )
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

fn read(path: &Path, args: &ParseArgs) -> anyhow::Result<Reading> {
    let project = args.project.as_deref();
    let program = Program::new(project.unwrap_or_default(), &args.stated.release_patterns);
    let mut reading = if path.as_os_str() == "-" {
        if io::IsTerminal::is_terminal(&io::stdin()) {
            eprintln!("Paste the text, then press Ctrl-D.");
        }
        read_stream(io::stdin().lock(), program)?
    } else {
        read_stream(File::open(path)?, program)?
    };
    if let Some(project) = project {
        for crash in &mut reading.crashes {
            ProjectRules::default().apply(project, crash);
        }
    }
    Ok(reading)
}

fn print(
    reading: &Reading,
    sources: &[SourceReading],
    name: Option<&str>,
    as_json: bool,
) -> io::Result<()> {
    if as_json {
        let mut out = BufWriter::with_capacity(64 * 1024, io::stdout().lock());
        if sources.is_empty() {
            serde_json::to_writer(&mut out, reading)?;
        } else {
            let crashes = reading.crashes.iter().zip(sources);
            let crashes =
                Vec::from_iter(crashes.map(|(crash, source)| CrashWithSource { crash, source }));
            serde_json::to_writer(
                &mut out,
                &ReadingWithSource {
                    crashes,
                    notes: &reading.notes,
                },
            )?;
        }
        writeln!(out)?;
        out.flush()
    } else {
        let mut out = BufWriter::new(anstream::stdout().lock());
        crash_text::write_reading(&mut out, reading, sources, name)?;
        out.flush()
    }
}
