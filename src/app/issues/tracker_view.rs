//! A tracker as its project's owners see it. Credentials are never part of that.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::tracker_access::find_tracker;
use crate::app::jobs::task::Task;
use crate::app::{App, Caller, Error, Result};
use crate::model::{Action, Mode, ProjectSet, Tracker, TrackerKind};
use crate::store::issues::issue_files::{self, UnreadFile};
use crate::store::issues::{self, TrackerComment, trackers};
use crate::store::jobs::{self, JobState, JobView};
use crate::store::{Db, projects};

#[derive(Serialize, ToSchema)]
#[schema(as = Tracker)]
pub struct TrackerView {
    pub id: String,
    pub project: String,
    pub project_id: String,
    pub kind: TrackerKind,
    pub api_url: String,
    pub repository: String,
    pub web_url: Option<String>,
    /// The address to give as the project's `git_url`. Null unless it is connected.
    pub git_url: Option<String>,
    /// False once disconnected, and for issues read from a file.
    pub is_connected: bool,
    pub has_credential: bool,
    pub mode: Mode,
    pub duplicate_label: Option<String>,
    pub regression_label: Option<String>,
    pub posts_per_hour: i32,
    pub says_likely_fixed: bool,
    pub asks_for_trace: bool,
    /// False for GitLab with no token.
    pub can_read_comments: bool,
    /// Where the tracker is to send its webhooks.
    pub webhook_path: String,
    pub webhook_seen_at: Option<DateTime<Utc>>,
    /// Null unless an import is queued or under way.
    pub import: Option<ImportProgress>,
    pub imported_at: Option<DateTime<Utc>>,
    pub polled_at: Option<DateTime<Utc>>,
    pub issue_count: i64,
    pub report_count: i64,
    /// Set while the tracker's rate limit holds everything up.
    pub paused_until: Option<DateTime<Utc>>,
    /// Set while the cap on posts is reached.
    pub capped_until: Option<DateTime<Utc>>,
    /// The job that imports and polls.
    pub sync: Option<JobView>,
    /// Up to 20 of its other jobs that have failed or must wait, such as a refused post.
    pub troubled_jobs: Vec<JobView>,
    /// The latest 100 attachments, gists and snippets that could not be read.
    pub unread_files: Vec<UnreadFile>,
    /// Issues with reports that the last full listing lacked. They are too many to delete unasked.
    pub vanished_count: usize,
    /// Issues and comments that the server failed to list, even one at a time.
    pub skipped_count: i32,
}

impl TrackerView {
    pub fn has_stopped(&self) -> bool {
        self.sync
            .as_ref()
            .is_some_and(|job| job.state == JobState::Failed)
    }

    /// Whether it has never been read, and its address does not end as its kind's API does.
    pub fn may_lack_api_path(&self) -> bool {
        self.polled_at.is_none()
            && !self.api_url.ends_with(self.kind.api_path())
            && !self.api_url.contains("://api.")
    }
}

#[derive(Default, Serialize, ToSchema)]
pub struct ImportProgress {
    pub issues_read: u64,
    pub comments_read: u64,
}

pub async fn tracker_view(app: &App, caller: &Caller, id: &str) -> Result<TrackerView> {
    let tracker = find_tracker(app, caller, id, Action::Manage).await?;
    view(&mut app.db().await?, tracker).await
}

/// The trackers of one project, given by name, or of all that the caller owns.
pub async fn tracker_views(
    app: &App,
    caller: &Caller,
    project: Option<&str>,
) -> Result<Vec<TrackerView>> {
    caller.require_scope(Action::Manage)?;
    let db = &mut app.db().await?;
    let projects = match project {
        Some(name) => ProjectSet::of([caller.project_named(db, name, Action::Manage).await?.id]),
        None => caller.projects_for(Action::Manage),
    };
    let mut views = Vec::new();
    for tracker in trackers::list(db, &projects).await? {
        views.push(view(db, tracker).await?);
    }
    Ok(views)
}

pub async fn name_of_managed_project(app: &App, caller: &Caller, id: &str) -> Result<String> {
    Ok(caller
        .project(&mut app.db().await?, id, Action::Manage)
        .await?
        .name)
}

/// Our latest comments there, posted or not.
pub async fn tracker_comments(app: &App, caller: &Caller, id: &str) -> Result<Vec<TrackerComment>> {
    let tracker = find_tracker(app, caller, id, Action::Manage).await?;
    Ok(issues::comments(&mut app.db().await?, tracker.id).await?)
}

async fn view(db: &mut Db, tracker: Tracker) -> Result<TrackerView> {
    let project = projects::by_id(db, tracker.project_id).await?;
    let project = project.ok_or(Error::NotFound("project"))?;
    let (issue_count, report_count) = issues::count(db, tracker.id).await?;
    let under_way = tracker.import_under_way().map(|pass| ImportProgress {
        issues_read: pass.issues_read,
        comments_read: pass.comments_read,
    });
    let import = under_way.or(tracker.import_wanted.then(ImportProgress::default));
    let is_ahead = |moment: &DateTime<Utc>| *moment > Utc::now();
    Ok(TrackerView {
        sync: jobs::by_key(db, &Task::Sync.key(tracker.id)).await?,
        troubled_jobs: jobs::troubled(db, tracker.id).await?,
        unread_files: issue_files::unread(db, tracker.id).await?,
        vanished_count: tracker.vanished.len(),
        skipped_count: tracker.skipped_count,
        says_likely_fixed: tracker.says_likely_fixed,
        asks_for_trace: tracker.asks_for_trace,
        can_read_comments: tracker.can_read_comments(),
        import: import.filter(|_| tracker.is_connected),
        webhook_path: format!("/hooks/{}", tracker.public_id),
        repository: tracker.name().to_owned(),
        git_url: tracker.is_connected.then(|| tracker.git_url()),
        id: tracker.public_id,
        project: project.name,
        project_id: project.public_id,
        kind: tracker.kind,
        api_url: tracker.api_url,
        web_url: tracker.web_url,
        is_connected: tracker.is_connected,
        has_credential: tracker.credential.is_some(),
        mode: tracker.mode,
        duplicate_label: tracker.duplicate_label,
        regression_label: tracker.regression_label,
        posts_per_hour: tracker.posts_per_hour,
        webhook_seen_at: tracker.webhook_seen_at,
        imported_at: tracker.imported_at,
        polled_at: tracker.polled_at,
        issue_count,
        report_count,
        paused_until: tracker.paused_until.filter(is_ahead),
        capped_until: (tracker.hour_posts >= tracker.posts_per_hour)
            .then_some(tracker.hour_ends_at)
            .filter(is_ahead),
    })
}
