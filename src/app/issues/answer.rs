//! What there is to tell the readers of an issue, from what they may see.

use chrono::{DateTime, Utc};

use super::verdict::{Evidence, Verdict, judge};
use crate::app::source::website;
use crate::app::triage::advice::{self, AdviceKind, Occurrence};
use crate::app::{App, Error, Result};
use crate::crash::Crash;
use crate::model::{ClusterId, LinkedIssue, Project, ProjectSet, StoredIssue, Tracker};
use crate::source::hosting::Website;
use crate::store::issues::issue_texts::{self, IssueCrash};
use crate::store::issues::{issue_files, issue_links};
use crate::store::source::readings;
use crate::store::triage::{clusters, sightings, states};
use crate::store::{Db, projects};

pub const MOST_BUGS: usize = 5;

#[derive(Default)]
pub struct Answer {
    pub bugs: Vec<Bug>,
    /// Whether to ask for the whole trace of a panic that came without its stack.
    pub asks_for_trace: bool,
    /// For links to commits.
    pub website: Option<Website>,
}

/// One of an issue's crashes, and what is known of its cluster.
pub struct Bug {
    pub crash: Crash,
    pub release: Option<String>,
    pub verdict: Verdict,
    /// The issues in which it was reported before, the original first.
    pub earlier: Vec<LinkedIssue>,
    /// When a public project first saw it, if that was before.
    pub known_since: Option<DateTime<Utc>>,
    /// A sentence on a fix that someone has recorded for a dependency.
    pub dependency_fix: Option<String>,
    /// The cluster's page, if anyone can open it.
    pub page: Option<String>,
}

impl Bug {
    pub fn is_known(&self) -> bool {
        !self.earlier.is_empty()
            || !matches!(self.verdict, Verdict::Open)
            || self.known_since.is_some()
            || self.dependency_fix.is_some()
    }
}

impl Answer {
    /// Whether it says more than the issue shows by itself.
    pub fn adds_something(&self) -> bool {
        self.asks_for_trace || self.bugs.iter().any(Bug::is_known)
    }

    pub fn is_duplicate_in(&self, tracker: &Tracker) -> bool {
        let mut earlier = self.bugs.iter().flat_map(|bug| &bug.earlier);
        earlier.any(|issue| issue.tracker_id == tracker.id)
            && !self.bugs.iter().any(|bug| bug.verdict.may_be_regression())
    }

    pub fn is_regression(&self) -> bool {
        (self.bugs.iter()).any(|bug| matches!(bug.verdict, Verdict::Regression { .. }))
    }

    /// The regressions whose fix an issue of this tracker claimed, each with that issue.
    pub fn regressions_in(&self, tracker: &Tracker) -> Vec<(&Bug, &LinkedIssue)> {
        let mut found = Vec::new();
        for bug in &self.bugs {
            if let Verdict::Regression {
                fixed_issue: Some(fixed),
                ..
            } = &bug.verdict
                && fixed.tracker_id == tracker.id
            {
                found.push((bug, &**fixed));
            }
        }
        found
    }
}

/// Whether the texts hold a panic's message, and no stack at all.
pub fn lacks_stack<'a>(crashes: impl IntoIterator<Item = &'a Crash>) -> bool {
    let mut crashes = crashes.into_iter().peekable();
    crashes.peek().is_some() && crashes.all(|crash| crash.frames.is_empty())
}

pub(super) async fn answer_to(app: &App, tracker: &Tracker, issue: &StoredIssue) -> Result<Answer> {
    let db = &mut app.db().await?;
    let project = projects::by_id(db, tracker.project_id).await?;
    let project = project.ok_or(Error::NotFound("project"))?;
    let reach = projects::within_reach(db, None).await?;
    let public = ProjectSet::of(reach.iter().map(|reach| reach.project_id));
    let subject = Subject {
        app,
        tracker,
        issue,
        project: &project,
        public,
    };
    let rows = issue_texts::crashes(db, issue.id).await?;

    let (mut answer, mut told) = (Answer::default(), Vec::new());
    for row in &rows {
        if let Some(cluster) = row
            .cluster_id
            .filter(|it| !told.contains(it) && told.len() < MOST_BUGS)
        {
            told.push(cluster);
            answer.bugs.extend(subject.bug(db, row, cluster).await?);
        }
    }
    if tracker.asks_for_trace && told.is_empty() && !issue_files::has_unread(db, issue.id).await? {
        let crashes: Vec<_> = rows
            .iter()
            .map(IssueCrash::crash)
            .collect::<sqlx::Result<_>>()?;
        answer.asks_for_trace = lacks_stack(&crashes);
    }
    answer.website = website::of_project(db, &project).await?;
    Ok(answer)
}

struct Subject<'a> {
    app: &'a App,
    tracker: &'a Tracker,
    issue: &'a StoredIssue,
    project: &'a Project,
    public: ProjectSet,
}

impl Subject<'_> {
    async fn bug(&self, db: &mut Db, row: &IssueCrash, cluster: ClusterId) -> Result<Option<Bug>> {
        let Self {
            app,
            tracker,
            issue,
            project,
            public,
        } = self;
        let mut others =
            issue_links::of_cluster(db, cluster, &ProjectSet::of([project.id])).await?;
        let Some(own) = others.extract_if(.., |it| it.id == issue.id).last() else {
            return Ok(None);
        };
        let state = states::get(db, cluster, project.id).await?;
        let seen = match &state {
            Some(state) => sightings::of_share(db, state.share(), &[]).await?.all,
            None => Vec::new(),
        };
        let source = match row.stack() {
            Some(stack) => readings::get(db, &stack).await?,
            None => None,
        };
        let may_show_source = project.is_code_public && tracker.says_likely_fixed;
        let verdict = judge(&Evidence {
            issue: &own,
            others: &others,
            state: state.as_ref(),
            seen: &seen,
            release: row.release.as_deref(),
            revisions: source.as_ref().and_then(|it| it.revisions.as_ref()),
            reading: (source.as_ref().filter(|_| may_show_source))
                .and_then(|it| it.reading.as_ref()),
        });

        // A private project's other repositories may have other readers.
        let mut earlier = issue_links::of_cluster(db, cluster, public).await?;
        earlier.retain(|it| {
            it.tracker_id != tracker.id && (&it.url, it.number) != (&own.url, own.number)
        });
        earlier.extend(others.into_iter().filter(|it| it.tracker_id == tracker.id));
        earlier.retain(|it| it.order() < own.order() && !it.is_confidential);
        earlier.sort_by_key(LinkedIssue::order);

        let crash = project.view(row.crash()?);
        let occurrence = Occurrence {
            seen: &crash,
            release: None,
            revisions: None,
            at: row.occurred_at,
        };
        let advice = advice::advise(db, cluster, None, &occurrence).await?;
        let first = issue_links::first_showable_crash(db, cluster, public).await?;
        let page = app.cluster_url(&clusters::by_id(db, cluster).await?.public_id);
        Ok(Some(Bug {
            release: row.release.clone(),
            known_since: first
                .map(|it| it.occurred_at)
                .filter(|&first| first < own.reported_at),
            dependency_fix: advice
                .filter(|it| it.kind == AdviceKind::UpgradeDependency)
                .map(|it| it.text),
            page: page.filter(|_| project.is_public),
            verdict,
            earlier,
            crash,
        }))
    }
}
