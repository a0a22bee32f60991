//! What a maintainer looks through after an import: duplicates, and issues that are likely fixed.

use std::cmp::Reverse;

use serde::Serialize;
use utoipa::ToSchema;

use super::tracker_access::find_tracker;
use crate::app::{App, Caller, Error, Result};
use crate::go::Class;
use crate::model::code::SourceReading;
use crate::model::{Action, IssueState, LinkedIssue, Project, ProjectSet, Share};
use crate::render::Line;
use crate::render::code::{Tone, findings};
use crate::store::ingest::{crashes, groups};
use crate::store::issues::{issue_links, trackers};
use crate::store::source::readings;
use crate::store::{Db, projects};

/// Issues of one bug, of which at least one is open.
#[derive(Serialize, ToSchema)]
#[schema(as = Duplicates)]
pub struct IssuesOfBug {
    pub cluster_id: String,
    pub class: Class,
    pub culprit_function: Option<String>,
    /// The one in which the crash was reported first comes first.
    pub issues: Vec<LinkedIssue>,
}

/// A bug's open issues, and what the source says of its latest crash.
#[derive(Serialize, ToSchema)]
pub struct LikelyFixed {
    #[serde(flatten)]
    pub cluster: IssuesOfBug,
    #[serde(flatten)]
    pub reading: SourceReading,
}

impl LikelyFixed {
    pub fn fix_line(&self) -> Line {
        let mut all = findings(&self.reading, &|_| None).into_iter();
        (all.find(|it| it.tone == Tone::Fixed)).map_or_else(Line::default, |it| it.line)
    }
}

/// Both lists for one repository.
pub struct Review {
    pub repository: String,
    pub duplicates: Vec<IssuesOfBug>,
    pub likely_fixed: Vec<LikelyFixed>,
}

/// The project's name, and the lists of each of its trackers.
pub async fn review_of_project(
    app: &App,
    caller: &Caller,
    id: &str,
) -> Result<(String, Vec<Review>)> {
    let project = caller
        .project(&mut app.db().await?, id, Action::Triage)
        .await?;
    let all = trackers::list(&mut app.db().await?, &ProjectSet::of([project.id])).await?;
    let mut reviews = Vec::new();
    for tracker in all {
        reviews.push(Review {
            repository: tracker.name().to_owned(),
            duplicates: duplicate_issues(app, caller, &tracker.public_id).await?,
            likely_fixed: likely_fixed_issues(app, caller, &tracker.public_id).await?,
        });
    }
    Ok((project.name, reviews))
}

/// The open issues that duplicate each other or a closed one, most open issues first.
pub async fn duplicate_issues(
    app: &App,
    caller: &Caller,
    tracker: &str,
) -> Result<Vec<IssuesOfBug>> {
    let (project, linked) = linked_issues(app, caller, tracker).await?;
    let open = |issues: &[LinkedIssue]| {
        issues
            .iter()
            .filter(|it| it.state == IssueState::Open)
            .count()
    };
    let (db, mut found) = (&mut app.db().await?, Vec::new());
    for issues in linked.chunk_by(|one, other| one.cluster_id == other.cluster_id) {
        if issues.len() > 1 && open(issues) > 0 {
            found.extend(bug_of(db, &project, issues).await?);
        }
    }
    found.sort_by_key(|bug| Reverse(open(&bug.issues)));
    Ok(found)
}

/// The open issues whose crash a later commit has likely fixed, most issues first.
pub async fn likely_fixed_issues(
    app: &App,
    caller: &Caller,
    tracker: &str,
) -> Result<Vec<LikelyFixed>> {
    let (project, mut linked) = linked_issues(app, caller, tracker).await?;
    linked.retain(|issue| issue.state == IssueState::Open && caller.may_read_source(project.id));
    let bugs = linked.chunk_by(|one, other| one.cluster_id == other.cluster_id);
    let share_of = |issues: &[LinkedIssue]| Share {
        cluster_id: issues[0].cluster_id,
        project_id: project.id,
    };
    let (db, mut found) = (&mut app.db().await?, Vec::new());
    let fixed = readings::likely_fixed(db, &Vec::from_iter(bugs.clone().map(share_of))).await?;
    for issues in bugs.filter(|issues| fixed.contains(&share_of(issues))) {
        if let Some(reading) = readings::latest_likely_fixed(db, share_of(issues)).await?
            && let Some(cluster) = bug_of(db, &project, issues).await?
        {
            found.push(LikelyFixed { cluster, reading });
        }
    }
    found.sort_by_key(|bug| Reverse(bug.cluster.issues.len()));
    Ok(found)
}

/// A tracker's project, and its issues cluster by cluster.
async fn linked_issues(
    app: &App,
    caller: &Caller,
    tracker: &str,
) -> Result<(Project, Vec<LinkedIssue>)> {
    let tracker = find_tracker(app, caller, tracker, Action::Triage).await?;
    let db = &mut app.db().await?;
    let project = projects::by_id(db, tracker.project_id).await?;
    let project = project.ok_or(Error::NotFound("project"))?;
    Ok((project, issue_links::of_tracker(db, tracker.id).await?))
}

async fn bug_of(
    db: &mut Db,
    project: &Project,
    issues: &[LinkedIssue],
) -> Result<Option<IssuesOfBug>> {
    let own = ProjectSet::of([project.id]);
    let Some(lead) = groups::oldest_of_cluster(db, issues[0].cluster_id, &own, 1)
        .await?
        .pop()
    else {
        return Ok(None);
    };
    let mut issues = issues.to_vec();
    issues.sort_by_key(LinkedIssue::order);
    let crash = crashes::first_of_group(db, lead.id).await?;
    Ok(crash
        .map(|crash| project.view(crash))
        .map(|crash| IssuesOfBug {
            cluster_id: lead.cluster_public_id,
            class: crash.class,
            culprit_function: crash.culprit.and_then(|frame| frame.function),
            issues,
        }))
}
