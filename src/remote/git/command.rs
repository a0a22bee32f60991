//! Runs `git` so that nothing from a repository runs, and nothing outlives its time.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::source::repository::{Result, Unreadable};

/// The list of a million commits fits in this.
const MOST_OUTPUT_BYTES: u64 = 128 << 20;
/// How often a running command is asked whether it may go on.
const CHECK_EVERY: Duration = Duration::from_millis(500);

/// These keep git from starting any program that a repository names. So it does not matter who
/// owns the folder, and git leaves nothing running behind it.
const SETTINGS: [&str; 6] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "credential.helper=",
    "core.askPass=",
    "gc.autoDetach=false",
    "safe.directory=*",
];

/// `git` in a folder, with no way to another machine.
pub fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(folder);
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    // A third of git's default, at little cost in time.
    command.args(["-c", "core.deltaBaseCacheLimit=32m"]);
    // A hook sets these, and they would outrank the folder.
    for name in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_ASKPASS",
        "SSH_ASKPASS",
    ] {
        command.env_remove(name);
    }
    command.envs([
        ("GIT_ALLOW_PROTOCOL", "none"),
        ("GIT_NO_LAZY_FETCH", "1"),
        ("GIT_LITERAL_PATHSPECS", "1"),
        ("GIT_NO_REPLACE_OBJECTS", "1"),
        ("GIT_OPTIONAL_LOCKS", "0"),
        ("GIT_TERMINAL_PROMPT", "0"),
        ("LC_ALL", "C"),
    ]);
    command
}

/// A process that is ended with its children when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = piped.process_group(0).spawn().map_err(|error| {
            Unreadable(match error.kind() {
                io::ErrorKind::NotFound => {
                    "The `git` command is not installed, or not on the PATH.".to_owned()
                }
                _ => format!("The `git` command cannot be started: {error}."),
            })
        })?;
        Ok(Self(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            let _ = killpg(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGKILL);
            let _ = self.0.wait();
        }
    }
}

/// Turns false once nobody waits for the result.
pub type IsWanted = Arc<dyn Fn() -> bool + Send + Sync>;

/// A time by which some work must be done.
pub struct Deadline {
    start: std::cell::Cell<Instant>,
    limit: Duration,
    is_wanted: IsWanted,
}

impl Deadline {
    pub fn after(limit: Duration, is_wanted: IsWanted) -> Self {
        let start = Instant::now().into();
        Self {
            start,
            limit,
            is_wanted,
        }
    }

    pub fn restart(&self) {
        self.start.set(Instant::now());
    }

    pub fn check(&self) -> Result<()> {
        if !(self.is_wanted)() {
            return Err(Unreadable("The reading was called off.".to_owned()));
        }
        if self.start.get().elapsed() > self.limit {
            let seconds = self.limit.as_secs();
            return Err(Unreadable(format!(
                "git took longer than the limit of {seconds} seconds."
            )));
        }
        Ok(())
    }
}

/// Runs a command to its end, or until `may_go_on` refuses. A failure is git's own last words.
pub fn output(
    command: &mut Command,
    input: String,
    may_go_on: &dyn Fn() -> Result<()>,
) -> Result<String> {
    may_go_on()?;
    let mut running = Running::start(command.stderr(Stdio::piped()))?;
    let child = &mut running.0;
    if let Some(mut stdin) = child.stdin.take() {
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    let (printed, complaints) = (
        read_aside(child.stdout.take()),
        read_aside(child.stderr.take()),
    );
    let printed = loop {
        match printed.recv_timeout(CHECK_EVERY) {
            Err(mpsc::RecvTimeoutError::Timeout) => may_go_on()?,
            printed => break printed.unwrap_or_default(),
        }
    };
    if printed.len() as u64 >= MOST_OUTPUT_BYTES {
        return Err(Unreadable(
            "The repository has more than a million commits, which is the limit.".to_owned(),
        ));
    }
    if child.wait().is_ok_and(|status| status.success()) {
        return Ok(printed);
    }
    let complaints = complaints.recv_timeout(CHECK_EVERY).unwrap_or_default();
    let mut lines = complaints.lines();
    let cause = (lines.clone().find_map(|line| line.strip_prefix("fatal: "))).or(lines.next_back());
    let cause: String = cause
        .unwrap_or("it was stopped")
        .chars()
        .take(300)
        .collect();
    Err(Unreadable(format!(
        "git failed: {}.",
        cause.trim_end_matches('.')
    )))
}

fn read_aside(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    if let Some(pipe) = pipe {
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = pipe.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes);
            sender.send(String::from_utf8_lossy(&bytes).into_owned())
        });
    }
    receiver
}
