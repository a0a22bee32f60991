//! The words of the comments and issues that we post.

use super::answer::{Answer, Bug};
use super::links::Subject;
use crate::crash::{Crash, Role};
use crate::go::import_path::readable;
use crate::model::{IssueState, LinkedIssue, Tracker};
use crate::remote::trackers::issue::OWN_TEXT_MARK;
use crate::render::{Document, Line, details_link, frames_as_text, markdown};

/// The oldest are listed, and the latest fixes besides.
const MOST_EARLIER_ISSUES: usize = 10;
const LONGEST_MESSAGE: usize = 2000;

/// The first line of a text of ours, which no tracker shows.
pub fn marker_line(marker: &str) -> String {
    format!("{OWN_TEXT_MARK}{marker} -->")
}

/// `page` gives the address of a cluster's page, where that is known.
pub fn for_answer(
    tracker: &Tracker,
    answer: &Answer,
    page: impl Fn(&str) -> Option<String>,
) -> String {
    let mut document = Document::default();
    if let Some(release) = &answer.came_back_in {
        document.paragraph(
            Line::strong("This bug came back")
                .text(" in ")
                .code(release)
                .text("."),
        );
    }
    for bug in &answer.bugs {
        document.paragraph(heading(&bug.crash));
        if !bug.earlier.is_empty() {
            document.paragraph(Line::new("The same crash was reported before:"));
            document.list(earlier_issues(tracker, bug));
        } else if let Some(since) = bug.known_since {
            document.paragraph(Line::new(format!(
                "This crash has been known since {}.",
                since.date_naive()
            )));
        } else if answer.came_back_in.is_none() && bug.advice.is_none() {
            document.paragraph(Line::new("No earlier issue has this crash."));
        }
        document.paragraphs(bug.advice.as_ref().map(|advice| Line::prose(&advice.text)));
        document.paragraphs(dependency(&bug.crash));
        document.paragraphs(page(&bug.cluster_id).map(details_link));
    }
    if document.is_empty() {
        document.paragraph(Line::new(
            "This issue no longer holds a crash that panicle can place.",
        ));
    }
    markdown::write(&document)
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
        let name = if issue.tracker_id == tracker.id {
            Line::new(format!("#{}", issue.number))
        } else {
            foreign_reference(&issue.repository, issue.number, issue.url.as_deref())
        };
        let fix = issue
            .fix_version
            .as_deref()
            .filter(|_| is_completed(&issue));
        name.text(format!(" ({}", issue.state.title()))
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
        let mut document = Document::default();
        document.paragraph(super::foreign_reference(repository, number, url));
        markdown::write(&document)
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
