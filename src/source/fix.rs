//! The commits that may have fixed a crash, best first.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::changes::{Change, Trail};
use super::checkout::Checkout;
use super::commit_message::{self as message, ANY_CRASH, crash_word, names};
use super::diff::changed_lines;
use super::edits::TracedLine;
use super::evidence::Evidence;
use super::history::Place;
use super::objects::{ChangedFile, Commit};
use super::repository::{Filter, RepositoryPath, Result};
use super::statement::root_of;

const DAY_SECONDS: f64 = 24.0 * 3600.0;
/// Commits outside the trace's functions are tried only if they come soon, and are small.
const MOST_COMMITS_ELSEWHERE: usize = 60;
const MOST_DAYS_ELSEWHERE: f64 = 400.0;
const MOST_FILES_ELSEWHERE: usize = 8;
/// Of one function's changes, the first so many that leave its line able to crash.
const MOST_CHANGES: usize = 40;

/// A commit, with its backports.
pub struct Candidate<'a> {
    pub commit: Commit,
    pub place: Place,
    pub backports: Vec<Place>,
    pub evidence: Evidence,
    pub shown: Option<Shown<'a>>,
    /// The lines that it removes and those that it adds, which a backport shares.
    pub patch: [Vec<String>; 2],
}

/// The part of a commit that bears on the crash.
pub enum Shown<'a> {
    Function(&'a Change),
    File(ChangedFile),
}

pub struct Search<'a> {
    pub checkout: &'a Checkout<'a>,
    /// The revisions that fit, oldest first.
    pub revisions: &'a [Place],
    /// The failing line and its callers, with the file and the history of each.
    pub lines: &'a [TracedLine<'a>],
    pub paths: &'a [RepositoryPath],
    pub trails: &'a [Trail],
}

impl<'a> Search<'a> {
    pub fn candidates(&self) -> Result<Vec<Candidate<'a>>> {
        let mut found = BTreeMap::new();
        for (line, trail) in self.lines.iter().zip(self.trails) {
            self.add_edits(line, trail, &mut found)?;
        }
        for place in self.commits_elsewhere()? {
            if let Entry::Vacant(slot) = found.entry(place) {
                slot.insert(self.candidate(place)?);
            }
        }
        let undoings = self.undoings();
        let mut candidates =
            with_backports(self.checkout, found.into_values().collect(), &undoings);
        self.mark_undone(&mut candidates, &undoings)?;
        candidates.retain(|it| it.evidence.is_relevant() && !message::is_revert(&it.commit));
        candidates.sort_by(|a, b| b.evidence.weight().total_cmp(&a.evidence.weight()));
        Ok(candidates)
    }

    fn add_edits(
        &self,
        line: &TracedLine<'_>,
        trail: &'a Trail,
        found: &mut BTreeMap<Place, Candidate<'a>>,
    ) -> Result<()> {
        let crashed = &line.fault.statement.function.text;
        let mut earlier_patches = Vec::new();
        for change in &trail.changes {
            let after = change.after.as_ref();
            let patch = changed_lines(&change.before.text, after.map_or("", |it| &it.text));
            // The revision that crashed may have this change as a backport.
            let drift = |text: &str| {
                changed_lines(crashed, text)
                    .iter()
                    .map(Vec::len)
                    .sum::<usize>()
            };
            let size: usize = patch.iter().map(Vec::len).sum();
            if after.is_some_and(|after| drift(&after.text) + size <= drift(&change.before.text)) {
                continue;
            }
            let Some(mut edit) = line.edit(&change.before, after) else {
                continue;
            };
            let known = earlier_patches.iter().position(|it| *it == patch);
            edit.earlier_changes = known.unwrap_or(earlier_patches.len());
            if known.is_none() {
                earlier_patches.push(patch.clone());
            }
            if earlier_patches.len() > MOST_CHANGES {
                break;
            }
            let is_better = |it: &Candidate<'_>| {
                edit.guard.is_some()
                    && it
                        .evidence
                        .edit
                        .as_ref()
                        .is_some_and(|it| it.guard.is_none())
            };
            if found.get(&change.place).is_none_or(is_better) {
                let mut candidate = self.candidate(change.place)?;
                candidate.evidence.edit = Some(edit);
                (candidate.shown, candidate.patch) = (Some(Shown::Function(change)), patch);
                found.insert(change.place, candidate);
            }
        }
        Ok(())
    }

    /// The first commits to the trace's files, and the first that speak of a crash.
    fn commits_elsewhere(&self) -> Result<Vec<Place>> {
        let history = &self.checkout.history;
        let (tips, base) = (history.accepted_tips(), history.id(self.revisions[0]));
        let repository = self.checkout.objects.repository;
        let speaking = repository.search(&tips, Some(base), Filter::Mentioning(ANY_CRASH))?;
        let mut in_files: Vec<_> =
            (self.trails.iter().flat_map(|it| &it.file_commits).copied()).collect();
        in_files.sort_by_key(|&place| history.order(place));
        in_files.dedup();
        let first = |places: Vec<Place>| {
            let is_soon = |place: &Place| {
                history.landed_at(*place) > history.time(self.revisions[0])
                    && self.days_later(*place) <= MOST_DAYS_ELSEWHERE
            };
            places
                .into_iter()
                .filter(is_soon)
                .take(MOST_COMMITS_ELSEWHERE)
        };
        Ok(first(history.places(speaking))
            .chain(first(in_files))
            .collect())
    }

    fn days_later(&self, place: Place) -> f64 {
        let history = &self.checkout.history;
        let last = self.revisions[self.revisions.len() - 1];
        (history.landed_at(place) - history.time(last)) as f64 / DAY_SECONDS
    }

    /// A commit with what its message and its files say.
    fn candidate(&self, place: Place) -> Result<Candidate<'a>> {
        let objects = &self.checkout.objects;
        let commit = objects.commit(self.checkout.history.id(place))?;
        let mut files = objects.changed_files(&commit)?;
        files.retain(|file| file.path.is_program_source() || self.paths.contains(&file.path));
        let (failing, path) = (&self.lines[0], &self.paths[0]);
        let function = &failing.fault.statement.function;
        let said = format!("{}\n{}", commit.subject, commit.body);
        let word = |text| crash_word(text, failing.crash.class).map(str::to_owned);
        let subject_word = word(&commit.subject);
        // A name of one word, such as `Start`, is also a word of English.
        let is_telling = crate::go::name::words(&function.name).contains(' ');
        let qualified =
            [".", ").", "#"].map(|it| format!("{}{it}{}", function.receiver, function.name));
        let mut evidence = Evidence {
            is_in_traced_file: files.iter().any(|file| self.paths.contains(&file.path)),
            is_in_package: files.iter().any(|file| file.path.folder() == path.folder()),
            body_word: word(&commit.body).filter(|_| subject_word.is_none()),
            subject_word,
            names_function: is_telling && names(&said, &function.name)
                || !function.receiver.is_empty() && qualified.iter().any(|it| names(&said, it)),
            quotes_line: names(&said, &format!("{}:{}", path.name(), failing.claim.line)),
            speaks_of_fixing: message::speaks_of_fixing(&commit),
            speaks_of_other_work: message::speaks_of_other_work(&commit),
            files: files.len(),
            days_later: self.days_later(place),
            ..Evidence::default()
        };
        let (mut shown, mut patch) = (None, Default::default());
        if files.len() <= MOST_FILES_ELSEWHERE {
            files.sort_by_key(|file| {
                (
                    !self.paths.contains(&file.path),
                    file.path.folder() != path.folder(),
                )
            });
            let failing_names = self.failing_names();
            for file in files {
                let text = |id: Option<_>| id.map_or(Ok(None), |id| objects.text(id));
                let (before, after) = (text(file.before)?, text(file.after)?);
                let lines = changed_lines(&before.unwrap_or_default(), &after.unwrap_or_default());
                let changed = lines.concat().join("\n").to_lowercase();
                let shared = failing_names
                    .iter()
                    .find(|it| changed.contains(&it.to_lowercase()));
                if shared.is_some() || shown.is_none() {
                    (shown, patch) = (Some(Shown::File(file)), lines);
                }
                if shared.is_some() {
                    evidence.shared_name = shared.cloned();
                    break;
                }
            }
        }
        Ok(Candidate {
            commit,
            place,
            backports: Vec::new(),
            evidence,
            shown,
            patch,
        })
    }

    /// The fields and variables that may have failed, as the failing line and its callers name them.
    fn failing_names(&self) -> Vec<String> {
        let values = self.lines.iter().flat_map(|line| &line.fault.values);
        let last_names = values
            .filter_map(|value| value.rsplit('.').next())
            .map(root_of);
        let failing = &self.lines[0].fault.statement.function.name;
        let is_telling = |name: &&str| name.len() >= 7;
        let mut names: Vec<_> = (last_names.chain([failing.as_str()]).filter(is_telling))
            .map(str::to_owned)
            .collect();
        names.sort();
        names.dedup();
        names
    }

    /// The commits on the default branch that take a guard off the failing line again.
    fn undoings(&self) -> Vec<Place> {
        let (line, history) = (&self.lines[0], &self.checkout.history);
        let undoes = |change: &&Change| {
            history.is_on_default_branch(change.place)
                && change
                    .after
                    .as_ref()
                    .is_some_and(|it| line.is_intact_in(it))
                && line.guard_in(&change.before).is_some()
        };
        self.trails[0]
            .changes
            .iter()
            .filter(undoes)
            .map(|it| it.place)
            .collect()
    }

    fn mark_undone(&self, candidates: &mut [Candidate<'_>], undoings: &[Place]) -> Result<()> {
        let history = &self.checkout.history;
        let mut at_head = Vec::new();
        for (line, trail) in self.lines.iter().zip(self.trails) {
            at_head.push(trail.at(self.checkout, history.head, &line.fault.statement)?);
        }
        let mut later = Vec::new();
        for change in self.trails.iter().flat_map(|trail| &trail.changes) {
            later.push(self.checkout.objects.commit(history.id(change.place))?);
        }
        for at in 0..candidates.len() {
            let candidate = &candidates[at];
            let mut others = later.iter().chain(candidates.iter().map(|it| &it.commit));
            let is_reverted = others.any(|other| message::reverts(other, &candidate.commit));
            let is_lost = (candidate.evidence.edit.as_ref()).map(|edit| {
                let line = &self.lines[edit.depth];
                let is_intact = at_head[edit.depth]
                    .as_ref()
                    .is_some_and(|it| line.is_intact_in(it));
                let is_later = |&it: &Place| history.order(it) > history.order(candidate.place);
                // A guard tells by itself whether it is still there, whatever the messages say.
                match edit.guard {
                    Some(_) => {
                        (is_intact || undoings.iter().any(is_later))
                            && history.is_on_default_branch(candidate.place)
                    }
                    None => is_reverted,
                }
            });
            candidates[at].evidence.is_undone = is_lost.unwrap_or(is_reverted);
        }
        Ok(())
    }
}

/// Gathers commits that are one change on several branches. That on the default branch leads.
fn with_backports<'a>(
    checkout: &Checkout<'_>,
    mut found: Vec<Candidate<'a>>,
    undoings: &[Place],
) -> Vec<Candidate<'a>> {
    let history = &checkout.history;
    found.sort_by_key(|it| {
        (
            !history.is_on_default_branch(it.place),
            history.time(it.place),
        )
    });
    let mut gathered: Vec<Candidate<'a>> = Vec::new();
    for candidate in found {
        let subject = message::plain_subject(&candidate.commit);
        let is_original = |other: &&mut Candidate<'_>| {
            let has_same_patch = other.patch == candidate.patch && !other.patch.concat().is_empty();
            let is_elsewhere = !history.is_on_default_branch(candidate.place);
            let has_same_subject = message::plain_subject(&other.commit) == subject;
            let is_between = |&it: &Place| {
                (history.order(other.place)..history.order(candidate.place))
                    .contains(&history.order(it))
            };
            // A change that is put back after a revert is a fix of its own.
            if !is_elsewhere && undoings.iter().any(is_between) {
                return false;
            }
            candidate
                .commit
                .body
                .contains(&format!("from commit {}", other.commit.id))
                || has_same_patch && (has_same_subject || is_elsewhere)
                || has_same_subject && is_elsewhere
        };
        match gathered.iter_mut().find(is_original) {
            Some(original) => {
                original.backports.push(candidate.place);
                // The default branch may have drifted, so that only the backport shows the guard.
                if candidate.evidence.weight() > original.evidence.weight() {
                    (original.evidence, original.shown) = (candidate.evidence, candidate.shown);
                }
            }
            None => gathered.push(candidate),
        }
    }
    gathered
}
