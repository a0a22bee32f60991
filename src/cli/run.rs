//! `panicle run`: runs a program unchanged, and sends its crashes to a server.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::LazyLock;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::fstat;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpgid, getpgrp};
use signal_hook::consts::signal::*;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::emulate_default_handler;
use signal_hook::low_level::siginfo::Cause;

use super::client::{Client, ServerArgs};
use super::huge_pages;
use super::origin::{Origin, OriginArgs};
use super::watch::courier::{Courier, Output, Query};
use super::watch::{SpoolArgs, pipe, warn};
use crate::app::validate;
use crate::go::build_info;

/// How long a server that does not answer can delay a restart.
const LAST_ATTEMPT: Duration = Duration::from_millis(1500);
const PASSED_ON: [i32; 8] = [
    SIGINT, SIGQUIT, SIGTERM, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH,
];
/// The statuses that shells give.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED_BY_SIGNAL: u8 = 128;

#[derive(clap::Args)]
pub struct RunArgs {
    /// The project to file the crashes under [default: the program's name]
    #[arg(long, short, env = "PANICLE_PROJECT", value_name = "NAME")]
    project: Option<String>,

    #[command(flatten)]
    origin: OriginArgs,

    #[command(flatten)]
    spool: SpoolArgs,

    #[command(flatten)]
    server: ServerArgs,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(args: RunArgs) -> anyhow::Result<ExitCode> {
    let program = Path::new(&args.command[0]);
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let project = validate::project_name(
        args.project
            .as_deref()
            .filter(|it| !it.is_empty())
            .unwrap_or(&name),
    )?;
    let folder = args.spool.folder(&project);
    let query = query(args.origin.checked()?, project, program);
    let (courier, rounds) = huge_pages::without(|| {
        Courier::new(
            Client::new(&args.server)?,
            folder,
            query,
            Output::Live,
            |_| {},
        )
    })?;

    let mut signals = SignalsInfo::<WithOrigin>::new(PASSED_ON.iter().chain(&[SIGCHLD]))?;
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let (errors, errors_end) = io::pipe()?;
    let mut copies = vec![(errors, stderr.as_fd())];
    // Where both go to one place, one pipe keeps their lines in order.
    let identity = |it| fstat(it).map(|it| (it.st_dev, it.st_ino));
    let output_end = if identity(stdout.as_fd()) == identity(stderr.as_fd()) {
        errors_end.try_clone()?
    } else {
        let (output, output_end) = io::pipe()?;
        copies.push((output, stdout.as_fd()));
        output_end
    };
    let (stop, keep_going) = io::pipe()?;
    let spawned = Command::new(program)
        .args(&args.command[1..])
        .stdout(output_end)
        .stderr(errors_end)
        .spawn();
    let child = match spawned {
        Ok(child) => Pid::from_raw(child.id().cast_signed()),
        Err(error) => {
            warn(&format!("cannot run {}: {error}", program.display()));
            let is_missing = error.kind() == ErrorKind::NotFound;
            return Ok(ExitCode::from(if is_missing {
                NOT_FOUND
            } else {
                NOT_EXECUTABLE
            }));
        }
    };
    // Only now, so that a program under `nohup` inherits that it is to ignore this one.
    signals.add_signal(SIGHUP)?;
    // Only now too, so that the program keeps its huge pages.
    huge_pages::turn_off();
    rounds.start();

    let status = std::thread::scope(|scope| {
        for (input, copy) in copies {
            let (stop, courier) = (stop.as_fd(), &courier);
            scope.spawn(move || pipe::watch(input.as_fd(), Some(copy), stop, courier));
        }
        let status = supervise(child, &mut signals);
        drop(keep_going);
        status
    });
    courier.finish(LAST_ATTEMPT);
    Ok(end_like(status?))
}

/// The release is the program's own, unless one was given.
fn query(origin: Origin, project: String, program: &Path) -> Query {
    // Opened now, since a deployment may replace the file before the crash.
    let binary = open_program(program.as_os_str());
    let query = LazyLock::new(move || {
        let mut origin = origin.on_this_machine();
        origin.release = (origin.release).or_else(|| build_info::release(binary?).ok()?);
        origin.query(Some(&project))
    });
    Box::new(move || query.clone())
}

fn open_program(name: &OsStr) -> Option<File> {
    if name.as_encoded_bytes().contains(&b'/') {
        return File::open(name).ok();
    }
    let folders = std::env::var_os("PATH")?;
    let mut files = std::env::split_paths(&folders).map(|folder| folder.join(name));
    File::open(files.find(|file| file.is_file())?).ok()
}

/// Passes signals on until the child ends. As process 1 it also collects the orphans that end.
fn supervise(child: Pid, signals: &mut SignalsInfo<WithOrigin>) -> nix::Result<WaitStatus> {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(status) if status.pid() == Some(child) => return Ok(status),
            Ok(WaitStatus::StillAlive) => {}
            Ok(_) | Err(Errno::EINTR) => continue,
            Err(error) => return Err(error),
        }
        for origin in signals.wait() {
            // The terminal has sent these to the child too, and a second Ctrl-C often means "hurry".
            let is_from_terminal = origin.cause == Cause::Kernel
                && matches!(origin.signal, SIGINT | SIGQUIT | SIGWINCH)
                && getpgid(Some(child)) == Ok(getpgrp());
            if origin.signal != SIGCHLD && !is_from_terminal {
                let _ = kill(child, Signal::try_from(origin.signal)?);
            }
        }
    }
}

fn end_like(status: WaitStatus) -> ExitCode {
    match status {
        WaitStatus::Exited(_, code) => ExitCode::from(code as u8),
        WaitStatus::Signaled(_, signal, _) => {
            // Supervisors tell a stop by these from a failure. Other signals would dump panicle's
            // core over the program's, and process 1 cannot die by its own signal.
            let is_plain_stop = matches!(signal as i32, SIGHUP | SIGINT | SIGTERM | SIGPIPE);
            if is_plain_stop && std::process::id() != 1 {
                let _ = emulate_default_handler(signal as i32);
            }
            ExitCode::from(KILLED_BY_SIGNAL + signal as u8)
        }
        _ => ExitCode::FAILURE,
    }
}
