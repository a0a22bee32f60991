//! The texts that we post. Whatever came from a report stands in code, where it can mention nobody
//! and start no quick action.

use std::fmt::Write;

use crate::crash::{Crash, Role};
use crate::store::issue_links::LinkedIssue;
use crate::store::issues::IssueState;
use crate::store::trackers::Tracker;
use crate::triage::issues::answer::{Answer, Bug};
use crate::triage::issues::links::Subject;
use crate::triage::issues::model::OWN_TEXT_MARK;

const LONGEST_CODE: usize = 200;
/// The oldest are listed, and the latest fixes besides.
const MOST_EARLIER_ISSUES: usize = 10;
const MOST_FRAMES: usize = 30;

/// The first line of a text of ours, which no tracker shows.
pub fn marker_line(marker: &str) -> String {
    format!("{OWN_TEXT_MARK}{marker} -->")
}

/// `page` gives the address of a cluster's page, where that is known.
pub fn comment(
    tracker: &Tracker,
    answer: &Answer,
    page: impl Fn(&str) -> Option<String>,
) -> String {
    let mut paragraphs = Vec::new();
    if let Some(release) = &answer.came_back_in {
        paragraphs.push(format!("**This bug came back** in {}.", code(release)));
    }
    for bug in &answer.bugs {
        paragraphs.push(heading(&bug.crash));
        paragraphs.extend(history(tracker, bug, answer.came_back_in.is_some()));
        paragraphs.extend(bug.advice.as_ref().map(|advice| prose(&advice.text)));
        paragraphs.extend(dependency(&bug.crash));
        paragraphs.extend(page(&bug.cluster_id).map(|url| format!("[Details in panicle]({url})")));
    }
    if paragraphs.is_empty() {
        paragraphs.push("This issue no longer holds a crash that panicle can place.".into());
    }
    paragraphs.join("\n\n")
}

fn heading(crash: &Crash) -> String {
    let mut text = format!("**{}**", crash.class.title());
    if let Some(culprit) = &crash.culprit {
        if let Some(function) = &culprit.function {
            let _ = write!(text, " in {}", code(function));
        }
        if let (Some(file), Some(line)) = (&culprit.file, culprit.line) {
            let name = file.rsplit(['/', '\\']).next().unwrap_or(file);
            let _ = write!(text, " at {}", code(&format!("{name}:{line}")));
        }
    }
    text
}

fn history(tracker: &Tracker, bug: &Bug, has_come_back: bool) -> Option<String> {
    if bug.earlier.is_empty() {
        return match bug.known_since {
            Some(since) => Some(format!(
                "This crash has been known since {}.",
                since.date_naive()
            )),
            None if has_come_back || bug.advice.is_some() => None,
            None => Some("No earlier issue has this crash.".into()),
        };
    }
    let (oldest, rest) = bug
        .earlier
        .split_at(bug.earlier.len().min(MOST_EARLIER_ISSUES));
    let fixes = rest
        .iter()
        .rev()
        .filter(|issue| issue.state == IssueState::Completed)
        .take(3);
    let listed: Vec<_> = oldest.iter().chain(fixes).collect();
    let mut text = "The same crash was reported before:\n".to_owned();
    for issue in &listed {
        let _ = write!(
            text,
            "\n- {} ({}",
            reference(tracker, issue),
            issue.state.title()
        );
        if let (IssueState::Completed, Some(version)) = (issue.state, &issue.fix_version) {
            let _ = write!(text, ", fixed in {}", code(version));
        }
        text.push(')');
    }
    if bug.earlier.len() > listed.len() {
        let _ = write!(text, "\n- and {} more", bug.earlier.len() - listed.len());
    }
    Some(text)
}

fn reference(tracker: &Tracker, issue: &LinkedIssue) -> String {
    if issue.tracker_id == tracker.id {
        format!("#{}", issue.number)
    } else {
        foreign_reference(&issue.repository, issue.number, issue.url.as_deref())
    }
}

/// A plain link to an issue elsewhere would show up in that issue's timeline.
fn foreign_reference(repository: &str, number: i64, url: Option<&str>) -> String {
    let name = code(&format!("{repository}#{number}"));
    let Some(url) = url else { return name };
    let is_plain = |path: &&str| {
        path.chars()
            .all(|it| it.is_ascii_alphanumeric() || "/-_.".contains(it))
    };
    match url.strip_prefix("https://github.com/").filter(is_plain) {
        Some(path) => format!("[{name}](https://redirect.github.com/{path})"),
        None => code(url),
    }
}

fn dependency(crash: &Crash) -> Option<String> {
    let culprit = crash
        .culprit
        .as_ref()
        .filter(|frame| frame.role == Role::Dependency)?;
    let mut module = culprit.module.clone()?;
    if let Some(version) = &culprit.module_version {
        let _ = write!(module, " {version}");
    }
    Some(format!(
        "The panic arises in the dependency {}.",
        code(&module)
    ))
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
        let name = function.rsplit('/').next().unwrap_or(function).chars();
        title.push_str(" in ");
        title.extend(
            name.filter(|&it| it.is_alphanumeric() || "._-(*)[]".contains(it))
                .take(150),
        );
    }
    let release = subject
        .release
        .as_ref()
        .map(|release| format!(", in {}", code(release)));
    let mut paragraphs = vec![
        heading(crash),
        format!(
            "First seen on {}{}.",
            subject.first_seen.date_naive(),
            release.unwrap_or_default()
        ),
    ];
    paragraphs.extend(dependency(crash));
    paragraphs.push(fenced(&trace(crash)));
    paragraphs.extend(page.map(|url| format!("[Details in panicle]({url})")));
    (title, paragraphs.join("\n\n"))
}

/// The crash as Go prints it, from where the panic began.
fn trace(crash: &Crash) -> String {
    let cut = |text: &str, longest| text.chars().take(longest).collect::<String>();
    let message = crash
        .message
        .as_ref()
        .map(|message| format!("panic: {}\n\n", cut(message, 2000)));
    let mut text = message.unwrap_or_default() + "goroutine 1 [running]:\n";
    for frame in crash
        .frames
        .iter()
        .skip(crash.origin_index)
        .take(MOST_FRAMES)
    {
        let _ = writeln!(
            text,
            "{}(...)",
            cut(frame.function.as_deref().unwrap_or("?"), 500)
        );
        if let (Some(file), Some(line)) = (&frame.file, frame.line) {
            let _ = writeln!(text, "\t{}:{line}", cut(file, 500));
        }
    }
    text
}

/// Any text as one short code span.
pub fn code(text: &str) -> String {
    let harmless = |letter: char| match letter {
        '`' => '\'',
        letter if letter.is_control() || letter.is_whitespace() => ' ',
        letter => letter,
    };
    let inner: String = text
        .trim()
        .chars()
        .take(LONGEST_CODE)
        .map(harmless)
        .collect();
    format!("`{}`", if inner.is_empty() { "?" } else { &inner })
}

/// One of our sentences, with each word that is not plain English set as code.
fn prose(sentence: &str) -> String {
    let words = sentence.split_whitespace().map(|word| {
        let (bare, stop) = word.split_at(word.trim_end_matches(['.', ',']).len());
        if bare
            .chars()
            .all(|letter| letter.is_ascii_alphabetic() || letter == '\'')
        {
            word.to_owned()
        } else {
            code(bare) + stop
        }
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Every line is indented, so that none starts with `/` even to a reader that ignores fences.
fn fenced(text: &str) -> String {
    let text = text.replace('\r', "");
    let longest_run = text
        .split(|letter| letter != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let lines: Vec<_> = text.lines().map(|line| format!(" {line}")).collect();
    format!("{fence}\n{}\n{fence}", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn echoed_text_cannot_leave_its_code() {
        assert_eq!(code("a` @all\r\n/close `"), "`a' @all  /close '`");
        assert_eq!(code(" "), "`?`");
        assert_eq!(
            prose("It is from @all #1, not v1.2."),
            "It is from `@all` `#1`, not `v1.2`."
        );
        assert_eq!(
            fenced("````\r\n\r/close\n@all"),
            "`````\n ````\n /close\n @all\n`````"
        );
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
