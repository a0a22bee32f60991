//! Imports and polls, one page at a step, so that either can stop anywhere and go on from there.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use super::Trackers;
use super::failure::{Failure, Result, unless_missing};
use super::remote::Remote;
use crate::store::trackers::{self, Pass, PassKind, Stage, Tracker};
use crate::store::{issue_texts, issues};
use crate::triage::issues::Source;

/// A poll looks this far back, for clocks that differ and listings that lag.
const OVERLAP: TimeDelta = TimeDelta::minutes(5);
const AUDIT_INTERVAL: TimeDelta = TimeDelta::days(7);
/// How many answers a poll checks for merges, splits and fixes. A full listing checks all.
const REVIEWED_BY_POLL: i64 = 100;

impl Trackers {
    /// Gives the time until the next step.
    pub(super) async fn sync(&self, tracker: &Tracker) -> Result<Duration> {
        let mut remote = self.remote(tracker).await?;
        let mut pass = match tracker.pass.as_deref() {
            Some(pass) if !tracker.import_wanted => pass.clone(),
            _ => self.begin_pass(&mut remote).await?,
        };
        let source = if pass.kind == PassKind::Import {
            Source::Import
        } else {
            Source::Api
        };
        let since =
            (tracker.polled_at.filter(|_| pass.kind == PassKind::Poll)).map(|at| at - OVERLAP);
        match (pass.threads.pop(), pass.stage) {
            (Some(number), _) => {
                pass.comments_read += self
                    .read_thread(&mut remote, number, source, pass.stage)
                    .await?
            }
            (None, Stage::Issues) => {
                self.read_issues(&mut remote, &mut pass, since, source)
                    .await?
            }
            (None, Stage::Comments) => {
                self.read_comments(&mut remote, &mut pass, since, source)
                    .await?
            }
            (None, Stage::Missing) => {
                // Pages shift when something is deleted, so each absence is checked by itself.
                if pass.kind != PassKind::Poll {
                    pass.threads =
                        issues::unseen(&mut *self.db().await?, tracker.id, pass.started_at).await?;
                }
                pass.stage = Stage::End;
            }
            (None, Stage::End) => {
                self.end_pass(&remote.tracker, &pass).await?;
                return Ok(self.poll_interval);
            }
        }
        trackers::save_pass(&mut *self.db().await?, tracker.id, &pass).await?;
        Ok(remote.rest)
    }

    async fn begin_pass(&self, remote: &mut Remote<'_>) -> Result<Pass> {
        let started_at = trackers::now(&mut *self.db().await?).await?;
        let kind = match remote.tracker.listed_at {
            Some(listed_at) if !remote.tracker.import_wanted => {
                if started_at - listed_at > AUDIT_INTERVAL {
                    PassKind::Audit
                } else {
                    PassKind::Poll
                }
            }
            _ => PassKind::Import,
        };
        if kind != PassKind::Poll {
            // A token may reach the issues and not the repository. The listing will tell.
            match remote.identify().await {
                Err(Failure::Missing(_) | Failure::Refused(_)) => {}
                other => other?,
            }
        }
        Ok(Pass {
            kind,
            started_at,
            stage: Stage::Issues,
            cursor: None,
            threads: Vec::new(),
            issues_read: 0,
            comments_read: 0,
        })
    }

    async fn read_issues(
        &self,
        remote: &mut Remote<'_>,
        pass: &mut Pass,
        since: Option<DateTime<Utc>>,
        source: Source,
    ) -> Result<()> {
        let page = remote.issues(since, pass.cursor.take()).await?;
        let numbers: Vec<_> = page.items.iter().map(|issue| issue.facts.number).collect();
        for issue in page.items {
            if issue.may_have_comments && !remote.lists_comments() {
                pass.threads.push(issue.facts.number);
            }
            self.triage
                .mirror_issue(&remote.tracker, issue, source)
                .await?;
        }
        issues::mark_seen(&mut *self.db().await?, remote.tracker.id, &numbers).await?;
        pass.issues_read += numbers.len() as u64;
        pass.cursor = page.next;
        if pass.cursor.is_none() {
            pass.stage = Stage::Comments;
        }
        Ok(())
    }

    async fn read_comments(
        &self,
        remote: &mut Remote<'_>,
        pass: &mut Pass,
        since: Option<DateTime<Utc>>,
        source: Source,
    ) -> Result<()> {
        let page = remote.comments(since, pass.cursor.take()).await?;
        let seen: Vec<_> = page
            .items
            .iter()
            .map(|comment| (comment.number, comment.id))
            .collect();
        for comment in page.items {
            let number = comment.number;
            let is_known = self
                .triage
                .mirror_comment(&remote.tracker, comment, source)
                .await?;
            if !is_known && !pass.threads.contains(&number) {
                pass.threads.push(number);
            }
        }
        issue_texts::mark_seen(&mut *self.db().await?, remote.tracker.id, &seen).await?;
        pass.comments_read += seen.len() as u64;
        pass.cursor = page.next;
        if pass.cursor.is_none() {
            pass.stage = Stage::Missing;
        }
        Ok(())
    }

    /// Gives the number of comments that it adds to the pass.
    async fn read_thread(
        &self,
        remote: &mut Remote<'_>,
        number: i64,
        source: Source,
        stage: Stage,
    ) -> Result<u64> {
        let was_just_listed = stage != Stage::End && !remote.lists_comments();
        if was_just_listed
            && let Some(read) = unless_missing(self.mirror_thread(remote, number, source).await)?
        {
            return Ok(read);
        }
        self.refresh(remote, number, source).await?;
        Ok(0)
    }

    /// Makes our picture of one issue agree with the tracker's. False if the issue is gone.
    pub(super) async fn refresh(
        &self,
        remote: &mut Remote<'_>,
        number: i64,
        source: Source,
    ) -> Result<bool> {
        let Some(issue) = remote.issue(number).await? else {
            if issues::by_number(&mut *self.db().await?, remote.tracker.id, number)
                .await?
                .is_some()
            {
                self.triage.forget_issue(&remote.tracker, number).await?;
            }
            return Ok(false);
        };
        self.triage
            .mirror_issue(&remote.tracker, issue, source)
            .await?;
        self.mirror_thread(remote, number, source).await?;
        Ok(true)
    }

    async fn mirror_thread(
        &self,
        remote: &mut Remote<'_>,
        number: i64,
        source: Source,
    ) -> Result<u64> {
        // Asked first, so that a comment which arrives meanwhile is not taken for deleted.
        let known =
            issue_texts::reported_comments(&mut *self.db().await?, remote.tracker.id, number)
                .await?;
        let comments = remote.thread(number).await?;
        let seen: Vec<_> = comments
            .iter()
            .map(|comment| (number, comment.id))
            .collect();
        for comment in comments {
            self.triage
                .mirror_comment(&remote.tracker, comment, source)
                .await?;
        }
        for id in known
            .into_iter()
            .filter(|&id| !seen.contains(&(number, id)))
        {
            self.triage
                .forget_comment(&remote.tracker, number, id)
                .await?;
        }
        issue_texts::mark_seen(&mut *self.db().await?, remote.tracker.id, &seen).await?;
        Ok(seen.len() as u64)
    }

    async fn end_pass(&self, tracker: &Tracker, pass: &Pass) -> Result<()> {
        if pass.kind == PassKind::Import {
            self.triage.settle_import(tracker).await?;
        }
        self.review_answers(
            tracker,
            (pass.kind == PassKind::Poll).then_some(REVIEWED_BY_POLL),
        )
        .await?;
        Ok(trackers::end_pass(&mut *self.db().await?, tracker.id, pass).await?)
    }
}
