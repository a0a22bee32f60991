//! What the Action keeps of a repository's issues between runs, so that a run asks only for changes.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Context;
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::engine::Thread;
use crate::app::issues::offline::has_crash;
use crate::formats::stated::LONGEST_REPLY;
use crate::remote::failure::Result;
use crate::remote::trackers::client::Client;
use crate::remote::trackers::issue::{Comment, Issue};

/// For clocks that differ and listings that lag.
const OVERLAP: TimeDelta = TimeDelta::minutes(5);
/// Listings leave so many percent of the rate limit, for posts and for other workflows.
const LEFT_PERCENT: i64 = 30;

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    issues: BTreeMap<i64, Entry>,
    issue_listing: Listing,
    comment_listing: Listing,
}

/// Texts with no crash are left out, but for the author's short replies.
#[derive(Serialize, Deserialize)]
struct Entry {
    issue: Issue,
    comments: BTreeMap<i64, Comment>,
    seen_at: DateTime<Utc>,
}

#[derive(Default, Serialize, Deserialize)]
struct Listing {
    /// When the last one that was finished began.
    done_at: Option<DateTime<Utc>>,
    under_way: Option<Progress>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    started_at: DateTime<Utc>,
    is_full: bool,
    next_query: String,
}

impl Listing {
    fn progress(&mut self, first_query: impl FnOnce(Option<DateTime<Utc>>) -> String) -> Progress {
        let begin = || Progress {
            started_at: Utc::now(),
            is_full: self.done_at.is_none(),
            next_query: first_query(self.done_at.map(|at| at - OVERLAP)),
        };
        self.under_way.clone().unwrap_or_else(begin)
    }

    fn advance(&mut self, progress: Progress, next: Option<String>) {
        if next.is_none() {
            self.done_at = Some(progress.started_at);
        }
        self.under_way = next.map(|next_query| Progress {
            next_query,
            ..progress
        });
    }
}

impl Index {
    /// An index that is missing is an empty one.
    pub fn load(file: &Path) -> anyhow::Result<Self> {
        let json = match std::fs::read(file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Ok(Self::default());
            }
            read => read.with_context(|| format!("cannot read {}", file.display()))?,
        };
        serde_json::from_slice(&json)
            .with_context(|| format!("{} is not an index of this panicle", file.display()))
    }

    pub fn save(&self, file: &Path) -> anyhow::Result<()> {
        std::fs::write(file, serde_json::to_vec(self)?)
            .with_context(|| format!("cannot write {}", file.display()))
    }

    /// Has all issues listed again, which shows those that were deleted.
    pub fn forget_listing(&mut self) {
        self.issue_listing.done_at = None;
    }

    /// Reads up to `pages` pages of issues. False if those, or the rate limit, did not suffice.
    pub async fn update_issues(&mut self, client: &mut Client, pages: usize) -> Result<bool> {
        let now = Utc::now();
        for _ in 0..pages {
            if !client.rest(LEFT_PERCENT).is_zero() {
                break;
            }
            let progress = self
                .issue_listing
                .progress(|since| client.issues_query(since));
            let page = client.issues(&progress.next_query, None).await?;
            page.items
                .into_iter()
                .for_each(|issue| self.take_issue(issue));
            if page.next.is_none() && progress.is_full {
                self.issues
                    .retain(|_, entry| entry.seen_at >= progress.started_at);
            }
            self.issue_listing.advance(progress, page.next);
            if self.issue_listing.done_at >= Some(now) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The same for comments.
    pub async fn update_comments(&mut self, client: &mut Client, pages: usize) -> Result<bool> {
        let now = Utc::now();
        for _ in 0..pages {
            if !client.rest(LEFT_PERCENT).is_zero() {
                break;
            }
            let progress = self
                .comment_listing
                .progress(|since| client.comments_query(since).unwrap_or_default());
            let page = client.comments(&progress.next_query, None).await?;
            page.items
                .into_iter()
                .for_each(|comment| self.take_comment(comment));
            self.comment_listing.advance(progress, page.next);
            if self.comment_listing.done_at >= Some(now) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn take_issue(&mut self, mut issue: Issue) {
        if !has_crash(&issue.body) {
            issue.body.content.clear();
        }
        let number = issue.facts.number;
        let comments = self
            .issues
            .remove(&number)
            .map(|it| it.comments)
            .unwrap_or_default();
        self.issues.insert(
            number,
            Entry {
                issue,
                comments,
                seen_at: Utc::now(),
            },
        );
    }

    fn take_comment(&mut self, comment: Comment) {
        let Some(entry) = self.issues.get_mut(&comment.number) else {
            return;
        };
        let text = &comment.text;
        let is_reply =
            text.author == entry.issue.body.author && text.content.len() <= LONGEST_REPLY;
        if has_crash(text) || is_reply && text.content.contains(|it: char| it.is_ascii_digit()) {
            entry.comments.insert(comment.id, comment);
        } else {
            entry.comments.remove(&comment.id);
        }
    }

    pub fn issue_count(&self) -> usize {
        self.issues.len()
    }

    /// All issues, with `own` in the place of what was kept of that one.
    pub fn into_threads(mut self, own: Thread) -> Vec<Thread> {
        self.issues.remove(&own.0.facts.number);
        let kept = self.issues.into_values();
        kept.map(|it| (it.issue, it.comments.into_values().collect()))
            .chain([own])
            .collect()
    }
}
