//! Reads a repository on this machine, bare or not, and changes nothing in it.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Stdio};
use std::time::Duration;

use super::command::{Deadline, IsWanted, Running, git, output};
use crate::source::repository::{
    CommitLine, Filter, ObjectId, Repository, RepositoryPath, Result, Tips, Unreadable,
};

/// A larger file is treated as absent.
const LARGEST_OBJECT: u64 = 4 << 20;
const USUAL_DEFAULTS: [&str; 4] = [
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/heads/main",
    "refs/heads/master",
];
/// For opening the repository, and again for each crash.
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub struct GitReader {
    folder: PathBuf,
    deadline: Deadline,
    /// `git cat-file --batch`, and its answers.
    objects: RefCell<(Running, BufReader<ChildStdout>)>,
}

impl GitReader {
    pub fn open(folder: &Path, is_wanted: IsWanted) -> Result<Self> {
        let deadline = Deadline::after(TIME_LIMIT, is_wanted);
        let mut asking = git(folder);
        asking.args(["rev-parse", "--is-shallow-repository", "--show-cdup"]);
        let answer = output(&mut asking, String::new(), &|| deadline.check())?;
        let mut answer = answer.lines();
        if answer.next() == Some("true") {
            return Err(Unreadable(
                "The repository is a shallow clone, so it lacks its history. Run `git fetch --unshallow --tags` in it.".to_owned(),
            ));
        }
        // Paths are given from the top of the work tree.
        let folder = folder.join(answer.next().unwrap_or_default());
        let mut objects = Running::start(
            git(&folder)
                .args(["cat-file", "--batch"])
                .stderr(Stdio::null()),
        )?;
        let answers = BufReader::new(objects.0.stdout.take().expect("it was piped"));
        Ok(Self {
            folder,
            deadline,
            objects: RefCell::new((objects, answers)),
        })
    }

    /// Gives the next crash the whole time limit.
    pub fn start_anew(&self) {
        self.deadline.restart();
    }

    fn run(&self, arguments: &[&str], input: String) -> Result<String> {
        output(git(&self.folder).args(arguments), input, &|| {
            self.deadline.check()
        })
    }

    fn commit_named(&self, name: &'static str) -> Option<ObjectId> {
        let printed = self.run(&["rev-parse", "--quiet", "--verify", name], String::new());
        ObjectId::from_hex(printed.ok()?.trim())
    }

    /// `HEAD`, unless that lacks some of the default branch: the origin's or, on a checkout of a tag,
    /// the one with a usual name.
    fn default_branch(&self) -> Option<ObjectId> {
        let local = self.commit_named("HEAD^{commit}");
        let is_detached = || {
            self.run(&["symbolic-ref", "--quiet", "HEAD"], String::new())
                .is_err()
        };
        let usual = || {
            USUAL_DEFAULTS
                .into_iter()
                .find_map(|name| self.commit_named(name))
        };
        let remote = self.commit_named("refs/remotes/origin/HEAD^{commit}");
        let Some(remote) = remote.or_else(|| is_detached().then(usual)?) else {
            return local;
        };
        let arguments = ["merge-base", "--is-ancestor", &remote.to_string(), "HEAD"];
        local
            .filter(|_| self.run(&arguments, String::new()).is_ok())
            .or(Some(remote))
    }

    fn ask_for(&self, id: ObjectId) -> io::Result<Option<Vec<u8>>> {
        let (process, answers) = &mut *self.objects.borrow_mut();
        let questions = process.0.stdin.as_mut().expect("it was piped");
        questions.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        if answers.read_line(&mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let Some(Ok(size)) = header.split_whitespace().nth(2).map(str::parse::<u64>) else {
            return Ok(None);
        };
        // A line break follows the object.
        if size > LARGEST_OBJECT {
            io::copy(&mut answers.take(size + 1), &mut io::sink())?;
            return Ok(None);
        }
        let mut object = vec![0; size as usize + 1];
        answers.read_exact(&mut object)?;
        object.pop();
        Ok(Some(object))
    }
}

fn lines_of(ids: &[ObjectId]) -> String {
    ids.iter().map(|id| format!("{id}\n")).collect()
}

impl Repository for GitReader {
    fn tips(&self) -> Result<Tips> {
        let format =
            "--format=%(refname) %(objecttype) %(objectname) %(*objecttype) %(*objectname)";
        let arguments = [
            "for-each-ref",
            format,
            "refs/heads",
            "refs/remotes/origin",
            "refs/tags",
        ];
        let (mut branches, mut tags) = (Vec::new(), Vec::new());
        for line in self.run(&arguments, String::new())?.lines() {
            let words: Vec<_> = line.split_whitespace().collect();
            if let [name, .., "commit", id] = words[..]
                && let Some(id) = ObjectId::from_hex(id)
            {
                match name.strip_prefix("refs/tags/") {
                    Some(tag) => tags.push((tag.to_owned(), id)),
                    None => branches.push(id),
                }
            }
        }
        let default_branch = self.default_branch().or(branches.first().copied());
        let empty =
            || Unreadable("The repository is empty: it has no branch with a commit.".to_owned());
        Ok(Tips {
            default_branch: default_branch.ok_or_else(empty)?,
            branches,
            tags,
        })
    }

    fn commits(&self, tips: &[ObjectId]) -> Result<Vec<CommitLine>> {
        let arguments = [
            "rev-list",
            "--stdin",
            "--timestamp",
            "--parents",
            "--topo-order",
            "--reverse",
        ];
        let commit = |line: &str| {
            let mut words = line.split(' ');
            Some(CommitLine {
                time: words.next()?.parse().unwrap_or(0),
                id: ObjectId::from_hex(words.next()?)?,
                parents: words.filter_map(ObjectId::from_hex).collect(),
            })
        };
        Ok(self
            .run(&arguments, lines_of(tips))?
            .lines()
            .filter_map(commit)
            .collect())
    }

    fn object(&self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        self.deadline.check()?;
        let stopped = |_| {
            Unreadable(format!(
                "git could not read the object {id}. The repository may be a partial clone, or damaged."
            ))
        };
        self.ask_for(id).map_err(stopped)
    }

    fn search(
        &self,
        tips: &[ObjectId],
        without: Option<ObjectId>,
        filter: Filter<'_>,
    ) -> Result<Vec<ObjectId>> {
        let mut input = lines_of(tips);
        input.extend(without.map(|id| format!("^{id}\n")));
        let (options, paths) = match filter {
            Filter::Changing(paths) => (vec!["--no-merges", "--full-history"], paths),
            Filter::ChangingOnBranch(paths) => (vec!["--first-parent"], paths),
            Filter::Mentioning(words) => {
                (vec!["--no-merges", "-i", "-E", "--grep", words], &[][..])
            }
        };
        input.push_str("--\n");
        input.extend(paths.iter().map(|path| format!("{}\n", path.as_str())));
        let printed = self.run(&[&["rev-list", "--stdin"], &options[..]].concat(), input)?;
        Ok(printed.lines().filter_map(ObjectId::from_hex).collect())
    }

    fn blame(
        &self,
        commit: ObjectId,
        path: &RepositoryPath,
        line: u32,
    ) -> Result<Option<ObjectId>> {
        let (lines, commit) = (format!("-L{line},{line}"), commit.to_string());
        let options = [
            "blame",
            "--porcelain",
            "-w",
            "--no-textconv",
            "--no-ignore-revs-file",
        ];
        let arguments = [&options[..], &[&lines, &commit, "--", path.as_str()]].concat();
        // Following a rename can need a large file that a partial clone lacks.
        let printed = self.run(&arguments, String::new()).unwrap_or_default();
        self.deadline.check()?;
        Ok(printed.split(' ').next().and_then(ObjectId::from_hex))
    }
}
