//! What source code says about a crash, in the words that pages, briefs and commands share.

use chrono::DateTime;

use super::document::Line;
use crate::crash::Crash;
use crate::crash::explain::{self, Explanation};
use crate::model::code::{
    Code, DependencyCode, Excerpt, FixCandidate, FixState, SourceReading, StatedFit,
};

const SHORT_HASH: usize = 8;
const MOST_RELEASES: usize = 4;
const MOST_OWNERS: usize = 10;

/// The address of a commit's page, if the repository has pages.
pub type CommitUrl<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One sentence about a crash's source.
pub struct Finding {
    pub tone: Tone,
    pub line: Line,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Tone {
    Plain,
    Fixed,
    Doubt,
}

/// The explanation, naming what can fail on the culprit's line where the source shows that.
pub fn explanation(crash: &Crash, reading: &SourceReading) -> Explanation {
    let theirs = (reading.dependency_code.as_ref()).map(|it| (it.is_call, &it.expressions));
    let own = reading
        .code
        .as_ref()
        .map(|it| (it.is_call, &it.expressions));
    match theirs.or(own) {
        Some((false, expressions)) => explain::explain(crash, expressions),
        _ => explain::explain(crash, &[]),
    }
}

/// Which release crashed and whether it is fixed, with a dependency's part first.
pub fn findings(reading: &SourceReading, url: CommitUrl<'_>) -> Vec<Finding> {
    let finding = |tone, line| Finding { tone, line };
    let mut findings = Vec::from_iter(reading.dependency_code.as_ref().and_then(in_dependency));
    let Some(code) = &reading.code else {
        return findings;
    };
    findings.push(finding(Tone::Plain, revision(code, url)));
    findings.extend(doubts(code).map(|line| finding(Tone::Doubt, line)));
    let subject = if code.is_call { "calling" } else { "failing" };
    findings.push(match (code.likely_fix(), code.fix.state) {
        (Some(fix), _) => finding(Tone::Fixed, likely_fix(fix, url)),
        (None, FixState::Unchanged) => finding(
            Tone::Plain,
            Line::new(format!(
                "The {subject} function is unchanged on the default branch."
            )),
        ),
        (None, _) => finding(
            Tone::Plain,
            Line::new(format!(
                "The {subject} function has changed since, but no commit is clearly a fix."
            )),
        ),
    });
    if code.likely_fix().is_some_and(|fix| fix.may_be_in_build) {
        let doubt = "Some of the releases that fit have that commit, so the build that crashed may have had it.";
        findings.push(finding(Tone::Doubt, Line::new(doubt)));
    }
    findings
}

fn revision(code: &Code, url: CommitUrl<'_>) -> Line {
    if let Some(stated) = (code.stated_release.as_ref()).filter(|it| it.fit == StatedFit::Fits) {
        return Line::new("From ")
            .code(&stated.release)
            .text(", which its lines fit.");
    }
    match code.final_releases()[..] {
        _ if !code.is_exact => Line::new(
            "No revision fits every frame, as in a build with local changes. The nearest is ",
        )
        .then(commit(&code.commit, url))
        .text("."),
        [] => Line::new("From an untagged build, at about ")
            .then(commit(&code.commit, url))
            .text("."),
        [only] => Line::new("From about ").code(only).text("."),
        [first, .., last] => Line::new("From about ")
            .code(first)
            .text(" to ")
            .code(last)
            .text("."),
    }
}

fn doubts(code: &Code) -> impl Iterator<Item = Line> {
    let stated = code.stated_release.as_ref().and_then(|stated| {
        let opening = match stated.fit {
            StatedFit::Fits => return None,
            StatedFit::DoesNotFit => "Its lines do not fit the stated release, ",
            StatedFit::NotFound => "The repository has no tag or commit for the stated release, ",
        };
        Some(Line::new(opening).code(&stated.release).text("."))
    });
    let statement = code.statement.is_none().then(|| {
        Line::new("The revisions that fit have different code at ")
            .code(&format!("{}:{}", code.file, code.line))
            .text(", so no line is shown. Its release would settle that.")
    });
    stated.into_iter().chain(statement)
}

/// Such as "Likely fixed in v1.30.1 by ec4e88a7: Fix the assertion".
pub fn likely_fix(fix: &FixCandidate, url: CommitUrl<'_>) -> Line {
    let opening = Line::strong("Likely fixed");
    match releases_with(fix) {
        Some(releases) => opening.text(" in ").then(releases).text(" by "),
        None => opening.text(", though in no release yet, by "),
    }
    .then(commit(&fix.commit, url))
    .text(": ")
    .code(&fix.subject)
}

/// A commit that may be the fix, with the releases that have it.
pub fn candidate(fix: &FixCandidate, url: CommitUrl<'_>) -> Line {
    let mut line = commit(&fix.commit, url).text(" ").code(&fix.subject);
    line = match releases_with(fix) {
        Some(releases) => line.text(", in ").then(releases),
        None => line.text(", in no release yet"),
    };
    if fix.backports.is_empty() {
        return line;
    }
    let backports = fix.backports.iter().take(MOST_RELEASES);
    line.text("; backported as ")
        .series(backports.map(|it| commit(it, url)))
}

fn releases_with(fix: &FixCandidate) -> Option<Line> {
    let releases = fix.first_releases();
    let names = releases.iter().take(MOST_RELEASES);
    (!releases.is_empty()).then(|| Line::default().series(names.map(|it| Line::default().code(it))))
}

/// Whether a later version of a dependency changes the function. `None` if none could be read.
pub fn in_dependency(code: &DependencyCode) -> Option<Finding> {
    let version = format!("{} {}", code.module, code.later_version.as_ref()?);
    let (tone, line) = match code.state? {
        FixState::LikelyFixed => (
            Tone::Fixed,
            Line::strong("Likely fixed")
                .text(" in ")
                .code(&version)
                .text(". Upgrade that dependency."),
        ),
        FixState::Changed => (
            Tone::Plain,
            Line::new("The failing function has changed in ")
                .code(&version)
                .text(", but that is not clearly a fix."),
        ),
        FixState::Unchanged => (
            Tone::Plain,
            Line::new("The failing function is unchanged in ")
                .code(&version)
                .text("."),
        ),
    };
    Some(Finding { tone, line })
}

/// Whom to ask: the suspect commit and the file's owners, each with its label.
pub fn people(code: &Code, url: CommitUrl<'_>) -> Vec<(&'static str, Line)> {
    let suspect = code.suspect.as_ref().map(|suspect| {
        let day = DateTime::from_timestamp(suspect.committed_at, 0).unwrap_or_default();
        (commit(&suspect.commit, url)
            .text(" ")
            .code(&suspect.subject))
        .text(" by ")
        .code(&suspect.author)
        .text(format!(" last touched the line, on {}.", day.date_naive()))
    });
    let owners = code.owners.iter().take(MOST_OWNERS);
    let owners = (!code.owners.is_empty())
        .then(|| Line::default().series(owners.map(|it| Line::default().code(it))));
    let labelled = [("Suspect", suspect), ("Owners", owners)].into_iter();
    labelled
        .filter_map(|(label, line)| Some((label, line?)))
        .collect()
}

fn commit(hash: &str, url: CommitUrl<'_>) -> Line {
    let label = Line::default().code(hash.get(..SHORT_HASH).unwrap_or(hash));
    match url(hash) {
        Some(url) => Line::link(label, url),
        None => label,
    }
}

/// The lines with their numbers, and `>` before the frame's own.
pub fn excerpt_as_text(excerpt: &Excerpt) -> String {
    let row = |(number, text): (u32, &str)| {
        let mark = if number == excerpt.line { '>' } else { ' ' };
        format!("{mark} {number:>5}  {text}").trim_end().to_owned() + "\n"
    };
    excerpt.numbered_lines().map(row).collect()
}
