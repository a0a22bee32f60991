//! `panicle answer`: prints the comment for one issue of a `gh` export.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use tokio::runtime::Runtime;

use super::engine::{Choices, Fetched, fetch_files, links};
use crate::app::issues::comment;
use crate::cli::export_file::read_export;
use crate::cli::terminal::print;
use crate::remote::http::Http;
use crate::remote::trackers::files::Files;
use crate::remote::trackers::gh_export;

const NOTHING_TO_SAY: u8 = 1;

#[derive(clap::Args)]
#[command(after_help = format!(
    "Example:\n  {} > issues.json\n  panicle answer --issues issues.json --issue 123 --repo .\n\n\
     Exits with 0 when it prints a comment, 1 when there is nothing to say, and 2 on an error.",
    gh_export::COMMAND
))]
pub struct AnswerArgs {
    /// The output of `gh issue list --json`, or - for standard input
    #[arg(long, value_name = "FILE")]
    issues: PathBuf,

    /// The number of the issue to answer
    #[arg(long, value_name = "N")]
    issue: i64,

    /// Fetch that issue's attachments and gists, with no token
    #[arg(long)]
    fetch_files: bool,

    #[command(flatten)]
    choices: Choices,
}

pub fn run(args: &AnswerArgs) -> anyhow::Result<ExitCode> {
    let export = read_export(&args.issues)?;
    let own = export
        .threads
        .iter()
        .find(|(issue, _)| issue.facts.number == args.issue);
    let own = own.with_context(|| format!("the list holds no issue {}", args.issue))?;
    let tracker = args
        .choices
        .tracker(&export.api_url, export.repository.as_deref());
    let fetched = if args.fetch_files {
        let files = Files {
            http: &Http::default(),
            tracker: &tracker,
            token: None,
        };
        Runtime::new()?.block_on(fetch_files(&files, own))?
    } else {
        let has_unread = links(own).next().is_some();
        if has_unread {
            anstream::eprintln!("panicle: the issue has files, which only --fetch-files reads");
        }
        Fetched {
            texts: Vec::new(),
            has_unread,
        }
    };
    let answer = args
        .choices
        .answer(&tracker, &export.threads, args.issue, &fetched)?;
    if !answer.adds_something() {
        return Ok(ExitCode::from(NOTHING_TO_SAY));
    }
    print(format!("{}\n", comment::for_answer(&tracker, &answer)).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
