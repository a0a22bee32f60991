//! What `source` needs from a git repository. `remote::git` provides it.

use std::fmt;

pub type Result<T> = std::result::Result<T, Unreadable>;

/// Why source could not be read: a sentence for people, with no secret in it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

/// No method takes users' text: only ids and paths that were checked.
pub trait Repository {
    fn tips(&self) -> Result<Tips>;

    /// Every commit that `tips` lead to, each after its parents.
    fn commits(&self, tips: &[ObjectId]) -> Result<Vec<CommitLine>>;

    /// A commit, tree or file as git stores it. `None` if it is absent or too large.
    fn object(&self, id: ObjectId) -> Result<Option<Vec<u8>>>;

    /// The commits that `tips` lead to and `without` does not, and that pass `filter`.
    fn search(
        &self,
        tips: &[ObjectId],
        without: Option<ObjectId>,
        filter: Filter<'_>,
    ) -> Result<Vec<ObjectId>>;

    /// The commit that last changed a line, other than in its white space.
    fn blame(&self, commit: ObjectId, path: &RepositoryPath, line: u32)
    -> Result<Option<ObjectId>>;
}

pub enum Filter<'a> {
    /// Commits that change one of these files, without merges.
    Changing(&'a [RepositoryPath]),
    /// The same along first parents, with merges: the states that a branch itself was in.
    ChangingOnBranch(&'a [RepositoryPath]),
    /// Commits whose message matches this extended regular expression in any case, without merges.
    Mentioning(&'static str),
}

/// Where branches and tags stand.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tips {
    pub default_branch: ObjectId,
    pub branches: Vec<ObjectId>,
    pub tags: Vec<(String, ObjectId)>,
}

pub struct CommitLine {
    pub id: ObjectId,
    /// When it was committed, in seconds since 1970.
    pub time: i64,
    pub parents: Vec<ObjectId>,
}

/// A SHA-1 or SHA-256 hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    bytes: [u8; 32],
    length: u8,
}

impl ObjectId {
    pub fn from_bytes(hash: &[u8]) -> Option<Self> {
        let mut bytes = [0; 32];
        bytes.get_mut(..hash.len())?.copy_from_slice(hash);
        let length = hash.len() as u8;
        matches!(length, 20 | 32).then_some(Self { bytes, length })
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        Self::from_bytes(&hex::decode(text).ok()?)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&hex::encode(self.as_bytes()))
    }
}

/// A path that stays inside a repository's tree, and fits on one line.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepositoryPath(String);

impl RepositoryPath {
    pub fn new(path: &str) -> Option<Self> {
        let is_name = |name| !matches!(name, "" | "." | "..");
        let is_plain = path.len() <= 1024 && !path.contains(char::is_control);
        (is_plain && path.split('/').all(is_name)).then(|| Self(path.to_owned()))
    }

    /// `name` within `folder`, which is empty for the root.
    pub fn within(folder: &str, name: &str) -> Option<Self> {
        match folder {
            "" => Self::new(name),
            _ => Self::new(&format!("{folder}/{name}")),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn folder(&self) -> &str {
        crate::go::import_path::folder(&self.0)
    }

    pub fn name(&self) -> &str {
        crate::go::name::file_name(&self.0)
    }

    /// Whether this is Go code that the program is built from, and its own.
    pub fn is_program_source(&self) -> bool {
        let is_set_aside = |name| matches!(name, "vendor" | "testdata");
        self.0.ends_with(".go")
            && !self.0.ends_with("_test.go")
            && !self.0.split('/').any(is_set_aside)
    }
}
