//! The words of the comments and issues that we post.

use super::answer::{Answer, Bug};
use super::links::Subject;
use super::verdict::Verdict;
use crate::crash::{Crash, Role};
use crate::go::import_path::readable;
use crate::model::code::Code;
use crate::model::{IssueState, LinkedIssue, Tracker};
use crate::remote::trackers::issue::OWN_TEXT_MARK;
use crate::render::code::{in_dependency, likely_fix};
use crate::render::{Document, Line, details_link, frames_as_text, markdown};

/// The oldest are listed, and the latest fixes besides.
const MOST_EARLIER_ISSUES: usize = 10;
const LONGEST_MESSAGE: usize = 2000;

/// The first line of a text of ours, which no tracker shows.
pub fn marker_line(marker: &str) -> String {
    format!("{OWN_TEXT_MARK}{marker} -->")
}

pub fn for_answer(tracker: &Tracker, answer: &Answer) -> String {
    let mut document = Document::default();
    for bug in &answer.bugs {
        document.paragraph(heading(&bug.crash));
        document.paragraphs(verdict(tracker, answer, bug));
        if !bug.earlier.is_empty() {
            document.paragraph(Line::new("The same crash was reported before:"));
            document.list(earlier_issues(tracker, bug));
        } else if let Some(since) = bug.known_since {
            let day = since.date_naive();
            document.paragraph(Line::new(format!("This crash has been known since {day}.")));
        } else if !bug.is_known() {
            document.paragraph(Line::new("No earlier issue has this crash."));
        }
        document.paragraphs(dependency(&bug.crash));
        document.paragraphs(bug.dependency_fix.as_deref().map(Line::prose));
        document.paragraphs(bug.page.clone().map(details_link));
    }
    if answer.asks_for_trace {
        document.paragraph(
            Line::new("This issue has the message of a Go panic, but not its stack trace. Please add the whole output, from the line with ")
                .code("panic:")
                .text(" or ")
                .code("fatal error:")
                .text(" to the end. It shows where the program failed, and whether that is known or fixed."),
        );
    }
    if document.is_empty() {
        document.paragraph(Line::new(
            "This issue now shows no crash that can be looked up.",
        ));
    }
    markdown::write(&document)
}

fn verdict(tracker: &Tracker, answer: &Answer, bug: &Bug) -> Option<Line> {
    let commit_url = |commit: &str| answer.website.as_ref()?.commit_url(commit);
    let follow = || {
        let open = bug.earlier.iter().filter(|it| it.state.is_open());
        let original = open.min_by_key(|it| it.tracker_id != tracker.id)?;
        Some(
            Line::new("This crash is still open in ")
                .then(name(tracker, original))
                .text(". Please follow that issue for news of a fix."),
        )
    };
    Some(match &bug.verdict {
        Verdict::Upgrade { to } => Line::new("Fixed in ")
            .code(to)
            .text(": please upgrade. This report is from ")
            .then(origin(bug, "an older version"))
            .text("."),
        Verdict::Regression { fixed_in, .. } => Line::new("This looks like a regression. The crash was fixed in ")
            .then(versions(fixed_in))
            .text(", but this report is from ")
            .then(origin(bug, "a version with that fix"))
            .text("."),
        Verdict::WhichVersion { fixed_in } => Line::new("Fixed in ")
            .then(versions(fixed_in))
            .text(". Which version is this? If it is older, please upgrade. If not, please reply with just its full number."),
        Verdict::FixedOn(moment) => Line::new(format!(
            "This crash was marked as fixed on {}. Please try a version that was released after that day, and say so here if it crashes too.",
            moment.date_naive()
        )),
        Verdict::CameBack { fixed_in } => Line::new("A fix went into ")
            .then(versions(fixed_in))
            .text(", but the crash has been seen with that fix too, so upgrading may not help.")
            .then(follow().map(|line| Line::new(" ").then(line)).unwrap_or_default()),
        Verdict::LikelyFixed(reading) => {
            let own = reading.code.as_ref().and_then(Code::likely_fix);
            let line = match (own.filter(|fix| !fix.may_be_in_build), &reading.dependency_code) {
                (Some(fix), _) if fix.first_releases().is_empty() => likely_fix(fix, &commit_url).text("."),
                (Some(fix), _) => likely_fix(fix, &commit_url).text(". Please try upgrading."),
                (None, theirs) => in_dependency(theirs.as_ref()?)?.line,
            };
            line.text(" That is judged from the source code, and nobody has confirmed it.")
        }
        Verdict::Open => follow()?,
    })
}

/// The release that crashed. With none stated, it is the source that has placed the crash.
fn origin(bug: &Bug, by_source: &str) -> Line {
    match &bug.release {
        Some(release) => Line::default().code(release),
        None => Line::new(format!("{by_source}, going by its line numbers")),
    }
}

fn versions(all: &[String]) -> Line {
    Line::default().series(all.iter().map(|it| Line::default().code(it)))
}

/// Tells a fixed issue of the issue in which its crash is reported again.
pub fn regression_notice(number: i64, bug: &Bug) -> String {
    let line = Line::new(format!(
        "This crash seems to be back: #{number} reports it from "
    ));
    paragraph(line.then(origin(bug, "a version with the fix")).text("."))
}

/// The same, for a crash that came in no open issue.
pub fn comeback_notice(release: &str) -> String {
    paragraph(
        Line::strong("This bug came back")
            .text(" in ")
            .code(release)
            .text("."),
    )
}

fn paragraph(line: Line) -> String {
    let mut document = Document::default();
    document.paragraph(line);
    markdown::write(&document)
}

fn name(tracker: &Tracker, issue: &LinkedIssue) -> Line {
    if issue.tracker_id == tracker.id {
        return Line::new(format!("#{}", issue.number));
    }
    let url = issue
        .url
        .as_deref()
        .filter(|_| !issue.is_in_private_repository);
    foreign_reference(&issue.repository, issue.number, url)
}

fn heading(crash: &Crash) -> Line {
    let culprit = crash.culprit.as_ref();
    let place = culprit.and_then(|frame| {
        let name = frame.file.as_deref()?.rsplit(['/', '\\']).next()?;
        Some(format!("{name}:{}", frame.line?))
    });
    let function = culprit.and_then(|frame| frame.function.as_deref().map(readable));
    Line::strong(crash.class.title())
        .code_after(" in ", function.as_deref())
        .code_after(" at ", place.as_deref())
}

fn earlier_issues(tracker: &Tracker, bug: &Bug) -> Vec<Line> {
    let is_completed = |issue: &&LinkedIssue| issue.state == IssueState::Completed;
    let (oldest, rest) = bug
        .earlier
        .split_at(bug.earlier.len().min(MOST_EARLIER_ISSUES));
    let item = |issue: &LinkedIssue| {
        let fix = issue
            .fix_version
            .as_deref()
            .filter(|_| is_completed(&issue));
        name(tracker, issue)
            .text(format!(" ({}", issue.state.title()))
            .code_after(", fixed in ", fix)
            .text(")")
    };
    let latest_fixes = rest.iter().rev().filter(is_completed).take(3);
    let mut items: Vec<_> = oldest.iter().chain(latest_fixes).map(item).collect();
    if bug.earlier.len() > items.len() {
        items.push(Line::new(format!(
            "and {} more",
            bug.earlier.len() - items.len()
        )));
    }
    items
}

/// A plain link to an issue elsewhere would show up in that issue's timeline.
fn foreign_reference(repository: &str, number: i64, url: Option<&str>) -> Line {
    let name = Line::default().code(&format!("{repository}#{number}"));
    let Some(url) = url else { return name };
    let is_plain = |path: &&str| {
        path.chars()
            .all(|it| it.is_ascii_alphanumeric() || "/-_.".contains(it))
    };
    match url.strip_prefix("https://github.com/").filter(is_plain) {
        Some(path) => Line::link(name, format!("https://redirect.github.com/{path}")),
        None => Line::default().code(url),
    }
}

fn dependency(crash: &Crash) -> Option<Line> {
    let culprit = crash
        .culprit
        .as_ref()
        .filter(|frame| frame.role == Role::Dependency)?;
    let version = culprit
        .module_version
        .as_ref()
        .map(|version| format!(" {version}"));
    let module = culprit.module.clone()? + &version.unwrap_or_default();
    Some(
        Line::new("The panic arises in the dependency ")
            .code(&module)
            .text("."),
    )
}

/// The title and body of a new issue.
pub fn new_issue(subject: &Subject, page: Option<String>) -> (String, String) {
    let crash = &subject.crash;
    let mut title = crash.class.title().to_owned();
    if let Some(function) = crash
        .culprit
        .as_ref()
        .and_then(|frame| frame.function.as_deref())
    {
        // Titles have no code spans, so the name keeps only what a Go function's name can have.
        let name = readable(function.rsplit('/').next().unwrap_or(function));
        title.push_str(" in ");
        title.extend(
            name.chars()
                .filter(|&it| it.is_alphanumeric() || "._-(*)[]".contains(it))
                .take(150),
        );
    }
    let mut document = Document::default();
    document.paragraph(heading(crash));
    let first_seen = Line::new(format!("First seen on {}", subject.first_seen.date_naive()));
    document.paragraph(
        first_seen
            .code_after(", in ", subject.release.as_deref())
            .text("."),
    );
    document.paragraphs(dependency(crash));
    let message = (crash.message.as_ref()).map(|message| {
        format!(
            "panic: {}\n\n",
            message.chars().take(LONGEST_MESSAGE).collect::<String>()
        )
    });
    let trace = message.unwrap_or_default() + "goroutine 1 [running]:\n" + &frames_as_text(crash);
    // Each line is indented, so that none starts with `/` even to a tracker that ignores fences.
    document.code(
        trace
            .replace('\r', "")
            .lines()
            .map(|line| format!(" {line}\n"))
            .collect(),
    );
    document.paragraphs(page.map(details_link));
    (title, markdown::write(&document))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn foreign_reference(repository: &str, number: i64, url: Option<&str>) -> String {
        paragraph(super::foreign_reference(repository, number, url))
    }

    #[test]
    fn an_issue_elsewhere_is_named_without_a_ping() {
        let elsewhere = |url: &str| foreign_reference("acme/lib", 7, Some(url));
        assert_eq!(
            elsewhere("https://github.com/acme/lib/issues/7"),
            "[`acme/lib#7`](https://redirect.github.com/acme/lib/issues/7)"
        );
        assert_eq!(
            elsewhere("https://git.test/acme/lib/issues/7"),
            "`https://git.test/acme/lib/issues/7`"
        );
        assert_eq!(foreign_reference("acme/lib", 7, None), "`acme/lib#7`");
    }
}
