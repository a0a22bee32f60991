//! Makes a git repository with a made-up history. The same history always has the same hashes.
//!
//! It uses nothing else of this crate, so that tests and benchmarks can include it.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

/// A stream for `git fast-import`.
#[derive(Clone)]
pub struct History {
    stream: String,
    /// Of the latest commit, in seconds since 1970.
    time: i64,
    seconds_per_commit: i64,
    commits: usize,
}

impl History {
    pub fn new(start: i64, seconds_per_commit: i64) -> Self {
        Self {
            stream: String::new(),
            time: start,
            seconds_per_commit,
            commits: 0,
        }
    }

    /// Commits these files to `main`. An empty text deletes its file.
    pub fn commit(&mut self, message: &str, files: &[(&str, &str)]) -> &mut Self {
        self.commit_on("main", message, files)
    }

    /// A branch other than `main` takes one commit, on top of the tag of its name.
    pub fn commit_on(&mut self, branch: &str, message: &str, files: &[(&str, &str)]) -> &mut Self {
        (self.time, self.commits) = (self.time + self.seconds_per_commit, self.commits + 1);
        let (mark, time, length) = (self.commits, self.time, message.len());
        let stream = &mut self.stream;
        let _ = match branch {
            "main" => writeln!(stream, "commit refs/heads/main"),
            tag => writeln!(stream, "commit refs/heads/after-{tag}"),
        };
        let _ = writeln!(
            stream,
            "mark :{mark}\ncommitter Demo <demo@example.com> {time} +0000\ndata {length}\n{message}"
        );
        if branch != "main" {
            let _ = writeln!(stream, "from refs/tags/{branch}");
        }
        for (path, text) in files {
            let _ = match text.len() {
                0 => writeln!(stream, "D {path}"),
                length => writeln!(stream, "M 100644 inline {path}\ndata {length}\n{text}"),
            };
        }
        self
    }

    /// Tags the latest commit.
    pub fn tag(&mut self, name: &str) -> &mut Self {
        let _ = writeln!(
            self.stream,
            "reset refs/tags/{name}\nfrom :{}\n",
            self.commits
        );
        self
    }

    /// Makes a bare repository, or brings one that was made from the start of this history up to date.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let git = |arguments: &[&str], input: &str| {
            let mut command = Command::new("git");
            command.arg("--git-dir").arg(folder).args(arguments);
            let mut child = command.stdin(Stdio::piped()).spawn()?;
            child
                .stdin
                .take()
                .map_or(Ok(()), |mut it| it.write_all(input.as_bytes()))?;
            let has_worked = child.wait()?.success();
            has_worked
                .then_some(())
                .ok_or_else(|| io::Error::other("git failed"))
        };
        git(&["init", "--quiet", "--bare", "--template="], "")?;
        git(&["symbolic-ref", "HEAD", "refs/heads/main"], "")?;
        git(&["fast-import", "--quiet", "--force"], &self.stream)
    }
}
