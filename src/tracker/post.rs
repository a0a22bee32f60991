//! Posts comments and issues. Each carries a marker that is stored before the first attempt, so
//! that a later attempt finds what an earlier one posted and failed to record.

use chrono::TimeDelta;

use super::failure::{Failure, Result, unless_missing};
use super::remote::Remote;
use super::{Trackers, http, markdown};
use crate::store::issues::{self, IssueState, StoredIssue};
use crate::store::jobs::Job;
use crate::store::new_public_id;
use crate::store::trackers::{self, Mode, Tracker};
use crate::triage::Error;
use crate::triage::issues::Source;
use crate::triage::issues::answer::Answer;
use crate::triage::issues::model::Issue;
use crate::triage::tasks::Task;

impl Trackers {
    /// Queues the answers that no longer say what is known.
    pub(super) async fn review_answers(&self, tracker: &Tracker, limit: Option<i64>) -> Result<()> {
        let answerable = issues::answerable(&mut *self.db().await?, tracker.id, limit).await?;
        for issue in answerable {
            let answer = self.triage.answer_to(tracker, &issue).await?;
            if self.draft(tracker, &issue, &answer) != issue.draft {
                let task = Task::Answer {
                    number: issue.facts.number,
                };
                task.queue(&mut *self.db().await?, tracker).await?;
            }
        }
        Ok(())
    }

    /// A comment that may be there already is corrected even if there is nothing left to say.
    fn draft(&self, tracker: &Tracker, issue: &StoredIssue, answer: &Answer) -> Option<String> {
        (is_worth_a_comment(issue, answer) || issue.marker.is_some())
            .then(|| markdown::comment(tracker, answer, |cluster| self.cluster_url(cluster)))
    }

    pub(super) async fn answer(&self, tracker: &Tracker, number: i64) -> Result<()> {
        let issue = issues::by_number(&mut *self.db().await?, tracker.id, number).await?;
        let is_due = |issue: &StoredIssue| issue.wants_answer && !issue.is_muted;
        let Some(mut issue) = issue.filter(is_due) else {
            return Ok(());
        };
        let answer = self.triage.answer_to(tracker, &issue).await?;
        let draft = self.draft(tracker, &issue, &answer);
        issues::save_draft(&mut *self.db().await?, issue.id, draft.as_deref()).await?;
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

        let remote = &mut self.remote(tracker).await?;
        if !is_posted {
            let put = self.put_comment(remote, &mut issue, &answer, draft).await;
            if unless_missing(put)?.is_none() {
                return self.explain_absence(remote, issue).await;
            }
        }
        for label in labels {
            remote.add_label(number, label).await?;
            issue.labelled.push(label.clone());
            issues::save_comment(&mut *self.db().await?, &issue).await?;
        }
        Ok(())
    }

    async fn put_comment(
        &self,
        remote: &mut Remote<'_>,
        issue: &mut StoredIssue,
        answer: &Answer,
        draft: String,
    ) -> Result<()> {
        let (number, may_be_there) = (issue.facts.number, issue.marker.is_some());
        let marker = markdown::marker_line(issue.marker.get_or_insert_with(new_public_id));
        let body = format!("{marker}\n\n{draft}");
        let mut is_up_to_date = false;
        if may_be_there && issue.comment_id.is_none() {
            // Nobody knew the marker before we posted it, so the oldest comment with it is ours.
            let thread = remote.thread(number).await?;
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
            let db = &mut *self.db().await?;
            issues::save_comment(db, issue).await?;
            return Ok(issues::save_draft(db, issue.id, None).await?);
        }
        if !is_up_to_date {
            self.take_post(&remote.tracker).await?;
            // Until the answer is recorded, the comment may say either thing.
            issue.posted = None;
            issues::save_comment(&mut *self.db().await?, issue).await?;
            let sent = match issue.comment_id {
                Some(id) => remote.edit_comment(number, id, &body).await.map(|()| id),
                None => remote.post_comment(number, &body).await,
            };
            issue.comment_id = Some(self.return_post_if_failed(&remote.tracker, sent).await?);
        }
        issue.posted = Some(draft);
        Ok(issues::save_comment(&mut *self.db().await?, issue).await?)
    }

    /// After a 404, a 410 or a redirect: the issue is gone, or our comment is, or the repository
    /// has a new name, or the token may not write.
    async fn explain_absence(&self, remote: &mut Remote<'_>, mut issue: StoredIssue) -> Result<()> {
        let (number, name) = (issue.facts.number, remote.tracker.name().to_owned());
        if !self.refresh(remote, number, Source::Api).await? {
            return Ok(());
        }
        if remote.tracker.name() != name {
            return Err(Failure::passing("The repository was renamed."));
        }
        if let Some(id) = issue.comment_id
            && !remote
                .thread(number)
                .await?
                .iter()
                .any(|comment| comment.id == id)
        {
            issue.is_muted = true;
            return Ok(issues::save_comment(&mut *self.db().await?, &issue).await?);
        }
        Err(Failure::Refused(
            "The token can read this issue, but not comment on it.".into(),
        ))
    }

    pub(super) async fn file_issue(&self, tracker: &Tracker, job: &Job, group: i64) -> Result<()> {
        if tracker.mode != Mode::Comment {
            return Err(Failure::Refused(
                "The tracker's mode is no longer `comment`.".into(),
            ));
        }
        let subject = match self.triage.subject(group).await {
            Err(Error::NotFound(_)) => return Ok(()),
            found => found?,
        };
        let remote = &mut self.remote(tracker).await?;
        let marker = markdown::marker_line(&job.public_id);
        let filed = if job.claims > 1 {
            find_filed(remote, job, &marker).await?
        } else {
            None
        };
        let issue = match filed {
            Some(issue) => issue,
            None => {
                let (title, body) =
                    markdown::new_issue(&subject, self.cluster_url(&subject.cluster_id));
                self.take_post(tracker).await?;
                let sent = remote
                    .create_issue(&title, &format!("{marker}\n\n{body}"))
                    .await;
                self.return_post_if_failed(tracker, sent).await?
            }
        };
        let number = issue.facts.number;
        self.triage
            .mirror_issue(tracker, issue, Source::Api)
            .await?;
        self.triage.link_issue(tracker, group, number).await?;
        Ok(())
    }

    async fn take_post(&self, tracker: &Tracker) -> Result<()> {
        let db = &mut *self.db().await?;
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

    async fn return_post_if_failed<T>(&self, tracker: &Tracker, sent: Result<T>) -> Result<T> {
        if sent.is_err() {
            trackers::return_post(&mut *self.db().await?, tracker.id).await?;
        }
        sent
    }
}

fn is_worth_a_comment(issue: &StoredIssue, answer: &Answer) -> bool {
    answer.adds_something()
        && (issue.facts.state == IssueState::Open || answer.came_back_in.is_some())
}

async fn find_filed(remote: &mut Remote<'_>, job: &Job, marker: &str) -> Result<Option<Issue>> {
    let since = Some(job.created_at - TimeDelta::hours(1));
    let (mut own, mut cursor) = (Vec::new(), None);
    loop {
        let page = remote.issues(since, cursor).await?;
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
