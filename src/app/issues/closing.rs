//! Closing and reopening issues resolves and reopens their clusters.

use chrono::{TimeDelta, Utc};

use crate::app::triage::decider::Decider;
use crate::app::{App, Result};
use crate::go::release::{self, Standing};
use crate::model::{
    ClusterId, IssueFacts, IssueId, IssueState, LinkedIssue, ProjectId, ProjectSet, Status,
    Tracker, TrackerId, sort_versions,
};
use crate::store::Locked;
use crate::store::issues::issue_links;
use crate::store::triage::settle::settle;
use crate::store::triage::{sightings, states};

/// Resolves the clusters whose issues are all closed, once an import has read every issue.
pub async fn settle_import(app: &App, tracker: &Tracker) -> Result<()> {
    let linked = issue_links::of_tracker(&mut app.db().await?, tracker.id).await?;
    for issues in linked.chunk_by(|one, other| one.cluster_id == other.cluster_id) {
        if last_fix(issues).is_some() {
            let mut db = app.lock.begin().await?;
            resolve_if_done(&mut db, tracker.project_id, issues[0].cluster_id, None).await?;
            db.commit().await?;
        }
    }
    Ok(())
}

/// Acts on a known issue's change of state.
pub(super) async fn follow(
    db: &mut Locked,
    tracker: &Tracker,
    issue: IssueId,
    before: &IssueFacts,
    now: &IssueFacts,
) -> sqlx::Result<()> {
    let was_reopened = now.state == IssueState::Open && before.state != IssueState::Open;
    let was_fixed = now.state == IssueState::Completed
        && (before.state != now.state || before.closed_at < now.closed_at);
    let has_new_version =
        now.state == IssueState::Completed && before.fix_version != now.fix_version;
    if !(was_reopened || was_fixed || has_new_version) {
        return Ok(());
    }
    for cluster in issue_links::clusters_of(db, issue).await? {
        let Some(state) = states::get(db, cluster, tracker.project_id).await? else {
            continue;
        };
        let is_resolved = state.status == Status::Resolved;
        if was_reopened && is_resolved {
            let actor = actor(tracker.name(), now.number, now.is_confidential);
            let at = now.updated_at.min(Utc::now());
            let decider = Decider {
                name: &actor,
                at,
                issue: Some(issue),
            };
            decider
                .set_status(db, &state, Status::Open, Vec::new(), false)
                .await?;
        } else if was_fixed || (has_new_version && is_resolved) {
            resolve_if_done(
                db,
                tracker.project_id,
                cluster,
                Some((tracker.id, now.number)),
            )
            .await?;
        }
    }
    Ok(())
}

/// Resolves a cluster none of whose issues is open, as of the last one closed as completed. Unless
/// that one is `just_closed`, a later change of status stands.
pub(super) async fn resolve_if_done(
    db: &mut Locked,
    project: ProjectId,
    cluster: ClusterId,
    just_closed: Option<(TrackerId, i64)>,
) -> sqlx::Result<()> {
    settle(db).await?;
    let linked = issue_links::of_cluster(db, cluster, &ProjectSet::of([project])).await?;
    let (Some(fix), Some(state)) = (last_fix(&linked), states::get(db, cluster, project).await?)
    else {
        return Ok(());
    };
    let is_fresh = just_closed.is_some_and(|closed| {
        let is_it = |issue: &&LinkedIssue| (issue.tracker_id, issue.number) == closed;
        (linked.iter().find(is_it)).is_some_and(|issue| issue.closed_at == fix.closed_at)
    });
    if state.status == Status::Ignored || !(is_fresh || fix.closed_at > state.status_changed_at) {
        return Ok(());
    }
    // The closing is dated to the second, and a crash within that second may have come first.
    let end_of_second = fix.closed_at.unwrap_or(fix.created_at) + TimeDelta::microseconds(999_999);
    let at = end_of_second.min(Utc::now());
    let seen = sightings::of_share(db, state.share(), &[]).await?.all;
    let crashed: Vec<_> = seen
        .into_iter()
        .filter(|it| it.first <= at)
        .filter_map(|it| it.release)
        .collect();
    let mut fixed_in = standing_fixes(&linked, fix, &crashed);
    if state.status == Status::Resolved
        && fixed_in
            .iter()
            .all(|version| state.fixed_in.contains(version))
    {
        fixed_in.clone_from(&state.fixed_in);
    }
    let actor = actor(&fix.repository, fix.number, fix.is_confidential);
    let decider = Decider {
        name: &actor,
        at,
        issue: Some(fix.id),
    };
    decider
        .set_status(db, &state, Status::Resolved, fixed_in, false)
        .await
}

/// The versions of all the completed issues, as with backports. An earlier fix is left out if one
/// of the `crashed` releases has it, and so has shown that it fixed nothing.
pub(super) fn standing_fixes(
    linked: &[LinkedIssue],
    last: &LinkedIssue,
    crashed: &[String],
) -> Vec<String> {
    let mut versions: Vec<_> = linked
        .iter()
        .filter(is_fix)
        .filter_map(|issue| issue.fix_version.clone())
        .collect();
    sort_versions(&mut versions);
    versions.dedup();
    let all = versions.clone();
    let has = |release: &String, fixes: &[String]| {
        release::standing(Some(release), fixes) == Standing::Regression
    };
    versions.retain(|version| {
        last.fix_version.as_ref() == Some(version)
            || !crashed
                .iter()
                .any(|release| has(release, &all) && has(release, std::slice::from_ref(version)))
    });
    versions
}

fn is_fix(issue: &&LinkedIssue) -> bool {
    issue.state == IssueState::Completed && issue.was_there_at_closing
}

/// The last issue closed as completed, unless any is open.
fn last_fix(linked: &[LinkedIssue]) -> Option<&LinkedIssue> {
    if linked.iter().any(|issue| issue.state == IssueState::Open) {
        return None;
    }
    (linked.iter())
        .filter(is_fix)
        .max_by_key(|issue| (issue.closed_at, issue.fix_version.is_some()))
}

/// Who the history says decided. It leaves out a confidential issue's number, because the project
/// may become public later.
fn actor(repository: &str, number: i64, is_confidential: bool) -> String {
    if is_confidential {
        repository.to_owned()
    } else {
        format!("{repository}#{number}")
    }
}
