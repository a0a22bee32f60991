//! Commits, trees and files, read from git's objects and remembered for a while.
//!
//! Paths are looked up here, in the trees, so a frame's path is never a revision expression.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use super::repository::{ObjectId, Repository, RepositoryPath, Result, Unreadable};

/// When this many bytes of objects are remembered, all are forgotten.
const CACHE_BYTES: usize = 32 << 20;
/// A commit that changes more files is listed only this far.
const MOST_CHANGED_FILES: usize = 5000;

pub struct Objects<'a> {
    pub repository: &'a dyn Repository,
    cache: RefCell<Cache>,
}

#[derive(Default)]
struct Cache {
    objects: HashMap<ObjectId, Option<Rc<[u8]>>>,
    bytes: usize,
}

pub struct Commit {
    pub id: ObjectId,
    pub first_parent: Option<ObjectId>,
    pub author: String,
    pub subject: String,
    pub body: String,
}

/// A file that a commit adds, changes or deletes.
pub struct ChangedFile {
    pub path: RepositoryPath,
    pub before: Option<ObjectId>,
    pub after: Option<ObjectId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Entry {
    Folder(ObjectId),
    File(ObjectId),
}

impl Entry {
    fn folder(self) -> Option<ObjectId> {
        match self {
            Self::Folder(id) => Some(id),
            Self::File(_) => None,
        }
    }

    fn file(self) -> Option<ObjectId> {
        match self {
            Self::Folder(_) => None,
            Self::File(id) => Some(id),
        }
    }
}

impl<'a> Objects<'a> {
    pub fn new(repository: &'a dyn Repository) -> Self {
        Self {
            repository,
            cache: RefCell::default(),
        }
    }

    fn object(&self, id: ObjectId) -> Result<Option<Rc<[u8]>>> {
        let mut cache = self.cache.borrow_mut();
        if let Some(object) = cache.objects.get(&id) {
            return Ok(object.clone());
        }
        let object: Option<Rc<[u8]>> = self.repository.object(id)?.map(Rc::from);
        if cache.bytes > CACHE_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += object.as_ref().map_or(0, |bytes| bytes.len());
        cache.objects.insert(id, object.clone());
        Ok(object)
    }

    fn required(&self, id: ObjectId) -> Result<Rc<[u8]>> {
        let absent = || Unreadable(format!("The repository lacks its object {id}."));
        self.object(id)?.ok_or_else(absent)
    }

    pub fn commit(&self, id: ObjectId) -> Result<Commit> {
        let bytes = self.required(id)?;
        let text = String::from_utf8_lossy(&bytes);
        let (headers, message) = text.split_once("\n\n").unwrap_or((&text, ""));
        let header = |name| headers.lines().find_map(|line| line.strip_prefix(name));
        let author = header("author ").and_then(|author| author.split(" <").next());
        let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
        Ok(Commit {
            id,
            first_parent: header("parent ").and_then(ObjectId::from_hex),
            author: author.unwrap_or_default().to_owned(),
            subject: subject.trim().to_owned(),
            body: body.trim().to_owned(),
        })
    }

    fn root(&self, commit: ObjectId) -> Result<ObjectId> {
        let bytes = self.required(commit)?;
        let hash = bytes.get("tree ".len()..).unwrap_or_default();
        let hash = hash.get(..2 * commit.as_bytes().len()).unwrap_or_default();
        ObjectId::from_hex(&String::from_utf8_lossy(hash))
            .ok_or_else(|| Unreadable(format!("The repository's commit {commit} is damaged.")))
    }

    /// The id of a file as it is in a commit.
    pub fn file(&self, commit: ObjectId, path: &RepositoryPath) -> Result<Option<ObjectId>> {
        let mut entry = Some(Entry::Folder(self.root(commit)?));
        for name in path.as_str().split('/') {
            let Some(folder) = entry.and_then(Entry::folder) else {
                return Ok(None);
            };
            let tree = self.required(folder)?;
            entry = entries(&tree, folder)
                .find_map(|(other, entry)| (other == name.as_bytes()).then_some(entry));
        }
        Ok(entry.and_then(Entry::file))
    }

    pub fn text(&self, file: ObjectId) -> Result<Option<String>> {
        let bytes = self.object(file)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn text_at(&self, commit: ObjectId, path: &RepositoryPath) -> Result<Option<String>> {
        (self.file(commit, path)?).map_or(Ok(None), |file| self.text(file))
    }

    /// The folders with a `go.mod`, down to a few levels, but not the root.
    pub fn module_folders(&self, commit: ObjectId) -> Result<Vec<String>> {
        const DEEPEST: usize = 5;
        const MOST_FOLDERS: usize = 5000;
        let mut modules = Vec::new();
        let mut queue = vec![(String::new(), self.root(commit)?)];
        for next in 0..MOST_FOLDERS {
            let Some((folder, id)) = queue.get(next).cloned() else {
                break;
            };
            for (name, entry) in entries(&self.required(id)?, id) {
                match entry {
                    Entry::File(_) if name == b"go.mod" && !folder.is_empty() => {
                        modules.push(folder.trim_end_matches('/').to_owned());
                    }
                    Entry::Folder(id)
                        if !matches!(name, b"vendor" | b"testdata" | b"node_modules")
                            && folder.matches('/').count() < DEEPEST =>
                    {
                        queue.push((format!("{folder}{}/", String::from_utf8_lossy(name)), id));
                    }
                    _ => {}
                }
            }
        }
        Ok(modules)
    }

    /// What a commit changes against its first parent, outside `vendor`.
    pub fn changed_files(&self, commit: &Commit) -> Result<Vec<ChangedFile>> {
        self.changes_between(commit.first_parent, commit.id)
    }

    fn changes_between(&self, old: Option<ObjectId>, new: ObjectId) -> Result<Vec<ChangedFile>> {
        let before = old.map(|old| self.root(old)).transpose()?;
        let mut changed = Vec::new();
        let mut folders = vec![(String::new(), [before, Some(self.root(new)?)])];
        while let Some((folder, sides)) = folders.pop() {
            let mut names = BTreeMap::<Vec<u8>, [Option<Entry>; 2]>::new();
            for (side, id) in sides.into_iter().enumerate() {
                let Some(id) = id else { continue };
                for (name, entry) in entries(&self.required(id)?, id) {
                    names.entry(name.to_vec()).or_default()[side] = Some(entry);
                }
            }
            for (name, sides) in names.iter().filter(|(_, [old, new])| old != new) {
                let path = format!("{folder}{}", String::from_utf8_lossy(name));
                let trees = sides.map(|entry| entry.and_then(Entry::folder));
                let [before, after] = sides.map(|entry| entry.and_then(Entry::file));
                let Some(checked) = RepositoryPath::new(&path) else {
                    continue;
                };
                if trees != [None, None] && name != b"vendor" {
                    folders.push((path + "/", trees));
                }
                if before != after {
                    let path = checked;
                    changed.push(ChangedFile {
                        path,
                        before,
                        after,
                    });
                }
            }
            if changed.len() >= MOST_CHANGED_FILES {
                break;
            }
        }
        Ok(changed)
    }
}

/// The files in which two commits differ, outside `vendor`. `None` if they cannot all be listed.
pub fn changed_files(
    repository: &dyn Repository,
    old: ObjectId,
    new: ObjectId,
) -> Option<Vec<String>> {
    let changed = Objects::new(repository)
        .changes_between(Some(old), new)
        .ok()?;
    let paths = changed.iter().map(|file| file.path.as_str().to_owned());
    (changed.len() < MOST_CHANGED_FILES).then(|| paths.collect())
}

/// The folders and plain files of a tree. Links and submodules are left out.
fn entries(mut tree: &[u8], id: ObjectId) -> impl Iterator<Item = (&[u8], Entry)> {
    let hash_bytes = id.as_bytes().len();
    let all = std::iter::from_fn(move || {
        let (space, end) = (memchr::memchr(b' ', tree)?, memchr::memchr(0, tree)?);
        let (mode, name) = (&tree[..space], tree.get(space + 1..end)?);
        let (hash, rest) = tree[end + 1..].split_at_checked(hash_bytes)?;
        tree = rest;
        Some((mode, name, ObjectId::from_bytes(hash)?))
    });
    all.filter_map(|(mode, name, id)| match mode {
        b"40000" | b"040000" => Some((name, Entry::Folder(id))),
        [b'1', b'0', ..] => Some((name, Entry::File(id))),
        _ => None,
    })
}
