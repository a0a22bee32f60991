//! What became of a trace's functions after the revision that crashed, through moves and renames.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::checkout::Checkout;
use super::diff::{differs, follow};
use super::history::Place;
use super::objects::ChangedFile;
use super::repository::{Filter, ObjectId, RepositoryPath, Result};
use super::statement::Statement;
use super::syntax::Function;

/// How often in a row a function is followed to another file or name.
const MOST_MOVES: usize = 5;
/// Of the commits that change a file, the first so many are read. Fixes come soon.
const MOST_COMMITS_FOR_FAULT: usize = 1500;
const MOST_COMMITS_FOR_CALLER: usize = 60;
/// The files of one commit that are searched for a function that left its file.
const MOST_SEARCHED_FILES: usize = 40;

/// One function through history.
pub struct Trail {
    /// The files that it was in, and how it looked on arriving there. The first is the crash's.
    homes: Vec<Home>,
    /// Oldest first.
    pub changes: Vec<Change>,
    /// The commits that changed its files, oldest first.
    pub file_commits: Vec<Place>,
}

#[derive(Clone)]
pub struct Home {
    pub path: RepositoryPath,
    pub function: Function,
}

pub struct Change {
    pub place: Place,
    pub before: Function,
    /// `None` where the commit removed the function.
    pub after: Option<Function>,
    /// The function's file after the commit.
    pub path: RepositoryPath,
}

/// Follows each statement's function from `base` on. The first statement is the failing one.
pub fn trails(
    checkout: &Checkout<'_>,
    base: Place,
    statements: &[(RepositoryPath, Statement)],
) -> Result<Vec<Trail>> {
    let history = &checkout.history;
    let start = |(path, statement): &(RepositoryPath, Statement)| Trail {
        homes: vec![Home {
            path: path.clone(),
            function: statement.function.clone(),
        }],
        changes: Vec::new(),
        file_commits: Vec::new(),
    };
    let mut trails: Vec<_> = statements.iter().map(start).collect();
    let mut followed = vec![0; trails.len()];
    for _ in 0..=MOST_MOVES {
        let unread = |at: usize| trails[at].homes[followed[at]..].to_vec();
        let homes: Vec<_> = (0..trails.len()).map(unread).collect();
        let paths: Vec<_> = homes.iter().flatten().map(|it| it.path.clone()).collect();
        if paths.is_empty() {
            break;
        }
        let (tips, without) = (history.accepted_tips(), Some(history.id(base)));
        let commits =
            (checkout.objects.repository).search(&tips, without, Filter::Changing(&paths))?;
        let mut commits = history.places(commits);
        // Older release lines have commits of their own, which the base has in another form.
        commits.retain(|&place| {
            history.is_on_default_branch(place) || history.time(place) > history.time(base)
        });
        for (at, homes) in homes.into_iter().enumerate() {
            followed[at] = trails[at].homes.len();
            let most = if at == 0 {
                MOST_COMMITS_FOR_FAULT
            } else {
                MOST_COMMITS_FOR_CALLER
            };
            for home in homes {
                trails[at].read(checkout, &home, &commits, most, &statements[at].1)?;
            }
        }
    }
    for trail in &mut trails {
        trail
            .changes
            .sort_by_key(|change| history.order(change.place));
        trail.changes.dedup_by_key(|change| change.place);
        trail
            .file_commits
            .sort_by_key(|&place| history.order(place));
        trail.file_commits.dedup();
    }
    Ok(trails)
}

impl Trail {
    fn read(
        &mut self,
        checkout: &Checkout<'_>,
        home: &Home,
        commits: &[Place],
        most: usize,
        statement: &Statement,
    ) -> Result<()> {
        let mut versions = HashMap::<ObjectId, Option<Function>>::default();
        let mut version = |file: Option<ObjectId>| -> Result<Option<Function>> {
            let Some(file) = file else { return Ok(None) };
            if let Entry::Vacant(slot) = versions.entry(file) {
                let text = checkout.objects.text(file)?.unwrap_or_default();
                slot.insert(counterpart(checkout, &text, &home.function, statement));
            }
            Ok(versions[&file].clone())
        };
        for &place in commits {
            let Some(parent) = checkout.history.first_parent(place) else {
                continue;
            };
            if self.file_commits.len() >= most {
                break;
            }
            let old = checkout.file(parent, &home.path)?;
            let new = checkout.file(place, &home.path)?;
            let Some(before) = version(old.filter(|_| old != new))? else {
                continue;
            };
            self.file_commits.push(place);
            let (mut after, mut path) = (version(new)?, home.path.clone());
            if after.is_none()
                && let Some(moved) = new_home(checkout, place, home, &before, statement)?
            {
                (after, path) = (Some(moved.function.clone()), moved.path.clone());
                let is_known =
                    |it: &Home| it.path == path && it.function.title() == moved.function.title();
                if !self.homes.iter().any(is_known) {
                    self.homes.push(moved);
                }
            }
            if after
                .as_ref()
                .is_none_or(|after| differs(&before.text, &after.text))
            {
                self.changes.push(Change {
                    place,
                    before,
                    after,
                    path,
                });
            }
        }
        Ok(())
    }

    /// The function as it is in a revision.
    pub fn at(
        &self,
        checkout: &Checkout<'_>,
        place: Place,
        statement: &Statement,
    ) -> Result<Option<Function>> {
        for home in self.homes.iter().rev() {
            let text = checkout.text(place, &home.path)?.unwrap_or_default();
            if let Some(function) = counterpart(checkout, &text, &home.function, statement) {
                return Ok(Some(function));
            }
        }
        Ok(None)
    }

    pub fn last_home(&self) -> &Home {
        &self.homes[self.homes.len() - 1]
    }
}

/// The function of the same name in a file. Of several, one that has the statement.
fn counterpart(
    checkout: &Checkout<'_>,
    file: &str,
    function: &Function,
    statement: &Statement,
) -> Option<Function> {
    let mut named = checkout.syntax.named_like(file, function);
    if named.len() > 1 {
        named.sort_by_key(|it| follow(statement, it).is_none());
    }
    named.into_iter().next()
}

/// Where a commit put a function that it took out of its file: the same name in another file, or
/// its statement in a function that lacked it.
fn new_home(
    checkout: &Checkout<'_>,
    place: Place,
    home: &Home,
    before: &Function,
    statement: &Statement,
) -> Result<Option<Home>> {
    let objects = &checkout.objects;
    let mut files = objects.changed_files(&objects.commit(checkout.history.id(place))?)?;
    let is_test = |path: &RepositoryPath| path.as_str().ends_with("_test.go");
    files
        .retain(|file| file.path.is_program_source() || is_test(&home.path) && is_test(&file.path));
    files.retain(|file| file.after.is_some());
    let old_file = (checkout.history.first_parent(place))
        .map_or(Ok(None), |parent| checkout.file(parent, &home.path))?;
    files.sort_by_key(|file| {
        let shared_end = (file.path.as_str().rsplit('/'))
            .zip(home.path.as_str().rsplit('/'))
            .take_while(|(one, other)| one == other);
        let nearness = (
            file.after == old_file,
            shared_end.count(),
            file.path.folder() == home.path.folder(),
        );
        std::cmp::Reverse((nearness, file.before.is_none()))
    });
    let line = follow(statement, before).map(|it| it.text().to_owned());
    let mut by_statement = None;
    for ChangedFile {
        path,
        before: old,
        after: new,
    } in files.into_iter().take(MOST_SEARCHED_FILES)
    {
        let text = |file: Option<ObjectId>| file.map_or(Ok(None), |file| objects.text(file));
        let (old, new) = (
            text(old)?.unwrap_or_default(),
            text(new)?.unwrap_or_default(),
        );
        if let Some(function) = counterpart(checkout, &new, before, statement)
            && counterpart(checkout, &old, before, statement).is_none()
        {
            return Ok(Some(Home { path, function }));
        }
        // A short line, such as `return nil`, is found anywhere.
        if let Some(line) = line
            .as_ref()
            .filter(|line| line.len() > 12 && by_statement.is_none())
        {
            let had_it = checkout.syntax.containing(&old, line);
            let is_new = |it: &Function| had_it.iter().all(|old| old.title() != it.title());
            let function = checkout
                .syntax
                .containing(&new, line)
                .into_iter()
                .find(is_new);
            by_statement = function.map(|function| Home { path, function });
        }
    }
    Ok(by_statement)
}
