//! Posts comments and issues. Each carries a marker that is stored before the first attempt, so
//! that a later attempt finds what an earlier one posted and failed to record.

use chrono::TimeDelta;

use super::answer::{Answer, answer_to};
use super::comment;
use super::links::{Subject, link_issue, subject};
use super::mirror::{Source, mirror_issue};
use super::refresh::refresh;
use super::session::{close_session, open_session};
use crate::app::jobs::task::Task;
use crate::app::{App, Error};
use crate::model::{GroupId, IssueState, Mode, StoredIssue, Tracker, new_public_id};
use crate::remote::failure::{Failure, Result, unless_missing};
use crate::remote::http;
use crate::remote::trackers::client::Client;
use crate::remote::trackers::issue::Issue;
use crate::store::issues::{self, trackers};
use crate::store::jobs::Job;

/// Queues the answers that no longer say what is known.
pub(in crate::app) async fn review_answers(
    app: &App,
    tracker: &Tracker,
    limit: Option<i64>,
) -> Result<()> {
    let answerable = issues::answerable(&mut app.db().await?, tracker.id, limit).await?;
    for issue in answerable {
        let answer = answer_to(app, tracker, &issue).await?;
        if draft_of(app, tracker, &issue, &answer) != issue.draft {
            let task = Task::Answer {
                number: issue.facts.number,
            };
            task.queue(&mut app.db().await?, tracker).await?;
        }
    }
    Ok(())
}

/// The comment's text, or None if there should be no comment. One that may have been posted always
/// gets a text, so that it is corrected even if there is nothing left to say.
fn draft_of(app: &App, tracker: &Tracker, issue: &StoredIssue, answer: &Answer) -> Option<String> {
    (is_worth_a_comment(issue, answer) || issue.marker.is_some())
        .then(|| comment::for_answer(tracker, answer, |cluster| app.cluster_url(cluster)))
}

pub(in crate::app) async fn post_answer(app: &App, tracker: &Tracker, number: i64) -> Result<()> {
    let issue = issues::by_number(&mut app.db().await?, tracker.id, number).await?;
    let is_due = |issue: &StoredIssue| issue.wants_answer && !issue.is_muted;
    let Some(mut issue) = issue.filter(is_due) else {
        return Ok(());
    };
    let answer = answer_to(app, tracker, &issue).await?;
    let draft = draft_of(app, tracker, &issue, &answer);
    issues::save_draft(&mut app.db().await?, issue.id, draft.as_deref()).await?;
    let (Some(draft), Mode::Comment) = (draft, tracker.mode) else {
        return Ok(());
    };
    let labels = [
        tracker
            .duplicate_label
            .as_ref()
            .filter(|_| answer.is_duplicate_in(tracker)),
        tracker
            .regression_label
            .as_ref()
            .filter(|_| answer.is_regression()),
    ];
    let labels: Vec<_> = labels
        .into_iter()
        .flatten()
        .filter(|label| !issue.labelled.contains(label))
        .collect();
    let is_posted = issue.posted.as_ref() == Some(&draft);
    if is_posted && labels.is_empty() {
        return Ok(());
    }

    let mut client = open_session(app, tracker).await?;
    let outcome = async {
        if !is_posted {
            let put = put_comment(app, &mut client, &mut issue, &answer, draft).await;
            if unless_missing(put)?.is_none() {
                return explain_absence(app, &mut client, issue).await;
            }
        }
        for label in labels {
            client.add_label(number, label).await?;
            issue.labelled.push(label.clone());
            issues::save_comment(&mut app.db().await?, &issue).await?;
        }
        Ok(())
    }
    .await;
    close_session(app, client, outcome).await
}

async fn put_comment(
    app: &App,
    client: &mut Client,
    issue: &mut StoredIssue,
    answer: &Answer,
    draft: String,
) -> Result<()> {
    let (number, may_be_there) = (issue.facts.number, issue.marker.is_some());
    let marker = comment::marker_line(issue.marker.get_or_insert_with(new_public_id));
    let body = format!("{marker}\n\n{draft}");
    let mut is_up_to_date = false;
    if may_be_there && issue.comment_id.is_none() {
        // Nobody knew the marker before we posted it, so the oldest comment with it is ours.
        let thread = client.thread(number).await?;
        if let Some(own) = thread
            .iter()
            .find(|comment| comment.text.content.starts_with(&marker))
        {
            issue.comment_id = Some(own.id);
            is_up_to_date = own.text.content == body;
        }
    }
    if issue.comment_id.is_none() && !is_worth_a_comment(issue, answer) {
        issue.marker = None;
        let db = &mut app.db().await?;
        issues::save_comment(db, issue).await?;
        return Ok(issues::save_draft(db, issue.id, None).await?);
    }
    if !is_up_to_date {
        take_post(app, &client.tracker).await?;
        // Until the answer is recorded, the comment may say either thing.
        issue.posted = None;
        issues::save_comment(&mut app.db().await?, issue).await?;
        let sent = match issue.comment_id {
            Some(id) => client.edit_comment(number, id, &body).await.map(|()| id),
            None => client.post_comment(number, &body).await,
        };
        issue.comment_id = Some(return_post_if_failed(app, &client.tracker, sent).await?);
    }
    issue.posted = Some(draft);
    Ok(issues::save_comment(&mut app.db().await?, issue).await?)
}

/// After a 404, a 410 or a redirect: the issue is gone, or our comment is, or the repository
/// has a new name, or the token may not write.
async fn explain_absence(app: &App, client: &mut Client, mut issue: StoredIssue) -> Result<()> {
    let (number, name) = (issue.facts.number, client.tracker.name().to_owned());
    if !refresh(app, client, number, Source::Api).await? {
        return Ok(());
    }
    if client.tracker.name() != name {
        return Err(Failure::transient("The repository was renamed."));
    }
    if let Some(id) = issue.comment_id
        && !client
            .thread(number)
            .await?
            .iter()
            .any(|comment| comment.id == id)
    {
        issue.is_muted = true;
        return Ok(issues::save_comment(&mut app.db().await?, &issue).await?);
    }
    Err(Failure::Refused(
        "The token can read this issue, but not comment on it.".into(),
    ))
}

pub(in crate::app) async fn post_issue(
    app: &App,
    tracker: &Tracker,
    job: &Job,
    group: GroupId,
) -> Result<()> {
    if tracker.mode != Mode::Comment {
        return Err(Failure::Refused(
            "The tracker's mode is no longer `comment`.".into(),
        ));
    }
    let subject = match subject(app, group).await {
        Err(Error::NotFound(_)) => return Ok(()),
        found => found?,
    };
    let mut client = open_session(app, tracker).await?;
    let outcome = create_once(app, &mut client, job, &subject).await;
    let issue = close_session(app, client, outcome).await?;
    let number = issue.facts.number;
    mirror_issue(app, tracker, issue, Source::Api).await?;
    link_issue(app, tracker, group, number).await?;
    Ok(())
}

async fn create_once(
    app: &App,
    client: &mut Client,
    job: &Job,
    subject: &Subject,
) -> Result<Issue> {
    let marker = comment::marker_line(&job.public_id);
    if job.claims > 1
        && let Some(issue) = find_filed(client, job, &marker).await?
    {
        return Ok(issue);
    }
    let (title, body) = comment::new_issue(subject, app.cluster_url(&subject.cluster_id));
    take_post(app, &client.tracker).await?;
    let sent = client
        .create_issue(&title, &format!("{marker}\n\n{body}"))
        .await;
    return_post_if_failed(app, &client.tracker, sent).await
}

/// Counts one post against the tracker's hourly cap, or fails until the hour is over.
async fn take_post(app: &App, tracker: &Tracker) -> Result<()> {
    let db = &mut app.db().await?;
    if trackers::take_post(db, tracker.id).await? {
        return Ok(());
    }
    let now = trackers::by_id(db, tracker.id).await?;
    let ends_at = now.map_or(tracker.hour_ends_at, |now| now.hour_ends_at);
    Err(Failure::Limited {
        why: format!(
            "The cap on posts, {} an hour, is reached.",
            tracker.posts_per_hour
        ),
        after: http::until(ends_at),
    })
}

async fn return_post_if_failed<T>(app: &App, tracker: &Tracker, sent: Result<T>) -> Result<T> {
    if sent.is_err() {
        trackers::return_post(&mut app.db().await?, tracker.id).await?;
    }
    sent
}

fn is_worth_a_comment(issue: &StoredIssue, answer: &Answer) -> bool {
    answer.adds_something()
        && (issue.facts.state == IssueState::Open || answer.came_back_in.is_some())
}

async fn find_filed(client: &mut Client, job: &Job, marker: &str) -> Result<Option<Issue>> {
    let since = Some(job.created_at - TimeDelta::hours(1));
    let (mut own, mut cursor) = (Vec::new(), None);
    loop {
        let page = client.issues(since, cursor).await?;
        own.extend(
            page.items
                .into_iter()
                .filter(|issue| issue.body.content.starts_with(marker)),
        );
        cursor = page.next;
        if cursor.is_none() {
            return Ok(own.into_iter().min_by_key(|issue| issue.facts.number));
        }
    }
}
