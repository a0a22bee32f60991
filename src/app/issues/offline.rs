//! Answers one issue from a list of issues, with no database. It reads, groups and judges as the
//! server does.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::answer::{Answer, Bug, MOST_BUGS, lacks_stack};
use super::verdict::{Evidence, judge};
use super::versions::{continues_report, give_release, program, reply_of};
use crate::app::ingest::new_report::NewCrash;
use crate::app::source::reader::Reader;
use crate::crash::Crash;
use crate::formats::read_redacted;
use crate::formats::stated::{add_stated_releases, release_in_title, stated_release};
use crate::grouping::{MemoryIndex, Profile};
use crate::model::{
    ClusterId, GroupId, IssueFacts, IssueState, IssueVersions, LinkedIssue, Project, Sighting,
    Tracker,
};
use crate::remote::trackers::issue::{Comment, Issue, Text};
use crate::source::hosting::Website;
use crate::store::issues::issue_texts::BODY;
use crate::store::source::readings::Findings;

/// Besides the issue's own crashes, so many like them are read against source.
const MOST_READ_BESIDE: usize = 50;

pub struct Question<'a> {
    /// It need not be stored. Its name, page and choices of what to say count.
    pub tracker: &'a Tracker,
    pub project: &'a Project,
    pub threads: &'a [(Issue, Vec<Comment>)],
    pub number: i64,
    /// The redacted texts of that issue's files, each with the id of the comment that carries it.
    pub files: &'a [(i64, String)],
    pub has_unread_file: bool,
}

/// One crash in one issue.
struct Sighted<'a> {
    issue: &'a IssueFacts,
    at: DateTime<Utc>,
    crash: Crash,
    found: Findings,
    group: Option<GroupId>,
}

/// Also gives what could not be read of the source.
pub fn answer(question: &Question<'_>, reader: Option<&Reader<'_>>) -> (Answer, Vec<String>) {
    let threads = question.threads.iter();
    let mut all = Vec::from_iter(threads.flat_map(|thread| crashes_of(question, thread)));
    all.sort_by_key(|it| (it.at, it.issue.number));
    let is_own = |it: &Sighted<'_>| it.issue.number == question.number;
    let mut index = group(question.project, &mut all);
    if let Some(reader) = reader {
        for place in worth_reading(question, &index, &all) {
            let Sighted {
                crash, at, found, ..
            } = &mut all[place];
            *found = reader.read_and_check(crash, None, Some(*at));
        }
        // The statements may part two bugs in one function, or join two names of one.
        index = group(question.project, &mut all);
    }

    let (mut answer, mut told) = (Answer::default(), Vec::new());
    let cluster_of = |it: &Sighted<'_>| it.group.map(|group| index.cluster_of(group));
    for own in all.iter().filter(|it| is_own(it)) {
        if let Some(cluster) =
            cluster_of(own).filter(|it| !told.contains(it) && told.len() < MOST_BUGS)
        {
            told.push(cluster);
            let members = Vec::from_iter(all.iter().filter(|it| cluster_of(it) == Some(cluster)));
            answer.bugs.push(bug(question.tracker, own, &members));
        }
    }
    answer.asks_for_trace = question.tracker.asks_for_trace
        && !question.has_unread_file
        && lacks_stack(all.iter().filter(|it| is_own(it)).map(|it| &it.crash));
    let tracker = question.tracker;
    answer.website = (tracker.web_url.as_ref()).map(|url| Website::new(url, Some(tracker.kind)));
    (
        answer,
        all.into_iter().filter_map(|it| it.found.error).collect(),
    )
}

/// Whether a text is worth keeping for later questions.
pub fn has_crash(text: &Text) -> bool {
    !text.is_own() && !read_redacted(&text.content).crashes.is_empty()
}

fn crashes_of<'a>(
    question: &Question<'_>,
    (issue, comments): &'a (Issue, Vec<Comment>),
) -> Vec<Sighted<'a>> {
    let (project, facts) = (question.project, &issue.facts);
    let read = |text: &str| {
        let mut crashes = read_redacted(text).crashes;
        add_stated_releases(&mut crashes, text, program(project));
        crashes
    };
    let of_text = |text: &Text| {
        if text.is_own() {
            Vec::new()
        } else {
            read(&text.content)
        }
    };
    let of_files = |comment: i64| {
        let carried = |(id, _): &&(i64, String)| *id == comment && facts.number == question.number;
        Vec::from_iter(
            question
                .files
                .iter()
                .filter(carried)
                .flat_map(|(_, text)| read(text)),
        )
    };
    let mut in_body = of_text(&issue.body);
    let in_title = release_in_title(&facts.title, program(project));
    let mut versions = IssueVersions {
        author: issue.body.author.clone(),
        stated: stated_release(&issue.body.content, &in_body, program(project))
            .or(in_title.clone()),
        replied: None,
    };
    versions.replied = comments
        .iter()
        .find_map(|it| reply_of(project, &versions, it));
    give_release(
        &mut in_body,
        in_title.as_deref().or(versions.replied.as_deref()),
    );

    let mut texts = vec![
        (facts.created_at, in_body, false),
        (facts.created_at, of_files(BODY), true),
    ];
    for comment in comments {
        let crashes = [of_text(&comment.text), of_files(comment.id)].concat();
        texts.push((
            comment.created_at,
            crashes,
            continues_report(&versions, facts.created_at, comment),
        ));
    }
    let mut sighted = Vec::new();
    for (at, mut crashes, has_issues_release) in texts {
        give_release(
            &mut crashes,
            versions.release().filter(|_| has_issues_release),
        );
        sighted.extend(crashes.into_iter().map(|crash| Sighted {
            issue: facts,
            at,
            crash: project.view(crash),
            found: Findings::default(),
            group: None,
        }));
    }
    sighted
}

fn profile(project: &Project, sighted: &Sighted<'_>) -> Profile {
    let mut crash = NewCrash::new(project, sighted.crash.clone(), None);
    crash.line.statement.clone_from(&sighted.found.lineage);
    crash.profile(project)
}

fn group(project: &Project, all: &mut [Sighted<'_>]) -> MemoryIndex {
    let mut index = MemoryIndex::default();
    for sighted in all {
        sighted.group = index.add(&profile(project, sighted));
    }
    index
}

/// The places of the issue's own crashes, and of those in their clusters or in related ones. Of the
/// others, those of fixed issues come first, since a wrong "fixed" does the most harm.
fn worth_reading(question: &Question<'_>, index: &MemoryIndex, all: &[Sighted<'_>]) -> Vec<usize> {
    let placed = (0..all.len()).filter(|&place| all[place].group.is_some());
    let (mut own, others): (Vec<_>, Vec<_>) =
        placed.partition(|&place| all[place].issue.number == question.number);
    own.truncate(MOST_READ_BESIDE);
    let cluster_at = |place: usize| all[place].group.map(|group| index.cluster_of(group));
    let mut near: Vec<ClusterId> = own.iter().filter_map(|&place| cluster_at(place)).collect();
    for &place in &own {
        let related = index.related(&profile(question.project, &all[place]), all[place].group);
        near.extend(related.iter().map(|it| it.cluster));
    }
    let rank = |place: usize| {
        let rank = near.iter().position(|&it| Some(it) == cluster_at(place))?;
        Some((
            rank >= own.len(),
            all[place].issue.state != IssueState::Completed,
            rank,
            place,
        ))
    };
    let mut ranked = Vec::from_iter(others.into_iter().filter_map(rank));
    ranked.sort_unstable();
    own.extend(ranked.iter().take(MOST_READ_BESIDE).map(|it| it.3));
    own
}

/// `members` are the crashes of the cluster, oldest first.
fn bug(tracker: &Tracker, own: &Sighted<'_>, members: &[&Sighted<'_>]) -> Bug {
    let mut firsts = BTreeMap::new();
    for &member in members
        .iter()
        .filter(|it| it.issue.number != own.issue.number)
    {
        firsts.entry(member.issue.number).or_insert(member);
    }
    let mut others = Vec::from_iter(firsts.into_values().map(|it| linked(tracker, it)));
    let sighting = |it: &&Sighted<'_>| Sighting {
        release: release_of(&it.crash),
        first: it.at,
        last: it.at,
        revisions: it.found.revisions.clone(),
        ..Sighting::default()
    };
    let (issue, release) = (linked(tracker, own), release_of(&own.crash));
    let verdict = judge(&Evidence {
        issue: &issue,
        others: &others,
        state: None,
        seen: &Vec::from_iter(members.iter().map(sighting)),
        release: release.as_deref(),
        revisions: own.found.revisions.as_ref(),
        reading: tracker.says_likely_fixed.then_some(&own.found.reading),
    });
    others.retain(|it| it.order() < issue.order());
    others.sort_by_key(LinkedIssue::order);
    Bug {
        crash: own.crash.clone(),
        release,
        verdict,
        earlier: others,
        known_since: None,
        dependency_fix: None,
        page: None,
    }
}

fn release_of(crash: &Crash) -> Option<String> {
    Some(crash.release_hint.as_ref()?.version.clone())
}

/// The issue of `first`, which is its first crash in the cluster.
fn linked(tracker: &Tracker, first: &Sighted<'_>) -> LinkedIssue {
    let issue = first.issue.clone();
    LinkedIssue {
        tracker: tracker.public_id.clone(),
        repository: tracker.name().to_owned(),
        number: issue.number,
        title: issue.title,
        url: issue.url,
        state: issue.state,
        fix_version: issue.fix_version,
        created_at: issue.created_at,
        closed_at: issue.closed_at,
        reported_at: first.at,
        is_linked_by_hand: false,
        id: Default::default(),
        cluster_id: Default::default(),
        tracker_id: tracker.id,
        is_in_private_repository: false,
        is_confidential: false,
        was_there_at_closing: issue
            .closed_at
            .is_none_or(|closed_at| first.at <= closed_at),
    }
}
