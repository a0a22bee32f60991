//! The revisions that fit a trace.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::checkout::Checkout;
use super::history::{CLOCK_SLACK_SECONDS, Place, Tag};
use super::judge::Fit;
use super::locate::OwnFrame;
use super::repository::{Filter, ObjectId, RepositoryPath, Result};
use super::statement::Statement;
use crate::crash::{Crash, Role};
use crate::go::release;
use crate::model::code::StatedFit;

/// Of the commits that changed the frames' files, the latest so many are tried.
const MOST_UNTAGGED: usize = 3000;

pub struct Fitting {
    /// Oldest first.
    pub revisions: Vec<Place>,
    /// Whether every frame fits them.
    pub is_exact: bool,
    pub stated: Option<StatedFit>,
}

/// How well a revision fits. The fields are in order of weight, and more is better.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    misfits: Reverse<usize>,
    doubts: Reverse<usize>,
    /// Facts of the build that differ from the revision's `go.mod`.
    disagreements: Reverse<usize>,
    numbered_closures: usize,
}

pub struct Fitter<'a> {
    checkout: &'a Checkout<'a>,
    crash: &'a Crash,
    frames: &'a [OwnFrame],
    /// For a frame and a version of its file: the fit, and whether the closure's number agrees.
    judged: HashMap<(usize, ObjectId), (Fit, bool)>,
}

impl<'a> Fitter<'a> {
    pub fn new(checkout: &'a Checkout<'a>, crash: &'a Crash, frames: &'a [OwnFrame]) -> Self {
        Self {
            checkout,
            crash,
            frames,
            judged: HashMap::default(),
        }
    }

    /// Tries the stated release, then the tags, then the default branch's commits.
    pub fn search(
        &mut self,
        tags: &[Tag],
        stated: Option<&str>,
        seen_at: Option<i64>,
    ) -> Result<Option<Fitting>> {
        let history = &self.checkout.history;
        let stated_place = stated.and_then(|name| history.resolve(tags, name));
        if let Some(place) = stated_place
            && (self.score(place)?).is_some_and(|score| score.misfits.0 == 0)
        {
            return Ok(Some(Fitting {
                revisions: vec![place],
                is_exact: true,
                stated: Some(StatedFit::Fits),
            }));
        }
        let existed = |place: &Place| {
            seen_at.is_none_or(|seen_at| history.time(*place) <= seen_at + CLOCK_SLACK_SECONDS)
        };
        let mut best = self.best(tags.iter().map(|tag| tag.place).filter(existed))?;
        let weight = |best: &Option<(Score, Vec<Place>)>| {
            (best.as_ref()).map(|(it, _)| (it.misfits, it.doubts, it.disagreements))
        };
        if weight(&best) != Some(Default::default()) {
            let commits = self.commits_changing_frames()?.into_iter().filter(existed);
            let untagged = self.best(commits.rev().take(MOST_UNTAGGED).collect::<Vec<_>>())?;
            if weight(&untagged) > weight(&best) {
                best = untagged;
            }
        }
        // A few frames of a long trace may be in files that its builder changed.
        let is_enough = |(score, _): &(Score, _)| match score.misfits.0 {
            0 => true,
            misfits => self.frames.len() >= 3 * misfits + score.doubts.0,
        };
        Ok(best.filter(is_enough).map(|(score, mut revisions)| {
            revisions.sort_by_key(|&place| (history.time(place), place));
            revisions.dedup();
            Fitting {
                revisions,
                is_exact: score.misfits.0 == 0,
                stated: stated.map(|_| match stated_place {
                    Some(_) => StatedFit::DoesNotFit,
                    None => StatedFit::NotFound,
                }),
            }
        }))
    }

    fn commits_changing_frames(&self) -> Result<Vec<Place>> {
        let (checkout, history) = (self.checkout, &self.checkout.history);
        let mut paths: Vec<_> = self.frames.iter().map(|it| it.path.clone()).collect();
        if self
            .crash
            .frames
            .iter()
            .any(|it| it.module_version.is_some())
        {
            let folder = checkout.module_folder(&self.frames[0].path);
            paths.extend(RepositoryPath::within(folder, "go.mod"));
        }
        let (head, filter) = ([history.id(history.head)], Filter::ChangingOnBranch(&paths));
        Ok(history.places(checkout.objects.repository.search(&head, None, filter)?))
    }

    fn best(
        &mut self,
        places: impl IntoIterator<Item = Place>,
    ) -> Result<Option<(Score, Vec<Place>)>> {
        let mut best: Option<(Score, Vec<Place>)> = None;
        for place in places {
            match (self.score(place)?, &mut best) {
                (Some(score), Some((top, places))) if score == *top => places.push(place),
                (Some(score), Some((top, _))) if score < *top => {}
                (Some(score), _) => best = Some((score, vec![place])),
                (None, _) => {}
            }
        }
        Ok(best)
    }

    /// `None` unless the innermost frame fits, and two in three of all.
    fn score(&mut self, place: Place) -> Result<Option<Score>> {
        let mut score = Score::default();
        for at in 0..self.frames.len() {
            let (fit, is_numbered) = self.judge(at, place)?;
            score.misfits.0 += usize::from(fit == Fit::No);
            score.doubts.0 += usize::from(fit == Fit::Doubtful);
            score.numbered_closures += usize::from(is_numbered);
            if fit == Fit::No && (at == 0 || 3 * score.misfits.0 > self.frames.len()) {
                return Ok(None);
            }
        }
        score.disagreements.0 = self.disagreements(place)?;
        Ok(Some(score))
    }

    fn judge(&mut self, at: usize, place: Place) -> Result<(Fit, bool)> {
        let frame = &self.frames[at];
        let Some(file) = self.checkout.file(place, &frame.path)? else {
            return Ok((Fit::No, false));
        };
        if let Some(&judged) = self.judged.get(&(at, file)) {
            return Ok(judged);
        }
        let judge = |statement: Statement| {
            let fit = frame.claim.fit(&statement, self.crash);
            (fit, frame.claim.is_in_numbered_closure(&statement))
        };
        let judged = statement_at(self.checkout, frame, place)?.map_or((Fit::No, false), judge);
        self.judged.insert((at, file), judged);
        Ok(judged)
    }

    fn disagreements(&self, place: Place) -> Result<usize> {
        let innermost = &self.frames[0];
        let folder = self.checkout.module_folder(&innermost.path);
        let versioned = (self.crash.frames.iter().chain(&self.crash.created_by))
            .filter(|frame| frame.role == Role::Dependency)
            .filter_map(|frame| frame.module.as_ref().zip(frame.module_version.as_ref()));
        let Some(go_mod) = self.checkout.go_mod(place, folder)? else {
            return Ok(usize::from(versioned.count() > 0));
        };
        // Where the repository is a library, the program that uses it chooses the versions.
        let is_library = (self.frames.iter().filter_map(|frame| frame.index))
            .any(|index| self.crash.frames[index].module_version.is_some());
        let has_other_version = versioned.filter(|_| !is_library).any(|(module, version)| {
            (go_mod.versions.get(module)).is_some_and(|required| required != version)
        });
        let has_other_path = self.frames.iter().any(|frame| {
            let below = frame.path.folder().strip_prefix(folder).unwrap_or_default();
            let expected = format!("{}/{}", go_mod.module, below.trim_start_matches('/'));
            let is_plain = (frame.claim.name.as_ref()).is_some_and(|name| !name.is_closure());
            let is_other = |it: &String| it.contains('/') && it != expected.trim_end_matches('/');
            is_plain
                && self.checkout.module_folder(&frame.path) == folder
                && frame.package.as_ref().is_some_and(is_other)
        });
        // Go enforces the `go` line since 1.21. A version may be known only as `1.22`.
        let series = |version: &String| Some(release::Version::parse(version)?.series());
        let built_with = self.crash.go_version.as_ref().and_then(series);
        let needs_newer_go = (built_with.zip(go_mod.go.as_ref().and_then(series)))
            .is_some_and(|(built_with, needed)| needed >= (1, 21) && built_with < needed);
        let found = [has_other_version, has_other_path, needs_newer_go];
        Ok(found.into_iter().filter(|it| *it).count())
    }
}

/// A frame's line in a revision, if it lies in the frame's function there.
pub fn statement_at(
    checkout: &Checkout<'_>,
    frame: &OwnFrame,
    place: Place,
) -> Result<Option<Statement>> {
    let text = checkout.text(place, &frame.path)?;
    Ok(text.and_then(|text| frame.claim.statement(&checkout.syntax, &text)))
}
