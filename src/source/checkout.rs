//! A repository, opened for reading crashes.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;

use super::go_mod::GoMod;
use super::history::{CLOCK_SLACK_SECONDS, History, Place, Tag};
use super::objects::Objects;
use super::repository::{ObjectId, Repository, RepositoryPath, Result};
use super::syntax::Syntax;

/// A repository with its history. One serves many crashes.
pub struct Checkout<'a> {
    pub(super) objects: Objects<'a>,
    pub(super) history: History,
    pub(super) syntax: Syntax,
    /// The folders of nested modules, on the default branch.
    pub(super) module_folders: Vec<String>,
    go_mods: RefCell<HashMap<ObjectId, Rc<GoMod>>>,
}

impl<'a> Checkout<'a> {
    pub fn open(repository: &'a dyn Repository) -> Result<Self> {
        let (objects, history) = (Objects::new(repository), History::read(repository)?);
        Ok(Self {
            module_folders: objects.module_folders(history.id(history.head))?,
            objects,
            history,
            syntax: Syntax::default(),
            go_mods: RefCell::default(),
        })
    }

    /// The commit of the default branch.
    pub fn head(&self) -> ObjectId {
        self.history.id(self.history.head)
    }

    /// The commit that a release names, by its tag or its hash.
    pub fn resolve(&self, release: &str) -> Option<ObjectId> {
        let place = self.history.resolve(&self.tags_of(""), release)?;
        Some(self.history.id(place))
    }

    /// Whether all these commits have the one that `release` names, or none has. Else `None`.
    pub fn all_have(&self, commits: &[ObjectId], release: &str) -> Option<bool> {
        let history = &self.history;
        let has_it = history.descendants(&[history.place(self.resolve(release)?)?]);
        let mut answers = commits
            .iter()
            .map(|&id| history.place(id).map(|it| has_it[it]));
        let first = answers.next()?;
        first.filter(|_| answers.all(|answer| answer == first))
    }

    /// The first moment at which a crash could be from a tag that is too young for one at `time`.
    pub fn next_release_after(&self, time: i64) -> Option<i64> {
        let tags = self
            .history
            .tags
            .iter()
            .map(|tag| tag.place)
            .chain([self.history.head]);
        let moments = tags.map(|place| self.history.time(place) - CLOCK_SLACK_SECONDS);
        moments.filter(|&moment| moment > time).min()
    }

    pub(super) fn file(&self, place: Place, path: &RepositoryPath) -> Result<Option<ObjectId>> {
        self.objects.file(self.history.id(place), path)
    }

    pub(super) fn text(&self, place: Place, path: &RepositoryPath) -> Result<Option<String>> {
        self.objects.text_at(self.history.id(place), path)
    }

    /// The folder of the module that a file is in; empty for the root.
    pub(super) fn module_folder(&self, path: &RepositoryPath) -> &str {
        let holds = |folder: &&String| {
            (path.as_str().strip_prefix(*folder)).is_some_and(|rest| rest.starts_with('/'))
        };
        let holding = self.module_folders.iter().filter(holds);
        holding.max_by_key(|it| it.len()).map_or("", |it| it)
    }

    pub(super) fn go_mod(&self, place: Place, folder: &str) -> Result<Option<Rc<GoMod>>> {
        const MOST_REMEMBERED: usize = 64;
        let path = RepositoryPath::within(folder, "go.mod");
        let Some(file) = path.map_or(Ok(None), |path| self.file(place, &path))? else {
            return Ok(None);
        };
        let mut remembered = self.go_mods.borrow_mut();
        if !remembered.contains_key(&file) {
            if remembered.len() == MOST_REMEMBERED {
                remembered.clear();
            }
            let text = self.objects.text(file)?.unwrap_or_default();
            remembered.insert(file, Rc::new(GoMod::parse(&text)));
        }
        Ok(remembered.get(&file).cloned())
    }

    /// The tags that release the module in `folder`. A nested module's start with its folder.
    pub(super) fn tags_of(&self, folder: &str) -> Vec<Tag> {
        let prefix = |tag: &Tag| crate::go::import_path::folder(&tag.name).to_owned();
        let tags = || self.history.tags.iter().cloned();
        let own: Vec<_> = tags().filter(|tag| prefix(tag) == folder).collect();
        if own.is_empty() {
            let is_other_module = |tag: &Tag| self.module_folders.contains(&prefix(tag));
            return tags().filter(|tag| !is_other_module(tag)).collect();
        }
        own
    }
}
