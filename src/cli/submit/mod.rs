//! `panicle submit`: sends texts to a server.

mod summary;

use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::{Context, ensure};
use bytes::Bytes;

use super::client::{self, Client, ServerArgs};
use super::terminal;

const STANDARD_INPUT: &str = "-";

#[derive(clap::Args)]
pub struct SubmitArgs {
    /// Files to send, one report each; without any, or for `-`, standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The project to file the reports under
    #[arg(
        long,
        short,
        env = "PANICLE_PROJECT",
        value_name = "NAME",
        required_unless_present = "check"
    )]
    project: Option<String>,

    /// The release that crashed, such as v1.2.3
    #[arg(long, value_name = "VERSION")]
    release: Option<String>,

    /// Only ask whether the crashes are known; store nothing
    #[arg(long)]
    check: bool,

    /// Print the server's answer, one line of JSON per input
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    server: ServerArgs,
}

/// Goes on after an input that fails, and then exits with the failure status.
pub async fn run(mut args: SubmitArgs) -> anyhow::Result<ExitCode> {
    let client = Client::new(&args.server)?;
    if args.files.is_empty() {
        ensure!(
            !std::io::stdin().is_terminal(),
            "name a file, or pipe the text in"
        );
        args.files.push(STANDARD_INPUT.into());
    }
    let mut status = ExitCode::SUCCESS;
    for (index, file) in args.files.iter().enumerate() {
        let name = match file.to_str() {
            Some(STANDARD_INPUT) => "standard input".to_owned(),
            _ => file.display().to_string(),
        };
        match submit(&client, &args, file, &name).await {
            // A reader that has gone, such as `head`, is no reason to drop the other reports.
            Ok(output) => drop(anstream::stdout().write_all(&output)),
            Err(error) => {
                eprintln!(
                    "panicle: {name}: {}",
                    terminal::printable(&format!("{error:#}"))
                );
                status = ExitCode::from(super::exit::FAILURE);
                let unsent = args.files.len() - index - 1;
                if error.is::<client::Unavailable>() && unsent > 0 {
                    eprintln!("panicle: {unsent} more not sent");
                    break;
                }
            }
        }
    }
    Ok(status)
}

async fn submit(
    client: &Client,
    args: &SubmitArgs,
    file: &Path,
    name: &str,
) -> anyhow::Result<Vec<u8>> {
    let text = read(file).context("cannot read it")?;
    ensure!(!text.is_empty(), "it is empty");
    let route = if args.check {
        "api/v1/match"
    } else {
        "api/v1/reports"
    };
    let query: Vec<(&str, &str)> = [("project", &args.project), ("release", &args.release)]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.as_deref()?)))
        .collect();
    let answer = client.post(route, &query, text).await?;
    let summary: summary::Answer = client.read(&answer)?;
    let mut output = Vec::new();
    if args.json {
        writeln!(output, "{}", String::from_utf8_lossy(&answer).trim_end())?;
    } else {
        summary.write(&mut output, name, client)?;
    }
    Ok(output)
}

fn read(file: &Path) -> std::io::Result<Bytes> {
    if file != Path::new(STANDARD_INPUT) {
        return std::fs::read(file).map(Bytes::from);
    }
    let mut text = Vec::new();
    std::io::stdin().read_to_end(&mut text)?;
    Ok(text.into())
}
