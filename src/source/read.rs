//! Reads a crash against a repository: the fitting revisions, the source, the fix, the suspect.

use super::changes::{Trail, trails};
use super::checkout::Checkout;
use super::diff::{differs, follow, shortened, squeezed, unified};
use super::edits::TracedLine;
use super::excerpt::{Redact, excerpt, function_diff, redacted};
use super::fault::{Fault, marked};
use super::fit::{Fitter, statement_at};
use super::fix::{Candidate, Search, Shown};
use super::history::{Place, Tag};
use super::judge::{Action, Fit};
use super::locate::{OwnFrame, own_frames};
use super::repository::{ObjectId, RepositoryPath, Result};
use super::statement::Statement;
use super::{owners, releases};
use crate::crash::Crash;
use crate::model::TrackerKind;
use crate::model::code::{
    Code, FixCandidate, FixSearch, FixState, Lineage, StatedRelease, Suspect,
};

/// The failing line and this many of its callers are searched for a fix.
const MOST_CALLERS: usize = 5;
const MOST_CANDIDATES: usize = 3;

/// A crash, with what else is known about it.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub crash: &'a Crash,
    /// The release that came with it.
    pub release: Option<&'a str>,
    /// When it was first seen, in seconds since 1970. Later revisions cannot have crashed.
    pub seen_at: Option<i64>,
    pub forge: Option<TrackerKind>,
    pub redact: Redact<'a>,
}

/// What the repository says about a crash.
pub struct OwnCode {
    pub code: Code,
    /// Of the culprit's statement. `None` where the fitting revisions disagree about it, and where the
    /// culprit is not in the repository.
    pub lineage: Option<Lineage>,
    /// The commits that fit.
    pub revisions: Vec<ObjectId>,
}

/// `None` where no frame fits the repository.
pub fn read_code(checkout: &Checkout<'_>, question: Question<'_>) -> Result<Option<OwnCode>> {
    let crash = question.crash;
    let mut frames = own_frames(checkout, crash)?;
    // The caller of a `Must` or an assertion is the one to blame.
    let is_helper = |frame: &OwnFrame| {
        frame
            .index
            .zip(crash.culprit_index)
            .is_some_and(|(it, culprit)| it < culprit)
    };
    let helpers = frames.iter().take_while(|frame| is_helper(frame)).count();
    if frames
        .get(helpers)
        .is_some_and(|frame| frame.index.is_some())
    {
        frames.rotate_left(helpers);
    }
    let Some(innermost) = frames.first() else {
        return Ok(None);
    };
    let tags = checkout.tags_of(checkout.module_folder(&innermost.path));
    let mut fitter = Fitter::new(checkout, crash, &frames);
    let Some(fitting) = fitter.search(&tags, question.release, question.seen_at)? else {
        return Ok(None);
    };
    let mut reading = Reading {
        checkout,
        question,
        frames: &frames,
        tags,
        revisions: fitting.revisions,
    };
    let (mut code, lineage) = reading.read()?;
    code.is_exact = fitting.is_exact;
    if !code.is_exact {
        code.releases.clear();
    }
    code.stated_release =
        (question.release.zip(fitting.stated)).map(|(release, fit)| StatedRelease {
            release: release.to_owned(),
            fit,
        });
    let revisions = reading.revisions.iter().map(|&it| checkout.history.id(it));
    Ok(Some(OwnCode {
        code,
        lineage: lineage
            .filter(|_| innermost.index.is_some() && innermost.index == crash.culprit_index),
        revisions: revisions.collect(),
    }))
}

struct Reading<'a> {
    checkout: &'a Checkout<'a>,
    question: Question<'a>,
    frames: &'a [OwnFrame],
    tags: Vec<Tag>,
    /// Those that fit, oldest first.
    revisions: Vec<Place>,
}

impl<'a> Reading<'a> {
    fn read(&mut self) -> Result<(Code, Option<Lineage>)> {
        let (checkout, history) = (self.checkout, &self.checkout.history);
        let (lines, paths) = self.traced_lines()?;
        let statements = lines.iter().map(|line| line.fault.statement.clone());
        let statements: Vec<_> = paths.iter().cloned().zip(statements).collect();
        let trails = trails(checkout, self.revisions[0], &statements)?;
        let search = Search {
            checkout,
            revisions: &self.revisions.clone(),
            lines: &lines,
            paths: &paths,
            trails: &trails,
        };
        let mut candidates = search.candidates()?;
        if let Some(fix) = candidates.first().filter(|it| it.evidence.is_strong()) {
            // The same change may have been made before, and reverted.
            for same in candidates.iter().filter(|it| it.patch == fix.patch) {
                self.drop_revisions_with(same)?;
            }
        }
        candidates.truncate(MOST_CANDIDATES);
        let fix = candidates.first().filter(|it| it.evidence.is_strong());
        let failing = &lines[0].fault.statement;
        let is_agreed = self.agreed_statement(&self.frames[0])?.is_some();
        let at_head = trails[0].at(checkout, history.head, failing)?;
        let mut code = Code {
            file: paths[0].as_str().to_owned(),
            line: lines[0].claim.line,
            file_now: trails[0].last_home().path.as_str().to_owned(),
            is_call: !matches!(lines[0].claim.action, Action::Failing),
            releases: (self
                .tags
                .iter()
                .filter(|tag| self.revisions.contains(&tag.place)))
            .map(|tag| tag.name.clone())
            .collect(),
            commit: history.id(self.revisions[0]).to_string(),
            owners: self.owners(&trails[0].last_home().path)?,
            fix: FixSearch {
                state: match at_head {
                    _ if fix.is_some() && is_agreed => FixState::LikelyFixed,
                    Some(now) if !differs(&failing.function.text, &now.text) => FixState::Unchanged,
                    _ => FixState::Changed,
                },
                candidates: (candidates.iter().map(|it| self.describe(it)))
                    .collect::<Result<_>>()?,
            },
            ..Code::default()
        };
        self.add_excerpts(&mut code)?;
        if !is_agreed {
            return Ok((code, None));
        }
        code.suspect = self.suspect()?;
        let lineage = Lineage {
            written_at: code.suspect.as_ref().map(|suspect| suspect.committed_at),
            fixed_at: fix.map(|fix| history.time(fix.place)),
            ..lineage(checkout, &trails[0], failing)
        };
        Ok((code, Some(lineage)))
    }

    /// The failing line and its callers in the oldest revision, and their files.
    fn traced_lines(&self) -> Result<(Vec<TracedLine<'a>>, Vec<RepositoryPath>)> {
        let crash = self.question.crash;
        let (mut lines, mut paths) = (Vec::<TracedLine<'a>>::new(), Vec::new());
        let mut last_index = None;
        for frame in self.frames.iter().take(MOST_CALLERS + 1) {
            let Some(statement) = statement_at(self.checkout, frame, self.revisions[0])? else {
                continue;
            };
            let is_direct_caller =
                frame.index.is_some() && frame.index == last_index.map(|it| it + 1);
            let fault = match lines.last() {
                None => Fault::innermost(statement, &frame.claim, crash),
                Some(callee) if is_direct_caller => callee.fault.in_caller(statement, &frame.claim),
                Some(_) => Fault {
                    statement,
                    values: Vec::new(),
                },
            };
            last_index = frame.index;
            paths.push(frame.path.clone());
            lines.push(TracedLine {
                crash,
                claim: &frame.claim,
                fault,
                depth: lines.len(),
            });
        }
        Ok((lines, paths))
    }

    /// The fixed code can fit the trace's numbers too, with a line of the fix in the failing place.
    fn drop_revisions_with(&mut self, fix: &Candidate<'_>) -> Result<()> {
        let (has_fix, mut kept) = (self.has(fix), vec![self.revisions[0]]);
        let [removed, added] = &fix.patch;
        for &place in &self.revisions[1..] {
            let is_from_fix = |it: Statement| {
                let text = squeezed(it.text());
                added.contains(&text) && !removed.contains(&text)
            };
            if !has_fix[place]
                || !statement_at(self.checkout, &self.frames[0], place)?.is_some_and(is_from_fix)
            {
                kept.push(place);
            }
        }
        self.revisions = kept;
        Ok(())
    }

    /// For each commit, whether it has the candidate or a backport.
    fn has(&self, candidate: &Candidate<'_>) -> Vec<bool> {
        let places = [&[candidate.place], &candidate.backports[..]].concat();
        self.checkout.history.descendants(&places)
    }

    /// A frame's line, if every fitting revision has the same text there.
    fn agreed_statement(&self, frame: &OwnFrame) -> Result<Option<Statement>> {
        let (mut agreed, mut last_file) = (None::<Statement>, None);
        for &place in &self.revisions {
            let file = self.checkout.file(place, &frame.path)?;
            if last_file.replace(file) == Some(file) {
                continue;
            }
            match (statement_at(self.checkout, frame, place)?, &agreed) {
                (Some(it), None) => agreed = Some(it),
                (Some(it), Some(first)) if squeezed(it.text()) == squeezed(first.text()) => {}
                _ => return Ok(None),
            }
        }
        Ok(agreed)
    }

    fn add_excerpts(&self, code: &mut Code) -> Result<()> {
        let Question { crash, redact, .. } = self.question;
        for (at, frame) in self.frames.iter().enumerate() {
            let Some(statement) = self.agreed_statement(frame)? else {
                continue;
            };
            if frame.claim.fit(&statement, crash) == Fit::No {
                continue;
            }
            let hazards = frame
                .index
                .map(|index| marked(&statement, &frame.claim, crash, index));
            let (mut excerpt, expressions) =
                excerpt(&statement, &hazards.unwrap_or_default(), redact);
            if at == 0 {
                (code.statement, code.expressions) =
                    (Some(excerpt.statement().to_owned()), expressions);
            }
            (excerpt.frame, excerpt.file) = (
                frame.index.unwrap_or(crash.frames.len()),
                frame.path.as_str().to_owned(),
            );
            code.excerpts.push(excerpt);
        }
        Ok(())
    }

    fn describe(&self, candidate: &Candidate<'_>) -> Result<FixCandidate> {
        let (history, redact) = (&self.checkout.history, self.question.redact);
        let has_fix = self.has(candidate);
        let diff = match &candidate.shown {
            Some(Shown::Function(change)) => function_diff(
                change.path.as_str(),
                &change.before,
                change.after.as_ref(),
                redact,
            ),
            Some(Shown::File(file)) => {
                let text = |id: Option<_>| -> Result<String> {
                    let text = id.map_or(Ok(None), |id| self.checkout.objects.text(id))?;
                    Ok(redacted(&text.unwrap_or_default(), redact))
                };
                unified(
                    file.path.as_str(),
                    [&text(file.before)?, &text(file.after)?],
                    [1, 1],
                )
            }
            None => String::new(),
        };
        Ok(FixCandidate {
            commit: candidate.commit.id.to_string(),
            subject: shortened(&redact(&candidate.commit.subject)),
            release: releases::first_release(&self.tags, &has_fix).map(|tag| tag.name.clone()),
            releases: (releases::first_on_each_line(&self.tags, &has_fix).into_iter())
                .map(|tag| tag.name.clone())
                .collect(),
            backports: (candidate
                .backports
                .iter()
                .map(|&it| history.id(it).to_string()))
            .collect(),
            reasons: (candidate
                .evidence
                .reasons()
                .iter()
                .map(|it| shortened(&redact(it))))
            .collect(),
            diff,
            may_be_in_build: self.revisions.iter().any(|&place| has_fix[place]),
        })
    }

    fn suspect(&self) -> Result<Option<Suspect>> {
        let (objects, history) = (&self.checkout.objects, &self.checkout.history);
        let (frame, oldest) = (&self.frames[0], history.id(self.revisions[0]));
        let blamed = objects
            .repository
            .blame(oldest, &frame.path, frame.claim.line)?;
        let Some(place) = blamed.and_then(|id| history.place(id)) else {
            return Ok(None);
        };
        let commit = objects.commit(history.id(place))?;
        let shown = |text: &str| shortened(&(self.question.redact)(text));
        Ok(Some(Suspect {
            commit: commit.id.to_string(),
            subject: shown(&commit.subject),
            author: shown(&commit.author),
            committed_at: history.time(place),
        }))
    }

    fn owners(&self, path: &RepositoryPath) -> Result<Vec<String>> {
        for (file, forge) in owners::places(self.question.forge) {
            if let Some(file) = RepositoryPath::new(file)
                && let Some(rules) = self.checkout.text(self.checkout.history.head, &file)?
            {
                let owners = owners::owners(&rules, forge, path.as_str());
                return Ok(owners.iter().map(|owner| shortened(owner)).collect());
            }
        }
        Ok(Vec::new())
    }
}

/// Names a statement by its last form on the default branch, which all its earlier forms lead to.
fn lineage(checkout: &Checkout<'_>, trail: &Trail, statement: &Statement) -> Lineage {
    let mut last = statement.clone();
    for change in &trail.changes {
        if checkout.history.is_on_default_branch(change.place) {
            for version in [Some(&change.before), change.after.as_ref()]
                .into_iter()
                .flatten()
            {
                last = follow(&last, version).unwrap_or(last);
            }
        }
    }
    let (home, text) = (trail.last_home(), squeezed(last.text()));
    let function = format!("{} {}", home.path.folder(), home.function.title());
    let earlier_lines = last.function.text.lines().take(last.row);
    let twins = earlier_lines.filter(|line| squeezed(line) == text).count();
    let digest = |text: &str| {
        hex::encode(&ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref()[..12])
    };
    Lineage {
        statement_id: digest(&format!("{function} {text} {twins}")),
        function_id: digest(&function),
        ..Lineage::default()
    }
}
