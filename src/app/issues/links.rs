//! A cluster's issues: seeing them, linking one, and filing one.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::tracker_access::{find_tracker, lock_with};
use super::{closing, mirror};
use crate::app::jobs::task::Task;
use crate::app::{App, Caller, Error, Result};
use crate::crash::Crash;
use crate::model::{
    Action, ClusterId, GroupId, IssueState, LinkedIssue, Mode, ProjectSet, Share, Tracker,
};
use crate::store::browse::cluster_facts;
use crate::store::ingest::groups;
use crate::store::issues::{self, issue_links, trackers};
use crate::store::jobs::{self, JobView};
use crate::store::projects;
use crate::store::triage::decisions;

#[derive(Serialize, ToSchema)]
pub struct ClusterIssues {
    pub cluster_id: String,
    /// Oldest first.
    pub issues: Vec<LinkedIssue>,
    /// The trackers in which the caller may file or link an issue for this cluster.
    pub trackers: Vec<TrackerChoice>,
}

impl ClusterIssues {
    pub fn may_change(&self, issue: &LinkedIssue) -> bool {
        self.trackers
            .iter()
            .any(|tracker| tracker.id == issue.tracker)
    }
}

#[derive(Serialize, ToSchema)]
pub struct TrackerChoice {
    pub id: String,
    pub repository: String,
    pub is_connected: bool,
    /// An issue that is on its way there.
    pub filing: Option<JobView>,
}

/// A cluster as one tracker's project has it.
pub struct Target {
    pub tracker: Tracker,
    pub cluster_id: ClusterId,
    /// The project's oldest group there.
    pub group: GroupId,
}

/// What a new issue is filled in with.
pub struct Subject {
    pub cluster_id: String,
    pub crash: Crash,
    pub release: Option<String>,
    pub first_seen: DateTime<Utc>,
}

pub async fn issues_of_cluster(app: &App, caller: &Caller, id: &str) -> Result<ClusterIssues> {
    let db = &mut app.db().await?;
    let cluster = caller.cluster(db, id).await?;
    let triaged = caller.projects_for(Action::Triage);
    let own = cluster_facts::shares(db, &[cluster.id], &triaged).await?;
    let projects = ProjectSet::of(own.iter().map(|share| share.project_id));
    let mut choices = Vec::new();
    for tracker in trackers::list(db, &projects).await? {
        let lead = own
            .iter()
            .find(|share| share.project_id == tracker.project_id);
        let task = Task::FileIssue {
            group: lead.map_or(GroupId::default(), |share| share.lead_group_id),
        };
        choices.push(TrackerChoice {
            filing: jobs::by_key(db, &task.key(tracker.id)).await?,
            repository: tracker.name().to_owned(),
            is_connected: tracker.is_connected,
            id: tracker.public_id,
        });
    }
    Ok(ClusterIssues {
        issues: issue_links::of_cluster(db, cluster.id, &caller.visible()).await?,
        cluster_id: cluster.public_id,
        trackers: choices,
    })
}

/// Checks that the caller may tie this cluster to issues of this tracker.
pub async fn issue_target(
    app: &App,
    caller: &Caller,
    cluster: &str,
    tracker: &str,
) -> Result<Target> {
    let tracker = find_tracker(app, caller, tracker, Action::Triage).await?;
    let db = &mut app.db().await?;
    let cluster = caller.cluster(db, cluster).await?;
    let own =
        groups::oldest_of_cluster(db, cluster.id, &ProjectSet::of([tracker.project_id]), 1).await?;
    let lead = own.first();
    let lead =
        lead.ok_or_else(|| Error::invalid("The tracker's project has no crash in this cluster."))?;
    Ok(Target {
        group: lead.id,
        cluster_id: cluster.id,
        tracker,
    })
}

/// False if there is no such issue to show.
pub async fn link_issue(app: &App, tracker: &Tracker, group: GroupId, number: i64) -> Result<bool> {
    let (mut db, tracker) = lock_with(app, tracker).await?;
    let issue = issues::by_number(&mut db, tracker.id, number).await?;
    let (Some(issue), Some(group)) = (issue, groups::by_id(&mut db, group).await?) else {
        return Ok(false);
    };
    if issue.gone_at.is_some() || mirror::is_hidden(&mut db, &tracker, &issue.facts).await? {
        return Ok(false);
    }
    issue_links::add(&mut db, issue.id, group.id).await?;
    closing::resolve_if_done(&mut db, group.project_id, group.cluster_id, None).await?;
    mirror::queue_answers(&mut db, &tracker, issue.id, &[group.cluster_id]).await?;
    db.commit().await?;
    Ok(true)
}

pub async fn unlink_issue(app: &App, target: &Target, number: i64) -> Result<()> {
    let (mut db, tracker) = lock_with(app, &target.tracker).await?;
    let issue = issues::by_number(&mut db, target.tracker.id, number).await?;
    let issue = issue.ok_or(Error::NotFound("link"))?;
    if !issue_links::remove(&mut db, issue.id, target.cluster_id).await? {
        return Err(Error::NotFound("link"));
    }
    // The issue may still hold one of the cluster's crashes.
    if !issue_links::clusters_of(&mut db, issue.id)
        .await?
        .contains(&target.cluster_id)
    {
        let share = Share {
            cluster_id: target.cluster_id,
            project_id: tracker.project_id,
        };
        let fix = issue
            .facts
            .fix_version
            .as_deref()
            .filter(|_| issue.facts.state == IssueState::Completed);
        decisions::retract_issue(&mut db, share, issue.id, fix).await?;
        closing::resolve_if_done(&mut db, share.project_id, share.cluster_id, None).await?;
    }
    mirror::queue_answers(&mut db, &tracker, issue.id, &[target.cluster_id]).await?;
    db.commit().await?;
    Ok(())
}

/// Queues the filing. Asking twice before it is done files one issue.
pub async fn file_issue(app: &App, target: &Target) -> Result<()> {
    if target.tracker.mode != Mode::Comment {
        return Err(Error::conflict(
            "panicle files issues only in a tracker whose mode is `comment`.",
        ));
    }
    subject(app, target.group).await?;
    let task = Task::FileIssue {
        group: target.group,
    };
    Ok(task.queue(&mut app.db().await?, &target.tracker).await?)
}

/// Made from the group's own project alone.
pub async fn subject(app: &App, group: GroupId) -> Result<Subject> {
    let db = &mut app.db().await?;
    let group = groups::by_id(db, group)
        .await?
        .ok_or(Error::NotFound("cluster"))?;
    let project = projects::by_id(db, group.project_id).await?;
    let project = project.ok_or(Error::NotFound("project"))?;
    let first =
        issue_links::first_showable_crash(db, group.cluster_id, &ProjectSet::of([project.id]))
            .await?;
    let first =
        first.ok_or_else(|| Error::conflict("Only confidential issues hold this crash."))?;
    Ok(Subject {
        cluster_id: group.cluster_public_id,
        crash: project.view(first.crash),
        release: first.release,
        first_seen: first.occurred_at,
    })
}
