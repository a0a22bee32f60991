//! Child processes whose output is kept.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{PATIENCE, eventually, scratch_dir};

/// A running command. It writes to files, so that it never waits for a reader.
pub struct Process {
    child: Child,
    output_dir: PathBuf,
}

/// What a command left when it ended.
#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end, without blocking the test's other tasks.
pub async fn run(command: &mut Command) -> Finished {
    let mut process = Process::spawn(command);
    Finished {
        code: process.exited().await.code(),
        stdout: process.stdout(),
        stderr: process.stderr(),
    }
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let output_dir = scratch_dir();
        let child = command
            .stdout(File::create(output_dir.join("stdout")).unwrap())
            .stderr(File::create(output_dir.join("stderr")).unwrap())
            .spawn()
            .unwrap();
        Self { child, output_dir }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        self.output("stdout")
    }

    pub fn stderr(&self) -> String {
        self.output("stderr")
    }

    fn output(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output_dir.join(name)).unwrap()).into_owned()
    }

    /// Waits for a server to say where it listens.
    pub async fn listening_url(&mut self) -> String {
        let mut url = None;
        // No deadline: the first start may have to download PostgreSQL.
        while url.is_none() {
            if let Some(status) = self.status() {
                panic!("panicle did not start ({status}):\n{}", self.stderr());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
            url = self.stdout().split_inclusive('\n').find_map(|line| {
                let rest = line.strip_suffix('\n')?.strip_prefix("Listening on ")?;
                rest.split_whitespace().next().map(str::to_owned)
            });
        }
        url.unwrap()
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.status().is_none() {
            kill(Pid::from_raw(self.child.id().try_into().unwrap()), signal).unwrap();
        }
    }

    pub async fn exited(&mut self) -> ExitStatus {
        eventually("the process ends", async || self.status().is_some()).await;
        self.status().unwrap()
    }

    /// For `Drop`, which cannot await.
    pub fn stop_blocking(&mut self, signal: Signal) {
        self.signal(signal);
        let deadline = Instant::now() + PATIENCE;
        while self.status().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }
}
