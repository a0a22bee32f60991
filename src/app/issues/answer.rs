//! What there is to tell the readers of an issue, from what they may see.

use chrono::{DateTime, Utc};

use crate::app::triage::advice::{self, Advice, AdviceKind, Occurrence};
use crate::app::{App, Error, Result};
use crate::crash::Crash;
use crate::model::{IssueState, LinkedIssue, ProjectSet, StoredIssue, Tracker};
use crate::store::issues::{issue_links, issue_texts};
use crate::store::projects;
use crate::store::triage::clusters;

const MOST_BUGS: usize = 5;

pub struct Answer {
    pub bugs: Vec<Bug>,
    /// The release in which a bug that the issue stood for came back.
    pub came_back_in: Option<String>,
}

/// One of an issue's crashes, and what is known of its cluster.
pub struct Bug {
    pub cluster_id: String,
    pub crash: Crash,
    /// Oldest first.
    pub earlier: Vec<LinkedIssue>,
    /// When a public project first saw it, if that was before.
    pub known_since: Option<DateTime<Utc>>,
    pub advice: Option<Advice>,
}

impl Answer {
    /// Whether it says more than the issue shows by itself.
    pub fn adds_something(&self) -> bool {
        let is_known = |bug: &Bug| {
            !bug.earlier.is_empty() || bug.known_since.is_some() || bug.advice.is_some()
        };
        self.came_back_in.is_some() || self.bugs.iter().any(is_known)
    }

    pub fn is_duplicate_in(&self, tracker: &Tracker) -> bool {
        let mut earlier = self.bugs.iter().flat_map(|bug| &bug.earlier);
        earlier.any(|issue| issue.tracker_id == tracker.id)
    }

    pub fn is_regression(&self) -> bool {
        let mut advice = self.bugs.iter().flat_map(|bug| &bug.advice);
        self.came_back_in.is_some() || advice.any(|advice| advice.kind == AdviceKind::Regression)
    }
}

pub async fn answer_to(app: &App, tracker: &Tracker, issue: &StoredIssue) -> Result<Answer> {
    let db = &mut app.db().await?;
    let project = projects::by_id(db, tracker.project_id).await?;
    let project = project.ok_or(Error::NotFound("project"))?;
    let public: Vec<_> = (projects::within_reach(db, None).await?.iter())
        .map(|reach| reach.project_id)
        .collect();
    let readable = ProjectSet::of(public.iter().copied().chain([project.id]));
    let public = ProjectSet::of(public);

    let mut bugs = Vec::new();
    let mut told = Vec::new();
    for row in issue_texts::crashes(db, issue.id).await? {
        let Some(cluster) = row.cluster_id.filter(|cluster| !told.contains(cluster)) else {
            continue;
        };
        told.push(cluster);
        let crash = project.view(row.crash()?);
        let mut earlier = issue_links::of_cluster(db, cluster, &readable).await?;
        // The project's fix may be known only from the closing of a confidential issue.
        let has_secret_fix = (earlier.iter())
            .any(|other| other.is_confidential && other.state == IssueState::Completed);
        let fixer = (!has_secret_fix).then_some(project.id);
        // A private project's other repositories may have other readers.
        earlier.retain(|other| {
            let is_sibling = other.tracker_id == tracker.id;
            let is_itself = other.url == issue.facts.url && other.number == issue.facts.number;
            (other.created_at, other.number) < (issue.facts.created_at, issue.facts.number)
                && (is_sibling || other.is_in_public_project)
                && !other.is_confidential
                && !is_itself
        });
        let first = issue_links::first_showable_crash(db, cluster, &public).await?;
        let occurrence = Occurrence {
            seen: &crash,
            release: row.release.as_deref(),
            revisions: None,
            at: row.occurred_at,
        };
        bugs.push(Bug {
            cluster_id: clusters::by_id(db, cluster).await?.public_id,
            advice: advice::advise(db, cluster, fixer, &occurrence).await?,
            known_since: (first.map(|first| first.occurred_at))
                .filter(|&first| first < issue.facts.created_at),
            earlier,
            crash,
        });
        if bugs.len() == MOST_BUGS {
            break;
        }
    }
    Ok(Answer {
        bugs,
        came_back_in: issue.came_back_in.clone(),
    })
}
