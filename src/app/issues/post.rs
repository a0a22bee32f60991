//! Posts comments and issues. Each carries a marker that is stored before the first attempt, so
//! that a later attempt finds what an earlier one posted and failed to record.

use chrono::TimeDelta;

use super::answer::{Answer, answer_to};
use super::links::{Subject, link_issue, subject};
use super::mirror::{Via, mirror_issue};
use super::refresh::refresh;
use super::session::{close_session, open_session};
use super::{comment, regressions, writing};
use crate::app::jobs::task::Task;
use crate::app::{App, Error};
use crate::model::{GroupId, IssueState, Mode, StoredIssue, Tracker, new_public_id};
use crate::remote::failure::{Failure, Result, unless_missing};
use crate::remote::trackers::client::Client;
use crate::remote::trackers::issue::Issue;
use crate::store::issues;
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
        if draft_of(tracker, &issue, &answer) != issue.draft {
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
fn draft_of(tracker: &Tracker, issue: &StoredIssue, answer: &Answer) -> Option<String> {
    (answer.adds_something() || issue.marker.is_some())
        .then(|| comment::for_answer(tracker, answer))
}

pub(in crate::app) async fn post_answer(app: &App, tracker: &Tracker, number: i64) -> Result<()> {
    let Some(mut issue) = issues::by_number(&mut app.db().await?, tracker.id, number).await? else {
        return Ok(());
    };
    regressions::post_notices(app, tracker, &mut issue).await?;
    if !issue.wants_answer || issue.is_muted {
        return Ok(());
    }
    if issue.facts.state != IssueState::Open {
        // What was said stays, since it may be why the issue was closed.
        let said = issue.posted.as_deref();
        return Ok(issues::save_draft(&mut app.db().await?, issue.id, said).await?);
    }
    // Only the first version of a comment is mailed out. What is being read queues this job again.
    if issues::is_being_read(&mut app.db().await?, issue.id).await? {
        return Ok(());
    }
    let answer = answer_to(app, tracker, &issue).await?;
    let draft = draft_of(tracker, &issue, &answer);
    issues::save_draft(&mut app.db().await?, issue.id, draft.as_deref()).await?;
    regressions::queue_notices(app, tracker, &issue, &answer).await?;
    let (Some(draft), Mode::Comment) = (draft, tracker.mode) else {
        return Ok(());
    };
    let is_ours = |label: &&String| issue.labelled.contains(label);
    let (duplicate, regression) = (
        tracker.duplicate_label.as_ref(),
        tracker.regression_label.as_ref(),
    );
    let due = [
        duplicate.filter(|_| answer.is_duplicate_in(tracker)),
        regression.filter(|_| answer.is_regression()),
    ];
    let due = Vec::from_iter(due.into_iter().flatten().filter(|label| !is_ours(label)));
    let wrong = duplicate
        .filter(|label| answer.is_regression() && is_ours(label) && duplicate != regression);
    let is_posted = issue.posted.as_ref() == Some(&draft);
    if is_posted && due.is_empty() && wrong.is_none() {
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
        if let Some(label) = wrong {
            client.remove_label(number, label).await?;
            issue.labelled.retain(|it| it != label);
            issues::save_comment(&mut app.db().await?, &issue).await?;
        }
        for label in due {
            writing::add_label(app, &mut client, number, label).await?;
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
    if issue.comment_id.is_none() && !answer.adds_something() {
        issue.marker = None;
        let db = &mut app.db().await?;
        issues::save_comment(db, issue).await?;
        return Ok(issues::save_draft(db, issue.id, None).await?);
    }
    if !is_up_to_date {
        // Until the answer is recorded, the comment may say either thing.
        issue.posted = None;
        issues::save_comment(&mut app.db().await?, issue).await?;
        match issue.comment_id {
            Some(id) => client.edit_comment(number, id, &body).await?,
            None => {
                issue.comment_id = Some(writing::post_comment(app, client, number, &body).await?)
            }
        }
    }
    issue.posted = Some(draft);
    Ok(issues::save_comment(&mut app.db().await?, issue).await?)
}

/// After a 404, a 410 or a redirect: the issue is gone, or our comment is, or the repository
/// has a new name, or the token may not write.
async fn explain_absence(app: &App, client: &mut Client, mut issue: StoredIssue) -> Result<()> {
    let (number, name) = (issue.facts.number, client.tracker.name().to_owned());
    if !refresh(app, client, number, Via::Api).await? {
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
    mirror_issue(app, tracker, issue, Via::Api).await?;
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
    client
        .create_issue(
            &title,
            &format!(
                "{marker}

{body}"
            ),
        )
        .await
}

async fn find_filed(client: &mut Client, job: &Job, marker: &str) -> Result<Option<Issue>> {
    client.confirm().await?;
    let mut next = Some(client.issues_query(Some(job.created_at - TimeDelta::hours(1))));
    let mut own = Vec::new();
    while let Some(query) = next {
        let page = client.issues(&query, None).await?;
        own.extend(
            page.items
                .into_iter()
                .filter(|issue| issue.body.content.starts_with(marker)),
        );
        next = page.next;
    }
    Ok(own.into_iter().min_by_key(|issue| issue.facts.number))
}
