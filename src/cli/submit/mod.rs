//! `panicle submit`: sends texts to a server.

mod args;
mod follow;
mod outcome;
mod summary;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::client::{self, Client};
use super::watch::pipe::PIECE_BYTES;
use super::watch::warn;
use crate::formats::watch::Watcher;
use crate::formats::{self, DecodeError};
pub use args::SubmitArgs;
use args::name_of;
pub use follow::follow;
use outcome::Outcome;

/// Goes on after an input that fails, and then exits with the failure status.
pub async fn run(args: SubmitArgs) -> anyhow::Result<ExitCode> {
    let (client, inputs) = (Client::new(&args.server)?, args.inputs()?);
    let mut outcome = Outcome::new(&args, &client);
    for (index, &input) in inputs.iter().enumerate() {
        if let Err(error) = submit(&client, &args, input, &mut outcome).await {
            warn(&format!("{}: {error:#}", name_of(input)));
            outcome.has_error = true;
            let unsent = inputs.len() - index - 1;
            if error.is::<client::Unavailable>() && unsent > 0 {
                warn(&format!("{unsent} more not sent"));
                break;
            }
        }
    }
    Ok(outcome.exit_code())
}

async fn submit(
    client: &Client,
    args: &SubmitArgs,
    input: Option<&Path>,
    outcome: &mut Outcome,
) -> anyhow::Result<()> {
    let mut text = read(input, args.tee).context("cannot read it")?;
    if args.tee {
        text = crashes_in(text)?.into_bytes();
        if text.is_empty() {
            return Ok(());
        }
    }
    ensure!(!text.is_empty(), "it is empty");
    let route = if args.check {
        "api/v1/match"
    } else {
        "api/v1/reports"
    };
    let query = args.origin.checked()?.query(args.project.as_deref());
    outcome.show(
        &name_of(input),
        &client.post(route, &query, text.into()).await?,
    )
}

fn read(input: Option<&Path>, tee: bool) -> io::Result<Vec<u8>> {
    let mut input: Box<dyn Read> = match input {
        Some(file) => Box::new(File::open(file)?),
        None => Box::new(io::stdin()),
    };
    let (mut text, mut piece) = (Vec::new(), vec![0; PIECE_BYTES]);
    while let length @ 1.. = input.read(&mut piece)? {
        text.extend_from_slice(&piece[..length]);
        if tee {
            let _ = (io::stdout().write_all(&piece[..length])).and_then(|()| io::stdout().flush());
        }
    }
    Ok(text)
}

/// The traces in a build's output, each with a few lines before it.
fn crashes_in(output: Vec<u8>) -> anyhow::Result<String> {
    let text = match formats::decode(output, usize::MAX) {
        Err(DecodeError::Empty) => String::new(),
        decoded => decoded?,
    };
    let mut watcher = Watcher::default();
    for piece in text.as_bytes().chunks(PIECE_BYTES) {
        watcher.push(piece);
    }
    watcher.finish();
    Ok(watcher.take_excerpts().concat())
}
