//! `panicle submit --follow`: sends the crashes of a pipe or of growing files as they come.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

use super::args::{SubmitArgs, name_of};
use super::outcome::Outcome;
use crate::app::validate;
use crate::cli::client::Client;
use crate::cli::watch::courier::{Courier, Output};
use crate::cli::watch::{pipe, rotating, warn};

/// How long the last crashes get to reach the server.
const LAST_ATTEMPT: Duration = Duration::from_secs(8);

/// Runs until the pipe ends, or until SIGTERM or Ctrl-C.
pub fn follow(args: &SubmitArgs) -> anyhow::Result<ExitCode> {
    let (inputs, client) = (args.inputs()?, Client::new(&args.server)?);
    let (stop, stopper) = io::pipe()?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::low_level::pipe::register(signal, stopper.try_clone()?)?;
    }
    let shared = Arc::new(Mutex::new(Outcome::new(args, &client)));
    let on_answer = {
        let shared = shared.clone();
        move |answer: &[u8]| {
            let mut outcome = shared.lock().unwrap_or_else(PoisonError::into_inner);
            outcome.has_error |= outcome.show("Sent", answer).is_err();
        }
    };
    let project = validate::project_name(args.project.as_deref().unwrap_or_default())?;
    let folder = args.spool.folder(&project);
    let query = args
        .origin
        .checked()?
        .on_this_machine()
        .query(Some(&project));
    let (courier, rounds) = Courier::new(
        client,
        folder.clone(),
        Box::new(move || query.clone()),
        Output::Logged,
        on_answer,
    )?;
    rounds.start();

    let stdout = io::stdout();
    let copy = args.tee.then(|| stdout.as_fd());
    let is_read = std::thread::scope(|scope| {
        let (stop, stopper, courier, folder) = (stop.as_fd(), &stopper, &courier, &folder);
        let threads = Vec::from_iter(inputs.into_iter().map(|input| {
            scope.spawn(move || {
                let watched = watch(input, copy, stop, courier, folder).inspect_err(|error| {
                    warn(&format!("{}: {error}", name_of(input)));
                    let _ = { stopper }.write_all(b"stop the others");
                });
                watched.is_ok()
            })
        }));
        threads
            .into_iter()
            .all(|thread| thread.join().unwrap_or(false))
    });
    let is_sent = courier.finish(LAST_ATTEMPT);
    let mut outcome = shared.lock().unwrap_or_else(PoisonError::into_inner);
    outcome.has_error |= !(is_read && is_sent);
    Ok(outcome.exit_code())
}

fn watch(
    input: Option<&Path>,
    copy: Option<BorrowedFd>,
    stop: BorrowedFd,
    courier: &Courier,
    folder: &Path,
) -> io::Result<()> {
    match input {
        None => pipe::watch(io::stdin().as_fd(), copy, stop, courier),
        Some(path) if path.exists() && !path.is_file() => {
            pipe::watch(File::open(path)?.as_fd(), copy, stop, courier)
        }
        Some(path) => rotating::watch(path, copy, stop, courier, folder),
    }
}
